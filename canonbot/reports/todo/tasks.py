"""A task: the findings that have one code and one URL pattern."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from canonbot.core.finding_kinds import KINDS, Kind
from canonbot.reports.page_findings import PageFinding
from canonbot.reports.text import plural


@dataclass
class TodoTask:
    code: str
    number: int
    """Among the tasks of its code."""
    pages: int
    matching_pages: int
    """The pages that match the pattern, with the finding or without."""
    examples: list[PageFinding]
    targets: str
    """The pattern of the pages' targets, if one fits them all."""
    pattern: str = ""
    """Empty for the task that takes the findings past the limit on tasks."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.code]

    @property
    def declares(self) -> str:
        return "" if self.targets == self.pattern else self.targets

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
