"""Counting the fields that keep duplicates, with two values of each for the summary."""

from cachetools import FIFOCache

from canonbot.core.compare.diffs import focus
from canonbot.core.data.datum import is_prose
from canonbot.core.items.fields import MIN_LONG_TEXT, Field, ItemFields
from canonbot.dedupe.sources import Closest
from canonbot.matching.ports import Count

KEPT_FOR_FIELD = "kept_for_field/"
KEPT_ONLY_FOR = "kept_only_for/"
"""Followed by all the fields in which an item differs, if they can be offered for ignoring."""
CHANGED_FIELD = "changed_field/"

_MAX_STATS = 250
_MAX_VALUES = 5_000
_MAX_LENGTH = 1_000


class FieldSamples:
    def __init__(self, count: Count) -> None:
        self._count = count
        self._counted: set[str] = set()
        self._recent: FIFOCache[int, str] = FIFOCache(_MAX_VALUES)
        """The values of kept items, by their digests."""
        self._last_kept: dict[str, str] = {}
        self.pairs: dict[str, tuple[str, str]] = {}

    def count(self, stat: str) -> bool:
        """False if there are too many: the names come from items, which may have any number."""
        has_room = stat in self._counted or len(self._counted) < _MAX_STATS
        if has_room:
            self._counted.add(stat)
            self._count(stat)
        return has_room

    def remember(self, item: ItemFields) -> None:
        for name, field in item.values.items():
            self._recent[item.digests.fields[name].exact] = _shown(field)

    def count_item(self, item: ItemFields, other: Closest) -> None:
        """Unless it differs in a long text or an empty field. To ignore those hides far more."""
        for name in other.differing:
            if not (item.digests.has_value(name) and other.digests.has_value(name)):
                return
            text = _shown(item.values[name])
            if len(text) >= MIN_LONG_TEXT and is_prose(text):
                return
        self.count(KEPT_ONLY_FOR + ",".join(sorted(other.differing)))

    def count_field(self, name: str, item: ItemFields, other: Closest) -> None:
        """If the other's value is forgotten, the last that kept a duplicate is shown."""
        if not self.count(KEPT_FOR_FIELD + name):
            return
        this, theirs = _shown(item.values.get(name, Field())), other.digests.fields.get(name)
        that = self._recent.get(theirs.exact, self._last_kept.get(name, this)) if theirs else ""
        self._last_kept[name] = this
        if this != that:
            self.pairs.setdefault(name, focus(this, that))


def _shown(field: Field) -> str:
    return ", ".join(field.texts[:20])[:_MAX_LENGTH]
