"""``report.html``: one file that needs no network. It holds a bounded sample, and says so."""

import heapq
from base64 import b64encode
from collections.abc import Iterator, Mapping
from hashlib import sha256
from importlib.resources import files
from operator import itemgetter
from typing import Any

from canonbot.core import chains
from canonbot.core.compare.diffs import common_start
from canonbot.core.compare.pagediff import (
    DIFFERENT,
    NEAR,
    SAME,
    SUBSET,
    SUPERSET,
    Comparison,
    Difference,
)
from canonbot.core.findings import KINDS, SEVERITIES
from canonbot.core.urls import split
from canonbot.reports.grouping import Group
from canonbot.reports.markup import Markup, grid, tag
from canonbot.reports.rows import Row
from canonbot.reports.summary import by_severity
from canonbot.reports.text import plural

MAX_GROUPS = 1_000
MAX_MEMBERS = 20
MAX_PER_FINDING = 100
MAX_CHAINS = 100
MAX_PER_RELATION = 50
MAX_LEARNED = 500

_MAX_URL = 300
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PARTIAL = "This run did not reach its end, so there may be pages that it has not seen."
_ENDINGS = {
    chains.RESOLVED: "kept",
    **dict.fromkeys((chains.LOOP, chains.DEAD, chains.TOO_LONG), "error"),
}
_DRAWN = {"loop", "chain", "chain-too-long", "target-dead", "target-redirects"}

Stats = Mapping[str, Any]
_Member = tuple[str, str]


