"""The spider middleware: follows a page's chain, and binds its items to its verdict."""

from collections.abc import AsyncIterator
from typing import Any
from weakref import WeakKeyDictionary

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.http import Response

from canonbot.crawling.component import Component
from canonbot.crawling.fetching import Errand
from canonbot.crawling.items import Visit
from canonbot.crawling.replies import is_ours_to_judge, reply_of
from canonbot.crawling.runtime import Runtime
from canonbot.judging.deliveries import Delivery, Purpose


class CanonicalChainMiddleware(Component):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._purposes: WeakKeyDictionary[Response, Purpose] = WeakKeyDictionary()
        runtime.crawler.signals.connect(self._item_scraped, signals.item_scraped)
        runtime.crawler.signals.connect(self._item_dropped, signals.item_dropped)
        runtime.crawler.signals.connect(self._item_error, signals.item_error)

    def process_spider_input(self, response: Response) -> None:
        """Note the carried data now, before the callback can change it."""
        request = response.request
        if request is not None and 200 <= response.status < 300 and is_ours_to_judge(request):
            with self.runtime.faults.guard(response.url):
                self._purposes[response] = self.runtime.purposes.of(request)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        runtime, visit = self.runtime, None
        if (purpose := self._purposes.pop(response, None)) is not None:
            with runtime.faults.guard(response.url):
                visit = runtime.items.visits[response] = await self._begin(response, purpose)
        try:
            async for output in result:
                if visit is not None and output is not None and not isinstance(output, Request):
                    await self._bind(visit, output)
                yield output
        except Exception:
            if visit is not None:
                visit.failed = True
            raise
        finally:
            await self._end(response, visit)

    async def _begin(self, response: Response, purpose: Purpose) -> Visit:
        runtime, request = self.runtime, response.request
        assert request is not None
        page = runtime.pages.pop(response, None)
        if page is None:
            page = await runtime.judge.library.add(reply_of(response, request))
        errand = Errand(runtime, request, page)
        runtime.being_judged += 1
        try:
            judgement = await runtime.judge.judge(page, errand)
        finally:
            runtime.being_judged -= 1
        runtime.count("pages")
        return Visit(Delivery(runtime.desk, judgement, purpose, errand))

    async def _bind(self, visit: Visit, item: object) -> None:
        runtime, receipt = self.runtime, None
        with runtime.faults.guard(visit.delivery.judgement.case.page.url):
            fields = ""
            if names := runtime.config.compare_fields:
                adapter = ItemAdapter(item)
                fields = runtime.purposes.digest([adapter.get(name) for name in names])
            receipt = await visit.delivery.receipt_for(fields)
        runtime.items.send(visit, item, receipt)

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

    async def _item_dropped(self, response: object) -> None:
        if visit := self._item_left(response):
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
            await delivery.finish(visit.succeeded)
            # A page whose items did not arrive must not stand in for its copies.
            purpose = delivery.purpose_id if visit.succeeded else None
            await runtime.rulebook.learn(delivery.judgement, purpose)
        if runtime.skipper is not None:
            runtime.skipper.done_with(response.request)
