"""``report.html``: one file that needs no network. A list that is cut short gives its total."""

import json
import re
import time
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2

from canonbot.core import chains
from canonbot.core.compare.diffs import common_start
from canonbot.core.compare.pagediff import DIFFERENT, NEAR, SAME, SUBSET, SUPERSET
from canonbot.core.findings import SEVERITIES
from canonbot.core.urls import site_of, split
from canonbot.reports.database import FILE_ORDER, Database
from canonbot.reports.links import LINK_CODES, linking_pages
from canonbot.reports.page_findings import PageFinding
from canonbot.reports.reasons import REASONS
from canonbot.reports.redaction import without_secrets
from canonbot.reports.rows import Row
from canonbot.reports.summary import by_severity
from canonbot.reports.text import plural, printable
from canonbot.reports.todo.tasks import TodoTask, by_code
from canonbot.stores.records import CHANGES, ChangeRow, Doubt
from canonbot.stores.state import State

MAX_GROUPS = 1_000
MAX_MEMBERS = 20
MAX_PER_SEVERITY = 3_000
MAX_CHANGES = 1_000
MAX_CHAINS = 100
MAX_PER_RELATION = 50
MAX_LEARNED = 500

_MAX_SITES = 1_000
_MAX_URL = 300
_MAX_LINKING = 3
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_CHAIN_BADGES = {
    chains.RESOLVED: "kept",
    **dict.fromkeys((chains.LOOP, chains.DEAD, chains.TOO_LONG), "error"),
}
_FIRST_OF_ITS_CONTENT = ("distinct", "near-duplicate", "declaration-refused")
_WHY_MERGED = {
    "content": "It has the same content.",
    "content-but-for-noise": "It is the same, but for what varies by itself.",
}
_RELATIONS = {
    SAME: "Only what does not count differs from",
    NEAR: "Nearly the same as",
    SUPERSET: "All of it, and more, is on",
    SUBSET: "It holds all of, and more than,",
    DIFFERENT: "Unlike its rel=canonical,",
}

_IS_DRAWN = """id IN (SELECT page FROM findings
    WHERE code IN ('loop', 'chain', 'chain-too-long', 'target-dead', 'target-redirects'))"""
_ORIGINS = """
SELECT origin, count(*) FROM pages WHERE by_spider AND status GROUP BY 1 ORDER BY 2 DESC LIMIT ?
"""
_LARGEST_GROUPS = "SELECT grp, urls FROM groups ORDER BY urls DESC, grp DESC LIMIT ?"
_LAST_SHOWN = "SELECT max(id) FROM (SELECT id FROM findings WHERE severity = ? ORDER BY id LIMIT ?)"
# What ``report.js`` searches: the outcome, the status, the number of findings and the URL.
_URL_LINES = f"""
SELECT CASE WHEN is_duplicate THEN 'merged' ELSE outcome END || ' ' || status || ' '
    || (SELECT count(*) FROM findings WHERE page = pages.id) || ' ' || url
FROM pages ORDER BY {FILE_ORDER}
"""


class _ShownMember(NamedTuple):
    url: str
    title: str
    why: str


async def render_report(
    db: Database,
    state: State,
    stats: Mapping[str, Any],
    rules: list[dict[str, Any]],
    tasks: list[TodoTask],
) -> Iterator[str]:
    """The file in pieces, since it names every URL."""
    changes, change_totals = await _first_changes(state)
    script = _read("report.js")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    sites: Counter[str] = Counter()
    for origin, pages in db.execute(_ORIGINS, [_MAX_SITES]):
        sites[site_of(origin)] += pages
    last_shown = {name: db.value(_LAST_SHOWN, name, MAX_PER_SEVERITY) for name in SEVERITIES}
    return _template().generate(
        style=_read("report.css"),
        script=script,
        policy=f"{_POLICY}; script-src 'sha256-{script_hash}'",
        stats=stats,
        seen={
            "groups": db.value("SELECT count(*) FROM groups"),
            "chains": db.count_pages(_IS_DRAWN),
            "comparisons": db.count_pages("relation != ''"),
        },
        site=max(sorted(sites), key=sites.__getitem__, default=stats["spider"]),
        has_other_sites=len(sites) > 1,
        date=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(stats["started_at"])),
        causes=by_code(tasks),
        pages_of=lambda task: _pages_of(db, task, last_shown[task.kind.severity]),
        lists_changes=state.run.lists_changes or bool(changes),
        changes=list(map(ChangeRow.as_dict, changes)),
        change_totals=change_totals,
        change_kinds=CHANGES,
        doubts=await _first_doubts(state),
        urls=db.column(_URL_LINES),
        link_codes=LINK_CODES,
        relations=_RELATIONS,
        severities=SEVERITIES[::-1],
        totals=by_severity(stats["findings"]),
        groups=_largest_groups(db),
        chains=list(db.rows(_IS_DRAWN, most=MAX_CHAINS)),
        badges=_CHAIN_BADGES,
        chain_labels=_chain_labels,
        comparisons=_compared_rows(db),
        split_at_change=_split_at_change,
        noise=[(site, rule) for site, found in stats["noise"].items() for rule in found],
        rules=[(r["says"], r["status"], r["evidence"].get("pairs", "")) for r in rules],
        MAX_LEARNED=MAX_LEARNED,
        MAX_PER_SEVERITY=MAX_PER_SEVERITY,
    )


