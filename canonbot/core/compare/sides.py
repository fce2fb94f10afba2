"""One page of a comparison."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from canonbot.core.compare.echoes import Echoes
from canonbot.core.compare.ties import is_a_print_view
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import LINK
from canonbot.core.content.scripts import Script
from canonbot.core.noise.rules import NoiseRule, kinds_of, mask, shuffled

Pair = tuple[int | None, int | None]
"""The indexes of two blocks that face each other. A block may face nothing."""


@lru_cache(maxsize=3)  # one page is often compared with several, one after the other
def _masked(
    page: BlockList, scripts: tuple[Script, ...], noise: tuple[NoiseRule, ...]
) -> tuple[Sequence[Block], Sequence[str | None]]:
    blocks = page.with_data_of(scripts)
    return blocks, mask(page, blocks, noise)


class Side:
    """One page, made ready for its comparison with another under a set of noise rules."""

    def __init__(self, echoes: Echoes, noise: Sequence[NoiseRule], other: BlockList) -> None:
        self.echoes, self.block_list = echoes, echoes.page
        scripts = self.block_list.scripts_beside(other, kinds_of(noise))
        self.blocks, self.masks = _masked(self.block_list, tuple(scripts), tuple(noise))
        self.shuffled = set(chain.from_iterable(shuffled(self.blocks, noise).values()))
        """The blocks whose order is noise."""
        self.declares = False
        """It declares the page that it is compared with."""
        self.differing: list[int] = []
        """The blocks of its markup that differ, so far for no reason."""

    def at(self, index: int | None) -> Block | None:
        return None if index is None else self.blocks[index]

    def is_money(self, index: int | None) -> bool:
        return index is not None and self.block_list.is_money(index, self.blocks[index])

    def mask_of(self, index: int) -> str:
        return self.masks[index] or ""

    def may_be_a_print_of(self, other: "Side") -> bool:
        """Not if both addresses have the word. It is then their topic, as in ``/leopard-print``."""
        return is_a_print_view(self.echoes.url) and not is_a_print_view(other.echoes.url)

    def is_printed_at(self, other: "Side") -> bool:
        """Whether it links to that print view and no other. A list links to one for each entry."""
        links = (other.echoes.address.origin + link for link in self.block_list.own_links)
        return set(filter(is_a_print_view, links)) == {other.echoes.url}

    def differing_links(self) -> list[tuple[int, Block]]:
        return [(i, self.blocks[i]) for i in self.differing if self.blocks[i].kind == LINK]

    @property
    def differing_text(self) -> int:
        return self.block_list.text_size_of(self.differing)

    def masked_by_place(self) -> defaultdict[tuple[str, str], list[Block]]:
        """Not those that still differ."""
        found, differing = defaultdict(list), set(self.differing)
        for index, (block, value) in enumerate(zip(self.blocks, self.masks, strict=True)):
            if value != block.value and index not in differing:
                found[block.spot].append(block)
        return found

    def unechoed(self, index: int) -> str:
        """A block's value without its noise and without the page's own address."""
        return self.echoes.mask(self.blocks[index], self.mask_of(index))
