"""Dropping an item that a copy has delivered.

Items are filed under a name: their key, or else their page's group. With
``CANONBOT_DROP_EQUAL_ITEMS``, an item with no key is also filed under its likeness.
"""

import json
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any

from canonbot.config import Config
from canonbot.core.digests import digest, short_digest
from canonbot.dedupe.comparing import Comparer, OtherItems, page_to_store
from canonbot.dedupe.samples import FieldSamples
from canonbot.dedupe.sources import DUPLICATE, EQUAL_ITEM, Closest, Dropped, Entry, Source
from canonbot.matching.candidates import scope_of
from canonbot.stores.records import Delivered, SentItem
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry

WOULD_DROP = "items/equal"
PAGES_IN_A_ROW = 8


def name_of_key(key: dict[str, Any], site: str, cross_site: bool) -> str:
    return digest("" if cross_site else site, json.dumps(list(map(str, key.values()))))


@dataclass(eq=False)
class Dedupe:
    state: State
    workers: WorkerRegistry
    comparer: Comparer
    samples: FieldSamples
    config: Config

    def name_of_likeness(self, entry: Entry) -> str:
        """Equal for the equal items of a site and callback. Empty if it is never dropped so."""
        if entry.key or not (entry.likeness.is_telling and self.config.compares_whole_items):
            return ""
        source = entry.source
        site = scope_of(source.page, self.config.cross_site)
        return self.state.scope + digest(site, source.key.callback, entry.likeness.digest)

    async def counts(self, delivered: Delivered) -> bool:
        """Not if its worker crashed, or a stored page stood in that has changed since."""
        stand_in = delivered.page.stand_in
        if stand_in and await self.state.outdated.get(stand_in):
            return False
        return await self.workers.deliveries_are_durable(delivered.worker)


class _Turn:
    """A page's turn under one name. It holds the claim from its first item that passes."""

    def __init__(self, dedupe: Dedupe, name: str, first: Entry) -> None:
        self._dedupe = dedupe
        self._name = name
        self._source = first.source
        # Once a name's row is full, each further page has a row that only its copies look for.
        marks = (str(field.masked) for field in first.fields.digests.fields.values())
        self._overflow = digest(name, "" if first.key else first.source.key.id, *marks)
        self._row: list[Delivered] = []
        self.copies: list[tuple[Delivered, OtherItems]] = []
        self.entries: list[Entry] = []
        """Those that have passed."""
        self._holds_claim = False

    async def begin(self) -> None:
        """Wait until no other page's items are in the pipelines, and read what has arrived."""
        dedupe, source = self._dedupe, self._source
        self._holds_claim = await dedupe.workers.claims.take(self._name)
        rows = await dedupe.state.delivered.get_many([self._name, self._overflow])
        self._row, self.copies = list(chain(*filter(None, rows))), []
        for one in self._row:
            if await dedupe.counts(one):
                pair = source.beside(one.page, one.group == source.group)
                self.copies.append((one, OtherItems(pair, [item.digests for item in one.items])))

    async def end(self, has_failed: bool = False) -> None:
        items = [
            SentItem(entry.fields.digests, entry.url, is_earlier=entry.dropped is not None)
            for entry in self.entries
            if entry.is_delivered
        ]
        # A shorter print view may overtake its page, and must not then take the page's place.
        is_partial = has_failed or self._source.judgement.case.match.is_partial
        try:
            if items and not is_partial:
                await self._note_delivered(items)
        finally:
            if self._holds_claim:
                self._holds_claim = False
                await self._dedupe.workers.claims.release(self._name)

    async def _note_delivered(self, items: list[SentItem]) -> None:
        source, worker = self._source, self._dedupe.workers.me.id
        page = page_to_store(self.entries[0])
        delivered = Delivered(
            page, source.request_id, worker, source.group, items, source.key.carried
        )
        if len(self._row) < PAGES_IN_A_ROW:
            await self._dedupe.state.delivered.put(self._name, [*self._row, delivered])
        else:
            await self._dedupe.state.delivered.put(self._overflow, [delivered])


