"""``report.html``: one file that needs no network. A list that is cut short gives its total."""

import json
import re
import time
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from canonbot.core import chains
from canonbot.core.compare.diffs import common_start
from canonbot.core.compare.pagediff import DIFFERENT, NEAR, SAME, SUBSET, SUPERSET, Difference
from canonbot.core.findings import SEVERITIES, by_severity
from canonbot.core.urls import site_of, split
from canonbot.output import Drafts
from canonbot.reports.checks import LINK_CODES
from canonbot.reports.database import FILE_ORDER, Database, Row
from canonbot.reports.grouping import MENDED_BY_DECLARING
from canonbot.reports.text import REASONS, plural, printable, without_secrets
from canonbot.reports.todo import TodoTask, by_code, difference_behind
from canonbot.stores.records import CHANGES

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
_MAX_COPIES = 5
_MIN_EXAMPLES = 3
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_CHAIN_BADGES = {
    chains.RESOLVED: "kept",
    **dict.fromkeys((chains.LOOP, chains.DEAD, chains.TOO_LONG), "error"),
}
_WHY_MERGED = {
    **REASONS,
    **dict.fromkeys(
        ("content", "distinct", "near-duplicate", "declaration-refused"), "It has the same content."
    ),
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
_COPIES = (
    "SELECT url FROM pages WHERE grp = ? AND is_duplicate = 1 AND is_page ORDER BY url LIMIT ?"
)
_LINKING = "SELECT DISTINCT page FROM links WHERE code = ? AND url = ?"
# What ``report.js`` searches: the outcome, the status, the number of findings and the URL.
_URL_LINES = f"""
SELECT CASE WHEN is_duplicate THEN 'merged' ELSE outcome END || ' ' || status || ' '
    || (SELECT count(*) FROM findings WHERE page = pages.id) || ' ' || url
FROM pages ORDER BY {FILE_ORDER}
"""
_BANNER = (
    '<p id="failed-run" role="alert"><em class="badge error">error</em> '
    "<b>The latest run failed: on {date} it reached no page.</b> "
    "This report is from an earlier run, and may no longer be true.</p>"
)
# The start of the header, with the banner of an earlier failure if there is one.
_BANNER_PLACE = re.compile(r'<header>(<p id="failed-run".*?</p>)?')


class _ShownMember(NamedTuple):
    url: str
    title: str
    why: str


class _ShownFinding(NamedTuple):
    code: str
    row: Row
    detail: str
    difference: Difference | None
    replaced: list[str]
    """The lines that the page has now, in place of those to paste."""
    paste: list[str]
    copies: list[str]
    """For a finding on a group, a few of its other pages."""


def render_report(
    db: Database,
    stats: Mapping[str, Any],
    rules: list[dict[str, Any]],
    tasks: list[TodoTask],
    lists_changes: bool,
) -> Iterator[str]:
    """The file in pieces, since it names every URL."""
    db.execute("CREATE INDEX page_relation ON pages (relation) WHERE relation NOTNULL")
    script = _read("report.js")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    sites: Counter[str] = Counter()
    for origin, pages in db.execute(_ORIGINS, [_MAX_SITES]):
        sites[site_of(origin)] += pages
    return _template().generate(
        style=_read("report.css"),
        script=script,
        policy=f"{_POLICY}; script-src 'sha256-{script_hash}'",
        stats=stats,
        seen={
            "groups": db.value("SELECT count(*) FROM groups"),
            "chains": db.count_pages(_IS_DRAWN),
            "comparisons": db.count_pages("relation NOTNULL"),
        },
        site=max(sorted(sites), key=sites.__getitem__, default=stats["spider"]),
        has_other_sites=len(sites) > 1,
        date=_date(stats["started_at"]),
        causes=by_code(tasks),
        pages_of=partial(_pages_of, db, dict.fromkeys(SEVERITIES, MAX_PER_SEVERITY)),
        finding=partial(_shown_finding, db),
        lists_changes=lists_changes,
        changes=_first_lines(db, "changes"),
        change_totals=Counter(dict(db.execute("SELECT change, count(*) FROM changes GROUP BY 1"))),
        change_kinds=CHANGES,
        doubts=_first_lines(db, "doubts"),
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


def mark_as_failed(folder: Path, drafts: Drafts, started_at: float) -> None:
    """Say in an older report that the latest run failed. That report's state may be gone."""
    with suppress(FileNotFoundError):
        report = (folder / "report.html").read_text("utf-8", "replace")
        header = "<header>" + _BANNER.format(date=_date(started_at))
        drafts.open("report.html").write(_BANNER_PLACE.sub(header, report, count=1))


def _date(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment))


def _pages_of(db: Database, room: dict[str, int], task: TodoTask) -> list[int]:
    """Their ids. ``room`` is how many more of each severity may be shown; then a task has a few."""
    examples = task.examples(db, max(room[task.kind.severity], _MIN_EXAMPLES))
    room[task.kind.severity] -= len(examples)
    return [page for page, _, _ in examples]


def _shown_finding(db: Database, code: str, page: int) -> _ShownFinding:
    row = db.row(page)
    if code in LINK_CODES:  # ``links`` also has the pages that link through a redirect
        first = db.column(f"{_LINKING} ORDER BY page LIMIT ?", code, row.url, _MAX_LINKING)
        row.linked_from = list(first)
        row.links = db.value(f"SELECT count(*) FROM ({_LINKING})", code, row.url)
    return _ShownFinding(
        code,
        row,
        row.finding_details[code],
        difference_behind(row, code),
        replaced=row.tags if code.startswith((*MENDED_BY_DECLARING, "target-")) else [],
        paste=row.paste.get(code, []),
        copies=list(db.column(_COPIES, row.group, _MAX_COPIES))
        if code.startswith("group-")
        else [],
    )


def _largest_groups(db: Database) -> list[tuple[int, list[_ShownMember]]]:
    groups = []
    for group, size in db.execute(_LARGEST_GROUPS, [MAX_GROUPS]):
        rows = db.rows("grp = ?", group, most=MAX_MEMBERS)
        groups.append((size, [_ShownMember(r.url, r.title, _why_in_its_group(r)) for r in rows]))
    return sorted(groups, key=lambda group: (-group[0], group[1][0].url))


def _why_in_its_group(row: Row) -> str:
    if not row.duplicate:
        return "It is the main URL of this page."
    return _WHY_MERGED.get(row.reason, f"The chosen strategy gives the reason “{row.reason}”.")


def _compared_rows(db: Database) -> list[Row]:
    rows: list[Row] = []
    for relation in (NEAR, SUPERSET, SUBSET, DIFFERENT, SAME):
        alike = db.rows("relation = ?", relation, most=MAX_PER_RELATION)
        rows += sorted(alike, key=lambda row: row.url)
    return rows


def _first_lines(db: Database, table: str) -> list[dict[str, Any]]:
    return [
        json.loads(line) for line in db.column(f"SELECT line FROM {table} LIMIT ?", MAX_CHANGES)
    ]


@cache
def _template() -> jinja2.Template:
    """Compiling it takes as long as a small crawl."""
    environment = jinja2.Environment(
        autoescape=True, finalize=_finalize, undefined=jinja2.StrictUndefined, optimized=False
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
    ending = this[len(this) - tail :]
    return [(text[:start], text[start:].removesuffix(ending), ending) for text in (this, other)]
