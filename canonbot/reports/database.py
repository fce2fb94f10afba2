"""A run's pages and findings in a temporary SQLite file, so that memory does not grow with it.

It is filled from the state, to write the result files, or from ``pages.jsonl``, for the commands
that read them. Text from a page is always bound as a parameter, and is never part of a query.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count, islice, repeat
from pathlib import Path
from typing import Any, TypeVar

from msgspec import DecodeError, json, msgpack
from xxhash import xxh3_64_intdigest

from canonbot.core.findings import KINDS
from canonbot.core.strategies import STRATEGIES
from canonbot.core.urls import split, url_key
from canonbot.errors import CanonbotError
from canonbot.reports.page_findings import PageFinding
from canonbot.reports.rows import Entry, Evidence, Row

T = TypeVar("T")

FILE_ORDER = "grp, is_duplicate, url, id"
"""In ``pages.jsonl`` a group's rows are adjacent, and its representative is first."""

_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA journal_mode = OFF;
PRAGMA secure_delete = OFF;
PRAGMA cache_size = -8000;

CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    crawl,           -- 0, but for the second folder of a diff
    url, key, origin, status, reason, chain_end, grp, is_duplicate,
    outcome,         -- Row.outcome
    is_page,         -- it gave a content, and is not a redirect or a failure
    by_spider,       -- the spider asked for it, and not only canonbot
    has_findings,
    was_kept,        -- it is a duplicate whose items were delivered
    leads_to,        -- the key of Row.same_as, or ''
    sources,         -- of its declarations, such as 'html og'
    relation,        -- of Evidence.shown, or ''
    remedy,          -- Evidence.remedy
    is_refused,      -- the remedy would merge it with its own target
    -- These are fields of Entry, which only the state knows.
    target, vote, self_declared, kept_on_trust, is_regional, is_document, address,
    -- Its group under each strategy.
    by_{", by_".join(STRATEGIES)}
);
-- Few pages are in these. A query uses one only if it repeats the index's condition.
CREATE INDEX page_redirect ON pages (leads_to) WHERE leads_to != '';
CREATE INDEX page_relation ON pages (relation) WHERE relation != '';
CREATE INDEX page_remedy ON pages (grp) WHERE remedy != '';

-- Each page's line of pages.jsonl. It is apart so that a scan of the pages is short.
CREATE TABLE lines (id INTEGER PRIMARY KEY, line);

CREATE TABLE findings (
    id INTEGER PRIMARY KEY,
    page INTEGER, code, severity, url, detail, target,
    lot,             -- a hash of the URL, by which to draw the same sample in any order
    task,            -- its number among the tasks of this code
    whole            -- the PageFinding
);
CREATE INDEX finding_page ON findings (page);
"""
_BATCH = 500

_encode_row = json.Encoder().encode
_decode_row = json.Decoder(Row).decode
_encode_finding = msgpack.Encoder().encode
_decode_finding = msgpack.Decoder(PageFinding).decode


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.executescript(_SCHEMA)
        self.execute = connection.execute
        self.executemany = connection.executemany
        self.executescript = connection.executescript
        self._ids = count(1)
        marks = ", ".join("?" * len(self.execute("SELECT * FROM pages").description))
        self._insert_page = f"INSERT INTO pages VALUES ({marks})"

    def add_pages(self, entries: Iterable[Entry], crawl: int = 0) -> None:
        numbered = zip(entries, self._ids, strict=False)
        while batch := list(islice(numbered, _BATCH)):
            pages = [(page, crawl, *_columns_of(entry)) for entry, page in batch]
            self.executemany(self._insert_page, pages)
            lines = [(page, _encode_row(entry.row)) for entry, page in batch]
            self.executemany("INSERT INTO lines VALUES (?, ?)", lines)

    def load(self, path: Path, crawl: int = 0) -> None:
        """Add the pages of a ``pages.jsonl``, whichever version wrote it."""
        self.add_pages((Entry(row, url_key(row.url)) for row in read_lines(path, Row)), crawl)

    def replace_row(self, page: int, row: Row) -> None:
        self.execute("UPDATE lines SET line = ? WHERE id = ?", (_encode_row(row), page))

    def add_findings(self, page: int, findings: Iterable[PageFinding]) -> None:
        for finding in findings:
            code, url = finding.code, finding.url
            lot = xxh3_64_intdigest(url.encode()) >> 1  # an integer of SQLite has 63 bits
            columns = (page, code, KINDS[code].severity, url, finding.detail, finding.target, lot)
            self.execute(
                "INSERT INTO findings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, ?)",
                (*columns, _encode_finding(finding)),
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

    def findings(self, where: str, *values: object) -> Iterator[PageFinding]:
        """``where`` may end in an order and a limit."""
        found = self.column(f"SELECT whole FROM findings WHERE {where}", *values)
        return map(_decode_finding, found)

    def finding_totals(self) -> dict[str, int]:
        query = "SELECT code, count(*) FROM findings GROUP BY code ORDER BY 2 DESC, min(id)"
        return dict(self.execute(query))


@contextmanager
def temporary_database() -> Iterator[Database]:
    try:
        with closing(sqlite3.connect("")) as connection:  # its file is deleted on close
            yield Database(connection)
    except sqlite3.OperationalError as error:
        raise CanonbotError(f"Cannot use a temporary file ({error}). Check TMPDIR.") from error


def _columns_of(entry: Entry) -> tuple[object, ...]:
    """In the order of the table. sqlite3 binds an int several times as fast as a bool."""
    row = entry.row
    return (
        *(row.url, entry.key, split(entry.key)[0], row.status or 0, row.reason),
        *(row.chain_end or "", row.group, int(row.duplicate)),
        row.outcome,
        int(bool(row.strategies)),
        int(row.fetched_by == "spider"),
        int(bool(row.finding_details)),
        int(row.kept is not None),
        url_key(row.same_as or ""),
        " ".join([declaration.source for declaration in row.declarations]),
        *(_of_evidence(row.evidence) if row.evidence else ("", "", 0)),
        *(entry.target, entry.vote, int(entry.self_declared), int(entry.kept_on_trust)),
        *(int(entry.is_regional), int(entry.is_document), entry.address),
        *map(row.strategies.get, STRATEGIES, repeat("")),
    )


def _of_evidence(evidence: Evidence) -> tuple[str, str, int]:
    shown = evidence.shown
    is_refused = evidence.remediable is evidence.refused
    return shown.relation if shown else "", evidence.remedy, int(is_refused)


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
