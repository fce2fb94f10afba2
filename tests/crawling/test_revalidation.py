"""Conditional requests and a sitemap's lastmod, against honest servers and lying ones."""

import gzip
import shutil
import zlib
from dataclasses import replace
from datetime import date

import pytest
from scrapy import Request
from scrapy.spiders import SitemapSpider

from canonbot.extras.revalidation.trust import RUNS_BETWEEN_CHECKS
from canonbot.reports.summary import summarise
from tests.harness import IN_ORDER, Follower
from tests.records.nightly import AT_ONCE, Lister, Nightly, rows
from testsite.site import Answer, Site, redirect
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page


def with_etag(handler, etag=None, headers=()):
    """The ETag is the body's checksum, unless one is given."""

    def answer(visit):
        full = handler(visit)
        full = Answer(full) if isinstance(full, str) else full
        tag = etag or f'"{zlib.crc32(full.payload)}"'
        if tag in visit.headers.get("if-none-match", "").split(", "):
            return Answer(status=304, headers=[("ETag", tag)])
        return replace(full, headers=[*full.headers, ("ETag", tag), *headers])

    return answer


def sitemap(lastmods):
    def answer(visit):
        entry = "<url><loc>{}{}</loc><lastmod>{}</lastmod></url>"
        entries = "".join(entry.format(visit.origin, *pair) for pair in lastmods.items())
        return Answer(f"<urlset>{entries}</urlset>", content_type="application/xml")

    return answer


def shop(size=20, repriced=(), lies=False, lastmod="2020-01-01", extra=lambda _: "", headers=()):
    site, lastmods = Site(), {}
    for n in range(size):

        def product(visit, n=n):
            return page(article(f"Lot {n}", f"<b>${n + (n in repriced)}</b>{extra(visit)}"))

        site.add(f"/{n}", with_etag(product, '"v1"' * lies, headers))
        lastmods[f"/{n}"] = "2020-02-02" if n in repriced and not lies else lastmod
    site.add("/sitemap.xml", sitemap(lastmods), linked=False)
    return site


class Priced(SitemapSpider):
    name = "priced"
    allowed_domains = ["127.0.0.1"]

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.sitemap_urls = [f"{self.origin}/sitemap.xml"]

    def parse(self, response):
        assert response.meta["download_latency"] and "dont_cache" not in response.meta
        name, price = (response.css(f"{tag}::text").get() for tag in ("h1", "b"))
        yield {"url": response.url, "sku": name, "price": price}


def numbers(nightly):
    return sorted(int(path[1:]) for path in nightly.result.paths)


def stat(nightly, name):
    return nightly.result.stats.get(f"canonbot/revalidation/{name}", 0)


def spared(nightly):
    return stat(nightly, "not_modified") + stat(nightly, "not_requested")


@pytest.fixture(params=["CANONBOT_REVALIDATE", "CANONBOT_TRUST_LASTMOD"])
def setting(request):
    return {request.param: True}


@pytest.fixture
def nightly(web, tmp_path, setting):
    return Nightly(web, str(tmp_path / "state"), Priced, **setting)


@pytest.fixture
def following(web, tmp_path):
    return Nightly(web, str(tmp_path / "state"), Follower, CANONBOT_REVALIDATE=True, **IN_ORDER)


def test_a_quiet_night_downloads_only_the_changes_and_a_few_checks(web, state, setting):
    nightly = Nightly(web, state, Priced, **setting)
    nightly.crawl(shop(40))
    for repriced, delivered in (((7, 8), [7, 8]), ((7, 8), [])):
        nightly.crawl(shop(40, repriced))
        assert numbers(nightly) == delivered and len(nightly.rows) == len(delivered)
        assert 33 <= spared(nightly) <= 37 and nightly.doubts == []
    assert nightly.result.requests == 42 - stat(nightly, "not_requested")
    assert "Unchanged pages" in summarise(nightly.result.summary)


@pytest.mark.parametrize(
    ("key", "repriced"), [("", range(0, 20, 2)), ("sku", range(10)), ("", range(10, 20))]
)
def test_under_validators_that_never_change_every_change_arrives_that_night(nightly, key, repriced):
    nightly.settings |= {"CANONBOT_ITEM_KEY": key, **IN_ORDER}
    nightly.crawl(shop(lies=True))
    nightly.crawl(shop(repriced=repriced, lies=True))
    assert numbers(nightly) == list(repriced) and len(nightly.rows) == len(repriced)
    assert "no longer trusted" in summarise(nightly.result.summary)
    assert nightly.result.summary["findings"]["validator-lies"]
    assert "canonbot/records/conflicts" not in nightly.result.stats
    nightly.crawl(shop(lies=True))
    assert (numbers(nightly), spared(nightly)) == (list(repriced), 0)


