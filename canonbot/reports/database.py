"""A run's pages and findings in a temporary SQLite file, so that memory does not grow with it.

It is filled from the state, to write the result files, or from ``pages.jsonl``, for the commands
that read them. Text from a page is always bound as a parameter, and is never part of a query.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from msgspec import DecodeError, Struct, json

from canonbot.core.compare.pagediff import Comparison
from canonbot.core.findings import Finding
from canonbot.core.strategies import STRATEGIES
from canonbot.errors import CanonbotError
from canonbot.stores.records import Drop, Kept

T = TypeVar("T")

IGNORE_SELECTOR = "CANONBOT_IGNORE_SELECTOR"
IGNORE_JSON = "CANONBOT_IGNORE_JSON"

FILE_ORDER = "grp, is_duplicate, url, id"
"""In ``pages.jsonl`` a group's rows are adjacent, and its representative is first."""

_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA journal_mode = OFF;
PRAGMA secure_delete = OFF;
PRAGMA cache_size = -8000;

-- A column that does not apply to a page is NULL. The commands fill only those that they need.
CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    url, key, grp, is_duplicate,
    crawl DEFAULT 0,      -- 1 for the second folder of a diff
    origin, path, rendered, status, reason, chain_end,
    outcome,              -- a key of OUTCOMES in report.js, whether or not it is a duplicate
    by_spider,            -- the spider asked for it, and not only canonbot
    is_page DEFAULT 0,    -- it gave a content, and is not a redirect or a failure
    is_document,          -- it is an HTML page or a JSON reply
    is_checked DEFAULT 1, -- it was asked for, and its answer is the site's own
    is_dead, is_notice, is_linked, is_redirected_to,
    is_listed DEFAULT 0,  -- a sitemap names it
    canonical DEFAULT '', -- the URL that links should lead to in its place

    -- Of a redirect, or a download that was skipped:
    leads_to, to_origin, to_path,  -- the key of the next URL, and its parts
    ends_at,              -- the key at which its redirects end

    -- Of a page with a content:
    is_html, noindex, language, has_unread_alternates, is_amp, amp_copy,
    is_alias DEFAULT 0,   -- its rel=canonical names another URL
    sources,              -- of its declarations, such as 'html og'
    declared_url,         -- unless it declares itself
    declared_key,         -- its own, if it declares itself
    reached,              -- the key of the page that its declaration led to
    is_unlike_it,         -- they share no heading
    target,               -- the key of the last URL in its chain
    vote,                 -- the last URL of its chain that is in its own group
    kept_on_trust,        -- the strategy 'canonical' names its group after it
    address,              -- the URL under which the user has its items, if the state is kept
    digest, wording,      -- two names for its content; a challenge's id changes only the first
    relation,             -- of Evidence.shown
    remedy,               -- Evidence.remedy
    is_refused,           -- the remedy would merge it with its own target
    by_{", by_".join(STRATEGIES)}   -- its group under each strategy
);

-- Each page's line of pages.jsonl. It is apart so that a scan of the pages is short.
CREATE TABLE lines (id INTEGER PRIMARY KEY, line);

