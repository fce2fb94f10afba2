"""Judging archives in two passes: the first records pages and learns noise; the second judges."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cachetools import LRUCache
from msgspec import structs

from canonbot.archives.warc import Capture, captures
from canonbot.core.digests import digest_bytes
from canonbot.core.pages import Page, Reply
from canonbot.core.strategies import Strategy
from canonbot.core.urls import url_key
from canonbot.crawling.faults import Faults
from canonbot.errors import ArchiveError
from canonbot.matching.cases import CaseBuilder, judge
from canonbot.matching.measurer import FetchSeries, NoiseMeasurer
from canonbot.matching.repository import PageRepository
from canonbot.skipping.learning import RuleLearner
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry


@dataclass
class ArchiveRun:
    """A URL's page is its first capture that gave a page; later ones only teach noise."""

    _state: State
    _workers: WorkerRegistry
    _pages: PageRepository
    _measurer: NoiseMeasurer
    _cases: CaseBuilder
    _strategy: Strategy
    _learner: RuleLearner
    _faults: Faults

    def __post_init__(self) -> None:
        self._changing: LRUCache[str, tuple[Page, set[str]]] = LRUCache(10_000)
        self.has_captures = False
        self.problems: dict[str, None] = {}
        """What was wrong with the archives."""

    async def run(self, paths: Sequence[Path], advance: Callable[[int], None]) -> None:
        await self._workers.join()
        for step in (self._record, self._judge_page):
            for capture in self._captures(paths, advance):
                self.has_captures = True
                with self._faults.guard(capture.reply.url):
                    await step(capture)
        await self._workers.leave("damaged" if self.problems else "finished", clean=True)

    def _captures(self, paths: Sequence[Path], advance: Callable[[int], None]) -> Iterator[Capture]:
        for path in paths:
            try:
                yield from captures(path, advance)
            except ArchiveError as error:
                self.problems[str(error)] = None

    async def _record(self, capture: Capture) -> None:
        reply = capture.reply
        known = await self._pages.find(url_key(reply.url), rendered=False)
        if known is not None and known.ok:
            if capture.other is None and capture.revisits is None:
                await self._learn(known, reply)
        elif capture.other is not None:
            await self._pages.record(capture.other)
        elif capture.revisits is not None:
            await self._record_revisit(capture, capture.revisits)
        else:
            page = await self._pages.add(reply)
            if capture.payload:
                await self._state.payloads.put(capture.payload, page)

    async def _record_revisit(self, capture: Capture, url: str) -> None:
        reply = capture.reply
        original = await self._state.payloads.get(capture.payload) if capture.payload else None
        original = original or await self._pages.find(url_key(url), rendered=False)
        if original is None or not original.ok:
            self._workers.count("revisits/unresolved")
            return
        body = await self._pages.body_of(original)
        if body is not None:
            # Read anew, since relative links and declarations depend on the address.
            await self._pages.add(structs.replace(reply, body=body, encoding=original.encoding))
        else:
            key = url_key(reply.url)
            await self._pages.record(structs.replace(original, url=reply.url, key=key))

    async def _learn(self, first: Page, reply: Reply) -> None:
        last, changing = self._changing.get(first.key, (first, set()))
        block_list = await self._pages.block_list(last)
        if block_list is None:
            return
        series = FetchSeries(last, block_list, changing)
        noise = await self._measurer.noise_of(first.site)
        await self._measurer.advance(series, reply, noise, can_fetch=False)
        if series.page is not last and series.changing:
            series.page.spooled = await self._state.store.spool(reply.body)
            self._changing[first.key] = (series.page, series.changing)

    async def _judge_page(self, capture: Capture) -> None:
        reply = capture.reply
        page = await self._pages.find(url_key(reply.url), rendered=False)
        if page is None or not page.ok:
            return
        is_its_body = page.has_blocks and page.body == digest_bytes(reply.body)
        if is_its_body and await self._pages.body_of(page) is None:
            await self._pages.record(page, reply.body)  # the spool has moved on since
        chains = await self._cases.follow_chain(page, self._state.run.max_hops, None)
        cases = await self._cases.compare(page, chains, None)
        await self._learner.learn(judge(self._strategy, cases), None)
