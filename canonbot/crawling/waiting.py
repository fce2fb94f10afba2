"""Holding downloads back: while many pages wait for a verdict, or the limit on requests is met."""

import time
from asyncio import Event, timeout
from contextlib import suppress
from weakref import WeakSet

from scrapy import Request

from canonbot.crawling.meta import OWN

_RECHECK_SECONDS = 0.5


async def is_set_within(event: Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with timeout(seconds):
            return await event.wait()
    return False


class Progress:
    """Wakes those who wait, each time that it is announced."""

    def __init__(self) -> None:
        self._event = Event()

    def announce(self) -> None:
        self._event.set()
        self._event.clear()

    async def comes_within(self, seconds: float) -> bool:
        return await is_set_within(self._event, seconds)


class Backlog:
    """Counts the pages that are being matched. Enter it for each.

    Scrapy limits the bytes of the responses in memory. A page that waits holds far more than its
    body, so the spider's downloads also wait for this count to fall.
    """

    def __init__(self) -> None:
        self._pages = 0
        self._shrinking = Progress()

    def __enter__(self) -> None:
        self._pages += 1

    def __exit__(self, *error: object) -> None:
        self._pages -= 1
        self._shrinking.announce()

    async def wait_until(self, pages: int, seconds: float) -> None:
        """Wait until no more than this many are left, or the time is up."""
        deadline = time.monotonic() + seconds
        while self._pages > pages and (left := deadline - time.monotonic()) > 0:
            await self._shrinking.comes_within(left)


class ConcurrencyGate:
    """Keeps ``CONCURRENT_REQUESTS``, which the engine checks only for scheduled requests."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        # Weak, since a later middleware may replace a request, which then never leaves.
        self._downloading: WeakSet[Request] = WeakSet()
        self._leaving = Progress()

    async def enter(self, request: Request) -> None:
        while self._is_full(request):
            await self._leaving.comes_within(_RECHECK_SECONDS)
        self._downloading.add(request)

    def _is_full(self, request: Request) -> bool:
        """A request is held back only if it, or one under way, is canonbot's."""
        is_at_limit = 0 < self._limit <= len(self._downloading)
        return is_at_limit and any(OWN in one.meta for one in (request, *self._downloading))

    def leave(self, request: Request) -> None:
        self._downloading.discard(request)
        self._leaving.announce()
