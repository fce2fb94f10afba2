"""The reasons to merge that take a crawl or an archive to see, each with its twin."""

import json
import random
from itertools import product

import pytest

from canonbot.tools.audit.spider import SiteSpider
from tests.archives.writing import Archive, dedupe, groups
from tests.harness import IN_ORDER, Follower
from tests.records.nightly import Nightly
from testsite.site import Answer, Site, html, prose
from testsite.sites.template import article, page


class Texts(Follower):
    def items(self, response):
        yield {"url": response.url, "text": " ".join(response.css("article ::text").getall())}


@pytest.mark.parametrize("heads", ["", "<tr><th>Property</th><th>Value</th></tr>"])
def test_rows_of_a_label_and_a_value_share_no_column(web, heads):
    def facts(number, stock):
        def answer(visit):
            values = {"Views": visit.number, "Online": visit.number + 7, "In stock": stock}
            rows = "".join(f"<tr><td>{k}</td><td>{v}</td></tr>" for k, v in values.items())
            return page(article(f"Lot {number}", f"<table>{heads}{rows}</table>"))

        return answer

    site = Site()
    for number in range(4):
        for query in ("", "?again"):
            site.add(f"/{number}{query}", facts(number, 4))
    site.add("/3?shop=north", facts(3, 9))
    paths = web.crawl(site, **IN_ORDER).paths
    assert "/3?shop=north" in paths and "/3?again" not in paths


def test_a_new_page_in_the_menu_and_a_day_gone_by_deliver_no_other(web, tmp_path):
    def manual(names, days):
        site = Site()
        menu = "".join(f'<a href="/{name}">{name}</a> ' for name in names)
        edited = f'<time datetime="2026-03-20T08:00Z">Edited {days} days ago</time>'
        for name in names:
            site.add(f"/{name}", page(article(name, f"<nav>{menu}</nav>{edited}")))
        return site

    nightly = Nightly(web, str(tmp_path / "state"), Texts)
    nightly.crawl(manual(["Install", "Brewing"], 2))
    nightly.crawl(manual(["Install", "Brewing", "Storing"], 3))
    assert nightly.result.paths == ["/Storing"]


def test_a_list_in_json_may_hand_on_a_parameter_that_leads_to_the_same(web):
    def reply(data):
        return Answer(json.dumps(data), content_type="application/json")

    site = Site()
    for query, edition in (("", 1), ("?format=json", 1), ("?edition=2", 2)):
        for name in "ab":
            site.add(f"/{name}{query}", reply({"text": article(f"{name} {edition}")}))
    for query in ("", "?format=json", "?edition=2"):
        site.add(f"/list{query}", reply({"text": article("List"), "first": f"/a{query}"}))
    paths = web.crawl(site, paths=site.linked, **IN_ORDER).paths
    assert paths == ["/a", "/a?edition=2", "/b", "/b?edition=2", "/list", "/list?edition=2"]


@pytest.mark.parametrize("is_one_page", [True, False])
def test_the_command_does_not_follow_a_path_that_repeats(web, is_one_page):
    def legal(visit):
        depth = visit.path.count("terms")
        link = '<a href="www.partner.test/terms/">Partner</a>' * (depth < 6)
        return page(article("Legal" if is_one_page else f"Legal {depth}", link))

    site = Site(
        fallback=lambda visit: legal(visit) if "/legal/" in visit.path else Answer(status=404)
    )
    site.add("/legal/", legal)

    class Auditor(SiteSpider):
        def __init__(self, origin, paths):
            super().__init__(f"{origin}/")

    result = web.crawl(site, Auditor)
    assert sum("/legal/" in path for path in site.hits) == (2 if is_one_page else 7)
    assert ("path-repeats" in result.summary["findings"]) == is_one_page


@pytest.mark.parametrize("is_noise", [True, False])
def test_an_archive_learns_from_aliases_what_changes_by_itself(tmp_path, is_noise):
    """In the twin the token is a record's id, which only true aliases share."""
    archive, chance = Archive(tmp_path / "site.warc.gz"), random.Random(1)
    for number in range(10):
        own = f"{chance.getrandbits(96):024x}"
        for query in ("", "?from=list", "?variant=red")[: 2 if is_noise else 3]:
            token = f"{chance.getrandbits(96):024x}" if is_noise or "red" in query else own
            script = f'<script>window.k = "{token}"</script>'
            archive.add(f"/{number}{query}", page(article(f"Lot {number}"), f"/{number}", script))
    _, rows = dedupe(archive.close())
    assert len(groups(rows)) == (10 if is_noise else 20)


def test_a_spent_budget_still_tells_a_clock_from_a_change(web, tmp_path):
    def site(day):
        found = Site()
        for number, count in product("ABCDEF", (1, 2)):
            extra = f'<span class="{number}">{count} left</span>'
            found.add(f"/{number}?{count}", page(article(f"Lot {number}", extra)))
        found.add("/feed", lambda v: page(article("News", f"Built 1{day}:{v.number % 60:02}:00")))
        return found

    nightly = Nightly(web, str(tmp_path / "state"), Follower, CANONBOT_NOISE_BUDGET=2, **IN_ORDER)
    for day in (1, 2):
        pages = site(day)
        nightly.crawl(pages, pages.linked)
    assert nightly.result.paths == []