class PageDedupe:
    """For one page: ``decide`` on its items, ``settle`` them as they leave, then ``finish``."""

    def __init__(self, dedupe: Dedupe, source: Source) -> None:
        self._dedupe = dedupe
        self._source = source
        self._turns: dict[Entry | None, _Turn] = {}
        """An item's own, under its key or its likeness. Under None is that of the page's group."""

    async def decide(self, entries: Sequence[Entry]) -> None:
        """Items that have no key must come one call after another."""
        for entry in entries:
            await self._look_for_copy(entry)
        earlier: set[str] = set()
        # In one order, or two pages could each wait for a claim that the other holds.
        for entry in sorted(entries, key=lambda entry: entry.likeness):
            if entry.dropped is None and (name := self._dedupe.name_of_likeness(entry)):
                await self._look_for_equal(entry, name, is_repeated=name in earlier)
                earlier.add(name)

    async def _look_for_copy(self, entry: Entry) -> None:
        turn = self._turn_for(entry)
        if await self._is_a_copy(entry, turn):
            return
        if not turn.entries:  # a copy may be in the pipelines
            await turn.begin()
            if await self._is_a_copy(entry, turn):
                await turn.end()
                return
        turn.entries.append(entry)

    def _turn_for(self, entry: Entry) -> _Turn:
        dedupe, source = self._dedupe, self._source
        if entry.key is not None:
            name = name_of_key(entry.key, source.page.site, dedupe.config.cross_site)
            return self._turns.setdefault(entry, _Turn(dedupe, name, entry))
        if None not in self._turns:
            self._turns[None] = _Turn(dedupe, short_digest(source.judgement.verdict.group), entry)
        return self._turns[None]

    async def _is_a_copy(self, entry: Entry, turn: _Turn) -> bool:
        source, dedupe, unequal = self._source, self._dedupe, []
        is_by_page = entry.key is None and not dedupe.config.compares_items
        for delivered, items in turn.copies:
            if not (entry.key or source.was_asked_like(delivered.page, delivered.request_id)):
                entry.other_copy = (delivered.page.url, delivered.carried)
                continue
            found = await dedupe.comparer.closest(entry, items)
            if is_by_page or not found.differing:
                entry.dropped = _dropped_for(DUPLICATE, delivered, found.position)
                return True
            unequal.append(found)
        entry.copy = min(unequal, key=Closest.distance, default=None)
        return False

    async def _look_for_equal(self, entry: Entry, name: str, is_repeated: bool) -> None:
        """``is_repeated``: its equal is in the same record, so neither can wait for the other."""
        if not self._dedupe.config.drop_equal_items:
            await self._count_equal(name)
            return
        if is_repeated:
            entry.dropped = Dropped(EQUAL_ITEM, self._source.page.url, entry.url)
            return
        turn = self._turns[entry] = _Turn(self._dedupe, name, entry)
        await turn.begin()
        if turn.copies:
            entry.dropped = _dropped_for(EQUAL_ITEM, turn.copies[0][0], 0)
            await turn.end()
        else:
            turn.entries.append(entry)

    async def _count_equal(self, name: str) -> None:
        """For the summary, which says what the setting would drop."""
        state, workers, url = self._dedupe.state, self._dedupe.workers, self._source.page.url
        first = await state.first_equal.get(name)
        if first is None:
            await state.first_equal.put(name, url)
            return
        if WOULD_DROP not in workers.me.counts:
            await state.examples.put(WOULD_DROP, (url, first))
        workers.count(WOULD_DROP)

    async def settle(self, entry: Entry) -> None:
        """The item has left the pipelines."""
        if entry in self._turns:
            await self._turns.pop(entry).end()

    async def finish(self, has_failed: bool) -> None:
        """``has_failed``: the callback or a pipeline raised, so the page stands for no copy."""
        async with AsyncExitStack() as ending:  # each claim is released, whatever fails
            for turn in self._turns.values():
                ending.push_async_callback(turn.end, has_failed)


def _dropped_for(reason: str, delivered: Delivered, index: int) -> Dropped:
    item = delivered.items[index]
    delivered_by = item.address if item.is_earlier else delivered.page.url
    return Dropped(reason, delivered_by, item.address, item.is_earlier)
