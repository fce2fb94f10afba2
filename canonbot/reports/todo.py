"""Findings as a to-do list: one task for each code and URL pattern, such as ``/shop/{x}/reviews``.

Every finding belongs to exactly one task. Memory holds a sample of URLs and a bounded number of
tasks for each code. The same rows give the same tasks.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import nlargest
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote, unquote

from canonbot.core.compare.pagediff import Difference
from canonbot.core.content.elements import TEXT
from canonbot.core.digests import short_digest
from canonbot.core.finding_kinds import Kind
from canonbot.core.findings import KINDS, by_urgency
from canonbot.core.urls import split
from canonbot.core.words import has_digit
from canonbot.reports.database import Database, Row
from canonbot.reports.text import plural

SAMPLE_SIZE = 2_000
MAX_TASKS_PER_CODE = 200
MAX_EXAMPLES = 10

_ANY = "{x}"
_MAX_PARTS = 24
_MIN_URLS = 3
_MIN_SHARE = 0.05
_PART = re.compile(
    r"""(
      (?<=/) [^/;?\#]+? (?= / | (?:\.[a-z]{2,5})? (?:[;?\#]|$) )  # a segment, less a file's ending
    | (?<==) [^&?\#]*                                             # a parameter's value
    | (?<=\#) .+                                                  # a route
    )""",
    re.VERBOSE,
)
_ENDS_A_VALUE = re.compile(r'[&#\s"<>]')
_SHOWN_BY_A_DIFFERENCE = {
    "near-duplicate",
    "og-url-wrong",
    "target-differs",
    "target-first-page",
    "target-home",
    "target-superset",
    "target-unverified",
}

_FINDINGS = "FROM findings CROSS JOIN pages ON id = page WHERE section = ? AND code = ?"
_OF_TASK = f"{_FINDINGS} AND pattern = ?"
_TASKS = """
SELECT pattern, count(*), min(detail) FROM findings WHERE section = ? AND code = ?
GROUP BY 1 ORDER BY 2 DESC, 1
"""
# Of the crawl that a section's findings are from.
_MAIN_ORIGIN = """
SELECT (SELECT origin FROM pages WHERE crawl = own.crawl GROUP BY 1 ORDER BY count(*) DESC, 1)
FROM findings CROSS JOIN pages own ON id = page WHERE section = ? LIMIT 1
"""
_GIVE_PATTERNS = """
UPDATE findings SET pattern = pattern_for((SELECT key FROM pages WHERE id = page))
WHERE section = ? AND code = ?
"""
_CHECKED = "SELECT key FROM pages WHERE is_page OR id IN (SELECT page FROM findings)"


class UrlPattern(NamedTuple):
    origin: str
    shape: tuple[str, ...]
    """What stands round the parts."""
    parts: tuple[str, ...]
    """The path's segments and the parameters' values. ``{x}`` matches any."""

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(url: str) -> "UrlPattern":
        """The pattern that matches only this URL.

        >>> UrlPattern.of("http://h/shop/tea.html?page=2")[1:]
        (('/', '/', '.html?page=', ''), ('shop', 'tea', '2'))
        """
        origin = split(url)[0]
        pieces = _PART.split(url.removeprefix(origin))
        return UrlPattern(origin, tuple(pieces[::2]), tuple(pieces[1::2]))

    def text(self, home: str) -> str:
        """The origin is left off if it is ``home``."""
        text = "" if self.origin == home else self.origin
        for before, part in zip(self.shape, (*self.parts, ""), strict=True):
            text += before + _ENDS_A_VALUE.sub(lambda found: quote(found[0]), unquote(part))
        return text


def _common_pattern(urls: Iterator[str], home: str) -> str:
    """The narrowest pattern that matches them all; empty if they are not of one shape.

    >>> _common_pattern(iter(["http://h/shop/tea", "http://h/shop/jam"]), "http://h")
    '/shop/{x}'
    """
    origin, shape, parts = UrlPattern.of(next(urls))
    for other in map(UrlPattern.of, urls):
        if (other.origin, other.shape) != (origin, shape):
            return ""
        parts = tuple(a if a == b else _ANY for a, b in zip(parts, other.parts, strict=True))
    return UrlPattern(origin, shape, parts).text(home)


class _Branch(NamedTuple):
    """Sorts URLs by the part at ``position``. The child under ``{x}`` takes all other values."""

    position: int
    children: dict[str, "_Branch | None"]


class _Patterns:
    """Gives each URL one of the commonest patterns of a sample, or else an empty one.

    >>> urls = [f"https://a.test/shop/{name}/reviews?page=2" for name in ("tea", "jam", "oil")]
    >>> _Patterns(urls, "https://a.test").text_for(urls[0])
    '/shop/{x}/reviews?page=2'
    """

    def __init__(self, sample: list[str], home: str) -> None:
        by_shape = defaultdict(list)
        for origin, shape, parts in map(UrlPattern.of, sample):
            by_shape[origin, shape].append(parts[:_MAX_PARTS])
        self._roots = {shape: _grow(urls, range(len(urls[0]))) for shape, urls in by_shape.items()}
        commonest = Counter(map(self._pattern_for, sample)).most_common(MAX_TASKS_PER_CODE)
        self._texts = {pattern: pattern.text(home) for pattern, _ in commonest}

    def text_for(self, url: str) -> str:
        return self._texts.get(self._pattern_for(url), "")

    def _pattern_for(self, url: str) -> UrlPattern:
        origin, shape, parts = UrlPattern.of(url)
        fixed = [_ANY] * len(parts)
        branch = self._roots.get((origin, shape))
        while branch is not None:
            position, children = branch
            if parts[position] in children:
                fixed[position] = parts[position]
            branch = children.get(fixed[position])
        return UrlPattern(origin, shape, tuple(fixed))


def _grow(urls: list[tuple[str, ...]], positions: Sequence[int]) -> _Branch | None:
    """Split at the part with the fewest values first: it is the likeliest to name a template."""
    if not positions:
        return None
    columns = list(zip(*urls, strict=True))
    position, *rest = sorted(positions, key=lambda at: (len(set(columns[at])), at))
    counts = Counter(columns[position])
    # A common word names a section or an action. A value with a digit is taken for an id.
    least = max(_MIN_URLS, len(urls) * _MIN_SHARE)
    varying = {
        value for value, count in counts.items() if count < least or has_digit(unquote(value))
    }
    children = defaultdict(list)
    for parts in urls:
        # One value that is left over needs no wildcard.
        is_wild = len(varying) > 1 and parts[position] in varying
        children[_ANY if is_wild else parts[position]].append(parts)
    return _Branch(position, {value: _grow(alike, rest) for value, alike in children.items()})


@dataclass
class TodoTask:
    section: str
    code: str
    pattern: str
    """Empty for the task that takes the findings past the limit on tasks."""
    pages: int
    detail: str
    """Of one of its findings."""
    matching_pages: int = 0
    """The pages that get this pattern, with the finding or without."""
    declares: str = ""
    """The pattern of the pages' targets, if one other than its own fits them all."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.code]

    @property
    def scope(self) -> str:
        """The words that stand before the pattern, such as "all 41 pages like"."""
        if not self.pattern:
            return plural(self.pages, "other page")
        if self.pages == 1 and _ANY not in self.pattern:
            return "the page"
        if self.pages < self.matching_pages:
            return f"{self.pages:,} of {self.matching_pages:,} pages like"
        counted = f"{plural(self.pages, 'page')} like"
        return f"all {counted}" if self.pages == self.matching_pages > 2 else counted

    @property
    def headline(self) -> str:
        if self.code == "site-unreadable":
            return self.detail
        return f"{self.scope} {self.pattern}".rstrip()

    def examples(self, db: Database, most: int = MAX_EXAMPLES) -> list[tuple[int, str, str]]:
        """The page, the URL and the detail of its findings with the shortest URLs."""
        query = f"SELECT id, url, detail {_OF_TASK} ORDER BY length(url), url, id LIMIT ?"
        return db.execute(query, (self.section, self.code, self.pattern, most)).fetchall()


class TodoList:
    """The ``tasks`` are by code, the most urgent first; within a code, the most pages first."""

    def __init__(self, db: Database, section: str = "") -> None:
        db.execute("CREATE INDEX IF NOT EXISTS finding_task ON findings (section, code, pattern)")
        self._db = db
        self._home = next(db.column(_MAIN_ORIGIN, section), "")
        self._patterns: dict[str, _Patterns] = {}
        self.tasks: list[TodoTask] = []
        for code in by_urgency(db.finding_totals(section)):
            # A digest draws the sample, so that it is the same in any order.
            keys = db.column(f"SELECT key {_FINDINGS}", section, code)
            self._patterns[code] = _Patterns(nlargest(SAMPLE_SIZE, keys, short_digest), self._home)
            db.create_function("pattern_for", 1, self._patterns[code].text_for)
            db.execute(_GIVE_PATTERNS, (section, code))
            for columns in db.execute(_TASKS, (section, code)):
                self.tasks.append(TodoTask(section, code, *columns))

    def in_detail(self) -> list[TodoTask]:
        """The tasks, each with its targets and the number of pages like its own."""
        matching: Counter[tuple[str, str]] = Counter()
        for key in self._db.column(_CHECKED):
            for code, patterns in self._patterns.items():
                matching[code, patterns.text_for(key)] += 1
        for task in self.tasks:
            task.matching_pages = matching[task.code, task.pattern]
            query = f"SELECT DISTINCT coalesce(declared_url, '') {_OF_TASK}"
            urls = self._db.column(query, task.section, task.code, task.pattern)
            targets = _common_pattern(urls, self._home)
            task.declares = "" if targets == task.pattern else targets
        return self.tasks


def by_code(tasks: Iterable[TodoTask]) -> list[list[TodoTask]]:
    """``tasks`` are in the order of a ``TodoList``."""
    return [list(alike) for _, alike in groupby(tasks, lambda task: task.code)]


def difference_behind(row: Row, code: str) -> Difference | None:
    """The first that is in visible text, if there is one."""
    if row.evidence is None or code not in _SHOWN_BY_A_DIFFERENCE:
        return None
    comparison = row.evidence.near if code == "near-duplicate" else row.evidence.refused
    differences = comparison.differences if comparison else ()
    return min(differences, key=lambda difference: difference.kind != TEXT, default=None)
