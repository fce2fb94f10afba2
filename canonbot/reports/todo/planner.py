"""Sorting findings into tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

from canonbot.core.findings import by_urgency
from canonbot.core.urls import split
from canonbot.reports.database import Database
from canonbot.reports.todo.patterns import PatternTree, UrlPattern, UrlShape, common_pattern
from canonbot.reports.todo.tasks import TodoTask

SAMPLE_SIZE = 2_000
MAX_TASKS_PER_CODE = 200
MAX_EXAMPLES = 10

_SAMPLE = "SELECT url FROM findings WHERE code = ? ORDER BY lot DESC LIMIT ?"
_OF_TASK = "code = ? AND task = ?"
_CHECKED_URLS = "SELECT url FROM pages WHERE is_page OR id IN (SELECT page FROM findings)"

_Numbers = dict[UrlPattern | None, int]
"""The number of each task of one code. None takes the findings past the limit on tasks."""


def plan_tasks(db: Database) -> list[TodoTask]:
    """By code, the most urgent first; within a code, the most pages first. Call it once."""
    db.execute("CREATE INDEX finding_code ON findings (code)")
    codes = by_urgency(db.finding_totals())
    if not codes:
        return []
    samples = {code: sorted(db.column(_SAMPLE, code, SAMPLE_SIZE)) for code in codes}
    numbers = {code: _assign(db, code, sample) for code, sample in samples.items()}
    db.execute("CREATE INDEX finding_task ON findings (code, task)")

    first_urls = db.column(f"{_CHECKED_URLS} ORDER BY grp LIMIT ?", SAMPLE_SIZE)
    origins = Counter(split(url)[0] for url in chain(first_urls, *samples.values()))
    home = max(sorted(origins), key=origins.__getitem__)
    matching = _count_matching(filter(None, chain(*numbers.values())), db.column(_CHECKED_URLS))

    tasks = []
    for code in codes:
        for pattern, number in numbers[code].items():
            task = _task(db, code, number, home)
            if pattern is not None:
                task.pattern, task.matching_pages = pattern.text(home), matching[pattern]
            tasks.append(task)
    return sorted(tasks, key=lambda task: (codes.index(task.code), -task.pages, task.pattern))


def _assign(db: Database, code: str, sample: list[str]) -> _Numbers:
    """Set the ``task`` of each finding with this code."""
    tree = PatternTree(sample)
    numbers: _Numbers = {}

    def number_of(pattern: UrlPattern) -> int:
        has_room = pattern in numbers or len(numbers) < MAX_TASKS_PER_CODE
        return numbers.setdefault(pattern if has_room else None, len(numbers))

    # The commonest patterns must be within the limit, so they are numbered first.
    for pattern, _ in Counter(map(tree.pattern_of, sample)).most_common(MAX_TASKS_PER_CODE):
        number_of(pattern)
    findings = db.execute("SELECT id, url FROM findings WHERE code = ?", [code])
    assigned = ((number_of(tree.pattern_of(url)), finding) for finding, url in findings)
    db.executemany("UPDATE findings SET task = ? WHERE id = ?", assigned)
    return numbers


def _task(db: Database, code: str, number: int, home: str) -> TodoTask:
    pages = db.value(f"SELECT count(*) FROM findings WHERE {_OF_TASK}", code, number)
    shortest = f"{_OF_TASK} ORDER BY length(url), url, id LIMIT ?"
    examples = list(db.findings(shortest, code, number, MAX_EXAMPLES))
    targets = db.column(f"SELECT DISTINCT target FROM findings WHERE {_OF_TASK}", code, number)
    declared = common_pattern(targets)
    return TodoTask(code, number, pages, pages, examples, declared.text(home) if declared else "")


def _count_matching(patterns: Iterable[UrlPattern], urls: Iterable[str]) -> Counter[UrlPattern]:
    """A URL is masked once for each arrangement of wildcards, and not tried on each pattern."""
    counts = Counter(dict.fromkeys(patterns, 0))
    wildcards: defaultdict[UrlShape, set[tuple[bool, ...]]] = defaultdict(set)
    for shape, parts in counts:
        wildcards[shape].add(tuple(part is None for part in parts))
    for shape, parts in map(UrlPattern.of, urls):
        for mask in wildcards.get(shape, ()):
            masked = (None if wild else part for wild, part in zip(mask, parts, strict=True))
            pattern = UrlPattern(shape, tuple(masked))
            if pattern in counts:
                counts[pattern] += 1
    return counts
