"""Totals over the rows, for ``stats.json``."""

from collections import Counter
from typing import Any

from canonbot.core.compare.pagediff import Comparison
from canonbot.reports.grouping import Group
from canonbot.reports.rows import Row

_MIN_FOR_SUGGESTION = 3
_SUGGESTIONS = 2
_MAX_SELECTORS = 5_000


class Tally:
    def __init__(self) -> None:
        self.urls = self.pages = self.wasted = self.uncompared = 0
        self.declarations: Counter[str] = Counter()
        self.findings: Counter[str] = Counter()
        self._selectors: Counter[str] = Counter()
        self._declared: Counter[str] = Counter()
        self._samples: dict[str, tuple[str, Comparison]] = {}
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
        if evidence is None or evidence.merged is not None:
            return
        for comparison in (evidence.refused, evidence.near):
            if comparison is not None and comparison.selector:
                selector = comparison.selector
                if selector in self._samples or len(self._samples) < _MAX_SELECTORS:
                    self._samples.setdefault(selector, (row.url, comparison))
                    self._selectors[selector] += 1
                    self._declared[selector] += comparison is evidence.refused
                break

    def suggestions(self, ignored_already: str) -> list[dict[str, Any]]:
        """Selectors that would merge many pages if ignored. Declared duplicates rank first."""
        suggestions = []
        ranked = sorted(self._selectors.most_common(), key=lambda found: -self._declared[found[0]])
        for selector, pages in ranked:
            url, comparison = self._samples[selector]
            first = comparison.differences[0]
            sample = {
                "url": url,
                "other_url": comparison.url,
                "this": first.this,
                "other": first.other,
            }
            if pages >= _MIN_FOR_SUGGESTION:
                setting = ", ".join(filter(None, (ignored_already, selector)))
                suggestions.append({"selector": setting, "pages": pages, "sample": sample})
        return suggestions[:_SUGGESTIONS]
