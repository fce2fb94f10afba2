"""Holding requests back a little, so that a rule is learned before its copies are downloaded.

- The first requests for each shape of URL go in batches.
- A shape whose pages keep proving to be copies of pages in the queue goes after those.
- Of the requests that the rules equate, the first is judged before the next is considered.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache
from scrapy import Request

from canonbot.core.pages import Page
from canonbot.core.urlrules.rules import ANY
from canonbot.core.urls import Address
from canonbot.core.words import has_digit
from canonbot.crawling.backlog import Backlog
from canonbot.extras.skipping.evidence import MIN_PAIRS
from canonbot.extras.skipping.induction import scopes

_LEADS = "canonbot_leads"
_IN_BATCH = "canonbot_in_batch"

_BATCH = 10
_BATCHED = 3 * _BATCH
"""The requests for one shape that go in batches. Later ones do not wait."""

_WAIT_FOR_BATCH = 3.0
_WAIT_FOR_LEADER = 3.0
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
    progress: asyncio.Event = field(default_factory=asyncio.Event)

    async def join(self) -> bool:
        """Wait until the earlier batches are judged. False if the batches are over."""
        while self.sent < _BATCHED and self.finished < self.sent - self.sent % _BATCH:
            try:
                await asyncio.wait_for(self.progress.wait(), _WAIT_FOR_BATCH)
            except TimeoutError:  # the end of a request whose callback raised is never heard of
                self.sent = _BATCHED
        self.sent += 1
        return self.sent <= _BATCHED

    def finish_one(self) -> None:
        self.finished += 1
        self.progress.set()
        self.progress = asyncio.Event()


class Pacer:
    def __init__(self, backlog: Backlog, concurrency: int) -> None:
        self._backlog = backlog
        self._max_backlog = concurrency // 2 + 1
        self._batches: LRUCache[str, _Batches] = LRUCache(10_000)
        self._scheduled: LRUCache[str, bool] = LRUCache(20_000)
        self._copies_in_a_row: LRUCache[str, int] = LRUCache(10_000)
        """For each shape, how many pages have been copies of pages that wait in the queue."""
        self._leaders: LRUCache[str, tuple[asyncio.Event, float]] = LRUCache(10_000)
        """For each normal form, the first request for it that is being downloaded."""

    async def should_defer_shape(self, request: Request, key: str, may_defer: bool) -> bool:
        """Wait for the request's batch. True if it should go after the pages that it may copy."""
        shape = shape_of(key)
        if may_defer and await self._batches.setdefault(shape, _Batches()).join():
            request.meta[_IN_BATCH] = shape
        # A download made before the verdicts on earlier ones is one that no rule could spare.
        await self._backlog.wait_until(self._max_backlog, _WAIT_FOR_VERDICTS)
        # A rule needs pairs of which the spider has read both pages. More copies would bring none.
        return may_defer and self._copies_in_a_row.get(shape, 0) > MIN_PAIRS

    async def should_defer_form(self, request: Request, form: str, may_defer: bool) -> bool:
        """True if an equal request is under way. Waiting would hold a place in the downloader."""
        finished, since = self._leaders.get(form, (None, 0.0))
        if finished is None or time.monotonic() - since >= _LEADER_GIVEN_UP:
            request.meta[_LEADS] = form
            self._leaders[form] = (asyncio.Event(), time.monotonic())
            return False
        if not may_defer:
            with suppress(TimeoutError):
                await asyncio.wait_for(finished.wait(), _WAIT_FOR_LEADER)
        return may_defer

    def done_with(self, request: Request) -> None:
        """Let the requests that wait for this one's outcome go on."""
        leader = self._leaders.pop(request.meta.pop(_LEADS, ""), None)
        if leader:
            leader[0].set()
        batches = self._batches.get(request.meta.pop(_IN_BATCH, ""))
        if batches:
            batches.finish_one()

    def note_scheduled(self, request: Request) -> None:
        self._scheduled[request.url] = True
        self.done_with(request)  # a redirect or a retry has the marks of its first request

    def note_judged(self, page: Page, canonical: Page) -> None:
        shape = shape_of(page.key)
        if canonical.key == page.key or canonical.url not in self._scheduled:
            self._copies_in_a_row.pop(shape, None)
        elif not canonical.for_spider:
            self._copies_in_a_row[shape] = self._copies_in_a_row.get(shape, 0) + 1
