"""What formats 1 and 2 stored carries on. They wrote the fixtures, by the crawls in this file."""

import json
import lzma
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import pytest
from redis import Redis
from scrapy import Request, Spider

from canonbot.config import Config
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.urlrules.rules import Rule
from canonbot.stores import open_store
from canonbot.stores.base import FORMAT
from testsite.site import Site
from testsite.sites import template
from testsite.sites.template import article, page

FIXTURES = Path(__file__).parents[1] / "fixtures"
PAUSED_RUN = "paused"


def parse_odd(response):
    return {"url": response.url, "note": response.css("aside::text").get()}


class Shopper(Spider):
    """Format 1 knew neither the module of a function, nor headers, nor the key ``splash_image``."""

    name = "shopper"

    async def start(self):
        for url in self.paths:
            meta = {"proxy": self.origin}
            if int(url.rpartition("/")[2].partition("?")[0]) % 2:
                headers = {"X-Country": "GB"}
                yield Request(url, parse_odd, headers=headers, meta={**meta, "splash_image": 1})
            else:
                yield Request(url, meta=meta)

    def parse(self, response):
        return parse_odd(response)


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


def crawl_shop(web, numbers, ending="", repriced=(), noted=(), spider=Shopper, **settings):
    """Through a proxy, so that the URLs do not depend on a port. Returns the numbers delivered."""
    site = Site()
    for n in numbers:
        content = article(f"Lot {n}", f"<b>${n + (n in repriced)}</b>")
        aside = f"<aside>{'Low stock' if n in noted else 'In stock'}</aside>"
        site.add(f"http://shop.test/{n}{ending}", page(content, around=aside))
    result = web.crawl(site, spider, list(site.routes), **settings)
    return sorted(int(i["url"].rpartition("/")[2].partition("?")[0]) for i in result.items)


def restore(name, state):
    """Both stores hold the same tables, so one fixture serves both."""
    data = lzma.decompress((FIXTURES / f"{name}.sqlite3.xz").read_bytes())
    if not state.startswith("redis"):
        Path(state).write_bytes(data)
        return
    Path("fixture").write_bytes(data)
    with closing(sqlite3.connect("fixture")) as db, Redis.from_url(state) as redis:
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            if entries := dict(db.execute(f'SELECT * FROM "{table}"')):
                redis.hset(f"canonbot:{table}", mapping=entries)
        redis.set("canonbot:format", name.split("-")[1])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_only_new_delivers_only_what_changed_and_then_compares_items(web, state):
    restore("format-1-finished", state)
    settings = {"CANONBOT_STATE": state, "CANONBOT_ONLY_NEW": True}
    assert crawl_shop(web, range(120), repriced=(7, 8), **settings) == [7, 8]
    assert crawl_shop(web, range(120), repriced=(7, 8), noted=(3, 4), **settings) == [3, 4]
    with closing(open_store(state)) as store:
        assert store.format == FORMAT


def test_a_page_whose_old_body_is_gone_is_known_by_its_old_digest(web, state, monkeypatch):
    restore("format-1-finished", state)
    monkeypatch.setattr(template, "NAV", "<nav>Another menu</nav>")
    settings = {"CANONBOT_STATE": state, "CANONBOT_ONLY_NEW": True}
    assert crawl_shop(web, range(20), repriced=[7], **settings) == [7]


def test_a_paused_job_does_not_repeat_what_it_delivered(web, state, tmp_path):
    restore("format-1-paused", state)
    (job := tmp_path / "job").mkdir()
    (job / "canonbot.run").write_text(PAUSED_RUN)
    resumed = crawl_shop(web, range(20), "?ref=mail", JOBDIR=str(job), CANONBOT_STATE=state)
    assert resumed == list(range(10, 20))


EVEN = range(0, 240, 2)


@pytest.mark.parametrize("key", ["", "sku"])
def test_format_2_gives_two_items_for_two_changes_and_lists_the_old_values(web, state, key):
    restore(f"format-2-finished{'-keyed' * bool(key)}", state)
    settings = {"CANONBOT_STATE": state, "CANONBOT_ONLY_NEW": True, "CANONBOT_ITEM_KEY": key}
    settings |= {"CANONBOT_OUTPUT": "out", "spider": Pricer}
    assert crawl_shop(web, EVEN[:-1], repriced=(6, 8), **settings) == [6, 8]
    rows = map(json.loads, Path("out/changes.jsonl").read_text().splitlines())
    assert sorted((row["change"], *row["fields"]["price"].values()) for row in rows) == [
        ("changed", "$6", "$7"),
        ("changed", "$8", "$9"),
        ("gone", "$238", None),
    ]


@pytest.mark.parametrize("key", ["", "sku"])
def test_a_job_that_format_2_paused_does_not_repeat_what_it_delivered(web, state, tmp_path, key):
    restore(f"format-2-paused{'-keyed' * bool(key)}", state)
    (job := tmp_path / "job").mkdir()
    (job / "canonbot.run").write_text(PAUSED_RUN)
    settings = {"JOBDIR": str(job), "CANONBOT_STATE": state, "CANONBOT_ITEM_KEY": key}
    assert crawl_shop(web, EVEN[:20], "?ref=mail", spider=Pricer, **settings) == list(EVEN[10:20])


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
