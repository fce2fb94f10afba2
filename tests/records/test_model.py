"""A site goes through random nights, and a pipeline keeps a table of it. The promise is:

1. A night on which the site could not be read deletes and overwrites nothing.
2. After two good nights the table equals the site, or a warning says why not.

``MODEL_SEEDS=40 pytest -s tests/records/test_model.py`` runs more seeds, and ends with the number
of nights on each store. Ten seeds in a row give every configuration on both stores.
"""

import logging
import os
import random
import shutil
import threading
from collections import Counter
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urldefrag

import pytest
from redis import Redis
from scrapy import Request, Spider

from canonbot.reports.summary import summarise
from canonbot.signals import record_changed
from tests.records.model import HOSTS, NOT_FOUND, Editor, Entry, Front
from testsite.site import Answer, Site, html, prose, redirect

resource = pytest.importorskip("resource")

SEEDS = range(int(os.environ.get("MODEL_SEEDS", 5)))
STORES = ("sqlite", "redis")
URL, KEY = {"CANONBOT_URL_FIELD": "url"}, {"CANONBOT_ITEM_KEY": "sku"}
CONFIGURATIONS = {
    "plain": {},
    "revalidate": {**URL, "CANONBOT_REVALIDATE": True},
    "lastmod": {**URL, **KEY, "CANONBOT_TRUST_LASTMOD": True},
    "keyed": {**URL, **KEY},
    "equal_items": {**URL, "CANONBOT_DROP_EQUAL_ITEMS": True},
}
NIGHTS = (
    "good pause outage wall all_missing consent partial_outage partial_outage host_down "
    "partial_wall kill refusal failed_close dry_run full_disk"
)
NIGHTS_PER_ROUND = 3
HANG_SECONDS = 60

CHALLENGE = Answer(html("<h1>Checking your browser</h1><p>One moment.</p>", title="Just a moment"))
CONSENT = Answer(html("<h1>Your privacy</h1><p>Accept cookies to go on.</p>", title="Cookies"))
FAILURES = (
    Answer(status=503),
    Answer(status=429),
    Answer(raw=lambda transport: transport.abortConnection()),
)


class Shopper(Spider):
    """Gives an item for any reply at a product's address, even one that shows no product."""

    name = "shopper"
    allowed_domains = list(HOSTS.values())

    async def start(self):
        yield Request(self.trial.front.url("A/sitemap.xml"), self.second, errback=self.second)

    def second(self, _):
        yield Request(self.trial.front.url("B/sitemap.xml"), self.begin, errback=self.begin)

    def begin(self, _):
        return [Request(self.trial.front.url(address)) for address in self.paths]

    def parse(self, response):
        self.trial.on_page()
        for row in response.css("tr"):
            yield self.item(response.url, row, "th")
        for section in response.css("section"):
            yield self.item(f"{response.url}#{section.attrib['id']}", section, "h2")
        if "/p/" in response.url:
            yield self.item(response.url, response, "i")
        hrefs = response.css("main a::attr(href)").getall()
        self.trial.crawl_order.shuffle(hrefs)
        yield from response.follow_all(hrefs)

    def item(self, url, part, tag):
        sku, price = part.css(f"{tag}::text").get(), part.css("b::text").re_first(r"\d+")
        item = {"url": url, "sku": sku, "price": price and int(price), "text": prose(sku)}
        if sku:
            self.trial.read.add(self.trial.table.key_of(item))
        return item


class Row(NamedTuple):
    address: str
    entry: Entry

    @property
    def page(self):
        return urldefrag(self.address).url


