"""Totals over the rows, for ``stats.json``."""

from collections import Counter
from typing import Any

from canonbot.core.compare.pagediff import Comparison
from canonbot.reports.grouping import Group
from canonbot.reports.rows import Row

IGNORE_SELECTOR = "CANONBOT_IGNORE_SELECTOR"
IGNORE_JSON = "CANONBOT_IGNORE_JSON"

_Remedy = tuple[str, str]
"""A setting and its value."""

_MIN_FOR_SUGGESTION = 3
_SUGGESTIONS = 2
_MAX_SELECTORS = 5_000


class Tally:
    def __init__(self) -> None:
        self.urls = self.pages = self.wasted = self.uncompared = 0
        self.declarations: Counter[str] = Counter()
        self.findings: Counter[str] = Counter()
        self._remedies: Counter[_Remedy] = Counter()
        self._declared: Counter[_Remedy] = Counter()
        self._samples: dict[_Remedy, tuple[str, Comparison]] = {}
        self._downloaded = False

    def start(self, group: Group) -> None:
        self.urls += len(group.urls)
        self.pages += group.pages
        self._downloaded = False

    def add(self, row: Row) -> None:
        for declaration in row.declarations:
            self.declarations[declaration.source] += 1
        for code in row.findings:
            self.findings[code] += 1
        if row.strategies and row.fetched_by == "spider":
            self.wasted += self._downloaded
            self._downloaded = True
        self.uncompared += row.reason == "no-content"
        evidence = row.evidence
        if evidence is None:
            return
        apart = (evidence.refused, evidence.near) if evidence.merged is None else ()
        for comparison in (evidence.changed, *apart):
            if comparison is not None and (comparison.selector or comparison.json_paths):
                self._note(row.url, comparison, is_declared=comparison is evidence.refused)
                break

    def _note(self, url: str, comparison: Comparison, is_declared: bool) -> None:
        remedy = (IGNORE_SELECTOR, comparison.selector)
        if comparison.json_paths:
            remedy = (IGNORE_JSON, ",".join(comparison.json_paths))
        if remedy in self._samples or len(self._samples) < _MAX_SELECTORS:
            self._samples.setdefault(remedy, (url, comparison))
            self._remedies[remedy] += 1
            self._declared[remedy] += is_declared

    def suggestions(self, setting: str, ignored_already: str) -> list[dict[str, Any]]:
        """Values of a setting that would merge many pages. Declared duplicates rank first."""
        suggestions = []
        ranked = sorted(self._remedies.most_common(), key=lambda found: -self._declared[found[0]])
        for remedy, pages in ranked:
            url, comparison = self._samples[remedy]
            first = comparison.differences[0]
            sample = {
                "url": url,
                "other_url": comparison.url,
                "this": first.this,
                "other": first.other,
            }
            if remedy[0] == setting and pages >= _MIN_FOR_SUGGESTION:
                value = ", ".join(filter(None, (ignored_already, remedy[1])))
                suggestions.append({"selector": value, "pages": pages, "sample": sample})
        return suggestions[:_SUGGESTIONS]
