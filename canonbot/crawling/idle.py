"""Doing work when the spider has run out of requests, while downloads and pipelines still work."""

from asyncio import Event
from collections.abc import Awaitable, Callable

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DontCloseSpider
from scrapy.utils.asyncio import sleep
from scrapy.utils.defer import deferred_from_coro


class BeforeClosing:
    """Calls ``work`` when nothing else keeps the spider open, and then closes it.

    If the work schedules requests, the crawl goes on, and the work is called again at its end.
    """

    def __init__(self, crawler: Crawler, work: Callable[[], Awaitable[None]]) -> None:
        self._crawler = crawler
        self._work = work
        self._is_asking = False
        self._ended = Event()
        self._ended.set()
        crawler.signals.connect(self._spider_idle, signals.spider_idle)
        crawler.signals.connect(self._spider_error, signals.spider_error)

    async def wait(self) -> None:
        """The spider may be closed from outside while the work is under way."""
        await self._ended.wait()

    def _spider_error(self, response: object) -> None:
        if response is None:  # start() raised, so Scrapy has its own reason to close with
            self._crawler.signals.disconnect(self._spider_idle, signals.spider_idle)

    def _spider_idle(self) -> None:
        if self._is_asking:
            return
        if self._ended.is_set():
            self._ended = Event()
            deferred_from_coro(self._work_and_close())
        raise DontCloseSpider

    async def _work_and_close(self) -> None:
        try:
            await sleep(0)  # the other handlers of this signal may yet schedule requests
            ending = self._ending_that_others_allow()
            if ending is None:
                return
            if ending.reason == "finished":
                await self._work()
        finally:
            self._ended.set()
        if self._is_idle():
            await self._crawler.engine.close_spider_async(reason=ending.reason, error=ending.error)

    def _is_idle(self) -> bool:
        return self._crawler.engine.running and self._crawler.engine.spider_is_idle()

    def _ending_that_others_allow(self) -> CloseSpider | None:
        """A handler does not learn what the others answer, so the signal is sent once more."""
        if not self._is_idle():
            return None
        self._is_asking = True
        results = self._crawler.signals.send_catch_log(
            signals.spider_idle,
            spider=self._crawler.spider,
            dont_log=(DontCloseSpider, CloseSpider),
        )
        self._is_asking = False
        ending = CloseSpider("finished")
        for _, result in results:
            raised = getattr(result, "value", None)
            if isinstance(raised, DontCloseSpider):
                return None
            if isinstance(raised, CloseSpider):
                ending = raised
        return ending if self._is_idle() else None
