"""Deciding which items may be dropped.

An item is dropped only when another page of its group has delivered one that agrees with it, from
the same callback and with the same carried data. A page claims its group before it delivers. Copies
that arrive meanwhile wait for the outcome, and if it fails the next one delivers.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct, structs

from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemDigests, ItemFields
from canonbot.core.pages import Page
from canonbot.delivery.comparer import Closest, ItemComparer, ItemIndex
from canonbot.delivery.history import History, Recalled
from canonbot.delivery.samples import FieldSamples
from canonbot.matching.cases import Judgement
from canonbot.matching.ports import Count, Fetcher
from canonbot.matching.repository import page_id
from canonbot.stores.claims import Claims
from canonbot.stores.records import Drop, Kept, Receipt
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry

# A group has this many receipts that every copy is compared with. Further ones are stored under
# what sets their items apart, so that the work for a page does not grow with its group.
_SLOTS = 4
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

    @cached_property
    def id(self) -> str:
        return digest(self.callback, *(f"{key}={v}" for key, v in sorted(self.carried.items())))


@dataclass(frozen=True)
class DeliveryContext:
    """What every delivery of a run shares."""

    state: State
    claims: Claims
    workers: WorkerRegistry
    history: History
    samples: FieldSamples
    count: Count
    only_new: bool


class ItemDecision(Struct):
    """What becomes of one item."""

    key: str
    """A digest of the fields that the user named."""
    fields: ItemFields | None
    """None where items are not compared whole."""
    receipt: Receipt | None = None
    """Proof that the user has this item already."""
    rejected: bool = False
    """It passed, and a later pipeline dropped it."""
    closest: tuple[Receipt, Closest] | None = None
    """For an item that passed: the delivered one that is most like it."""
    variant: str = ""
    """Where its receipt goes if the group's slots are full."""


class _IndexedReceipt(NamedTuple):
    receipt: Receipt
    items: ItemIndex
    same_content: bool


class _Receipts(NamedTuple):
    entries: list[_IndexedReceipt]
    """Those that count for this page."""
    free_slot: int | None


