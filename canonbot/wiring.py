"""The one place that builds a run's objects, and hands each of them what it uses.

Only the hooks and the commands import this module.
"""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.utils.asyncio import is_asyncio_available

from canonbot.components import check_components
from canonbot.config import ALL_FIELDS, Config, lists_split_by_spaces, load_strategy
from canonbot.core.items.fields import FieldChoice
from canonbot.core.items.reading import ItemReader
from canonbot.crawling.actions import DroppedFiles, ItemActions
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.downloads import SharedDownloads
from canonbot.crawling.extra import Extra
from canonbot.crawling.faults import Faults
from canonbot.crawling.fetcher import TargetFetcher
from canonbot.crawling.itemflow import ItemFlow
from canonbot.crawling.judging import PageJudge
from canonbot.crawling.lifecycle import RunLifecycle
from canonbot.crawling.own_requests import OwnRequests
from canonbot.crawling.startup import open_run, plain_errors
from canonbot.crawling.undocumented import is_a_crawl
from canonbot.crawling.urlfield import UrlField
from canonbot.crawling.visits import Visits
from canonbot.crawling.waiting import Backlog
from canonbot.dedupe.comparing import Comparer
from canonbot.dedupe.copies import Dedupe
from canonbot.dedupe.samples import FieldSamples
from canonbot.errors import SettingError
from canonbot.matching.budget import Budget
from canonbot.matching.cases import CaseBuilder
from canonbot.matching.deferral import Deferral
from canonbot.matching.earlier import EarlierPages
from canonbot.matching.investigator import Investigator
from canonbot.matching.matcher import Matcher
from canonbot.matching.measurer import NoiseMeasurer
from canonbot.matching.repository import PageRepository
from canonbot.output import safe_name
from canonbot.reports.idle_settings import IdleSettings
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry

logger = logging.getLogger(__name__)


class RunParts:
    """What every run has: a crawl, an archive or a benchmark."""

    def __init__(
        self,
        state: State,
        config: Config,
        on_count: Callable[[str, int], None] | None = None,
        has_items: bool = True,
    ) -> None:
        self.state = state
        self.config = config
        self.workers = WorkerRegistry(state, config, on_count)
        count = self.workers.count
        self.faults = Faults(count)
        self.claims = self.workers.claims

        is_alone = not (state.run.resumable or state.store.shared)
        is_lazy = has_items and is_alone and config.may_defer_reading
        deferral = Deferral(state.unread, state.store.spool_cap) if is_lazy else None
        reader = config.reader
        earlier = EarlierPages(state, reader.selectors, is_lazy) if config.state else None
        self.pages = PageRepository(state, reader, deferral, earlier)
        self.budget = Budget(config.noise_budget, config.noise_share)
        self.measurer = NoiseMeasurer(state, self.pages, self.budget, self.claims, count)
        self.matcher = Matcher(state, self.pages, self.measurer, self.claims, config.ignored)
        self.cases = CaseBuilder(
            self.pages, self.matcher, self.budget, load_strategy(config.strategy), config.max_hops
        )

        ignored = (*config.ignore_fields, *filter(None, [config.item_field]))
        named = tuple(name for name in config.compare_fields if name != ALL_FIELDS)
        has_records = bool(config.item_key or config.state)
        is_whole = config.compares_whole_items or (has_records and not named)
        choice = FieldChoice(is_whole, ignored, named)
        self.reader = ItemReader(choice, time.time)
        self.samples = FieldSamples(count)
        self.investigator = Investigator(state, config, self.pages, self.measurer, self.cases)
        comparer = Comparer(choice, self.investigator, config.only_new)
        self.dedupe = Dedupe(state, self.workers, comparer, self.samples, config)


class CrawlParts(RunParts):
    """What the components of one crawl share."""

    def __init__(self, crawler: Crawler, config: Config, cleanup: ExitStack) -> None:
        assert crawler.spider is not None
        config, jobdir = config.for_spider(crawler.spider), crawler.settings["JOBDIR"]
        for warning in lists_split_by_spaces(crawler.settings):
            logger.warning("%s", warning)
        self.users_rules = []
        if config.rules:
            from canonbot.crawling.rulesfile import read_rules

            self.users_rules = read_rules(config.rules)
        find_failure: Callable[[], str] = str
        if config.state or jobdir:
            from canonbot.crawling.exports import ExportWatch

            find_failure = ExportWatch(crawler, cleanup).find_failure
        check_components(crawler.settings, config)
        cleanup.callback(_parts.pop, crawler, None)
        state, self.folder = open_run(config, crawler.spider.name, jobdir, cleanup)
        inc_value = crawler.stats.inc_value  # the collector's attributes are slow to get
        super().__init__(state, config, lambda name, amount: inc_value(f"canonbot/{name}", amount))
        count, faults, pages = self.workers.count, self.faults, self.pages
        self.extras: list[Extra] = []
        """Each extra's hook adds itself, as Scrapy builds it."""

        self.callback_keys = CallbackKeys(crawler, config, state.run)
        self.downloads = SharedDownloads(pages, crawler, config.fetch_timeout * 2, count)
        self.own_requests = OwnRequests(crawler, config.fetch_timeout, count)
        self.fetcher = TargetFetcher(self.own_requests, pages, self.downloads, self.budget, count)
        self.backlog = Backlog()
        self.judge = PageJudge(pages, self.cases, self.fetcher, self.backlog, count)

        names = (safe_name(state.run.name), self.workers.me.id)
        dropped = None
        if self.folder:
            dropped = DroppedFiles(self.folder / "dropped", *names, config.dropped_runs)
        self.actions = ItemActions(config, dropped, count, faults)
        self.url_field = UrlField(config.url_field, state.canonicals, self.actions, count)
        self.flow = ItemFlow(self.dedupe, self.reader, self.url_field, self.actions, faults)
        self.visits = Visits(crawler.signals, self.flow, self.extras, faults)
        self.idle_settings = IdleSettings(crawler.signals, config, pages.reader.selectors)
        self.lifecycle = RunLifecycle(
            crawler, config, self.workers, faults, self.extras, cleanup.pop_all()
        )
        self.lifecycle.savers.append(self.matcher.catch_up)
        self.lifecycle.find_failure = find_failure


_parts: dict[Crawler, CrawlParts] = {}
"""Of the crawls that are under way."""


def parts_of(crawler: Crawler) -> CrawlParts:
    """The first component to ask builds them. Raises NotConfigured where canonbot is off."""
    if crawler not in _parts:
        with plain_errors(), ExitStack() as cleanup:
            config = Config.from_settings(crawler.settings)
            if not (config.enabled and is_a_crawl(crawler.spider)):
                raise NotConfigured
            if not is_asyncio_available():
                raise SettingError("canonbot needs asyncio. Remove your TWISTED_REACTOR setting.")
            _parts[crawler] = CrawlParts(crawler, config, cleanup)
    return _parts[crawler]
