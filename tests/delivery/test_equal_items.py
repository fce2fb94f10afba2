"""CANONBOT_DROP_EQUAL_ITEMS: pages that differ only in what the spider does not read."""

import asyncio
from datetime import datetime
from itertools import count
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from scrapy.exceptions import DropItem
from scrapy.settings import Settings

from canonbot.config import Config
from canonbot.errors import SettingError
from canonbot.reports.summary import summarise
from canonbot.tools.explain import explain
from tests.harness import IN_ORDER, Follower
from tests.records.nightly import Nightly
from testsite.site import Answer, Site, prose
from testsite.sites.template import article, page

ON = {"CANONBOT_DROP_EQUAL_ITEMS": True}


class Quoter(Follower):
    allowed_domains = ["127.0.0.1"]

    def items(self, response):
        for quote in response.css("blockquote"):
            yield {
                "url": response.url,
                "path": urlsplit(response.url).path,
                "at": datetime.now(),
                "id": str(uuid4()),
                "latency": response.meta["download_latency"],
                "topic": quote.attrib["title"],
                "text": quote.css("::text").get(),
            }


def quoting(**pages):
    """Each page has an article of its own, and a quotation for each of its topics."""
    site = Site()
    for name, topics in pages.items():
        if isinstance(topics, str):
            quotes = (f'<blockquote title="{t}">{prose(t)}</blockquote>' for t in topics.split())
            topics = page(article(name, "".join(quotes)))
        site.add(f"/{name}", topics)
    return site


def topics(items):
    return sorted(item["topic"] for item in items)


def test_an_equal_item_is_dropped_saved_and_explained(web):
    result = web.crawl(quoting(a="tea", b="tea", c="oak"), Quoter, **ON, **IN_ORDER)
    assert result.paths == ["/a", "/c"]
    [row] = result.dropped
    assert (row["reason"], row["delivered_by"], row["item"]["url"]) == ("equal-item", "/a", "/b")
    assert result.stats["canonbot/items/dropped/equal-item"] == 1
    assert "CANONBOT_DROP_EQUAL_ITEMS: 1 item" in explain(result.folder, "/b")
    assert "CANONBOT_DROP_EQUAL_ITEMS" not in summarise(result.summary)


def test_with_it_off_the_summary_counts_them_and_shows_a_pair(web):
    site = quoting(a="tea", b="tea", c="oak", d="oak tea")
    result = web.crawl(site, Quoter, **IN_ORDER)
    assert len(result.items) == 5
    summary = summarise(result.summary).replace(site.origin, "")
    assert "CANONBOT_DROP_EQUAL_ITEMS=1 would drop 3 more items" in summary
    assert "  /b and /a\n" in summary


class Sparse(Quoter):
    def items(self, response):
        yield from (item | {"text": "The Field Store"} for item in super().items(response))


class TwoCallbacks(Quoter):
    def follow(self, response, href):
        return response.follow(href, self.other if href == "/b" else self.parse)

    def other(self, response):
        yield from self.items(response)


class WithSlug(Quoter):
    def items(self, response):
        yield from (item | {"slug": response.url[-1]} for item in super().items(response))


@pytest.mark.parametrize(
    ("spider", "settings"),
    [(Sparse, {}), (TwoCallbacks, {}), (WithSlug, {}), (Quoter, {"CANONBOT_ITEM_KEY": "url"})],
)
def test_what_it_never_drops(web, spider, settings):
    assert web.crawl(quoting(a="tea", b="tea"), spider, **ON, **settings).paths == ["/a", "/b"]


def test_another_site_keeps_its_item(web):
    other = web.serve(quoting(b="tea"))

    class TwoSites(Quoter):
        def follow(self, response, href):
            return response.follow(other.origin + href if href == "/b" else href)

    assert len(web.crawl(quoting(a="tea", b=""), TwoSites, **ON).items) == 2


class SlowAndUnsteady:
    """Fails on the first item of each topic, and drops the second."""

    def __init__(self):
        self.seen = []

    async def process_item(self, item):
        self.seen.append(item["topic"])
        times = self.seen.count(item["topic"])
        await asyncio.sleep(0.02)
        if times < 3:
            raise OSError() if times == 1 else DropItem()
        return item


