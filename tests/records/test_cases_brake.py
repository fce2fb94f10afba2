"""Nights on which much of a site is missing or hidden: the table stays, and a warning says so."""

import pytest

from tests.harness import IN_ORDER
from tests.records.guides import (
    PriceGuide,
    Prices,
    Rows,
    SearchGuide,
    error,
    manual,
    mentions,
    paged,
    price_list,
    products,
    shop,
    teas,
    topics,
)
from testsite.site import Site, html, redirect
from testsite.sites.template import page

CHALLENGE = html("<h1>Checking your browser</h1><p>This takes a few seconds.</p>")
CONSENT = html("<h1>Before you go on</h1><p>We and our partners would like to set cookies.</p>")


def assert_held(night, table):
    assert (night.items, night.changes, night.table) == ([], [], table)
    assert night.warnings


def test_products_that_answer_404_while_they_are_listed_stay(web):
    guide, site = PriceGuide(web), shop(teas(40))
    guide.crawl(site)
    for _ in range(3):
        night = guide.crawl({"/teas": site["/teas"]})
        assert_held(night, teas(40))
        assert night.held == 40
    assert guide.crawl(site).is_quiet


def test_products_that_are_unlisted_and_answer_503_stay(web):
    guide = PriceGuide(web)
    guide.crawl(shop(teas(40)))
    for _ in range(2):
        night = guide.crawl(dict.fromkeys(products(teas(40)), error(503)) | shop(teas(4)))
        assert_held(night, teas(40))
        assert night.doubted == list(teas(36, first=4))


@pytest.mark.parametrize("spider", [Prices, Rows])
def test_a_list_that_is_cut_off_or_apologises_deletes_nothing(web, spider):
    guide = PriceGuide(web, spider)
    site = shop(teas(14)) if spider is Prices else {"/teas": price_list(teas(14))}
    guide.crawl(site)
    cut = "</li>".join(site["/teas"].split("</li>")[:2]) + "</li><b>Fatal error</b>: out of memory"
    apology = page("<h1>Our teas</h1><p>We cannot show the range just now. Do come back.</p>")
    for broken in (cut, cut, apology):
        assert_held(guide.crawl(site | {"/teas": broken}), teas(14))


def test_a_next_link_that_the_spider_no_longer_finds_warns_each_night(web):
    guide, site = PriceGuide(web), shop(teas(15), per_page=5)
    guide.crawl(site)
    redesigned = {path: body.replace('rel="next"', 'class="more"') for path, body in site.items()}
    for _ in range(3):
        assert_held(guide.crawl(redesigned), teas(15))


def test_a_quick_look_at_the_first_page_deletes_nothing(web):
    class Limited(Rows):
        pages = "100"

        def parse(self, response):
            is_last = int(response.url.partition("page=")[2] or 1) >= int(self.pages)
            return (out for out in super().parse(response) if isinstance(out, dict) or not is_last)

    guide, site = PriceGuide(web, Limited), paged(teas(20), per_page=5)
    guide.crawl(site)
    for _ in range(2):
        night = guide.crawl(site, arguments={"pages": "1"})
        assert (night.changes, night.table) == ([], teas(20))
    assert guide.crawl(site).is_quiet


def test_two_stores_on_one_state_keep_their_rows_and_are_told_to_use_two(web):
    class ByStore(Rows):
        async def start(self):
            async for request in super().start():
                yield request.replace(url=f"{request.url}?store={self.store}")

    guide = PriceGuide(web, ByStore)
    site = {"/teas?store=a": price_list(teas(20)), "/teas?store=b": price_list(teas(20, first=20))}
    guide.crawl(site, arguments={"store": "a"})
    for store in "baab":
        night = guide.crawl(site, arguments={"store": store})
        assert (night.gone, night.table) == ([], teas(40))
        assert any("state" in line.lower() and "argument" in line for line in night.warnings)


def to_consent_with_a_ticket(visit):
    return redirect(f"/consent?ticket={visit.number}", 302)


