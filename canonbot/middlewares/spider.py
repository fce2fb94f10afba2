"""Spider middlewares: following a page's chain of declarations, and binding its items to it."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from canonbot.core.items.origin import Origin
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.faults import Faults
from canonbot.crawling.fetcher import TargetFetcher
from canonbot.crawling.replies import is_compared, reply_of
from canonbot.crawling.tracking.requests import RequestTracker
from canonbot.crawling.visits import Visit, Visits
from canonbot.delivery.decisions import CallbackKey
from canonbot.matching.cases import CaseBuilder
from canonbot.matching.repository import Arrival, PageRepository
from canonbot.wiring import parts_of


@dataclass(eq=False)
class CanonicalChainMiddleware:
    """Follows each page's declarations to the hop limit, and compares it with what they reach."""

    max_hops: int
    pages: PageRepository
    cases: CaseBuilder
    fetcher: TargetFetcher
    callback_keys: CallbackKeys
    visits: Visits
    requests: RequestTracker | None
    faults: Faults
    origin_of: Callable[[Response, str | None], Origin]
    reads_posts: bool
    """With a key, the items of any reply are records."""
    _received: WeakKeyDictionary[Response, tuple[CallbackKey, Origin]] = field(
        default_factory=WeakKeyDictionary
    )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "CanonicalChainMiddleware":
        p = parts_of(crawler)
        return cls(
            p.config.max_hops,
            p.pages,
            p.cases,
            p.fetcher,
            p.callback_keys,
            p.visits,
            p.requests,
            p.faults,
            p.origin_of,
            bool(p.config.item_key),
        )

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for output in start:
                if isinstance(output, Request):
                    self.callback_keys.note_new(output)
                yield output
        except Exception:
            if self.requests is not None:
                self.requests.log.add_cut_short()
            raise

    def process_spider_input(self, response: Response) -> None:
        """Note the carried data now, before the callback can change it."""
        request = response.request
        if request is None or not 200 <= response.status < 300:
            return
        if is_compared(request) or (self.reads_posts and request.meta.get("canonbot", True)):
            with self.faults.guard(response.url):
                key = self.callback_keys.of(request)
                self._received[response] = (key, self.origin_of(response, key.text))

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        visit, received = None, self._received.pop(response, None)
        if received is not None and self.visits.callback_has_run(response):
            with self.faults.guard(response.url), self.visits.backlog:
                visit = self.visits.open(await self._follow(response, *received))
        outcome = self.requests.outcome_of(response) if self.requests else None
        try:
            async for output in result:
                if isinstance(output, Request):
                    self.callback_keys.note_new(output)
                    if outcome is not None:
                        RequestTracker.note_link(outcome, output)
                elif visit is not None and output is not None:
                    self.visits.bind(visit, output)
                yield output
        except Exception:
            self.visits.callback_raised(response)
            raise
        finally:
            if self.requests is not None and outcome is not None and visit is None:
                self.requests.log.add(outcome)
            await self.visits.callback_ended(response)

    async def _follow(self, response: Response, key: CallbackKey, origin: Origin) -> Visit:
        request = response.request
        assert request is not None
        if not is_compared(request):
            return Visit(response, [], key, None, origin)
        arrival = self.visits.arrivals.pop(response, None) or Arrival(reply_of(response, request))
        page = await self.pages.read(arrival)
        fetcher = self.fetcher.for_page(response, page)
        chains = await self.cases.follow_chain(page, self.max_hops, fetcher)
        cases = await self.cases.compare(page, chains, fetcher)
        return Visit(response, cases, key, fetcher, origin)


@dataclass(eq=False)
class CallbackWatchMiddleware:
    """Stands next to the spider, to see whether a callback ran, and whether it raised."""

    visits: Visits

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "CallbackWatchMiddleware":
        visits = parts_of(crawler).visits
        visits.watches_callbacks = True
        return cls(visits)

    def process_spider_input(self, response: Response) -> None:
        self.visits.callback_started(response)

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        self.visits.callback_raised(response)
