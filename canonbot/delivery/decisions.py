"""Deciding which items of a page may be dropped, and recording those that were delivered.

A page claims its group before it delivers. Copies that arrive meanwhile wait for the outcome, and
if it fails the next one delivers.
"""

from dataclasses import dataclass
from functools import cached_property

from msgspec import structs

from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemDigests, ItemFields
from canonbot.core.pages import Page
from canonbot.delivery.comparer import ItemComparer, ItemComparers, ItemIndex
from canonbot.delivery.history import History
from canonbot.delivery.receipts import GroupReceipts, ItemDecision
from canonbot.delivery.samples import FieldSamples
from canonbot.matching.cases import Judgement
from canonbot.matching.ports import Count, Fetcher
from canonbot.matching.repository import page_id
from canonbot.stores.claims import Claims
from canonbot.stores.records import Drop, Kept, Receipt
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry
from canonbot.waiting import Event

_MAX_ITEMS_HELD = 1_000
_MAX_FIELDS_SHOWN = 8


@dataclass(frozen=True)
class CallbackKey:
    """The callback and carried data of a request. Only pages with equal keys replace each other."""

    callback: str
    carried: dict[str, str]
    """A digest of each piece of carried data, by its key."""
    format_1_id: str = ""
    """Its id in format 1, which knew no headers and no modules, if the state was of that format."""
    text: str | None = ""
    """All that came with the request, in lower case. None if some of it cannot be read."""

    @cached_property
    def id(self) -> str:
        return digest(self.callback, *(f"{key}={v}" for key, v in sorted(self.carried.items())))

    @property
    def ids(self) -> list[str]:
        return [self.id] if self.format_1_id in ("", self.id) else [self.id, self.format_1_id]


@dataclass(frozen=True)
class DeliveryContext:
    """What every delivery of a run shares."""

    state: State
    claims: Claims
    workers: WorkerRegistry
    history: History
    comparers: ItemComparers | None
    samples: FieldSamples
    count: Count


