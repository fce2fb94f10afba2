"""What formats 1 to 3 stored carries on. They wrote the fixtures, by the crawls here and in
``released.py``.

A state holds the names of those spiders and their callbacks.
"""

import json
import tarfile
from contextlib import closing
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import pytest
from scrapy import Request, Spider

from canonbot.config import Config
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.urlrules import Rule
from canonbot.stores import open_store
from canonbot.stores.base import FORMAT
from tests.stores.released import FIXTURES, Shopper, crawl_shop, restore
from testsite.site import Site, links, prose
from testsite.sites.template import article, page

PAUSED_RUN = "paused"
SHOP = "http://shop.test"


class Pricer(Shopper):
    def parse(self, response):
        yield {
            "url": response.url,
            "sku": response.css("h1::text").get(),
            "price": response.css("b::text").get(),
            "at": datetime.now(),
            "id": uuid4(),
            "latency": response.meta["download_latency"],
        }


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_format_1_stored_no_items_so_they_come_once_more_and_are_then_compared(web, state):
    restore("format-1-finished", state)
    settings = {"CANONBOT_STATE": state, "CANONBOT_ONLY_NEW": True}
    assert crawl_shop(web, range(120), repriced=(7, 8), **settings) == list(range(120))
    assert crawl_shop(web, range(120), repriced=(7, 8), noted=(3, 4), **settings) == [3, 4]
    with closing(open_store(state)) as store:
        assert store.format == FORMAT


def test_a_job_that_format_1_paused_loses_nothing(web, state, tmp_path):
    restore("format-1-paused", state)
    (job := tmp_path / "job").mkdir()
    (job / "canonbot.run").write_text(PAUSED_RUN)
    resumed = crawl_shop(web, range(20), "?ref=mail", JOBDIR=str(job), CANONBOT_STATE=state)
    assert resumed == list(range(20))


EVEN = range(0, 240, 2)


@pytest.mark.parametrize("key", ["", "sku"])
@pytest.mark.parametrize("version", [2, 3])
def test_two_changes_give_two_items_and_list_the_old_values(web, state, version, key):
    restore(f"format-{version}-finished{'-keyed' * bool(key)}", state)
    settings = {"CANONBOT_STATE": state, "CANONBOT_ONLY_NEW": True, "CANONBOT_ITEM_KEY": key}
    settings |= {"CANONBOT_OUTPUT": "out", "spider": Pricer, "CANONBOT_GONE_AFTER": 1}
    assert crawl_shop(web, EVEN[:-1], repriced=(6, 8), **settings) == [6, 8]
    rows = map(json.loads, Path("out/changes.jsonl").read_text().splitlines())
    assert sorted((row["change"], *row["fields"]["price"].values()) for row in rows) == [
        ("changed", "$6", "$7"),
        ("changed", "$8", "$9"),
        ("gone", "$238", None),
    ]


@pytest.mark.parametrize("key", ["", "sku"])
@pytest.mark.parametrize("version", [2, 3])
def test_a_paused_job_does_not_repeat_its_records(web, state, tmp_path, version, key):
    restore(f"format-{version}-paused{'-keyed' * bool(key)}", state)
    (job := tmp_path / "job").mkdir()
    (job / "canonbot.run").write_text(PAUSED_RUN)
    settings = {"JOBDIR": str(job), "CANONBOT_STATE": state, "CANONBOT_ITEM_KEY": key}
    assert crawl_shop(web, EVEN[:20], "?ref=mail", spider=Pricer, **settings) == list(EVEN[10:20])


class ThroughTheSite:
    """Sets the proxy as a request leaves, so that a stored request does not depend on a port."""

    def __init__(self, crawler):
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def process_request(self, request):
        request.meta["proxy"] = self.crawler.spider.origin


class Walker(Spider):
    """Gives an item for each product, section and row, and follows every link."""

    name = "walker"
    allowed_domains = ["shop.test"]
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {ThroughTheSite: 1}, "CONCURRENT_REQUESTS": 1}

    async def start(self):
        yield Request(f"{SHOP}/")

    def parse(self, response):
        url = response.url
        for price in response.css("b::text").getall():
            yield {"url": url, "sku": response.css("h1::text").get(), "price": price}
        for section in response.css("section"):
            yield {"url": f"{url}#{section.attrib['id']}", "text": section.css("p::text").get()}
        for row in response.css("li.row"):
            item = {"url": url, "sku": row.attrib.get("id"), "text": row.css("::text").get()}
            yield {name: value for name, value in item.items() if value}
        for href in response.css("article a::attr(href)").getall():
            yield self.follow(response, href)

    def follow(self, response, href):
        return response.follow(href)


class MetaWalker(Walker):
    """Hands the whole meta on to aliases, so the queue holds the keys that a download adds."""

    def follow(self, response, href):
        return response.follow(href, meta=response.meta if "?" in href else None)


