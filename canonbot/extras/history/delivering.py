"""Whether a record has changed, for the items of one page. Record first, then deliver."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from canonbot.core.urls import without_anchor
from canonbot.dedupe.copies import Dedupe
from canonbot.dedupe.sources import EARLIER_RUN, EQUAL_ITEM, Dropped, Entry
from canonbot.extras.history.addresses import Answer, OldAddresses, Whereabouts
from canonbot.extras.history.book import Book
from canonbot.extras.history.pasts import Delivery, compare_with_past
from canonbot.stores.records import (
    BACK,
    CHANGED,
    NEW,
    UNCHANGED,
    KnownItem,
    Record,
    Standing,
)


@dataclass(eq=False)
class Decider:
    """Finds the record of some items, and says which of them are sent."""

    _book: Book
    _dedupe: Dedupe
    _old: OldAddresses
    terms: str
    """How the page was asked for. See ``Record.terms``."""
    has_failed: bool = False
    """The callback has raised, so a record's items may be only some of them."""

    async def decide(self, entries: Sequence[Entry], place: Whereabouts) -> Delivery:
        book = self._book
        delivery = await self._compared(entries, place.url, place.page)
        if book.has_past and place.is_own and entries[0].key:
            await self._check_address(delivery, place)
        elif book.has_past and place.is_own and not delivery.is_present:
            delivery = await self._under_old_address(delivery, place)
        is_due = False
        for entry, known in zip(entries, delivery.known, strict=True):
            entry.is_readdressed, entry.url = delivery.url != entry.url, delivery.url
            if entry.dropped is None and not self._is_had(known, delivery):
                entry.dropped = await self._for_equal_item(entry, known)
                is_due |= entry.dropped is None
        passing = [entry for entry in entries if entry.dropped is None]
        for entry in passing:
            entry.change = _change_of(delivery)
            if book.config.only_new and not is_due:
                entry.dropped = Dropped(EARLIER_RUN, delivery.url, delivery.url, is_earlier=True)
        if is_due:  # a record's items come again together
            delivery.sent = passing
            await book.mark_unsure(delivery.record_id, delivery.record)
        return delivery

    async def record_of(self, entry: Entry, url: str, page: str) -> tuple[str, Record]:
        """Its id, and the record as it is stored; or else a new one."""
        record_id, key = self._book.id_of(entry, url), json.dumps(entry.key) if entry.key else ""
        stored = await self._book.get(record_id)
        return record_id, stored or Record(key, url, page, entry.source.page.rendered, self.terms)

    async def _compared(self, entries: Sequence[Entry], url: str, page: str) -> Delivery:
        delivery = Delivery(entries, *await self.record_of(entries[0], url, page), url, page)
        await compare_with_past(delivery, self._dedupe.comparer, self.has_failed)
        return delivery

    def _is_had(self, known: KnownItem | None, delivery: Delivery) -> bool:
        """Whether the user is known to have this item, under this record."""
        if known is None or known.is_withheld or self._book.is_unsure(delivery.record):
            return False
        return delivery.is_unchanged

    async def _for_equal_item(self, entry: Entry, known: KnownItem | None) -> Dropped | None:
        """Under ``CANONBOT_DROP_EQUAL_ITEMS``, an earlier run may have delivered its equal."""
        likeness = self.likeness_of(entry, known)
        if not (likeness and self._book.config.only_new):
            return None
        holder = await self._old.holder_of(entry, likeness)
        return Dropped(EQUAL_ITEM, holder, holder, is_earlier=True) if holder else None

    def likeness_of(self, entry: Entry, known: KnownItem | None) -> str:
        """While only noise changes in an item, it keeps the likeness that it first had."""
        if not self._book.config.drop_equal_items:
            return ""
        return (known and known.likeness) or self._dedupe.name_of_likeness(entry)

    async def _check_address(self, delivery: Delivery, place: Whereabouts) -> None:
        """For a keyed record that comes from another URL than the user has."""
        record, entry = delivery.record, delivery.entries[0]
        if not delivery.is_present or record.url == place.url or not url_fields(entry, place):
            return
        answer = await self._old.answer(record.page, place.can_change)
        if answer is Answer.OWN_PAGE and delivery.is_unchanged and record.url == record.page:
            answer = Answer.COPY  # a key on several pages, or a row that slides along a list
        if self._keeps_address(delivery, answer, place):
            delivery.url, delivery.page = record.url, record.page
        else:
            delivery.has_moved = True

    async def _under_old_address(self, new: Delivery, place: Whereabouts) -> Delivery:
        """The record under which the user has this page's content, if there is one."""
        anchor = place.url.removeprefix(without_anchor(place.url))
        for address in await self._old.candidates():
            old = await self._compared(new.entries, address + anchor, address)
            if address == place.page or not (old.is_present or anchor):
                continue
            answer = await self._old.answer(address, place.can_change)
            if self._keeps_address(old, answer, place) and not await self._may_be_variant(old):
                return old
            if answer is Answer.COPY:
                new.replaces.append(old.record_id)
            if old.is_unchanged:
                new.was_at = old.url
        return new

    async def _may_be_variant(self, old: Delivery) -> bool:
        """Equal pages that give different items need an address each."""
        if old.is_unchanged or old.past is None:
            return len(old.record.versions) > 1
        source = old.entries[0].source
        pair = source.beside(old.past.version.page)
        has_copy = any(entry.copy for entry in old.entries)
        return has_copy or await self._dedupe.comparer.have_one_content(source, pair)

    def _keeps_address(self, old: Delivery, answer: Answer, place: Whereabouts) -> bool:
        """An item that bears its own URL can stay under another only while it is not sent."""
        config = self._book.config
        is_quiet = old.is_unchanged and config.only_new and config.drop and not old.record.unsure_by
        if answer is Answer.UNKNOWN:  # it waits for one run
            old.waits = is_quiet and not (old.record.doubts or old.record.misses)
            return old.waits
        return answer is Answer.COPY and (is_quiet or place.can_change)


def _change_of(delivery: Delivery) -> str:
    if delivery.is_unchanged:
        return UNCHANGED
    kinds = {Standing.ABSENT: NEW, Standing.PRESENT: CHANGED, Standing.GONE: BACK}
    return kinds[delivery.record.standing]


def url_fields(entry: Entry, place: Whereabouts) -> list[str]:
    """The fields that hold the item's address."""
    urls = (place.url, entry.source.page.url + place.url.removeprefix(without_anchor(place.url)))
    return [name for name, values in entry.fields.values.items() if values[0].text in urls]