class Table:
    """Writes each item at once. Keyless items of one night that share a URL are stored together."""

    def __init__(self, front, settings):
        self.front, self.rows = front, {}
        self.is_keyed = "CANONBOT_ITEM_KEY" in settings
        self.begin_night()

    def begin_night(self):
        self.written, self.changes = [], []
        self.fault, self.on_write = "", lambda: None

    def from_crawler(self, crawler):
        crawler.signals.connect(self.record_changed, record_changed)
        return self

    def key_of(self, item):
        if self.is_keyed and item["sku"]:
            return item["sku"]
        return self.front.address(item["url"])

    def process_item(self, item):
        if self.fault == "refusal" and str(item["sku"])[-1] in "02468":
            raise OSError("The table refuses this item")
        key = self.key_of(item)
        row = Row(self.front.address(item["url"]), Entry(item["sku"], item["price"]))
        others = self.rows.get(key, ()) if key in self.written and not self.is_keyed else ()
        self.rows[key] = frozenset({*others, row})
        self.written.append(key)
        self.on_write()
        return item

    def record_changed(self, change):
        key = (change["key"] or {}).get("sku") or self.front.address(change["url"])
        self.changes.append((change["change"], key))
        if change["change"] == "gone":
            self.rows.pop(key, None)
            self.on_write()

    def close_spider(self):
        if self.fault == "failed_close":
            raise OSError("The table cannot be closed")

    @property
    def all_rows(self):
        return [row for rows in self.rows.values() for row in rows]


class SqliteState:
    def __init__(self, location):
        self.path = Path(location)

    def _files(self):
        return [path for path in self.path.parent.glob(f"{self.path.name}*") if path.is_file()]

    def save(self):
        return {path: path.read_bytes() for path in self._files()}

    def restore(self, saved):
        for path in self._files():
            path.unlink()
        for path, data in saved.items():
            path.write_bytes(data)

    @contextmanager
    def disk(self):
        """Gives a function that fills the disk: this process can then write to no file."""
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        try:
            yield partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, limits[1]))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


class RedisState:
    def __init__(self, location):
        self.connect = partial(Redis.from_url, location)

    def save(self):
        """Claims are left out, since they run out soon after a kill."""
        with self.connect() as redis, redis.pipeline() as at_once:
            keys = [key for key in redis.keys() if b":claim:" not in key]  # noqa: SIM118
            for key in keys:
                at_once.dump(key)
            return {key: dump for key, dump in zip(keys, at_once.execute(), strict=True) if dump}

    def restore(self, saved):
        with self.connect() as redis:
            redis.flushdb()
            for key, dump in saved.items():
                redis.restore(key, 0, dump)

    @contextmanager
    def disk(self):
        with self.connect() as redis:
            try:
                yield partial(redis.config_set, "maxmemory", 1)
            finally:
                redis.config_set("maxmemory", 0)


def without_hanging(function):
    """Scrapy's own time limit cannot end a crawl that hangs while it closes."""
    future = Future()

    def run():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result(HANG_SECONDS)


