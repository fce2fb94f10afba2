"""Item pipelines: one applies the strategy to each item, and one writes the group statistics."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.signals import spider_closed
from scrapy.utils.request import RequestFingerprinterProtocol

from canonbot.core.strategies import Strategy
from canonbot.crawling.faults import Faults
from canonbot.crawling.lifecycle import RunLifecycle
from canonbot.crawling.outcomes import ItemOutcomes
from canonbot.crawling.replies import origin_of
from canonbot.crawling.visits import BoundItem, Visit, Visits
from canonbot.delivery.decisions import Delivery, DeliveryContext
from canonbot.delivery.samples import FieldSamples
from canonbot.matching.cases import judge
from canonbot.reports import write_results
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
    fingerprinter: RequestFingerprinterProtocol
    faults: Faults

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "DedupePipeline":
        p, fingerprinter = parts_of(crawler), crawler.request_fingerprinter
        assert fingerprinter is not None
        pipeline = cls(
            p.strategy, p.visits, p.deliveries, p.outcomes, p.learner, fingerprinter, p.faults
        )
        p.visits.on_over = pipeline._finish
        return pipeline

    async def process_item(self, item: Any) -> Any:
        bound = self.visits.receive(item)
        delivery = self._apply_strategy(bound.visit) if bound else None
        if bound is None or delivery is None:
            return item
        receipt = await self._find_receipt(bound, delivery)
        if receipt is not None:
            message = self.outcomes.drop(item, delivery.judgement, receipt)
            if message:
                raise DropItem(message, log_level="DEBUG")
        self.outcomes.keep(item, delivery.judgement, is_duplicate=receipt is not None)
        return item

    def _apply_strategy(self, visit: Visit) -> Delivery | None:
        """Once for each page. None if the strategy failed, which keeps the page's items."""
        if not visit.is_judged:
            visit.is_judged = True
            with self.faults.guard(visit.response.url):
                judgement = judge(self.strategy, visit.cases)
                self.deliveries.count("pages")
                page, received_at = judgement.case.page, visit.received_at
                origin = partial(origin_of, visit.response, page, received_at, self.fingerprinter)
                visit.delivery = Delivery(
                    self.deliveries, judgement, visit.callback_key, visit.fetcher, origin
                )
        return visit.delivery

    async def _find_receipt(self, bound: BoundItem, delivery: Delivery) -> Receipt | None:
        item, visit, decision = bound
        if decision is not None:
            with self.faults.guard(visit.response.url):
                await delivery.decide(decision)
                if decision.receipt is None:
                    visit.passed.setdefault(id(item), []).append(decision)
                return decision.receipt
        visit.failed = True
        return None

    async def _finish(self, visit: Visit) -> None:
        """The page's callback has ended, and all its items have left the pipelines."""
        delivery = self._apply_strategy(visit)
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
    faults: Faults
    _written: Event | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "GroupStatsPipeline":
        p = parts_of(crawler)
        pipeline = cls(crawler, p.state, p.folder, p.lifecycle, p.deliveries.samples, p.faults)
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

    async def _write(self) -> None:
        await self.lifecycle.save_last()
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
