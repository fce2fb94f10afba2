"""Following each item from its page to its fate.

A pipeline is not told an item's page, and neither attributes nor weak references work for every
type of item, so items are known by ``id``. One object may be yielded twice: each id has a queue.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakSet

from scrapy.http import Response

from canonbot.delivery.decisions import Delivery, ItemDecision
from canonbot.matching.cases import Judgement
from canonbot.stores.records import Receipt


class BoundItem(NamedTuple):
    item: object
    """Held so that its id cannot be reused."""
    judgement: Judgement
    receipt: Receipt | None
    """Proof that the user has this item already."""


@dataclass
class Visit:
    """A page whose callback is running, or whose items are in the pipelines."""

    delivery: Delivery
    received_at: float
    in_pipelines: int = 0
    passed: dict[int, list[ItemDecision]] = field(default_factory=dict)
    """The items that canonbot let through and that no pipeline has dropped, by ``id``."""
    has_passed: bool = False
    scraped: bool = False
    failed: bool = False
    callback_ended: bool = False
    item_ids: list[int] = field(default_factory=list)

    @property
    def is_over(self) -> bool:
        return self.callback_ended and not self.in_pipelines

    @property
    def succeeded(self) -> bool:
        return not self.failed and (self.scraped or not self.has_passed)

    def reject(self, item: object) -> None:
        """A pipeline dropped an item. An id may have been used before, so the latest is meant."""
        if decisions := self.passed.get(id(item)):
            decisions.pop().rejected = True


class CallbackLog:
    """What ``CallbackWatchMiddleware`` saw. If that is not installed, every callback has run."""

    def __init__(self) -> None:
        self.is_kept = False
        self.reached: WeakSet[Response] = WeakSet()
        self.raised: WeakSet[Response] = WeakSet()

    def has_run(self, response: Response) -> bool:
        """False if the output comes from an errback, or from a middleware's handler of errors."""
        return not self.is_kept or (response in self.reached and response not in self.raised)


class Items:
    def __init__(self) -> None:
        self.visits: dict[Response, Visit] = {}
        self._fates: dict[int, deque[BoundItem]] = {}

    def send(self, visit: Visit, item: object, decision: ItemDecision | None) -> None:
        """With no decision, as after an error, the item passes."""
        receipt = decision.receipt if decision else None
        visit.in_pipelines += 1
        visit.has_passed |= receipt is None
        if decision is None:
            visit.failed = True
        elif receipt is None:
            visit.passed.setdefault(id(item), []).append(decision)
        else:
            visit.passed.pop(id(item), None)
        visit.item_ids.append(id(item))
        fate = BoundItem(item, visit.delivery.judgement, receipt)
        self._fates.setdefault(id(item), deque()).append(fate)

    def receive(self, item: object) -> BoundItem | None:
        if (queue := self._fates.get(id(item))) is None:
            return None
        if len(queue) == 1:
            del self._fates[id(item)]
        return queue.popleft()

    def close(self, response: Response) -> None:
        """Forget a visit, with any of its items that never reached our pipeline."""
        visit = self.visits.pop(response)
        judgement = visit.delivery.judgement
        for item_id in visit.item_ids if self._fates else ():
            left = [
                fate for fate in self._fates.pop(item_id, ()) if fate.judgement is not judgement
            ]
            if left:
                self._fates[item_id] = deque(left)
