"""Comparing the markup of two pages in order: texts, links, pictures and fields."""

from itertools import zip_longest

from canonbot.core.compare import reasons
from canonbot.core.compare.addresses import AddressPair
from canonbot.core.compare.diffs import hunks
from canonbot.core.compare.sides import Pair, Side
from canonbot.core.content.blocks import TITLE
from canonbot.core.content.elements import META


class MarkupDiff:
    """Values that face each other are judged first. Then some are left out, and the rest again."""

    def __init__(self, this: Side, other: Side, addresses: AddressPair) -> None:
        self._this, self._other, self._addresses = this, other, addresses
        self.pairs: list[Pair] = []
        self.excused: list[tuple[Pair, str]] = []
        """What differs for a reason, with the reason."""
        mine, theirs = self._compared(this, other), self._compared(other, this)
        self._pair_up(mine, theirs)
        if not self.pairs:
            return
        my_reasons, their_reasons = self._left_out(this, other), self._left_out(other, this)
        if my_reasons or their_reasons:
            self._pair_up(
                sorted(set(mine).difference(my_reasons)),
                sorted(set(theirs).difference(their_reasons)),
            )
            self.excused += (((i, None), why) for i, why in my_reasons.items())
            self.excused += (((None, j), why) for j, why in their_reasons.items())

    def _compared(self, side: Side, opposite: Side) -> list[int]:
        """All but the data. A print view has a bare head, so a meta element needs its like."""
        shared = {opposite.blocks[i].place.step for i in opposite.block_list.indexes_of(META)}
        needs_title = side.block_list.needs_title and opposite.block_list.needs_title
        if self._addresses.is_vouched and not needs_title:
            shared.discard(TITLE)
        return [
            index
            for index, block in enumerate(side.block_list.blocks)
            if block.datum is None and side.masks[index] is not None
            if block.kind != META or block.place.step in shared
        ]

    def _pair_up(self, mine: list[int], theirs: list[int]) -> None:
        this, other = self._this, self._other
        self.pairs, self.excused = [], []
        for a, b in hunks(list(map(this.mask_of, mine)), list(map(other.mask_of, theirs))):
            own, facing = mine[a.start : a.stop], theirs[b.start : b.stop]
            for pair in zip_longest(own, facing):
                why = self._reason_for(*pair)
                if why is None:
                    self.pairs.append(pair)
                elif why:
                    self.excused.append((pair, why))
        this.differing = [i for i, _ in self.pairs if i is not None]
        other.differing = [j for _, j in self.pairs if j is not None]

    def _reason_for(self, i: int | None, j: int | None) -> str | None:
        """Empty if the two values are equal, and None if they differ for no reason."""
        this, other = self._this, self._other
        if i is None or j is None or this.blocks[i].kind != other.blocks[j].kind:
            return None
        if this.masks[i] == other.masks[j]:
            return ""
        for why, applies in reasons.FACING:
            if applies(this, i, other, j, self._addresses):
                return why
        return None

    def _left_out(self, side: Side, opposite: Side) -> dict[int, str]:
        found: dict[int, str] = {}
        for why, find in reasons.LEFT_OUT:
            found |= dict.fromkeys(find(side, opposite, self._addresses), why)
        return {index: found[index] for index in sorted(found.keys() & side.differing)}
