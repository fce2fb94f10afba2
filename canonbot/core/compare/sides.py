"""One page of a comparison."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from canonbot.core.addresses import SELF
from canonbot.core.compare.echoes import Echoes
from canonbot.core.compare.positions import positions_of
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import LINK, MEDIA, TEXT
from canonbot.core.data.datum import Datum
from canonbot.core.digests import digest
from canonbot.core.noise.rules import NoiseRule, mask, shuffled_data

Pair = tuple[int | None, int | None]
"""The indexes of two blocks that face each other. A block may face nothing."""
Unit = list[tuple[str, str, int]]
"""The values of one script or row, sorted: each one's label, position and index."""


class Side:
    """One page, made ready for comparisons under a set of noise rules."""

    def __init__(self, block_list: BlockList, noise: Sequence[NoiseRule], scripts: bool) -> None:
        self.block_list = block_list
        self.echoes = Echoes(block_list.url, block_list)
        self.blocks = block_list.with_scripts if scripts else block_list.blocks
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

    def data(self) -> tuple[list[Block], list[str | None]]:
        """Its data, and that with the noise masked. Only blocks that two pages share are equal."""
        indexes = [index for index, block in enumerate(self.blocks) if block.datum is not None]
        return [self.blocks[i] for i in indexes], [self.masks[i] for i in indexes]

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

    def fingerprints(self) -> list[str]:
        """Fingerprints that aliases share despite noise: of all values, and of text and media."""
        markup: list[str] = []
        shown: list[str] = []
        data: dict[int, str] = {}
        for index, (block, masked) in enumerate(zip(self.blocks, self.masks, strict=True)):
            if masked is None:
                continue
            value = masked if block.kind == TEXT else self.echoes.mask(block, masked)
            if block.kind == LINK and value.startswith(SELF):  # its aliases may link to it too
                value = self.echoes.without_session(masked)
            if block.datum is not None:
                data[index] = f"{block.place.step} {block.datum.is_string:d} {value}"
                continue
            markup.append(value)
            if block.kind in (TEXT, MEDIA):
                shown.append(value)
        whole = digest(*markup, *(label + at for unit in self.units(data) for label, at, _ in unit))
        return [whole, digest(*shown) if shown else whole]
