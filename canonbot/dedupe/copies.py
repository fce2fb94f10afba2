"""Dropping an item that a copy has delivered.

Items are filed under a name: their key, or else their page's group. With
``CANONBOT_DROP_EQUAL_ITEMS``, an item with no key is also filed under its likeness.
"""

import json
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from canonbot.config import Config
from canonbot.core.digests import digest, short_digest
from canonbot.dedupe.comparing import Comparer, OtherItems, page_to_store
from canonbot.dedupe.sources import DUPLICATE, EQUAL_ITEM, Dropped, Entry, Source
from canonbot.matching.candidates import scope_of
from canonbot.stores.claims import Claims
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
    claims: Claims
    comparer: Comparer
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
        page = delivered.page
        if page.cached and await self.state.outdated.get(page.key + page.body):
            return False
        return await self.workers.deliveries_are_durable(delivered.worker)


class _Turn:
    """A page's turn under one name. It holds the claim from its first item that passes."""

    def __init__(self, dedupe: Dedupe, name: str, first: Entry) -> None:
        self._dedupe = dedupe
        self._name = name
        # Once a name's row is full, each further page has a row that only its copies look for.
        marks = (str(field.masked) for field in first.fields.digests.fields.values())
        self._overflow = digest(name, "" if first.key else first.source.key.id, *marks)
        self._row: list[Delivered] = []
        self.copies: list[tuple[Delivered, OtherItems]] = []
        self.entries: list[Entry] = []
        """Those that have passed."""
        self._holds_claim = False

    async def begin(self, source: Source) -> None:
        """Wait until no other page's items are in the pipelines, and read what has arrived."""
        dedupe = self._dedupe
        self._holds_claim = await dedupe.claims.take(self._name)
        row, more = await dedupe.state.delivered.get_many([self._name, self._overflow])
        self._row = [one for one in row or () if await dedupe.counts(one)]
        self.copies = []
        for one in (*self._row, *[one for one in more or () if await dedupe.counts(one)]):
            pair = source.beside(one.page, bool(one.group) and one.group == source.group)
            self.copies.append((one, OtherItems(pair, [item.digests for item in one.items])))

    async def end(self, has_failed: bool = False) -> None:
        try:
            arrived = [entry for entry in self.entries if entry.is_delivered]
            if arrived and not has_failed:
                is_full = len(self._row) >= PAGES_IN_A_ROW
                name, row = (self._overflow, []) if is_full else (self._name, self._row)
                await self._dedupe.state.delivered.put(name, [*row, self._delivered(arrived)])
        finally:
            if self._holds_claim:
                self._holds_claim = False
                await self._dedupe.claims.release(self._name)

    def _delivered(self, entries: list[Entry]) -> Delivered:
        source, worker = entries[0].source, self._dedupe.workers.me.id
        items = [
            SentItem(e.fields.digests, e.dropped.address if e.dropped else e.url, bool(e.dropped))
            for e in entries
        ]
        page = page_to_store(entries)
        return Delivered(page, source.place, worker, source.group, items, source.key.carried)


class PageDedupe:
    """For one page: ``decide`` on its items, ``settle`` them as they leave, then ``finish``."""

    def __init__(self, dedupe: Dedupe, source: Source) -> None:
        self._dedupe = dedupe
        self._source = source
        self._of_the_group: _Turn | None = None
        self._of_entries: dict[Entry, _Turn] = {}

    async def decide(self, entries: Sequence[Entry]) -> None:
        """Items that have no key must come one call after another."""
        for entry in entries:
            await self._look_for_copy(entry)
        dedupe, passing = self._dedupe, [entry for entry in entries if entry.dropped is None]
        firsts: set[str] = set()
        # In one order, or two pages could each wait for a claim that the other holds.
        for entry in sorted(passing, key=lambda entry: entry.likeness):
            name = dedupe.name_of_likeness(entry)
            if name in firsts and dedupe.config.drop_equal_items:
                entry.dropped = Dropped(EQUAL_ITEM, self._source.page.url, entry.url)
            elif name:
                firsts.add(name)
                await self._look_for_equal(entry, name)

    async def _look_for_copy(self, entry: Entry) -> None:
        turn = self._turn_for(entry)
        if await self._is_a_copy(entry, turn):
            return
        if not turn.entries:  # a copy may be in the pipelines
            await turn.begin(self._source)
            if await self._is_a_copy(entry, turn):
                await turn.end()
                return
        turn.entries.append(entry)

    def _turn_for(self, entry: Entry) -> _Turn:
        dedupe, source = self._dedupe, self._source
        if entry.key is not None:
            name = name_of_key(entry.key, source.page.site, dedupe.config.cross_site)
            self._of_entries[entry] = _Turn(dedupe, name, entry)
            return self._of_entries[entry]
        if self._of_the_group is None:
            assert source.judgement is not None
            self._of_the_group = _Turn(dedupe, short_digest(source.judgement.verdict.group), entry)
        return self._of_the_group

    async def _is_a_copy(self, entry: Entry, turn: _Turn) -> bool:
        source, dedupe = self._source, self._dedupe
        is_by_page = entry.key is None and not dedupe.config.compares_items
        for delivered, items in turn.copies:
            if entry.key is None and delivered.place != source.place_at(delivered.page):
                entry.other_copy = entry.other_copy or (delivered.page.url, delivered.carried)
                continue
            found = await dedupe.comparer.closest(entry, items)
            assert found is not None
            if is_by_page or not found.differing:
                entry.dropped = _dropped_for(DUPLICATE, delivered, found.position)
                return True
            if entry.copy is None or len(found.differing) < len(entry.copy.differing):
                entry.copy = found
        return False

    async def _look_for_equal(self, entry: Entry, name: str) -> None:
        if not self._dedupe.config.drop_equal_items:
            await self._count_equal(name)
            return
        turn = self._of_entries[entry] = _Turn(self._dedupe, name, entry)
        await turn.begin(self._source)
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
        if entry in self._of_entries:
            await self._of_entries.pop(entry).end()

    async def finish(self, has_failed: bool) -> None:
        """``has_failed``: the callback or a pipeline raised, so the page stands for no copy."""
        async with AsyncExitStack() as ending:  # each claim is released, whatever fails
            for turn in filter(None, (self._of_the_group, *self._of_entries.values())):
                ending.push_async_callback(turn.end, has_failed)


def _dropped_for(reason: str, delivered: Delivered, index: int) -> Dropped:
    item = delivered.items[index]
    delivered_by = item.address if item.is_earlier else delivered.page.url
    return Dropped(reason, delivered_by, item.address, item.is_earlier)
