"""Requests that fail, are retried, are repeated or are left to another worker."""

import pytest
from scrapy import Request

from tests.harness import IN_ORDER
from tests.records.nightly import AT_ONCE, Lister, Nightly, rows, site_of
from testsite.site import Answer, html, links, redirect
from testsite.sites.template import page

PRODUCTS = {f"/p/{sku}": rows("Shop", {sku: 1}) for sku in ("a", "b", "c", "d")}
CHALLENGE = html("<p>Checking your browser</p>" + links(["/"]), title="Just a moment")
APOLOGY = page("<h1>Shop</h1><p>Something went wrong</p>")


def category(*paths):
    return page(f"<h1>Shop</h1>{links(paths)}")


def catalogue(changes=None):
    tree = {"/tea": category("/p/a", "/p/b"), "/pots": category("/p/c", "/p/d")}
    return site_of(
        {"/": category(*tree), **tree, **PRODUCTS, "/login": CHALLENGE} | (changes or {})
    )


@pytest.fixture
def nightly(web, tmp_path):
    return Nightly(web, str(tmp_path / "state"), CANONBOT_ITEM_KEY="sku")


def test_what_lies_behind_a_page_that_was_not_read_for_a_night_is_not_gone(nightly):
    nightly.crawl(catalogue())
    for changes in (
        {"/robots.txt": "User-agent: *\nDisallow: /pots"},
        {"/pots": redirect("/pots")},
        {"/pots": redirect("/login")},
        {"/pots": html("", head='<meta http-equiv="refresh" content="0; url=/">')},
        {"/pots": CHALLENGE},
        {"/pots": APOLOGY},
        {"/pots": category("/p/c", f"/p/d?{'x' * 100}")},
        {"/p/c": redirect("/login"), "/p/d": redirect("/login"), "/p/a": APOLOGY},
    ):
        nightly.crawl(catalogue(changes), ROBOTSTXT_OBEY=True, URLLENGTH_LIMIT=100)
        assert nightly.rows == [], changes
        assert nightly.crawl(catalogue()) == []
    nightly.crawl(catalogue({"/pots": category("/p/c"), "/p/a": Answer(status=410)}), **AT_ONCE)
    assert nightly.changes == [("gone", "a"), ("gone", "d")]


def test_a_failed_list_protects_its_pages_on_another_host(web, nightly):
    other = web.serve(site_of(PRODUCTS)).origin

    class Elsewhere(Lister):
        def follow(self, response, href):
            return response.follow(other + href if href.startswith("/p/") else href)

    nightly.spider = Elsewhere
    nightly.crawl(catalogue())
    nightly.crawl(catalogue({"/pots": Answer(status=503)}))
    assert nightly.rows == []


def test_a_request_that_succeeds_when_retried_has_not_failed(nightly):
    def flaky(visit):
        drop = Answer(raw=lambda transport: transport.abortConnection())
        return [drop, Answer(status=503), category("/p/c")][visit.repeat]

    nightly.crawl(catalogue())
    nightly.crawl(catalogue({"/pots": flaky}), RETRY_ENABLED=True, **AT_ONCE)
    assert nightly.changes == [("gone", "d")]


def test_a_list_that_first_redirects_to_itself_is_read(nightly):
    class Returning(Lister):
        async def start(self):
            yield Request(f"{self.origin}/p", dont_filter=True)

    def shop(skus):
        listed = rows("Shop", dict.fromkeys(skus, 1))
        return site_of({"/p": lambda visit: listed if visit.repeat else redirect("/p", 302)})

    nightly.spider = Returning
    nightly.crawl(shop("abc"))
    nightly.crawl(shop("ab"), **AT_ONCE)
    assert nightly.changes == [("gone", "c")]


def test_one_url_asked_in_three_ways_must_be_read_in_all(nightly):
    class Countries(Lister):
        async def start(self):
            for country in ("GB", "US", "DE"):
                yield Request(f"{self.origin}/p", headers={"X-Country": country}, dont_filter=True)

    def shop(in_the_us=None):
        def answer(visit):
            country = {name.lower(): v for name, v in visit.headers.items()}["x-country"]
            return (country == "US" and in_the_us) or rows("Shop", {country: 1})

        return site_of({"/p": answer})

    nightly.spider = Countries
    nightly.crawl(shop())
    for answer in (Answer(status=503), APOLOGY):
        nightly.crawl(shop(answer), **IN_ORDER)
        assert nightly.rows == []


def test_a_depth_limit_is_remembered_across_a_pause(nightly, tmp_path):
    class DeepFirst(Lister):
        def follow(self, response, href):
            return response.follow(href, priority=int(href.startswith("/deep")))

    def site():
        flat = {f"/flat/{n}": rows("Flat", {f"f{n}": 1}) for n in range(6)}
        deep = {f"/deep/{n}": rows("Deep", {n: 1}, links([f"/deep/{n + 1}"])) for n in range(3)}
        return site_of({"/": category("/deep/0", *flat), **flat, **deep})

    nightly.spider = DeepFirst
    nightly.crawl(site())
    job = {"JOBDIR": str(tmp_path / "job"), "DEPTH_LIMIT": 2, "CONCURRENT_REQUESTS": 1}
    nightly.crawl(site(), CLOSESPIDER_PAGECOUNT=5, **job)
    nightly.crawl(site(), **job)
    assert nightly.rows == []


class Sharded(Lister):
    async def start(self):
        for number in self.settings["SHARD"]:
            yield Request(f"{self.origin}/list/{int(number)}")


def lists(*skus):
    return site_of({f"/list/{n}": rows("Shop", dict.fromkeys(s, 1)) for n, s in enumerate(skus)})


def test_nothing_is_gone_after_start_has_raised(web, nightly):
    web.expects_errors, nightly.spider = True, Sharded
    nightly.crawl(lists("ab", "cd"), SHARD="01")
    nightly.crawl(lists("a", "bcd"), SHARD="0!1")
    assert nightly.rows == []


def test_a_run_counts_one_miss_however_many_workers_settle_it(web, state):
    nightly = Nightly(web, state, Sharded, CANONBOT_ITEM_KEY="sku")
    nightly.crawl(lists("abx", "cd"), SHARD="01")
    nightly.crawl(lists("a", "bcd"), SHARD="0", CANONBOT_RUN="tuesday")
    assert nightly.rows == []
    assert nightly.crawl(lists("a", "bcd"), SHARD="1", CANONBOT_RUN="tuesday") == []
    assert (nightly.changes, [doubt["key"]["sku"] for doubt in nightly.doubts]) == ([], ["x"])
    assert nightly.crawl(lists("a", "bcd"), SHARD="01") == []
    assert nightly.changes == [("gone", "x")]


def test_a_later_worker_of_the_run_takes_back_a_gone(web, state):
    nightly = Nightly(web, state, Sharded, CANONBOT_ITEM_KEY="sku", **AT_ONCE)
    nightly.crawl(lists("abx"), SHARD="0")
    nightly.crawl(lists("az", "bc"), SHARD="0", CANONBOT_RUN="tuesday")
    assert nightly.changes == [("gone", "b"), ("gone", "x"), ("new", "z")]
    items = nightly.crawl(lists("az", "bc"), SHARD="1", CANONBOT_RUN="tuesday")
    assert sorted(item["sku"] for item in items) == ["b", "c"]
    assert nightly.changes == [("back", "b"), ("gone", "x"), ("new", "c"), ("new", "z")]
    assert nightly.result.summary["counts"]["changes/gone"] == 1
