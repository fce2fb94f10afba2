"""One page's records: deciding on each, and noting what came through the pipelines."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs
from scrapy.http import Response

from canonbot.core.digests import digest
from canonbot.core.items.changes import changed_fields
from canonbot.core.items.values import values_of
from canonbot.core.urls import without_anchor
from canonbot.crawling.ports import PageHistory
from canonbot.crawling.urlfield import UrlField
from canonbot.dedupe.comparing import page_to_store
from canonbot.dedupe.sources import EQUAL_ITEM, Entry, Outcome, Source
from canonbot.extras.history.addresses import Whereabouts, place_of
from canonbot.extras.history.book import Book
from canonbot.extras.history.delivering import Decider, url_fields
from canonbot.extras.history.notices import NoticeWatch
from canonbot.extras.history.pasts import Delivery
from canonbot.extras.history.watch import ItemWatch
from canonbot.matching.repository import page_id
from canonbot.stores.records import (
    CHANGED,
    UNCHANGED,
    KnownItem,
    Record,
    Standing,
    Version,
    VisitedPage,
)
from canonbot.stores.state import aliases_of


@dataclass(eq=False)
class RecordsOfPage(PageHistory):
    _book: Book
    _decider: Decider
    _notices: NoticeWatch
    _watch: ItemWatch
    _url_field: UrlField
    _response: Response
    _source: Source

    def __post_init__(self) -> None:
        self._places: dict[Entry, Whereabouts] = {}
        self._deliveries: dict[Entry, Delivery] = {}
        self._visited = VisitedPage(self._source.page.headings[:2], site=self._source.page.site)
        self._items = 0
        self._gave_known_record = False

    def place(self, entry: Entry, item: object, has_own_url: bool) -> None:
        assert self._response.request is not None
        value = self._url_field.value_in(item)
        place = self._places[entry] = place_of(entry, value, has_own_url, self._response.request)
        entry.url = place.url
        self._items += 1

    def waits_for_its_record(self, entry: Entry) -> bool:
        """An item that only its URL names may share that URL with later ones."""
        return bool(entry.likeness.digest)

    async def look_for_notice(self, named_by_url: Sequence[Entry], has_failed: bool) -> None:
        self._decider.has_failed = has_failed
        if self._items == len(named_by_url) <= 1:
            redirects = self._response.meta.get("redirect_urls", ())
            self._source.is_notice = await self._notices.is_notice(self._source, redirects)

    async def decide(self, entries: Sequence[Entry]) -> None:
        book, first, place = self._book, entries[0], self._places[entries[0]]
        if not all(entry.dropped and entry.dropped.reason != EQUAL_ITEM for entry in entries):
            self._deliveries[first] = await self._decider.decide(entries, place)
        elif book.has_past and not _stands_elsewhere(first):  # a copy that still serves its record
            await book.state.seen.put(book.id_of(first, first.url), self._stand_in)
        if not book.config.drop and _stands_elsewhere(first):  # a dry run sends it all the same
            await book.mark_unsure(*await self._decider.record_of(first, first.url, place.page))

    @property
    def _stand_in(self) -> str:
        page = self._source.page
        return page.key + page.body if page.cached else ""

    async def settle(self, entries: Sequence[Entry]) -> None:
        first = entries[0]
        place, *_ = map(self._places.pop, entries)
        delivery = self._deliveries.pop(first, None)
        address = (
            first.dropped.address
            if all(e.dropped for e in entries) and first.dropped
            else first.url
        )
        self._visited.records += 1
        self._visited.record_id = self._book.id_of(first, address)
        if first.likeness.digest:
            self._visited.likenesses.append(self._likeness_of(entries))
        if place.is_own and not self._visited.address:
            self._visited.address = without_anchor(address)
        if delivery is not None and not delivery.waits:
            await self._store(delivery, place)

    def _likeness_of(self, entries: Sequence[Entry]) -> str:
        """Items that hold only their address are known by their page."""
        content, parts = self._source.page.content, sorted(e.likeness.digest for e in entries)
        is_bare = all(entry.is_bare for entry in entries)
        return self._book.state.scope + digest(
            *parts, content.digest if is_bare and content else ""
        )

    async def _store(self, delivery: Delivery, place: Whereabouts) -> None:
        book, record, entries = self._book, delivery.record, delivery.entries
        self._gave_known_record |= delivery.is_present or bool(delivery.replaces)
        if all(map(_stands_elsewhere, entries)):
            if not (delivery.is_present or record.unsure_by):  # only to know its noise later
                version = self._version(delivery, place)
                await book.add(delivery.record_id, structs.replace(record, versions=[version]))
            return
        marks = [f"{delivery.record_id} {one}" for one in delivery.matches if record.versions[1:]]
        await book.state.seen.put_many(dict.fromkeys([delivery.record_id, *marks], self._stand_in))
        outcomes = {entry.outcome for entry in delivery.sent}
        is_partial = self._decider.has_failed and entries[0].key is None
        if is_partial or Outcome.FAILED in outcomes or outcomes == {Outcome.REFUSED}:
            return  # what was sent stays unsure
        version = self._version(delivery, place)
        url = delivery.url if delivery.sent else record.url
        rendered, terms = self._source.page.rendered, self._decider.terms
        now = Record(record.key, url, delivery.page, rendered, terms, Standing.PRESENT, [version])
        matches = None if delivery.sent else delivery.matches
        await book.add(delivery.record_id, now, matches, self._stand_in)
        await book.state.moved.put_many(dict.fromkeys(delivery.replaces, url))
        self._watch.note(delivery)
        if delivery.sent and delivery.sent[0].change != UNCHANGED:
            await self._list_change(delivery, now, place)

    def _version(self, delivery: Delivery, place: Whereabouts) -> Version:
        entries, source, past = delivery.entries, self._source, delivery.past
        items = list(map(self._known_item, entries, delivery.known))
        exact = (str(field.exact) for item in items for field in item.digests.fields.values())
        run, page = self._book.state.id, page_to_store(entries)
        version = Version(digest(source.place, *exact), source.place, run, page, items)
        version.likeness = self._likeness_of(entries) if entries[0].likeness.digest else ""
        if past is not None and delivery.is_unchanged and not delivery.sent:
            version.values = past.version.values
        else:
            urls = dict.fromkeys(url_fields(entries[0], place), delivery.url)
            version.values = values_of((entry.fields for entry in entries), urls)
        return version

    def _known_item(self, entry: Entry, known: KnownItem | None) -> KnownItem:
        digests = entry.fields.digests
        if entry.dropped is None:
            is_withheld = entry.outcome is Outcome.REFUSED or self._watch.lacks_a_file(entry)
        else:
            is_withheld = _stands_elsewhere(entry)
        if entry.dropped and known:
            # An excused id keeps the value that the user has, in case it proves to be data.
            had = known.digests.fields
            kept = {name: had[name] for name in entry.fields.made_ids.keys() & had.keys()}
            digests = structs.replace(digests, fields=digests.fields | kept)
        return KnownItem(digests, self._decider.likeness_of(entry, known), is_withheld)

    async def _list_change(self, delivery: Delivery, now: Record, place: Whereabouts) -> None:
        book, past, change = self._book, delivery.past, delivery.sent[0].change
        if (past and not past.version.items) or not await book.is_news(self._source.page):
            return
        values = now.versions[0].values
        if past is None or change != CHANGED:
            row = book.row(change, now, changed_fields("", values))
            row.was_at = delivery.was_at or await self._held_at(delivery, now.versions[0])
        else:
            moved = url_fields(delivery.entries[0], place) if delivery.has_moved else ()
            names = (*past.differing, *moved)
            row = book.row(change, now, changed_fields(past.version.values, values, names))
            row.was_at = delivery.record.url if delivery.record.url != now.url else ""
            if past.page_change is not None:
                found = past.page_change.differences
                row.page = [{"place": d.place, "old": d.other, "new": d.this} for d in found]
        await book.list_change(delivery.record_id, row)

    async def _held_at(self, delivery: Delivery, version: Version) -> str:
        """Another URL under which the user has had these very items."""
        if not any(entry.likeness.is_telling for entry in delivery.entries):
            return ""
        record = await self._book.get(await self._book.state.aliases.get(version.likeness) or "")
        is_held = record is not None and version.likeness in (v.likeness for v in record.versions)
        return record.url if record and is_held else ""

    async def finish(self) -> None:
        state, source, visited = self._book.state, self._source, self._visited
        page = source.page
        if source.is_notice:
            return
        if visited.address and source.judgement is not None:
            canonical = aliases_of(state.scope, source.judgement.canonical)[0]
            visited.aliases = [canonical, *aliases_of(state.scope, page)]
            await state.addresses.put(page_id(page.url, page.rendered), visited.address)
        await state.visited.put(page.key, visited)
        await self._notices.note_read(page, self._gave_known_record)


def _stands_elsewhere(entry: Entry) -> bool:
    return entry.dropped is not None and entry.dropped.address != entry.url
