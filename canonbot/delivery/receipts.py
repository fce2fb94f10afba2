"""The receipts of one group and callback: finding one that agrees with an item, and adding more.

Every copy is compared with the group's first few receipts, which stand in numbered slots. Further
ones are stored under what sets their items apart, so that a page costs the same in any group.
"""

from typing import NamedTuple

from msgspec import Struct

from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemFields
from canonbot.delivery.comparer import Closest, ItemComparer, ItemIndex
from canonbot.delivery.history import Recalled
from canonbot.stores.records import Receipt
from canonbot.stores.state import Table
from canonbot.stores.workers import WorkerRegistry

_SLOTS = 4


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
    """A digest of what sets it apart from the group's first receipt."""


class _IndexedReceipt(NamedTuple):
    receipt: Receipt
    items: ItemIndex

    @classmethod
    def of(cls, receipt: Receipt) -> "_IndexedReceipt":
        return cls(receipt, ItemIndex(receipt.items or ()))


class _Slots(NamedTuple):
    receipts: list[_IndexedReceipt]
    """Those that count for this page."""
    free: int | None


class GroupReceipts:
    """As one page sees them. ``claims`` has the group's claim, and then its claim in format 1."""

    def __init__(
        self,
        table: Table[Receipt],
        workers: WorkerRegistry,
        claims: list[str],
        content: str,
        recalled: Recalled,
        comparer: ItemComparer | None,
    ) -> None:
        self._table = table
        self._workers = workers
        self._claim, *self._old_claims = claims
        self._content = content
        self._is_known = recalled.is_known
        self._comparer = comparer
        self._earlier: list[tuple[list[str], _IndexedReceipt]] = []
        for old in recalled.deliveries:
            receipt = Receipt(old.page.url, old.workers[0], True, old.page, content, old.items)
            self._earlier.append((old.fields, _IndexedReceipt.of(receipt)))
        self.loaded: dict[str, _Slots] = {}
        """By the key of an item. Clear it to see what other pages have added since."""

    async def find(self, decision: ItemDecision, position: int, may_write: bool) -> Receipt | None:
        key = decision.key
        if key not in self.loaded:
            self.loaded[key] = await self._load(key)
        receipts, free = self.loaded[key]
        for indexed in receipts:
            if await self._agrees(decision, position, indexed):
                return indexed.receipt
        if free is None:
            receipt = await self._table.get(self.place_for(decision))
            if receipt is not None and await self._counts(receipt):
                indexed = _IndexedReceipt.of(receipt)
                if await self._agrees(decision, position, indexed):
                    return receipt
        for keys, indexed in self._earlier:
            if key in keys and await self._agrees(decision, position, indexed):
                if free == 0 and may_write:  # for aliases that no earlier run saw
                    await self._table.put(self._slot(key, 0), indexed.receipt)
                    self.loaded[key] = _Slots([indexed], 1 if self._comparer else 0)
                return indexed.receipt
        return None

    def place_for(self, decision: ItemDecision) -> str:
        """The key under which the receipt for an item that passed is stored."""
        free = self.loaded[decision.key].free
        if free is None:
            return self._claim + decision.key + decision.variant
        return self._slot(decision.key, free)

    def _slot(self, key: str, slot: int) -> str:
        return f"{self._claim}{key}{slot or ''}"

    async def _load(self, key: str) -> _Slots:
        receipts, free = [], None
        for slot in range(_SLOTS if self._comparer else 1):
            receipt = await self._table.get(self._slot(key, slot))
            if receipt is not None and await self._counts(receipt):
                receipts.append(receipt)
            elif free is None:
                free = slot
            if receipt is None:
                break
        for claim in self._old_claims:
            receipt = await self._table.get(claim + key)
            if receipt is not None and receipt.page is None and await self._counts(receipt):
                receipts.append(receipt)
        return _Slots(list(map(_IndexedReceipt.of, receipts)), free if self._comparer else 0)

    async def _counts(self, receipt: Receipt) -> bool:
        # What an earlier run delivered for another alias does not cover this URL's own change.
        if receipt.earlier and self._is_known:
            return False
        return await self._workers.deliveries_count(receipt.worker)

    async def _agrees(self, decision: ItemDecision, position: int, other: _IndexedReceipt) -> bool:
        """Where either side has no digests, as in format 1, the page's verdict decides."""
        receipt, fields = other.receipt, decision.fields
        if self._comparer is None or fields is None or receipt.items is None or not receipt.page:
            return True
        closest = await self._comparer.closest(
            fields, position, receipt.page, other.items, receipt.content == self._content
        )
        if closest is None:
            return False
        if not decision.variant:
            own = fields.digests.fields
            decision.variant = digest(*(f"{n} {n in own and own[n][0]}" for n in closest.differing))
        if decision.closest is None or len(closest.differing) < len(decision.closest[1].differing):
            decision.closest = (receipt, closest)
        return not closest.differing and not closest.item.rejected
