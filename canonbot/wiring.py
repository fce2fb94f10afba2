"""One crawl's canonbot: made by whichever component is built first, and shared by the rest."""

import logging
import time
from contextlib import ExitStack
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Spider, signals
from scrapy.core.engine import ExecutionEngine
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.utils.asyncio import create_looping_call
from scrapy.utils.defer import deferred_from_coro

from canonbot.config import Config
from canonbot.core.items.fields import FieldReader
from canonbot.core.items.generated import Generated
from canonbot.core.pages import Page
from canonbot.core.urlrules.rulesfile import read_rules
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.downloads import SharedDownloads
from canonbot.crawling.exports import ExportWatch
from canonbot.crawling.faults import Faults
from canonbot.crawling.skipper import Skipper
from canonbot.crawling.startup import is_a_crawl, open_run, plain_errors
from canonbot.crawling.visits import CallbackLog, Items
from canonbot.delivery.decisions import DeliveryContext
from canonbot.delivery.history import History
from canonbot.delivery.samples import FieldSamples
from canonbot.matching.cases import Judge
from canonbot.skipping.rules import UrlRules
from canonbot.stores.claims import Claims
from canonbot.stores.migrations import began_in_format_1
from canonbot.stores.records import Worker
from canonbot.stores.workers import WorkerRegistry
from canonbot.waiting import Event

logger = logging.getLogger(__name__)

_TICK = 1.0


class Runtime:
    @classmethod
    def of(cls, crawler: Crawler) -> "Runtime":
        holder: Any = crawler
        if not hasattr(holder, "_canonbot"):
            with plain_errors(), ExitStack() as cleanup:
                config = Config.from_settings(crawler.settings)
                is_wanted = config.enabled and is_a_crawl(crawler.spider)
                holder._canonbot = cls(crawler, config, cleanup) if is_wanted else None
        if not isinstance(holder._canonbot, cls):
            raise NotConfigured
        return holder._canonbot

    def __init__(self, crawler: Crawler, config: Config, cleanup: ExitStack) -> None:
        assert crawler.spider is not None and crawler.stats is not None
        self.crawler, self.config, self.settings = crawler, config, crawler.settings
        self.spider: Spider = crawler.spider
        self._stats = crawler.stats
        self._inc_stat = crawler.stats.inc_value  # the collector's attributes are slow to get
        self._rules = read_rules(config.rules) if config.rules else []
        self.state, self.folder = open_run(
            config, self.spider.name, self.settings["JOBDIR"], cleanup
        )
        state = self.state

        self.workers = WorkerRegistry(state)
        self.faults = Faults(self.count)
        self._claims = Claims(state.store, state.id, self.workers.me.id)
        self.judge = Judge(state, config, self._claims, self.count)
        self.rules = UrlRules(
            state,
            self.judge,
            config.ignored,
            config.compares_whole_items or bool(config.compare_fields),
            self.count,
        )
        history = History(state, self.judge, self.workers)
        self.samples = FieldSamples(self.count)
        self.context = DeliveryContext(
            state, self._claims, self.workers, history, self.samples, self.count, config.only_new
        )
        self.callback_keys = CallbackKeys(self.spider, self.settings, config.ignore_meta)
        ignored = (*config.ignore_fields, *filter(None, [config.item_field]))
        compares = config.compares_whole_items
        self.fields = FieldReader(ignored, Generated(time.time())) if compares else None
        self.callbacks = CallbackLog()
        self.downloads = SharedDownloads(state.store)
        self.items = Items()
        self.being_judged = 0
        self.skipper = Skipper(self) if state.run.skipping else None
        self.pages: WeakKeyDictionary[Response, Page] = WeakKeyDictionary()
        """What the downloader middleware read, for the spider middleware."""

        self._exports = ExportWatch(crawler)
        self._ticker = create_looping_call(self._start_tick)
        self._tick_over: Event | None = None
        self._close_reason = ""
        crawler.signals.connect(self._spider_opened, signals.spider_opened)
        crawler.signals.connect(self._spider_closed, signals.spider_closed)
        crawler.signals.connect(self._engine_stopped, signals.engine_stopped)
        self._cleanup = cleanup.pop_all()

    @property
    def engine(self) -> ExecutionEngine:
        assert self.crawler.engine is not None
        return self.crawler.engine

    @property
    def is_offline(self) -> bool:
        """The user wants this crawl to be answered from the HTTP cache alone."""
        return all(map(self.settings.getbool, ("HTTPCACHE_ENABLED", "HTTPCACHE_IGNORE_MISSING")))

    def count(self, name: str) -> None:
        self._inc_stat(f"canonbot/{name}")
        self.workers.count(name)

    def set_stat(self, name: str, value: int) -> None:
        self._stats.set_value(f"canonbot/{name}", value)

    async def _spider_opened(self) -> None:
        with self.faults.guard("starting"):
            self._warn_about(await self.workers.join())
            self.callback_keys.with_format_1 = await began_in_format_1(self.state.store)
            await self.rules.load(self._rules)
        self._ticker.start(_TICK, now=False)

    def _warn_about(self, earlier: list[Worker]) -> None:
        run, location = self.state.run, self.state.store.location
        crashed = [w for w in earlier if not w.ended and not self.workers.is_running(w)]
        if crashed and run.resumable:
            self.count("resumed_after_crash")
            logger.warning(
                "The last crawl with this JOBDIR did not stop cleanly. Scrapy's queue does not "
                "survive that, so this crawl may finish with pages never visited. To get them all, "
                "crawl again with a new JOBDIR and -s CANONBOT_STATE=%s -s CANONBOT_ONLY_NEW=1",
                location,
            )
        elif self.config.run and earlier and all(w.ended == "finished" for w in earlier):
            logger.warning(
                "The run %r has finished before, and what it delivered then will be dropped now. "
                "Give each new crawl a new CANONBOT_RUN.",
                run.name,
            )

    def _start_tick(self) -> None:
        if self._tick_over is None or self._tick_over.happened:
            self._tick_over = Event()
            deferred_from_coro(self._tick(self._tick_over))

    async def _tick(self, over: Event) -> None:
        with self.faults.guard("saving the state"):
            await self.workers.report_in()
            if self.state.store.shared:
                await self._claims.renew()
                await self.rules.refresh()
            self.faults.store_answered()
        over.set()

    def _spider_closed(self, reason: str) -> None:
        self._close_reason = reason

    async def _engine_stopped(self) -> None:
        """Only now have the feeds been written, so only now do this worker's deliveries count."""
        if self._ticker.running:
            self._ticker.stop()
        if self._tick_over is not None:
            await self._tick_over.wait(_TICK * 30)
        if failed := self._exports.failure:
            logger.warning("%s failed, so what this crawl delivered will come again.", failed)
        with self.faults.guard("closing the state"), self._cleanup:
            await self.workers.leave(self._close_reason or "stopped", clean=not failed)
