"""Each rule for when an item may be dropped."""

import asyncio
import gc
import logging
import weakref
from dataclasses import dataclass
from datetime import datetime

import attrs
import pytest
import scrapy
from itemadapter import ItemAdapter
from scrapy import Request
from scrapy.exceptions import DropItem
from scrapy.linkextractors import LinkExtractor
from scrapy.loader import ItemLoader
from scrapy.spiders import CrawlSpider, Rule

from canonbot import Verdict
from tests.harness import IN_ORDER, Follower
from testsite.site import Answer, Site, html
from testsite.sites.template import article, page

COPIES = ["/a", "/b", "/c"]


class PlainItem(scrapy.Item):
    url = scrapy.Field()
    note = scrapy.Field()


@dataclass(slots=True)
class DataItem:
    url: str
    note: object = None


@attrs.define
class AttrsItem:
    url: str
    note: object = None


@pytest.fixture(params=[dict, PlainItem, DataItem, AttrsItem])
def item(request):
    return request.param


@pytest.fixture
def site():
    site = Site()
    for path in COPIES:
        site.add(path, page(article("Tea")))
    return site


def spider(items=None, follow=None):
    methods = {"items": items, "follow": follow}
    return type("Custom", (Follower,), {name: m for name, m in methods.items() if m})


def notes(result):
    return sorted(ItemAdapter(item)["note"] for item in result.items)


def test_all_the_items_of_one_copy_arrive_and_the_rest_are_on_record(web, site, item):
    def items(self, response):
        yield from (item(url=response.url, note=number) for number in range(150))

    result = web.crawl(site, spider(items))
    assert notes(result) == list(range(150))
    assert len(set(result.paths)) == 1
    assert len(result.dropped) == result.stats["canonbot/items/dropped"] == 300
    first = result.dropped[0]
    assert first["item"]["url"] == first["url"] != first["delivered_by"] == result.paths[0]
    assert first["group"] == result.pages["/a"]["group"]


def test_one_object_yielded_again_and_again(web, site, item):
    shared = item(url="same", note=1)
    site.add("/d", page(article("Other")))
    assert len(web.crawl(site, spider(lambda self, response: [shared, shared])).items) == 4


def test_each_callback_gets_its_own_copy(web, site, item):
    class Two(Follower):
        def follow(self, response, href):
            return response.follow(href, self.other if href == "/c" else self.parse)

        def items(self, response):
            yield item(url=response.url, note="parse")

        def other(self, response):
            yield item(url=response.url, note="other")

    assert notes(web.crawl(site, Two)) == ["other", "parse"]


@pytest.mark.parametrize("where", ["meta", "cb_kwargs"])
def test_carried_data_keeps_copies_apart_as_it_was_before_the_callback(web, site, item, where):
    class Carrier(Follower):
        def follow(self, response, href):
            carried = {"so_far": item(url="", note="tea" if href != "/c" else "gifts")}
            return response.follow(href, self.finish, **{where: carried})

        def finish(self, response, so_far=None):
            so_far = so_far or response.meta["so_far"]
            ItemAdapter(so_far)["url"] = response.url
            return so_far

    assert notes(web.crawl(site, Carrier)) == ["gifts", "tea"]


def test_data_in_a_closure_is_carried_too(web, site):
    def closure(self, response, href):
        return response.follow(href, lambda reply: {"url": reply.url, "from": href})

    assert web.crawl(site, spider(follow=closure)).paths == COPIES


@pytest.mark.parametrize("carry", [lambda: ItemLoader({}), lambda: {"at": datetime.now()}])
@pytest.mark.parametrize(("strategy", "count"), [("auto", 1), ("canonical", 3)])
def test_a_loader_or_a_clock_in_meta_keeps_only_items_that_are_not_compared(
    web, carry, strategy, count
):
    site = Site()
    for path in COPIES:
        site.add(path, page(article("Tea"), "/a"))
    carrier = spider(follow=lambda self, response, href: response.follow(href, meta={"x": carry()}))
    assert len(web.crawl(site, carrier, CANONBOT_STRATEGY=strategy).items) == count


