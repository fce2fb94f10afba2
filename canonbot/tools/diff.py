"""``canonbot diff``: the findings that are new or fixed between two output folders.

A finding is its code and the pages that it involves. It is in both crawls if they have the code on
one page in common, so it does not count as new when a group gets another representative.
"""

import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from canonbot.core.chains import REMOVED, UNFETCHED
from canonbot.core.findings import KINDS, is_as_severe
from canonbot.core.urls import split, url_key
from canonbot.errors import CanonbotError
from canonbot.output import last_stats
from canonbot.reports.database import Database, temporary_database
from canonbot.reports.page_findings import PageFinding
from canonbot.reports.text import printable
from canonbot.reports.todo.planner import plan_tasks
from canonbot.reports.todo.tasks import TodoTask
from canonbot.tools.terminal import EXIT_FINDINGS

_OLD, _NEW = 0, 1
_PORT = re.compile(r":\d+$")
_NAMED_URL = re.compile(r"https?://\S*[^\s,;]")
_NEEDS_TARGET = ("target-", "chain", "loop")
_NEEDS_LINKS = ("link-", "sitemap-")

# The table ``origins`` gives an origin of the old crawl the name that it has in the new one.
_PLACES = """
CREATE INDEX page_group ON pages (crawl, grp);
CREATE TABLE origins (crawl, origin, renamed, PRIMARY KEY (crawl, origin));
CREATE VIEW places AS SELECT *, coalesce(renamed, origin) AS site,
    substr(key, length(origin) + 1) AS path FROM pages LEFT JOIN origins USING (crawl, origin);
"""
# A page that redirects or is gone has lost its findings. One that failed may still have them.
_WAS_REACHED = f"""
outcome != 'unread' AND (status IN {REMOVED} OR reason NOT IN ('no-page', 'skipped'))
"""
_BY_SIZE = f"""
SELECT origin FROM pages WHERE crawl = ? AND {_WAS_REACHED} GROUP BY 1 ORDER BY count(*) DESC, 1
"""
_COMPARE = f"""
CREATE INDEX page_url ON pages (crawl, url);
CREATE TABLE reached AS SELECT crawl, site, path, chain_end != '{UNFETCHED}' AS has_target
FROM places WHERE {_WAS_REACHED};
CREATE INDEX reached_place ON reached (crawl, path, site);
CREATE TABLE failed AS SELECT crawl, path FROM places
WHERE reason = 'no-page' AND NOT ({_WAS_REACHED});
CREATE INDEX failed_path ON failed (crawl, path);

-- A finding involves its own page. One on a group involves each page of the group, and
-- near-duplicate, which stands on whichever came later, also involves the page in its detail.
CREATE TABLE involved (finding INTEGER, crawl, code, site, path);
INSERT INTO involved SELECT f.id, p.crawl, code, site, path
FROM findings f CROSS JOIN places p ON p.id = page;
INSERT INTO involved SELECT f.id, p.crawl, code, site, path
FROM findings f CROSS JOIN pages own ON own.id = page
CROSS JOIN places p ON (p.crawl, p.grp) = (own.crawl, own.grp)
WHERE code GLOB 'group-*' AND p.reason NOT IN ('redirect', 'skipped');
INSERT INTO involved SELECT f.id, p.crawl, code, site, path
FROM findings f CROSS JOIN pages own ON own.id = page
CROSS JOIN places p ON (p.crawl, p.url) = (own.crawl, detail) WHERE code = 'near-duplicate';
CREATE INDEX involved_place ON involved (crawl, code, path, site);
CREATE INDEX involved_finding ON involved (finding);
"""
_ONLY_IN = """
SELECT f.id, code, f.url, detail FROM findings f CROSS JOIN pages ON pages.id = page
WHERE crawl = ?1 AND NOT EXISTS (
    SELECT 1 FROM involved i CROSS JOIN involved o WHERE i.finding = f.id
    AND (o.crawl, o.code, o.path, o.site) = (1 - ?1, i.code, i.path, i.site))
"""
_MISSED_PAGES = f"""
SELECT count(*) FROM involved i WHERE finding = ? AND NOT EXISTS (
    SELECT 1 FROM reached r WHERE (r.crawl, r.path, r.site) = ({_NEW}, i.path, i.site)
    AND has_target >= ?)
"""
_HAS_FAILED = f"SELECT count(*) FROM failed WHERE crawl = {_NEW} AND path = ?"
_TOTAL = f"SELECT count(*) FROM findings JOIN pages ON pages.id = page WHERE crawl = {_NEW}"


class FindingsDiff(NamedTuple):
    new: list[TodoTask]
    fixed: list[TodoTask]
    unchecked: list[TodoTask]
    """In the old crawl, on pages that the new one did not reach."""
    unchanged: int


def diff_findings(old: Path, new: Path) -> FindingsDiff:
    with ExitStack() as stack:
        db, added, fixed, unchecked = (stack.enter_context(temporary_database()) for _ in range(4))
        db.executescript(_PLACES)
        _load(db, _OLD, old / "pages.jsonl")
        _load(db, _NEW, new / "pages.jsonl")
        _align_origins(db, new)
        db.executescript(_COMPARE)
        for _, *finding in db.execute(_ONLY_IN, [_NEW]):
            added.add_findings(0, [PageFinding(*finding)])
        has_links = saw_links(new)
        for number, code, url, detail in db.execute(_ONLY_IN, [_OLD]):
            lacks_links = code.startswith(_NEEDS_LINKS) and not has_links
            is_unchecked = lacks_links or _was_missed(db, number, code, detail)
            (unchecked if is_unchecked else fixed).add_findings(0, [PageFinding(code, url, detail)])
        unchanged = db.value(_TOTAL) - sum(added.finding_totals().values())
        return FindingsDiff(plan_tasks(added), plan_tasks(fixed), plan_tasks(unchecked), unchanged)


def saw_links(folder: Path) -> bool:
    return bool(last_stats(folder).get("saw_links", True))


def _load(db: Database, crawl: int, path: Path) -> None:
    db.load(path, crawl)
    for page in db.column("SELECT id FROM pages WHERE crawl = ? AND has_findings", crawl):
        row = db.row(page)
        for code, detail in row.finding_details.items():
            if code not in KINDS:
                raise CanonbotError(
                    f"{path} has the unknown finding {code}. "
                    "Use the version of canonbot that wrote it, or a later one."
                )
            db.add_findings(page, [PageFinding(code, row.url, detail)])


def _was_missed(db: Database, finding: int, code: str, detail: str) -> bool:
    """Whether the new crawl lacks a page that the finding involves, or failed on one it names."""
    if db.value(_MISSED_PAGES, finding, code.startswith(_NEEDS_TARGET)):
        return True
    named = map(url_key, _NAMED_URL.findall(detail))
    return any(db.value(_HAS_FAILED, key.removeprefix(split(key)[0])) for key in named)


def _align_origins(db: Database, new: Path) -> None:
    """Rename the old crawl's origins to those that serve the same site in the new one."""
    before, after = list(db.column(_BY_SIZE, _OLD)), list(db.column(_BY_SIZE, _NEW))
    if not after:
        raise CanonbotError(f"The crawl in {new} reached no page, so there is nothing to compare.")
    db.executemany(f"INSERT INTO origins VALUES ({_OLD}, ?, ?)", _moves(before, after).items())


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
