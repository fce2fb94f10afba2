"""The response that an item came from, and comparing the item with a stored one."""

from collections.abc import Sequence
from dataclasses import dataclass

from canonbot.core.items.differences import PagePair, differing
from canonbot.core.items.fields import FieldChoice, ItemDigests, ItemFields
from canonbot.core.pages import Page
from canonbot.records.values import values_of
from canonbot.stores.records import Version


@dataclass(frozen=True)
class FieldRules:
    choice: FieldChoice
    keeps_values: bool


@dataclass(eq=False)
class Source:
    id: str
    """The id of its request among the outcomes."""
    place: str
    page: Page
    rules: FieldRules

    def differing(self, item: ItemFields, old: ItemDigests, version: Version) -> list[str]:
        """By the same reasons as for any drop, so a clock or the page's address is no change."""
        pages = PagePair(self.page.url, version.url, same_bytes=self.page.body == version.body)
        return differing(item, old, pages, self.rules.choice)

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
