"""Following declarations: wrong and awkward targets, and how they are fetched."""

import pytest
from scrapy import Request

from tests.crawling.plugins import asking
from tests.harness import IN_ORDER, Follower
from testsite.site import Answer, Site, html, links, prose, redirect
from testsite.sites.template import article, page


def site_of(**routes):
    site = Site()
    for name, answer in routes.items():
        site.add(f"/{name}", answer)
    return site


def test_a_self_reference_costs_no_fetch(web):
    site = Site()
    site.add("/guide/tea", page(article("Tea"), "tea"))
    result = web.crawl(site, paths=["/guide/tea"])
    assert site.hits == {"/guide/tea": 1}
    assert result.pages["/guide/tea"]["chain_end"] == "resolved"


@pytest.mark.parametrize(
    ("href", "code"),
    [
        ("", "declaration-empty"),
        ("javascript:void(0)", "declaration-malformed"),
        ("file:///x", "declaration-malformed"),
        ("http://[bad", "declaration-malformed"),
        ("www.example.com/a", "declaration-malformed"),
    ],
)
def test_an_unusable_declaration_is_a_finding(web, href, code):
    result = web.crawl(site_of(a=page(article("A"), href)), paths=["/a"])
    assert result.paths == ["/a"]
    assert result.pages["/a"]["findings"] == [code]
    assert result.stats["downloader/request_count"] == 1


def test_a_hint_is_not_trusted_but_may_be_verified(web):
    hint = '<link rel="canonical" href="/b">'
    site = site_of(a=page(article("B", hint)), b=page(article("B")), c=page(article("C", hint)))
    assert web.crawl(site, CANONBOT_STRATEGY="canonical").paths == ["/a", "/b", "/c"]
    assert len(web.crawl(site, CANONBOT_STRATEGY="verified").paths) == 2


@pytest.mark.parametrize("strategy", ["auto", "verified"])
def test_wrong_declarations_lose_nothing(web, strategy):
    site = Site()
    site.add("/p/1", page(article("One"), "/"))
    site.add("/p/2", page(article("Two"), "/"))
    site.add("/news/", page("<h1>News</h1><ul><li>First</li></ul>", "/news/"))
    site.add("/news/page/2/", page(f"<h1>News</h1>{links(['/old'])}", "/news/"))
    site.add("/old", page(article("Old")), linked=False)
    for path, price in (("/shirt", 10), ("/shirt?v=1", 12), ("/shirt?v=2", 14)):
        site.add(path, page(article("Shirt", f"<b>{price}.00</b>"), "/shirt"))
    result = web.crawl(site, CANONBOT_STRATEGY=strategy)
    assert result.paths == sorted(site.routes)
    assert len(result.groups) == len(site.routes) + 1
    assert result.summary["findings"]["target-home"] == 2
    assert "target-first-page" in result.pages["/news/page/2/"]["findings"]


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (redirect("/nowhere"), "404"),
        (Answer(status=500), "500"),
        (Answer(delay=5), "Timeout"),
        (redirect("/b"), "too many redirects"),
    ],
)
def test_a_dead_target_is_given_up(web, target, cause):
    site = site_of(a=page(article("A"), "/b"), b=target)
    result = web.crawl(site, paths=["/a"], CANONBOT_FETCH_TIMEOUT=0.5)
    assert result.paths == ["/a"]
    assert cause in result.pages["/a"]["finding_details"]["target-dead"]
    assert site.hits["/b"] == 1


def test_robots_txt_bars_a_target(web):
    site = site_of(a=page(article("A"), "/b"), b=page(article("A")))
    site.add("/robots.txt", Answer("User-agent: *\nDisallow: /b", content_type="text/plain"))
    result = web.crawl(site, paths=["/a"], ROBOTSTXT_OBEY=True)
    assert (result.paths, site.hits["/b"]) == (["/a"], 0)
    assert result.pages["/a"]["chain_end"] == "barred"


def test_another_site_is_not_requested_even_through_a_redirect(web):
    live = web.serve(site_of(terms=page(article("Terms"))), host="127.0.0.2")
    staging = site_of(
        terms=page(article("Terms"), f"{live.origin}/terms"),
        a=page(article("A"), "/out"),
    )
    staging.add("/out", redirect(f"{live.origin}/terms"), linked=False)
    result = web.crawl(staging)
    assert result.paths == ["/a", "/terms"]
    assert not live.hits
    assert result.pages["/terms"]["chain_end"] == result.pages["/a"]["chain_end"] == "offsite"


