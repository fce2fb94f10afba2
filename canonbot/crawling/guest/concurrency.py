"""Keeping ``CONCURRENT_REQUESTS``. The engine checks it only for requests from the scheduler."""

from scrapy import Request, signals
from scrapy.crawler import Crawler

from canonbot.crawling import compat
from canonbot.crawling.guest.requests import OWN
from canonbot.waiting import Event

_LOOK_AGAIN = 0.5


class ConcurrencyGate:
    """The last step before a download. A spider's request waits here only for one of canonbot's."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._limit = crawler.settings.getint("CONCURRENT_REQUESTS")
        self._passed: set[Request] = set()
        self._freed = Event()
        self._has_seen_ours = False

    async def enter(self, request: Request) -> None:
        if not self._has_seen_ours:
            if OWN not in request.meta:
                return
            self._start_counting()
        while self._is_full(request):
            await self._freed.wait(_LOOK_AGAIN)
        if self._limit:
            self._passed.add(request)

    def _start_counting(self) -> None:
        """Until canonbot's first request, the engine keeps the limit by itself."""
        self._has_seen_ours = True
        self._passed = compat.requests_in_slots(self._crawler)
        self._crawler.signals.connect(self.leave, signals.request_left_downloader)

    def _is_full(self, request: Request) -> bool:
        if not 0 < self._limit <= len(self._passed):
            return False
        # A later middleware may have answered a request, which then never left a download slot.
        self._passed &= compat.active_requests(self._crawler)
        involves_ours = any(OWN in one.meta for one in (request, *self._passed))
        return involves_ours and len(self._passed) >= self._limit

    def leave(self, request: Request) -> None:
        self._passed.discard(request)
        freed, self._freed = self._freed, Event()
        freed.set()
