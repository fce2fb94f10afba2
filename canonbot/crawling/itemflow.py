"""The way of a page's items: read as they are yielded, decided in the pipeline, then settled.

item -> Dedupe: has a copy delivered it? -> History: has it changed? -> the user's pipelines
"""

from asyncio import Event
from dataclasses import dataclass, field
from typing import NamedTuple

from scrapy.http import Response

from canonbot.core.items.likeness import likeness_of
from canonbot.core.items.origin import Origin
from canonbot.core.items.values import key_of
from canonbot.core.urls import without_anchor
from canonbot.crawling.actions import ItemActions
from canonbot.crawling.faults import Faults
from canonbot.crawling.ports import History, PageHistory
from canonbot.crawling.urlfield import UrlField
from canonbot.dedupe.copies import Dedupe, PageDedupe
from canonbot.dedupe.notes import PageNotes
from canonbot.dedupe.reader import ItemReader
from canonbot.dedupe.samples import FieldSamples
from canonbot.dedupe.sources import NOTICE, UNRECORDED, Dropped, Entry, Outcome, Source
from canonbot.stores.records import CHANGED


@dataclass(eq=False)
class Batch:
    """Items that are decided together: one alone, or under ``History`` all those of one record."""

    entries: list[Entry]
    decided: Event | None = None
    left: int = 0
    """How many have left the pipelines."""


@dataclass(eq=False)
class Visit:
    """A page whose callback is running, or whose items are in the pipelines."""

    response: Response
    origin: Origin
    source: Source
    dedupe: PageDedupe
    history: PageHistory
    notes: PageNotes
    items_read: int = 0
    last_keyless: Event | None = None
    """The decision on the latest batch that has no key. These are made in order."""
    unsettled: list[tuple[Entry, Batch]] = field(default_factory=list)
    """Decided, and not yet known to have left the pipelines."""
    passed: dict[int, list[Entry]] = field(default_factory=dict)
    """The items that canonbot let through and that no pipeline has dropped, by ``id``."""
    item_ids: list[int] = field(default_factory=list)
    in_pipelines: int = 0
    undecided: int = 0
    """Of those, the ones that canonbot's own pipeline has yet to let through or drop."""
    has_passed: bool = False
    any_arrived: bool = False
    has_changed: bool = False
    has_failed: bool = False
    """The callback has raised, or a pipeline has."""
    callback_ended: bool = False


class ReadItem(NamedTuple):
    item: object
    """Held so that its id cannot be reused."""
    entry: Entry | None = None
    """None if the item could not be read, or comes from a POST and has no key."""
    batch: Batch | None = None
    has_own_url: bool = False


