"""Finding, among another page's items, the one that is most like an item."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from canonbot.core.items.differences import CLASS, PageFacts, differing
from canonbot.core.items.fields import MIN_LONG_TEXT, FieldChoice, ItemDigests, ItemFields
from canonbot.core.items.reading import ADDRESS, PAGE
from canonbot.core.pages import Page
from canonbot.dedupe.sources import Closest, Entry, PagePair, Source
from canonbot.matching.investigator import Investigator

NO_ITEM = ItemDigests("", {})

_MAX_CANDIDATES = 8


@dataclass(eq=False)
class OtherItems:
    pair: PagePair
    items: Sequence[ItemDigests]

    @cached_property
    def _by_value(self) -> dict[tuple[str, int], list[int]]:
        indexes: dict[tuple[str, int], list[int]] = {}
        for index, item in enumerate(self.items):
            for name, digests in item.fields.items():
                indexes.setdefault((name, digests.exact), []).append(index)
        return indexes

    def candidates(self, entry: Entry) -> Iterator[int]:
        """The item at the same position, and then those that have this one's rarest value."""
        everything = range(len(self.items))
        yield from everything[entry.position : entry.position + 1]
        values = ((name, digests.exact) for name, digests in entry.fields.digests.fields.items())
        sharing = min(filter(None, map(self._by_value.get, values)), key=len, default=everything)
        yield from sorted(set(sharing[:_MAX_CANDIDATES]) - {entry.position})


@dataclass(eq=False)
class Comparer:
    _choice: FieldChoice
    _investigator: Investigator
    _measures_noise: bool

    async def closest(self, entry: Entry, other: OtherItems) -> Closest:
        """The pages are compared only if that could excuse all that differs."""
        found, pair = self._closest(entry, other), other.pair
        if not found.differing or not _fields_of_the_page(entry.fields) >= set(found.differing):
            return found
        if await self.have_one_content(entry.source, pair) and pair.reading is None:
            pair.reading = await self._investigator.read_closely(entry.source.page, pair.other)
        return self._closest(entry, other)

    async def have_one_content(self, source: Source, pair: PagePair) -> bool:
        async with pair.comparing:  # another item of the page may be asking
            if pair.same_content is None:
                fetcher = source.fetcher if self._measures_noise else None
                pair.same_content, pair.change, _ = await self._investigator.compare_with_past(
                    source.page, source.group, pair.other, fetcher
                )
        return pair.same_content

    def _closest(self, entry: Entry, other: OtherItems) -> Closest:
        page, pair, found = entry.source.page, other.pair, []
        is_same_body = page.body == pair.other.body
        pages = PageFacts(
            page.url, pair.other.url, bool(pair.same_content), is_same_body, pair.reading
        )
        for index in other.candidates(entry):
            names = differing(entry.fields, other.items[index], pages, self._choice)
            found.append(Closest(pair.other, index, other.items[index], names))
            if not names:
                return found[-1]
        return min(found, key=Closest.distance, default=Closest(pair.other, 0, NO_ITEM, [CLASS]))


def _fields_of_the_page(item: ItemFields) -> set[str]:
    """Those that are the page itself, or a text that is long enough to hold its noise."""
    names = set()
    for name, digests in item.digests.fields.items():
        is_long = sum(map(len, item.values[name].texts)) >= MIN_LONG_TEXT
        if digests.masked == PAGE or (is_long and digests.masked != ADDRESS):
            names.add(name)
    return names


def page_to_store(first: Entry) -> Page:
    """A page with thousands of short records is not stored whole with each of them."""
    page = first.source.page
    if first.likeness.digest or _fields_of_the_page(first.fields):
        return page.brief()
    return Page(page.url, page.key, rendered=page.rendered, cached=page.cached, body=page.body)
