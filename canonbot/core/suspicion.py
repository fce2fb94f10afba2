"""Guessing, before any fetch, whether what differs between two pages could be noise.

The guess only decides where second fetches are spent. It never merges anything.
"""

from itertools import islice
from typing import NamedTuple

from canonbot.core.blocks import Block
from canonbot.core.comparison import Contrast
from canonbot.core.digests import short_digest
from canonbot.core.elements import LINK, MEDIA, SCRIPT, TEXT
from canonbot.core.slots import TIME, advanced_by, changed_slots

_MAX_SPOTS = 12
_MAX_TEXT_SHARE = 0.7


class Suspicion(NamedTuple):
    spots: list[str]
    """Names for the differences, alike on every pair of pages that differ alike."""
    likely: bool
    tries: int
    """How often to measure before believing that it is stable."""


def suspect(contrast: Contrast) -> Suspicion:
    this, other = contrast.this.outline, contrast.other.outline
    if this.heading != other.heading or contrast.text_share() > _MAX_TEXT_SHARE:
        return Suspicion([], False, 0)
    spots: dict[str, None] = {}
    kinds: set[str] = set()
    in_slots = False
    for a, b in islice(contrast.blocks(but_money=True), _MAX_SPOTS * 4):
        block = a or b
        assert block is not None
        slots = changed_slots(a.value, b.value) if a and b else None
        context = [f"{slot.before}#{slot.after}" for slot, _ in slots or ()]
        spots[short_digest(block.kind, block.place.selector, *context)] = None
        if a and b:
            kinds.add(block.kind)
        in_slots |= bool(slots)
    # An advert drawn from a few may come up twice by chance, so it gets more tries than a number.
    rotating = len(kinds & {TEXT, LINK, MEDIA}) > 1
    likely = in_slots or rotating or SCRIPT in kinds
    return Suspicion(list(spots)[:_MAX_SPOTS], likely, 3 if rotating else 2 if kinds else 1)


def only_clocks_differ(contrast: Contrast, elapsed: float | None = None) -> bool:
    """Whether every difference is in a time; given ``elapsed``, one that moved just that far."""
    return all(a and b and _is_clock(a, b, elapsed) for a, b in contrast.blocks())


def _is_clock(this: Block, other: Block, elapsed: float | None) -> bool:
    if this.place.in_heading:
        return False
    if elapsed is not None:
        return advanced_by(other.value, this.value, elapsed)
    slots = changed_slots(this.value, other.value)
    return bool(slots) and all(a.form == b.form == TIME for a, b in slots or ())
