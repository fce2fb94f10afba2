"""Spider middlewares: following a page's chain of declarations, and binding its items to it."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from canonbot.config import Config
from canonbot.core.digests import digest_bytes
from canonbot.core.items.origin import Origin
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.crawling.backlog import Backlog
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.faults import Faults
from canonbot.crawling.fetcher import TargetFetcher
from canonbot.crawling.itemflow import ItemFlow, Visit
from canonbot.crawling.replies import is_compared, is_exempt, reply_of
from canonbot.crawling.requestlog import RequestTracker
from canonbot.crawling.visits import Visits
from canonbot.ledger.notices import NoticeWatch
from canonbot.ledger.requests import request_id
from canonbot.ledger.sources import CallbackKey, Source
from canonbot.matching.cases import CaseBuilder
from canonbot.matching.ports import Count
from canonbot.matching.repository import Arrival, PageRepository
from canonbot.wiring import parts_of


@dataclass(eq=False)
class CanonicalChainMiddleware:
    """Follows each page's declarations to the hop limit, and compares it with what they reach."""

    config: Config
    pages: PageRepository
    cases: CaseBuilder
    notices: NoticeWatch | None
    fetcher: TargetFetcher
    callback_keys: CallbackKeys
    visits: Visits
    backlog: Backlog
    flow: ItemFlow
    requests: RequestTracker | None
    origin_of: Callable[[Response, str | None], Origin]
    count: Count
    faults: Faults
    _received: WeakKeyDictionary[Response, tuple[CallbackKey, Origin]] = field(
        default_factory=WeakKeyDictionary
    )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "CanonicalChainMiddleware":
        p = parts_of(crawler)
        return cls(
            p.config,
            p.pages,
            p.cases,
            p.notices,
            p.fetcher,
            p.callback_keys,
            p.visits,
            p.backlog,
            p.flow,
            p.requests,
            p.origin_of,
            p.workers.count,
            p.faults,
        )

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        try:
            async for output in start:
                if isinstance(output, Request):
                    self.callback_keys.note_new(output, {})
                yield output
        except Exception:
            if self.requests is not None:
                self.requests.log.add_cut_short()
            raise

    def process_spider_input(self, response: Response) -> None:
        """Note the carried data before the callback can change it. With a key, POSTs count."""
        request = response.request
        if request is None or not 200 <= response.status < 300:
            return
        if is_compared(request) or (self.config.item_key and not is_exempt(request)):
            with self.faults.guard(response.url):
                key = self.callback_keys.of(request)
                self._received[response] = (key, self.origin_of(response, key.text))

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        if response is None:  # an errback, after a download that failed
            async for output in result:
                if isinstance(output, Request):
                    self.callback_keys.note_new(output, {})
                yield output
            return
        visit, received = None, self._received.pop(response, None)
        if received is not None and self.visits.callback_has_run(response):
            with self.faults.guard(response.url), self.backlog:
                visit = self.visits.open(await self._follow(response, *received))
        outcome = self.requests.outcome_of(response) if self.requests else None
        try:
            async for output in result:
                if isinstance(output, Request):
                    self.callback_keys.note_new(output, response.meta)
                    if outcome is not None:
                        RequestTracker.note_link(outcome, output)
                    if self.notices is not None and not (visit and visit.source.is_notice):
                        with self.faults.guard(response.url):
                            await self.notices.note_link(output.url)
                elif visit is not None and output is not None:
                    self.visits.bind(visit, output)
                yield output
        except Exception:
            self.visits.callback_raised(response)
            raise
        finally:
            await self.visits.callback_ended(response)

    async def _follow(self, response: Response, key: CallbackKey, origin: Origin) -> Visit:
        request = response.request
        assert request is not None
        config, url = self.config, response.url
        steady = key.steady() if config.compares_whole_items else key
        own_id = request_id(request.method, url_key(request.url), request.body)
        if not is_compared(request):
            page = Page(url, url_key(url), body=digest_bytes(response.body))
            return self.flow.begin(response, origin, Source(page, None, key, steady, "", own_id))
        arrival = self.visits.arrivals.pop(response, None) or Arrival(reply_of(response, request))
        self.count("pages")
        async with self.pages.giving_up_on_error(arrival.reply):
            page = await self.pages.read(arrival)
            fetcher = self.fetcher.for_page(response, page)
            judgement = await self.cases.judge(page, fetcher)
        source = Source(page, judgement, key, steady, config.signature, own_id, fetcher)
        if self.notices is not None:
            redirects = request.meta.get("redirect_urls", ())
            source.is_notice = await self.notices.is_notice(page, source.group, redirects, fetcher)
        return self.flow.begin(response, origin, source)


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

    def process_spider_exception(self, response: Response | None, exception: Exception) -> None:
        if response is not None:
            self.visits.callback_raised(response)
