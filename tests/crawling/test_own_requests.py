"""The spider and its plug-ins see what they saw without canonbot."""

from functools import partial

import pytest
from scrapy import Request, signals

from tests.crawling.observer import Observer
from tests.harness import IN_ORDER, Follower
from testsite.site import Answer, Site, html, redirect
from testsite.sites.template import article, page


def currency_shop():
    """Each alias sets a cookie and declares a target that sets another. All contents differ."""

    def answer(topic, target, currency, onward, visit):
        cookie = visit.headers.get("cookie", "none")
        extra = f'<p>龙井 {cookie}</p><a href="{onward}">Next</a>' if onward else f"<p>{cookie}</p>"
        body = page(article(topic, extra), target, '<meta charset="gbk">')
        return Answer(body, headers=[("Set-Cookie", f"cur={currency}; Path=/")])

    site = Site()
    steps = [
        ("/a?cur=EUR", "/a", "EUR", "/b?cur=GBP"),
        ("/b?cur=GBP", "/b", "GBP", "/b"),
        ("/b", "/b", "USD", "/c"),
        ("/c", "/c", "CHF", "/a"),
        ("/a", "/a", "USD", "/end"),
        ("/end", "/end", "JPY", ""),
    ]
    for path, target, currency, onward in steps:
        site.add(path, partial(answer, f"Tea at {path}", target, currency, onward))
    return site


@pytest.fixture
def observe(web, zyte, tmp_path, request, monkeypatch, caplog):
    """Runs the observer, and returns its items and canonbot's counts."""
    monkeypatch.chdir(tmp_path)

    def run(site, mode, paths, canonbot=True, **settings):
        zyte.sites = [web.serve(site)]
        addons = {"canonbot.Addon": 100} if canonbot else {}
        if mode in ("playwright", "held"):
            settings |= request.getfixturevalue("browser")
        elif mode == "poet":
            addons["scrapy_poet.Addon"] = 300
        elif mode == "zyte":
            addons["scrapy_zyte_api.Addon"] = 500
            settings |= zyte.settings
        spider = type("Observer", (Observer,), {"mode": mode})
        result = web.crawl(site, spider, paths, **settings | {"ADDONS": addons})
        assert not [record for record in caplog.records if record.levelname == "ERROR"]
        return result.items, result.summary["counts"] if canonbot else {}

    return run


@pytest.mark.parametrize("mode", ["plain", "poet", "zyte", "playwright"])
def test_the_spider_sees_the_same_with_and_without_canonbot(observe, tmp_path, mode):
    site = currency_shop()
    without, _ = observe(site, mode, ["/a?cur=EUR"], canonbot=False)
    shots = {path: path.read_bytes() for path in tmp_path.glob("*.png")}
    seen, counts = observe(site, mode, ["/a?cur=EUR"])
    assert len(without) == 6
    assert seen == without
    assert {path: path.read_bytes() for path in tmp_path.glob("*.png")} == shots
    assert counts["fetches/target"] == 2
    assert bool(counts.get("fetches/replayed")) == (mode != "playwright")


def aliases(contents):
    site = Site()
    for number in range(contents):
        for path in (f"/{number}?from=a", f"/{number}?from=b"):
            site.add(path, page(article(f"Tea {number}"), f"/{number}"))
        site.add(f"/{number}", page(article(f"Tea {number}")), linked=False)
    return site


def test_a_spider_that_holds_its_browser_pages_is_not_deadlocked(observe):
    site = aliases(12)
    items, _ = observe(site, "held", site.linked, CANONBOT_FETCH_TIMEOUT=600)
    assert len(items) == 12


def test_our_timeout_holds_in_a_browser(observe):
    site = aliases(1)
    site.add("/0", Answer(delay=600))
    items, _ = observe(site, "playwright", ["/0?from=a"], CANONBOT_FETCH_TIMEOUT=1)
    assert len(items) == 1


def test_a_page_object_is_not_carried_data(observe):
    site = aliases(3)
    assert len(observe(site, "poet", site.linked)[0]) == 3


