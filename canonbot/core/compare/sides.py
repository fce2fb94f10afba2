"""One page of a comparison."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from canonbot.core.compare.echoes import Echoes
from canonbot.core.compare.positions import positions_of
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import LINK, TEXT
from canonbot.core.data.datum import Datum
from canonbot.core.noise.rules import NoiseRule, kinds_of, mask, shuffled_data

Pair = tuple[int | None, int | None]
"""The indexes of two blocks that face each other. A block may face nothing."""
Unit = list[tuple[str, str, int]]
"""The values of one script or row, sorted: each one's label, position and index."""


class Side:
    """One page, made ready for its comparison with another under a set of noise rules."""

    def __init__(self, block_list: BlockList, noise: Sequence[NoiseRule], other: BlockList) -> None:
        self.block_list = block_list
        self.echoes = Echoes(block_list.url, block_list)
        self.blocks = block_list.with_data_of(block_list.scripts_beside(other, kinds_of(noise)))
        self.masks = mask(block_list, self.blocks, noise)
        self._shuffled = shuffled_data(self.blocks, noise)
        self.declares = False
        """It declares the page that it is compared with."""
        self.differing: list[int] = []
        """The blocks of its markup that differ, so far for no reason."""
        self.lone_runs: list[list[int]] = []
        """The runs of blocks that nothing faces."""

    def at(self, index: int | None) -> Block | None:
        return None if index is None else self.blocks[index]

    def mask_of(self, index: int) -> str:
        return self.masks[index] or ""

    def differing_links(self) -> list[tuple[int, Block]]:
        return [(i, self.blocks[i]) for i in self.differing if self.blocks[i].kind == LINK]

    def text_size_of(self, indexes: Iterable[int]) -> int:
        return sum(len(self.blocks[i].value) for i in indexes if self.blocks[i].kind == TEXT)

    def masked_by_place(self) -> defaultdict[tuple[str, str], list[Block]]:
        found = defaultdict(list)
        for block, value in zip(self.blocks, self.masks, strict=True):
            if value != block.value:
                found[block.kind, block.place.selector].append(block)
        return found

    def unechoed(self, index: int) -> str:
        """A block's value without its noise and without the page's own address."""
        return self.echoes.mask(self.blocks[index], self.mask_of(index))

    def units(self, labels: Mapping[int, str]) -> list[Unit]:
        """Some of the data, given in order with a label for each value, by script or row."""
        units: dict[int, dict[int, Datum]] = defaultdict(dict)
        for index in labels:
            datum = self.blocks[index].datum
            assert datum is not None
            units[datum.unit][index] = datum
        found = (positions_of(values, labels, self._shuffled) for values in units.values())
        return [sorted((labels[i], at, i) for i, at in positions.items()) for positions in found]
