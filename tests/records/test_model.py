"""A site goes through random nights. After each good one, the user's table must equal the site.

``MODEL_SEEDS=40 pytest tests/records/test_model.py`` runs more of them.
"""

import os
import random
import shutil
import zlib
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import pytest
from redis import Redis
from scrapy import Request

from canonbot.signals import record_changed
from tests.crawling.test_revalidation import sitemap, with_etag
from tests.harness import Follower
from tests.records.nightly import Nightly
from testsite.site import Answer, Site, html, links, prose, redirect
from testsite.sites.template import article, page

SEEDS = range(int(os.environ.get("MODEL_SEEDS", 1)))
NIGHTS = 12
CHALLENGE = html("<h1>Checking your browser</h1><p>One moment.</p>", title="Just a moment")


class Model:
    """Each address serves a product in some edition, redirects, or is not there."""

    def __init__(self, chance, is_keyed):
        self.chance, self.is_keyed = chance, is_keyed
        self.pages, self.redirects, self.unlinked, self.deleted = {}, {}, {}, {}
        self.declared, self.count = {}, 0
        for _ in range(8):
            self.add()
        for _ in range(3):
            self.copy()

    def fresh(self):
        self.count += 1
        return self.count

    def pick(self):
        return self.chance.choice(sorted(self.pages))

    def add(self):
        self.pages[f"/p/{self.fresh()}"] = (f"sku{self.count}", 0)

    def copy(self):
        source, path = self.pick(), f"/p/{self.fresh()}"
        self.pages[path] = self.pages[source]
        if self.chance.random() < 0.5:
            self.declared[path] = source

    def edit(self):
        content = self.pages[self.pick()]
        edited = (content[0], self.chance.choice([e for e in range(3) if e != content[1]]))
        self.pages = {path: edited if c == content else c for path, c in self.pages.items()}

    def split(self):
        """One key has one set of values, so with a key the copy becomes another product."""
        path = self.pick()
        sku = f"sku{self.fresh()}" if self.is_keyed else self.pages[path][0]
        self.pages[path] = (sku, self.fresh() + 3)

    def merge(self):
        self.pages[self.pick()] = self.pages[self.pick()]

    def move(self):
        old, new = self.pick(), f"/p/{self.fresh()}"
        self.pages[new] = self.pages.pop(old)
        if self.chance.random() < 0.5:
            self.redirects[old] = new

    def delete(self):
        path = self.pick()
        if len(self.pages) > 5:
            self.chance.choice([self.deleted, self.unlinked])[path] = self.pages.pop(path)

    def restore(self):
        for path in sorted(self.deleted)[:1]:
            sku, edition = self.deleted.pop(path)
            self.pages[path] = next((c for c in self.pages.values() if c[0] == sku), (sku, edition))

    def change(self):
        steps = [self.add, self.copy, self.edit, self.edit, self.split, self.merge, self.move]
        for step in self.chance.choices([*steps, self.delete, self.restore], k=2):
            step()
        # A page that nothing links to is off the site, unless it is a copy that may stand for one.
        live = {content[0] for content in self.pages.values()}
        self.unlinked = {path: c for path, c in self.unlinked.items() if c[0] not in live}

    def lastmod(self, path):
        edition = (path, self.pages[path], self.declared.get(path))
        return str(date(2000, 1, 1) + timedelta(zlib.crc32(repr(edition).encode()) % 5000))

    def site(self):
        site, paths = Site(), sorted(self.pages)
        self.chance.shuffle(paths)
        shelves = {f"/shelf/{number}": paths[number::2] for number in range(2)}
        site.add("/", page(f"<h1>Shop</h1>{links(shelves)}"))
        for shelf, listed in shelves.items():
            site.add(shelf, page(f"<h1>Shelf</h1>{links(listed)}"))
        for path, (sku, edition) in {**self.pages, **self.unlinked}.items():
            site.add(path, page(article(sku, f"<b>${edition}</b>"), self.declared.get(path)))
        for path, handler in list(site.routes.items()):
            site.routes[path] = with_etag(handler)
        for path, target in self.redirects.items():
            site.add(path, redirect(target))
        lastmods = {path: self.lastmod(path) for path in self.pages}
        site.add("/sitemap.xml", sitemap(lastmods))
        return site


class Shopper(Follower):
    allowed_domains = ["127.0.0.1"]

    async def start(self):
        yield Request(f"{self.origin}/sitemap.xml", self.begin, errback=self.begin)

    def begin(self, _):
        return [Request(self.origin + path) for path in self.paths]

    def items(self, response):
        if "/shelf/" not in response.url:
            sku, price = (response.css(f"{tag}::text").get() for tag in ("h1", "b"))
            yield {"url": response.url, "sku": sku, "price": price}


class Table:
    """Writes each item at once, as a database would."""

    rows = {}
    key = "url"
    fault = ""
    on_write = None

    @classmethod
    def from_crawler(cls, crawler):
        table = cls()
        crawler.signals.connect(table.record_changed, record_changed)
        return table

    def process_item(self, item):
        if self.fault == "refuses" and item["sku"][-1] in "02468":
            raise OSError
        self.rows[item[self.key]] = item
        if Table.on_write is not None:
            Table.on_write()
        return item

    def record_changed(self, change):
        if change["change"] == "gone":
            self.rows.pop(change["key"]["sku"] if change["key"] else change["url"], None)

    def close_spider(self):
        if self.fault == "fails to close":
            raise OSError


