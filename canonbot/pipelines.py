"""Item pipelines: one applies the strategy to each item, and one writes the group statistics."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.signals import spider_closed

from canonbot.core.strategies import Strategy
from canonbot.crawling.faults import Faults
from canonbot.crawling.lifecycle import RunLifecycle
from canonbot.crawling.outcomes import ItemOutcomes
from canonbot.crawling.tracking.items import RecordTracker
from canonbot.crawling.visits import BoundItem, Visit, Visits
from canonbot.delivery.decisions import Delivery, DeliveryContext
from canonbot.delivery.samples import FieldSamples
from canonbot.matching.cases import judge
from canonbot.reports import write_results
from canonbot.reports.changes import write_changes
from canonbot.reports.summary import summarise
from canonbot.signals import results_ready
from canonbot.skipping.learning import RuleLearner
from canonbot.stores.records import Receipt
from canonbot.stores.state import State
from canonbot.waiting import Event
from canonbot.wiring import parts_of

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class DedupePipeline:
    """Drops an item if the strategy's group for its page has delivered one that agrees with it."""

    strategy: Strategy
    visits: Visits
    deliveries: DeliveryContext
    outcomes: ItemOutcomes
    learner: RuleLearner
    tracker: RecordTracker | None
    faults: Faults

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "DedupePipeline":
        p = parts_of(crawler)
        pipeline = cls(
            p.strategy,
            p.visits,
            p.deliveries,
            p.outcomes,
            p.learner,
            p.tracker,
            p.faults,
        )
        p.visits.on_over = pipeline._finish
        p.visits.on_settled = p.tracker.settle if p.tracker else None
        return pipeline

    async def process_item(self, item: Any) -> Any:
        bound = self.visits.receive(item)
        if bound is None:
            return item
        visit = bound.visit
        try:
            if self._apply_strategy(visit) is None and visit.cases:
                return item
            receipt, change = await self._decide(bound)
        finally:
            visit.undecided -= 1
        if receipt is not None:
            message = self.outcomes.drop(item, visit, receipt)
            if message:
                raise DropItem(message, log_level="DEBUG")
        self.outcomes.keep(item, visit, receipt is not None, change)
        return item

    def _apply_strategy(self, visit: Visit) -> Delivery | None:
        """Once for each page. None if the strategy failed, which keeps the page's items."""
        if not visit.is_judged and visit.cases:
            visit.is_judged = True
            with self.faults.guard(visit.response.url):
                judgement = judge(self.strategy, visit.cases)
                self.deliveries.count("pages")
                visit.delivery = Delivery(
                    self.deliveries, judgement, visit.callback_key, visit.fetcher
                )
        return visit.delivery

    async def _decide(self, bound: BoundItem) -> tuple[Receipt | None, str]:
        """By the item's page, and then by its record. Also return how it has changed."""
        item, visit, decision = bound
        if decision is not None:
            with self.faults.guard(visit.response.url):
                await self.outcomes.set_url(item, visit, decision)
                fields, change = decision.fields, ""
                if visit.delivery is not None:
                    await visit.delivery.decide(decision)
                if self.tracker is not None and fields is not None:
                    change = await self.tracker.decide(item, visit, decision, fields)
                if decision.receipt is None:
                    visit.passed.setdefault(id(item), []).append(decision)
                return decision.receipt, change
        visit.failed = True
        return None, ""

    async def _finish(self, visit: Visit) -> None:
        """The page's callback has ended, and all its items have left the pipelines."""
        delivery = self._apply_strategy(visit)
        with self.faults.guard(visit.response.url):
            await self.outcomes.finish(visit)
            if self.tracker is not None:
                await self.tracker.finish(visit)
        if delivery is not None:
            with self.faults.guard(visit.response.url):
                has_arrived = await delivery.finish(not visit.failed, visit.scraped)
                # A page whose items did not arrive must not stand in for its copies.
                await self.learner.learn(delivery.judgement, delivery if has_arrived else None)

    def close_spider(self) -> None:
        self.outcomes.close()


@dataclass(eq=False)
class GroupStatsPipeline:
    """At the end, writes the group statistics of every strategy and the result files."""

    crawler: Crawler
    state: State
    folder: Path | None
    lifecycle: RunLifecycle
    samples: FieldSamples
    tracker: RecordTracker | None
    faults: Faults
    _written: Event | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "GroupStatsPipeline":
        p = parts_of(crawler)
        pipeline = cls(
            crawler, p.state, p.folder, p.lifecycle, p.deliveries.samples, p.tracker, p.faults
        )
        # Scrapy stops closing pipelines as soon as one of them fails.
        crawler.signals.connect(pipeline.close_spider, spider_closed)
        return pipeline

    async def close_spider(self) -> None:
        if self._written is None:
            self._written = Event()
            with self.faults.guard("writing the results"):
                await self._write()
            self._written.set()
        await self._written.wait()

    async def _write_changes(self, tracker: RecordTracker) -> None:
        workers = self.lifecycle.workers
        with self.faults.guard("listing the changes"):
            await tracker.note_gone(await workers.is_last_of_a_whole_run())
            await workers.save()
            if self.folder is not None and await tracker.ledger.has_earlier_run():
                await write_changes(self.state, self.folder)

    async def _write(self) -> None:
        await self.lifecycle.save_last()
        if self.tracker is not None:
            await self._write_changes(self.tracker)
        stats = await write_results(self.state, self.folder, self.samples.pairs)
        totals = {
            "groups": {name: figures["groups"] for name, figures in stats["strategies"].items()},
            "findings": stats["findings"],
            "declarations": stats["declarations"],
        }
        assert self.crawler.stats is not None
        for kind, counts in totals.items():
            for name, count in counts.items():
                self.crawler.stats.set_value(f"canonbot/{kind}/{name}", count)
        logger.info("%s", summarise(stats))
        self.crawler.signals.send_catch_log(results_ready, stats=stats)