def test_the_summary_names_the_key_that_keeps_duplicates_and_a_setting_frees_them(web, caplog):
    site = Site()
    for number in range(8):
        site.add(f"/{number}", page(article("Tea")))
    numbered = spider(follow=lambda self, response, href: response.follow(href, meta={"via": href}))
    with caplog.at_level(logging.INFO):
        assert len(web.crawl(site, numbered).items) == 8
    assert "7 duplicates were kept because meta['via'] differs" in caplog.text
    assert len(web.crawl(site, numbered, CANONBOT_IGNORE_META="via").items) == 1


def test_a_crawl_spiders_aliases_merge_whatever_their_link_text_and_rule(web, site, item):
    site.add("/d", page(article("Tea")))

    class Crawler(CrawlSpider):
        name = "rules"
        rules = (
            Rule(LinkExtractor("/[ab]$"), "product"),
            Rule(LinkExtractor("/c$"), "product"),
            Rule(LinkExtractor("/d$"), "review"),
        )

        async def start(self):
            yield Request(f"{self.origin}/")

        def product(self, response):
            return item(url=response.url, note="product")

        def review(self, response):
            return item(url=response.url, note="review")

    assert notes(web.crawl(site, Crawler)) == ["product", "review"]


@pytest.mark.parametrize("failure", ["nothing", "raises", "raises late", "error", "drop"])
def test_when_the_first_copy_fails_the_next_is_delivered(web, site, item, failure):
    """The copies arrive while the first is still in a slow pipeline, so they must wait for it."""
    first = []

    def items(self, response):
        first.append(response.url)
        if response.url != first[0]:
            yield item(url=response.url, note="good")
        elif failure != "nothing":
            if failure != "raises":
                yield item(url=response.url, note="partial" if failure == "raises late" else "bad")
            if failure.startswith("raises"):
                raise ValueError

    class Picky:
        async def process_item(self, item):
            await asyncio.sleep(0.05)
            if ItemAdapter(item)["note"] == "bad":
                raise DropItem("bad") if failure == "drop" else ValueError
            return item

    result = web.crawl(site, spider(items), ITEM_PIPELINES={Picky: 300})
    assert notes(result) == ["good", *["partial"] * (failure == "raises late")]


def test_an_item_built_over_pages_survives_a_common_last_page(web, item):
    site = Site()
    for name in "abc":
        site.add(f"/{name}", page(article(name)))
        site.add(f"/{name}/reviews", page("<h1>No reviews yet</h1>"), linked=False)

    class Builder(Follower):
        def items(self, response):
            so_far = {"so_far": item(url=response.url)}
            yield Request(f"{response.url}/reviews", self.reviews, cb_kwargs=so_far)

        def reviews(self, response, so_far):
            yield so_far

    assert web.crawl(site, Builder).paths == COPIES


def test_what_is_not_a_page_passes_untouched(web, site, item):
    for path in ("/x", "/y"):
        site.add(path, Answer(page(article("Tea")), 404))

    class Mixed(Follower):
        async def start(self):
            for _ in range(2):
                yield item(url="", note="start")
            for path in ("/a", "/b"):
                url = self.origin + path
                yield Request(url, self.noted, method="POST", cb_kwargs={"note": "post"})
                yield Request(
                    url, self.noted, meta={"canonbot": False}, cb_kwargs={"note": "exempt"}
                )
            for path in ("/x", "/y"):
                url, meta = self.origin + path, {"handle_httpstatus_all": True}
                yield Request(url, errback=self.failed, dont_filter=True)
                yield Request(url, self.noted, meta=meta, cb_kwargs={"note": "404"})

        def noted(self, response, note):
            yield item(url=response.url, note=note)

        def failed(self, failure):
            yield item(url="", note="errback")

    assert notes(web.crawl(site, Mixed)) == sorted(
        ["start", "post", "exempt", "errback", "404"] * 2
    )


