"""``report.html``: one file that needs no network. A list that is cut short gives its total."""

import heapq
import re
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from importlib.resources import files
from operator import itemgetter
from typing import Any, NamedTuple

import jinja2

from canonbot.core import chains
from canonbot.core.compare.diffs import common_start
from canonbot.core.compare.pagediff import DIFFERENT, NEAR, SAME, SUBSET, SUPERSET, Comparison
from canonbot.core.findings import SEVERITIES
from canonbot.core.urls import split
from canonbot.ledger.decision import CHANGES
from canonbot.reports.grouping import Group
from canonbot.reports.rows import Row
from canonbot.reports.summary import by_severity
from canonbot.reports.text import plural, printable
from canonbot.reports.todo.tasks import TodoTask, largest

MAX_GROUPS = 1_000
MAX_MEMBERS = 20
MAX_TASKS_PER_SEVERITY = 100
MAX_CHAINS = 100
MAX_PER_RELATION = 50
MAX_LEARNED = 500

_MAX_URL = 300
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_CHAIN_BADGES = {
    chains.RESOLVED: "kept",
    **dict.fromkeys((chains.LOOP, chains.DEAD, chains.TOO_LONG), "error"),
}
_DRAWN = {"loop", "chain", "chain-too-long", "target-dead", "target-redirects"}


class _ShownMember(NamedTuple):
    url: str
    title: str
    why: str


class HtmlReport:
    def __init__(self) -> None:
        self._groups: list[tuple[int, str, list[_ShownMember]]] = []  # a heap of the largest
        self._members: list[_ShownMember] | None = None
        self._chains: list[Row] = []
        self._comparisons: dict[str, list[tuple[str, Comparison]]] = {
            relation: [] for relation in (NEAR, SUPERSET, SUBSET, DIFFERENT, SAME)
        }
        self._seen = {"groups": 0, "chains": 0, "comparisons": 0}

    def start(self, group: Group) -> None:
        self._members = None
        if len(group.urls) > 1:
            self._seen["groups"] += 1
            self._members = []
            push = heapq.heappush if len(self._groups) < MAX_GROUPS else heapq.heappushpop
            push(self._groups, (len(group.urls), group.id or "", self._members))

    def add(self, row: Row) -> None:
        if self._members is not None and len(self._members) < MAX_MEMBERS:
            why = row.reason if row.duplicate else "representative"
            self._members.append(_ShownMember(row.url, row.title, why))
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

    def render(
        self, stats: Mapping[str, Any], rules: list[dict[str, Any]], tasks: list[TodoTask]
    ) -> str:
        script = _read("report.js")
        script_hash = b64encode(sha256(script.encode()).digest()).decode()
        by_relation = (sorted(alike, key=itemgetter(0)) for alike in self._comparisons.values())
        return _template().render(
            style=_read("report.css"),
            script=script,
            policy=f"{_POLICY}; script-src 'sha256-{script_hash}'",
            stats=stats,
            seen={**self._seen, "tasks": len(tasks)},
            tasks=list(largest(tasks, MAX_TASKS_PER_SEVERITY)),
            changes=CHANGES,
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
            MAX_URL=_MAX_URL,
        )


@cache
def _template() -> jinja2.Template:
    """Compiling it takes as long as a small crawl."""
    environment = jinja2.Environment(
        autoescape=True, finalize=_finalize, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(commas="{:,}".format, plural=plural)
    return environment.from_string(re.sub(r"\n *", "", _read("report.html.jinja")))


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _finalize(value: object) -> object:
    """Make every value printable, except markup: a macro's output, the style and the script."""
    return value if hasattr(value, "__html__") else printable(str(value))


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
    start = common_start(this, other)
    tail = common_start(this[start:][::-1], other[start:][::-1])
    ends = ((text, len(text) - tail) for text in (this, other))
    return [(text[:start], text[start:end], text[end:]) for text, end in ends]
