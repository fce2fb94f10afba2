"""Totals over the rows, for ``stats.json``."""

from collections import Counter
from dataclasses import dataclass, field

from canonbot.core.compare.pagediff import Comparison
from canonbot.reports.grouping import Group
from canonbot.reports.rows import Row

IGNORE_SELECTOR = "CANONBOT_IGNORE_SELECTOR"
IGNORE_JSON = "CANONBOT_IGNORE_JSON"

MIN_FOR_SUGGESTION = 3

_MAX_REMEDIES = 5_000
_MAX_PAIRS = 50


@dataclass
class Remedy:
    """A value for a setting that would hide all that keeps some pages apart."""

    setting: str
    value: str
    url: str
    sample: Comparison
    """How the page at ``url`` differs from another, or from its last delivery."""
    pages: int = 0
    declared: int = 0
    pairs: list[tuple[str, str]] = field(default_factory=list)
    """The URLs of the first few of those pages, each with that of the page it differs from."""


class Tally:
    def __init__(self) -> None:
        self.urls = self.pages = self.wasted = self.uncompared = 0
        self.declarations: Counter[str] = Counter()
        self.findings: Counter[str] = Counter()
        self._remedies: dict[tuple[str, str], Remedy] = {}
        self._downloaded = self._noted = False

    def start(self, group: Group) -> None:
        self.urls += len(group.urls)
        self.pages += group.pages
        self._downloaded = self._noted = False

    def add(self, row: Row) -> None:
        for declaration in row.declarations:
            self.declarations[declaration.source] += 1
        for code in row.findings:
            self.findings[code] += 1
        if row.strategies and row.fetched_by == "spider":
            if self._downloaded:
                self.wasted += 1
            self._downloaded = True
        if row.reason == "no-content":
            self.uncompared += 1
        evidence = row.evidence
        if evidence is None or self._noted:  # the copies in a group have merged already
            return
        apart = (evidence.refused, evidence.near) if evidence.merged is None else ()
        for comparison in (evidence.changed, *apart):
            if comparison is not None and (comparison.selector or comparison.json_paths):
                self._note(row.url, comparison, is_declared=comparison is evidence.refused)
                self._noted = True
                break

    def _note(self, url: str, comparison: Comparison, is_declared: bool) -> None:
        key = (IGNORE_SELECTOR, comparison.selector)
        if comparison.json_paths:
            key = (IGNORE_JSON, ",".join(comparison.json_paths))
        if key in self._remedies or len(self._remedies) < _MAX_REMEDIES:
            remedy = self._remedies.setdefault(key, Remedy(*key, url, comparison))
            remedy.pages += 1
            if is_declared:
                remedy.declared += 1
            if len(remedy.pairs) < _MAX_PAIRS:
                remedy.pairs.append((url, comparison.url))

    def remedies(self, setting: str) -> list[Remedy]:
        """The values of a setting that many pages call for. Declared duplicates rank first."""
        found = (r for r in self._remedies.values() if r.setting == setting)
        many = [remedy for remedy in found if remedy.pages >= MIN_FOR_SUGGESTION]
        return sorted(many, key=lambda remedy: (-remedy.declared, -remedy.pages))
