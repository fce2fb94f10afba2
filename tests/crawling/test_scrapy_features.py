"""Features of Scrapy that canonbot must not disturb, each through a real crawl."""

import csv
import json
import logging
import warnings

import pytest
from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, DontCloseSpider, ScrapyDeprecationWarning
from scrapy.exporters import JsonLinesItemExporter
from scrapy.http import HtmlResponse
from scrapy.utils.defer import deferred_from_coro

from tests.crawling.plugins import asking
from tests.harness import Follower, every_content, free_port
from testsite.site import Answer, Site, html
from testsite.sites import shop
from testsite.sites.hard_aliases import add_noisy_aliases
from testsite.sites.template import article, page


def site_of(*names):
    site = Site()
    for name in names:
        site.add(f"/{name}", page(article(name)))
    return site


def alias_and_target():
    site = Site()
    site.add("/a", page(article("A"), "/b"))
    site.add("/b", page(article("A")))
    return site


@pytest.fixture
def nightly(tmp_path):
    return {"CANONBOT_STATE": str(tmp_path / "state"), "CANONBOT_ONLY_NEW": True}


def stored_bytes(tmp_path):
    return b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_downloads_wait_while_many_pages_wait_for_a_verdict(web):
    site, before_any_target = Site(), []

    def target(visit):
        return Answer(page(article("Target")), delay=1.0)

    for number in range(150):
        site.add(f"/{number}", page(article(str(number)), "/target"))
    site.add("/target", target, linked=False)

    def note(count, crawler):
        before_any_target.append(site.hits.total())

    assert len(web.crawl(site, on_item=note).items) == 150
    assert before_any_target[0] < 60


def test_large_pages_are_let_go_of_at_once(web, nightly):
    """Scrapy stops downloading while 5 MB of responses are alive."""
    site = Site()
    for number in range(8):
        for path in (f"/{number}?a", f"/{number}?b"):
            body = article(str(number), f"<!-- {'x' * 2_000_000} -->")
            site.add(path, page(body, f"/{number}"), str(number))
        site.add(f"/{number}", page(body), linked=False)
    result = web.crawl(site, **nightly)
    assert result.contents == every_content(site)
    assert result.stats.get("request_backout_seconds/response_max_active_size", 0) < 5


@pytest.mark.parametrize("has_state", [False, True])
def test_the_output_of_an_errback_arrives(web, nightly, has_state):
    class Recovering(Follower):
        async def start(self):
            yield Request(f"http://127.0.0.1:{free_port()}/", errback=self.recover)

        def recover(self, failure):
            yield {"url": "failed"}
            yield Request(f"{self.origin}/a")

    result = web.crawl(
        site_of("a"), Recovering, RETRY_ENABLED=False, **nightly if has_state else {}
    )
    assert result.paths == ["/a", "failed"]


class Unfinished(JsonLinesItemExporter):
    async def finish_exporting(self):
        raise OSError("on purpose")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("name", "feed"),
    [
        ("there.jl", {"format": "jl", "mode": "create"}),
        ("%(nothing)s.jl", {"format": "jl"}),
        ("items.jl", {"format": "unfinished"}),
        ("items.jl", {"format": "jl", "item_export_kwargs": {"no_such_option": 1}}),
        ("there.jl/items.jl", {"format": "jl"}),
    ],
    ids=["exists", "placeholder", "unfinished", "option", "folder"],
)
def test_items_that_a_feed_did_not_write_come_again(web, tmp_path, nightly, name, feed):
    site = site_of("a")
    (tmp_path / "there.jl").write_text("")
    feeds = {f"{tmp_path}/{name}": feed, f"{tmp_path}/good.jl": {"format": "jl"}}
    logging.disable()
    try:
        web.crawl(site, FEEDS=feeds, FEED_EXPORTERS={"unfinished": Unfinished}, **nightly)
    finally:
        logging.disable(logging.NOTSET)
    del feeds[f"{tmp_path}/{name}"]
    assert [web.crawl(site, FEEDS=feeds, **nightly).paths for _ in range(2)] == [["/a"], []]


class Browser:
    lazy = True

    async def download_request(self, request):
        return HtmlResponse(request.url, body=page(article("Rendered")), encoding="utf-8")

    async def close(self):
        pass


