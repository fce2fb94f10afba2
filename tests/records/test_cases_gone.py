"""When a row leaves the guides' tables: at once, after two nights, or not at all."""

import json

import pytest
from scrapy import FormRequest

from tests.records.guides import (
    PriceGuide,
    Prices,
    Rows,
    error,
    paged,
    price_list,
    products,
    shelf,
    shop,
    teas,
    without,
)
from testsite.site import Answer, Site, redirect
from testsite.sites.template import article, page

NO_ANSWER = Answer(raw=lambda transport: transport.abortConnection())


class Careful(Prices):
    """Yields nothing for a page that shows no product."""

    def parse_product(self, response):
        return (item for item in super().parse_product(response) if item["sku"])


def assert_goes_on_the_second_night(guide, site, skus, **options):
    before = guide.table()
    night = guide.crawl(site, **options)
    assert (night.changes, night.table) == ([], before)
    night = guide.crawl(site, **options)
    assert night.changes == [("gone", sku) for sku in skus]
    assert night.table == without(before, *skus)
    return night


@pytest.mark.parametrize("status", [404, 410])
def test_a_deleted_and_unlinked_page_goes_at_once_though_another_url_always_fails(web, status):
    guide, start, broken = PriceGuide(web), ["/teas", "/gifts"], {"/gifts": error(500)}
    guide.crawl(shop(teas(4)) | broken, start)
    night = guide.crawl(shop(teas(3)) | broken | {"/tea/T03": error(status)}, start)
    assert (night.changes, night.table) == ([("gone", "T03")], teas(3))
    assert night.hits["/tea/T03"] == 1 and night.row("gone")["now_at"] is None


def test_a_product_goes_from_the_shop_that_deleted_it_and_not_from_another(web):
    guide, other = PriceGuide(web), web.serve(Site())
    start = ["/teas", f"{other.origin}/teas"]
    guide.serve(shop(teas(3)), other)
    assert len(guide.crawl(shop(teas(3)), start).items) == 6
    guide.serve(shop(teas(2)), other)
    night = guide.crawl(shop(teas(3)), start)
    assert night.changes == [("gone", "T02")]
    assert night.row("gone")["url"] == f"{other.origin}/tea/T02"
    night = guide.crawl(shop(teas(3)), start)
    assert (night.changes, night.table) == ([], teas(3))


@pytest.mark.parametrize(
    "answer",
    [page(article("Discontinued")), error(403), error(404), redirect("/login", 302)],
    ids=["discontinued", "403", "404", "login"],
)
def test_listed_products_that_give_no_item_go_on_the_second_night(web, answer):
    guide, site = PriceGuide(web, Careful), shop(teas(6)) | {"/login": page(article("Sign in"))}
    guide.crawl(site)
    site |= {"/tea/T01": answer, "/tea/T04": answer}
    assert_goes_on_the_second_night(guide, site, ["T01", "T04"])


def test_the_products_of_an_emptied_category_go_on_the_second_night(web):
    guide, start = PriceGuide(web), ["/teas", "/herbs"]
    herbs = products(teas(3, first=50))
    site = shop(teas(4)) | herbs
    guide.crawl(site | {"/herbs": shelf(herbs)}, start)
    site["/herbs"] = shelf([])
    assert_goes_on_the_second_night(guide, site, list(teas(3, first=50)), start=start)


def test_the_records_of_an_apis_emptied_last_page_go_on_the_second_night(web):
    class Api(Prices):
        def parse(self, response):
            yield from response.json()["results"]
            if following := response.json()["next"]:
                yield response.follow(following)

    def reply(prices, following=None):
        results = [{"sku": sku, "price": p, "stock": "In stock"} for sku, p in prices.items()]
        body = json.dumps({"results": results, "next": following})
        return Answer(body, content_type="application/json")

    guide, first = PriceGuide(web, Api), {"/teas": reply(teas(4), "/teas?page=2")}
    guide.crawl(first | {"/teas?page=2": reply(teas(2, first=4))})
    assert_goes_on_the_second_night(guide, first | {"/teas?page=2": reply({})}, ["T04", "T05"])


def test_a_record_from_a_form_is_not_asked_for_and_goes_on_the_second_night(web):
    class Posting(Prices):
        def parse(self, response):
            for path in response.css("a.product::text").getall():
                yield FormRequest(response.urljoin(path), self.parse_product, formdata={"buy": "1"})

    guide = PriceGuide(web, Posting)
    guide.crawl(shop(teas(4)))
    assert "/tea/T03" not in assert_goes_on_the_second_night(guide, shop(teas(3)), ["T03"]).hits


