"""Item pipelines: one applies the chosen strategy, and one writes the results."""

import logging
from typing import Any

from itemadapter import ItemAdapter
from scrapy.exceptions import DropItem
from scrapy.signals import spider_closed

from canonbot import signals
from canonbot.config import ALL_FIELDS
from canonbot.core.digests import short_digest
from canonbot.crawling.component import Component
from canonbot.crawling.dropped import DroppedLog
from canonbot.crawling.visits import BoundItem
from canonbot.output import safe_name
from canonbot.reports import write_results
from canonbot.reports.summary import summarise
from canonbot.reports.text import printable
from canonbot.waiting import Event
from canonbot.wiring import Runtime

logger = logging.getLogger(__name__)

_PATIENCE = 86_400.0


class DedupePipeline(Component):
    """Drops the items of a page whose group has been delivered."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        name = f"{safe_name(runtime.state.run.name)}-{runtime.workers.me.id}.jsonl"
        self._log = DroppedLog(runtime.folder / "dropped" / name) if runtime.folder else None
        self._has_judged = self._has_dropped = self._has_warned = False
        self._absent_fields = [n for n in runtime.config.compare_fields if n != ALL_FIELDS]

    def process_item(self, item: Any) -> Any:
        runtime = self.runtime
        if (fate := runtime.items.receive(item)) is None:
            return item
        self._has_judged = True
        if self._absent_fields and ItemAdapter.is_item(item):
            adapter = ItemAdapter(item)
            self._absent_fields = [name for name in self._absent_fields if name not in adapter]
        if fate.receipt is not None and self._may_drop(fate):
            runtime.count("items/dropped")
            runtime.count(f"items/dropped/{'earlier-run' if fate.receipt.earlier else 'duplicate'}")
            raise DropItem(self._explain(fate), log_level="DEBUG")
        runtime.count("items/kept")
        if runtime.config.item_field:
            self._annotate(fate, runtime.config.item_field)
        return item

    def _may_drop(self, fate: BoundItem) -> bool:
        if not self.runtime.config.drop:
            self.runtime.count("items/would_drop")
            return False
        with self.runtime.faults.guard(fate.judgement.case.page.url):
            if self._log is not None:
                self._log.write(fate)
            return True
        return False

    def _explain(self, fate: BoundItem) -> str:
        assert fate.receipt is not None
        when = " in an earlier run" if fate.receipt.earlier else ""
        url = fate.judgement.case.page.url
        message = printable(f"The content of {url} was delivered from {fate.receipt.url}{when}")
        if not self._has_dropped:
            logger.info("Dropped an item: %s. LOG_LEVEL=DEBUG logs every drop.", message)
        self._has_dropped = True
        return message

    def _annotate(self, fate: BoundItem, field: str) -> None:
        judgement = fate.judgement
        try:
            ItemAdapter(fate.item)[field] = {
                "group": short_digest(judgement.verdict.group),
                "url": judgement.canonical.url,
                "verdict": judgement.verdict.reason,
                "duplicate": fate.receipt is not None,
            }
        except (KeyError, AttributeError, TypeError):
            if not self._has_warned:
                logger.warning(
                    "CANONBOT_ITEM_FIELD: %s has no writable field %r, so its items do not get "
                    "the verdict. Add the field to the class.",
                    type(fate.item).__name__,
                    field,
                )
            self._has_warned = True

    def close_spider(self) -> None:
        if self._log is not None:
            self._log.close()
        if self._has_judged and self._absent_fields:
            logger.warning(
                "CANONBOT_COMPARE_FIELDS: no item had %s as it left the spider, so that kept "
                "nothing apart. Check the spelling.",
                " or ".join(map(repr, self._absent_fields)),
            )


class GroupStatsPipeline(Component):
    """At the end, writes the group statistics of every strategy and the result files."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._written: Event | None = None
        # Scrapy stops closing pipelines as soon as one of them fails.
        runtime.crawler.signals.connect(self.close_spider, spider_closed)

    async def close_spider(self) -> None:
        if self._written is None:
            self._written = Event()
            await self._write()
            self._written.set()
        await self._written.wait(_PATIENCE)

    async def _write(self) -> None:
        runtime = self.runtime
        with runtime.faults.guard("looking at the queue"):
            runtime.workers.me.drained = runtime.engine.spider_is_idle()
        with runtime.faults.guard("writing the results"):
            await runtime.workers.report_in()
            stats = await write_results(runtime.state, runtime.folder, runtime.samples.pairs)
            for name, figures in stats["strategies"].items():
                runtime.set_stat(f"groups/{name}", figures["groups"])
            for code, count in stats["findings"].items():
                runtime.set_stat(f"findings/{code}", count)
            for source, count in stats["declarations"].items():
                runtime.set_stat(f"declarations/{source}", count)
            logger.info("%s", summarise(stats))
            runtime.crawler.signals.send_catch_log(signals.results_ready, stats=stats)
