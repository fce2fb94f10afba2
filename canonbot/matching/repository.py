"""The pages of a run: recording them, finding them by URL, and reading them closely."""

from canonbot.core.content.blocks import BlockList
from canonbot.core.digests import digest_bytes
from canonbot.core.pages import Page, Reader, Reply
from canonbot.core.recent import Recent
from canonbot.stores.state import State

_RECENT_PAGES = 2_000
_MAX_BLOCKS_HELD = 100_000
_MAX_LISTS_HELD = 64


def page_id(url: str, rendered: bool) -> str:
    """A rendered page is never the same page as an unrendered one."""
    return f"rendered {url}" if rendered else url


class PageRepository:
    def __init__(self, state: State, reader: Reader) -> None:
        self._state = state
        self.reader = reader
        self._recent: Recent[str, Page] = Recent(_RECENT_PAGES)
        self._block_lists: Recent[tuple[str, str], BlockList] = Recent(_MAX_LISTS_HELD)

    async def add(self, reply: Reply, for_spider: bool = True) -> Page:
        page = self.reader.read(reply)
        page.for_spider = for_spider
        await self.record(page, reply.body)
        return page

    async def record(self, page: Page, body: bytes = b"") -> None:
        # Before any wait, so that no one fetches the URL for want of its record.
        self._recent[page_id(page.key, page.rendered)] = page
        if body and page.encoding and not page.limit:
            page.spooled = await self._state.store.spool(body)
        await self._state.pages.put(page_id(page.url, page.rendered), page)
        if page.key != page.url:
            await self._state.spellings.put(page_id(page.key, page.rendered), page.url)

    async def forget(self, page: Page) -> None:
        self._recent.pop(page_id(page.key, page.rendered), None)
        await self._state.pages.delete(page_id(page.url, page.rendered))

    async def find(self, key: str, rendered: bool) -> Page | None:
        wanted = page_id(key, rendered)
        page = self._recent.get(wanted) or await self._state.pages.get(wanted)
        if page is None and (url := await self._state.spellings.get(wanted)):
            page = await self._state.pages.get(page_id(url, rendered))
        return page or self._recent.get(wanted)

    async def body_of(self, page: Page) -> bytes | None:
        body = await self._state.store.unspool(page.spooled) if page.spooled else None
        return body if body is not None and digest_bytes(body) == page.body else None

    async def block_list(self, page: Page) -> BlockList | None:
        """None if the page is not HTML, or the spool no longer has its body."""
        version = (page.key, page.body)
        if (block_list := self._block_lists.get(version)) is None:
            if (body := await self.body_of(page)) is None:
                return None
            block_list = self.reader.block_list(page, body)
            while sum(held.weight for held in self._block_lists.values()) > _MAX_BLOCKS_HELD:
                self._block_lists.popitem(last=False)
        self._block_lists[version] = block_list
        return block_list
