"""What a run with a lasting state does before the spider closes, while pipelines are still open."""

from dataclasses import dataclass

from scrapy.crawler import Crawler

from canonbot.crawling.faults import Faults
from canonbot.crawling.idle import BeforeClosing
from canonbot.crawling.requestlog import RequestTracker
from canonbot.crawling.trust import Trust
from canonbot.ledger.changes import row_of
from canonbot.ledger.coverage import Coverage
from canonbot.ledger.drafts import LedgerParts
from canonbot.ledger.gone import GoneFinder
from canonbot.ledger.notices import NoticeWatch
from canonbot.signals import record_changed
from canonbot.stores.records import ChangeRow


async def announce(crawler: Crawler, change: ChangeRow) -> None:
    await crawler.signals.send_catch_log_async(
        record_changed, change=row_of(change), spider=crawler.spider
    )


@dataclass(eq=False)
class Closing:
    _crawler: Crawler
    _parts: LedgerParts
    _requests: RequestTracker
    _notices: NoticeWatch
    _trust: Trust
    _faults: Faults
    _is_whole_run = False

    def __post_init__(self) -> None:
        self._coverage = Coverage(self._parts.ledger.state)
        self._idle = BeforeClosing(self._crawler, self._before_closing)

    async def _before_closing(self) -> None:
        with self._faults.guard_step("looking for records that are gone"):
            if not await self._trust.fetch_after_all():
                await self._settle()

    async def _settle(self) -> None:
        """Of workers that end together, the last to run out of requests does this."""
        parts, ledger = self._parts, self._parts.ledger
        await self._requests.close()
        ledger.workers.me.drained = True
        await ledger.workers.save()
        async with parts.claims.holding("closing"):
            self._is_whole_run = await ledger.workers.is_last_of_a_whole_run()
            if self._is_whole_run:
                coverage = self._coverage = Coverage(ledger.state)
                await coverage.survey()
                fetchers = self._requests.fetchers
                await GoneFinder(
                    ledger, coverage, parts.investigator, self._notices, fetchers
                ).settle()

    async def finish(self) -> None:
        """Call this once no more requests are made."""
        workers, coverage = self._parts.ledger.workers, self._coverage
        self._requests.fetchers.clear()
        await self._idle.wait()
        await self._requests.close()
        if not workers.me.is_dry:
            await coverage.remember(self._is_whole_run)
        if coverage.failures * 2 > coverage.requests:
            workers.count("warnings/most_requests_failed")
        for name in self._parts.samples.emptied_fields():
            workers.count(f"warnings/field_emptied/{name}")
