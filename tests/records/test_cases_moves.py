"""Pages, products and whole sites that change their address."""

import json

import pytest

from tests.records.guides import (
    PriceGuide,
    Prices,
    SearchGuide,
    WithUrl,
    manual,
    product,
    products,
    shelf,
    shop,
    teas,
    topics,
)
from testsite.site import Site, redirect
from testsite.sites.template import article, page

TEXT = page(article("delivery"))


def leading_to(origin, paths):
    return {path: redirect(origin + path) for path in paths}


@pytest.mark.parametrize("linked", [["/old"], ["/new"], ["/new", "/old"]], ids="+".join)
def test_a_moved_page_is_new_and_gone_and_each_row_names_the_other(web, linked):
    guide = SearchGuide(web)
    first = guide.crawl(manual({"/old": TEXT}))
    site = manual({"/old": redirect("/new"), "/new": TEXT}, linked)
    night = guide.crawl(site)
    assert night.changes == [("gone", "/old"), ("new", "/new")]
    assert (night.row("new")["was_at"], night.row("gone")["now_at"]) == ("/old", "/new")
    assert night.table == {"/": first.table["/"], "/new": first.table["/old"]}
    assert guide.crawl(site).is_quiet


def test_a_page_that_moved_twice_can_be_rewritten(web):
    guide, moves = SearchGuide(web), {"/a": redirect("/b"), "/b": redirect("/c")}
    guide.crawl(manual({"/a": TEXT}))
    guide.crawl(manual(moves | {"/b": TEXT}))
    guide.crawl(manual(moves | {"/c": TEXT}))
    night = guide.crawl(manual(moves | {"/c": page(article("Collect it yourself"))}))
    assert night.changes == [("changed", "/c")] and not night.warnings
    assert night.table.keys() == {"/", "/c"} and "Collect it yourself" in night.table["/c"]


@pytest.mark.parametrize("moved", ["the products", "the list too"])
def test_keyed_products_keep_their_rows_on_another_host(web, moved):
    guide, other, prices = PriceGuide(web), web.serve(Site()), teas(12)
    site = shop(prices)
    guide.crawl(site)
    guide.serve(site, other)
    site |= leading_to(other.origin, products(prices) if moved == "the products" else site)
    for _ in range(2):
        night = guide.crawl(site)
        assert (night.gone, night.warnings, night.table) == ([], [], prices)
    guide.serve(shop(prices | {"T03": "7"}), other)
    night = guide.crawl(site)
    assert (night.changes, night.table) == ([("changed", "T03")], prices | {"T03": "7"})


@pytest.mark.parametrize("start", ["old", "new"])
def test_a_site_that_moves_leaves_only_its_new_urls(web, start):
    guide, other, site = SearchGuide(web), web.serve(Site()), manual(topics(*"abcdefghijkl"))
    first = guide.crawl(site)
    guide.serve(site, other)
    home = "/" if start == "old" else f"{other.origin}/"
    night = guide.crawl(leading_to(other.origin, site), [home])
    assert night.table == {other.origin + path: text for path, text in first.table.items()}
    assert not night.warnings
    assert guide.crawl(leading_to(other.origin, site), [home]).is_quiet


@pytest.mark.parametrize("old", [{"/tea/T02": redirect("/green/T02")}, {}], ids=["301", "404"])
@pytest.mark.parametrize("spider", [Prices, WithUrl], ids=["sku only", "url"])
def test_a_new_url_and_a_new_price_make_one_row(web, spider, old):
    guide = PriceGuide(web, spider)
    guide.crawl(shop(teas(3)))
    pages = products(teas(2)) | {"/green/T02": product("T02", "7")}
    night = guide.crawl({"/teas": shelf(pages), **pages, **old})
    assert (night.changes, night.table) == ([("changed", "T02")], teas(2) | {"T02": "7"})
    row = night.row("changed")
    assert (row["url"], row["fields"]["price"]) == ("/green/T02", {"old": "102", "new": "7"})
    assert '"/tea/T02"' in json.dumps(row)


def test_a_page_that_gives_way_to_another_goes_later_and_names_it(web):
    guide = SearchGuide(web)
    guide.crawl(manual(topics("post", "delivery")))
    site = manual(topics("delivery") | {"/post": redirect("/delivery")}, linked=["/delivery"])
    assert guide.crawl(site).changes == []
    night = guide.crawl(site)
    assert (night.changes, night.row("gone")["now_at"]) == ([("gone", "/post")], "/delivery")
    assert night.table.keys() == {"/", "/delivery"}


def test_moves_go_ahead_under_the_brake(web):
    guide, unlisted = SearchGuide(web), topics(*"abcdefghijkl")
    guide.crawl(manual(unlisted | {"/old": TEXT}))
    night = guide.crawl(manual(unlisted | {"/old": redirect("/new"), "/new": TEXT}, ["/new"]))
    assert night.changes == [("gone", "/old"), ("new", "/new")]
    assert night.held == 12 and night.table.keys() == {"/", "/new", *unlisted}


@pytest.mark.parametrize("linked", [["/offer", "/tea"], ["/tea", "/offer"]], ids="+".join)
@pytest.mark.parametrize("gone_after", [1, 2])
def test_a_page_that_begins_to_declare_its_copy_moves_there_at_once(web, linked, gone_after):
    guide = SearchGuide(web, CANONBOT_GONE_AFTER=gone_after)
    first = guide.crawl(manual({"/offer": TEXT}))
    declaring = page(article("delivery"), "/tea")
    site = manual(dict.fromkeys(linked, declaring))
    night = guide.crawl(site)
    assert night.table == {"/": first.table["/"], "/tea": first.table["/offer"]}
    assert (night.row("new")["was_at"], night.row("gone")["now_at"]) == ("/offer", "/tea")
    assert guide.crawl(site).is_quiet
