"""The groups of ``pages.jsonl`` and the rows seen so far, in a temporary file."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from canonbot.core.urls import url_key, without_anchor
from canonbot.reports.text import printable
from canonbot.stores.records import Drop, Kept


class JudgedPage(Struct):
    """The fields of a row of ``pages.jsonl`` that say its group, and what became of its items."""

    url: str
    group: str | None
    representative: str | None = None
    dropped: Drop | None = None
    kept: Kept | None = None


class Membership(NamedTuple):
    """The page that a row's URL names, and its group."""

    page: str
    anchor: str
    """The ``#section`` that the row adds to the page's URL, if any."""
    representative: str
    aliases: list[str]
    group: str
    was_dropped: bool
    """The crawl found items of the page to be duplicates."""
    was_kept: bool
    """The crawl found items of the page to differ from those of its group."""


class FeedIndex:
    def __init__(self) -> None:
        self.differing_fields: set[str] = set()
        """The fields that kept a duplicate page's item during the crawl."""
        self._db = sqlite3.connect("")  # a temporary file, deleted on close
        self._db.executescript(
            """
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -8000;
            CREATE TABLE pages (key, url, grp, representative, dropped, kept);
            CREATE TABLE seen (digest, page, times, PRIMARY KEY (digest, page)) WITHOUT ROWID;
            """
        )

    def load(self, pages: Iterable[JudgedPage]) -> None:
        for page in pages:
            if page.kept:
                self.differing_fields.update(page.kept.fields)
            if page.group:
                values = (url_key(page.url), page.url, page.group, page.representative or page.url)
                fate = (page.dropped is not None, page.kept is not None)
                self._db.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?)", (*values, *fate))
        self._db.execute("CREATE INDEX by_key ON pages (key)")
        self._db.execute("CREATE INDEX by_group ON pages (grp)")

    def find(self, url: str) -> Membership | None:
        """None also for a URL in two groups, as when it was fetched with and without a browser."""
        query = "SELECT url, grp, representative, dropped, kept FROM pages WHERE key = ?"
        # SQLite takes no half of a surrogate pair.
        found = self._db.execute(query, (url_key(printable(url)),)).fetchall()
        exact = [page for page in found if page[0] == url]
        if len({group for _, group, *_ in exact or found}) != 1:
            return None
        page, group, representative, dropped, kept = (exact or found)[0]
        anchor = "" if exact else url.removeprefix(without_anchor(url))
        query = "SELECT DISTINCT url FROM pages WHERE grp = ? AND url != ? ORDER BY url"
        aliases = [alias for (alias,) in self._db.execute(query, (group, representative))]
        return Membership(page, anchor, representative, aliases, group, bool(dropped), bool(kept))

    def is_repeat(self, digest: bytes, page: str) -> bool:
        """Count a row. A page's nth equal row is a repeat if another page has given n of them."""
        key = (digest, url_key(page))
        self._db.execute(
            "INSERT INTO seen VALUES (?, ?, 1) "
            "ON CONFLICT (digest, page) DO UPDATE SET times = times + 1",
            key,
        )
        query = (
            "SELECT 1 FROM seen WHERE digest = ?1 AND page != ?2 "
            "AND times >= (SELECT times FROM seen WHERE digest = ?1 AND page = ?2) LIMIT 1"
        )
        return self._db.execute(query, key).fetchone() is not None

    def close(self) -> None:
        self._db.close()
