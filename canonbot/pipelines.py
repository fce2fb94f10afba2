"""Item pipelines: one drops duplicates, and one writes the results."""

import logging
from asyncio import Event
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.signals import spider_closed

from canonbot.crawling.actions import ItemActions
from canonbot.crawling.faults import Faults
from canonbot.crawling.itemflow import ItemFlow
from canonbot.crawling.lifecycle import RunLifecycle
from canonbot.crawling.visits import Visits
from canonbot.dedupe.samples import FieldSamples
from canonbot.reports.results import write_results
from canonbot.reports.summary import summarise_for_spider
from canonbot.signals import results_ready
from canonbot.stores.state import State
from canonbot.wiring import parts_of

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class DedupePipeline:
    """Drops an item if the user has one that agrees with it."""

    visits: Visits
    flow: ItemFlow
    actions: ItemActions

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "DedupePipeline":
        parts = parts_of(crawler)
        return cls(parts.visits, parts.flow, parts.actions)

    async def process_item(self, item: Any) -> Any:
        bound = self.visits.receive(item)
        why_dropped = await self.flow.decide(*bound) if bound else self.flow.pass_unjudged(item)
        if why_dropped:
            raise DropItem(why_dropped, log_level="DEBUG")
        return item

    def close_spider(self) -> None:
        self.actions.close()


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
        pipeline = cls(crawler, p.state, p.folder, p.lifecycle, p.samples, p.faults)
        # Scrapy stops closing pipelines as soon as one of them fails.
        crawler.signals.connect(pipeline.close_spider, spider_closed)
        return pipeline

    async def close_spider(self) -> None:
        if self._written is None:
            self._written = Event()
            with self.faults.guard_step("writing the results"):
                await self._write()
            self._written.set()
        await self._written.wait()

    async def _write(self) -> None:
        await self.lifecycle.save_last()
        async with self.lifecycle.workers.claims.holding("results"):  # the last worker's must stay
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
        summary = summarise_for_spider(stats)
        has_warning = summary.startswith(("Warning:", "Error:"))
        logger.log(logging.WARNING if has_warning else logging.INFO, "Summary:\n%s", summary)
        self.crawler.signals.send_catch_log(results_ready, stats=stats)