class Delivery:
    """The items of one page. Call ``decide`` for each in turn, then ``finish``."""

    def __init__(
        self,
        context: DeliveryContext,
        judgement: Judgement,
        callback_key: CallbackKey,
        fetcher: Fetcher | None,
        comparer: ItemComparer | None,
    ) -> None:
        self._context = context
        self.judgement = judgement
        self.callback_key = callback_key
        self._fetcher = fetcher
        self._comparer = comparer
        self._claim = digest(judgement.verdict.group, callback_key.id)
        self._claimed = self._holding = self._passing = self._broken = False
        self._recalled: Recalled | None = None
        self._earlier: list[_IndexedReceipt] = []
        self._receipts: dict[str, _Receipts] = {}
        self._decisions: list[ItemDecision] = []

    @property
    def compares_items(self) -> bool:
        return self._comparer is not None

    async def decide(self, key: str, fields: ItemFields | None) -> ItemDecision:
        decision = ItemDecision(key, fields)
        self._decisions.append(decision)
        if self._broken:
            return decision
        self._broken = True  # if anything below raises, the page's other items all pass
        if self._recalled is None:
            await self._recall()
        if not self._claimed and key in self._receipts:
            decision.receipt = await self._find_receipt(decision)
        if decision.receipt is None:
            if not self._claimed:
                self._holding = await self._context.claims.take(self._claim)
                self._claimed, self._receipts = True, {}
            decision.receipt = await self._find_receipt(decision)
        self._passing |= decision.receipt is None
        if not self._passing:
            await self._let_go()
        if fields is not None and len(self._decisions) > _MAX_ITEMS_HELD:
            decision.fields = ItemFields({}, fields.digests)
        self._broken = False
        return decision

    async def _recall(self) -> None:
        context = self._context
        self._recalled = Recalled([], is_known=False)
        if context.only_new:
            ids = (self.callback_key.id, self.callback_key.format_1_id)
            self._recalled = await context.history.recall(self.judgement, *ids, self._fetcher)
        group = self.judgement.case.match.group
        for old in self._recalled.deliveries:
            receipt = Receipt(old.page.url, old.workers[0], True, old.page, group, old.items)
            self._earlier.append(
                _IndexedReceipt(receipt, ItemIndex(old.items or ()), same_content=True)
            )

    async def _find_receipt(self, decision: ItemDecision) -> Receipt | None:
        key, receipts = decision.key, self._context.state.receipts
        if key not in self._receipts:
            self._receipts[key] = await self._load(key)
        entries, free_slot = self._receipts[key]
        for entry in entries:
            if await self._agrees(decision, entry):
                return entry.receipt
        if free_slot is None:
            found = await self._entry(await receipts.get(self._claim + key + decision.variant))
            if found is not None and await self._agrees(decision, found):
                return found.receipt
        assert self._recalled is not None
        for old, entry in zip(self._recalled.deliveries, self._earlier, strict=True):
            if key in old.fields and await self._agrees(decision, entry):
                if free_slot == 0 and self._claimed:  # for aliases that no earlier run saw
                    await receipts.put(self._claim + key, entry.receipt)
                    self._receipts[key] = _Receipts([entry], 1 if decision.fields else 0)
                return entry.receipt
        return None

    async def _load(self, key: str) -> _Receipts:
        receipts = self._context.state.receipts
        entries, free_slot = [], None
        for slot in range(_SLOTS if self.compares_items else 1):
            receipt = await receipts.get(self._slot(key, slot))
            if (entry := await self._entry(receipt)) is not None:
                entries.append(entry)
            elif free_slot is None:
                free_slot = slot
            if receipt is None:
                break
        if self.callback_key.format_1_id not in ("", self.callback_key.id):
            claim = digest(self.judgement.verdict.group, self.callback_key.format_1_id)
            old = await receipts.get(claim + key)
            if old is not None and old.page is None and (entry := await self._entry(old)):
                entries.append(entry)
        return _Receipts(entries, free_slot if self.compares_items else 0)

    def _slot(self, key: str, slot: int) -> str:
        return f"{self._claim}{key}{slot or ''}"

    async def _entry(self, receipt: Receipt | None) -> _IndexedReceipt | None:
        """None for a receipt that does not count."""
        assert self._recalled is not None
        # What an earlier run delivered for another alias does not cover this URL's own change.
        if receipt is None or (receipt.earlier and self._recalled.is_known):
            return None
        if not await self._context.workers.deliveries_count(receipt.worker):
            return None
        same_content = receipt.content == self.judgement.case.match.group
        return _IndexedReceipt(receipt, ItemIndex(receipt.items or ()), same_content)

    async def _agrees(self, decision: ItemDecision, entry: _IndexedReceipt) -> bool:
        """Where either side has no digests, as in format 1, the page's verdict decides."""
        receipt, fields = entry.receipt, decision.fields
        if self._comparer is None or fields is None or receipt.items is None or not receipt.page:
            return True
        position = len(self._decisions) - 1
        closest = await self._comparer.closest(
            fields, position, receipt.page, entry.items, entry.same_content
        )
        if closest is None:
            return False
        if not decision.variant:
            own = fields.digests.fields
            decision.variant = digest(*(f"{n} {n in own and own[n][0]}" for n in closest.differing))
        if decision.closest is None or len(closest.differing) < len(decision.closest[1].differing):
            decision.closest = (receipt, closest)
        return not closest.differing and not closest.item.rejected

    async def finish(self, succeeded: bool, scraped: bool) -> None:
        """``succeeded``: the callback ended cleanly, and no pipeline failed on an item.

        ``scraped``: at least one item came through all the pipelines.
        """
        for decision in () if scraped else self._passed():
            decision.rejected = True
        try:
            await self._note_drops()
            if succeeded and not self._broken:
                await self._write_receipts()
                await self._note_history()
                await self._note_kept()
        finally:
            await self._let_go()

    @property
    def _page(self) -> Page:
        return self.judgement.case.page

    def _passed(self) -> list[ItemDecision]:
        return [decision for decision in self._decisions if decision.receipt is None]

    async def _note_drops(self) -> None:
        if receipts := [decision.receipt for decision in self._decisions if decision.receipt]:
            drop = Drop(len(receipts), receipts[0].url, receipts[0].earlier)
            await self._context.state.drops.put(page_id(self._page.url, self._page.rendered), drop)

    async def _write_receipts(self) -> None:
        by_place: dict[str, list[ItemDecision]] = {}
        for decision in self._passed():
            slot = self._receipts[decision.key].free_slot
            variant = self._claim + decision.key + decision.variant
            place = variant if slot is None else self._slot(decision.key, slot)
            by_place.setdefault(place, []).append(decision)
        page, worker = self._page, self._context.workers.me.id
        # A receipt needs only enough of the page to find and read its body.
        brief = structs.replace(page, declarations=(), declaration=None, title="", content=None)
        receipts = {
            place: Receipt(page.url, worker, False, brief, self._content, self._digests(decisions))
            for place, decisions in by_place.items()
            if not all(decision.rejected for decision in decisions)
        }
        if receipts:
            await self._context.state.receipts.put_many(receipts)
            await self._note_carried_data()

    @property
    def _content(self) -> str:
        return self.judgement.case.match.group

    def _digests(self, decisions: list[ItemDecision]) -> list[ItemDigests] | None:
        if not self.compares_items:
            return None
        return [
            structs.replace(d.fields.digests, rejected=True) if d.rejected else d.fields.digests
            for d in decisions
            if d.fields is not None
        ]

    async def _note_history(self) -> None:
        held = [decision for decision in self._decisions if not decision.rejected]
        if not held:
            return
        me = self._context.workers.me.id
        workers = sorted({decision.receipt.worker if decision.receipt else me for decision in held})
        keys = list(dict.fromkeys(decision.key for decision in held))
        items = self._digests(self._decisions)
        await self._context.history.note(self.judgement, self.callback_key.id, keys, items, workers)

    async def _note_kept(self) -> None:
        """Record the fields for which items of a duplicate page were kept."""
        samples = self._context.samples
        kept: list[Receipt] = []
        names: dict[str, None] = {}
        for decision in self._passed():
            if decision.fields is None or decision.rejected:
                continue
            if decision.closest is not None and decision.closest[1].differing:
                receipt, closest = decision.closest
                kept.append(receipt)
                for name in (name for name in closest.differing if name not in names):
                    names[name] = None
                    samples.count_kept(name, decision.fields, closest)
            samples.remember(decision.fields)
        if kept:
            record = Kept(len(kept), list(names)[:_MAX_FIELDS_SHOWN], kept[0].url, kept[0].earlier)
            await self._context.state.kept.put(page_id(self._page.url, self._page.rendered), record)

    async def _note_carried_data(self) -> None:
        """Count the keys that alone keep a duplicate, so that the summary can name them."""
        carried, table = self.callback_key.carried, self._context.state.carried
        if not carried:
            return
        key = digest(self.judgement.verdict.group, self.callback_key.callback)
        if (first := await table.get(key)) is None:
            await table.put(key, carried)
            return
        for name in first.keys() | carried.keys():
            if first.get(name) != carried.get(name):
                self._context.count(f"kept_for/{name}")

    async def _let_go(self) -> None:
        self._claimed = False
        if self._holding:
            self._holding = False
            await self._context.claims.release(self._claim)

    @property
    def callback(self) -> str:
        return self.callback_key.id

    @property
    def has_items(self) -> bool:
        return bool(self._decisions)

    async def has_the_items_of(self, other: Page, same_content: bool) -> bool | None:
        """Whether another page gave this callback the same items; None if that is not known."""
        keys = {decision.key for decision in self._decisions}
        if self._comparer is None and keys == {""}:
            return True
        old = await self._context.history.of_this_run(other, self.callback_key.id)
        if old is None or len(self._decisions) > _MAX_ITEMS_HELD:
            return None
        if self._comparer is None or old.items is None:
            return keys == set(old.fields)
        if keys != set(old.fields) or len(old.items) != len(self._decisions):
            return False
        index = ItemIndex(old.items)
        for position, decision in enumerate(self._decisions):
            if decision.fields is None:
                return False
            closest = await self._comparer.closest(
                decision.fields, position, old.page, index, same_content
            )
            if closest is None or closest.differing:
                return False
        return True
