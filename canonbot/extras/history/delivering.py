"""Whether a record has changed, for the items of one page. Record first, then deliver.

The items are compared with those that it had. The page counts only where they cannot tell.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from canonbot.core.compare.pagediff import NOT_COMPARED, Comparison
from canonbot.core.digests import digest
from canonbot.core.items.reading import Likeness
from canonbot.crawling.urlfield import anchor_of
from canonbot.dedupe.comparing import NO_ITEM, OtherItems
from canonbot.dedupe.copies import Dedupe
from canonbot.dedupe.sources import EARLIER_RUN, Dropped, Entry
from canonbot.extras.history.addresses import Addresses, Answer, Place
from canonbot.extras.history.book import Book, key_text
from canonbot.stores.records import (
    BACK,
    CHANGED,
    NEW,
    NO_VERSION,
    UNCHANGED,
    KnownItem,
    Record,
    Standing,
    Version,
)

UNKNOWN_ITEM = KnownItem(NO_ITEM)
_CHANGES = {Standing.ABSENT: NEW, Standing.PRESENT: CHANGED, Standing.GONE: BACK}


@dataclass
class Past:
    """How some items stand to one version."""

    version: Version
    equals: dict[Entry, KnownItem] = field(default_factory=dict)
    """The version's item that each equals, if any."""
    differing: list[str] = field(default_factory=list)
    is_equal: bool = False
    page_change: Comparison = NOT_COMPARED

    def item_for(self, entry: Entry) -> KnownItem:
        return self.equals.get(entry, UNKNOWN_ITEM)


@dataclass
class Delivery:
    """The items that one request gave for a record, and what is known of that."""

    entries: Sequence[Entry]
    record_id: str
    record: Record
    """As it is stored; or else a new one."""
    url: str
    page: str
    past: Past
    """The version that is most like the items."""
    matches: list[str]
    """The ids of all the versions that they equal."""
    waits: bool = False
    """Its old address has not answered, so nothing is sent or stored in this run."""
    was_at: str = ""
    replaces: list[str] = field(default_factory=list)
    """The ids of records whose URLs now serve it. If this run misses one, it has moved here."""
    sent: list[Entry] = field(default_factory=list)

    @property
    def is_present(self) -> bool:
        return self.record.is_present

    @property
    def is_unchanged(self) -> bool:
        return self.is_present and bool(self.matches)

    @property
    def change(self) -> str:
        return UNCHANGED if self.is_unchanged else _CHANGES[self.record.standing]


def likeness_of_all(entries: Sequence[Entry]) -> Likeness:
    """Items that hold only their address are known by their page."""
    digests, sizes = zip(*sorted(entry.likeness for entry in entries), strict=True)
    of_page = entries[0].source.page.fingerprint if max(sizes) == 0 else ""
    return Likeness(digest(*digests, of_page), max(sizes))


def url_fields(entry: Entry, place: Place) -> list[str]:
    """The fields that hold the item's address."""
    urls = (place.url, entry.source.page.url + anchor_of(place.url))
    return [name for name, values in entry.fields.values.items() if values[0].text in urls]