class HtmlReport:
    def __init__(self) -> None:
        self._groups: list[tuple[int, str, list[str], list[_Member]]] = []
        self._current: tuple[list[str], list[_Member]] | None = None
        self._findings: dict[str, list[tuple[str, str]]] = {}
        self._chains: list[Row] = []
        self._comparisons: dict[str, list[tuple[str, Comparison]]] = {
            relation: [] for relation in (NEAR, SUPERSET, SUBSET, DIFFERENT, SAME)
        }
        self._seen = {"groups": 0, "chains": 0, "comparisons": 0}

    def start(self, group: Group) -> None:
        self._current = None
        if len(group.urls) > 1:
            self._seen["groups"] += 1
            self._current = ([], [])
            push = heapq.heappush if len(self._groups) < MAX_GROUPS else heapq.heappushpop
            push(self._groups, (len(group.urls), group.id or "", *self._current))

    def add(self, row: Row) -> None:
        if self._current is not None and len(self._current[1]) < MAX_MEMBERS:
            self._current[0].append(row.title)
            self._current[1].append((row.url, row.reason if row.duplicate else "representative"))
        for code, detail in row.finding_details.items():
            if len(found := self._findings.setdefault(code, [])) < MAX_PER_FINDING:
                found.append((row.url, detail))
        if not _DRAWN.isdisjoint(row.findings):
            self._seen["chains"] += 1
            if len(self._chains) < MAX_CHAINS:
                self._chains.append(row)
        evidence = row.evidence
        if evidence is not None and not evidence.identical_to:
            found_in = evidence.refused or evidence.near or evidence.merged
            if found_in is not None and (found_in.differences or found_in.ignored):
                self._seen["comparisons"] += 1
                if len(alike := self._comparisons[found_in.relation]) < MAX_PER_RELATION:
                    alike.append((row.url, found_in))

    def render(self, stats: Stats, rules: list[dict[str, Any]]) -> str:
        style, script = (
            files(__package__).joinpath(name).read_text("utf-8")
            for name in ("report.css", "report.js")
        )
        allowed = b64encode(sha256(script.encode()).digest()).decode()
        policy = f"{_POLICY}; script-src 'sha256-{allowed}'"
        sections = {
            "strategies": ("Strategies", _strategies(stats)),
            "findings": ("Findings", self._finding_list(stats)),
            "groups": ("Groups", self._group_list()),
            "chains": ("Chains and loops", self._chain_list()),
            "differences": ("Differences", self._comparison_list()),
            "learned": ("Noise and rules", _learned(stats, rules)),
        }
        links = (tag("a", title, href=f"#{name}") for name, (title, _) in sections.items())
        search = tag(
            "input",
            id="search",
            type="search",
            placeholder="Search URLs, titles and text",
            aria_label="Search",
        )
        body = tag(
            "body",
            _headline(stats),
            tag("nav", links, search),
            (
                tag("section", tag("h2", title), parts, id=name)
                for name, (title, parts) in sections.items()
            ),
            tag("script", Markup(script)),
        )
        head = Markup(
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
            '<link rel="icon" href="data:,">'
        )
        title = tag("title", f"canonbot: {stats['spider']}")
        return "<!doctype html>" + tag(
            "html", tag("head", head, title, tag("style", Markup(style))), body, lang="en"
        )

    def _finding_list(self, stats: Stats) -> Iterator[str]:
        counts, totals = stats["findings"], by_severity(stats["findings"])
        if not counts:
            yield _note("None.")
            return
        boxes = (
            tag(
                "label",
                tag("input", type="checkbox", value=name, checked=""),
                f" {totals[name]:,} {name}",
            )
            for name in SEVERITIES[::-1]
        )
        yield tag("p", boxes, class_="filters")
        for code in sorted(
            counts, key=lambda c: (-SEVERITIES.index(KINDS[c].severity), -counts[c])
        ):
            (severity, cause), shown = KINDS[code], self._findings[code]
            heading = (_badge(severity), tag("b", code), tag("span", cause), _count(counts[code]))
            rows = (
                tag("tr", tag("td", _url(u)), tag("td", _url(d)), class_="entry") for u, d in shown
            )
            yield tag(
                "details",
                tag("summary", heading),
                tag("table", tag("tbody", rows)),
                _left_out(len(shown), counts[code], "findings.csv"),
                class_="finding",
                data_severity=severity,
            )

    def _group_list(self) -> Iterator[str]:
        yield _note(
            "Contents with more than one URL, the largest first." if self._groups else "None."
        )
        yield _left_out(len(self._groups), self._seen["groups"], "groups.jsonl")
        for size, _, titles, members in sorted(self._groups, key=lambda g: (-g[0], g[3][0])):
            heading = (_url(members[0][0]), tag("span", titles[0]), _count(size))
            yield tag(
                "details",
                tag("summary", heading),
                grid(("URL", "Why"), ((_url(url), reason) for url, reason in members)),
                _left_out(len(members), size, "aliases.csv"),
                class_="entry group",
            )

    def _chain_list(self) -> Iterator[str]:
        yield (
            _left_out(len(self._chains), self._seen["chains"], "pages.jsonl")
            if self._chains
            else _note("None.")
        )
        for row in sorted(self._chains, key=lambda row: row.url):
            yield _chain(row)

    def _comparison_list(self) -> Iterator[str]:
        shown = [
            found
            for alike in self._comparisons.values()
            for found in sorted(alike, key=itemgetter(0))
        ]
        yield (
            _left_out(len(shown), self._seen["comparisons"], "pages.jsonl")
            if shown
            else _note("None.")
        )
        for url, comparison in shown:
            outcome = "kept" if comparison.differences else "merged"
            rows = map(_difference, (*comparison.differences, *comparison.ignored))
            more = comparison.differing - len(comparison.differences)
            yield tag(
                "details",
                tag("summary", _badge(outcome), _url(url), tag("span", comparison.relation)),
                grid(("Place", _url(url), _url(comparison.url)), rows, class_="sides"),
                _note(f"And {plural(more, 'more difference')}.") if more > 0 else "",
                class_="entry comparison",
            )


