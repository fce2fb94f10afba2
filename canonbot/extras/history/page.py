"""One page's records: deciding on each, and noting what came through the pipelines."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs
from scrapy import Request

from canonbot.core.digests import digest
from canonbot.core.items.changes import changed_fields, values_of
from canonbot.core.items.reading import PAGE
from canonbot.core.urls import without_anchor
from canonbot.crawling.itemflow import PageHistory
from canonbot.crawling.urlfield import ItemUrl
from canonbot.dedupe.comparing import page_to_store
from canonbot.dedupe.sources import EQUAL_ITEM, Entry, Outcome, Source
from canonbot.extras.history.addresses import Place, items_in
from canonbot.extras.history.book import Book, likenesses_of
from canonbot.extras.history.delivering import Decider, Delivery, likeness_of_all, url_fields
from canonbot.extras.history.notices import NoticeWatch
from canonbot.extras.history.watch import ItemWatch
from canonbot.matching.repository import page_id
from canonbot.stores.records import (
    CHANGED,
    ChangeRow,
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
    _source: Source

    def __post_init__(self) -> None:
        page = self._source.page
        self._places: dict[Entry, Place] = {}
        self._deliveries: dict[Entry, Delivery] = {}
        self._visited = VisitedPage((page.name,), site=page.site)
        self._stand_in = page.stand_in
        self._items = self._items_handed_on = 0
        self._gave_known_record = False

    def note_request(self, request: Request) -> None:
        self._items_handed_on += len(items_in(request))

    async def place(self, entry: Entry, item: object, url: ItemUrl) -> None:
        place = self._places[entry] = await self._decider.addresses.place_of(entry, item, url)
        entry.url = place.url
        if entry.likeness.is_bare or entry.fields.digests.holds(PAGE):  # the page's content decides
            await self._decider.addresses.read_page()
        self._items += 1

    def waits_for_its_record(self, entry: Entry) -> bool:
        """An item that only its URL names may share that URL with later ones."""
        return bool(entry.likeness.digest)

    async def look_for_notice(self, waiting: int, has_failed: bool) -> None:
        self._decider.has_failed = has_failed
        if self._items == waiting <= 1:
            redirects = self._decider.addresses.request.meta.get("redirect_urls", ())
            self._source.is_notice = await self._notices.is_notice(self._source, redirects)

    async def decide(self, entries: Sequence[Entry]) -> None:
        book, first, place = self._book, entries[0], self._places[entries[0]]
        if not all(entry.dropped and entry.dropped.reason != EQUAL_ITEM for entry in entries):
            self._deliveries[first] = await self._decider.decide(entries, place)
        elif first.address == first.url:  # a copy that still serves its record
            await book.state.seen.put(book.id_of(first, first.url), self._stand_in)
        if not book.config.drop and first.address != first.url:  # a dry run sends it all the same
            await book.mark_unsure(*await self._decider.record_of(first, first.url, place.page))

    async def settle(self, entries: Sequence[Entry]) -> None:
        first, visited = entries[0], self._visited
        place, *_ = map(self._places.pop, entries)
        is_elsewhere = all(entry.address != entry.url for entry in entries)
        address = first.address if is_elsewhere else first.url
        likeness = ""
        if first.likeness.digest:
            likeness = self._book.state.scope + likeness_of_all(entries).digest
            visited.likenesses.append(likeness)
        visited.records += 1
        visited.record_id = self._book.id_of(first, address)
        if place.is_own and not (is_elsewhere and visited.address):  # its own records come first
            visited.address = without_anchor(address)
        delivery = self._deliveries.pop(first, None)
        if delivery is None or delivery.waits:
            return
        self._gave_known_record |= delivery.is_present or bool(delivery.replaces)
        version, record = self._version(delivery, place, likeness), delivery.record
        if not is_elsewhere:
            await self._store(delivery, version)
        elif not (delivery.is_present or record.unsure_by):  # only to know its noise later
            await self._book.add(delivery.record_id, structs.replace(record, versions=[version]))

    def _version(self, delivery: Delivery, place: Place, likeness: str) -> Version:
        entries, source, values = delivery.entries, self._source, delivery.past.version.values
        items = [self._known_item(entry, delivery.past.item_for(entry)) for entry in entries]
        if delivery.sent:
            urls = dict.fromkeys(url_fields(entries[0], place), delivery.url)
            values = values_of((entry.fields for entry in entries), urls)
        run, page = self._book.state.id, page_to_store(entries[0])
        request_id = source.request_id
        return Version(digest(request_id, values), request_id, run, page, items, values, likeness)

    def _known_item(self, entry: Entry, known: KnownItem) -> KnownItem:
        digests, likeness = entry.fields.digests, self._decider.likeness_of(entry, known)
        if entry.dropped is None:
            is_withheld = entry.outcome is Outcome.REFUSED or self._watch.lacks_a_file(entry)
            return KnownItem(digests, likeness, is_withheld)
        # An excused id keeps the value that the user has, in case it proves to be data.
        had = known.digests.fields
        kept = {name: had[name] for name in entry.fields.made_ids.keys() & had.keys()}
        digests = structs.replace(digests, fields=digests.fields | kept)
        return KnownItem(digests, likeness, is_withheld=entry.address != entry.url)

    async def _store(self, delivery: Delivery, version: Version) -> None:
        book, record, source = self._book, delivery.record, self._source
        await book.state.seen.put(delivery.record_id, self._stand_in)
        outcomes = {entry.outcome for entry in delivery.sent}
        is_partial = self._decider.has_failed and not record.key
        if is_partial or Outcome.FAILED in outcomes or outcomes == {Outcome.REFUSED}:
            return  # what was sent stays unsure
        rendered, terms = source.page.rendered, self._decider.terms
        now = Record(record.key, record.url, delivery.page, rendered, terms, Standing.PRESENT)
        now.versions = [version]
        self._watch.note(delivery)
        await book.state.moved.put_many(dict.fromkeys(delivery.replaces, delivery.url))
        if not delivery.sent:
            # Most rows of a list are stored just so already, but for the name of the run.
            as_before = structs.replace(version, run=delivery.past.version.run)
            if structs.replace(now, versions=[as_before]) != record:
                await book.add(delivery.record_id, now, delivery.matches, self._stand_in)
            return
        now.url = delivery.url
        await book.add(delivery.record_id, now, None, self._stand_in)
        is_unknown = delivery.is_present and not delivery.past.version.items
        if not (delivery.is_unchanged or is_unknown) and await book.is_news(source.page):
            await book.list_change(delivery.record_id, await self._row(delivery, now))

    async def _row(self, delivery: Delivery, now: Record) -> ChangeRow:
        past, (version,) = delivery.past, now.versions
        if not delivery.is_present:
            row = self._book.row(delivery.change, now, changed_fields("", version.values))
            row.was_at = delivery.was_at or await self._held_at(delivery, version.likeness)
            return row
        names = past.differing if len(version.items) == len(past.version.items) else None
        row = self._book.row(
            CHANGED, now, changed_fields(past.version.values, version.values, names)
        )
        if delivery.record.url != now.url:
            row.was_at = delivery.record.url
        for found in past.page_change.differences:
            row.page.append({"place": found.place, "old": found.other, "new": found.this})
        return row

    async def _held_at(self, delivery: Delivery, likeness: str) -> str:
        """Another URL under which the user has had these very items."""
        record = await self._book.get(await self._book.state.aliases.get_or(likeness, ""))
        is_telling = likeness_of_all(delivery.entries).is_telling
        return record.url if is_telling and likeness in likenesses_of(record) else ""

    async def finish(self) -> None:
        state, source, visited = self._book.state, self._source, self._visited
        page = source.page
        if source.is_notice:
            return
        if visited.address and not source.is_a_post:
            visited.page_id = page_id(page.url, page.rendered)
            visited.aliases = aliases_of(state.scope, source.judgement.canonical)[:1]
            await state.addresses.put(visited.page_id, visited.address)
        if self._items_handed_on == 1:
            visited.begun_at = await self._decider.addresses.begun_at() or source.canonical_url
        visited.content = source.group if source.judgement.case.match.merged else page.fingerprint
        await state.visited.put(page.key, visited)
        # A site was read if a page of it gave a known record, or is the page that it was.
        if self._gave_known_record or (await self._book.page_before(page.key)).is_named_as(page):
            await state.read_sites.put(page.site, True)
