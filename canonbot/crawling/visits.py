"""Following a response from its callback until the last of its items has left the pipelines.

A pipeline is not told an item's page, and neither attributes nor weak references work for every
type of item, so items are known by ``id``. One object may be yielded twice: each id has a queue.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from scrapy import Request, signals
from scrapy.http import Response
from scrapy.signalmanager import SignalManager

from canonbot.core.items.origin import Origin
from canonbot.core.strategies import Case
from canonbot.crawling.faults import Faults
from canonbot.delivery.decisions import CallbackKey, Delivery
from canonbot.delivery.receipts import ItemDecision
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import Arrival

_HELD_BY_A_PAGE = 30_000
"""Bytes: the request, the tasks and frames that wait, and the page's record."""


@dataclass(eq=False)
class Visit:
    """A page whose callback is running, or whose items are in the pipelines."""

    response: Response
    cases: list[Case]
    """The page's own, and then one for each step of its chain. None for the reply to a POST."""
    callback_key: CallbackKey
    fetcher: Fetcher | None
    origin: Origin
    delivery: Delivery | None = None
    """Set when the strategy is applied, unless that fails."""
    is_judged: bool = False
    passed: dict[int, list[ItemDecision]] = field(default_factory=dict)
    """The items that canonbot let through and that no pipeline has dropped, by ``id``."""
    item_ids: list[int] = field(default_factory=list)
    in_pipelines: int = 0
    undecided: int = 0
    """Of those, the ones that canonbot's own pipeline has yet to let through or drop."""
    scraped: bool = False
    failed: bool = False
    has_raised: bool = False
    """The callback has. ``failed`` is also set when a pipeline raises."""
    failed_items: dict[int, object] = field(default_factory=dict)
    """The items on which a pipeline raised, by ``id``."""
    callback_ended: bool = False


class BoundItem(NamedTuple):
    item: object
    """Held so that its id cannot be reused."""
    visit: Visit
    decision: ItemDecision | None
    """Still to be made. None if the item could not be read."""


class Backlog:
    """Counts the pages that are being matched. Enter it for each.

    Scrapy stops downloading while too many bytes of responses are in the scraper. A page that waits
    holds far more than its body, so that is added.
    """

    def __init__(self, add_to_scraper_size: Callable[[int], None]) -> None:
        self._add_size = add_to_scraper_size
        self.pages = 0

    def __enter__(self) -> None:
        self.pages += 1
        self._add_size(_HELD_BY_A_PAGE)

    def __exit__(self, *error: object) -> None:
        self.pages -= 1
        self._add_size(-_HELD_BY_A_PAGE)


class Visits:
    def __init__(
        self,
        manager: SignalManager,
        read_item: Callable[[object, Origin], ItemDecision],
        backlog: Backlog,
        done_with: Callable[[Request], None] | None,
        faults: Faults,
    ) -> None:
        self._read_item = read_item
        self.backlog = backlog
        self._done_with = done_with
        self._faults = faults
        self.arrivals: WeakKeyDictionary[Response, Arrival] = WeakKeyDictionary()
        """From the downloader middleware to the spider middleware."""
        self.on_over: Callable[[Visit], Awaitable[None]] | None = None
        self.on_settled: Callable[[Visit], Awaitable[None]] | None = None
        """Called whenever all the items that were let through have left the pipelines."""
        self.watches_callbacks = False
        self._running: WeakSet[Response] = WeakSet()
        self._open: dict[object, Visit] = {}
        self._bound: dict[int, deque[BoundItem]] = {}
        manager.connect(self._item_scraped, signals.item_scraped)
        manager.connect(self._item_dropped, signals.item_dropped)
        manager.connect(self._item_error, signals.item_error)

    def callback_started(self, response: Response) -> None:
        self._running.add(response)

    def callback_has_run(self, response: Response) -> bool:
        """False if the output comes from an errback, or from a middleware's handler of errors."""
        return not self.watches_callbacks or response in self._running

    def callback_raised(self, response: Response) -> None:
        self._running.discard(response)
        if response in self._open:
            self._open[response].failed = self._open[response].has_raised = True

    async def callback_ended(self, response: Response) -> None:
        if response in self._open:
            self._open[response].callback_ended = True
            await self._close_if_over(self._open[response])
        else:
            self._release(response)

    def open(self, visit: Visit) -> Visit:
        self._open[visit.response] = visit
        return visit

    def bind(self, visit: Visit, item: object) -> None:
        """The item is read now, since the spider or a pipeline may change it later."""
        decision = None
        with self._faults.guard(visit.response.url):
            decision = self._read_item(item, visit.origin)
        visit.in_pipelines += 1
        visit.undecided += 1
        visit.item_ids.append(id(item))
        visit.passed.pop(id(item), None)  # an item that has left may have had this id
        self._bound.setdefault(id(item), deque()).append(BoundItem(item, visit, decision))

    def receive(self, item: object) -> BoundItem | None:
        queue = self._bound.get(id(item))
        if queue is not None and len(queue) == 1:
            del self._bound[id(item)]
        return queue.popleft() if queue else None

    async def _item_scraped(self, response: object) -> None:
        if response in self._open:
            self._open[response].scraped = True
            await self._item_left(self._open[response])

    async def _item_dropped(self, item: object, response: object) -> None:
        if response in self._open:
            visit = self._open[response]
            if visit.passed.get(id(item)):
                visit.passed[id(item)].pop().rejected = True
            await self._item_left(visit)

    async def _item_error(self, item: object, response: object) -> None:
        if response in self._open:
            self._open[response].failed = True
            self._open[response].failed_items[id(item)] = item
            await self._item_left(self._open[response])

    async def _item_left(self, visit: Visit) -> None:
        visit.in_pipelines = max(0, visit.in_pipelines - 1)
        if self.on_settled is not None and visit.in_pipelines <= visit.undecided:
            await self.on_settled(visit)
        await self._close_if_over(visit)

    async def _close_if_over(self, visit: Visit) -> None:
        if visit.in_pipelines or not visit.callback_ended or visit.response not in self._open:
            return
        del self._open[visit.response]
        for item_id in visit.item_ids if self._bound else ():  # any that missed our pipeline
            left = [bound for bound in self._bound.pop(item_id, ()) if bound.visit is not visit]
            if left:
                self._bound[item_id] = deque(left)
        if self.on_over is not None:
            await self.on_over(visit)
        self._release(visit.response)

    def _release(self, response: Response) -> None:
        if self._done_with is not None and response.request is not None:
            self._done_with(response.request)
