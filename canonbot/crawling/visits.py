"""Following a response from its callback until the last of its items has left the pipelines.

A pipeline is not told an item's page, and neither attributes nor weak references work for every
type of item, so items are known by ``id``. One object may be yielded twice: each id has a queue.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakSet

from scrapy import Request, signals
from scrapy.http import Response
from scrapy.signalmanager import SignalManager

from canonbot.core.findings import repeating_link
from canonbot.crawling.extra import Extra
from canonbot.crawling.faults import Faults
from canonbot.crawling.itemflow import ItemFlow, ReadItem, Visit
from canonbot.crawling.replies import is_exempt
from canonbot.dedupe.sources import Outcome


@dataclass(eq=False)
class Visits:
    _signals: SignalManager
    _flow: ItemFlow
    _extras: Sequence[Extra]
    _faults: Faults

    def __post_init__(self) -> None:
        self._running: WeakSet[Response] = WeakSet()
        self._open: dict[object, Visit] = {}
        self._bound: dict[int, deque[tuple[ReadItem, Visit]]] = {}
        self._signals.connect(self._item_scraped, signals.item_scraped)
        self._signals.connect(self._item_dropped, signals.item_dropped)
        self._signals.connect(self._item_error, signals.item_error)

    def callback_started(self, response: Response) -> None:
        self._running.add(response)

    def callback_has_run(self, response: Response) -> bool:
        """False if the output comes from an errback, or from a middleware's handler of errors."""
        return response in self._running

    def callback_yielded(self, response: Response, request: Request) -> None:
        if response in self._open:
            self._open[response].history.note_request(request)

    def callback_raised(self, response: Response) -> None:
        self._running.discard(response)
        if response in self._open:
            self._open[response].has_failed = True
        assert response.request is not None
        if 200 <= response.status < 300 and not is_exempt(response.request):
            self._flow.history.note_failure(response.url, "Its callback raised an exception.")

    async def callback_ended(self, response: Response) -> None:
        if response in self._open:
            self._open[response].callback_ended = True
            await self._close_if_over(self._open[response])
        else:
            await self._release(response)

    def repeats_its_path(self, response: Response) -> bool:
        """Call this from a callback that is a generator: by then its page has been judged."""
        visit = self._open.get(response)
        return visit is not None and bool(repeating_link(visit.source.judgement.case.match))

    def open(self, visit: Visit) -> Visit:
        self._open[visit.response] = visit
        return visit

    def bind(self, visit: Visit, read: ReadItem) -> object:
        item = read.item
        visit.in_pipelines += 1
        visit.undecided += 1
        visit.unreceived.add(read)
        visit.passed.pop(id(item), None)  # an item that has left may have had this id
        self._bound.setdefault(id(item), deque()).append((read, visit))
        return item

    def receive(self, item: object) -> tuple[ReadItem, Visit] | None:
        if id(item) not in self._bound:
            return None
        read, visit = self._bound[id(item)][0]
        self._unbind(read, visit)
        return read, visit

    def _unbind(self, read: ReadItem, visit: Visit) -> None:
        visit.unreceived.remove(read)
        queue = self._bound[id(read.item)]
        queue.remove((read, visit))
        if not queue:
            del self._bound[id(read.item)]

    async def _item_scraped(self, response: object) -> None:
        if response in self._open:
            self._open[response].any_arrived = True
            await self._item_left(self._open[response])

    async def _item_dropped(self, item: object, response: object, exception: Exception) -> None:
        if response in self._open:
            visit = self._open[response]
            if visit.passed.get(id(item)):
                visit.passed[id(item)].pop().outcome = Outcome.REFUSED
            else:
                # Scrapy's frame and the exception hold each other, and with them the response.
                # Until that is collected, it counts toward RESPONSE_MAX_ACTIVE_SIZE.
                exception.__traceback__ = None
            await self._item_left(visit)

    async def _item_error(self, item: object, response: object) -> None:
        if response in self._open:
            visit = self._open[response]
            visit.has_failed = True
            for entry in visit.passed.get(id(item), ()):
                entry.outcome = Outcome.FAILED
            await self._item_left(visit)

    async def _item_left(self, visit: Visit) -> None:
        visit.in_pipelines = max(0, visit.in_pipelines - 1)
        if visit.in_pipelines <= visit.undecided:
            await self._flow.settle(visit)
        await self._close_if_over(visit)

    async def _close_if_over(self, visit: Visit) -> None:
        if visit.in_pipelines or not visit.callback_ended or visit.response not in self._open:
            return
        del self._open[visit.response]
        for read in list(visit.unreceived):  # an earlier pipeline dropped or replaced them
            self._unbind(read, visit)
        await self._flow.finish(visit)
        for extra in self._extras:
            with self._faults.guard(visit.response.url):
                await extra.page_finished(visit)
        await self._release(visit.response)

    async def _release(self, response: Response) -> None:
        assert response.request is not None
        for extra in self._extras:
            with self._faults.guard(response.url):
                await extra.request_finished(response.request)