def test_a_request_that_cannot_be_stored_is_fetched_after_all_too(following):
    class Carrier(Follower):
        def follow(self, response, href):
            return response.follow(href, meta={"lock": object()})

    following.spider = Carrier
    following.crawl(shop(lies=True))
    following.crawl(shop(repriced=range(5, 20), lies=True))
    assert numbers(following) == list(range(5, 20))


def test_a_row_that_left_a_list_which_lied_is_gone_that_night(following):
    def site(skus):
        made = shop(6, repriced=[5] * (skus == "ab"), lies=True)
        made.add("/list", with_etag(lambda _: rows("All", dict.fromkeys(skus, 1)), '"v1"'))
        made.linked.insert(4, made.linked.pop())
        return made

    following.spider, following.settings["CANONBOT_ITEM_KEY"] = Lister, "sku"
    following.crawl(site("abc"))
    following.crawl(site("ab"), **AT_ONCE)
    assert following.changes == [("gone", "c")]


def test_one_lying_page_is_found_within_the_stated_number_of_runs(following):
    following.crawl(shop(8, lies=True))
    delivered = (following.crawl(shop(8, [4], lies=True)) for _ in range(RUNS_BETWEEN_CHECKS))
    assert any(delivered) and numbers(following) == [4]


def test_noise_is_no_lie_and_a_stored_page_teaches_none(nightly):
    for _ in range(3):
        nightly.crawl(shop(lies=True, extra=view_counter))
    assert (numbers(nightly), stat(nightly, "lies")) == ([], 0)
    assert spared(nightly) >= 15


def test_a_change_in_the_spiders_code_still_shows(following):
    class Titled(Follower):
        def items(self, response):
            yield {"url": response.url, "title": response.css("title::text").get()}

    following.crawl(shop())
    following.spider = Titled
    following.crawl(shop())
    assert numbers(following) == list(range(20)) and spared(following) >= 15


def test_a_lastmod_of_today_vouches_for_nothing(web, tmp_path):
    nightly = Nightly(web, str(tmp_path / "state"), Priced, CANONBOT_TRUST_LASTMOD=True)
    for repriced in ((), (11,)):
        nightly.crawl(shop(repriced=repriced, lies=True, lastmod=str(date.today())))
    assert (numbers(nightly), spared(nightly), stat(nightly, "lies")) == ([11], 0, 0)


def test_with_both_off_no_reply_is_stored(web, tmp_path, setting):
    nightly = Nightly(web, str(tmp_path / "state"), Priced)
    nightly.crawl(shop())
    nightly.crawl(shop(), **setting)
    assert spared(nightly) == 0
    nightly.crawl(shop(), **setting)
    assert spared(nightly) >= 15


class Shaped(Follower):
    def follow(self, response, href):
        return response.follow(href, **self.settings["SHAPE"])


@pytest.mark.parametrize(
    ("shapes", "headers"),
    [
        ([{"headers": {"Authorization": name}} for name in "ab"], ()),
        ([{"cookies": {"user": name}} for name in "ab"], ()),
        ([{"cb_kwargs": {"store": name}} for name in "ab"], ()),
        ([{"meta": {"store": name}} for name in "ab"], ()),
        ([{}, {}], [("Vary", "user-agent")]),
        ([{}, {}], [("Vary", "*")]),
        ([{}, {}], [("Cache-Control", "no-store")]),
    ],
)
def test_a_stored_page_stands_in_only_for_a_request_like_its_own(following, shapes, headers):
    following.spider = Shaped
    for agent, shape in zip("ab", shapes, strict=True):
        following.crawl(shop(8, headers=headers), SHAPE=shape, USER_AGENT=agent)
    assert spared(following) == 0


def test_a_stored_page_brings_back_no_cookie_and_hides_no_failure(following):
    following.crawl(shop(8, headers=[("Set-Cookie", "session=old")]))
    site, cookies = shop(8), []
    site.add("/5", Answer(status=503), linked=False)
    site.add("/6", redirect("/end"), linked=False)
    site.add(
        "/end", lambda visit: cookies.append(visit.headers) or page(article("End")), linked=False
    )
    following.crawl(site)
    assert spared(following) and following.result.pages["/5"]["status"] == 503
    assert not {"cookie", "if-none-match"} & cookies[0].keys()