def test_headers_apply_and_credentials_stay_with_their_host(web):
    seen = {}

    def note(visit):
        seen[visit.path] = visit.headers
        return page(article("A"))

    other = web.serve(site_of(far=note), host="127.0.0.2")
    site = site_of(
        a=page(article("A"), "/near"), b=page(article("A"), f"{other.origin}/far"), near=note
    )

    class Private(Follower):
        allowed_domains = ["127.0.0.1", "127.0.0.2"]

        async def start(self):
            headers = {"Authorization": "Bearer x", "X-Key": "k", "Accept-Language": "de"}
            for path in ("/a", "/b"):
                yield Request(self.origin + path, headers=headers, cookies={"id": "1"})

    web.crawl(site, Private)
    assert {"authorization", "x-key", "cookie"} <= seen["/near"].keys()
    assert not {"authorization", "x-key", "cookie"} & seen["/far"].keys()
    assert seen["/far"]["accept-language"] == "de"


@pytest.mark.parametrize("limit", [{}, {"DEPTH_LIMIT": 1}, {"CLOSESPIDER_PAGECOUNT": 1}])
def test_a_start_url_that_declares_an_unlinked_page_gives_one_item(web, limit):
    site = site_of(old=page(article("A"), "/new"), new=page(article("A"), "/new"))
    result = web.crawl(site, paths=["/old"], **limit)
    assert result.paths == ["/old"]
    assert result.pages["/old"]["representative"] == "/new"


@pytest.mark.parametrize("settings", [IN_ORDER, {"CONCURRENT_REQUESTS": 32}])
def test_each_url_is_downloaded_once_and_every_callback_runs(web, settings):
    site = Site(latency=0.005)
    for number in range(25):
        site.add(f"/alias/{number}", page(article(f"T{number}"), f"/real/{number}"))
        site.add(f"/real/{number}", page(article(f"T{number}"), f"/real/{number}"))
    result = web.crawl(site.shuffle(1), CANONBOT_DROP=False, **settings)
    assert set(site.hits.values()) == {1}
    assert result.paths == sorted(site.routes)
    assert result.stats["downloader/request_count"] == 51


@pytest.mark.parametrize(
    "options",
    [
        {"dont_filter": True},
        {"cookies": {"user": "1"}},
        {"headers": {"Accept": "x/y"}},
        {"meta": {"dont_cache": True}},
        {"meta": {"download_maxsize": 10}},
    ],
)
@pytest.mark.parametrize("has_cache", [False, True])
def test_a_fetch_is_not_replayed_to_a_different_request(web, tmp_path, options, has_cache):
    class Again(Follower):
        def parse(self, response):
            if response.url.endswith("/a"):
                yield response.follow("/b", **options)

    site = site_of(a=page(article("A"), "/b"), b=page(article("A")))
    web.crawl(site, Again, ["/a"], HTTPCACHE_ENABLED=has_cache, HTTPCACHE_DIR=str(tmp_path / "c"))
    assert site.hits["/b"] == 2


class Stepper(Follower):
    """Asks for its paths one after the other. One that starts with ``POST`` is posted."""

    async def start(self):
        yield self.step(0)

    def step(self, number):
        method, _, path = self.paths[number].rpartition(" ")
        return Request(self.origin + path, method=method or "GET", meta={"step": number})

    def parse(self, response):
        keys = sorted(response.meta)
        yield {"url": response.url, "text": response.text, "flags": response.flags, "meta": keys}
        if response.meta["step"] + 1 < len(self.paths):
            yield self.step(response.meta["step"] + 1)


@pytest.mark.parametrize(
    ("target", "between"),
    [
        (lambda visit, site: page(article("B")), "/c"),
        (lambda v, site: page(article("B")) if "referer" in v.headers else redirect("/c"), "/c"),
        (lambda v, site: page(f'<a href="{v.headers.get("referer")}">Back</a>'), "/c"),
        (lambda visit, site: page(article("B", str(site.hits["/c"]))), "POST /c"),
    ],
    ids=["plain", "needs a referer", "repeats the referer", "changes with a post"],
)
def test_a_target_reaches_the_spider_as_it_would_without_canonbot(web, target, between):
    site = site_of(a=page(article("A"), "/b"), b=lambda v: target(v, site), c=page(article("C")))
    stock = web.crawl(site, Stepper, ["/a", between, "/b"], CANONBOT_ENABLED=False)
    site.hits.clear()
    assert web.crawl(site, Stepper, ["/a", between, "/b"]).items == stock.items


