"""``links.csv``: every page that has a link to mend. The links are joined to their URLs on disk."""

import sqlite3

from canonbot.core.digests import short_digest
from canonbot.core.urls import url_key
from canonbot.output import Drafts
from canonbot.reports.files import open_csv
from canonbot.reports.grouping import Group
from canonbot.reports.rows import Row
from canonbot.stores.state import State

LINK_CODES = frozenset({"link-broken", "link-to-alias", "page-unreadable"})

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE faults (number, code, url, link);
CREATE TABLE redirects (number, link, leads_to);
CREATE TABLE named (code, url, page);
CREATE TABLE links (code, url, page, link, PRIMARY KEY (code, url, page, link)) WITHOUT ROWID;
CREATE INDEX fault_number ON faults (number);
CREATE INDEX redirect_end ON redirects (leads_to);
"""
# A link that redirects to a broken URL is broken too.
_FOLLOW_REDIRECTS = """
INSERT INTO faults WITH RECURSIVE ways AS (
    SELECT * FROM faults WHERE code != 'link-to-alias'
    UNION SELECT r.number, code, url, r.link FROM ways JOIN redirects r ON leads_to = ways.number)
SELECT * FROM ways WHERE link != url
"""
_ADD_LINK = "INSERT OR IGNORE INTO links SELECT code, url, ?, link FROM faults WHERE number = ?"
# A user's own spider notes no links, so the one that it followed is all that is known.
_ADD_NAMED = """
INSERT OR IGNORE INTO links SELECT code, url, page, url FROM named n WHERE NOT EXISTS (
    SELECT 1 FROM links l WHERE (l.code, l.url, l.page) = (n.code, n.url, n.page))
"""
_PAGES = "SELECT DISTINCT page FROM links WHERE code = ? AND url = ?"


class LinksSheet:
    """Add every row, then ``write``, and only then ask for ``pages_with``."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a temporary file, deleted on close
        self._db.executescript(_SCHEMA)

    def start(self, group: Group) -> None:
        pass

    def add(self, row: Row) -> None:
        if row.same_as:
            redirect = (_number(row.url), row.url, _number(row.same_as))
            self._db.execute("INSERT INTO redirects VALUES (?, ?, ?)", redirect)
        for code in LINK_CODES.intersection(row.findings):
            fault = (_number(row.url), code, row.url, row.url)
            self._db.execute("INSERT INTO faults VALUES (?, ?, ?, ?)", fault)
            named = [(code, row.url, page) for page in row.linked_from]
            self._db.executemany("INSERT INTO named VALUES (?, ?, ?)", named)

    async def write(self, state: State, drafts: Drafts) -> None:
        self._db.execute(_FOLLOW_REDIRECTS)
        async for batch in state.mentions.batches():
            for _, mentions in batch:
                for page, numbers in mentions.links_on.items():
                    self._db.executemany(_ADD_LINK, ((page, number) for number in numbers))
        self._db.execute(_ADD_NAMED)
        write = open_csv(drafts, "links.csv", "code url linked_from link")
        for link in self._db.execute("SELECT * FROM links ORDER BY code, url, page, link"):
            write(link)

    def pages_with(self, code: str, url: str, most: int) -> tuple[list[str], int]:
        """The first pages that link to a URL with this finding, and how many there are."""
        first = self._db.execute(f"{_PAGES} ORDER BY page LIMIT ?", (code, url, most)).fetchall()
        (total,) = self._db.execute(f"SELECT count(*) FROM ({_PAGES})", (code, url)).fetchone()
        return [page for (page,) in first], total

    def close(self) -> None:
        self._db.close()


def number_of(key: str) -> int:
    """Stands for a URL in ``Mentions.links_on``. It has 63 bits, to fit an integer of SQLite."""
    return int(short_digest(key), 16) >> 1


def _number(url: str) -> int:
    return number_of(url_key(url))
