"""The one place that builds a run's objects, and hands each of them what it uses.

Only the hooks and the commands import this module.
"""

import logging
from collections.abc import Callable
from contextlib import ExitStack

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from canonbot.config import ALL_FIELDS, Config, lists_split_by_spaces, load_strategy
from canonbot.core.items.fields import FieldChoice
from canonbot.crawling.actions import ItemActions
from canonbot.crawling.backlog import Backlog
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.downloads import SharedDownloads
from canonbot.crawling.dropped import DroppedFiles
from canonbot.crawling.exports import ExportWatch
from canonbot.crawling.faults import Faults
from canonbot.crawling.fetcher import TargetFetcher
from canonbot.crawling.itemflow import ItemFlow
from canonbot.crawling.lifecycle import RunLifecycle
from canonbot.crawling.own_requests.concurrency import ConcurrencyGate
from canonbot.crawling.replies import origin_of
from canonbot.crawling.revalidation import Revalidator
from canonbot.crawling.skipper import Skipper
from canonbot.crawling.startup import open_run, plain_errors
from canonbot.crawling.trust import Trust
from canonbot.crawling.undocumented import is_a_crawl
from canonbot.crawling.urlfield import UrlField
from canonbot.crawling.visits import Visits
from canonbot.dedupe.comparing import Comparer
from canonbot.dedupe.copies import Dedupe
from canonbot.dedupe.reader import ItemReader
from canonbot.dedupe.samples import FieldSamples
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
from canonbot.skipping.learning import RuleLearner
from canonbot.skipping.rules import UrlRules, read_rules
from canonbot.stores.claims import Claims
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
        concurrency: int = 16,
    ) -> None:
        self.state = state
        self.config = config
        self.workers = WorkerRegistry(state, on_count, is_dry=not config.drop)
        count = self.workers.count
        self.faults = Faults(count)
        self.claims = Claims(state.store, state.id, self.workers.me.id)

        is_lazy = has_items and not state.run.resumable and config.may_defer_reading
        deferral = Deferral(state.unread, state.store.spool_cap) if is_lazy else None
        reader = config.reader
        earlier = EarlierPages(state, reader.selectors) if config.state else None
        self.pages = PageRepository(state, reader, deferral, earlier)
        self.budget = Budget(config.noise_budget, config.noise_share)
        self.measurer = NoiseMeasurer(state, self.pages, self.budget, self.claims, count)
        self.rules = UrlRules(state, config.ignored, count)
        self.matcher = Matcher(state, self.pages, self.measurer, self.claims, config.ignored)
        self.cases = CaseBuilder(
            self.pages, self.matcher, self.budget, load_strategy(config.strategy), config.max_hops
        )

        ignored = (*config.ignore_fields, *filter(None, [config.item_field]))
        named = tuple(name for name in config.compare_fields if name != ALL_FIELDS)
        has_records = bool(config.item_key or config.state)
        is_whole = config.compares_whole_items or (has_records and not named)
        choice = FieldChoice(is_whole, ignored, named)
        self.reader = ItemReader(choice)
        self.samples = FieldSamples(count)
        self.investigator = Investigator(state, config, self.pages, self.measurer, self.cases)
        comparer = Comparer(choice, self.investigator, config.only_new)
        self.dedupe = Dedupe(state, self.workers, self.claims, comparer, config)
        self.learner = RuleLearner(
            self.rules, self.pages, self.measurer, has_items and config.compares_items, concurrency
        )


class CrawlParts(RunParts):
    """What the components of one crawl share."""

    def __init__(self, crawler: Crawler, config: Config, cleanup: ExitStack) -> None:
        assert crawler.spider is not None and crawler.stats is not None
        config = config.for_spider(crawler.spider)
        for warning in lists_split_by_spaces(crawler.settings):
            logger.warning("%s", warning)
        users_rules = read_rules(config.rules) if config.rules else []
        exports = None
        if config.state or crawler.settings["JOBDIR"]:
            exports = ExportWatch(crawler)
            cleanup.callback(exports.close)
        cleanup.callback(_parts.pop, crawler, None)
        state, self.folder = open_run(
            config, crawler.spider.name, crawler.settings["JOBDIR"], cleanup
        )
        concurrency = crawler.settings.getint("CONCURRENT_REQUESTS") or 16
        inc_value = crawler.stats.inc_value  # the collector's attributes are slow to get
        super().__init__(
            state,
            config,
            lambda name, amount: inc_value(f"canonbot/{name}", amount),
            True,
            concurrency,
        )
        count, faults, pages, rules = self.workers.count, self.faults, self.pages, self.rules

        self.callback_keys = CallbackKeys(crawler, config, state.run)
        self.downloads = SharedDownloads(pages, crawler, config.fetch_timeout * 2, count)
        fingerprinter = crawler.request_fingerprinter
        assert fingerprinter is not None
        self.origin_of = lambda response, carried: origin_of(
            response, state.run.started_at, carried, fingerprinter
        )
        self.gate = ConcurrencyGate(crawler.settings.getint("CONCURRENT_REQUESTS"))
        sparing = rules if state.run.skipping else None
        self.fetcher = TargetFetcher(
            crawler, config.fetch_timeout, pages, self.downloads, self.budget, sparing, count
        )
        self.backlog = Backlog()
        self.skipper = None
        if state.run.skipping:
            keys = self.callback_keys
            self.skipper = Skipper(
                crawler, state.skips, rules, pages, self.downloads, keys, self.backlog, count
            )

        names = (safe_name(state.run.name), self.workers.me.id)
        dropped = None
        if self.folder:
            dropped = DroppedFiles(self.folder / "dropped", *names, config.dropped_runs)
        self.actions = ItemActions(config, dropped, count, faults)
        self.url_field = UrlField(config.url_field, state.canonicals, self.actions, count)
        self.flow = ItemFlow(
            self.dedupe,
            self.reader,
            self.samples,
            self.url_field,
            self.actions,
            self.learner,
            faults,
        )
        self.trust, self.revalidator = Trust(crawler, state, count), None
        if config.state:
            self.revalidator = Revalidator(
                crawler, config, self.investigator, pages, self.callback_keys, self.trust, faults
            )
        self.visits = Visits(crawler.signals, self.flow, self.revalidator, self.skipper, faults)
        self.idle_settings = IdleSettings(crawler.signals, config, pages.reader.selectors)
        self.lifecycle = RunLifecycle(
            crawler,
            state,
            self.workers,
            self.claims,
            self.matcher,
            config,
            rules,
            self.skipper,
            users_rules,
            faults,
            exports,
            cleanup.pop_all(),
        )


_parts: dict[Crawler, CrawlParts] = {}
"""Of the crawls that are under way."""


def parts_of(crawler: Crawler) -> CrawlParts:
    """The first component to ask builds them. Raises NotConfigured where canonbot is off."""
    if crawler not in _parts:
        with plain_errors(), ExitStack() as cleanup:
            config = Config.from_settings(crawler.settings)
            if not (config.enabled and is_a_crawl(crawler.spider)):
                raise NotConfigured
            _parts[crawler] = CrawlParts(crawler, config, cleanup)
    return _parts[crawler]
