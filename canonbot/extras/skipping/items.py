"""Whether two pages gave a callback the same items. A rule must hold for those too."""

from canonbot.core.digests import digest
from canonbot.core.pages import Page
from canonbot.crawling.itemflow import ENTRIES_HELD, Visit
from canonbot.dedupe.comparing import OtherItems
from canonbot.dedupe.copies import Dedupe
from canonbot.dedupe.sources import PagePair
from canonbot.matching.repository import page_id
from canonbot.stores.records import PageDigests


class PageItems:
    """The items that one page gave a callback."""

    def __init__(self, dedupe: Dedupe, visit: Visit) -> None:
        self._dedupe = dedupe
        self._page = visit.source.page
        self.entries = visit.entries
        self.callback = visit.source.full_key.id

    async def save(self) -> None:
        if 0 < len(self.entries) < ENTRIES_HELD:
            items = [entry.fields.digests for entry in self.entries]
            digests = PageDigests(self._page.brief(), items)
            await self._dedupe.state.page_digests.put(self._id_of(self._page), digests)

    def _id_of(self, page: Page) -> str:
        return digest(page_id(page.key, page.rendered), self.callback)

    async def equal_those_of(self, other: Page, same_content: bool) -> bool | None:
        """None if that is not known."""
        if not self._dedupe.config.compares_items:
            return True
        old = await self._dedupe.state.page_digests.get(self._id_of(other))
        if old is None:
            return None
        items = OtherItems(PagePair(old.page, same_content), old.items)
        for entry in self.entries:
            if (await self._dedupe.comparer.closest(entry, items)).differing:
                return False
        return len(old.items) == len(self.entries)