class Trial:
    """One shop, state and table. Each kind of night is a method, with the checks that it allows."""

    def __init__(self, web, caplog, state, seed, settings):
        self.web, self.caplog = web, caplog
        self.chance, self.crawl_order = random.Random(seed), random.Random(seed)
        self.editor = Editor(random.Random(f"shop {seed}"), "CANONBOT_ITEM_KEY" in settings)
        self.state = (RedisState if state.startswith("redis") else SqliteState)(state)
        self.sites = {
            host: web.serve(Site(fallback=partial(self._answer, host)), host=ip)
            for host, ip in HOSTS.items()
        }
        for site in self.sites.values():
            site.routes["/"] = site.fallback
        self.drops_equal_items = "CANONBOT_DROP_EQUAL_ITEMS" in settings
        origins = {host: site.origin for host, site in self.sites.items()}
        self.front = Front(origins, self.drops_equal_items, self.chance.random() < 0.5)
        self.table = Table(self.front, settings)
        self.spider = type("Shopper", (Shopper,), {"trial": self})
        pipeline = type("Pipeline", (), {"from_crawler": self.table.from_crawler})
        self.settings = {
            "CANONBOT_STATE": state,
            "CANONBOT_ONLY_NEW": True,
            "CANONBOT_OUTPUT": str(web.folder / "out"),
            "ITEM_PIPELINES": {pipeline: 100},
            "RETRY_ENABLED": False,
            "LOG_LEVEL": "INFO",
            **settings,
        }
        self.diary, self.counts, self.last_entries = [], Counter(), set()

    @property
    def shop(self):
        return self.editor.shop

    def _answer(self, host, visit):
        address = host + visit.path
        return self.broken(address) or self.front.answer(self.shop, address, visit.headers)

    def _crawl(self, starts=("A/",), **settings):
        crawl = partial(self.web.crawl, self.sites["A"], self.spider, starts)
        result = without_hanging(partial(crawl, **self.settings | settings))
        self.counts["bytes_saved"] += result.stats.get("canonbot/revalidation/bytes_saved", 0)
        return result

    def night(self, kind):
        self.counts["nights"] += 1
        self.diary.append(f"night {self.counts['nights']}: {kind}")
        self.caplog.clear()
        self.table.begin_night()
        self.before, self.read = dict(self.table.rows), set()
        self.broken, self.on_page = lambda address: None, lambda: None
        try:
            getattr(self, kind)()
        finally:
            gone = [key for change, key in self.table.changes if change == "gone"]
            self.diary.append(f"    wrote: {' '.join(self.table.written)}; gone: {' '.join(gone)}")
        self.last_entries = set(self.shop.entries) if kind in ("good", "quiet") else set()

    def good(self):
        self.result = self._crawl()
        assert self.result.stats["finish_reason"] == "finished"
        assert not [r for r in self.caplog.records if r.name.startswith("canonbot") and r.exc_info]

    def quiet(self):
        self.good()
        assert (self.table.written, self.table.changes) == ([], [])

    def released(self):
        self._crawl(CANONBOT_GONE_LIMIT=1)

    def pause(self):
        job = self.web.folder / "job"
        settings = {"JOBDIR": str(job), "CONCURRENT_REQUESTS": 1}
        self._crawl(CLOSESPIDER_PAGECOUNT=self.chance.randint(4, 12), **settings)
        assert self.before.keys() <= self.table.rows.keys()
        self._crawl(**settings)
        shutil.rmtree(job)

    def outage(self):
        failure = self.chance.choice(FAILURES)
        self._unreadable(lambda address: failure)

    def wall(self):
        self._unreadable(lambda address: CHALLENGE)

    def all_missing(self):
        self._unreadable(lambda address: NOT_FOUND)

    def consent(self):
        self._unreadable(lambda a: CONSENT if a[1:] == "/consent" else redirect("/consent", 302))

    def _unreadable(self, broken):
        """The spider starts at two more pages, so that a wall has items to overwrite."""
        self.broken = broken
        self._crawl(["A/", *self.chance.sample(sorted(self.shop.pages), 2)])
        self._check_untouched(self.before)

    def partial_outage(self):
        addresses = self.chance.sample(sorted(self.shop.pages | self.shop.lists), 4)
        self.diary.append(f"    at {addresses}")
        self._partly_readable({address: self.chance.choice(FAILURES) for address in addresses}.get)

    def host_down(self):
        host, failure = self.chance.choice(sorted(HOSTS)), self.chance.choice(FAILURES)
        self.diary.append(f"    at {host}")
        self._partly_readable(lambda address: failure if address[0] == host else None)

    def _partly_readable(self, broken):
        self.broken = broken
        self._crawl()
        unread = {key: rows for key, rows in self.before.items() if key not in self.read}
        self._check_untouched(k for k, rows in unread.items() if any(broken(r.page) for r in rows))
        self._check_nothing_live_is_lost()

    def partial_wall(self):
        """Only the front page and the lists can be read."""
        self.broken = lambda a: None if a[1:] == "/" or "/list/" in a else CHALLENGE
        self._crawl()
        self._check_nothing_live_is_lost()

    def _check_untouched(self, keys):
        touched = {key for key in keys if self.table.rows.get(key) != self.before[key]}
        assert not touched

    def _check_nothing_live_is_lost(self):
        """Behind a broken list a page looks unlisted, so this holds only after a good night."""
        served = self.shop.served
        rows = (row for rows in self.before.values() for row in rows)
        live = {row.entry for row in rows if row.entry in served.get(row.page, ())}
        lost = (live & self.last_entries) - {row.entry for row in self.table.all_rows}
        assert not lost

    def kill(self):
        """Go back to the state and the table as they were just after one of the night's writes."""
        moments = []
        self.table.on_write = lambda: moments.append((self.state.save(), dict(self.table.rows)))
        self._crawl()
        if moments:
            moment = self.chance.randrange(len(moments))
            self.diary.append(f"    after write {moment + 1}")
            saved, self.table.rows = moments[moment]
            self.state.restore(saved)

    def refusal(self):
        self.table.fault = "refusal"
        self._crawl()

    def failed_close(self):
        self.table.fault = "failed_close"
        self._crawl()

    def dry_run(self):
        self._crawl(CANONBOT_DROP=False)
        assert not self.table.changes

    def full_disk(self):
        pages = iter(range(self.chance.randrange(8), -1000, -1))
        with self.state.disk() as fill:
            self.on_page = lambda: next(pages) == 0 and fill()
            self._crawl()
        errors = [r for r in self.caplog.records if r.levelno >= logging.ERROR]
        location = self.settings["CANONBOT_STATE"]
        assert any(r.name.startswith("canonbot") and location in r.getMessage() for r in errors)

    def differences(self):
        """How the table differs from the site: in its entries, or in where it says they are."""
        rows, served, wanted = self.table.all_rows, self.shop.served, self.shop.entries
        if self.drops_equal_items:
            wanted = Counter(set(wanted))
        held = Counter(row.entry for row in rows)
        # A keyed row that slides to another page of its list is no change.
        placed = [row for row in rows if not (self.table.is_keyed and "/list/" in row.page)]
        found = {
            "missing": list(wanted - held),
            "extra": [row for row in rows if row.entry in held - wanted],
            "misplaced": [row for row in placed if row.entry not in served.get(row.page, ())],
        }
        return {name: entries for name, entries in found.items() if entries}

    def settle(self):
        """Two good nights on an unchanged site, and then one that must be quiet."""
        self.night("good")
        self.night("good")
        self.counts["checks"] += 1
        if differences := self.differences():
            lines = summarise(self.result.summary).splitlines()
            warnings = [line for line in lines if line.startswith("Warning:")]
            self.diary.append(f"    {differences} {warnings}")
            assert warnings, differences
            self.counts["excused"] += 1
            # A user would now release the brake, and that must be enough.
            self.night("released")
            self.night("released")
            assert not self.differences()
        self.night("quiet")

    def run(self):
        kinds = NIGHTS.split()
        self.chance.shuffle(kinds)
        self.night("good")
        assert not self.differences()
        for number, kind in enumerate(kinds, 1):
            self.diary.append(self.editor.change())
            self.night(kind)
            if self.chance.random() < 0.3:
                self.diary.append(self.editor.undo())
            if number % NIGHTS_PER_ROUND == 0:
                self.settle()


