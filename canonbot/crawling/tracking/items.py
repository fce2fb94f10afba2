"""Finding the record that each item is, and noting whether it was delivered."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from canonbot.core.digests import digest, digest_bytes
from canonbot.core.items.fields import ItemFields
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.crawling.faults import Faults
from canonbot.crawling.tracking.requests import RequestTracker
from canonbot.crawling.visits import Visit
from canonbot.delivery.receipts import ItemDecision
from canonbot.matching.ports import Count
from canonbot.records.contents import Contents, TrackedContent
from canonbot.records.coverage import Survey
from canonbot.records.gone import note_gone
from canonbot.records.keyed import KeyedRecords, Sighting
from canonbot.records.ledger import BACK, Ledger
from canonbot.records.outcomes import FAILED
from canonbot.records.sources import FieldRules, Source
from canonbot.records.values import key_of
from canonbot.stores.state import State
from canonbot.waiting import Event


class _Passed(NamedTuple):
    sighting: Sighting
    decision: ItemDecision
    item: object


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

    state: State
    key_fields: Sequence[str]
    rules: FieldRules
    ledger: Ledger
    keyed: KeyedRecords
    contents: Contents
    requests: RequestTracker | None
    survey: Survey
    count: Count
    faults: Faults

    def __post_init__(self) -> None:
        self._visits: WeakKeyDictionary[Visit, _TrackedVisit] = WeakKeyDictionary()

    async def decide(
        self, item: object, visit: Visit, decision: ItemDecision, fields: ItemFields
    ) -> str:
        """Give or take away the item's receipt, and return how it has changed."""
        tracked, delivery = self._tracked(visit), visit.delivery
        ledger = self.ledger
        is_known = False  # a state of format 1 knows pages, but no records
        if (
            delivery is not None
            and await ledger.has_earlier_run()
            and not await ledger.has_history()
        ):
            is_known = await delivery.was_delivered_before()
        key = key_of(item, self.key_fields) if self.key_fields else None
        tracked.items += key is not None or not self.key_fields
        if key is not None:
            self.count("records/keyed")
            sighting = await self.keyed.decide(
                tracked.source, key, fields, decision.receipt, is_known
            )
            decision.receipt = sighting.receipt
            if sighting.receipt is None:
                tracked.passed.append(_Passed(sighting, decision, item))
            return sighting.change
        if self.key_fields:
            self.count("records/without_key")
        content = await self._content_of(visit, is_known)
        if content is None:
            return ""
        receipt = decision.receipt
        change = await self.contents.add(content, fields, receipt)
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
                    tracked.source, delivery.judgement, bool(visit.callback_key.carried), is_known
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
        for sighting, decision, item in passed:
            is_lost = decision.rejected or id(item) in visit.failed_items
            with self.faults.guard(visit.response.url):
                await self.keyed.settle(sighting, visit.scraped and not is_lost)

    async def finish(self, visit: Visit) -> None:
        await self.settle(visit)
        tracked = self._tracked(visit)
        if tracked.content is not None:
            is_delivered = not visit.failed and (visit.scraped or not visit.passed)
            await self.contents.close(tracked.content, is_delivered)
        if self.requests is not None:
            outcome = self.requests.outcome_of(visit.response)
            outcome.title, outcome.items = tracked.source.page.title, tracked.items
            if visit.has_raised:
                outcome.status = FAILED
            self.requests.log.add(outcome)

    def _tracked(self, visit: Visit) -> _TrackedVisit:
        if visit not in self._visits:
            response = visit.response
            if visit.cases:
                page = visit.cases[0].page
            else:
                page = Page(response.url, url_key(response.url), body=digest_bytes(response.body))
            request_id = self.requests.outcome_of(response).id if self.requests else ""
            address = visit.delivery.judgement.canonical.key if visit.delivery else request_id
            place = digest(address, visit.callback_key.id)
            self._visits[visit] = _TrackedVisit(Source(request_id, place, page, self.rules))
        return self._visits[visit]

    async def note_gone(self, has_finished: bool) -> None:
        if self.requests is None:
            return
        await self.requests.close()
        if has_finished:
            await note_gone(self.state, self.survey, self.count)
        else:
            await self.survey.remember_new_pages()