def test_equal_items_in_flight_give_one_whatever_the_pipelines_do(web, state):
    site = quoting(a="tea oak", b="oak tea", c="tea tea oak", d="oak tea", e="tea", f="oak")
    pipelines = {SlowAndUnsteady: 950}
    result = web.crawl(site, Quoter, CANONBOT_STATE=state, ITEM_PIPELINES=pipelines, **ON)
    assert topics(result.items) == ["oak", "tea"]
    assert len(result.dropped) == 5


def test_the_dropped_item_arrives_when_the_other_changes_or_goes(web, state):
    nightly = Nightly(web, state, Quoter, CANONBOT_GONE_AFTER=1, **ON, **IN_ORDER)

    def night(**pages):
        return [(item["path"], item["topic"]) for item in nightly.crawl(quoting(**pages))]

    assert night(a="tea") == [("/a", "tea")]  # of pages that come together, any may be first
    assert night(a="tea", b="tea", c="tea") == []
    assert night(c="tea", b="tea", a="tea") == nightly.changes == nightly.doubts == []
    assert night(b="tea", c="tea", a=Answer(status=503)) == []
    changed, (first, topic) = sorted(night(b="tea", c="tea", a="oak"))
    assert (changed, topic) == (("/a", "oak"), "tea")
    # Both pages wait for the same answer from /a, so either may go on first.
    (other,) = {"/b", "/c"} - {first}
    assert night(**{other[1]: "tea", first[1]: Answer(status=404)}, a="oak") == [(other, "tea")]
    assert sorted(nightly.changes) == [("gone", first), ("new", other)]
    assert night(a="tea", **{other[1]: "tea"}) == []
    assert [(r["change"], r["url"], r["now_at"]) for r in nightly.rows] == [("gone", "/a", other)]


def test_a_page_with_one_equal_item_among_its_own(web, tmp_path):
    nightly = Nightly(web, str(tmp_path / "state"), Quoter, **ON, **IN_ORDER)
    assert topics(nightly.crawl(quoting(a="tea", b="elm tea"))) == ["elm", "tea"]
    assert nightly.crawl(quoting(b="elm tea", a="tea")) == nightly.changes == []
    assert topics(nightly.crawl(quoting(a="oak", b="elm tea"))) == ["elm", "oak", "tea"]


def test_a_page_that_changed_while_its_item_did_not(web, tmp_path):
    nightly = Nightly(web, str(tmp_path / "state"), Quoter)
    quote = f'<blockquote title="tea">{prose("tea")}</blockquote>'
    for text, settings, expected in (("One", ON, 1), ("Two", ON, 0), ("Three", {}, 0)):
        site = quoting(a=Answer(page(article("a", f"<p>{text}</p>{quote}"))))
        assert len(nightly.crawl(site, **settings)) == expected


def test_noise_in_the_text_does_not_bring_a_dropped_item_back(web, tmp_path):
    def night(order, first_count=None, **topics):
        def answer(visit):
            name, times = visit.path[1:], first_count or next(counter)
            topic = topics.get(name, "tea")
            quote = f'<blockquote title="{topic}">{prose(topic)} Read {times} times.</blockquote>'
            return page(article(name, quote))

        nightly.crawl(quoting(**dict.fromkeys(order, answer)))
        return nightly.result.paths

    nightly, counter = Nightly(web, str(tmp_path / "state"), Quoter, **ON, **IN_ORDER), count(10)
    assert night("ab", first_count=5) == ["/a"]
    assert night("ba") == night("ab") == night("ba") == []
    assert night("ba", a="oak") == ["/a", "/b"]


@pytest.mark.parametrize(
    "other", [{"CANONBOT_COMPARE_FIELDS": "sku"}, {"CANONBOT_STRATEGY": "url"}]
)
def test_it_needs_whole_items(other):
    with pytest.raises(SettingError, match="CANONBOT_COMPARE_FIELDS"):
        Config.from_settings(Settings(ON | other))
    assert Config.from_settings(Settings(ON | other | {"CANONBOT_COMPARE_FIELDS": "sku,*"}))
