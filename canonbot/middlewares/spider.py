"""The spider middleware: follows a page's chain, and binds its items to its verdict."""

import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.http import Response

from canonbot.core.items.origin import Origin
from canonbot.core.pages import Page
from canonbot.crawling.component import Component
from canonbot.crawling.fetcher import TargetFetcher
from canonbot.crawling.replies import is_ours_to_judge, origin_of, reply_of
from canonbot.crawling.visits import Visit
from canonbot.delivery.comparer import ItemComparer
from canonbot.delivery.decisions import CallbackKey, Delivery
from canonbot.wiring import Runtime

_SENT_BEFORE = frozenset(("download_slot", "download_latency", "redirect_times", "retry_times"))


class CallbackWatchMiddleware(Component):
    """Stands next to the spider, to see whether a callback ran, and whether it raised."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        runtime.callbacks.is_kept = True

    def process_spider_input(self, response: Response) -> None:
        self.runtime.callbacks.reached.add(response)

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        self.runtime.callbacks.raised.add(response)
        if (visit := self.runtime.items.visits.get(response)) is not None:
            visit.failed = True


class CanonicalChainMiddleware(Component):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._callback_keys: WeakKeyDictionary[Response, tuple[CallbackKey, float]] = (
            WeakKeyDictionary()
        )
        runtime.crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        runtime.crawler.signals.connect(self._item_scraped, signals.item_scraped)
        runtime.crawler.signals.connect(self._item_dropped, signals.item_dropped)
        runtime.crawler.signals.connect(self._item_error, signals.item_error)

    def _request_scheduled(self, request: Request) -> None:
        """A request that was retried or redirected has more headers than the spider gave it."""
        if _SENT_BEFORE.isdisjoint(request.meta):
            self.runtime.callback_keys.note_headers(request)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for output in start:
            self._note_new(output)
            yield output

    def _note_new(self, output: object) -> None:
        """A new request looks as if it was sent before, if the spider copied another's meta."""
        if isinstance(output, Request) and not _SENT_BEFORE.isdisjoint(output.meta):
            self.runtime.callback_keys.note_headers(output)

    def process_spider_input(self, response: Response) -> None:
        """Note the carried data now, before the callback can change it."""
        request = response.request
        if request is not None and 200 <= response.status < 300 and is_ours_to_judge(request):
            with self.runtime.faults.guard(response.url):
                self._callback_keys[response] = (
                    self.runtime.callback_keys.of(request),
                    time.time(),
                )

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        runtime, visit = self.runtime, None
        noted = self._callback_keys.pop(response, None)
        if noted is not None and runtime.callbacks.has_run(response):
            with runtime.faults.guard(response.url):
                visit = runtime.items.visits[response] = await self._begin(response, *noted)
        try:
            async for output in result:
                if isinstance(output, Request):
                    self._note_new(output)
                elif visit is not None and output is not None:
                    await self._bind(visit, output)
                yield output
        except Exception:
            if visit is not None:
                visit.failed = True
            raise
        finally:
            await self._end(response, visit)

    async def _begin(
        self, response: Response, callback_key: CallbackKey, received_at: float
    ) -> Visit:
        runtime, request = self.runtime, response.request
        assert request is not None
        page = runtime.pages.pop(response, None)
        if page is None:
            page = await runtime.judge.pages.add(reply_of(response, request))
        fetcher = TargetFetcher(runtime, request, page)
        runtime.being_judged += 1
        try:
            judgement = await runtime.judge.judge(page, fetcher)
        finally:
            runtime.being_judged -= 1
        runtime.count("pages")
        comparer = None
        if runtime.fields is not None:
            origin = partial(self._origin_of, response, page, received_at)
            judge = runtime.judge
            comparer = ItemComparer(origin, runtime.fields, judge.pages, judge.measurer)
        return Visit(
            Delivery(runtime.context, judgement, callback_key, fetcher, comparer), received_at
        )

    def _origin_of(self, response: Response, page: Page, received_at: float) -> Origin:
        fingerprinter, request = self.runtime.crawler.request_fingerprinter, response.request
        assert fingerprinter is not None and request is not None
        return origin_of(response, page, received_at, fingerprinter.fingerprint(request))

    async def _bind(self, visit: Visit, item: object) -> None:
        runtime, decision = self.runtime, None
        with runtime.faults.guard(visit.delivery.judgement.case.page.url):
            key = ""
            if names := runtime.config.compare_fields:
                adapter = ItemAdapter(item)
                key = runtime.callback_keys.digest([adapter.get(name) for name in names])
            fields = runtime.fields.read(item, visit.received_at) if runtime.fields else None
            decision = await visit.delivery.decide(key, fields)
        runtime.items.send(visit, item, decision)

    async def _end(self, response: Response, visit: Visit | None) -> None:
        runtime = self.runtime
        if visit is not None:
            visit.callback_ended = True
            await self._finish_if_over(response, visit)
        elif runtime.skipper is not None and response.request is not None:
            runtime.skipper.done_with(response.request)

    async def _item_scraped(self, response: object) -> None:
        if visit := self._item_left(response):
            visit.scraped = True
            await self._finish_if_over(response, visit)

    async def _item_dropped(self, item: object, response: object) -> None:
        if visit := self._item_left(response):
            visit.reject(item)
            await self._finish_if_over(response, visit)

    async def _item_error(self, response: object) -> None:
        if visit := self._item_left(response):
            visit.failed = True
            await self._finish_if_over(response, visit)

    def _item_left(self, response: object) -> Visit | None:
        visit = self.runtime.items.visits.get(response) if isinstance(response, Response) else None
        if visit is not None and visit.in_pipelines:
            visit.in_pipelines -= 1
        return visit

    async def _finish_if_over(self, response: Any, visit: Visit) -> None:
        if not visit.is_over:
            return
        runtime, delivery = self.runtime, visit.delivery
        runtime.items.close(response)
        with runtime.faults.guard(response.url):
            await delivery.finish(not visit.failed, visit.scraped)
            # A page whose items did not arrive must not stand in for its copies.
            items = delivery if visit.succeeded else None
            await runtime.rules.learn(delivery.judgement, items)
        if runtime.skipper is not None:
            runtime.skipper.done_with(response.request)