def _pages_of(db: Database, task: TodoTask, last_shown: int) -> list[PageFinding]:
    """``last_shown`` is the id of a finding. Past it, a task still has its examples."""
    shown = db.findings("code = ? AND task = ? AND id <= ?", task.code, task.number, last_shown)
    pages = {finding.url: finding for finding in (*shown, *task.examples[:3])}.values()
    if task.code in LINK_CODES:  # ``links`` also has the pages that link through a redirect
        for page in pages:
            page.linked_from, page.links = linking_pages(db, page.code, page.url, _MAX_LINKING)
    return sorted(pages, key=lambda finding: (len(finding.url), finding.url))


def _largest_groups(db: Database) -> list[tuple[int, list[_ShownMember]]]:
    groups = []
    for group, size in db.execute(_LARGEST_GROUPS, [MAX_GROUPS]):
        rows = db.rows("grp = ?", group, most=MAX_MEMBERS)
        groups.append((size, [_ShownMember(r.url, r.title, _why_in_its_group(r)) for r in rows]))
    return sorted(groups, key=lambda group: (-group[0], group[1][0].url))


def _compared_rows(db: Database) -> list[Row]:
    rows: list[Row] = []
    for relation in (NEAR, SUPERSET, SUBSET, DIFFERENT, SAME):
        alike = db.rows("relation != '' AND relation = ?", relation, most=MAX_PER_RELATION)
        rows += sorted(alike, key=lambda row: row.url)
    return rows


async def _first_changes(state: State) -> tuple[list[ChangeRow], Counter[str]]:
    """The first changes, and how many there are of each kind."""
    first: list[ChangeRow] = []
    totals: Counter[str] = Counter()
    async for batch in state.changes.batches():
        first += [row for _, row in batch[: MAX_CHANGES - len(first)]]
        totals.update(row.change for _, row in batch)
    return first, totals


async def _first_doubts(state: State) -> list[Doubt]:
    first: list[Doubt] = []
    async for batch in state.doubts.batches():
        first += [doubt for _, doubt in batch[: MAX_CHANGES - len(first)]]
    return first


def _why_in_its_group(row: Row) -> str:
    if not row.duplicate:
        return "It is the main URL of this page."
    reason = "content" if row.reason in _FIRST_OF_ITS_CONTENT else row.reason
    why = REASONS.get(reason, f"The chosen strategy gives the reason “{reason}”.")
    return _WHY_MERGED.get(reason, why)


@cache
def _template() -> jinja2.Template:
    """Compiling it takes as long as a small crawl."""
    environment = jinja2.Environment(
        autoescape=True, finalize=_finalize, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(commas="{:,}".format, plural=plural, text=_as_text, cut=_cut)
    return environment.from_string(re.sub(r"\n *", "", _read("report.html.jinja")))


def _as_text(value: object) -> str:
    is_text = isinstance(value, str | None)
    return str(value or "") if is_text else json.dumps(value, ensure_ascii=False)


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _finalize(value: object) -> object:
    """Markup is left as it is: a macro's output, the style and the script."""
    return value if hasattr(value, "__html__") else _shown(str(value))


@lru_cache(maxsize=256)  # the findings of one task repeat most of their texts
def _shown(text: str) -> str:
    """Every text passes through here. One that is to be cut does so first, with its URLs whole."""
    return printable(without_secrets(text))


def _cut(text: str) -> str:
    shown = _shown(text)
    return shown[:_MAX_URL] + "…" if len(shown) > _MAX_URL else shown


def _chain_labels(row: Row) -> tuple[list[str], list[str]]:
    """The URLs before any loop, and those in it. The page's own origin is left off."""
    origin = split(row.url)[0]
    labels = [url[len(origin) :] if url.startswith(f"{origin}/") else url for url in row.chain]
    if row.chain_end != chains.LOOP:
        return labels, []
    *visited, repeated = labels
    start = visited.index(repeated) if repeated in visited else 0
    return visited[:start], visited[start:]


def _split_at_change(this: str, other: str) -> list[tuple[str, str, str]]:
    """
    >>> _split_at_change("$19.99", "$21.99")
    [('$', '19', '.99'), ('$', '21', '.99')]
    """
    this, other = _shown(this), _shown(other)
    start = common_start(this, other)
    tail = common_start(this[start:][::-1], other[start:][::-1])
    ends = ((text, len(text) - tail) for text in (this, other))
    return [(text[:start], text[start:end], text[end:]) for text, end in ends]
