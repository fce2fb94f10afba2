"""Pages such as a login form, which says where it was opened from.

Two of them are distinct contents, and never merge. But when both are noindex, and all that sets
them apart is already on the pages they were opened from, the second need not be downloaded.
"""

from dataclasses import dataclass
from itertools import chain

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import Tie
from canonbot.core.content.blocks import Block
from canonbot.core.content.elements import TEXT
from canonbot.core.pages import Page
from canonbot.core.urls import Address
from canonbot.matching.measurer import NoiseMeasurer
from canonbot.matching.repository import PageRepository

_MAX_LABEL_TEXT = 200


def tools_of(page: Page) -> list[str]:
    """The addresses that may name a page's tool: its path with one parameter, as /w?do=login."""
    if not page.noindex:
        return []
    address = Address.of(page.key)
    return [str(address._replace(params=(param,))) for param in address.params]


@dataclass(eq=False)
class ToolPages:
    _pages: PageRepository
    _measurer: NoiseMeasurer

    async def are_alike(self, key: str, other_key: str, rendered: bool) -> bool | None:
        """None if that depends on a page that has not been fetched."""
        page, other = (
            await self._pages.find(key, rendered),
            await self._pages.find(other_key, rendered),
        )
        if page is None or other is None or set(tools_of(page)).isdisjoint(tools_of(other)):
            return False
        this, that = await self._pages.block_list(page), await self._pages.block_list(other)
        if this is None or that is None or this.heading != that.heading:
            return False
        names = Address.of(key).differing(Address.of(other_key))
        noise = await self._measurer.noise_of(page.site)
        # Their links, forms and scripts may hand on the parameters in which they differ.
        diff = PageDiff(this, that, noise, Tie.ADDRESS, excuse_scripts=True, idle=names)
        left = [block for block in chain(*diff.blocks()) if block]
        return _are_labels(left) and await self._stand_on_origins(left, page, other)

    async def _stand_on_origins(self, labels: list[Block], page: Page, other: Page) -> bool | None:
        """The *origin* of /w?do=login&id=7 is /w?id=7: it has only a parameter that differs."""
        keys = set(tools_of(page)) ^ set(tools_of(other))
        origins = [found for key in keys if (found := await self._pages.find(key, page.rendered))]
        unknown = set(map(_with_place, labels))
        for origin in origins:
            blocks = await self._pages.block_list(origin)
            if blocks is not None and origin.content not in (page.content, other.content):
                unknown -= set(map(_with_place, blocks.blocks))
        if unknown and len(origins) == 1 < len(keys):  # the other's origin has yet to come
            return None
        return not unknown


def _are_labels(blocks: list[Block]) -> bool:
    is_short = sum(len(block.value) for block in blocks) <= _MAX_LABEL_TEXT
    return is_short and all(block.kind == TEXT for block in blocks)


def _with_place(block: Block) -> tuple[str, str]:
    return block.place.selector, block.value
