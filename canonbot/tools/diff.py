"""``canonbot diff``: the findings that are new or fixed between two output folders.

A finding is its code and the pages that it involves. It is in both crawls if they have the code on
one page in common, so it does not count as new when a group gets another representative.
"""

import re
from argparse import Namespace
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path

from canonbot.core.chains import REMOVED, UNFETCHED
from canonbot.core.findings import KINDS, Finding
from canonbot.core.pages import MIN_ADDRESSES
from canonbot.core.urls import split, url_key
from canonbot.errors import CanonbotError
from canonbot.output import last_stats
from canonbot.reports.database import Database, Row, read_lines, temporary_database
from canonbot.reports.text import printable
from canonbot.reports.todo import TodoList
from canonbot.tools.terminal import status_of

_OLD, _NEW = 0, 1
_PORT = re.compile(r":\d+$")
_NAMED_URL = re.compile(r"https?://\S*[^\s,;]")
_NEEDS_TARGET = ("target-", "chain", "loop")
_NEEDS_LINKS = ("link-", "sitemap-")
_TITLES = {"new": "New", "fixed": "Fixed", "not checked": "Not checked by the new crawl"}

# A page that redirects or is gone has lost its findings. One that failed may still have them.
_WAS_REACHED = f"""
(status IN {REMOVED} OR reason NOT IN ('no-page', 'skipped'))
AND id NOT IN (SELECT page FROM findings WHERE code = 'page-unreadable')
"""
_BY_SIZE = f"""
SELECT origin FROM pages WHERE crawl = ? AND {_WAS_REACHED} GROUP BY 1 ORDER BY count(*) DESC, 1
"""
# ``moves`` gives an origin of the old crawl the name that it has in the new one.
_MOVES = "CREATE TABLE moves (crawl, origin, renamed, PRIMARY KEY (crawl, origin))"
_COMPARE = f"""
CREATE TABLE places (id INTEGER PRIMARY KEY, crawl, site, path, is_reached, has_failed, has_target);
INSERT INTO places SELECT id, crawl, coalesce(renamed, origin), substr(key, length(origin) + 1),
    {_WAS_REACHED}, reason = 'no-page', chain_end IS NOT '{UNFETCHED}'
FROM pages LEFT JOIN moves USING (crawl, origin);
CREATE INDEX place_path ON places (crawl, path, site);
CREATE INDEX page_group ON pages (crawl, grp);
CREATE INDEX page_url ON pages (crawl, url);

-- A finding involves its own page. One on a group involves each page of the group, and
-- near-duplicate, which stands on whichever came later, also involves the page in its detail.
CREATE TABLE involved AS
SELECT rowid AS finding, code, page FROM findings
UNION ALL SELECT f.rowid, code, p.id FROM findings f CROSS JOIN pages own ON own.id = page
    CROSS JOIN pages p ON (p.crawl, p.grp) = (own.crawl, own.grp)
    WHERE code GLOB 'group-*' AND p.reason NOT IN ('redirect', 'skipped')
UNION ALL SELECT f.rowid, code, p.id FROM findings f CROSS JOIN pages own ON own.id = page
    CROSS JOIN pages p ON (p.crawl, p.url) = (own.crawl, detail) WHERE code = 'near-duplicate';
CREATE INDEX involved_page ON involved (page, code);
CREATE INDEX involved_finding ON involved (finding);

UPDATE findings SET section = (
    SELECT CASE crawl WHEN {_NEW} THEN 'new' ELSE 'fixed' END FROM places WHERE id = page)
WHERE rowid NOT IN (
    SELECT i.finding FROM involved i CROSS JOIN places here ON here.id = i.page
    CROSS JOIN places there
        ON (there.crawl, there.path, there.site) = (1 - here.crawl, here.path, here.site)
    CROSS JOIN involved o ON (o.page, o.code) = (there.id, i.code));
"""
_LOST_FINDINGS = "SELECT rowid, code, detail FROM findings WHERE section = 'fixed' ORDER BY rowid"
_MISSED_PAGES = f"""
SELECT count(*) FROM involved CROSS JOIN places old ON old.id = page WHERE finding = ?
AND NOT EXISTS (SELECT 1 FROM places WHERE (crawl, path, site) = ({_NEW}, old.path, old.site)
    AND is_reached AND has_target >= ?)
"""
_HAS_FAILED = f"""
SELECT count(*) FROM places WHERE crawl = {_NEW} AND path = ? AND has_failed AND is_reached IS NOT 1
"""
_UNCHANGED = f"""
SELECT count(*) FROM findings CROSS JOIN places ON id = page WHERE crawl = {_NEW} AND section = ''
"""


