"""The pages of a run: recording them, finding them by URL, and reading them closely."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from cachetools import FIFOCache, LRUCache
from msgspec import Struct, structs

from canonbot.core.content.blocks import BlockList
from canonbot.core.content.body import Body
from canonbot.core.digests import digest_bytes
from canonbot.core.limits import PastLimit
from canonbot.core.pages import FAILED, Page, Reply
from canonbot.core.reader import Reader, Reading
from canonbot.core.urls import url_key
from canonbot.matching.deferral import Deferral
from canonbot.matching.earlier import EarlierPages
from canonbot.stores.state import State

_RENDERED = "rendered "
_RECENT_PAGES = 2_000
_MAX_BLOCKS_HELD = 100_000
_MAX_LISTS_HELD = 64
_SMALL_BODY = 2**15


def page_id(url: str, rendered: bool) -> str:
    """A rendered page is never the same page as an unrendered one."""
    return _RENDERED + url if rendered else url


class Arrival(Struct):
    """A reply for the spider that has been downloaded, and is read when it is first needed."""

    reply: Reply
    replayed: bool = False
    """canonbot fetched it as a target, so it may have been read already."""
    page: Page | None = None


class PageRepository:
    def __init__(
        self,
        state: State,
        reader: Reader,
        deferral: Deferral | None = None,
        earlier: EarlierPages | None = None,
    ) -> None:
        self.earlier = earlier
        self._state = state
        self.reader = reader
        self.deferral = deferral
        self.read_late: deque[tuple[Page, Page]] = deque()
        """Pages that were read only when needed, and await the matcher: as they were, and are."""
        self._arrivals: dict[str, Arrival] = {}
        self._unmatched: LRUCache[str, Page] = LRUCache(_RECENT_PAGES)
        """The unread pages that may be waiting for their targets."""
        self._bytes_completed = 0
        self._tickets: FIFOCache[str, tuple[str, int]] = FIFOCache(
            state.store.spool_cap // 4, _size_of_ticket
        )
        """Of the latest bodies, with their sizes. The spool still has these."""
        self._last_read: LRUCache[tuple[str, str], Body] = LRUCache(2)
        """A page and its target are often read one after the other, and then compared."""
        self._recent: LRUCache[str, Page] = LRUCache(_RECENT_PAGES)
        self._block_lists: LRUCache[tuple[str, str], BlockList] = LRUCache(_MAX_BLOCKS_HELD, _size)

    def expect(self, arrival: Arrival) -> None:
        """From now on ``find`` knows the reply, so that nobody fetches its URL as a target."""
        self._arrivals[page_id(url_key(arrival.reply.url), arrival.reply.rendered)] = arrival

    async def read(self, arrival: Arrival) -> Page:
        reply, key = arrival.reply, url_key(arrival.reply.url)
        earlier = None if arrival.page else await self._from_earlier(reply)
        if self._arrivals.get(page_id(key, reply.rendered)) is arrival:
            del self._arrivals[page_id(key, reply.rendered)]
        known = await self.find(key, reply.rendered) if arrival.replayed else None
        if arrival.page is not None:
            return arrival.page
        if known is not None and known.body == digest_bytes(reply.body):
            arrival.page, known.for_spider, known.referer = known, True, reply.referer
            self._recent[page_id(key, reply.rendered)] = known
            await self._put(known)
        else:
            arrival.page = earlier or self._read(reply)
            await self.record(arrival.page, reply.body)
        return arrival.page

    def _read(self, reply: Reply) -> Page:
        """A URL that comes again has a candidate: its earlier reply."""
        is_new = page_id(url_key(reply.url), reply.rendered) not in self._recent
        deferral = self.deferral
        may_defer = is_new and deferral is not None and deferral.may_defer(len(reply.body))
        page = self._keep_tree(self.reader.reading(reply, may_defer))
        page.terms = self.earlier.terms_of(reply) if self.earlier else ""
        return page

    async def _from_earlier(self, reply: Reply) -> Page | None:
        name = page_id(reply.url, reply.rendered)
        return await self.earlier.find(name, reply) if self.earlier else None

    async def read_the_rest(self) -> None:
        """For replies that never reach the spider middleware, as when a callback raises."""
        for arrival in list(self._arrivals.values()):
            async with self.giving_up_on_error(arrival.reply):
                await self.read(arrival)

    @asynccontextmanager
    async def giving_up_on_error(self, reply: Reply) -> AsyncIterator[None]:
        """If the work on a page raises, its record says only that, so nothing is claimed of it."""
        try:
            yield
        except Exception:
            page = Page(reply.url, url_key(reply.url), reply.status, reply.fetched_at, error=FAILED)
            page.rendered, page.referer = reply.rendered, reply.referer
            self._arrivals.pop(page_id(page.key, page.rendered), None)
            self._recent[page_id(page.key, page.rendered)] = page
            await self._put(page)
            raise

    async def add(self, reply: Reply, for_spider: bool = True) -> Page:
        page = await self._from_earlier(reply) or self._read(reply)
        page.for_spider = for_spider
        await self.record(page, reply.body)
        return page

    def _keep_tree(self, reading: Reading) -> Page:
        page, body = reading
        if body is not None:
            self._last_read[page.key, page.body] = body
        return page

    async def complete(self, page: Page) -> None:
        """Read a page, if it has had only a glance."""
        if page.unread:
            await self._parse(page)
            await self._put(page)

    async def in_full(self, page: Page) -> Page:
        """As ``complete``, but on a copy, which is not recorded."""
        page = structs.replace(page)
        if page.unread:
            await self._parse(page)
        return page

    async def _parse(self, page: Page) -> None:
        data = await self.body_of(page)
        if data is None:  # the spool could not be written, or has moved on since an earlier run
            page.unread, page.terms = False, ""  # so the next run does not take this record
        else:
            self._bytes_completed += len(data)
            self._keep_tree(Reading(page, self.reader.complete(page, data)))

    async def spool(self, body: bytes) -> str:
        if self.deferral is not None:
            self.deferral.spooled(len(body))
            while (due := await self.deferral.next_due()) is not None:
                before = self._bytes_completed
                await self.read_if_unread(due)
                self.deferral.was_read(self._bytes_completed - before)
        return await self._state.store.spool(body)

    async def unspool(self, ticket: str) -> bytes | None:
        return await self._state.store.unspool(ticket)

    async def read_if_unread(self, wanted: str) -> None:
        page = await self.stored(wanted)
        if page is None or not page.unread:
            return
        glanced = structs.replace(page)
        await self.complete(page)
        if self._unmatched.get(wanted) is not page:  # else its own task matches it, with targets
            self.read_late.append((glanced, page))

    def note_matched(self, page: Page) -> None:
        wanted = page_id(page.key, page.rendered)
        if self._unmatched.get(wanted) is page:
            del self._unmatched[wanted]

    async def record(self, page: Page, body: bytes = b"") -> None:
        if self.deferral is not None:
            await self.read_if_unread(page_id(page.key, page.rendered))
        # This comes before any wait, or another task could fetch the URL meanwhile.
        self._recent[page_id(page.key, page.rendered)] = page
        if page.unread and page.target not in ("", page.key):
            self._unmatched[page_id(page.key, page.rendered)] = page
        if page.has_blocks:
            page.spooled = await self._spool_once(page, body)
        await self._put(page)

    async def _spool_once(self, page: Page, body: bytes) -> str:
        """Equal bytes share a ticket. An unread page needs its own, to last until it is due."""
        if page.body in self._tickets and not page.unread:
            return self._tickets[page.body][0]
        ticket = await self.spool(body)
        with suppress(ValueError):  # it is larger than the cache
            self._tickets[page.body] = (ticket, len(body))
        return ticket

    async def _put(self, page: Page) -> None:
        await self._state.pages.put(page_id(page.url, page.rendered), page)
        if page.key != page.url:
            await self._state.spellings.put(page_id(page.key, page.rendered), page.url)

    async def forget(self, page: Page) -> None:
        self._recent.pop(page_id(page.key, page.rendered), None)
        await self._state.pages.delete(page_id(page.url, page.rendered))

    async def find(self, key: str, rendered: bool) -> Page | None:
        wanted = page_id(key, rendered)
        page = None if wanted in self._arrivals else await self.stored(wanted)
        if wanted in self._arrivals:  # it may also have arrived during that wait
            return await self.read(self._arrivals[wanted])
        return page or self._recent.get(wanted)

    async def stored(self, wanted: str) -> Page | None:
        page = self._recent.get(wanted) or await self._state.pages.get(wanted)
        url = None if page else await self._state.spellings.get(wanted)
        if url:
            return await self._state.pages.get(page_id(url, wanted.startswith(_RENDERED)))
        return page

    async def body_of(self, page: Page) -> bytes | None:
        body = await self._state.store.unspool(page.spooled) if page.spooled else None
        return body if body is not None and digest_bytes(body) == page.body else None

    async def block_list(self, page: Page) -> BlockList | None:
        """None if the page has no blocks or is past a limit, or the spool has lost its body."""
        block_list = self._block_lists.get((page.key, page.body))
        if block_list is not None:
            return block_list
        body = self._last_read.pop((page.key, page.body), None)
        if body is not None and page.spooled:
            block_list = self._block_lists[page.key, page.body] = BlockList.of_html(body)
        elif (data := await self.body_of(page)) is not None:
            with suppress(PastLimit):  # a glance does not show that a page is past a limit
                block_list = self.reader.block_list(page, data)
                self._block_lists[page.key, page.body] = block_list
        return block_list


def _size_of_ticket(entry: tuple[str, int]) -> int:
    return max(entry[1], _SMALL_BODY)


def _size(block_list: BlockList) -> int:
    """The largest page leaves room for one to compare it with."""
    return min(max(block_list.weight, _MAX_BLOCKS_HELD // _MAX_LISTS_HELD), _MAX_BLOCKS_HELD // 2)
