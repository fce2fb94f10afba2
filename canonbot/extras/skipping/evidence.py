"""When the pairs that agree with a proposed rule are enough to trust it.

A notice such as "Try again later" makes any two addresses agree. So a rule must hold on several
contents, and no single content may be needed for it. The exception is a tool page, such as a login
form, which has to stay the same while its path keeps serving new contents.

A parameter that has proved idle at one shape of path needs only two contents at another. Each must
agree under several values, so a notice still cannot teach the rule.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

MIN_PAIRS = 8
MIN_VARIETY = 4
"""Different contents, and different values for each ``*`` in a rule's scope."""
MIN_VALUES = 3
_VARIETY_IF_KNOWN = 2
"""``MIN_VARIETY`` for a parameter that is idle at another shape of path."""

_MAX_PAIRS = 200
_MAX_PAIRS_OF_A_CONTENT = 24
_MAX_PRESUMED = 50
_EXAMPLES = 3


class AgreeingPair(NamedTuple):
    """A page that agreed with an earlier one."""

    key: str
    content: str
    open: tuple[str, ...]
    """Its value for each ``*`` in the rule's scope."""
    removed: str
    """Its value for what the rule removes."""
    both_read: bool
    """The spider read both pages."""


@dataclass
class RuleEvidence:
    any_value: bool
    """The rule removes a parameter or a segment whatever its value."""
    examples: list[tuple[str, str]] = field(default_factory=list)
    _pairs: dict[AgreeingPair, None] = field(default_factory=dict)
    _per_content: Counter[str] = field(default_factory=Counter)
    _presumed: dict[frozenset[str], str] = field(default_factory=dict)
    """The pairs with a page that the spider had not read, which count once if it then does."""
    _tool_pairs: set[int] = field(default_factory=set)

    @property
    def pairs(self) -> int:
        return len({pair.key for pair in self._pairs})

    def add(self, pair: AgreeingPair, other: str, tool_moment: int | None) -> bool:
        """Count a pair, and say whether the evidence has become enough.

        For a tool page, ``tool_moment`` is the number of other contents that its path has served.
        """
        keys = frozenset((pair.key, other))
        if keys in self._presumed:
            pair = pair._replace(key=self._presumed[keys])
        else:
            if not pair.both_read and len(self._presumed) < _MAX_PRESUMED:
                self._presumed[keys] = pair.key
            if len(self.examples) < _EXAMPLES:
                self.examples.append((pair.key, other))
        is_new = self._keep(pair)
        if tool_moment is not None and self.any_value and self._suffices_for_a_tool(tool_moment):
            return True
        return is_new and self._suffices_without_any_one_content()

    def suffices_for_a_known_parameter(self) -> bool:
        uses = {(pair.content, pair.removed) for pair in self._pairs}
        values = Counter(content for content, _ in uses)
        contents = {content for content, count in values.items() if count >= MIN_VALUES}
        pairs = [pair for pair in self._pairs if pair.content in contents]
        return len(contents) >= _VARIETY_IF_KNOWN and self._is_varied(pairs, _VARIETY_IF_KNOWN)

    def _keep(self, pair: AgreeingPair) -> bool:
        if pair in self._pairs or self._per_content[pair.content] >= _MAX_PAIRS_OF_A_CONTENT:
            return False
        if len(self._pairs) >= _MAX_PAIRS:
            oldest = next(iter(self._pairs))
            del self._pairs[oldest]
            self._per_content -= Counter([oldest.content])
        self._pairs[pair] = None
        self._per_content[pair.content] += 1
        return True

    def _suffices_for_a_tool(self, moment: int) -> bool:
        if len(self._tool_pairs) < MIN_PAIRS:
            self._tool_pairs.add(moment)
        return len(self._tool_pairs) >= MIN_PAIRS and self._is_varied(self._pairs)

    def _suffices_without_any_one_content(self) -> bool:
        if len(self._per_content) <= MIN_VARIETY or not self._is_varied(self._pairs):
            return False
        return all(
            self._is_varied([pair for pair in self._pairs if pair.content != left_out])
            for left_out in self._per_content
        )

    def _is_varied(self, pairs: Collection[AgreeingPair], variety: int = MIN_VARIETY) -> bool:
        if len(pairs) < MIN_PAIRS:
            return False
        keys, contents, opens, values, both_read = zip(*pairs, strict=True)
        if len(set(keys)) < MIN_PAIRS or not any(both_read):
            return False
        if any(len(set(seen)) < variety for seen in zip(*opens, strict=True)):
            return False
        if not self.any_value:
            return True
        # If values and contents pair off one to one, the parameter may select the content, as a
        # revision number does. So some values or contents must recur.
        uses = set(zip(contents, values, strict=True))
        repeats = len(uses) - min(len(set(contents)), len(set(values)))
        return len(set(values)) >= MIN_VALUES and repeats >= MIN_VALUES
