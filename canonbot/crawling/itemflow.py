"""The way of a page's items: read as they are yielded, decided in the pipeline, then settled.

item -> Dedupe: has a copy delivered it? -> History: has it changed? -> the user's pipelines
"""

from asyncio import Lock
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from scrapy import Request
from scrapy.http import Response

from canonbot.core.items.fields import key_of
from canonbot.core.items.origin import Origin
from canonbot.core.items.reading import ItemReader, likeness_of
from canonbot.core.urls import without_anchor
from canonbot.crawling.actions import ItemActions
from canonbot.crawling.faults import Faults
from canonbot.crawling.urlfield import ItemUrl, UrlField
from canonbot.dedupe.copies import Dedupe, PageDedupe
from canonbot.dedupe.notes import PageNotes
from canonbot.dedupe.sources import (
    NOTICE,
    UNRECORDED,
    Dropped,
    Entry,
    Outcome,
    Source,
)
from canonbot.stores.records import CHANGED

ENTRIES_HELD = 1_000


class PageHistory:
    """What ``History`` does for one page, in this order. With no state, nothing."""

    def note_request(self, request: Request) -> None:
        """The callback has yielded it."""

    async def place(self, entry: Entry, item: object, url: ItemUrl) -> None:
        """Set the entry's ``url``."""

    def waits_for_its_record(self, entry: Entry) -> bool:
        """True if the item is decided only when the callback has ended, with its record."""
        return False

    async def look_for_notice(self, waiting: int, has_failed: bool) -> None:
        """The callback has ended, and so many items are yet to be decided."""

    async def decide(self, entries: Sequence[Entry]) -> None:
        """On the items of one record, after ``Dedupe``."""

    async def settle(self, entries: Sequence[Entry]) -> None:
        """They have left the pipelines."""

    async def finish(self) -> None:
        """All the page's items have."""


class History:
    def for_page(self, response: Response, source: Source) -> PageHistory:
        return PageHistory()

    def note_unjudged(self, item: object) -> None:
        """An item passes unseen, and may overwrite a record."""

    def note_failure(self, url: str, how: str) -> None:
        """A page's callback has raised, or canonbot has."""


@dataclass(eq=False)
class Batch:
    """Items that are decided together: one alone, or under ``History`` all those of one record."""

    entries: list[Entry]
    turn: Lock
    """The batches of a page that have no key share it, and so are decided in order."""
    is_decided: bool = False
    left: int = 0
    """How many have left the pipelines."""


@dataclass(eq=False)
class ReadItem:
    item: object
    """Held so that its id cannot be reused."""
    batch: Batch
    entry: Entry | None = None
    """None if the item could not be read, or comes from a POST and has no key."""
    has_own_url: bool = False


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
    entries: deque[Entry] = field(default_factory=partial(deque, maxlen=ENTRIES_HELD))
    """The latest that were decided."""
    keyless_turn: Lock = field(default_factory=Lock)
    unreceived: set[ReadItem] = field(default_factory=set)
    """On their way to canonbot's pipeline."""
    unsettled: list[tuple[Entry, Batch]] = field(default_factory=list)
    """Decided, and not yet known to have left the pipelines."""
    passed: dict[int, list[Entry]] = field(default_factory=dict)
    """The items that canonbot let through and that no pipeline has dropped, by ``id``."""
    in_pipelines: int = 0
    undecided: int = 0
    """Of those, the ones that canonbot's own pipeline has yet to let through or drop."""
    has_passed: bool = False
    any_arrived: bool = False
    has_changed: bool = False
    has_failed: bool = False
    """The callback has raised, or a pipeline has."""
    callback_ended: bool = False


