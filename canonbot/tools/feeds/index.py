"""Finding a row's page and group, and counting the rows seen so far."""

from functools import lru_cache
from typing import NamedTuple

from canonbot.core.urls import url_key, without_anchor
from canonbot.reports.database import Database
from canonbot.reports.rows import Row
from canonbot.reports.text import printable

_SCHEMA = """
CREATE INDEX page_key ON pages (key);
CREATE INDEX page_group ON pages (grp, url);
CREATE TABLE seen (digest, page, times, PRIMARY KEY (digest, page)) WITHOUT ROWID;
"""
_AT_KEY = "SELECT id, url, grp FROM pages WHERE key = ? AND grp NOTNULL"
_ALIASES = "SELECT DISTINCT url FROM pages WHERE grp = ? AND url != ? ORDER BY url"
_COUNT = """
INSERT INTO seen VALUES (?, ?, 1) ON CONFLICT (digest, page) DO UPDATE SET times = times + 1
"""
_IS_REPEAT = """
SELECT EXISTS (SELECT 1 FROM seen WHERE digest = ?1 AND page != ?2
    AND times >= (SELECT times FROM seen WHERE digest = ?1 AND page = ?2))
"""
_GROUPS_REMEMBERED = 32


class Membership(NamedTuple):
    """The page that a row's URL names, and its group."""

    page: Row
    anchor: str
    """The ``#section`` that the row adds to the page's URL, if any."""
    representative: str
    aliases: dict[str, None]
    """The group's other URLs, in order."""


class FeedIndex:
    def __init__(self, db: Database) -> None:
        db.executescript(_SCHEMA)
        self._db = db
        self._aliases = lru_cache(_GROUPS_REMEMBERED)(self._read_aliases)
        self.differing_fields: set[str] = set()
        """The fields that kept a duplicate page's item during the crawl."""
        for row in db.rows("was_kept"):
            assert row.kept is not None
            self.differing_fields.update(row.kept.fields)

    def find(self, url: str) -> Membership | None:
        """None also for a URL in two groups, as when it was fetched with and without a browser."""
        # SQLite takes no half of a surrogate pair.
        found = self._db.execute(_AT_KEY, [url_key(printable(url))]).fetchall()
        exact = [page for page in found if page[1] == url]
        candidates = exact or found
        if len({group for _, _, group in candidates}) != 1:
            return None
        page = self._db.row(candidates[0][0])
        anchor = "" if exact else url.removeprefix(without_anchor(url))
        representative = page.representative or page.url
        return Membership(page, anchor, representative, self._aliases(page.group, representative))

    def _read_aliases(self, group: str | None, representative: str) -> dict[str, None]:
        return dict.fromkeys(self._db.column(_ALIASES, group, representative))

    def is_repeat(self, digest: bytes, page: str) -> bool:
        """Count a row. A page's nth equal row is a repeat if another page has given n of them."""
        self._db.execute(_COUNT, (digest, url_key(page)))
        return bool(self._db.value(_IS_REPEAT, digest, url_key(page)))