class TakesToken:
    def process_request(self, request):
        request.headers["X-Token"] = request.meta.pop("token")


def test_a_middleware_that_fails_on_our_request_makes_no_dead_target(web, caplog):
    site = site_of(a=page(article("A"), "/b"), b=page(article("A")))
    spider = asking(("/a", {"meta": {"token": "t"}}))
    result = web.crawl(site, spider, DOWNLOADER_MIDDLEWARES={TakesToken: 100})
    assert result.pages["/a"]["chain_end"] == "unfetched"
    assert "a downloader middleware raised KeyError('token')" in caplog.text


def test_a_crawl_that_gets_only_a_sitemap_replaces_no_results(web, tmp_path):
    site = site_of(a=page(article("A")), down=Answer(status=503))
    site.add("/map.xml", Answer("<urlset/>", content_type="application/xml"))
    settings = {"CANONBOT_OUTPUT": str(tmp_path / "out"), "RETRY_ENABLED": False}
    web.crawl(site, paths=["/a"], **settings)
    assert list(web.crawl(site, paths=["/map.xml", "/down"], **settings).pages) == ["/a"]


def test_a_failed_fetch_is_not_replayed(web):
    site = site_of(
        a=page(article("A", links(["/b"])), "/b"),
        b=lambda visit: page(article("B")) if visit.repeat else Answer(status=503),
    )
    assert web.crawl(site, paths=["/a"]).paths == ["/a", "/b"]


def test_large_pages_and_loops_do_not_deadlock(web):
    site = Site()
    for number in range(12):
        filler = f"<!-- {prose(number) * 4000} -->"
        site.add(f"/{number}", html(article(f"T{number // 2}") + filler, f"/{number ^ 1}"))
    result = web.crawl(site, RESPONSE_MAX_ACTIVE_SIZE=1000, CONCURRENT_REQUESTS=2)
    assert len(result.paths) == 6
    assert result.summary["findings"]["loop"] == 12


def test_only_the_chosen_strategy_fetches(web):
    site = site_of(a=page(article("A"), "/b"), b=page(article("A")))
    result = web.crawl(site, paths=["/a"], CANONBOT_STRATEGY="content")
    assert site.hits == {"/a": 1}
    assert result.pages["/a"]["chain_end"] == "unfetched"


def test_redirects_are_aliases_and_the_final_page_arrives_once(web):
    site = Site()
    site.add("/docs", redirect("/docs/"))
    site.add("/docs/", page(article("Docs")))
    site.add("/x?utm_source=m", redirect("/x", 302))
    site.add("/x", page(article("X")), linked=False)
    site.add("/refresh", html("", head='<meta http-equiv="refresh" content="0; url=/y">'))
    site.add("/y", page(article("Y")), linked=False)
    result = web.crawl(
        site,
        CANONBOT_IGNORE_PARAMS="utm_source",
        CANONBOT_IGNORE_TRAILING_SLASH=True,
        CANONBOT_SKIP_DOWNLOADS=True,
    )
    assert result.paths == ["/docs/", "/x", "/y"]
    for alias, final in (("/docs", "/docs/"), ("/x?utm_source=m", "/x"), ("/refresh", "/y")):
        assert (result.pages[alias]["reason"], result.pages[alias]["representative"]) == (
            "redirect",
            final,
        )


@pytest.mark.parametrize(
    ("declares", "settings", "items"),
    [(False, {}, 2), (True, {}, 1), (False, {"CANONBOT_CROSS_SITE": True}, 1)],
)
@pytest.mark.parametrize("mirror_first", [True, False])
def test_sites_merge_only_when_tied_or_asked(web, declares, settings, items, mirror_first):
    main = web.serve(site_of(a=page(article("A"))), host="127.0.0.2")
    mirror = web.serve(site_of(a=page(article("A"), f"{main.origin}/a" if declares else None)))

    class Both(Follower):
        async def start(self):
            for site in (mirror, main) if mirror_first else (main, mirror):
                yield Request(f"{site.origin}/a")

    assert len(web.crawl(mirror, Both, **IN_ORDER, **settings).items) == items
