"""Following each item from its page to its fate.

A pipeline is not told an item's page, and neither attributes nor weak references work for every
type of item, so items are known by ``id``. One object may be yielded twice: each id has a queue.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from scrapy.http import Response

from canonbot.judging.deliveries import Delivery
from canonbot.judging.judge import Judgement
from canonbot.stores.records import Receipt


class Fate(NamedTuple):
    item: object
    """Held so that its id cannot be reused."""
    judgement: Judgement
    receipt: Receipt | None
    """Proof that the user has this item already."""


@dataclass
class Visit:
    """A page whose callback is running, or whose items are in the pipelines."""

    delivery: Delivery
    in_pipelines: int = 0
    passed: bool = False
    scraped: bool = False
    failed: bool = False
    callback_ended: bool = False
    item_ids: list[int] = field(default_factory=list)

    @property
    def is_over(self) -> bool:
        return self.callback_ended and not self.in_pipelines

    @property
    def succeeded(self) -> bool:
        return not self.failed and (self.scraped or not self.passed)


class Items:
    def __init__(self) -> None:
        self.visits: dict[Response, Visit] = {}
        self._fates: dict[int, deque[Fate]] = {}

    def send(self, visit: Visit, item: object, receipt: Receipt | None) -> None:
        visit.in_pipelines += 1
        visit.passed |= receipt is None
        visit.item_ids.append(id(item))
        fate = Fate(item, visit.delivery.judgement, receipt)
        self._fates.setdefault(id(item), deque()).append(fate)

    def receive(self, item: object) -> Fate | None:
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
