"""Sorting findings into tasks."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import chain, islice

from xxhash import xxh3_64_intdigest

from canonbot.core.findings import SEVERITIES
from canonbot.core.urls import split
from canonbot.reports.grouping import Group
from canonbot.reports.rows import Row
from canonbot.reports.todo.patterns import PatternTree, UrlPattern, UrlShape
from canonbot.reports.todo.spool import ValueSpool
from canonbot.reports.todo.tasks import PageFinding, TodoTask, findings_in

SAMPLE_SIZE = 2_000
MAX_TASKS_PER_CODE = 200

_Listener = Callable[[PageFinding, TodoTask], None]


class TodoPlanner:
    """Add every row or finding, and then call ``tasks`` once."""

    def __init__(self) -> None:
        self._findings = ValueSpool(PageFinding)
        self._urls = ValueSpool(str)
        # For each code, a heap of the URLs with the highest hashes: a fair sample in any order.
        self._samples: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        self._tasks: defaultdict[str, dict[UrlPattern | None, TodoTask]] = defaultdict(dict)

    def start(self, group: Group) -> None:
        """Groups make no difference to tasks."""

    def add(self, row: Row) -> None:
        if row.strategies or row.findings:
            self._urls.append(row.url)
        if row.findings:
            for finding in findings_in(row):
                self.add_finding(finding)

    def add_finding(self, finding: PageFinding) -> None:
        self._findings.append(finding)
        sample = self._samples[finding.code]
        push = heapq.heappush if len(sample) < SAMPLE_SIZE else heapq.heappushpop
        push(sample, (xxh3_64_intdigest(finding.url.encode()), finding.url))

    def _assign(self, on_finding: _Listener | None) -> None:
        samples = {code: sorted(url for _, url in heap) for code, heap in self._samples.items()}
        known = chain(islice(self._urls, SAMPLE_SIZE if samples else 0), *samples.values())
        origins = Counter(split(url)[0] for url in known)
        home = max(sorted(origins), key=origins.__getitem__, default="")
        trees = {code: PatternTree(urls) for code, urls in samples.items()}
        for code, urls in samples.items():  # the commonest patterns must be within the limit
            common = Counter(map(trees[code].pattern_of, urls)).most_common(MAX_TASKS_PER_CODE)
            self._tasks[code] = {pattern: TodoTask(code, pattern, home) for pattern, _ in common}
        for finding in self._findings:
            task = self._task(finding.code, trees[finding.code].pattern_of(finding.url), home)
            task.add(finding)
            if on_finding is not None:
                on_finding(finding, task)

    def _task(self, code: str, pattern: UrlPattern, home: str) -> TodoTask:
        tasks = self._tasks[code]
        key = pattern if pattern in tasks or len(tasks) < MAX_TASKS_PER_CODE else None
        if key not in tasks:
            tasks[key] = TodoTask(code, key, home)
        return tasks[key]

    def tasks(self, on_finding: _Listener | None = None) -> list[TodoTask]:
        """The most pages first; among equals, the worst severity.

        ``on_finding`` gets each finding and its task, in the order in which they were added.
        """
        self._assign(on_finding)
        by_pattern = [item for tasks in self._tasks.values() for item in tasks.items()]
        matching = self._count_matching({pattern for pattern, _ in by_pattern if pattern})
        for pattern, task in by_pattern:
            task.matching_pages = matching[pattern] if pattern else task.pages
        return sorted(
            (task for _, task in by_pattern),
            key=lambda t: (-t.pages, -SEVERITIES.index(t.kind.severity), t.code, t.pattern),
        )

    def _count_matching(self, patterns: set[UrlPattern]) -> Counter[UrlPattern]:
        wildcards: defaultdict[UrlShape, set[tuple[bool, ...]]] = defaultdict(set)
        for shape, parts in patterns:
            wildcards[shape].add(tuple(part is None for part in parts))
        counts: Counter[UrlPattern] = Counter()
        for shape, parts in map(UrlPattern.of, self._urls if patterns else ()):
            for mask in wildcards.get(shape, ()):
                masked = (None if wild else part for wild, part in zip(mask, parts, strict=True))
                pattern = UrlPattern(shape, tuple(masked))
                if pattern in patterns:
                    counts[pattern] += 1
        return counts

    def close(self) -> None:
        self._findings.close()
        self._urls.close()
