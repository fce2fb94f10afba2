"""Spider middlewares: following a page's chain of declarations, and binding its items to it."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from canonbot.config import Config
from canonbot.core.carried import CallbackKey
from canonbot.core.digests import digest_bytes
from canonbot.core.items.origin import Origin
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.faults import Faults
from canonbot.crawling.itemflow import ItemFlow, ReadItem, Visit
from canonbot.crawling.judging import PageJudge
from canonbot.crawling.meta import copied
from canonbot.crawling.replies import is_compared, is_exempt
from canonbot.crawling.visits import Visits
from canonbot.dedupe.sources import Source
from canonbot.matching.cases import Judgement
from canonbot.wiring import parts_of


@dataclass(eq=False)
class CanonicalChainMiddleware:
    """Follows each page's declarations to the hop limit, and compares it with what they reach."""

    config: Config
    judge: PageJudge
    callback_keys: CallbackKeys
    visits: Visits
    flow: ItemFlow
    faults: Faults
    _received: WeakKeyDictionary[Response, tuple[CallbackKey, Origin]] = field(
        default_factory=WeakKeyDictionary
    )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "CanonicalChainMiddleware":
        p = parts_of(crawler)
        return cls(p.config, p.judge, p.callback_keys, p.visits, p.flow, p.faults)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for output in start:
            if isinstance(output, Request):
                self.callback_keys.note_new(output, {})
            yield output

    def process_spider_input(self, response: Response) -> None:
        """Note the carried data before the callback can change it. With a key, POSTs count."""
        request = response.request
        assert request is not None
        if not 200 <= response.status < 300:
            return
        if is_compared(request) or (self.config.item_key and not is_exempt(request)):
            with self.faults.guard(response.url):
                self._received[response] = self.callback_keys.key_and_origin(response)

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        if response is None:  # an errback, after a download that failed
            async for output in self.process_start(result):
                yield output
            return
        visit = await self._open_visit(response)
        held: list[ReadItem] = []
        try:
            try:
                async for output in result:
                    if isinstance(output, Request):
                        self.callback_keys.note_new(output, response.meta)
                        self.visits.callback_yielded(response, output)
                    elif visit is not None and output is not None:
                        output = await self._take(output, visit, held)
                    if output is not None:
                        yield output
            except Exception:
                self.visits.callback_raised(response)
                async for item in self._release(held, visit):
                    yield item
                raise
            async for item in self._release(held, visit):
                yield item
        finally:
            await self.visits.callback_ended(response)

    async def _take(self, item: object, visit: Visit, held: list[ReadItem]) -> object:
        """Under ``History``, an item that only its URL names waits for the rest of its record."""
        read = await self.flow.read(item, visit)
        if read.entry is None or not visit.history.waits_for_its_record(read.entry):
            return self.visits.bind(visit, read)
        read.item = copied(item, {})  # a spider may fill one object again
        held.append(read)
        return None

    async def _release(self, held: list[ReadItem], visit: Visit | None) -> AsyncIterator[Any]:
        if visit is not None:
            for read in await self.flow.regroup(held, visit):
                yield self.visits.bind(visit, read)

    async def _open_visit(self, response: Response) -> Visit | None:
        """None if the page is not compared, or cannot be judged. Its items then pass."""
        received = self._received.pop(response, None)
        if received is None or not self.visits.callback_has_run(response):
            return None
        key, origin = received
        assert response.request is not None
        with self.faults.guard(response.url):
            steady = key.steady if self.config.compares_whole_items else key
            if is_compared(response.request):
                source = await self.judge.judge(response, key, steady)
            else:  # the reply to a POST, of which only the items with a key are compared
                page = Page(response.url, url_key(response.url), body=digest_bytes(response.body))
                source = Source(page, Judgement.of_a_post(page), key, steady)
            return self.visits.open(self.flow.begin(response, origin, source))
        return None


@dataclass(eq=False)
class CallbackWatchMiddleware:
    """Stands next to the spider, to see whether a callback ran, and whether it raised."""

    visits: Visits

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "CallbackWatchMiddleware":
        return cls(parts_of(crawler).visits)

    def process_spider_input(self, response: Response) -> None:
        self.visits.callback_started(response)

    def process_spider_exception(self, response: Response | None, exception: Exception) -> None:
        if response is not None:
            self.visits.callback_raised(response)
