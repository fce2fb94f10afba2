"""Holding requests back a little, so that a rule is learned before its copies are downloaded.

- The first requests for each shape of URL go in batches.
- A shape whose pages keep proving to be copies of pages in the queue goes after those.
- Of the requests that the rules equate, the first is judged before the next is considered.
"""

from dataclasses import dataclass, field

from cachetools import LRUCache, TTLCache
from scrapy import Request

from canonbot.core.pages import Page
from canonbot.core.urlrules import ANY
from canonbot.core.urls import Address
from canonbot.core.words import has_digit
from canonbot.crawling.waiting import Backlog, Progress
from canonbot.extras.skipping.evidence import MIN_PAIRS
from canonbot.extras.skipping.proposals import scopes

_LEADS = "canonbot_leads"
_IN_BATCH = "canonbot_in_batch"

_BATCH = 10
_BATCHED = 3 * _BATCH
"""The requests for one shape that go in batches. Later ones do not wait."""

_WAIT_FOR_BATCH = 3.0
_LEADER_GIVEN_UP = 60.0
_WAIT_FOR_VERDICTS = 2.0


def shape_of(key: str) -> str:
    """What the addresses have in common that one rule could cover.

    >>> shape_of("http://h/product/kettle?ref=mail&reply=17")
    'http://h/product/*?ref=mail&reply=*'
    """
    address = Address.of(key)
    query = "&".join(
        f"{name}={ANY if has_digit(value) else value}" for name, value in address.params
    )
    return f"{address.origin}{scopes(address.path)[-1]}?{query}"


@dataclass(eq=False)
class _Batches:
    """The first requests for one shape of URL."""

    sent: int = 0
    finished: int = 0
    progress: Progress = field(default_factory=Progress)

    async def join(self) -> bool:
        """Wait until the earlier batches are judged. False if the batches are over."""
        while self.sent < _BATCHED and self.finished < self.sent - self.sent % _BATCH:
            if not await self.progress.comes_within(_WAIT_FOR_BATCH):
                self.sent = _BATCHED  # the end of a request whose callback raised is never heard of
        self.sent += 1
        return self.sent <= _BATCHED


class Pacer:
    def __init__(self, backlog: Backlog, concurrency: int) -> None:
        self._backlog = backlog
        self._max_backlog = concurrency // 2 + 1
        self._batches: LRUCache[str, _Batches] = LRUCache(10_000)
        self._scheduled: LRUCache[str, bool] = LRUCache(20_000)
        self._copies_in_a_row: LRUCache[str, int] = LRUCache(10_000)
        """For each shape, how many pages have been copies of pages that wait in the queue."""
        self._leaders: TTLCache[str, Progress] = TTLCache(10_000, _LEADER_GIVEN_UP)
        """For each normal form, the end of the first request for it that is being downloaded."""

    async def join_batch(self, request: Request, key: str) -> None:
        shape = shape_of(key)
        if await self._batches.setdefault(shape, _Batches()).join():
            request.meta[_IN_BATCH] = shape

    async def wait_for_verdicts(self) -> None:
        """A download made before the verdicts on earlier ones is one that no rule could spare."""
        await self._backlog.wait_until(self._max_backlog, _WAIT_FOR_VERDICTS)

    def is_likely_a_copy(self, key: str) -> bool:
        """A rule needs pairs of which the spider has read both pages. More copies bring none."""
        return self._copies_in_a_row.get(shape_of(key), 0) > MIN_PAIRS

    def leader_of(self, request: Request, form: str) -> Progress | None:
        """The end of an equal request that is under way. With none, this request leads."""
        leader = self._leaders.get(form)
        if leader is None:
            request.meta[_LEADS] = form
            self._leaders[form] = Progress()
        return leader

    def done_with(self, request: Request) -> None:
        """Let the requests that wait for this one's outcome go on."""
        if leader := self._leaders.pop(request.meta.pop(_LEADS, ""), None):
            leader.announce()
        if batches := self._batches.get(request.meta.pop(_IN_BATCH, "")):
            batches.finished += 1
            batches.progress.announce()

    def note_scheduled(self, request: Request) -> None:
        self._scheduled[request.url] = True
        self.done_with(request)  # a redirect or a retry has the marks of its first request

    def note_judged(self, page: Page, canonical: Page) -> None:
        shape = shape_of(page.key)
        if canonical.key == page.key or canonical.url not in self._scheduled:
            self._copies_in_a_row.pop(shape, None)
        elif not canonical.for_spider:
            self._copies_in_a_row[shape] = self._copies_in_a_row.get(shape, 0) + 1
