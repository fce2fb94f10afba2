"""A record's items beside those that it had. The page counts only where the items cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from canonbot.core.compare.pagediff import Comparison
from canonbot.dedupe.comparing import Comparer, OtherItems
from canonbot.dedupe.sources import Entry
from canonbot.stores.records import KnownItem, Record, Standing, Version


@dataclass
class Past:
    """How the items stand to one version."""

    version: Version
    known: list[KnownItem | None] = field(default_factory=list)
    """For each item, the one that it equals."""
    differing: list[str] = field(default_factory=list)
    is_equal: bool = False
    page_change: Comparison | None = None


@dataclass
class Delivery:
    """The items that one request gave for a record, and what is known of that."""

    entries: Sequence[Entry]
    record_id: str
    record: Record
    """As it is stored; or else a new one."""
    url: str
    page: str
    past: Past | None = None
    """The version that is most like the items."""
    matches: list[str] = field(default_factory=list)
    """The ids of all the versions that they equal."""
    has_moved: bool = False
    waits: bool = False
    """Its old address has not answered, so nothing is sent or stored in this run."""
    was_at: str = ""
    replaces: list[str] = field(default_factory=list)
    """The ids of records at copies of its page. If this run misses one, it has moved here."""
    sent: list[Entry] = field(default_factory=list)

    @property
    def is_present(self) -> bool:
        return self.record.standing is Standing.PRESENT

    @property
    def is_unchanged(self) -> bool:
        return self.is_present and bool(self.matches) and not self.has_moved

    @property
    def known(self) -> Sequence[KnownItem | None]:
        return self.past.known if self.past else [None] * len(self.entries)


async def compare_with_past(delivery: Delivery, comparer: Comparer, is_partial: bool) -> None:
    """A request is compared with its own last version if it has one, and otherwise with all."""
    versions, place = delivery.record.versions, delivery.entries[0].source.place
    own = [version for version in versions if version.place == place]
    pasts = [await _past(delivery.entries, one, comparer, is_partial) for one in own or versions]
    delivery.matches = [past.version.id for past in pasts if past.is_equal]
    delivery.past = min(pasts, key=lambda p: (not p.is_equal, len(p.differing)), default=None)


async def _past(
    entries: Sequence[Entry], version: Version, comparer: Comparer, is_partial: bool
) -> Past:
    """``is_partial``: the callback raised, so an item that is lacking has not gone."""
    source, past, matched = entries[0].source, Past(version), set()
    pair = source.beside(version.page)
    others = OtherItems(pair, [item.digests for item in version.items])
    for entry in entries:
        found = await comparer.closest(entry, others)
        if found is None or found.differing:
            past.known.append(None)
            past.differing += found.differing if found else ()
        else:
            past.known.append(version.items[found.position])
            matched.add(found.position)
    is_short = len(entries) < len(version.items) and not is_partial
    if is_short or len(entries) > len(version.items):
        past.differing += (name for item in version.items for name in item.digests.fields)
    past.is_equal = len(matched) == len(entries) and not is_short
    if past.is_equal and all(entry.is_bare for entry in entries):
        past.is_equal = await comparer.have_one_content(source, pair)
        past.page_change = pair.change
    return past
