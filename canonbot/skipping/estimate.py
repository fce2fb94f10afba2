"""With skipping off, counting the downloads that it would have spared.

A request that was sent before its rule was learned is not spared. A crawl without skipping runs far
ahead of its verdicts, so its own clock is no guide. Time is counted in judged pages instead.
"""

from collections.abc import Iterable
from typing import NamedTuple

from cachetools import LRUCache

from canonbot.core.pages import Page
from canonbot.core.urlrules.rules import Rule
from canonbot.matching.ports import Count
from canonbot.skipping.batches import BATCH, BATCHED, shape_of
from canonbot.skipping.rules import RuleMatch, UrlRules

_REMEMBERED = 20_000
_COUNTED_TOGETHER = 100


class _ShapeCount(NamedTuple):
    judged: int = 0
    last_ended: int = 0
    """The moment at which the shape's latest batch had been judged."""


class SavingEstimate:
    def __init__(self, rules: UrlRules, count: Count, concurrency: int) -> None:
        self._rules = rules
        self._count = count
        self._ahead = 2 * concurrency
        """How many requests a crawl with skipping has in the downloader or is still judging."""
        self._now = 0
        self._uncounted: list[str] = []
        self._sent_at = 0
        """When the latest page would have been asked for."""
        self._learned_at: dict[Rule, int] = {}
        self._used: set[Rule] = set()
        self._shapes: LRUCache[str, _ShapeCount] = LRUCache(_REMEMBERED)
        self._targets: LRUCache[str, bool] = LRUCache(_REMEMBERED)
        """The targets that would have been downloaded before the spider asked for them."""
        self._copies: LRUCache[str, tuple[int, str, str]] = LRUCache(_REMEMBERED)
        """For each shape, how many pages came before their targets, and the last such pair."""

    def note_page(self, page: Page, fetched_targets: Iterable[Page]) -> None:
        self._now += 1
        self._uncounted.append(page.key)
        if len(self._uncounted) == _COUNTED_TOGETHER:
            self._count_shapes()
        for target in fetched_targets:
            if not self._rules.equates(page.key, target.key):
                self._targets[target.key] = True
                shape = shape_of(page.key)
                count = self._copies[shape][0] if shape in self._copies else 0
                self._copies[shape] = (count + 1, page.key, target.key)

    def _count_shapes(self) -> None:
        keys, self._uncounted = self._uncounted, []
        for now, shape in enumerate(map(shape_of, keys), start=self._now - len(keys) + 1):
            judged, last_ended = self._shapes.get(shape, _ShapeCount())
            if judged < BATCHED:
                ends_batch = (judged + 1) % BATCH == 0
                self._shapes[shape] = _ShapeCount(judged + 1, now if ends_batch else last_ended)
            self._sent_at = max(now - self._ahead, last_ended, 0)

    def note_rule(self, rule: Rule) -> None:
        """After their first batch, copies would have waited for their targets, and this rule."""
        self._learned_at[rule] = self._now
        for shape, (count, key, target) in list(self._copies.items()):
            if count > BATCH and self._rules.equates(key, target):
                del self._copies[shape]
                for _ in range(count - BATCH):
                    self._count("downloads/avoidable")

    def note_match(self, page: Page, match: RuleMatch) -> None:
        """The latest page has the content that the rules said it would have."""
        if page.key in self._targets or self._rules.notices.is_notice(match.fetched.group):
            return
        self._count_shapes()
        if any(self._learned_at.get(rule, 0) > self._sent_at for rule in match.rules):
            return
        if self._rules.wants_sample(match.rules):
            return
        if self._used.issuperset(match.rules):
            self._count("downloads/avoidable")
        self._used.update(match.rules)  # one skip of each rule is fetched as its final check
