"""Counting the fields that keep duplicates, with two values of each for the summary.

The values stay in this process's memory, since the state holds only digests of items.
"""

from canonbot.core.compare.diffs import focus
from canonbot.core.items.fields import ItemFields, Value
from canonbot.delivery.comparer import Closest
from canonbot.matching.ports import Count

KEPT_FOR_FIELD = "kept_for_field/"

_MAX_FIELDS = 50
_MAX_VALUES = 5_000
_MAX_LENGTH = 1_000


class FieldSamples:
    def __init__(self, count: Count) -> None:
        self._count = count
        self._recent: dict[int, str] = {}
        self._last_kept: dict[str, str] = {}
        self.pairs: dict[str, tuple[str, str]] = {}

    def remember(self, item: ItemFields) -> None:
        if len(self._recent) > _MAX_VALUES:
            self._recent.clear()
        for name, values in item.values.items():
            self._recent[item.digests.fields[name].exact] = _shown(values)

    def count_kept(self, name: str, item: ItemFields, closest: Closest) -> None:
        if name not in self._last_kept and len(self._last_kept) >= _MAX_FIELDS:
            return
        self._count(KEPT_FOR_FIELD + name)
        this, theirs = _shown(item.values.get(name, [])), closest.item.fields.get(name)
        other = self._recent.get(theirs.exact, self._last_kept.get(name, this)) if theirs else ""
        self._last_kept[name] = this
        if this != other:
            self.pairs.setdefault(name, focus(this, other))


def _shown(values: list[Value]) -> str:
    return ", ".join([value.text for value in values[:20]])[:_MAX_LENGTH]