class Delivery:
    """The items of one page. Call ``decide`` for each, then ``finish``."""

    def __init__(
        self,
        context: DeliveryContext,
        judgement: Judgement,
        key: CallbackKey,
        fetcher: Fetcher | None,
    ) -> None:
        self._context = context
        self.judgement = judgement
        self._page = judgement.case.page
        self._key = key
        self.callback = key.id
        self._fetcher = fetcher
        self._comparer = ItemComparer(context.comparers, self._page) if context.comparers else None
        self._claims = [digest(judgement.verdict.group, key_id) for key_id in key.ids]
        self._claimed = self._holding = self._passing = self._broken = False
        self._has_past: bool | None = None
        self._last_turn: Event | None = None
        self._receipts: GroupReceipts | None = None
        self._decisions: list[ItemDecision] = []

    @property
    def has_items(self) -> bool:
        return bool(self._decisions)

    async def was_delivered_before(self) -> bool:
        """Whether an earlier run delivered items of this URL."""
        if self._has_past is None:
            self._has_past = await self._context.history.has_past(self._page, self._key.ids)
        return self._has_past

    async def decide(self, decision: ItemDecision) -> None:
        """Fill in the decision. Items may come at once; they are decided in the order they came."""
        before, turn = self._last_turn, Event()
        self._last_turn = turn
        try:
            if before is not None:
                await before.wait()
            self._decisions.append(decision)
            if not self._broken:
                self._broken = True  # if this raises, the page's other items all pass
                await self._decide(decision, len(self._decisions) - 1)
                self._broken = False
        finally:
            turn.set()

    async def _decide(self, decision: ItemDecision, position: int) -> None:
        context = self._context
        if self._receipts is None:
            recalled = await context.history.recall(self.judgement, self._key.ids, self._fetcher)
            table, content = context.state.receipts, self.judgement.case.match.group
            self._receipts = GroupReceipts(
                table, context.workers, self._claims, content, recalled, self._comparer
            )
        # A copy looks for a receipt before it queues for the claim, since there usually is one.
        match = self.judgement.case.match
        is_copy = match.merged is not None or match.page is not self._page
        if not self._claimed and (is_copy or decision.key in self._receipts.loaded):
            decision.receipt = await self._receipts.find(decision, position, may_write=False)
        if decision.receipt is None:
            if not self._claimed:
                self._holding = await context.claims.take(self._claims[0])
                self._claimed = True
                self._receipts.loaded.clear()
            decision.receipt = await self._receipts.find(decision, position, may_write=True)
        self._passing |= decision.receipt is None
        if not self._passing:
            await self._release_claim()
        if decision.fields is not None and position >= _MAX_ITEMS_HELD:
            decision.fields = ItemFields({}, decision.fields.digests)

    async def finish(self, succeeded: bool, scraped: bool) -> bool:
        """Return whether the user has this page's items now.

        ``succeeded``: the callback ended cleanly, and no pipeline failed on an item.
        ``scraped``: at least one item came through all the pipelines.
        """
        passed = [decision for decision in self._decisions if decision.receipt is None]
        for decision in () if scraped else passed:
            decision.rejected = True
        try:
            await self._note_drops()
            if not succeeded or self._broken:
                return False
            await self._write_receipts(passed)
            await self._note_history()
            await self._note_kept(passed)
        finally:
            await self._release_claim()
        return scraped or not passed

    async def _release_claim(self) -> None:
        self._claimed = False
        if self._holding:
            self._holding = False
            await self._context.claims.release(self._claims[0])

    async def _note_drops(self) -> None:
        receipts = [decision.receipt for decision in self._decisions if decision.receipt]
        if receipts:
            drop = Drop(len(receipts), receipts[0].url, receipts[0].earlier)
            await self._context.state.drops.put(page_id(self._page.url, self._page.rendered), drop)

    async def _write_receipts(self, passed: list[ItemDecision]) -> None:
        by_place: dict[str, list[ItemDecision]] = {}
        for decision in passed:
            assert self._receipts is not None
            by_place.setdefault(self._receipts.place_for(decision), []).append(decision)
        # A receipt needs only enough of the page to find and read its body.
        page = structs.replace(
            self._page, declarations=(), declaration=None, title="", content=None
        )
        worker, content = self._context.workers.me.id, self.judgement.case.match.group
        receipts = {
            place: Receipt(page.url, worker, False, page, content, self._digests(decisions))
            for place, decisions in by_place.items()
            if not all(decision.rejected for decision in decisions)
        }
        if receipts:
            await self._context.state.receipts.put_many(receipts)
            await self._note_carried_data()

    def _digests(self, decisions: list[ItemDecision]) -> list[ItemDigests] | None:
        found = [(d.fields.digests, d.rejected) for d in decisions if d.fields is not None]
        return [structs.replace(item, rejected=rejected) for item, rejected in found] or None

    async def _note_history(self) -> None:
        held = [decision for decision in self._decisions if not decision.rejected]
        if held:
            me = self._context.workers.me.id
            workers = sorted({d.receipt.worker if d.receipt else me for d in held})
            keys = list(dict.fromkeys(decision.key for decision in held))
            items = self._digests(self._decisions)
            await self._context.history.note(self.judgement, self.callback, keys, items, workers)

    async def _note_kept(self, passed: list[ItemDecision]) -> None:
        """Record the fields for which items of a duplicate page were kept."""
        samples = self._context.samples
        kept: list[Receipt] = []
        names: dict[str, None] = {}
        for decision in passed:
            if decision.fields is None or decision.rejected:
                continue
            if decision.closest is not None and decision.closest[1].differing:
                receipt, closest = decision.closest
                kept.append(receipt)
                samples.count_item(decision.fields, closest, receipt.earlier)
                for name in (name for name in closest.differing if name not in names):
                    names[name] = None
                    samples.count_kept(name, decision.fields, closest)
            samples.remember(decision.fields)
        if kept:
            record = Kept(len(kept), list(names)[:_MAX_FIELDS_SHOWN], kept[0].url, kept[0].earlier)
            await self._context.state.kept.put(page_id(self._page.url, self._page.rendered), record)

    async def _note_carried_data(self) -> None:
        """Count the keys that alone keep a duplicate, so that the summary can name them."""
        carried, table = self._key.carried, self._context.state.carried
        if not carried:
            return
        key = digest(self.judgement.verdict.group, self._key.callback)
        first = await table.get(key)
        if first is None:
            await table.put(key, carried)
            return
        for name in first.keys() | carried.keys():
            if first.get(name) != carried.get(name):
                self._context.count(f"kept_for/{name}")

    async def has_the_items_of(self, other: Page, same_content: bool) -> bool | None:
        """Whether another page gave this callback the same items; None if that is not known."""
        keys = {decision.key for decision in self._decisions}
        if self._comparer is None and keys == {""}:
            return True
        old = await self._context.history.of_this_run(other, self.callback)
        if old is None or len(self._decisions) > _MAX_ITEMS_HELD:
            return None
        if self._comparer is None or old.items is None:
            return keys == set(old.fields)
        if keys != set(old.fields) or len(old.items) != len(self._decisions):
            return False
        index = ItemIndex(old.items)
        for position, decision in enumerate(self._decisions):
            assert decision.fields is not None
            closest = await self._comparer.closest(
                decision.fields, position, old.page, index, same_content
            )
            if closest is None or closest.differing:
                return False
        return True
