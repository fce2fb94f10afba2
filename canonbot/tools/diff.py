"""The findings that are new or fixed between two output folders, compared on disk.

A finding is its code and the pages that it involves. It is in both crawls if they have the code on
one page in common, so it does not count as new when a group gets another representative.
"""

import re
import sqlite3
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from canonbot.core import chains
from canonbot.core.chains import REMOVED
from canonbot.core.findings import KINDS, is_as_severe
from canonbot.core.urls import split, url_key
from canonbot.errors import CanonbotError
from canonbot.output import last_stats
from canonbot.reports.rows import read_rows
from canonbot.reports.text import printable
from canonbot.reports.todo.planner import TodoPlanner
from canonbot.reports.todo.tasks import PageFinding, TodoTask
from canonbot.tools.terminal import EXIT_FINDINGS

_OLD, _NEW = 0, 1
_PORT = re.compile(r":\d+$")
_NAMED_URL = re.compile(r"https?://\S*[^\s,;]")
_NEEDS_TARGET = ("target-", "chain", "loop")
_NEEDS_LINKS = ("link-", "sitemap-")
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE reached (crawl, origin, path, has_target);
CREATE TABLE failed (crawl, path, PRIMARY KEY (crawl, path) ON CONFLICT IGNORE);
CREATE TABLE findings (id INTEGER PRIMARY KEY, crawl, code, url, detail, needs_target);
CREATE TABLE involved (finding INTEGER, crawl, code, origin, path);
"""
_INDEXES = """
CREATE INDEX reached_page ON reached (crawl, path, origin);
CREATE INDEX involved_page ON involved (crawl, code, path, origin);
CREATE INDEX involved_finding ON involved (finding);
"""
_HAS_FAILED = "SELECT 1 FROM failed WHERE (crawl, path) = (?, ?)"
# The findings of one crawl that the other lacks, and whether the other missed one of their pages.
_ONLY_IN = """
SELECT code, url, detail, EXISTS (
    SELECT 1 FROM involved i WHERE i.finding = f.id AND NOT EXISTS (
        SELECT 1 FROM reached r WHERE (r.crawl, r.path, r.origin) = (:other, i.path, i.origin)
        AND r.has_target >= f.needs_target))
FROM findings f WHERE crawl != :other AND NOT EXISTS (
    SELECT 1 FROM involved i CROSS JOIN involved o WHERE i.finding = f.id
    AND (o.crawl, o.code, o.path, o.origin) = (:other, i.code, i.path, i.origin))
"""


class FindingsDiff(NamedTuple):
    new: list[TodoTask]
    fixed: list[TodoTask]
    unchecked: list[TodoTask]
    """In the old crawl, on pages that the new one did not reach."""
    unchanged: int


class _AuditedRow(Struct):
    """The fields of ``pages.jsonl`` that every version has written."""

    url: str
    status: int | None
    reason: str
    finding_details: dict[str, str]
    group: str | None = None
    chain_end: str | None = None

    @property
    def was_reached(self) -> bool:
        """A page that redirects or is gone has lost its findings; one that failed may have them."""
        if "page-unreadable" in self.finding_details:
            return False
        return self.status in REMOVED or self.reason not in ("no-page", "skipped")


def diff_findings(old: Path, new: Path) -> FindingsDiff:
    with closing(sqlite3.connect("")) as db:  # a temporary file, deleted on close
        db.executescript(_SCHEMA)
        _load(db, _OLD, old)
        _load(db, _NEW, new)
        _align_origins(db, new)
        db.executescript(_INDEXES)
        added = _tasks(db.execute(_ONLY_IN, {"other": _OLD}))
        fixed, unchecked = (
            _tasks(row for row in _only_in_old(db, saw_links(new)) if row[3] == missed)
            for missed in (False, True)
        )
        (total,) = db.execute("SELECT count(*) FROM findings WHERE crawl = ?", [_NEW]).fetchone()
    return FindingsDiff(added, fixed, unchecked, total - sum(task.pages for task in added))


def saw_links(folder: Path) -> bool:
    return bool(last_stats(folder).get("saw_links", True))


def _only_in_old(db: sqlite3.Connection, has_links: bool) -> Iterator[tuple[str, str, str, bool]]:
    """The last value says whether the new crawl was unable to check the finding."""
    for code, url, detail, missed in db.execute(_ONLY_IN, {"other": _NEW}):
        named = ((_NEW, _place(other)[1]) for other in _NAMED_URL.findall(detail))
        has_failed = any(db.execute(_HAS_FAILED, page).fetchone() for page in named)
        lacks_links = not has_links and code.startswith(_NEEDS_LINKS)
        yield code, url, detail, missed or has_failed or lacks_links


def _tasks(rows: Iterator[tuple[str, str, str, bool]]) -> list[TodoTask]:
    with closing(TodoPlanner()) as planner:
        for code, url, detail, _ in rows:
            planner.add_finding(PageFinding(code, url, detail))
        return planner.tasks()


def _load(db: sqlite3.Connection, crawl: int, folder: Path) -> None:
    def involve(finding: int | None, code: str, url: str) -> None:
        db.execute(
            "INSERT INTO involved VALUES (?, ?, ?, ?, ?)", (finding, crawl, code, *_place(url))
        )

    group = None
    on_group: list[tuple[int | None, str]] = []
    for row in _read(folder / "pages.jsonl"):
        if row.was_reached:
            has_target = row.chain_end != chains.UNFETCHED
            db.execute(
                "INSERT INTO reached VALUES (?, ?, ?, ?)", (crawl, *_place(row.url), has_target)
            )
        elif row.reason == "no-page":
            db.execute("INSERT INTO failed VALUES (?, ?)", (crawl, _place(row.url)[1]))
        if row.group != group:  # a group's rows are adjacent, and the first has its findings
            group, on_group = row.group, []
        for finding, code in on_group if row.reason not in ("redirect", "skipped") else ():
            involve(finding, code, row.url)
        for code, detail in row.finding_details.items():
            values = (crawl, code, row.url, detail, code.startswith(_NEEDS_TARGET))
            finding = db.execute(
                "INSERT INTO findings VALUES (NULL, ?, ?, ?, ?, ?)", values
            ).lastrowid
            involve(finding, code, row.url)
            if code.startswith("group-"):
                on_group.append((finding, code))
            elif code == "near-duplicate":  # it stands on whichever of the two came later
                involve(finding, code, detail)


def _place(url: str) -> tuple[str, str]:
    key = url_key(url)
    origin = split(key)[0]
    return origin, key[len(origin) :]


def _align_origins(db: sqlite3.Connection, new: Path) -> None:
    """Rename the old crawl's origins to those that serve the same site in the new one."""
    by_size = "SELECT origin FROM reached WHERE crawl = ? GROUP BY 1 ORDER BY count(*) DESC, 1"
    before, after = ([origin for (origin,) in db.execute(by_size, [c])] for c in (_OLD, _NEW))
    if not after:
        raise CanonbotError(f"The crawl in {new} reached no page, so there is nothing to compare.")
    moves = _moves(before, after)
    db.create_function("moved", 1, lambda origin: moves.get(origin, origin))
    for table in ("reached", "involved"):
        db.execute(f"UPDATE {table} SET origin = moved(origin) WHERE crawl = ?", [_OLD])