@dataclass(eq=False)
class Decider:
    """Finds the record of some items, and says which of them are sent."""

    _book: Book
    _dedupe: Dedupe
    addresses: Addresses
    terms: str
    """How the page was asked for. See ``Record.terms``."""
    has_failed: bool = False
    """The callback has raised, so a record's items may be only some of them."""

    async def decide(self, entries: Sequence[Entry], place: Place) -> Delivery:
        delivery = await self._compared(entries, place.url, place.page)
        is_partial = self.addresses.source.judgement.case.match.is_partial
        if self._book.has_past and place.is_own and not is_partial:
            if entries[0].key:
                await self._check_address(delivery, place)
            elif not delivery.is_present:
                delivery = await self._under_old_address(delivery, place)
        user_has_them, must_send, passing = self._user_has(delivery), False, []
        for entry in entries:
            entry.is_readdressed, entry.url = delivery.url != entry.url, delivery.url
            known = delivery.past.item_for(entry)
            user_lacks_it = not user_has_them or known.is_withheld
            if entry.dropped is None and user_lacks_it:
                entry.dropped = await self._for_equal_item(entry, known)
                must_send |= entry.dropped is None
            if entry.dropped is None:
                entry.change = delivery.change
                passing.append(entry)
        if must_send:  # a record's items come again together
            delivery.sent = passing
            await self._book.mark_unsure(delivery.record_id, delivery.record)
        elif self._book.config.only_new:
            for entry in passing:
                entry.dropped = Dropped(EARLIER_RUN, delivery.url, delivery.url, is_earlier=True)
        return delivery

    def _user_has(self, delivery: Delivery) -> bool:
        return delivery.is_unchanged and not self._book.is_unsure(delivery.record)

    async def record_of(self, entry: Entry, url: str, page: str) -> tuple[str, Record]:
        """Its id, and the record as it is stored; or else a new one."""
        record_id = self._book.id_of(entry, url)
        new = Record(key_text(entry.key), url, page, entry.source.page.rendered, self.terms)
        return record_id, await self._book.get(record_id, new)

    async def _compared(self, entries: Sequence[Entry], url: str, page: str) -> Delivery:
        """A request is compared with its own last version if it has one, and otherwise with all."""
        record_id, record = await self.record_of(entries[0], url, page)
        request_id = entries[0].source.request_id
        own = [version for version in record.versions if version.request_id == request_id]
        pasts, matches = [], []
        for version in own or record.versions:
            pasts.append(await self._past(entries, version))
            if pasts[-1].is_equal:
                matches.append(version.id)
        best = min(
            pasts, key=lambda p: (not p.is_equal, len(p.differing)), default=Past(NO_VERSION)
        )
        return Delivery(entries, record_id, record, url, page, best, matches)

    async def _past(self, entries: Sequence[Entry], version: Version) -> Past:
        source, past, comparer = entries[0].source, Past(version), self._dedupe.comparer
        pair = source.beside(version.page)
        others = OtherItems(pair, [item.digests for item in version.items])
        for entry in entries:
            found = await comparer.closest(entry, others)
            past.differing += found.differing
            if not found.differing:
                past.equals[entry] = version.items[found.position]
        is_whole = self.has_failed or len(entries) == len(version.items)
        past.is_equal = is_whole and len(set(map(id, past.equals.values()))) == len(entries)
        if past.is_equal and likeness_of_all(entries).is_bare:
            past.is_equal = await comparer.have_one_content(source, pair)
            past.page_change = pair.change
        return past

    async def _for_equal_item(self, entry: Entry, known: KnownItem) -> Dropped | None:
        """Under ``CANONBOT_DROP_EQUAL_ITEMS``, an earlier run may have delivered its equal."""
        likeness = self.likeness_of(entry, known)
        if not (likeness and self._book.config.only_new):
            return None
        return await self.addresses.held_elsewhere(entry, likeness)

    def likeness_of(self, entry: Entry, known: KnownItem) -> str:
        """While only noise changes in an item, it keeps the likeness that it first had."""
        if not self._book.config.drop_equal_items:
            return ""
        return known.likeness or self._dedupe.name_of_likeness(entry)

    async def _check_address(self, delivery: Delivery, place: Place) -> None:
        """For a keyed record that comes from another URL than the user has."""
        record = delivery.record
        if not delivery.is_present or record.url == place.url:
            return
        if not (names := url_fields(delivery.entries[0], place)):
            return
        answer = await self.addresses.answer(record.page, place.can_change)
        if answer is Answer.OWN_PAGE and delivery.is_unchanged and record.url == record.page:
            answer = Answer.COPY  # a key on several pages, or a row that slides along a list
        if self._keeps_address(delivery, answer, place):
            delivery.url, delivery.page = record.url, record.page
        else:
            delivery.matches = []
            delivery.past.differing += names

    async def _under_old_address(self, new: Delivery, place: Place) -> Delivery:
        """The record under which the user has this page's content, if there is one."""
        anchor = anchor_of(place.url)
        for address in await self.addresses.candidates():
            old = await self._compared(new.entries, address + anchor, address)
            if address == place.page or not (old.is_present or anchor):
                continue
            answer = await self.addresses.answer(address, place.can_change)
            if self._keeps_address(old, answer, place) and not await self._is_a_variant(old):
                return old
            has_moved = old.is_unchanged and answer is Answer.REDIRECT
            if has_moved or answer is Answer.COPY:
                new.replaces.append(old.record_id)
            if old.is_unchanged:
                new.was_at = old.url
        return new

    async def _is_a_variant(self, old: Delivery) -> bool:
        """Equal pages that give different items need an address each."""
        if old.is_unchanged:
            return False
        source = self.addresses.source
        pair = source.beside(old.past.version.page)
        has_copy = any(entry.copy for entry in old.entries)
        return has_copy or await self._dedupe.comparer.have_one_content(source, pair)

    def _keeps_address(self, old: Delivery, answer: Answer, place: Place) -> bool:
        """If the old URL still serves the content, and the items are dropped or can be given it."""
        config = self._book.config
        will_be_dropped = config.only_new and config.drop and self._user_has(old)
        if answer is Answer.UNKNOWN:  # the record is left as it is, for one run
            old.waits = will_be_dropped and not old.record.counted_in
            return old.waits
        return answer is Answer.COPY and (will_be_dropped or place.can_change)