def test_a_plain_fetch_is_not_replayed_to_a_request_for_another_handler(web):
    class Reading(asking(("/a", {}), ("/b", {"meta": {"download_handler": "browser"}}))):
        def parse(self, response):
            yield {"url": response.url, "heading": response.css("h1::text").get()}
            yield next(self.steps, None)

    result = web.crawl(alias_and_target(), Reading, DOWNLOAD_HANDLERS_BY_NAME={"browser": Browser})
    assert [item["heading"] for item in result.items] == ["A", "Rendered"]


@pytest.mark.parametrize("name", ["ETag", "etag"])
def test_a_validator_is_known_in_any_case(web, nightly, name):
    class Renaming:
        def process_response(self, request, response):
            response.headers[name] = response.headers.pop("etag")
            return response

    def answer(visit):
        status = 304 if visit.headers.get("if-none-match") == '"1"' else 200
        body = page(article(visit.path)) if status == 200 else ""
        return Answer(body, status, [("ETag", '"1"')])

    site, paths = Site(fallback=answer), [f"/{number}" for number in range(10)]
    nightly |= {"CANONBOT_REVALIDATE": True, "DOWNLOADER_MIDDLEWARES": {Renaming: 950}}
    _, second = (web.crawl(site, paths=paths, **nightly) for _ in range(2))
    assert second.stats["canonbot/revalidation/not_modified"] > 4


def test_a_condition_in_lower_case_does_not_go_to_a_target(web):
    site, seen = alias_and_target(), []
    site.add("/b", lambda visit: seen.append(visit.headers) or page(article("A")))
    web.crawl(site, asking(("/a", {"headers": {"range": "bytes=0-", "if-none-match": '"1"'}})))
    assert [headers.keys() & {"range", "if-none-match"} for headers in seen] == [set()]


@pytest.mark.parametrize(
    "arguments",
    [{"headers": {"authorization": "hunter2"}}, {"meta": {"proxy_headers": {"X-Key": "hunter2"}}}],
    ids=["header", "proxy_headers"],
)
def test_a_credential_is_not_stored_with_a_skipped_request(web, tmp_path, arguments):
    class Secret(Follower):
        def follow(self, response, href):
            return response.follow(href, **arguments)

    result = web.crawl(shop(30), Secret, CANONBOT_SKIP_DOWNLOADS=True)
    assert result.stats["canonbot/downloads/unskippable"] > 0
    assert b"hunter2" not in stored_bytes(tmp_path)


def test_proxy_headers_go_with_the_proxy_to_another_origin(web):
    seen = {}

    def answer(visit):
        seen[visit.path] = visit.headers.get("x-key")
        return page(article("A"), "http://other.test/b")

    class Proxied(Follower):
        allowed_domains = ["shop.test", "other.test"]

        async def start(self):
            meta = {"proxy": self.origin, "proxy_headers": {"X-Key": "1"}}
            yield Request("http://shop.test/a", meta=meta)

    web.crawl(Site(fallback=answer), Proxied)
    assert seen == {"http://shop.test/a": "1", "http://other.test/b": "1"}


@pytest.mark.parametrize(
    ("meta", "items"),
    [
        (lambda response, href: {"delay": len(href) / 1000, "rule_name": href}, 1),
        (lambda response, href: dict(response.meta), 1),
        (lambda response, href: {"_mine": href}, 2),
    ],
    ids=["scrapy's", "copied", "the spider's"],
)
def test_only_the_spiders_own_meta_keeps_copies_apart(web, meta, items):
    class Stamping:
        def process_request(self, request):
            request.meta["_stamp"] = request.url

    class Carrying(Follower):
        def follow(self, response, href):
            return response.follow(href, meta=meta(response, href))

    site = Site()
    for path in ("/a", "/a?ref=mail"):
        site.add(path, page(article("A")))
    assert len(web.crawl(site, Carrying, DOWNLOADER_MIDDLEWARES={Stamping: 500}).items) == items


