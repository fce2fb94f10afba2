"""``report.html``: one file that needs no network. A list that is cut short gives its total."""

import heapq
import json
import re
import time
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import sha256
from importlib.resources import files
from operator import itemgetter
from typing import Any, NamedTuple

import jinja2
from msgspec import structs

from canonbot.core import chains
from canonbot.core.compare.diffs import common_start
from canonbot.core.compare.pagediff import DIFFERENT, NEAR, SAME, SUBSET, SUPERSET, Comparison
from canonbot.core.findings import SEVERITIES
from canonbot.core.urls import site_of, split
from canonbot.reports.grouping import Group
from canonbot.reports.links import LINK_CODES, LinksSheet
from canonbot.reports.reasons import REASONS
from canonbot.reports.redaction import without_secrets
from canonbot.reports.rows import Row
from canonbot.reports.summary import by_severity
from canonbot.reports.text import plural, printable
from canonbot.reports.todo.spool import ValueSpool
from canonbot.reports.todo.tasks import PageFinding, TodoTask, by_code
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
_DRAWN = {"loop", "chain", "chain-too-long", "target-dead", "target-redirects"}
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


class _ShownMember(NamedTuple):
    url: str
    title: str
    why: str


class HtmlReport:
    def __init__(self, links: LinksSheet) -> None:
        self._links = links
        self._urls = ValueSpool(str)
        self._groups: list[tuple[int, str, list[_ShownMember]]] = []  # a heap of the largest
        self._members: list[_ShownMember] | None = None
        self._chains: list[Row] = []
        self._comparisons: dict[str, list[tuple[str, Comparison]]] = {
            relation: [] for relation in (NEAR, SUPERSET, SUBSET, DIFFERENT, SAME)
        }
        self._findings: defaultdict[TodoTask, list[PageFinding]] = defaultdict(list)
        self._seen: Counter[str] = Counter()
        self._sites: Counter[str] = Counter()

    def start(self, group: Group) -> None:
        self._members = None
        if len(group.urls) > 1:
            self._seen["groups"] += 1
            self._members = []
            push = heapq.heappush if len(self._groups) < MAX_GROUPS else heapq.heappushpop
            push(self._groups, (len(group.urls), group.id or "", self._members))

    def add(self, row: Row) -> None:
        self._urls.append(f"{_outcome(row)} {row.status or 0} {len(row.findings)} {row.url}")
        if row.fetched_by == "spider" and row.status and len(self._sites) < _MAX_SITES:
            self._sites[site_of(row.url)] += 1
        if self._members is not None and len(self._members) < MAX_MEMBERS:
            self._members.append(_ShownMember(row.url, row.title, _why_in_its_group(row)))
        if not _DRAWN.isdisjoint(row.findings):
            self._seen["chains"] += 1
            if len(self._chains) < MAX_CHAINS:
                self._chains.append(row)
        evidence = row.evidence
        if evidence is not None and not evidence.identical_to:
            comparison = evidence.refused or evidence.near or evidence.merged
            if comparison is not None and (comparison.differences or comparison.ignored):
                self._seen["comparisons"] += 1
                alike = self._comparisons[comparison.relation]
                if len(alike) < MAX_PER_RELATION:
                    alike.append((row.url, comparison))

    def add_finding(self, finding: PageFinding, task: TodoTask) -> None:
        self._seen[task.kind.severity] += 1
        if self._seen[task.kind.severity] <= MAX_PER_SEVERITY:
            self._findings[task].append(finding)

    def _pages_of(self, task: TodoTask) -> list[PageFinding]:
        """Past the limit, a task still has its examples."""
        found = {finding.url: finding for finding in (*self._findings[task], *task.examples[:3])}
        pages = map(self._with_links, found.values())
        return sorted(pages, key=lambda finding: (len(finding.url), finding.url))

    def _with_links(self, finding: PageFinding) -> PageFinding:
        """``links.csv`` also knows the pages that link to it through a redirect."""
        if finding.code not in LINK_CODES:
            return finding
        first, total = self._links.pages_with(finding.code, finding.url, _MAX_LINKING)
        return structs.replace(finding, linked_from=first, links=total)

    def close(self) -> None:
        self._urls.close()

    async def render(
        self,
        state: State,
        stats: Mapping[str, Any],
        rules: list[dict[str, Any]],
        tasks: list[TodoTask],
    ) -> Iterator[str]:
        """The file in pieces, since it names every URL."""
        changes, change_totals = await _first_changes(state)
        script = _read("report.js")
        script_hash = b64encode(sha256(script.encode()).digest()).decode()
        by_relation = (sorted(alike, key=itemgetter(0)) for alike in self._comparisons.values())
        return _template().generate(
            style=_read("report.css"),
            script=script,
            policy=f"{_POLICY}; script-src 'sha256-{script_hash}'",
            stats=stats,
            seen=self._seen,
            site=max(sorted(self._sites), key=self._sites.__getitem__, default=stats["spider"]),
            has_other_sites=len(self._sites) > 1,
            date=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(stats["started_at"])),
            causes=by_code(tasks),
            pages_of=self._pages_of,
            lists_changes=state.run.lists_changes or bool(changes),
            changes=list(map(ChangeRow.as_dict, changes)),
            change_totals=change_totals,
            change_kinds=CHANGES,
            doubts=await _first_doubts(state),
            urls=self._urls,
            link_codes=LINK_CODES,
            relations=_RELATIONS,
            severities=SEVERITIES[::-1],
            totals=by_severity(stats["findings"]),
            groups=sorted(self._groups, key=lambda group: (-group[0], group[2][0].url)),
            chains=self._chains,
            badges=_CHAIN_BADGES,
            chain_labels=_chain_labels,
            comparisons=[found for alike in by_relation for found in alike],
            split_at_change=_split_at_change,
            noise=[(site, rule) for site, found in stats["noise"].items() for rule in found],
            rules=[(r["says"], r["status"], r["evidence"].get("pairs", "")) for r in rules],
            MAX_LEARNED=MAX_LEARNED,
            MAX_PER_SEVERITY=MAX_PER_SEVERITY,
        )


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


def _outcome(row: Row) -> str:
    """A key of OUTCOMES in ``report.js``."""
    if row.duplicate:
        return "merged"
    if row.error == chains.BARRED:
        return "barred"
    if row.is_unread:
        return "unread"
    return "kept" if row.strategies else row.reason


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
