"""Finding, among another page's items, the one that is most like an item."""

from asyncio import Event
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from canonbot.core.items.differences import PageFacts, differing
from canonbot.core.items.fields import FieldChoice, ItemDigests, ItemFields
from canonbot.core.items.longtext import MIN_LONG_TEXT
from canonbot.core.items.reading import ADDRESS, PAGE
from canonbot.core.pages import Page
from canonbot.dedupe.sources import Closest, Entry, PagePair, Source
from canonbot.matching.investigator import Investigator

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

    def candidates(self, entry: Entry) -> Sequence[int]:
        """The item at the same position, and those that have this one's rarest value."""
        everything = range(len(self.items))
        if len(everything) < 2:
            return everything
        values = ((name, digests.exact) for name, digests in entry.fields.digests.fields.items())
        sharing = min(filter(None, map(self._by_value.get, values)), key=len, default=everything)
        return [*everything[entry.position : entry.position + 1], *sharing[:_MAX_CANDIDATES]]


@dataclass(eq=False)
class Comparer:
    _choice: FieldChoice
    _investigator: Investigator
    _measures_noise: bool

    async def closest(self, entry: Entry, other: OtherItems) -> Closest | None:
        """The pages are compared only if that could excuse all that differs."""
        found, pair = self._closest(entry, other), other.pair
        names = found.differing if found else []
        if not names or not all(is_of_the_page(entry.fields, name) for name in names):
            return found
        if await self.have_one_content(entry.source, pair) and not pair.was_read:
            pair.reading = await self._investigator.read_closely(entry.source.page, pair.other)
            pair.was_read = True
        return self._closest(entry, other)

    async def have_one_content(self, source: Source, pair: PagePair) -> bool:
        if pair.compared is not None:  # another item of the page has asked already
            await pair.compared.wait()
        elif pair.same_content is None:
            pair.compared, fetcher = Event(), source.fetcher if self._measures_noise else None
            try:
                found = await self._investigator.compare_with_past(
                    source.page, source.group, pair.other, fetcher
                )
                pair.same_content, pair.change = found
            finally:
                pair.compared.set()
        return bool(pair.same_content)

    def _closest(self, entry: Entry, other: OtherItems) -> Closest | None:
        page, pair, best = entry.source.page, other.pair, None
        is_same_body = page.body == pair.other.body
        pages = PageFacts(
            page.url, pair.other.url, bool(pair.same_content), is_same_body, pair.reading
        )
        for index in other.candidates(entry):
            names = differing(entry.fields, other.items[index], pages, self._choice)
            if best is None or len(names) < len(best.differing):
                best = Closest(pair.other, index, other.items[index], names)
            if not names:
                break
        return best


def is_of_the_page(item: ItemFields, name: str) -> bool:
    """Whether a field is the page itself, or a text that is long enough to hold its noise."""
    digests = item.digests.fields.get(name)
    if digests is None or digests.masked == ADDRESS:
        return False
    size = sum(len(value.text) for value in item.values[name])
    return digests.masked == PAGE or size >= MIN_LONG_TEXT


def page_to_store(entries: Sequence[Entry]) -> Page:
    """A page with thousands of short records is not stored whole with each of them."""
    first = entries[0]
    page = first.source.page
    if first.likeness.digest or any(is_of_the_page(first.fields, n) for n in first.fields.values):
        return page.brief()
    return Page(page.url, page.key, rendered=page.rendered, cached=page.cached, body=page.body)