class Snapshot:
    """What a kill would leave: the state as it is on disk when an item has just been written."""

    def __init__(self, state):
        self.state, self.saved = state, None

    def take(self):
        if self.state.startswith("redis"):
            with Redis.from_url(self.state) as redis:
                keys = [key for key in redis.scan_iter() if b":claim:" not in key]
                self.saved = {key: redis.dump(key) for key in keys}
        else:
            files = Path(self.state).parent.glob(f"{Path(self.state).name}*")
            self.saved = {path: path.read_bytes() for path in files if path.is_file()}
        self.rows = dict(Table.rows)

    def restore(self):
        if self.saved is None:
            return
        Table.rows = self.rows
        if self.state.startswith("redis"):
            with Redis.from_url(self.state) as redis:
                redis.flushdb()
                for key, value in self.saved.items():
                    if value is not None:
                        redis.restore(key, 0, value)
        else:
            for path, data in self.saved.items():
                path.write_bytes(data)


def bad_night(kind, nightly, model, monkeypatch):
    site, before = model.site(), dict(Table.rows)
    if kind in ("wall", "outage"):
        answer = CHALLENGE if kind == "wall" else Answer(status=503)
        paths = ["/", *sorted(model.pages)[:2]]
        nightly.crawl(Site(routes={"/": lambda _: answer}, fallback=lambda _: answer), paths)
        assert (Table.rows, nightly.rows) == (before, [])
    elif kind == "kill":
        snapshot = Snapshot(nightly.settings["CANONBOT_STATE"])
        with monkeypatch.context() as patch:
            patch.setattr(Table, "on_write", snapshot.take)
            nightly.crawl(site)
        snapshot.restore()
    else:
        with monkeypatch.context() as patch:
            patch.setattr(Table, "fault", kind)
            nightly.crawl(site)


def good_night(nightly, model, job):
    site = model.site()
    if job is None:
        nightly.crawl(site)
        return
    settings = {"JOBDIR": str(job), "CONCURRENT_REQUESTS": 1}
    nightly.crawl(site, CLOSESPIDER_PAGECOUNT=6, **settings)
    nightly.web.crawl(site, Shopper, **nightly.settings, **settings)
    shutil.rmtree(job)


def run_nights(web, state, monkeypatch, key, url_field, seed, **settings):
    chance = random.Random(f"{seed} {key} {url_field} {state[:5] == 'redis'}")
    model, web.expects_errors = Model(chance, bool(key)), True
    monkeypatch.setattr(Table, "rows", {})
    monkeypatch.setattr(Table, "key", key or "url")
    settings |= {"CANONBOT_ITEM_KEY": key, "CANONBOT_URL_FIELD": url_field}
    nightly = Nightly(web, state, Shopper, ITEM_PIPELINES={Table: 100}, **settings)
    stats = []
    for night in range(NIGHTS):
        kinds = ["good"] * 6 + ["pause", "wall", "outage", "kill", "refuses", "fails to close"]
        kind = chance.choice(kinds) if 0 < night < NIGHTS - 1 else "good"
        if kind not in ("good", "pause"):
            bad_night(kind, nightly, model, monkeypatch)
        else:
            good_night(nightly, model, web.folder / "job" if kind == "pause" else None)
            rows = [
                (row["url"].removeprefix(nightly.site.origin), row) for row in Table.rows.values()
            ]
            held = sorted((row["sku"], int(row["price"][1:])) for _, row in rows)
            assert held == sorted(set(model.pages.values())), (night, kind, rows, nightly.doubts)
            served = {**model.pages, **model.unlinked}
            assert all(served.get(path) == (r["sku"], int(r["price"][1:])) for path, r in rows)
            stats.append(nightly.result.stats)
        model.change()
    return stats


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("key", "url_field", "state"),
    [("", "", "sqlite"), *product(("", "sku"), ["url"], ("sqlite", "redis"))],
    indirect=["state"],
)
def test_the_table_equals_the_site(web, state, monkeypatch, key, url_field, seed):
    run_nights(web, state, monkeypatch, key, url_field, seed)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("setting", "key", "state"),
    [("REVALIDATE", "", "redis"), ("TRUST_LASTMOD", "sku", "sqlite")],
    indirect=["state"],
)
def test_it_does_so_from_stored_pages_too(web, state, monkeypatch, setting, key, seed):
    nights = run_nights(web, state, monkeypatch, key, "url", seed, **{f"CANONBOT_{setting}": True})
    assert any(stats.get("canonbot/revalidation/bytes_saved") for stats in nights)


@pytest.mark.parametrize("seed", SEEDS)
def test_it_does_so_by_equal_items_where_the_pages_differ(web, tmp_path, monkeypatch, seed):
    plain_site, plain_items = Model.site, Shopper.items

    def site(model):
        site = plain_site(model)
        for path, (sku, edition) in {**model.pages, **model.unlinked}.items():
            content = article(sku, f"<b>${edition}</b><p>{prose(path)}</p>")
            site.add(path, page(content, model.declared.get(path)))
        return site

    def items(spider, response):
        return (item | {"text": prose(item["sku"])} for item in plain_items(spider, response))

    monkeypatch.setattr(Model, "site", site)
    monkeypatch.setattr(Shopper, "items", items)
    state = str(tmp_path / "state")
    run_nights(web, state, monkeypatch, "", "url", seed, CANONBOT_DROP_EQUAL_ITEMS=True)