def test_zyte_api_requests_are_skipped(observe):
    site = aliases(60)
    settings = {"CANONBOT_SKIP_DOWNLOADS": True, "CANONBOT_IGNORE_PARAMS": "from"}
    items, counts = observe(site, "zyte", site.linked, CANONBOT_IGNORE_FIELDS="raw", **settings)
    assert len(items) == 60
    assert counts["downloads/skipped"] > 40


def test_a_request_that_cannot_be_stored_is_not_skipped_in_silence(web, caplog):
    class WithLambda(Follower):
        def follow(self, response, href):
            return response.follow(href, lambda response: self.parse(response))

    settings = {"CANONBOT_SKIP_DOWNLOADS": True, "CANONBOT_IGNORE_PARAMS": "from", **IN_ORDER}
    result = web.crawl(aliases(4), WithLambda, **settings)
    assert result.stats["canonbot/downloads/unskippable"] == 4
    assert caplog.text.count("although a rule covers it") == 1


@pytest.mark.parametrize("limit", [1, 3])
def test_the_server_never_sees_more_requests_at_once_than_the_limit(web, limit):
    at_once = [0]

    class Counting(Follower):
        @classmethod
        def from_crawler(cls, crawler, **kwargs):
            spider = super().from_crawler(crawler, **kwargs)
            crawler.signals.connect(spider.note, signals.headers_received)
            return spider

        def note(self):
            slots = self.crawler.engine.downloader.slots.values()
            at_once.append(sum(len(slot.transferring) for slot in slots))

    site = aliases(8)
    site.latency = 0.02
    result = web.crawl(site, Counting, CONCURRENT_REQUESTS=limit, CONCURRENT_REQUESTS_PER_DOMAIN=16)
    assert (max(at_once), len(result.items)) == (limit, 8)


def test_a_page_outside_allowed_domains_has_its_target_fetched(web):
    class Outside(Follower):
        allowed_domains = ["127.0.0.2"]

        async def start(self):
            yield Request(f"{self.origin}/0?from=a", meta={"allow_offsite": True})

    assert web.crawl(aliases(1), Outside).pages["/0?from=a"]["chain_end"] == "resolved"


def test_a_target_goes_through_the_proxy_for_its_own_scheme(web, monkeypatch):
    site = web.serve(Site(needs_tls=True))
    site.add("/b", page(article("A")))
    proxy = web.serve(Site())
    target = f"{site.secure_origin}/b"
    proxy.add("http://127.0.0.1:9/a", page(article("A"), target))
    for name in ("no_proxy", "NO_PROXY", "https_proxy", "HTTPS_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.origin)

    class Proxied(Follower):
        allowed_domains = ["127.0.0.1"]

        async def start(self):
            yield Request("http://127.0.0.1:9/a")

    web.crawl(site, Proxied)
    assert (site.hits, list(proxy.hits)) == ({"/b": 1}, ["http://127.0.0.1:9/a"])


def busy(times):
    refusal = Answer(status=429, headers=[("Retry-After", "0")])
    return lambda visit: refusal if visit.repeat < times else page(article("A"))


@pytest.mark.parametrize(
    ("declared", "target", "end", "findings"),
    [
        ("/b", busy(1), "resolved", []),
        ("/b", busy(9), "unfetched", ["target-unverified"]),
        ("/b?", page(article("A")), "resolved", []),
        ("/b", redirect("/c"), "resolved", ["target-redirects"]),
        (
            "/b",
            html("Moved", head='<meta http-equiv="refresh" content="0; url=/c">'),
            "resolved",
            ["target-redirects"],
        ),
    ],
)
def test_an_awkward_target_is_no_false_error(web, declared, target, end, findings):
    site = Site()
    site.add("/a", lambda visit: page(article("A"), visit.origin + declared))
    site.add("/b", target)
    site.add("/c", page(article("A")))
    row = web.crawl(site, paths=["/a"]).pages["/a"]
    assert (row["chain_end"], row["findings"]) == (end, findings)
