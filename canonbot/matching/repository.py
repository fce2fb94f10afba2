"""The pages of a run: recording them, finding them by URL, and reading them closely."""

from cachetools import LRUCache
from msgspec import Struct, structs

from canonbot.core.content.blocks import BlockList
from canonbot.core.digests import digest_bytes
from canonbot.core.pages import Page, Reader, Reply
from canonbot.core.urls import url_key
from canonbot.stores.state import State

_RECENT_PAGES = 2_000
_MAX_BLOCKS_HELD = 100_000
_MAX_LISTS_HELD = 64


def page_id(url: str, rendered: bool) -> str:
    """A rendered page is never the same page as an unrendered one."""
    return f"rendered {url}" if rendered else url


class Arrival(Struct):
    """A reply for the spider that has been downloaded, and is read when it is first needed."""

    reply: Reply
    replayed: bool = False
    """canonbot fetched it as a target, so it may have been read already."""
    page: Page | None = None


class PageRepository:
    def __init__(self, state: State, reader: Reader) -> None:
        self._state = state
        self.reader = reader
        self._unread: dict[str, Arrival] = {}
        self._recent: LRUCache[str, Page] = LRUCache(_RECENT_PAGES)
        self._block_lists: LRUCache[tuple[str, str], BlockList] = LRUCache(_MAX_BLOCKS_HELD, _size)

    def expect(self, arrival: Arrival) -> None:
        """From now on ``find`` knows the reply, so that nobody fetches its URL as a target."""
        self._unread[page_id(url_key(arrival.reply.url), arrival.reply.rendered)] = arrival

    async def read(self, arrival: Arrival) -> Page:
        reply, key = arrival.reply, url_key(arrival.reply.url)
        if self._unread.get(page_id(key, reply.rendered)) is arrival:
            del self._unread[page_id(key, reply.rendered)]
        known = await self.find(key, reply.rendered) if arrival.replayed else None
        if arrival.page is not None:
            return arrival.page
        if known is not None and known.body == digest_bytes(reply.body):
            arrival.page = structs.replace(known, for_spider=True)
            await self.record(arrival.page)
        else:
            arrival.page = self.reader.read(reply)
            await self.record(arrival.page, reply.body)
        return arrival.page

    async def read_the_rest(self) -> None:
        """For replies that never reach the spider middleware, as when a callback raises."""
        for arrival in list(self._unread.values()):
            await self.read(arrival)

    async def add(self, reply: Reply, for_spider: bool = True) -> Page:
        page = self.reader.read(reply)
        page.for_spider = for_spider
        await self.record(page, reply.body)
        return page

    async def record(self, page: Page, body: bytes = b"") -> None:
        # This comes before any wait, or another task could fetch the URL meanwhile.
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
        if wanted in self._unread:
            return await self.read(self._unread[wanted])
        page = self._recent.get(wanted) or await self._state.pages.get(wanted)
        if page is None:
            url = await self._state.spellings.get(wanted)
            page = await self._state.pages.get(page_id(url, rendered)) if url else None
        if page is None and wanted in self._unread:  # it arrived during the waits above
            return await self.read(self._unread[wanted])
        return page or self._recent.get(wanted)

    async def body_of(self, page: Page) -> bytes | None:
        body = await self._state.store.unspool(page.spooled) if page.spooled else None
        return body if body is not None and digest_bytes(body) == page.body else None

    async def block_list(self, page: Page) -> BlockList | None:
        """None if the page is not HTML, or the spool no longer has its body."""
        block_list = self._block_lists.get((page.key, page.body))
        if block_list is None:
            body = await self.body_of(page)
            if body is None:
                return None
            block_list = self._block_lists[page.key, page.body] = self.reader.block_list(page, body)
        return block_list


def _size(block_list: BlockList) -> int:
    """The largest page leaves room for one to compare it with."""
    return min(max(block_list.weight, _MAX_BLOCKS_HELD // _MAX_LISTS_HELD), _MAX_BLOCKS_HELD // 2)