@pytest.mark.parametrize(
    "wall",
    [CHALLENGE, redirect("/consent", 302), to_consent_with_a_ticket],
    ids=["challenge", "consent", "ticket"],
)
@pytest.mark.parametrize("hidden", ["a manual", "a shop", "a shop's products"])
def test_a_wall_in_front_of_every_page_changes_nothing(web, hidden, wall):
    if hidden == "a manual":
        guide, site = SearchGuide(web), manual(topics(*"abcde"))
    else:
        guide, site = PriceGuide(web), shop(teas(6))
    first = guide.crawl(site)
    walled = dict.fromkeys(products(teas(6)) if hidden == "a shop's products" else site, wall)
    guide.site.fallback = lambda visit: CONSENT
    assert_held(guide.crawl(site | walled), first.table)
    assert guide.crawl(site).is_quiet


def test_a_wall_overwrites_nothing_on_a_host_with_too_few_records_to_tell(web):
    guide, small, site = SearchGuide(web, **IN_ORDER), web.serve(Site()), manual(topics(*"abcd"))
    start = [f"{small.origin}/news", "/"]
    guide.serve(topics("news"), small)
    first = guide.crawl(site, start)
    guide.serve({"/news": CHALLENGE}, small)
    assert_held(guide.crawl(dict.fromkeys(site, CHALLENGE), start[:1]), first.table)


def test_the_brakes_warning_comes_first_and_says_what_to_do(web):
    guide = PriceGuide(web, Rows)
    guide.crawl({"/teas": price_list(teas(30))})
    night = guide.crawl({"/teas": price_list(teas(17))})
    (warning,) = night.warnings
    assert night.summary[0] == ("WARNING", warning)
    assert any(line.startswith("Items:") for _, line in night.summary[1:])
    assert night.held == 13 and mentions(warning, 13)
    assert "CANONBOT_GONE_LIMIT" in warning
    assert night.doubted == list(teas(13, first=17))


def test_the_warning_about_a_notice_comes_first_and_counts_what_it_hid(web):
    guide, site = SearchGuide(web), manual(topics(*"abcdefg"))
    guide.crawl(site)
    night = guide.crawl(site | dict.fromkeys(topics(*"abcd"), CHALLENGE))
    (warning,) = night.warnings
    assert night.summary[0] == ("WARNING", warning)
    assert mentions(warning, 4) and "notice" in warning
    assert night.doubted == list(topics(*"abcd"))


def test_a_limit_of_1_releases_the_brake(web):
    guide, shrunk = PriceGuide(web, Rows), {"/teas": price_list(teas(3))}
    guide.crawl({"/teas": price_list(teas(15))})
    for _ in range(2):
        assert_held(guide.crawl(shrunk), teas(15))
    night = guide.crawl(shrunk, CANONBOT_GONE_LIMIT=1)
    assert (night.gone, night.table) == (list(teas(12, first=3)), teas(3))
    assert not night.held and not night.warnings
    assert guide.crawl(shrunk).is_quiet


def test_unlinked_404s_wait_a_night_under_the_brake_and_the_rest_stay(web):
    guide = PriceGuide(web)
    guide.crawl(shop(teas(15)))
    site = products(teas(5)) | shop(teas(3))
    assert_held(guide.crawl(site), teas(15))
    night = guide.crawl(site)
    assert (night.gone, night.table) == (list(teas(10, first=5)), teas(5))


@pytest.mark.parametrize(
    ("had", "left", "held"),
    [(12, 3, 0), (13, 3, 10), (50, 40, 0), (49, 39, 10)],
    ids=["nine", "ten", "a fifth", "over a fifth"],
)
def test_the_brake_needs_ten_records_and_more_than_a_fifth(web, had, left, held):
    guide = PriceGuide(web, Rows, CANONBOT_GONE_AFTER=1)
    guide.crawl({"/teas": price_list(teas(had))})
    night = guide.crawl({"/teas": price_list(teas(left))})
    assert (night.held, bool(night.warnings)) == (held, bool(held))
    assert night.table == teas(left + held)


def test_failures_count_towards_the_brake(web):
    guide = PriceGuide(web)
    guide.crawl(shop(teas(24)))
    night = guide.crawl(shop(teas(22)) | dict.fromkeys(products(teas(8)), error(503)))
    assert_held(night, teas(24))