def linked_site(pages):
    site = Site()
    site.add(f"{SHOP}/", page(f"<h1>Shop</h1>{links(pages)}"))
    for path, markup in pages.items():
        site.add(SHOP + path, markup)
    return site


def lots(prices):
    """Each lot has an alias that declares it."""
    return {
        f"/{n}{ending}": page(article(f"Lot {n}", f"<b>${price}</b>"), f"{SHOP}/{n}")
        for n, price in prices.items()
        for ending in ("", "?ref=mail")
    }


def shop_on(night):
    """What changes on each night stays so. The fixtures hold nights 1 to 3.

    Night 2: lot 3 costs more, and lot 5 is gone.
    Night 3: the section "brew" is edited, and the north store's kettle costs more.
    Night 4: lot 5 is back; the section "store", the south store's kettle and the mug change.
    """
    prices = {n: n for n in range(8)} | {3: 3 + (night >= 2)}
    if night in (2, 3):
        del prices[5]
    edits = {"pick": False, "brew": night >= 3, "store": night >= 4}
    sections = "".join(
        f'<section id="{name}"><h2>{name}</h2><p>{prose((name, is_edited))}</p></section>'
        for name, is_edited in edits.items()
    )
    rows = (
        f'<li class="row" id="Mug">Mug, ${4 + (night >= 4)}</li>'
        '<li class="row" id="Pot">Pot, $9</li>'
        '<li class="row">Gift wrap is free</li><li class="row">Samples on request</li>'
    )
    kettles = {"north": 20 + (night >= 3), "south": 30 + (night >= 4)}
    stores = {
        f"/{store}/kettle": page(article("Kettle", f"<p>In the {store}</p><b>${price}</b>"))
        for store, price in kettles.items()
    }
    guide, offers = page(f"<h1>Guide</h1>{sections}"), page(article("Offers", f"<ul>{rows}</ul>"))
    return linked_site({**lots(prices), **stores, "/guide": guide, "/offers": offers})


def crawl_night(web, night, state, key):
    """The addresses of the items, and the rows of ``changes.jsonl``."""
    settings = {"CANONBOT_STATE": state, "CANONBOT_ONLY_NEW": True, "CANONBOT_ITEM_KEY": key}
    result = web.crawl(shop_on(night), Walker, CANONBOT_URL_FIELD="url", **settings)
    changes = result.folder / "changes.jsonl"
    rows = map(json.loads, changes.read_text().splitlines() if changes.exists() else ())
    return (
        sorted(item["url"].removeprefix(SHOP) for item in result.items),
        sorted((row["change"], row["url"].removeprefix(SHOP)) for row in rows),
    )


@pytest.mark.parametrize("key", ["", "sku"])
def test_after_three_nights_only_what_changes_is_delivered(web, state, key):
    restore(f"format-3-nights{'-keyed' * bool(key)}", state)
    assert crawl_night(web, 3, state, key) == ([], [])
    delivered, changes = crawl_night(web, 4, state, key)
    offers = ["/offers"] * (1 if key else 4)  # with no key, the rows are one record
    assert delivered == ["/5", "/guide#store", *offers, "/south/kettle"]
    changed = {("changed", url) for url in ("/guide#store", "/offers", "/south/kettle")}
    assert set(changes) == {("back", "/5"), *changed}


def crawl_job(web, **settings):
    site = linked_site(lots({n: n for n in range(20)}))
    result = web.crawl(site, MetaWalker, JOBDIR="job", **settings)
    return sorted(int(item["sku"].removeprefix("Lot ")) for item in result.items), site.hits


def test_a_queue_that_scrapy_2_19_paused_gives_each_remaining_item_once(web):
    """Lots 3 and 10 to 19 were delivered before the pause. The queue still holds their aliases."""
    with tarfile.open(FIXTURES / "format-3-job.tar.xz") as job:
        job.extractall(filter="data")
    delivered, hits = crawl_job(web)
    assert delivered == [0, 1, 2, 4, 5, 6, 7, 8, 9]
    assert f"{SHOP}/19?ref=mail" in hits and f"{SHOP}/" not in hits


def test_stored_ids_keep_their_values():
    tuned = Config(
        strategy="url",
        sources=("og",),
        ignore_params=("ref", "it's 茶"),
        ignore_trailing_slash=True,
        cross_site=True,
        compare_fields=("price",),
        content_selector="main",
        ignore_selector=".ad",
    )
    assert [(c.signature, c.reading_signature) for c in (Config(ignore_fields=("a",)), tuned)] == [
        ("974e680f11657616", "05087bbed866d0de"),
        ("63dce7687b3c57f9", "b9a8edd522a73b9d"),
    ]
    assert Rule("h", "/a/{x}/", same_as="/a/{x}").id == "9594ab81baec"
    assert Rule("h", "/w", (("do", ""),), (("id", "*"), ("茶", "'"))).id == "cf7fb76a76a6"
    counter = NoiseRule("text", "span.views", "number", "Read ", " times", position=(0, 2), most=3)
    assert counter.id == "734acae04d7afd53"