def test_links_on_a_duplicate_are_followed(web):
    site = Site()
    for name in "ab":
        site.add(
            f"/{name}", page(article("Tea"), around=f'<nav><a href="/{name}/next">On</a></nav>')
        )
        site.add(f"/{name}/next", page(article(name)), linked=False)
    assert web.crawl(site, **IN_ORDER).paths == ["/a", "/a/next", "/b/next"]


def test_items_that_differ_in_a_compared_field_are_kept(web, site, item):
    def items(self, response):
        yield item(url=response.url, note="common")
        yield item(url=response.url, note="red" if response.url.endswith("/c") else "blue")

    result = web.crawl(site, spider(items), CANONBOT_COMPARE_FIELDS="note")
    assert notes(result) == ["blue", "common", "red"]


def test_a_dry_run_records_and_annotates_but_drops_nothing(web, site, item):
    result = web.crawl(
        site,
        spider(lambda self, response: [item(url=response.url)]),
        CANONBOT_DROP=False,
        CANONBOT_ITEM_FIELD="note",
    )
    found = [ItemAdapter(item)["note"] for item in result.items]
    assert sorted(note["duplicate"] for note in found) == [False, True, True]
    assert {note["group"] for note in found} == {result.pages["/a"]["group"]}
    assert found[0].keys() == {"group", "url", "verdict", "duplicate"}
    assert result.stats["canonbot/items/would_drop"] == 2
    assert not result.dropped


def test_an_item_without_the_field_passes_with_one_warning(web, site, caplog):
    items = spider(lambda self, response: [DataItem(response.url), PlainItem(url=response.url)])
    assert len(web.crawl(site, items, CANONBOT_ITEM_FIELD="absent").items) == 2
    assert caplog.text.count("has no writable field 'absent'") == 1


class ByTitle:
    def judge(self, case):
        return Verdict(case.page.title, "title")


class Broken:
    def judge(self, case):
        raise RuntimeError("broken on purpose")


def test_the_users_own_strategy(web):
    site = Site()
    for path, title in (("/a", "One"), ("/b", "One"), ("/c", "Two")):
        site.add(path, html(article(path), title=title))
    result = web.crawl(site, CANONBOT_STRATEGY=f"{__name__}.ByTitle", **IN_ORDER)
    assert result.paths == ["/a", "/c"]
    assert result.pages["/b"]["reason"] == "title"
    assert result.summary["strategies"][f"{__name__}.ByTitle"]["would_lose"] == 1


def test_an_error_inside_canonbot_keeps_the_page(web, site, caplog):
    web.expects_errors = True
    result = web.crawl(site, CANONBOT_STRATEGY=f"{__name__}.Broken")
    assert result.paths == COPIES
    assert result.stats["canonbot/errors/internal"] == 4
    assert "broken on purpose" in caplog.text


def test_an_item_is_kept_if_its_drop_cannot_be_recorded(web, site, tmp_path):
    web.expects_errors = True
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "dropped").write_text("in the way")
    assert web.crawl(site, CANONBOT_OUTPUT=str(tmp_path / "out")).paths == COPIES


@pytest.mark.parametrize("has_state", [False, True])
def test_the_response_of_a_dropped_item_is_freed_at_once(web, tmp_path, has_state):
    """Scrapy pauses a crawl for seconds if responses wait for the garbage collector."""
    responses = weakref.WeakSet()

    class Noting(Follower):
        def items(self, response):
            responses.add(response)
            yield {"url": response.url, "alive": len(responses)}

    site = Site()
    for number in range(30):
        site.add(f"/tea?from={number}", page(article("Tea"), "/tea?from=0"))
    settings = {"CANONBOT_STATE": str(tmp_path / "state") if has_state else "", **IN_ORDER}
    gc.disable()
    try:
        result = web.crawl(site, Noting, CANONBOT_IGNORE_FIELDS="alive", **settings)
    finally:
        gc.enable()
    assert len(result.dropped) == 29
    assert max(row["item"]["alive"] for row in result.dropped) < 10
