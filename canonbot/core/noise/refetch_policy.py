"""Guessing, before any fetch, whether what differs between two pages could be noise.

The guess only decides where second fetches are spent. It never merges anything.
"""

from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import LINK, MEDIA, SCRIPT, TEXT
from canonbot.core.digests import short_digest
from canonbot.core.noise.rules import NoiseRule, may_mask, neighbours, slot_rule
from canonbot.core.noise.slots import TIME, Slot, advanced_by, are_two_times, changed_slots

_MAX_DIFFERENCES = 40
_MAX_TEXT_SHARE = 0.7


class Spot(NamedTuple):
    """A place where pages may differ."""

    in_slot: bool
    tries: int
    """How many fetches must find it unchanged before it is believed to be stable."""


class RefetchPlan(NamedTuple):
    spots: dict[str, Spot]
    """By names that are alike on every page of a template."""
    likely: bool


def was_noisy(diff: PageDiff, stored: Sequence[NoiseRule]) -> bool:
    """Whether the pages differ at a place where this run or an earlier one has seen text rotate."""
    places = {block.place.selector for block in _differing(diff)}
    return any(rule.place in places and not rule.is_narrow for rule in stored)


def _differing(diff: PageDiff) -> list[Block]:
    return list(filter(None, chain.from_iterable(islice(diff.blocks(), _MAX_DIFFERENCES))))


def plan_refetch(diff: PageDiff, is_known: bool = False) -> RefetchPlan:
    """``is_known`` if the pages differ where the site ``was_noisy``."""
    if not diff.has_one_heading or diff.text_share() > _MAX_TEXT_SHARE:
        return RefetchPlan({}, likely=False)
    differing = _differing(diff)
    kinds = {block.kind for block in differing}
    # An advert drawn from a few may come up twice by chance, so it gets more tries than a word.
    is_aside = all(map(diff.this.block_list.is_outside_main, differing))
    is_rotating = is_known or is_aside or len(kinds & {TEXT, LINK, MEDIA}) > 1
    tries = 3 if is_rotating else 1
    spots: dict[str, Spot] = {}
    for i, j in diff.pairs[:_MAX_DIFFERENCES]:
        spots |= _spots_at(diff, i, j, tries)
    return RefetchPlan(
        spots, is_rotating or SCRIPT in kinds or any(s.in_slot for s in spots.values())
    )


def _spots_at(diff: PageDiff, i: int | None, j: int | None, tries: int) -> dict[str, Spot]:
    """A value's slots if only those differ, and else the whole value. A price has none."""
    side, index = (diff.other, j) if i is None else (diff.this, i)
    assert index is not None
    page, a, b = side.block_list, diff.this.at(i), diff.other.at(j)
    slots = dict(changed_slots(a.plain, b.plain)) if a and b else {}
    if slots and all(may_mask(page, side.blocks, index, slot) for slot in slots):
        return {
            name_of_slot(page, side.blocks, index, slot): Spot(True, 2 if slot.form == TIME else 1)
            for slot in slots
        }
    is_a_price = diff.is_money(i, j) and not page.is_outside_main(side.blocks[index])
    name = name_of_spot(page, side.blocks, index)
    return {} if is_a_price else {name: Spot(False, tries)}


def name_of_spot(page: BlockList, blocks: Sequence[Block], index: int) -> str:
    """Cards that are steady in a listing may rotate below a product, so the template counts."""
    block = blocks[index]
    beside = "" if block.place.named else neighbours(blocks, [index])
    return short_digest(page.template, *block.spot, beside)


def name_of_slot(page: BlockList, blocks: Sequence[Block], index: int, slot: Slot) -> str:
    return short_digest(page.template, slot_rule(blocks, index, slot).id)


def only_clocks_differ(diff: PageDiff, elapsed: float | None = None) -> bool:
    """Whether every difference is in a time; given ``elapsed``, one that moved just that far."""
    return all(is_clock(a, b, elapsed) for a, b in diff.blocks())


def is_clock(this: Block | None, other: Block | None, elapsed: float | None = None) -> bool:
    if this is None or other is None or this.place.in_heading:
        return False
    if elapsed is None:
        return are_two_times(other.value, this.value)
    return advanced_by(other.value, this.value, elapsed)
