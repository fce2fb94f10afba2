"""Guessing, before any fetch, whether what differs between two pages could be noise.

The guess only decides where second fetches are spent. It never merges anything.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import LINK, MEDIA, SCRIPT, TEXT
from canonbot.core.digests import short_digest
from canonbot.core.noise.rules import NoiseRule, may_mask, neighbours, slot_rule
from canonbot.core.noise.slots import TIME, advanced_by, changed_slots, slots_of

_MAX_DIFFERENCES = 40
_MAX_SPOTS = 2_000
_MAX_TEXT_SHARE = 0.7


class Spot(NamedTuple):
    """A place where pages may differ, named alike on every page of a template."""

    name: str
    in_slot: bool
    tries: int
    """How many fetches must find it unchanged before it is believed to be stable."""


class RefetchPlan(NamedTuple):
    spots: list[Spot]
    likely: bool


def plan_refetch(diff: PageDiff, stored: Sequence[NoiseRule] = ()) -> RefetchPlan:
    """``stored`` are the site's rules, of this run and earlier ones."""
    this, other = diff.this, diff.other
    if this.block_list.heading != other.block_list.heading or diff.text_share() > _MAX_TEXT_SHARE:
        return RefetchPlan([], likely=False)
    spots: dict[str, Spot] = {}
    wholes: list[str] = []
    for i, j in islice(diff.pairs, _MAX_DIFFERENCES):
        slots = None
        if i is not None and j is not None:
            slots = changed_slots(this.blocks[i].value, other.blocks[j].value)
        blocks, index = (other.blocks, j or 0) if i is None else (this.blocks, i)
        maskable = slots and all(may_mask(this.block_list, blocks, index, s) for s, _ in slots)
        if not maskable and diff.is_money(i, j):
            continue
        for slot, _ in slots or ():
            name = slot_rule(blocks, index, slot).id
            spots[name] = Spot(name, True, 2 if slot.form == TIME else 1)
        if not slots:
            wholes.append(_name(blocks, index))
    # An advert drawn from a few may come up twice by chance, so it gets more tries than a word.
    differing = [
        block for pair in islice(diff.blocks(), _MAX_DIFFERENCES) for block in pair if block
    ]
    kinds = {block.kind for block in differing}
    noisy_before = {rule.place for rule in stored if not rule.is_narrow}
    was_noisy = any(noisy_before & {b.place.selector, b.place.step} for b in differing)
    rotating = was_noisy or len(kinds & {TEXT, LINK, MEDIA}) > 1
    likely = bool(spots) or rotating or SCRIPT in kinds
    spots |= {name: Spot(name, False, 3 if rotating else 1) for name in wholes}
    return RefetchPlan(list(spots.values()), likely)


def spots_in(block_list: BlockList) -> set[str]:
    """The spots that an unchanged fetch shows to be stable. Not times: they may change later."""

    def names() -> Iterator[str]:
        blocks = block_list.with_scripts
        for index, block in enumerate(blocks):
            yield _name(blocks, index)
            slots = (slot for slot in slots_of(block.value) if slot.form != TIME)
            yield from (slot_rule(blocks, index, slot).id for slot in slots)

    return set(islice(names(), _MAX_SPOTS))


def _name(blocks: Sequence[Block], index: int) -> str:
    block = blocks[index]
    around = "" if block.place.named or block.datum else neighbours(blocks, [index])
    return short_digest(block.kind, block.place.selector, around)


def only_clocks_differ(diff: PageDiff, elapsed: float | None = None) -> bool:
    """Whether every difference is in a time; given ``elapsed``, one that moved just that far."""
    return all(is_clock(a, b, elapsed) for a, b in diff.blocks())


def is_clock(this: Block | None, other: Block | None, elapsed: float | None = None) -> bool:
    if this is None or other is None or this.place.in_heading:
        return False
    if elapsed is not None:
        return advanced_by(other.value, this.value, elapsed)
    slots = changed_slots(this.value, other.value)
    return bool(slots) and all(a.form == b.form == TIME for a, b in slots or ())
