"""One worker's part in a run: joining it, saving the state each second, and leaving it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from scrapy import signals
from scrapy.crawler import Crawler

from canonbot.config import Config
from canonbot.crawling.extra import Extra
from canonbot.crawling.faults import Faults
from canonbot.crawling.startup import upgrade
from canonbot.crawling.waiting import is_set_within
from canonbot.errors import StoreError, has_mostly_failed
from canonbot.stores.records import Worker
from canonbot.stores.workers import WorkerRegistry

logger = logging.getLogger(__name__)

_TICK = 1.0
_WAIT_FOR_LAST_TICK = 30.0
_ABANDONED = "downloads/abandoned"
"""Counts the downloads that a second Ctrl-C dropped. Scrapy does not make them on resuming."""


@dataclass(eq=False)
class RunLifecycle:
    crawler: Crawler
    config: Config
    workers: WorkerRegistry
    faults: Faults
    extras: Sequence[Extra]
    cleanup: ExitStack
    """Closes the state and the output folder."""

    def __post_init__(self) -> None:
        self.savers: list[Callable[[], Awaitable[None]]] = []
        """Called each second, and once more before the results are written."""
        self._state = self.workers.state
        self.find_failure: Callable[[], str] = str
        """Names what failed to write the items, if anything. Set if the state is kept."""
        self._ticker: asyncio.Task[None] | None = None
        self._stopped = asyncio.Event()
        self._close_reason = "stopped"
        self._has_started = False
        self.crawler.signals.connect(self._engine_started, signals.engine_started)
        self.crawler.signals.connect(self._spider_opened, signals.spider_opened)
        self.crawler.signals.connect(self._spider_closed, signals.spider_closed)
        self.crawler.signals.connect(self._engine_stopped, signals.engine_stopped)

    async def _spider_opened(self) -> None:
        with self.faults.guard_step("starting"):
            await upgrade(self._state, self.config)
            self._warn_about(await self.workers.join())
            for extra in self.extras:
                await extra.open()
        self._ticker = asyncio.create_task(self._tick_until_stopped())

    def _warn_about(self, earlier: list[Worker]) -> None:
        if self._state.run.resumable and any(map(self._has_crashed, earlier)):
            self.workers.count("resumed_after_crash")
            logger.warning(
                "The last crawl with this JOBDIR did not stop cleanly. Scrapy loses requests that "
                "way, so this crawl may finish with pages never visited. To get them all, "
                "crawl again with a new JOBDIR and -s CANONBOT_STATE=%s -s CANONBOT_ONLY_NEW=1",
                self._state.store.location,
            )
        elif self.config.run and {worker.ended for worker in earlier} == {"finished"}:
            logger.warning(
                "The run %r has finished before, and what it delivered then will be dropped now. "
                "Give each new crawl a new CANONBOT_RUN.",
                self._state.run.name,
            )

    def _has_crashed(self, worker: Worker) -> bool:
        if worker.ended:
            return _ABANDONED in worker.counts
        return not self.workers.is_running(worker)

    async def _tick_until_stopped(self) -> None:
        while not await is_set_within(self._stopped, _TICK):
            await self._tick()

    async def _tick(self) -> None:
        with self.faults.guard_step("saving the state"):
            await self._save_what_waits()
            await self.workers.save()
            if self._state.store.shared:
                await self.workers.claims.renew()
                for extra in self.extras:
                    await extra.catch_up()
            self.faults.store_answered()

    async def _save_what_waits(self) -> None:
        for save in self.savers:
            await save()

    async def save_last(self) -> None:
        """Save all that the result files need. Call it as the spider closes."""
        if abandoned := self.crawler.stats.get_value("downloader/request_dropped_count"):
            self.workers.count(_ABANDONED, abandoned)
        self._state.store.try_again()
        with self.faults.guard_step("looking at the queue"):
            self.workers.me.drained = self.crawler.engine.spider_is_idle()
            await self._save_what_waits()
            for extra in self.extras:
                await extra.finish()
        try:
            await self.workers.save()
        except StoreError:
            logger.warning(
                "No results were written, as the state cannot be used. "
                "When it is back, write them with canonbot report."
            )
            raise

    def _engine_started(self) -> None:
        self._has_started = True

    async def _spider_closed(self, reason: str) -> None:
        self._close_reason = reason
        self._mark_failure()
        if not self._has_started:  # closed as it opened, so engine_stopped is never sent
            await self._engine_stopped()

    async def _engine_stopped(self) -> None:
        """The feeds have been written by now, so this worker's deliveries can count."""
        self._stopped.set()
        if self._ticker is not None:
            await asyncio.wait([self._ticker], timeout=_WAIT_FOR_LAST_TICK)
        failure = self.find_failure()
        if failure:
            logger.warning(
                "%s failed, so what this crawl delivered will come again. "
                "Mend the error in the log above, and crawl again.",
                failure,
            )
        self._state.store.try_again()
        with self.faults.guard_step("closing the state"), self.cleanup:
            if not failure:
                for extra in self.extras:
                    await extra.commit()
            await self.workers.leave(self._close_reason, clean=not failure)
            if await self._state.store.has_other_bodies():
                from canonbot.stores.housekeeping import compact_spool

                await compact_spool(self._state, self.workers)
        self.faults.log_conclusion(self.workers.me.counts)
        self._mark_failure()

    def _mark_failure(self) -> None:
        """Scrapy's commands then exit with 1."""
        if has_mostly_failed(self.workers.me.counts) or self.faults.has_stopped_the_crawl:
            self.crawler.stats.set_value("finish_reason_error", True)
