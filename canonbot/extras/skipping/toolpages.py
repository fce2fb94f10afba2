"""Comparing noindex pages whose addresses differ in a parameter, as evidence for URL rules."""

from dataclasses import dataclass
from itertools import combinations

from cachetools import LRUCache

from canonbot.core.content.blocks import BlockList
from canonbot.core.pages import Page
from canonbot.core.urlrules.toolpages import are_labels, stand_on, unexplained
from canonbot.core.urls import Address, url_key
from canonbot.extras.skipping.induction import Induction
from canonbot.matching.measurer import NoiseMeasurer
from canonbot.matching.ports import PageItems
from canonbot.matching.repository import PageRepository
from canonbot.stores.records import FetchedPage

_MAX_PARAMS = 5
_MAX_MISSES = 2


@dataclass
class _FirstSeen:
    page: Page
    group: str
    misses: int = 0


class ToolPages:
    def __init__(
        self, pages: PageRepository, measurer: NoiseMeasurer, induction: Induction
    ) -> None:
        self._pages = pages
        self._measurer = measurer
        self._induction = induction
        self._first_seen: LRUCache[tuple[Address, bool], _FirstSeen] = LRUCache(5_000)

    async def agreeing_with(
        self, page: Page, group: str, items: PageItems | None
    ) -> tuple[str, ...] | None:
        """The keys of earlier pages that this one adds nothing to; None if it cannot be told."""
        address = Address.of(page.key)
        if len(address.params) > _MAX_PARAMS:
            return ()
        partners = []
        names = [name for name, _ in address.params]
        for left_out in (*combinations(names, 2), *combinations(names, 1), ()):
            stem = address.without(left_out)
            first = self._first_seen.get((stem, page.rendered))
            if first is None:
                self._first_seen[stem, page.rendered] = _FirstSeen(page, group)
            elif first.misses < _MAX_MISSES and first.page.key != page.key:
                agree = group == first.group or await self._agree(page, first.page)
                if agree and items is not None and items.has_items:
                    agree = await items.has_the_items_of(first.page, group == first.group)
                if agree is None:
                    return None
                if agree:
                    self._induction.join(group, first.group)
                    partners.append(first.page.key)
                else:
                    first.misses += 1
        return tuple(partners)

    async def disagree(self, page: Page, group: str, fetched: FetchedPage) -> bool:
        if self._induction.content_of(group) == self._induction.content_of(fetched.group):
            return False
        other = await self._pages.find(url_key(fetched.url), page.rendered)
        if other is None or not (page.noindex and other.noindex):
            return True
        agree = await self._agree(page, other)
        if agree:
            self._induction.join(group, fetched.group)
        return agree is False

    async def _agree(self, page: Page, other: Page) -> bool | None:
        a, b = Address.of(page.key), Address.of(other.key)
        names = {name for name, _ in set(a.params) ^ set(b.params)}
        if a.path != b.path or not a.without(names).params:
            return False
        this, that = await self._pages.block_list(page), await self._pages.block_list(other)
        if this is None or that is None or this.heading != that.heading:
            return False
        sides = unexplained(this, that, names, await self._measurer.noise_of(page.site))
        if not all(map(are_labels, sides)):
            return False
        for own, address, blocks in zip((page, other), (a, b), sides, strict=True):
            if blocks:
                named = await self._named_pages(own, address, names)
                if not named:
                    return None if named is None else False
                if not stand_on(blocks, named):
                    return False
        return True

    async def _named_pages(
        self, page: Page, address: Address, names: set[str]
    ) -> list[BlockList] | None:
        """The pages that the differing parameters name by themselves; None if none is fetched."""
        keys = [str(address._replace(params=(p,))) for p in address.params if p[0] in names]
        found = [p for key in keys if (p := await self._pages.find(key, page.rendered))]
        if keys and not found:
            return None
        outlines = [await self._pages.block_list(p) for p in found if p.content != page.content]
        return [block_list for block_list in outlines if block_list is not None]