def test_validators_that_the_spider_set_are_left_alone(following):
    class Own(Follower):
        def follow(self, response, href):
            meta = {"handle_httpstatus_list": [304]}
            return Request(self.origin + href, headers={"If-None-Match": '"v1"'}, meta=meta)

        def items(self, response):
            yield {"url": response.url, "status": response.status}

    following.crawl(shop(8, lies=True))
    following.spider = Own
    assert {item["status"] for item in following.crawl(shop(8, lies=True))} == {304}
    assert (following.rows, spared(following)) == ([], 0)


def test_a_stored_target_is_no_evidence_that_it_differs(following):
    def site(price):
        made = shop(6, repriced=[4] * price, lies=True)
        made.add("/alias", page(article("Lot 4", f"<b>${4 + price}</b>"), "/4"))
        return made

    following.crawl(site(0))
    following.crawl(site(1))
    assert following.result.pages["/alias"]["findings"].count("target-differs") == 0


def test_a_compressed_page_under_apaches_etag(following):
    def site():
        made = shop(8)
        for path in made.linked:
            packed = Answer(gzip.compress(page(article(path)).encode(), mtime=0))
            packed.headers = [("Content-Encoding", "gzip"), ("ETag", '"v1-gzip"')]
            known = lambda visit: '"v1"' in visit.headers.get("if-none-match", "")  # noqa: E731
            made.routes[path] = lambda v, packed=packed, known=known: (
                Answer(status=304) if known(v) else packed
            )
        return made

    following.crawl(site())
    assert following.crawl(site()) == [] and spared(following) >= 4


@pytest.mark.parametrize("policy", ["DummyPolicy", "RFC2616Policy"])
def test_beside_the_http_cache(following, tmp_path, policy):
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    cache["HTTPCACHE_POLICY"] = f"scrapy.extensions.httpcache.{policy}"
    following.crawl(shop(8))
    assert following.crawl(shop(8), **cache) == [] and spared(following)
    following.crawl(shop(8), CANONBOT_REVALIDATE=False, CANONBOT_ONLY_NEW=False, **cache)
    assert numbers(following) == list(range(8))


def test_a_body_that_has_left_the_spool_is_downloaded(nightly, tmp_path):
    nightly.crawl(shop())
    shutil.rmtree(tmp_path / "state-spool")
    assert (nightly.crawl(shop()), spared(nightly)) == ([], 0)


@pytest.fixture
def by_lastmod(web, tmp_path):
    nightly = Nightly(web, str(tmp_path / "state"), Priced, CANONBOT_TRUST_LASTMOD=True)
    nightly.crawl(shop())
    return nightly


@pytest.mark.parametrize("moves", [False, True])
def test_pages_that_left_under_their_old_lastmod_are_all_gone_that_night(by_lastmod, moves):
    site = shop()
    for number in range(1, 20):
        site.add(f"/{number + 100}", site.routes[f"/{number}"])
        site.add(f"/{number}", redirect(f"/{number + 100}") if moves else Answer(status=404))
    by_lastmod.crawl(site, CANONBOT_GONE_LIMIT=1, **AT_ONCE)
    assert [change for change, _ in by_lastmod.changes] == ["gone"] * 19 + ["new"] * 19 * moves


def test_a_challenge_under_a_new_lastmod_is_not_replayed(by_lastmod):
    site = shop(repriced=[11])
    site.add("/11", page(article("Just a moment")))
    by_lastmod.crawl(site)
    by_lastmod.crawl(shop(repriced=[11]))
    assert [item["price"] for item in by_lastmod.result.items] == ["$12"]


@pytest.mark.parametrize("late", ["/old.xml", "/news.xml"])
def test_of_two_sitemaps_the_later_date_counts(by_lastmod, late):
    site = shop(repriced=[11], lies=True)
    site.add("/old.xml", site.routes["/sitemap.xml"])
    site.add("/news.xml", sitemap({"/11": "2020-02-02"}))
    answer = site.routes[late]
    site.add(late, lambda visit: replace(answer(visit), delay=0.3))
    entry = "<sitemap><loc>{0}/old.xml</loc></sitemap><sitemap><loc>{0}/news.xml</loc></sitemap>"
    index = f"<sitemapindex>{entry}</sitemapindex>"
    site.add("/sitemap.xml", lambda v: Answer(index.format(v.origin), content_type="text/xml"))
    by_lastmod.crawl(site)
    assert (numbers(by_lastmod), stat(by_lastmod, "lies")) == ([11], 0)