def _headline(stats: Stats) -> Markup:
    figures = (
        (stats["urls"], "URLs"),
        (stats["contents"], "contents"),
        (stats["downloads_wasted"], "downloads wasted on duplicates"),
        (stats["lost_on_trust"]["count"], "pages that blind trust would have lost"),
    )
    return tag(
        "header",
        tag("h1", f"canonbot: {stats['spider']}"),
        _note(f"Run {stats['run']}, strategy {stats['strategy']}"),
        tag("p", _badge("warning", "partial"), " ", _PARTIAL) if stats["partial"] else "",
        tag(
            "div",
            (tag("p", tag("b", f"{n:,}"), " ", label) for n, label in figures),
            class_="figures",
        ),
    )


def _strategies(stats: Stats) -> Iterator[str]:
    yield _note(
        f"The groups that each strategy makes of {plural(stats['pages'], 'page')}. "
        "Red: contents, as auto tells them apart, that it would lose."
    )
    for name, figures in stats["strategies"].items():
        groups, lost = figures["groups"], figures["would_lose"]
        widths = (("kept", groups), ("lost", lost))
        bars = (
            tag("i", class_=kind, style=f"width:{100 * n / max(1, stats['pages']):.2f}%")
            for kind, n in widths
        )
        label = f"{groups:,}" + (f", loses {lost:,}" if lost else "")
        chosen = " chosen" * (name == stats["strategy"])
        yield tag(
            "div", tag("span", name), tag("div", bars), tag("span", label), class_=f"bar{chosen}"
        )


def _chain(row: Row) -> Markup:
    looped = row.chain_end == chains.LOOP
    urls = row.chain[:-1] if looped else row.chain
    start = urls.index(row.chain[-1]) if row.chain[-1] in urls else 0
    origin = split(row.url)[0]
    labels = (url[len(origin) :] if url.startswith(f"{origin}/") else url for url in urls)
    nodes = [tag("li", label[:_MAX_URL]) for label in labels]
    if looped:
        nodes[start:] = [tag("li", tag("ol", nodes[start:]), class_="loop")]
    kind = _ENDINGS.get(row.chain_end or "", "info")
    return tag("div", tag("ol", nodes), _badge(kind, row.chain_end), class_="entry chain")


def _difference(difference: Difference) -> tuple[str, str, str]:
    this, other = difference.this, difference.other
    start = common_start(this, other)
    end = common_start(this[start:][::-1], other[start:][::-1])

    def marked(text: str) -> Markup:
        stop = len(text) - end
        parts = (text[:start], tag("mark", text[start:stop]), text[stop:])
        return tag("span", parts) if text else tag("i", "nothing")

    why = f"{difference.kind}, ignored as {difference.why}" if difference.why else difference.kind
    return (
        tag("span", tag("code", difference.place), tag("small", why)),
        marked(this),
        marked(other),
    )


def _learned(stats: Stats, rules: list[dict[str, Any]]) -> Iterator[str]:
    noise = [(site, rule) for site, found in stats["noise"].items() for rule in found]
    yield grid(("Site", "Noise"), noise[:MAX_LEARNED]) if noise else _note("No noise was learned.")
    yield _left_out(MAX_LEARNED, len(noise), "stats.json")
    rows = [
        (r["says"], r["status"], str(r["evidence"].get("pairs", ""))) for r in rules[:MAX_LEARNED]
    ]
    yield grid(("URL rule", "Status", "Pairs"), rows) if rows else _note("No URL rule was learned.")
    yield _left_out(MAX_LEARNED, len(rules), "rules.json")


def _left_out(shown: int, total: int, file: str) -> str:
    return _note(f"Showing {shown:,} of {total:,}; {file} has them all.") if shown < total else ""


def _note(text: str) -> Markup:
    return tag("p", text, class_="note")


def _badge(kind: str, text: str | None = None) -> Markup:
    return tag("em", text or kind, class_=f"badge {kind}")


def _count(count: int) -> Markup:
    return tag("b", f"{count:,}", class_="count")


def _url(url: str) -> Markup:
    """Never a link: a page's address is not ours to vouch for."""
    return tag("code", url[:_MAX_URL] + "…" * (len(url) > _MAX_URL))