CREATE TABLE findings (
    page INTEGER, code, detail,
    paste DEFAULT '',     -- the lines that put it right, unless they depend on the page's group
    section DEFAULT '',   -- of a diff
    pattern,              -- of its task
    UNIQUE (page, code) ON CONFLICT IGNORE
);
CREATE TABLE alternates (page INTEGER, language, key);
CREATE TABLE links_on (page, numbers);  -- as in Mentions, with the numbers as JSON
CREATE TABLE changes (change, url, key, line);
CREATE TABLE doubts (line);
"""


class Declared(Struct):
    source: str
    url: str


class Evidence(Struct, omit_defaults=True):
    identical_to: str = ""
    merged: Comparison | None = None
    refused: Comparison | None = None
    near: Comparison | None = None
    changed: Comparison | None = None
    """With the version of this URL that an earlier run delivered."""
    unlike: Comparison | None = None
    is_short: bool = False

    @property
    def shown(self) -> Comparison | None:
        """The one that the report lists. A page that is identical to another adds nothing."""
        comparison = self.refused or self.near or self.merged
        if comparison is None or self.identical_to:
            return None
        return comparison if comparison.differences + comparison.ignored else None

    @property
    def remediable(self) -> Comparison | None:
        """One that keeps the page apart, and whose differences a setting could hide."""
        apart = (self.changed,) if self.merged else (self.changed, self.refused, self.near)
        return next((c for c in filter(None, apart) if c.selector or c.json_paths), None)

    @property
    def remedy(self) -> str | None:
        """That setting, as ``NAME=VALUE``."""
        comparison = self.remediable
        if comparison is None:
            return None
        if comparison.json_paths:
            return f"{IGNORE_JSON}={','.join(comparison.json_paths)}"
        return f"{IGNORE_SELECTOR}={comparison.selector}"


class Row(Struct, kw_only=True):
    """A line of ``pages.jsonl``. A new field needs a default, so that older results load."""

    url: str
    status: int | None
    group: str | None = None
    representative: str | None = None
    duplicate: bool = False
    reason: str
    declarations: list[Declared] = []
    tags: list[str] = []
    """Each declaration as the page wrote it."""
    chain: list[str] = []
    chain_end: str | None = None
    findings: list[str] = []
    finding_details: dict[str, str] = {}
    title: str = ""
    linked_from: list[str] = []
    links: int | None = None
    """How many pages link to it, if the spider noted links."""
    paste: dict[str, list[str]] = {}
    """For some of its findings, the lines that put them right."""
    fetched_by: str | None = None
    rendered: bool = False
    same_as: str | None = None
    """Where it redirects; or, if it was skipped, the page that was fetched in its place."""
    rules: list[str] = []
    error: str | None = None
    dropped: Drop | None = None
    kept: Kept | None = None
    evidence: Evidence | None = None
    strategies: dict[str, str] = {}

    @property
    def target(self) -> str:
        """The URL that it declares, unless that is its own."""
        return self.chain[1] if len(self.chain) > 1 else ""


_encode_row = json.Encoder().encode
_decode_row = json.Decoder(Row).decode


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.executescript(_SCHEMA)
        self.execute = connection.execute
        self.executemany = connection.executemany
        self.executescript = connection.executescript
        self.create_function = connection.create_function

    def insert(self, table: str, values: Mapping[str, object]) -> Any:
        """``values`` are by column. Return the new row's id."""
        return self.execute(_insertion(table, tuple(values)), tuple(values.values())).lastrowid

    def add_page(self, row: Row, key: str, columns: Mapping[str, object] = {}) -> int:
        own = {"url": row.url, "key": key, "grp": row.group, "is_duplicate": int(row.duplicate)}
        page: int = self.insert("pages", {**own, **columns})
        self.put_row(page, row)
        return page

    def put_row(self, page: int, row: Row) -> None:
        self.execute("REPLACE INTO lines VALUES (?, ?)", (page, _encode_row(row)))

    def add_findings(self, page: int, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.execute(
                "INSERT INTO findings (page, code, detail) VALUES (?, ?, ?)", (page, *finding)
            )

    def value(self, query: str, *values: object) -> Any:
        return self.execute(query, values).fetchone()[0]

    def column(self, query: str, *values: object) -> Iterator[Any]:
        return (value for (value,) in self.execute(query, values))

    def count_pages(self, where: str, *values: object) -> int:
        return int(self.value(f"SELECT count(*) FROM pages WHERE {where}", *values))

    def lines(self, where: str, *values: object, most: int = -1) -> Iterator[bytes]:
        query = f"SELECT line FROM pages CROSS JOIN lines USING (id) WHERE {where}"
        return self.column(f"{query} ORDER BY {FILE_ORDER} LIMIT ?", *values, most)

    def rows(self, where: str, *values: object, most: int = -1) -> Iterator[Row]:
        return map(_decode_row, self.lines(where, *values, most=most))

    def row(self, page: int) -> Row:
        return _decode_row(self.value("SELECT line FROM lines WHERE id = ?", page))

    def finding_totals(self, section: str = "") -> dict[str, int]:
        query = (
            "SELECT code, count(*) FROM findings WHERE section = ? GROUP BY 1 ORDER BY 2 DESC, 1"
        )
        return dict(self.execute(query, [section]))


@cache
def _insertion(table: str, columns: tuple[str, ...]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


@contextmanager
def temporary_database() -> Iterator[Database]:
    try:
        with closing(sqlite3.connect("")) as connection:  # its file is deleted on close
            yield Database(connection)
    except sqlite3.OperationalError as error:
        raise CanonbotError(f"Cannot use a temporary file ({error}). Check TMPDIR.") from error


def read_lines(path: Path, kind: type[T]) -> Iterator[T]:
    """Each row of a JSON Lines result file."""
    decode = json.Decoder(kind).decode
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, start=1):  # noqa: B007
                line = line.removeprefix(b"\xef\xbb\xbf").strip()
                if line:
                    yield decode(line)
    except (DecodeError, UnicodeError) as error:
        raise CanonbotError(f"{path}, line {number}, is damaged: {error}") from None
    except OSError as error:
        raise CanonbotError(
            f"Cannot read {path} ({error.strerror}). Give the output folder of a crawl."
        ) from None
