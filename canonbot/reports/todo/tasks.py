"""A task: the findings that have one code and one URL pattern."""

from bisect import insort
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec import Struct

from canonbot.core.compare.pagediff import Difference
from canonbot.core.content.elements import TEXT
from canonbot.core.findings import KINDS
from canonbot.reports.fixes import replaced_lines
from canonbot.reports.rows import Row
from canonbot.reports.text import plural
from canonbot.reports.todo.patterns import UrlPattern

MAX_EXAMPLES = 10

_TARGET_MISMATCHES = {
    "og-url-wrong",
    "target-differs",
    "target-first-page",
    "target-home",
    "target-superset",
    "target-unverified",
}


class PageFinding(Struct, array_like=True):
    """One finding on one page."""

    code: str
    url: str
    detail: str
    title: str = ""
    target: str = ""
    linked_from: list[str] = []
    difference: Difference | None = None
    links: int | None = None
    replaced: list[str] = []
    """The lines that the page has now, in place of those to paste."""
    paste: list[str] = []
    copies: list[str] = []
    """For a finding on a group, a few of its other pages."""


def findings_in(row: Row, copies: list[str]) -> Iterator[PageFinding]:
    target = row.chain[1] if len(row.chain) > 1 else ""
    for code, detail in row.finding_details.items():
        finding = PageFinding(code, row.url, detail, row.title, target, row.linked_from)
        finding.difference, finding.links = _difference(row, code), row.links
        finding.paste, finding.replaced = row.paste.get(code, []), replaced_lines(row, code)
        if code.startswith("group-"):
            finding.copies = copies
        yield finding


def _difference(row: Row, code: str) -> Difference | None:
    """The difference behind a finding that is easiest to read: visible text, and mostly words."""
    if row.evidence is None:
        return None
    if code == "near-duplicate":
        comparison = row.evidence.near
    else:
        comparison = row.evidence.refused if code in _TARGET_MISMATCHES else None
    differences = comparison.differences if comparison else ()
    return min(differences, key=_obscurity, default=None)


def _obscurity(difference: Difference) -> tuple[bool, float]:
    text = f"{difference.this} {difference.other}"
    signs = sum(not (character.isalpha() or character == " ") for character in text)
    return difference.kind != TEXT, round(signs / len(text), 1)


class TodoTask:
    def __init__(self, code: str, pattern: UrlPattern | None, home: str) -> None:
        """A task with no pattern takes the findings that are past the limit on tasks."""
        self.code = code
        self.kind = KINDS[code]
        self.pattern = pattern.text(home) if pattern else ""
        self.pages = 0
        self.matching_pages = 0
        """The pages that match the pattern, with the finding or without."""
        self.examples: list[PageFinding] = []
        self._home = home
        self._targets: UrlPattern | None = None

    def add(self, finding: PageFinding) -> None:
        self.pages += 1
        if self.pages == 1 or self._targets:
            target = UrlPattern.of(finding.target) if finding.target else None
            self._targets = self._targets.widened(target) if self._targets and target else target
        insort(self.examples, finding, key=lambda example: (len(example.url), example.url))
        del self.examples[MAX_EXAMPLES:]

    @property
    def declares(self) -> str:
        """The pattern of the pages' targets, if one fits them all and it is not their own."""
        targets = self._targets.text(self._home) if self._targets else ""
        return "" if targets == self.pattern else targets

    @property
    def scope(self) -> str:
        """The words that stand before the pattern, such as "all 41 pages like"."""
        if not self.pattern:
            return plural(self.pages, "other page")
        if self.pages == 1 and "{x}" not in self.pattern:
            return "the page"
        if self.pages < self.matching_pages:
            return f"{self.pages:,} of {self.matching_pages:,} pages like"
        counted = f"{plural(self.pages, 'page')} like"
        return f"all {counted}" if self.pages == self.matching_pages > 2 else counted

    @property
    def headline(self) -> str:
        if self.code == "site-unreadable":
            return self.examples[0].detail
        return f"{self.scope} {self.pattern}".rstrip()


def by_code(tasks: Iterable[TodoTask]) -> list[list[TodoTask]]:
    """``tasks`` are in the planner's order."""
    return [list(alike) for _, alike in groupby(tasks, lambda task: task.code)]