@pytest.mark.parametrize(
    ("path", "items"), [("/tea/print", 1), ("/print/tea", 1), ("/tea/prints", 2)]
)
def test_a_print_view_need_not_have_the_scripts_of_the_theme(web, path, items):
    site = Site()
    site.add("/tea", page(article("Tea"), head="<script>var theme = {menu: 2};</script>"))
    site.add(path, page(article("Tea")))
    assert len(web.crawl(site).items) == items


def printable(path, shown, printed, title="Tea"):
    """A page that links to its print view. Each has its own addition to one article."""
    site = Site()
    site.add("/tea", page(article("Tea", f'<a href="{path}">Print</a>{shown}')), "tea")
    site.add(path, html(article("Tea", printed), title=title), "print", linked=False)
    return site


@pytest.mark.parametrize(
    "path",
    ["/tea?view=print", "/print.php?id=1", "/tea/print/", "/PrintItem.aspx", "/item_print.asp"],
)
def test_a_print_view_may_lack_what_its_page_has(web, path):
    shown = '<p>52 views</p><h2>More tea</h2><script type="application/ld+json">{"a": 1}</script>'
    printed = '<script>window.print()</script><a href="/tea">Back</a>'
    result = web.crawl(printable(path, shown, printed, title="Printout"), **IN_ORDER)
    assert result.contents == ["tea"]


@pytest.mark.parametrize(
    ("path", "printed"),
    [
        ("/tea?view=print", "<p>$5</p>"),
        ("/tea?view=print", '<img src="/a.png">'),
        ("/tea/print", '<a href="#poster">A poster</a>'),
        ("/short", ""),
        ("/Blueprint", ""),
    ],
)
def test_a_page_that_adds_something_or_is_no_print_view_is_kept(web, path, printed):
    result = web.crawl(printable(path, "<p>52 views</p>", printed), **IN_ORDER)
    assert result.contents == ["print", "tea"]


def test_a_print_view_does_not_join_two_variants(web):
    site = printable("/tea/print", "<p>Sold out</p>", "")
    site.add("/sizes", html('<a href="/tea?size=xl">XL</a>'))  # so that it comes after the view
    variant = page(article("Tea", '<a href="/tea/print">Print</a>'))
    site.add("/tea?size=xl", variant, "xl", linked=False)
    assert web.crawl(site, **IN_ORDER).contents == ["tea", "xl"]


def test_a_link_may_repeat_the_path_without_its_query(web):
    site = Site()
    for address in ("/c/7", "/courses/tea?from=list"):
        login = f'<a href="#login?next={address.partition("?")[0]}">Log in</a>'
        site.add(address, page(article("Tea", login)), "tea")
    assert web.crawl(site, **IN_ORDER).contents == ["tea"]


def test_a_print_view_is_compared_with_the_page_that_led_to_it(web):
    site = Site()
    for size in ("Small", "Large"):
        shown = f'<p>{size}</p><a href="/print/{size[0]}">Print</a><h2>More tea</h2>'
        site.add(f"/{size}", page(article("Tea", shown)), size)
        site.add(f"/print/{size[0]}", html(article("Tea", f"<p>{size}</p>")), size, linked=False)
    assert web.crawl(site, **IN_ORDER).contents == ["Large", "Small"]


@pytest.mark.parametrize("heading", ["h1", "b"])
def test_the_print_views_of_a_lists_entries_are_not_the_list(web, heading):
    site, entries = Site(), ""
    for name in ("Oak", "Elm"):
        text = f"<p>{prose(name)}</p>"
        entries += f'<h2>{name}</h2>{text}<a href="/print/{name}">Print</a>'
        view = html(f"<{heading}>{name}</{heading}>{text}")
        site.add(f"/print/{name}", view, name, linked=False)
    site.add("/news", html(f"<{heading}>News</{heading}>{entries}"), "news")
    assert web.crawl(site, **IN_ORDER).contents == ["Elm", "Oak", "news"]


@pytest.mark.parametrize(
    ("fuller", "shorter"),
    [
        ("/leopard-print?fit=tall", "/leopard-print"),
        ("/v2/functions/print", "/v1/functions/print"),
        ("/v2/PrintDialog", "/v1/PrintDialog"),
    ],
)
def test_a_page_about_printing_is_no_print_view(web, fuller, shorter):
    site = Site()
    site.add(fuller, page(article("Print", f'<a href="{shorter}">Other</a><p>New</p>')), "fuller")
    site.add(shorter, page(article("Print")), "shorter", linked=False)
    assert web.crawl(site, **IN_ORDER).contents == ["fuller", "shorter"]


@pytest.mark.parametrize(
    "shown",
    [
        '<iframe src="/viewer.html?file={}"></iframe>',
        '<a href="{}" download>Save</a>',
        '<img src="/thumb?src={}&w=800">',
    ],
)
def test_a_file_at_the_pages_own_path_is_no_echo(web, shown):
    site, names = Site(), ["budget", "minutes", "plan"]
    for name in names:
        path = f"/files/{name}.pdf"
        site.add(f"{path}?preview=1", page(article("Preview", shown.format(path))), name)
    assert web.crawl(site, **IN_ORDER).contents == names