def diff(args: Namespace) -> int:
    old, new = last_stats(args.old), last_stats(args.new)
    with temporary_database() as db:
        _load(db, _OLD, args.old / "pages.jsonl")
        _load(db, _NEW, args.new / "pages.jsonl")
        before, after = list(db.column(_BY_SIZE, _OLD)), list(db.column(_BY_SIZE, _NEW))
        if not after:
            raise CanonbotError(
                f"The crawl in {args.new} reached no page, so nothing can be compared."
            )
        # A challenge or a login with status 200 is one page, and leads nowhere.
        if args.fail_on and new.get("pages") == 1 and old.get("pages", 0) >= MIN_ADDRESSES:
            raise CanonbotError(
                f"The crawl in {args.new} got no further than its first page, so it cannot pass. "
                "Look for a challenge or a login there."
            )
        db.execute(_MOVES)
        db.executemany(f"INSERT INTO moves VALUES ({_OLD}, ?, ?)", _moves(before, after).items())
        db.executescript(_COMPARE)
        _mark_unchecked(db, new.get("saw_links", True))
        lines: list[str] = []
        totals = []
        for section in _TITLES:
            lines += _describe(db, section)
            totals.append(f"{sum(db.finding_totals(section).values()):,} {section}")
        totals.append(f"{db.value(_UNCHANGED):,} unchanged")
        status = status_of(db.finding_totals("new"), args.fail_on)
    if old.get("partial"):
        lines.append("The old crawl is partial: a new finding may be on a page that it missed.")
    if new.get("partial"):
        lines.append("The new crawl is partial: the pages that it missed may have new findings.")
    if not old.get("saw_links", True) and new.get("saw_links", True):
        lines.append(
            "The old crawl did not check links and sitemaps, so all such findings are new."
        )
    print("\n".join(map(printable, [*lines, f"Findings: {', '.join(totals)}."])))
    return status


def _load(db: Database, crawl: int, path: Path) -> None:
    for row in read_lines(path, Row):
        if unknown := row.finding_details.keys() - KINDS.keys():
            raise CanonbotError(
                f"{path} has the unknown finding {min(unknown)}. "
                "Use the version of canonbot that wrote it, or a later one."
            )
        key = url_key(row.url)
        place = {"crawl": crawl, "url": row.url, "key": key, "origin": split(key)[0]}
        answer = {"status": row.status, "reason": row.reason, "chain_end": row.chain_end}
        page = db.insert("pages", {**place, **answer, "grp": row.group})
        db.add_findings(page, starmap(Finding, row.finding_details.items()))


def _moves(before: list[str], after: list[str]) -> dict[str, str]:
    """Pair the largest origins, unless both crawls have both; and those that only changed port.

    >>> _moves(["http://a", "https://b:81", "http://c"], ["http://z", "https://b:82", "http://c"])
    {'http://a': 'http://z', 'https://b:81': 'https://b:82'}
    """
    old, new = set(before), set(after)
    added = {_PORT.sub("", origin): origin for origin in sorted(new - old)}
    moves = {origin: added.pop(_PORT.sub("", origin), origin) for origin in sorted(old - new)}
    if before and not {before[0], after[0]} <= old & new:
        moves[before[0]] = after[0]
    return moves


def _mark_unchecked(db: Database, saw_links: bool) -> None:
    """A finding is fixed only if the new crawl read its pages, and failed on none that it names."""
    for finding, code, detail in db.execute(_LOST_FINDINGS):
        named = map(url_key, _NAMED_URL.findall(detail))
        if (
            (code.startswith(_NEEDS_LINKS) and not saw_links)
            or db.value(_MISSED_PAGES, finding, code.startswith(_NEEDS_TARGET))
            or any(db.value(_HAS_FAILED, key.removeprefix(split(key)[0])) for key in named)
        ):
            db.execute("UPDATE findings SET section = 'not checked' WHERE rowid = ?", [finding])


def _describe(db: Database, section: str) -> Iterator[str]:
    tasks = TodoList(db, section).tasks
    if tasks:
        yield f"{_TITLES[section]}:"
    for task in tasks:
        yield f"  {task.kind.severity} {task.code}: {task.headline}"
        if section == "new":
            yield f"    {task.kind.cause} Fix: {task.kind.fix}"
        for _, url, detail in task.examples(db):
            yield f"    {url}  {detail}".rstrip()