@dataclass(eq=False)
class ItemFlow:
    _dedupe: Dedupe
    _reader: ItemReader
    _url_field: UrlField
    _actions: ItemActions
    _faults: Faults
    history: History = field(default_factory=History)

    def begin(self, response: Response, origin: Origin, source: Source) -> Visit:
        dedupe, notes = PageDedupe(self._dedupe, source), PageNotes(self._dedupe, source)
        history = self.history.for_page(response, source)
        return Visit(response, origin, source, dedupe, history, notes)

    async def read(self, item: object, visit: Visit) -> ReadItem:
        """Call this as the item is yielded, since the spider or a pipeline may change it later."""
        read = ReadItem(item, Batch([], visit.keyless_turn))
        with self._faults.guard(visit.response.url):
            await self._read(read, visit)
            return read
        visit.has_failed = True
        return read

    async def _read(self, read: ReadItem, visit: Visit) -> None:
        item, source, names = read.item, visit.source, self._dedupe.config.item_key
        entry = Entry(source, self._reader.read(item, visit.origin), visit.items_read)
        visit.items_read += 1
        url = await self._url_field.set(item, visit.response, source)
        if url.is_earlier:  # only the address of an item's own page is excused
            entry.fields = self._reader.reread(item, visit.origin)
        if names:
            entry.key = key_of(item, names)
            self._dedupe.workers.count("records/keyed" if entry.key else "records/without_key")
        if entry.key is not None:
            read.batch.turn = Lock()
        elif source.is_a_post:
            return
        addresses = (*visit.origin.urls, source.canonical_url)
        if all(without_anchor(str(part)) in addresses for part in (entry.key or {}).values()):
            entry.likeness = likeness_of(entry.fields, source.page.url)
        await visit.history.place(entry, item, url)
        read.entry, read.batch.entries, read.has_own_url = entry, [entry], url.is_own

    async def regroup(self, held: list[ReadItem], visit: Visit) -> list[ReadItem]:
        """Under ``History``, the items with no key that share a URL are one batch."""
        batches: dict[object, Batch] = {}
        for read in held:
            entry = read.batch.entries.pop()
            read.batch = batches.setdefault(entry if entry.key else entry.url, read.batch)
            entry.position = len(read.batch.entries)
            read.batch.entries.append(entry)
        with self._faults.guard(visit.response.url):
            await visit.history.look_for_notice(len(held), visit.has_failed)
        return held

    def pass_unjudged(self, item: object) -> str:
        """For an item that is on no page of ours. Say why it is dropped; empty if it is kept."""
        if self._faults.has_stopped_the_crawl:
            return self._actions.hold_back(item)
        self.history.note_unjudged(item)
        return ""

    async def decide(self, read: ReadItem, visit: Visit) -> str:
        """Say why the item is dropped. Empty if it is kept."""
        item, entry, batch = read.item, read.entry, read.batch
        if entry is None:
            visit.undecided -= 1
            if not (message := self.pass_unjudged(item)):
                self._actions.keep(item, visit.source, {"duplicate": False})
            return message
        async with batch.turn:
            if not batch.is_decided:
                batch.is_decided = True
                await self._decide(batch.entries, visit)
        if self._faults.has_stopped_the_crawl:
            entry.dropped = entry.dropped or Dropped(UNRECORDED)
        if read.has_own_url and entry.is_readdressed:
            self._url_field.write(item, entry.url)
        visit.undecided -= 1
        visit.unsettled.append((entry, batch))
        visit.has_changed |= entry.change == CHANGED
        visit.entries.append(entry)
        visit.notes.add(entry)
        if entry.dropped is None:
            visit.has_passed = True
            visit.passed.setdefault(id(item), []).append(entry)
        return self._actions.carry_out(item, entry)

    async def _decide(self, entries: list[Entry], visit: Visit) -> None:
        if visit.source.is_notice:
            for entry in entries:
                entry.dropped = Dropped(NOTICE)
            return
        with self._faults.guard(visit.response.url):
            await visit.dedupe.decide(entries)
            await visit.history.decide(entries)
            return
        visit.has_failed = True
        self.history.note_failure(visit.response.url, "canonbot failed on its page.")

    async def settle(self, visit: Visit) -> None:
        """All the items that were decided have left the pipelines."""
        left, visit.unsettled = visit.unsettled, []
        visit.passed.clear()
        # A pipeline may replace an item, so its arrival is not always seen.
        likely = Outcome.ARRIVED if visit.any_arrived else Outcome.REFUSED
        for entry, batch in left:
            entry.outcome = entry.outcome or likely
            batch.left += 1
            if batch.left == len(batch.entries):
                with self._faults.guard(visit.response.url):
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
            if not source.is_a_post:
                await visit.notes.save()
            return
        visit.has_failed = True
