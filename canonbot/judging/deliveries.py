"""Deciding which items may be dropped.

An item goes only when another page of its group has delivered for the same purpose. A page claims
its group; copies that arrive meanwhile wait for the outcome, and if it fails the next one delivers.
"""

from dataclasses import dataclass
from typing import NamedTuple

from canonbot.core.digests import digest
from canonbot.judging.history import History
from canonbot.judging.judge import Judgement
from canonbot.judging.library import page_id
from canonbot.judging.ports import Count, Fetcher
from canonbot.judging.roster import Roster
from canonbot.stores.claims import Claims
from canonbot.stores.records import Delivered, Drop, Receipt
from canonbot.stores.state import State


class Purpose(NamedTuple):
    """Why the spider wanted a page."""

    callback: str
    carried: dict[str, str]
    """A digest of each piece of carried data, by its key."""

    @property
    def id(self) -> str:
        return digest(self.callback, *(f"{key}={v}" for key, v in sorted(self.carried.items())))


@dataclass(frozen=True)
class Desk:
    """What every delivery of a run shares."""

    state: State
    claims: Claims
    roster: Roster
    history: History
    count: Count
    only_new: bool
    compares_fields: bool


class Delivery:
    """The items of one page. Call ``receipt_for`` for each in turn, then ``finish``."""

    def __init__(
        self, desk: Desk, judgement: Judgement, purpose: Purpose, fetcher: Fetcher | None
    ) -> None:
        self._desk = desk
        self.judgement = judgement
        self._purpose = purpose
        self.purpose_id = purpose.id
        self._fetcher = fetcher
        self._claim = digest(judgement.verdict.group, self.purpose_id)
        self._begun = self._holding = self._changed = False
        self._earlier: Delivered | None = None
        self._decided: dict[str, Receipt | None] = {}
        self._dropped = 0

    async def receipt_for(self, fields: str) -> Receipt | None:
        """The proof that the user already has this item, or None if it must be delivered.

        ``fields`` is a digest of the item's compared fields.
        """
        if fields not in self._decided:
            self._decided[fields] = None  # if anything below fails, the page's items all pass
            if not self._begun:
                await self._begin()
            self._decided[fields] = await self._find_receipt(fields)
            if self._decided[fields] and not self._desk.compares_fields:
                await self._let_go()
        receipt = self._decided[fields]
        self._dropped += receipt is not None
        return receipt

    async def _begin(self) -> None:
        desk, self._begun = self._desk, True
        if desk.only_new:
            case = self.judgement.case
            recalled = await desk.history.recall(case, self.purpose_id, self._fetcher)
            self._earlier, self._changed = recalled
        self._holding = await desk.claims.take(self._claim)

    async def _find_receipt(self, fields: str) -> Receipt | None:
        desk, key = self._desk, self._claim + fields
        receipt = await desk.state.receipts.get(key)
        # What an earlier run delivered for another alias does not cover this URL's own change.
        covers = receipt is not None and not (receipt.earlier and self._changed)
        if receipt is not None and covers and await desk.roster.vouches_for(receipt.worker):
            return receipt
        if self._earlier is not None and fields in self._earlier.fields:
            receipt = Receipt(self._earlier.page.url, self._earlier.workers[0], earlier=True)
            await desk.state.receipts.put(key, receipt)
            return receipt
        return None

    async def finish(self, succeeded: bool) -> None:
        """``succeeded``: the callback ended cleanly, and what passed reached the user."""
        try:
            if self._decided:
                await self._settle(succeeded)
        finally:
            await self._let_go()

    async def _settle(self, succeeded: bool) -> None:
        desk, case = self._desk, self.judgement.case
        mine = Receipt(case.page.url, desk.roster.me.id)
        passed = [fields for fields, receipt in self._decided.items() if receipt is None]
        if self._dropped:
            first = next(receipt for receipt in self._decided.values() if receipt)
            drop = Drop(self._dropped, first.url, first.earlier)
            await desk.state.drops.put(page_id(case.page.url, case.page.rendered), drop)
        if not succeeded:
            return
        if passed:
            await desk.state.receipts.put_many({self._claim + fields: mine for fields in passed})
            await self._note_carried_data()
        workers = {(receipt or mine).worker for receipt in self._decided.values()}
        await desk.history.note(case, self.purpose_id, list(self._decided), sorted(workers))

    async def _note_carried_data(self) -> None:
        """Count the keys that alone keep a duplicate, so that the summary can name them."""
        carried, table = self._purpose.carried, self._desk.state.carried
        if not carried:
            return
        key = digest(self.judgement.verdict.group, self._purpose.callback)
        if (first := await table.get(key)) is None:
            await table.put(key, carried)
            return
        for name in first.keys() | carried.keys():
            if first.get(name) != carried.get(name):
                self._desk.count(f"kept_for/{name}")

    async def _let_go(self) -> None:
        if self._holding:
            self._holding = False
            await self._desk.claims.release(self._claim)