def _moves(before: list[str], after: list[str]) -> dict[str, str]:
    """Pair the largest origins, unless both crawls have both; and those that only changed port.

    >>> _moves(["http://a", "https://b:81", "http://c"], ["http://z", "https://b:82", "http://c"])
    {'https://b:81': 'https://b:82', 'http://a': 'http://z'}
    """
    shared = set(before) & set(after)
    added = {_PORT.sub("", origin): origin for origin in reversed(after) if origin not in shared}
    moves = {
        origin: added.pop(host)
        for origin in before
        if origin not in shared and (host := _PORT.sub("", origin)) in added
    }
    if before and not {before[0], after[0]} <= shared:
        moves[before[0]] = after[0]
    return moves


def _read(path: Path) -> Iterator[_AuditedRow]:
    for row, _ in read_rows(path, _AuditedRow):
        for code in row.finding_details:
            if code not in KINDS:
                raise CanonbotError(
                    f"{path} has the unknown finding {code}. "
                    "Use the version of canonbot that wrote it, or a later one."
                )
        yield row


def diff(args: Namespace) -> int:
    found = diff_findings(args.old, args.new)
    lines = [
        *_section("New", found.new, with_fix=True),
        *_section("Fixed", found.fixed),
        *_section("Not checked by the new crawl", found.unchecked),
    ]
    if last_stats(args.old).get("partial"):
        lines.append("The old crawl is partial: a new finding may be on a page that it missed.")
    if last_stats(args.new).get("partial"):
        lines.append("The new crawl is partial: the pages that it missed may have new findings.")
    if not saw_links(args.old) and saw_links(args.new):
        lines.append(
            "The old crawl did not check links and sitemaps, so all such findings are new."
        )
    new, fixed, unchecked = (sum(task.pages for task in tasks) for tasks in found[:3])
    lines.append(
        f"Findings: {new:,} new, {fixed:,} fixed, {unchecked:,} not checked, "
        f"{found.unchanged:,} unchanged."
    )
    print("\n".join(map(printable, lines)))
    fails = any(is_as_severe(task.kind.severity, args.fail_on) for task in found.new)
    return EXIT_FINDINGS if fails else 0


def _section(title: str, tasks: list[TodoTask], with_fix: bool = False) -> Iterator[str]:
    if not tasks:
        return
    yield f"{title}:"
    for task in tasks:
        yield f"  {task.kind.severity} {task.code}: {task.headline}"
        if with_fix:
            yield f"    {task.kind.cause} Fix: {task.kind.fix}"
        for example in task.examples:
            yield f"    {example.url}" + (f" ({example.detail})" if example.detail else "")
        if task.pages > len(task.examples):
            yield f"    and {task.pages - len(task.examples):,} more"
    yield ""
