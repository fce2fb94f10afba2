"""A search index of a manual, over good nights and bad: ``python -m benchmarks.manual``.

The spiders and their settings are read from the search guide. Each also runs without canonbot,
with a pipeline that hashes the text and deletes what it did not see.
"""

import argparse
import hashlib
import re
import runpy
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from scrapy import Spider, signals
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.exceptions import DropItem
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.log import configure_logging
from scrapy.utils.reactor import install_reactor
from twisted.internet.task import react

from benchmarks.manual_site import NIGHTS, Manual
from benchmarks.processes import in_new_process
from canonbot.reports.text import table
from canonbot.signals import record_changed
from testsite.server import Server

_GUIDE = Path(__file__).parent.parent / "docs" / "guides" / "search.md"
_SETTINGS = {"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}


class Way(NamedTuple):
    by_section: bool
    with_canonbot: bool


WAYS = {
    "by page, canonbot": Way(by_section=False, with_canonbot=True),
    "by page, hashing": Way(by_section=False, with_canonbot=False),
    "by section, canonbot": Way(by_section=True, with_canonbot=True),
    "by section, hashing": Way(by_section=True, with_canonbot=False),
}


class Counts(NamedTuple):
    sent: int
    """Texts that passed the pipelines."""
    held: int
    """Those that the index had that evening, or was sent twice, and that bear no ``was_at``."""
    was_at: int
    """Those that the index had, and that bear it."""
    stale: int
    """Rows whose address does not have that text, when the site is well."""
    missing: int
    """Texts of the site that are in no row, after a good night."""
    lost: int
    """Rows that a bad night deleted or overwrote."""


class HashingIndex:
    """Keeps one row for each text. A known text costs nothing, even at a new address."""

    def __init__(self) -> None:
        self.db = sqlite3.connect("index.db")
        self.db.execute("CREATE TABLE IF NOT EXISTS pages (hash PRIMARY KEY, url, text)")
        self.known = {digest for (digest,) in self.db.execute("SELECT hash FROM pages")}
        self.seen: set[str] = set()

    def process_item(self, item: dict[str, str]) -> dict[str, str]:
        digest = hashlib.sha256(item["text"].encode()).hexdigest()
        if digest in self.seen:
            raise DropItem("a copy")
        self.seen.add(digest)
        self.db.execute("REPLACE INTO pages VALUES (?, ?, ?)", (digest, item["url"], item["text"]))
        if digest in self.known:
            raise DropItem("unchanged")
        return item

    def close_spider(self) -> None:
        unseen = [(digest,) for digest in self.known - self.seen]
        self.db.executemany("DELETE FROM pages WHERE hash = ?", unseen)
        self.db.commit()
        self.db.close()


def measure(way: Way, size: int) -> dict[str, Counts]:
    """The counts of each night. This runs the reactor, so it needs a process of its own."""
    nights: dict[str, Counts] = {}

    async def run() -> None:
        manual = Manual(size)
        origin = Server(manual.site()).origin
        spider = _spider(way, origin)
        for name, change in NIGHTS:
            change(manual)
            texts = {origin + path: text for path, text in manual.texts(way.by_section).items()}
            nights[name] = await _night(spider, texts, is_bad=manual.fault is not None)

    install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
    configure_logging(_SETTINGS)
    with TemporaryDirectory() as folder, chdir(folder):
        try:
            react(lambda _: deferred_from_coro(run()))
        except SystemExit as end:
            if end.code:
                raise RuntimeError("a night failed; the log says why") from None
    return nights


def _spider(way: Way, origin: str) -> type[Spider]:
    """Save the guide's files in the working folder, as its reader does, and load one."""
    blocks = re.findall(r"(?s)```python\n# (\w+\.py)\n(.*?)```", _GUIDE.read_text("utf-8"))
    for name, code in blocks:
        Path(name).write_text(code.replace("http://127.0.0.1:8000", origin), "utf-8")
    sys.path.insert(0, str(Path.cwd()))
    name = "Sections" if way.by_section else "Pages"
    spider: type[Spider] = runpy.run_path(f"{name.lower()}.py")[name]
    if not way.with_canonbot:
        spider.custom_settings = {"ITEM_PIPELINES": {HashingIndex: 300}}
    return spider


async def _night(spider: type[Spider], texts: dict[str, str], is_bad: bool) -> Counts:
    sent: list[tuple[str, str]] = []
    with_was_at: set[str] = set()

    def item_scraped(item: dict[str, str]) -> None:
        sent.append((item["url"], item["text"]))

    def changed(change: dict[str, Any]) -> None:
        if change.get("was_at"):
            with_was_at.add(change["url"])

    before = _rows()
    runner = AsyncCrawlerRunner(_SETTINGS)
    crawler = runner.create_crawler(spider)
    crawler.signals.connect(item_scraped, signals.item_scraped)
    crawler.signals.connect(changed, record_changed)
    await runner.crawl(crawler)
    after = _rows()
    repeated = _repeated(sent, {text for _, text in before})
    was_at = sum(url in with_was_at for url in repeated)
    return Counts(
        sent=len(sent),
        held=len(repeated) - was_at,
        was_at=was_at,
        stale=len(after - texts.items()),
        missing=0 if is_bad else len(set(texts.values()) - {text for _, text in after}),
        lost=len(before - after) if is_bad else 0,
    )


def _rows() -> set[tuple[str, str]]:
    if not Path("index.db").exists():
        return set()
    with closing(sqlite3.connect("index.db")) as db:
        return set(db.execute("SELECT url, text FROM pages"))


def _repeated(sent: Sequence[tuple[str, str]], held: set[str]) -> list[str]:
    """The address of each text that was held, or that had been sent already."""
    known, urls = set(held), []
    for url, text in sent:
        if text in known:
            urls.append(url)
        known.add(text)
    return urls


def main() -> None:
    parser = argparse.ArgumentParser(description="A search index of a manual, night by night.")
    parser.add_argument("--pages", type=int, default=40, help="in each version; at least 5")
    size = parser.parse_args().pages
    if size < 5:
        parser.error("--pages must be at least 5")
    totals = [["all nights", *Counts._fields]]
    for name, way in WAYS.items():
        nights = in_new_process(measure, way, size)
        rows = [[night, *map(str, counts)] for night, counts in nights.items()]
        print(*table([[name, *Counts._fields], *rows]), "", sep="\n", flush=True)
        totals.append([name, *(str(sum(column)) for column in zip(*nights.values(), strict=True))])
    print(*table(totals), sep="\n")


if __name__ == "__main__":
    main()