@pytest.fixture(scope="module")
def totals():
    counts = {store: Counter() for store in STORES}
    yield counts
    for store, count in counts.items():
        print(
            f"\n{store}: {count['nights']} nights; the table was compared {count['checks']} times,"
            f" and a warning excused it {count['excused']} times"
        )
    total = sum(counts.values(), Counter())
    assert total["excused"] <= 1 + total["checks"] // 20


def case(seed):
    name, store = list(CONFIGURATIONS)[seed % len(CONFIGURATIONS)], STORES[seed % len(STORES)]
    return pytest.param(seed, CONFIGURATIONS[name], store, id=f"seed{seed:03}-{name}-{store}")


@pytest.mark.parametrize(("seed", "settings", "state"), list(map(case, SEEDS)), indirect=["state"])
def test_the_table_follows_the_site(web, caplog, totals, seed, settings, state):
    web.expects_errors = True
    trial = Trial(web, caplog, state, seed, settings)
    try:
        trial.run()
    except Exception:
        print(*trial.diary, sep="\n")
        raise
    finally:
        totals[STORES[seed % len(STORES)]].update(trial.counts)
    assert trial.counts["excused"] <= 1
    if settings.keys() & {"CANONBOT_REVALIDATE", "CANONBOT_TRUST_LASTMOD"}:
        assert trial.counts["bytes_saved"]