@pytest.mark.parametrize("key", ["", "url"])
def test_a_body_that_goes_to_a_file_is_left_alone(web, tmp_path, nightly, key):
    steps = [(path, {"meta": {"body_file": tmp_path / path[1:]}}) for path in ("/a", "/b")]
    result = web.crawl(alias_and_target(), asking(*steps), CANONBOT_ITEM_KEY=key, **nightly)
    assert result.paths == ["/a", "/b"]
    assert "canonbot/errors/internal" not in result.stats


def test_a_csv_feed_has_the_verdict_as_json(web, tmp_path):
    feeds = {tmp_path / "items.csv": {"format": "csv"}, tmp_path / "items.jl": {"format": "jl"}}
    web.crawl(site_of("a"), FEEDS=feeds, CANONBOT_ITEM_FIELD="verdict")
    (row,) = csv.DictReader((tmp_path / "items.csv").read_text().splitlines())
    assert json.loads(row["verdict"]) == json.loads((tmp_path / "items.jl").read_text())["verdict"]


def test_nothing_that_is_deprecated_is_used(web, nightly):
    add_noisy_aliases(site := Site())
    nightly |= {"CANONBOT_SKIP_DOWNLOADS": True, "CANONBOT_TRUST_LASTMOD": True}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        web.crawl(site, **nightly)
    assert [w.message for w in caught if w.category is ScrapyDeprecationWarning] == []


@pytest.mark.parametrize(("scripting", "redirects"), [(True, False), (False, True)])
def test_a_targets_meta_refresh_is_followed_as_scrapy_would(web, scripting, redirects):
    site = site_of("c")
    site.add("/a", page(article("c"), "/b"))
    refresh = '<noscript><meta http-equiv="refresh" content="0;url=/c"></noscript>'
    site.add("/b", html("<p>Moved</p>", head=refresh))
    result = web.crawl(site, paths=["/a"], METAREFRESH_SCRIPTING=scripting)
    assert ("target-redirects" in result.pages["/a"]["findings"]) == redirects


def test_a_fast_stop_blames_no_page_and_resuming_says_what_is_missing(web, tmp_path, caplog):
    site = site_of("a")
    site.add("/slow", Answer(page(article("Slow")), delay=20))

    def stop(count, crawler):
        deferred_from_coro(crawler.stop_async(mode="fast"))

    job = {"JOBDIR": str(tmp_path / "job")}
    stopped = web.crawl(site, paths=["/slow", "/a"], on_item=stop, **job)
    assert (stopped.summary["partial"], list(stopped.pages)) == (True, ["/a"])
    assert web.crawl(site, paths=[], **job).summary["partial"]
    assert "did not stop cleanly" in caplog.text


class Phased(Follower):
    """Asks for one more page each time that it is idle."""

    @classmethod
    def from_crawler(cls, crawler, **kwargs):
        spider = super().from_crawler(crawler, **kwargs)
        spider.left = ["/b", "/c"]
        crawler.signals.connect(spider.opened, signals.spider_opened)
        return spider

    def opened(self):
        self.crawler.signals.connect(self.idle, signals.spider_idle)

    def idle(self):
        if not self.left:
            raise CloseSpider("all done")
        self.crawler.engine.crawl(Request(self.origin + self.left.pop(0)))
        raise DontCloseSpider


def test_a_spider_that_goes_on_when_idle_decides_when_and_how_it_ends(web, nightly):
    result = web.crawl(site_of("a", "b", "c"), Phased, ["/a"], **nightly)
    assert [item["url"][-2:] for item in result.items] == ["/a", "/b", "/c"]
    assert result.stats["finish_reason"] == "all done"


def test_a_start_that_raises_is_still_a_failure(web, nightly):
    class Failing(Follower):
        async def start(self):
            yield Request(f"{self.origin}/a")
            raise ValueError("on purpose")

    stats = web.crawl(site_of("a"), Failing, **nightly).stats
    assert (stats["finish_reason"], stats["finish_reason_error"]) == ("start_error", True)


def test_a_spider_that_closes_as_it_opens_lets_go_of_the_state(web, nightly):
    class Refusing:
        def open_spider(self):
            raise CloseSpider("not today")

    site = site_of("a")
    web.crawl(site, ITEM_PIPELINES={Refusing: 300}, **nightly)
    assert web.crawl(site, **nightly).paths == ["/a"]
