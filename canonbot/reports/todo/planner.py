"""Sorting findings into tasks."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, islice

from xxhash import xxh3_64_intdigest

from canonbot.core.findings import by_urgency
from canonbot.core.urls import split
from canonbot.reports.grouping import Group
from canonbot.reports.rows import Row
from canonbot.reports.todo.patterns import PatternTree, UrlPattern, UrlShape
from canonbot.reports.todo.spool import ValueSpool
from canonbot.reports.todo.tasks import PageFinding, TodoTask, findings_in

SAMPLE_SIZE = 2_000
MAX_TASKS_PER_CODE = 200

_COPIES = 5
_Listener = Callable[[PageFinding, TodoTask], None]


class TodoPlanner:
    """Add every row or finding, and then call ``tasks`` once."""

    def __init__(self) -> None:
        self._findings = ValueSpool(PageFinding)
        self._urls = ValueSpool(str)
        self._copies: list[str] = []
        # For each code, a heap of the URLs with the highest hashes: a fair sample in any order.
        self._samples: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        self._tasks: defaultdict[str, dict[UrlPattern | None, TodoTask]] = defaultdict(dict)

    def start(self, group: Group) -> None:
        self._copies = group.page_urls()[1 : _COPIES + 1]

    def add(self, row: Row) -> None:
        if row.strategies or row.findings:
            self._urls.append(row.url)
        if row.findings:
            for finding in findings_in(row, self._copies):
                self.add_finding(finding)

    def add_finding(self, finding: PageFinding) -> None:
        self._findings.append(finding)
        sample = self._samples[finding.code]
        push = heapq.heappush if len(sample) < SAMPLE_SIZE else heapq.heappushpop
        push(sample, (xxh3_64_intdigest(finding.url.encode()), finding.url))

    def _assign(self, listeners: Sequence[_Listener]) -> None:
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
            for listener in listeners:
                listener(finding, task)

    def _task(self, code: str, pattern: UrlPattern, home: str) -> TodoTask:
        tasks = self._tasks[code]
        key = pattern if pattern in tasks or len(tasks) < MAX_TASKS_PER_CODE else None
        if key not in tasks:
            tasks[key] = TodoTask(code, key, home)
        return tasks[key]

    def tasks(self, listeners: Sequence[_Listener] = ()) -> list[TodoTask]:
        """By code, the most urgent first; within a code, the most pages first.

        ``listeners`` get each finding and its task, in the order in which they were added.
        """
        self._assign(listeners)
        by_pattern = [item for tasks in self._tasks.values() for item in tasks.items()]
        matching = self._count_matching({pattern for pattern, _ in by_pattern if pattern})
        for pattern, task in by_pattern:
            task.matching_pages = matching[pattern] if pattern else task.pages
        codes = by_urgency({c: sum(t.pages for t in ts.values()) for c, ts in self._tasks.items()})
        tasks = (task for _, task in by_pattern)
        return sorted(tasks, key=lambda task: (codes.index(task.code), -task.pages, task.pattern))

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
