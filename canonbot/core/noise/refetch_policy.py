"""Guessing, before any fetch, whether what differs between two pages could be noise.

The guess only decides where second fetches are spent. It never merges anything.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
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
    has_heading = diff.this.block_list.heading == diff.other.block_list.heading
    if not has_heading or diff.text_share() > _MAX_TEXT_SHARE:
        return RefetchPlan([], likely=False)
    differing = list(filter(None, chain.from_iterable(islice(diff.blocks(), _MAX_DIFFERENCES))))
    kinds = {block.kind for block in differing}
    places = {name for block in differing for name in (block.place.selector, block.place.step)}
    was_noisy = any(rule.place in places and not rule.is_narrow for rule in stored)
    # An advert drawn from a few may come up twice by chance, so it gets more tries than a word.
    is_rotating = was_noisy or len(kinds & {TEXT, LINK, MEDIA}) > 1
    tries = 3 if is_rotating else 1
    found = (_spots_at(diff, i, j, tries) for i, j in diff.pairs[:_MAX_DIFFERENCES])
    spots = sorted(dict.fromkeys(chain.from_iterable(found)), key=lambda spot: not spot.in_slot)
    return RefetchPlan(spots, is_rotating or SCRIPT in kinds or any(s.in_slot for s in spots))


def _spots_at(diff: PageDiff, i: int | None, j: int | None, tries: int) -> list[Spot]:
    """A value's slots if only those differ, and else the whole value. A price has none."""
    side, index = (diff.other, j) if i is None else (diff.this, i)
    assert index is not None
    a, b = diff.this.at(i), diff.other.at(j)
    slots = list(dict(changed_slots(a.value, b.value) or ())) if a and b else []
    is_maskable = slots and all(may_mask(side.block_list, side.blocks, index, s) for s in slots)
    if not is_maskable and diff.is_money(i, j):
        return []
    spots = [Spot(slot_rule(side.blocks, index, s).id, True, 1 + (s.form == TIME)) for s in slots]
    return spots or [Spot(_name(side.blocks, index), False, tries)]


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