@dataclass(eq=False)
class ItemFlow:
    _dedupe: Dedupe
    _reader: ItemReader
    _samples: FieldSamples
    _url_field: UrlField
    _actions: ItemActions
    _faults: Faults
    history: History = field(default_factory=History)

    def begin(self, response: Response, origin: Origin, source: Source) -> Visit:
        dedupe = self._dedupe
        history = self.history.for_page(response, source)
        notes = PageNotes(dedupe, self._samples, source)
        return Visit(response, origin, source, PageDedupe(dedupe, source), history, notes)

    async def read(self, item: object, visit: Visit) -> ReadItem:
        """Call this as the item is yielded, since the spider or a pipeline may change it later."""
        with self._faults.guard(visit.response.url):
            return await self._read(item, visit)
        visit.has_failed = True
        return ReadItem(item)

    async def _read(self, item: object, visit: Visit) -> ReadItem:
        source, names = visit.source, self._dedupe.config.item_key
        fields = self._reader.read(item, visit.origin)
        has_own_url, is_rewritten = await self._url_field.set(item, visit.response, source)
        if is_rewritten:  # only the address of an item's own page is excused
            fields = self._reader.read(item, visit.origin, is_reread=True)
        entry = Entry(source, fields, visit.items_read)
        visit.items_read += 1
        if names:
            entry.key = key_of(item, names)
            self._dedupe.workers.count("records/keyed" if entry.key else "records/without_key")
        if entry.key is None and source.judgement is None:
            return ReadItem(item)
        addresses = (*visit.origin.urls, source.canonical_url)
        if all(without_anchor(str(part)) in addresses for part in (entry.key or {}).values()):
            entry.likeness = likeness_of(fields, source.page.url)
        visit.history.place(entry, item, has_own_url)
        return ReadItem(item, entry, Batch([entry]), has_own_url)

    async def regroup(self, held: list[ReadItem], visit: Visit) -> list[ReadItem]:
        """Under ``History``, the items with no key that share a URL are one batch."""
        batches: dict[object, Batch] = {}
        regrouped = []
        for read in held:
            assert read.entry is not None
            batch = batches.setdefault(read.entry if read.entry.key else read.entry.url, Batch([]))
            read.entry.position = len(batch.entries)
            batch.entries.append(read.entry)
            regrouped.append(read._replace(batch=batch))
        with self._faults.guard(visit.response.url):
            entries = [entry for batch in batches.values() for entry in batch.entries]
            await visit.history.look_for_notice(entries, visit.has_failed)
        return regrouped

    def pass_unjudged(self, item: object) -> str:
        """For an item that is on no page of ours. Say why it is dropped; empty if it is kept."""
        if self._faults.has_stopped_the_crawl:
            return self._actions.drop(item, None, Dropped(UNRECORDED))
        self.history.note_unjudged(item)
        return ""

    async def decide(self, read: ReadItem, visit: Visit) -> str:
        """Say why the item is dropped. Empty if it is kept."""
        item, entry, batch, has_own_url = read
        if entry is None or batch is None:
            visit.undecided -= 1
            return self.pass_unjudged(item) or self._actions.keep(item, visit.source, None)
        if batch.decided is None:
            await self._decide_in_turn(batch, visit)
        else:
            await batch.decided.wait()
        if self._faults.has_stopped_the_crawl:
            entry.dropped = entry.dropped or Dropped(UNRECORDED)
        if has_own_url and entry.is_readdressed:
            self._url_field.write(item, entry.url)
        visit.undecided -= 1
        visit.unsettled.append((entry, batch))
        visit.has_changed |= entry.change == CHANGED
        visit.notes.add(entry)
        if entry.dropped is None:
            visit.has_passed = True
            visit.passed.setdefault(id(item), []).append(entry)
        elif message := self._actions.drop(item, entry, entry.dropped):
            return message
        return self._actions.keep(item, visit.source, entry)

    async def _decide_in_turn(self, batch: Batch, visit: Visit) -> None:
        batch.decided, before = Event(), None
        if batch.entries[0].key is None:
            before, visit.last_keyless = visit.last_keyless, batch.decided
        try:
            if before is not None:
                await before.wait()
            with self._faults.guard(visit.response.url):
                await self._decide(batch.entries, visit)
                return
            visit.has_failed = True
        finally:
            batch.decided.set()

    async def _decide(self, entries: list[Entry], visit: Visit) -> None:
        if visit.source.is_notice:
            for entry in entries:
                entry.dropped = Dropped(NOTICE)
            return
        await visit.dedupe.decide(entries)
        await visit.history.decide(entries)

    async def settle(self, visit: Visit) -> None:
        """All the items that were decided have left the pipelines."""
        left, visit.unsettled = visit.unsettled, []
        visit.passed.clear()
        for entry, _ in left:  # a pipeline may replace an item, so its arrival is not always seen
            entry.outcome = entry.outcome or (
                Outcome.ARRIVED if visit.any_arrived else Outcome.REFUSED
            )
        for entry, batch in left:
            batch.left += 1
            with self._faults.guard(visit.response.url):
                if batch.left == len(batch.entries):
                    await visit.history.settle(batch.entries)
            with self._faults.guard(visit.response.url):
                await visit.dedupe.settle(entry)

    async def finish(self, visit: Visit) -> None:
        """The page's callback has ended too."""
        source = visit.source
        await self.settle(visit)
        with self._faults.guard(visit.response.url):
            await visit.dedupe.finish(visit.has_failed)
            await visit.history.finish()
            await self._url_field.remember(source)
            if source.judgement is not None:
                await visit.notes.save()
            return
        visit.has_failed = True
