"""Keeping ``CONCURRENT_REQUESTS``. The engine checks it only for requests from the scheduler."""

from asyncio import Event, wait_for
from contextlib import suppress
from weakref import WeakSet

from scrapy import Request

from canonbot.crawling.own_requests.sent import OWN

_RECHECK_SECONDS = 0.5


class ConcurrencyGate:
    """Holds a request back while the limit is reached, if it or one under way is canonbot's."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        # Weak, since a later middleware may replace a request, which then never leaves.
        self._downloading: WeakSet[Request] = WeakSet()
        self._freed = Event()

    async def enter(self, request: Request) -> None:
        while self._is_full(request):
            with suppress(TimeoutError):
                await wait_for(self._freed.wait(), _RECHECK_SECONDS)
        self._downloading.add(request)

    def _is_full(self, request: Request) -> bool:
        is_at_limit = 0 < self._limit <= len(self._downloading)
        return is_at_limit and any(OWN in one.meta for one in (request, *self._downloading))

    def leave(self, request: Request) -> None:
        self._downloading.discard(request)
        freed, self._freed = self._freed, Event()
        freed.set()
