"""Counting the fields that keep duplicates, with two values of each for the summary."""

from collections import Counter

from canonbot.core.compare.diffs import focus
from canonbot.core.data.datum import is_prose
from canonbot.core.items.fields import ItemDigests, ItemFields, Value, text_digest
from canonbot.core.items.longtext import MIN_LONG_TEXT
from canonbot.ledger.decision import ClosestItem
from canonbot.matching.ports import Count

KEPT_FOR_FIELD = "kept_for_field/"
KEPT_ONLY_FOR = "kept_only_for/"
"""Followed by all the fields in which an item differs, if each has a value on both sides."""
CHANGED_FIELD = "changed_field/"

_MAX_FIELDS = 50
_MIN_EMPTIED = 3
_MAX_VALUES = 5_000
_MAX_LENGTH = 1_000
_NOTHING = text_digest([])


class FieldSamples:
    def __init__(self, count: Count) -> None:
        self._count = count
        self._recent: dict[int, str] = {}
        self._last_kept: dict[str, str] = {}
        self._counted: set[str] = set()
        self._had: Counter[str] = Counter()
        self._emptied: Counter[str] = Counter()
        self.pairs: dict[str, tuple[str, str]] = {}

    def remember(self, item: ItemFields) -> None:
        if len(self._recent) > _MAX_VALUES:
            self._recent.clear()
        for name, values in item.values.items():
            self._recent[item.digests.fields[name].exact] = _shown(values)

    def count_item(self, item: ItemFields, other: ClosestItem) -> None:
        """Count an item of a duplicate page, unless it differs from an earlier run's item.

        Nor does one count that differs in a long text: to ignore that would hide far more.
        """
        names = sorted(other.differing)
        is_filled = all(_has(side, name) for side in (item.digests, other.item) for name in names)
        texts = (_shown(item.values.get(name, [])) for name in names)
        is_long = any(len(text) >= MIN_LONG_TEXT and is_prose(text) for text in texts)
        if is_filled and not (is_long or other.witness.is_earlier):
            self._count_some(KEPT_ONLY_FOR + ",".join(names))

    def compare_with_past(self, item: ItemFields, past: ClosestItem | None) -> None:
        if past is None or len(self._had) > _MAX_VALUES:
            return
        self._had.update(name for name in past.item.fields if _has(past.item, name))
        for name in past.differing:
            self._count_some(CHANGED_FIELD + name)
            if _has(past.item, name) and not _has(item.digests, name):
                self._emptied[name] += 1

    def emptied_fields(self) -> list[str]:
        """Those that are now empty in most of the records that had them, as a broken selector's."""
        found = self._emptied.most_common(_MAX_FIELDS)
        return [name for name, n in found if n >= _MIN_EMPTIED and n * 2 > self._had[name]]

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


def _has(item: ItemDigests, name: str) -> bool:
    return name in item.fields and item.fields[name].text != _NOTHING


def _shown(values: list[Value]) -> str:
    return ", ".join([value.text for value in values[:20]])[:_MAX_LENGTH]
