"""Counting the fields that keep duplicates, with two values of each for the summary."""

from canonbot.core.compare.diffs import focus
from canonbot.core.data.datum import is_prose
from canonbot.core.items.fields import ItemDigests, ItemFields, Value
from canonbot.core.items.longtext import MIN_LONG_TEXT
from canonbot.dedupe.sources import Closest
from canonbot.matching.ports import Count

KEPT_FOR_FIELD = "kept_for_field/"
KEPT_ONLY_FOR = "kept_only_for/"
"""Followed by all the fields in which an item differs, if each has a value on both sides."""
CHANGED_FIELD = "changed_field/"

_MAX_FIELDS = 50
_MAX_VALUES = 5_000
_MAX_LENGTH = 1_000


class FieldSamples:
    def __init__(self, count: Count) -> None:
        self._count = count
        self._recent: dict[int, str] = {}
        self._last_kept: dict[str, str] = {}
        self._counted: set[str] = set()
        self.pairs: dict[str, tuple[str, str]] = {}

    def remember(self, item: ItemFields) -> None:
        if len(self._recent) > _MAX_VALUES:
            self._recent.clear()
        for name, values in item.values.items():
            self._recent[item.digests.fields[name].exact] = _shown(values)

    def count_item(self, item: ItemFields, other: Closest) -> None:
        """Count an item of a duplicate page, unless it differs in a long text.

        To ignore that would hide far more.
        """
        names = sorted(other.differing)
        is_filled = all(
            side.has_value(name) for side in (item.digests, other.digests) for name in names
        )
        texts = (_shown(item.values.get(name, [])) for name in names)
        is_long = any(len(text) >= MIN_LONG_TEXT and is_prose(text) for text in texts)
        if is_filled and not is_long:
            self._count_some(KEPT_ONLY_FOR + ",".join(names))

    def count_changed(self, name: str) -> None:
        """A field that has changed since the last run is not offered for ignoring."""
        self._count_some(CHANGED_FIELD + name)

    def _count_some(self, stat: str) -> None:
        """The names come from the items, which may have any number of them."""
        if stat in self._counted or len(self._counted) < _MAX_FIELDS * 4:
            self._counted.add(stat)
            self._count(stat)

    def count_kept(self, name: str, item: ItemFields, closest: ItemDigests) -> None:
        if name not in self._last_kept and len(self._last_kept) >= _MAX_FIELDS:
            return
        self._count(KEPT_FOR_FIELD + name)
        this, theirs = _shown(item.values.get(name, [])), closest.fields.get(name)
        other = self._recent.get(theirs.exact, self._last_kept.get(name, this)) if theirs else ""
        self._last_kept[name] = this
        if this != other:
            self.pairs.setdefault(name, focus(this, other))


def _shown(values: list[Value]) -> str:
    return ", ".join([value.text for value in values[:20]])[:_MAX_LENGTH]
