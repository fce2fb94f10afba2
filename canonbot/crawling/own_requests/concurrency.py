"""Keeping ``CONCURRENT_REQUESTS``. The engine checks it only for requests from the scheduler."""

from scrapy import Request, signals
from scrapy.crawler import Crawler

from canonbot.crawling import compat
from canonbot.crawling.own_requests.sent import OWN
from canonbot.waiting import Event

_RECHECK_SECONDS = 0.5


class ConcurrencyGate:
    """Holds a request back while the limit is reached, if it or one under way is canonbot's."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._limit = crawler.settings.getint("CONCURRENT_REQUESTS")
        self._downloading: set[Request] = set()
        self._freed = Event()
        self._has_seen_ours = False

    async def enter(self, request: Request) -> None:
        if not self._has_seen_ours:
            if OWN not in request.meta:
                return
            self._start_counting()
        while self._is_full(request):
            await self._freed.wait(_RECHECK_SECONDS)
        if self._limit:
            self._downloading.add(request)

    def _start_counting(self) -> None:
        """Until canonbot's first request, the engine keeps the limit by itself."""
        self._has_seen_ours = True
        self._downloading = compat.requests_in_slots(self._crawler)
        self._crawler.signals.connect(self.leave, signals.request_left_downloader)

    def _is_full(self, request: Request) -> bool:
        if not 0 < self._limit <= len(self._downloading):
            return False
        # ``leave`` is not called for a request that a later middleware answered, like the cache.
        self._downloading &= compat.active_requests(self._crawler)
        involves_ours = any(OWN in one.meta for one in (request, *self._downloading))
        return involves_ours and len(self._downloading) >= self._limit

    def leave(self, request: Request) -> None:
        self._downloading.discard(request)
        freed, self._freed = self._freed, Event()
        freed.set()
