"""The second witness of a drop: comparing the items of a page with those of other pages."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from canonbot.core.items.differences import PagePair, differing
from canonbot.core.items.fields import FieldChoice, ItemDigests, ItemFields
from canonbot.core.items.longtext import MIN_LONG_TEXT, CloseReading, PageText
from canonbot.core.pages import Page
from canonbot.matching.measurer import NoiseMeasurer
from canonbot.matching.repository import PageRepository

_MAX_CANDIDATES = 8


class Closest(NamedTuple):
    """The item of another page that is most like one of this page's."""

    item: ItemDigests
    differing: list[str]


class ItemIndex:
    """The items of one page, found by the digests of their fields."""

    def __init__(self, items: Sequence[ItemDigests]) -> None:
        self._items = items

    @cached_property
    def _by_field(self) -> dict[tuple[str, int], list[ItemDigests]]:
        index: dict[tuple[str, int], list[ItemDigests]] = {}
        for item in self._items:
            for name, digests in item.fields.items():
                index.setdefault((name, digests.exact), []).append(item)
        return index

    def candidates(self, item: ItemDigests, position: int) -> list[ItemDigests]:
        """The item at the same position, and those that share this one's rarest value."""
        if len(self._items) < 2:
            return list(self._items)
        keys = ((name, digests.exact) for name, digests in item.fields.items())
        sharing = min(filter(None, map(self._by_field.get, keys)), key=len, default=self._items)
        return [*self._items[position : position + 1], *islice(sharing, _MAX_CANDIDATES)]


class ItemComparers(NamedTuple):
    """What the comparers of a run share."""

    choice: FieldChoice
    pages: PageRepository
    noise: NoiseMeasurer


class ItemComparer:
    """Serves one response. Each other page is read at most once, and only if an item needs it."""

    def __init__(self, shared: ItemComparers, page: Page) -> None:
        self._choice, self._pages, self._noise = shared
        self._page = page
        self._readings: dict[tuple[str, str], CloseReading | None] = {}

    async def closest(
        self, item: ItemFields, position: int, other: Page, items: ItemIndex, same_content: bool
    ) -> Closest | None:
        """None if the other page had no items. ``position`` counts this page's items from 0."""
        page, key, best = self._page, (other.url, other.body), None
        pages = PagePair(page.url, other.url, same_content, page.body == other.body)
        for candidate in items.candidates(item.digests, position):
            names = differing(item, candidate, pages, self._choice)
            sizes = (sum(len(v.text) for v in item.values.get(name, ())) for name in names)
            if same_content and any(size >= MIN_LONG_TEXT for size in sizes):
                if key not in self._readings:
                    self._readings[key] = await self._read_closely(other)
                read = pages._replace(reading=self._readings[key])
                names = differing(item, candidate, read, self._choice)
            if best is None or len(names) < len(best.differing):
                best = Closest(candidate, names)
            if not names:
                break
        return best

    async def _read_closely(self, other: Page) -> CloseReading | None:
        this, that = await self._text_of(self._page), await self._text_of(other)
        if this is None or that is None:
            return None
        return CloseReading(this, that, await self._noise.noise_of(self._page.site))

    async def _text_of(self, page: Page) -> PageText | None:
        blocks, body = await self._pages.block_list(page), await self._pages.body_of(page)
        if blocks is None or body is None:
            return None
        reader, markup = self._pages.reader, body.decode(page.encoding or "utf-8", "replace")
        if reader.selectors and not page.json:
            return PageText(page.url, markup, blocks, partial(reader.selected_texts, page, body))
        return PageText(page.url, markup, blocks, list)
