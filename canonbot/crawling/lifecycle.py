"""One worker's part in a run: joining it, saving the state each second, and leaving it."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.utils.asyncio import create_looping_call
from scrapy.utils.defer import deferred_from_coro

from canonbot.config import Config
from canonbot.core.urlrules.records import RuleRecord
from canonbot.crawling.exports import ExportWatch
from canonbot.crawling.faults import Faults
from canonbot.crawling.ports import History
from canonbot.crawling.skipper import Skipper
from canonbot.crawling.startup import upgrade
from canonbot.errors import StoreError, has_mostly_failed
from canonbot.matching.matcher import Matcher
from canonbot.skipping.rules import UrlRules
from canonbot.stores.claims import Claims
from canonbot.stores.housekeeping import compact_spool
from canonbot.stores.records import Worker
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry
from canonbot.waiting import Event

logger = logging.getLogger(__name__)

_TICK = 1.0
_ABANDONED = "downloads/abandoned"
"""Counts the downloads that a second Ctrl-C dropped. Scrapy does not make them on resuming."""


@dataclass(eq=False)
class RunLifecycle:
    crawler: Crawler
    state: State
    workers: WorkerRegistry
    claims: Claims
    matcher: Matcher
    config: Config
    rules: UrlRules
    skipper: Skipper | None
    users_rules: Sequence[RuleRecord]
    faults: Faults
    exports: ExportWatch | None
    cleanup: ExitStack
    """Closes the state and the output folder."""
    history: History | None = None

    def __post_init__(self) -> None:
        self.savers: list[Callable[[], Awaitable[None]]] = []
        """Called each second, and once more before the results are written."""
        self._ticker = create_looping_call(self._start_tick)
        self._tick_over: Event | None = None
        self._close_reason = ""
        self._has_started = False
        self.crawler.signals.connect(self._engine_started, signals.engine_started)
        self.crawler.signals.connect(self._spider_opened, signals.spider_opened)
        self.crawler.signals.connect(self._spider_closed, signals.spider_closed)
        self.crawler.signals.connect(self._engine_stopped, signals.engine_stopped)

    async def _spider_opened(self) -> None:
        with self.faults.guard_step("starting"):
            await upgrade(self.state, self.config)
            self._warn_about(await self.workers.join())
            if self.history is not None:
                await self.history.open()
            await self.rules.load(self.users_rules)
            if self.skipper is not None:
                await self.skipper.restore_withdrawn()
        self._ticker.start(_TICK, now=False)

    def _warn_about(self, earlier: list[Worker]) -> None:
        crashed = [w for w in earlier if not w.ended and not self.workers.is_running(w)]
        crashed += [w for w in earlier if _ABANDONED in w.counts]
        if crashed and self.state.run.resumable:
            self.workers.count("resumed_after_crash")
            logger.warning(
                "The last crawl with this JOBDIR did not stop cleanly. Scrapy loses requests that "
                "way, so this crawl may finish with pages never visited. To get them all, "
                "crawl again with a new JOBDIR and -s CANONBOT_STATE=%s -s CANONBOT_ONLY_NEW=1",
                self.state.store.location,
            )
        elif self.config.run and earlier and all(w.ended == "finished" for w in earlier):
            logger.warning(
                "The run %r has finished before, and what it delivered then will be dropped now. "
                "Give each new crawl a new CANONBOT_RUN.",
                self.state.run.name,
            )

    def _start_tick(self) -> None:
        if self._tick_over is None or self._tick_over.happened:
            self._tick_over = Event()
            deferred_from_coro(self._tick(self._tick_over))

    async def _tick(self, over: Event) -> None:
        with self.faults.guard_step("saving the state"):
            await self.matcher.catch_up()
            for save in self.savers:
                await save()
            await self.workers.save()
            if self.state.store.shared:
                await self.claims.renew()
                await self.rules.refresh()
                if self.skipper is not None:
                    await self.skipper.restore_withdrawn()
            self.faults.store_answered()
        over.set()

    async def save_last(self) -> None:
        """Save all that the result files need. Call it as the spider closes."""
        assert self.crawler.engine is not None
        if abandoned := self.crawler.stats.get_value("downloader/request_dropped_count"):
            self.workers.count(_ABANDONED, abandoned)
        self.state.store.try_again()
        with self.faults.guard_step("looking at the queue"):
            self.workers.me.drained = self.crawler.engine.spider_is_idle()
            await self.matcher.catch_up()
            for save in self.savers:
                await save()
            if self.history is not None:
                await self.history.finish()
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
        if self._ticker.running:
            self._ticker.stop()
        if self._tick_over is not None:
            await self._tick_over.wait(_TICK * 30)
        failure = self.exports.failure if self.exports else ""
        if failure:
            logger.warning(
                "%s failed, so what this crawl delivered will come again. "
                "Mend the error in the log above, and crawl again.",
                failure,
            )
        self.state.store.try_again()
        with self.faults.guard_step("closing the state"), self.cleanup:
            if self.history is not None and not failure:
                await self.history.commit()
            await self.workers.leave(self._close_reason or "stopped", clean=not failure)
            if self._close_reason == "finished" or not self.state.run.resumable:
                await compact_spool(self.state, self.workers)
        self.faults.log_conclusion(self.workers.me.counts)
        self._mark_failure()

    def _mark_failure(self) -> None:
        """Scrapy's commands then exit with 1."""
        if has_mostly_failed(self.workers.me.counts) or (self.history and self.history.is_stopped):
            self.crawler.stats.set_value("finish_reason_error", True)
