"""Joining records to a crawl: which record an item is, and what became of each request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from canonbot.core.digests import digest, digest_bytes
from canonbot.core.items.fields import ItemFields
from canonbot.core.pages import Page
from canonbot.core.urls import site_of, url_key
from canonbot.crawling.faults import Faults
from canonbot.crawling.replies import origin_of
from canonbot.crawling.visits import Visit
from canonbot.delivery.receipts import ItemDecision
from canonbot.matching.ports import Count
from canonbot.matching.repository import PageRepository
from canonbot.records.contents import Contents, TrackedContent
from canonbot.records.gone import BARRED, FAILED, note_gone
from canonbot.records.keyed import KeyedRecords, Sighting
from canonbot.records.ledger import BACK, Ledger
from canonbot.records.sources import FieldRules, Source
from canonbot.records.values import key_of
from canonbot.stores.records import Outcome
from canonbot.stores.state import State
from canonbot.waiting import Event


class _Passed(NamedTuple):
    sighting: Sighting
    decision: ItemDecision


@dataclass(eq=False)
class _TrackedVisit:
    source: Source
    items: int = 0
    passed: list[_Passed] = field(default_factory=list)
    content: TrackedContent | None = None
    content_opened: Event | None = None


@dataclass(eq=False)
class RecordTracker:
    """There is one only if the user gave a key, or keeps the state across runs."""

    crawler: Crawler
    state: State
    key_fields: Sequence[str]
    rules: FieldRules
    ledger: Ledger
    keyed: KeyedRecords
    contents: Contents
    pages: PageRepository
    count: Count
    faults: Faults

    def __post_init__(self) -> None:
        self._visits: WeakKeyDictionary[Visit, _TrackedVisit] = WeakKeyDictionary()
        if self.ledger.lasts:
            self.crawler.signals.connect(self._response_received, signals.response_received)
            self.crawler.signals.connect(self._spider_error, signals.spider_error)
        self._missed: dict[str, Outcome] = {}
        """Requests that gave no page, until they are stored."""

    async def decide(
        self, item: object, visit: Visit, decision: ItemDecision, fields: ItemFields
    ) -> str:
        """Give or take away the item's receipt, and return how it has changed."""
        tracked, delivery = self._tracked(visit), visit.delivery
        tracked.items += 1
        is_known = False  # a state of format 1 knows pages, but no records
        if delivery is not None and self.ledger.lasts and not await self.ledger.has_history():
            is_known = await delivery.was_delivered_before()
        key = key_of(item, self.key_fields) if self.key_fields else None
        if key is not None:
            self.count("records/keyed")
            sighting = await self.keyed.decide(
                tracked.source, key, fields, decision.receipt, is_known
            )
            decision.receipt = sighting.receipt
            if sighting.receipt is None:
                tracked.passed.append(_Passed(sighting, decision))
            return sighting.change
        if self.key_fields:
            self.count("records/without_key")
        content = await self._content_of(visit, is_known)
        if content is None:
            return ""
        receipt = decision.receipt
        change = self.contents.add(content, fields, is_covered=receipt is not None)
        if change == BACK and receipt is not None and receipt.earlier:
            seen = await self.ledger.seen(content.id)
            decision.receipt = receipt if seen and seen.versions else None
        return change

    async def _content_of(self, visit: Visit, is_known: bool) -> TrackedContent | None:
        tracked, delivery = self._tracked(visit), visit.delivery
        if delivery is None or not self.ledger.lasts:
            return None
        if tracked.content_opened is None:
            tracked.content_opened = Event()
            try:
                tracked.content = await self.contents.open(
                    tracked.source, delivery.judgement, delivery.callback, is_known
                )
            finally:
                tracked.content_opened.set()
        await tracked.content_opened.wait()
        return tracked.content

    async def settle(self, visit: Visit) -> None:
        """Every item of the page that was let through so far has left the pipelines."""
        tracked = self._visits.get(visit)
        if tracked is None:
            return
        passed, tracked.passed = tracked.passed, []
        for sighting, decision in passed:
            is_delivered = visit.scraped and not visit.failed and not decision.rejected
            with self.faults.guard(visit.response.url):
                await self.keyed.settle(sighting, is_delivered)

    async def finish(self, visit: Visit) -> None:
        await self.settle(visit)
        tracked, request = self._tracked(visit), visit.response.request
        assert request is not None
        if tracked.content is not None:
            is_delivered = not visit.failed and (visit.scraped or not visit.passed)
            await self.contents.close(tracked.content, is_delivered)
        if self.ledger.lasts:
            outcome = _outcome(request, FAILED if visit.failed else visit.response.status)
            outcome.title, outcome.items = tracked.source.page.title, tracked.items
            await self.state.outcomes.put(tracked.source.id, outcome)
            await self.save()

    def _tracked(self, visit: Visit) -> _TrackedVisit:
        if visit not in self._visits:
            response, request = visit.response, visit.response.request
            assert request is not None and self.crawler.request_fingerprinter is not None
            if visit.cases:
                page = visit.cases[0].page
            else:
                page = Page(response.url, url_key(response.url), body=digest_bytes(response.body))
            fingerprinter = self.crawler.request_fingerprinter
            origin = partial(origin_of, response, page, visit.received_at, fingerprinter)
            source = Source(_id_of(request), _callback_of(request), page, origin, self.rules)
            self._visits[visit] = _TrackedVisit(source)
        return self._visits[visit]

    def download_failed(self, request: Request, error: Exception) -> None:
        self._note_missed(request, BARRED if isinstance(error, IgnoreRequest) else FAILED)

    def _response_received(self, response: Response, request: Request) -> None:
        if 200 <= response.status < 300:
            self._missed.pop(_id_of(request), None)  # a retry has succeeded
        else:
            self._note_missed(request, response.status)

    def _spider_error(self, response: object) -> None:
        if isinstance(response, Response) and response.request and response.status < 300:
            self._note_missed(response.request, FAILED)

    def _note_missed(self, request: Request, status: int) -> None:
        if self.ledger.lasts and request.callback is not NO_CALLBACK:
            self._missed[_id_of(request)] = _outcome(request, status)

    async def save(self) -> None:
        missed, self._missed = self._missed, {}
        if missed:
            await self.state.outcomes.put_many(missed)

    async def note_gone(self, has_finished: bool) -> None:
        await self.save()
        stats, limit = self.crawler.stats, self.crawler.settings.getint("DEPTH_LIMIT")
        assert stats is not None
        if self.ledger.lasts and has_finished:
            is_cut_short = bool(limit) and stats.get_value("request_depth_max", 0) >= limit
            await note_gone(self.state, self.pages, is_cut_short, self.count)


def _id_of(request: Request) -> str:
    return digest(request.method, url_key(request.url), digest_bytes(request.body))


def _callback_of(request: Request) -> str:
    return str(getattr(request.callback, "__name__", "parse"))


def _outcome(request: Request, status: int) -> Outcome:
    return Outcome(status, site_of(url_key(request.url)), _callback_of(request))
