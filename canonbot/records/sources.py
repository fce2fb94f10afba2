"""The response that an item came from, and comparing the item with a stored one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from canonbot.core.items.differences import ItemDiff
from canonbot.core.items.fields import FieldReader, ItemDigests, ItemFields, is_named
from canonbot.core.items.origin import Origin
from canonbot.core.pages import Page
from canonbot.records.values import values_of
from canonbot.stores.records import Version


@dataclass(frozen=True)
class FieldRules:
    reader: FieldReader
    only: tuple[str, ...]
    """The fields that the user named, if any."""
    keeps_values: bool


@dataclass(eq=False)
class Source:
    id: str
    """The id of its request among the outcomes."""
    place: str
    page: Page
    make_origin: Callable[[], Origin]
    rules: FieldRules
    _diffs: dict[tuple[str, str], ItemDiff] = field(default_factory=dict)

    @cached_property
    def _origin(self) -> Origin:
        return self.make_origin()

    def differing(self, item: ItemFields, old: ItemDigests, version: Version) -> list[str]:
        """By the same reasons as for any drop, so a clock or the page's address is no change."""
        if item.digests.fields == old.fields and item.digests.kind == old.kind:
            return []
        key = (version.url, version.body)
        if key not in self._diffs:
            other = Page(version.url, version.url, body=version.body)
            self._diffs[key] = ItemDiff(self._origin, other, False, self.rules.reader)
        names, only = self._diffs[key].differing(item, old), self.rules.only
        return [name for name in names if not only or is_named(name, only)]

    def closest(
        self, item: ItemFields, versions: Sequence[Version], position: int = 0
    ) -> tuple[Version | None, list[str]]:
        """The version that is most like an item, and the fields that differ."""
        best: tuple[Version | None, list[str]] = (None, list(item.values))
        for version in versions:
            names = list(item.values)
            if position < len(version.items):
                names = self.differing(item, version.items[position], version)
            if best[0] is None or len(names) < len(best[1]):
                best = (version, names)
            if not names:
                break
        return best

    def own(self, versions: Sequence[Version]) -> list[Version]:
        """Those that this page gave."""
        return [version for version in versions if version.place == self.place]

    def version_of(self, items: Sequence[ItemFields], worker: str) -> Version:
        page, digests = self.page, [item.digests for item in items]
        values = values_of(items) if self.rules.keeps_values else ""
        return Version(page.url, page.body, self.id, self.place, worker, digests, values)
