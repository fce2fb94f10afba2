"""When the pairs that agree with a proposed rule are enough to trust it.

A notice such as "Try again later" makes any two addresses agree. So a rule must hold on several
contents, and no single content may be needed for it. There are two exceptions:

- A tool page, such as a login form, has to stay the same while its path serves new contents.
- A parameter that has proved idle at one shape of path needs only two contents at another. Each
  must agree under several values, so a notice still cannot teach the rule.
"""

from collections import Counter, deque
from collections.abc import Collection
from typing import NamedTuple

from canonbot.extras.skipping.proposals import Proposal

MIN_PAIRS = 8
MIN_VARIETY = 4
"""Different contents, and different values for each ``*`` in a rule's scope."""
MIN_VALUES = 3
_VARIETY_IF_KNOWN = 2
"""``MIN_VARIETY`` for a parameter that is idle at another shape of path."""

_MAX_PAIRS = 200
_MAX_PAIRS_OF_A_CONTENT = 24
_EXAMPLES = 3


class Occasion(NamedTuple):
    """The content on which two pages agreed."""

    content: str
    moment: int = 0
    """For a tool page, how many contents its path had served by then."""


class _Pair(NamedTuple):
    key: str
    occasion: Occasion
    open: tuple[str, ...]
    removed: str


class Evidence:
    """For one rule."""

    def __init__(self, any_value: bool) -> None:
        self._any_value = any_value
        self._pairs: deque[_Pair] = deque(maxlen=_MAX_PAIRS)
        self.examples: list[tuple[str, str]] = []

    @property
    def pages(self) -> int:
        return _count_pages(self._pairs)

    def add(self, proposal: Proposal, key: str, other: str, occasion: Occasion) -> bool:
        """Count a pair of pages, and say whether it adds anything."""
        pair = _Pair(key, occasion, proposal.open, proposal.removed)
        occasions = [earlier.occasion for earlier in self._pairs]
        if pair in self._pairs or occasions.count(occasion) >= _MAX_PAIRS_OF_A_CONTENT:
            return False
        self._pairs.append(pair)
        self.examples = [*self.examples, (key, other)][:_EXAMPLES]
        return True

    def suffices(self) -> bool:
        contents, moments = map(set, zip(*(pair.occasion for pair in self._pairs), strict=True))
        if self._any_value and len(moments - {0}) >= MIN_PAIRS:
            return self._is_varied(self._pairs, MIN_VARIETY)
        without_each = (self._on(contents - {one}) for one in contents)
        has_enough = len(contents) > MIN_VARIETY
        return has_enough and all(self._is_varied(pairs, MIN_VARIETY) for pairs in without_each)

    def suffices_for_a_known_parameter(self) -> bool:
        values = Counter(content for content, _ in _uses(self._pairs))
        contents = {content for content, count in values.items() if count >= MIN_VALUES}
        has_enough = len(contents) >= _VARIETY_IF_KNOWN
        return has_enough and self._is_varied(self._on(contents), _VARIETY_IF_KNOWN)

    def _on(self, contents: Collection[object]) -> list[_Pair]:
        return [pair for pair in self._pairs if pair.occasion.content in contents]

    def _is_varied(self, pairs: Collection[_Pair], variety: int) -> bool:
        if _count_pages(pairs) < MIN_PAIRS:
            return False
        opens = (pair.open for pair in pairs)
        if any(len(set(seen)) < variety for seen in zip(*opens, strict=True)):
            return False
        if not self._any_value:
            return True
        # If values and contents pair off one to one, the parameter may select the content, as a
        # revision number does. So some values or contents must recur.
        uses = _uses(pairs)
        contents, values = map(set, zip(*uses, strict=True))
        repeats = len(uses) - min(len(contents), len(values))
        return len(values) >= MIN_VALUES and repeats >= MIN_VALUES


def _count_pages(pairs: Collection[_Pair]) -> int:
    return len({pair.key for pair in pairs})


def _uses(pairs: Collection[_Pair]) -> set[tuple[str, str]]:
    """Each content with each value that left it as it was."""
    return {(pair.occasion.content, pair.removed) for pair in pairs}
