"""The second witness of a drop: comparing the items of a page with those of other pages."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from canonbot.core.content.elements import TEXT
from canonbot.core.items.differences import CloseReading, ItemDiff
from canonbot.core.items.fields import FieldReader, ItemDigests, ItemFields
from canonbot.core.items.origin import Origin
from canonbot.core.items.rewriting import excused_pairs, left_out_pairs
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

    reader: FieldReader
    pages: PageRepository
    noise: NoiseMeasurer


class ItemComparer:
    """Serves one response. Each other page is read at most once, and only if an item needs it."""

    def __init__(self, shared: ItemComparers, origin: Callable[[], Origin]) -> None:
        self._reader, self._pages, self._noise = shared
        self._make_origin = origin
        self._diffs: dict[tuple[str, str, bool], ItemDiff] = {}

    @cached_property
    def _origin(self) -> Origin:
        return self._make_origin()

    async def closest(
        self, item: ItemFields, position: int, other: Page, items: ItemIndex, same_content: bool
    ) -> Closest | None:
        """None if the other page had no items. ``position`` counts this page's items from 0."""
        key = (other.url, other.body, same_content)
        if key not in self._diffs:
            self._diffs[key] = ItemDiff(self._origin, other, same_content, self._reader)
        diff, best = self._diffs[key], None
        for candidate in items.candidates(item.digests, position):
            differing = diff.differing(item, candidate)
            if differing and diff.wants_close_reading:
                diff.add(await self._read_closely(other))
                differing = diff.differing(item, candidate)
            if best is None or len(differing) < len(best.differing):
                best = Closest(candidate, differing)
            if not differing:
                break
        return best

    async def _read_closely(self, other: Page) -> CloseReading | None:
        pages, page = self._pages, self._origin.page
        this, that = await pages.block_list(page), await pages.block_list(other)
        body = await pages.body_of(other)
        if this is None or that is None or body is None:
            return None
        pairs = excused_pairs(this, that, await self._noise.noise_of(page.site))
        if pages.reader.selectors and not page.json:
            mine = pages.reader.selected_texts(page, self._origin.body)
            pairs += left_out_pairs(mine, pages.reader.selected_texts(other, body))
        content = [block.value for block in this.blocks if block.kind == TEXT]
        text = body.decode(other.encoding or "utf-8", "replace")
        return CloseReading(pairs, content, f"{other.url} {text}")