def test_a_row_that_slips_between_two_pages_now_and_then_stays(web):
    guide, whole = PriceGuide(web, Rows), paged(teas(6), per_page=3)
    slipped = whole | {"/teas?page=2": price_list(without(teas(4, first=2), "T03"))}
    guide.crawl(whole)
    for site in (slipped, whole, slipped):
        night = guide.crawl(site)
        assert night.is_quiet and night.table == teas(6)


def test_a_session_that_expires_before_the_last_products_deletes_nothing(web):
    guide, site = PriceGuide(web), shop(teas(6)) | {"/login": page(article("Sign in"))}
    guide.crawl(site)
    night = guide.crawl(site | dict.fromkeys(["/tea/T04", "/tea/T05"], redirect("/login", 302)))
    assert (night.gone, without(night.table, None)) == ([], teas(6))
    night = guide.crawl(site)
    assert (night.delivered, without(night.table, None)) == ([], teas(6))


def test_a_link_that_the_spider_does_not_follow_keeps_its_record_in_doubt(web):
    guide, site = PriceGuide(web), shop(teas(3))
    guide.crawl(site)
    site["/teas"] = shelf(products(teas(2)), '<a class="archived" href="/tea/T02">Older</a>')
    for _ in range(2):
        night = guide.crawl(site)
        assert (night.changes, night.doubted, night.table) == ([], ["T02"], teas(3))
        assert "/tea/T02" not in night.hits


@pytest.mark.parametrize("listed", [12, 9], ids=["linked", "unlinked"])
def test_pages_that_fail_are_doubts_and_in_time_a_warning(web, listed):
    guide = PriceGuide(web)
    guide.crawl(shop(teas(12)))
    failures = {"/tea/T09": error(500), "/tea/T10": error(429), "/tea/T11": NO_ANSWER}
    for _ in range(3):
        night = guide.crawl(shop(teas(listed)) | failures, may_fail=True)
        assert (night.changes, night.table) == ([], teas(12))
        assert night.doubted == ["T09", "T10", "T11"]
        assert all(doubt["why"] for doubt in night.doubts)
    assert night.warnings


def test_a_callback_that_raises_on_two_nights_deletes_nothing(web):
    class Brittle(Prices):
        def parse_product(self, response):
            for item in super().parse_product(response):
                yield item | {"price": str(int(item["price"]))}

    guide = PriceGuide(web, Brittle)
    guide.crawl(shop(teas(4)))
    for _ in range(2):
        night = guide.crawl(shop(teas(4) | {"T01": "Ask us"}), may_fail=True)
        assert (night.changes, night.doubted, night.table) == ([], ["T01"], teas(4))


def test_records_past_the_budget_for_requests_wait_for_a_later_night(web):
    guide = PriceGuide(web, CANONBOT_GONE_LIMIT=1)
    guide.crawl(shop(teas(115)))
    night = guide.crawl(shop(teas(1)))
    assert night.gone and night.doubted
    assert sorted(night.gone + night.doubted) == sorted(teas(114, first=1))
    assert not any(f"/tea/{sku}" in night.hits for sku in night.doubted)
    assert guide.crawl(shop(teas(1))).table == teas(1)


@pytest.mark.parametrize("status", [403, 404])
def test_a_small_site_that_cannot_be_read_at_all_loses_nothing(web, status):
    guide, site = PriceGuide(web), shop(teas(4))
    guide.crawl(site)
    for _ in range(2):
        night = guide.crawl(dict.fromkeys(site, error(status)), may_fail=True)
        assert (night.changes, night.table) == ([], teas(4))
        assert night.warnings


@pytest.mark.parametrize("misses", [1, 3])
def test_gone_after_sets_the_number_of_nights(web, misses):
    guide = PriceGuide(web, Rows, CANONBOT_GONE_AFTER=misses)
    guide.crawl({"/teas": price_list(teas(3))})
    gone = [guide.crawl({"/teas": price_list(teas(2))}).gone for _ in range(misses)]
    assert gone == [[]] * (misses - 1) + [["T02"]]


def test_gone_after_0_asks_for_nothing_and_deletes_nothing(web):
    guide = PriceGuide(web, CANONBOT_GONE_AFTER=0)
    guide.crawl(shop(teas(12)))
    for newest in (teas(1, first=12), teas(1, first=13)):
        night = guide.crawl(shop(newest))
        assert night.changes == [("new", *newest)] and not night.warnings
        assert night.hits.keys() == shop(newest).keys()
    assert night.table == teas(14)
