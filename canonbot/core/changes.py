"""Reading two fetches of one URL for noise: the narrowest rules that would explain each change."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice

from msgspec import Struct, structs

from canonbot.core.blocks import Block, Outline
from canonbot.core.diffs import hunks
from canonbot.core.elements import TEXT
from canonbot.core.noise import (
    ANYTHING,
    NoiseRule,
    Occurrence,
    Places,
    mask,
    may_mask,
    neighbours,
    slot_rule,
)
from canonbot.core.slots import TIME, changed_slots

_MAX_STEADY_TEXT = 120  # in an element that still counts as all noise: its heading, its labels
_MAX_POSITIONS = 12
_MAX_RULES = 200
_MIN_TEXT_KEPT = 0.7
_TEXT_SLACK = 60


class Change(Struct, frozen=True):
    rule: NoiseRule
    old: str
    new: str


class Witnesses(Struct):
    """What has been seen of one rule. A product sells out once; noise keeps changing."""

    urls: list[str] = []
    outcomes: list[str] = []
    repeated: bool = False
    """One URL changed here from one fetch to the next, and then again."""
    most: int = 0

    def add(self, url: str, change: Change, repeated: bool) -> None:
        self.urls = list(dict.fromkeys([*self.urls, url]))[:2]
        self.outcomes = list(dict.fromkeys([*self.outcomes, change.new[:200]]))[:2]
        self.repeated |= repeated
        self.most = max(self.most, change.rule.most)

    def confirm(self, rule: NoiseRule, can_fetch: bool) -> bool:
        """An archive may hold no third capture; there the two URLs must not change alike."""
        keeps_changing = self.repeated or rule.form == TIME
        return len(self.urls) == 2 and (
            keeps_changing or (not can_fetch and len(self.outcomes) > 1)
        )


def is_same_page(old: Outline, new: Outline) -> bool:
    """False for a reply that lost its heading or much of its text, as a rate-limit notice does."""
    kept = new.text_size + _TEXT_SLACK >= old.text_size * _MIN_TEXT_KEPT
    return kept and old.heading == new.heading


def changes_between(old: Outline, new: Outline, known: Iterable[NoiseRule]) -> list[Change]:
    """What changed that ``known`` does not explain and that a rule would be allowed to mask."""
    known = list(known)
    with_scripts = old.code != new.code
    before, after = _Side(old, with_scripts, known), _Side(new, with_scripts, known)
    regions: list[tuple[str, str]] = []
    for spot in dict.fromkeys([*before.spots, *after.spots]):
        a, b = before.spots.get(spot, []), after.spots.get(spot, [])
        if before.masked(a) == after.masked(b):
            continue
        if len(a) != len(b):
            for gone, come in hunks(before.values(a), after.values(b)):
                before.changed.update(a[gone.start : gone.stop])
                after.changed.update(b[come.start : come.stop])
            regions.append(spot)
            continue
        for i, j in zip(a, b, strict=True):
            if before.masks[i] == after.masks[j]:
                continue
            before.changed.add(i)
            after.changed.add(j)
            found = changed_slots(before.blocks[i].value, after.blocks[j].value)
            if found is None:
                regions.append(spot)
                continue
            for _, slot in found:
                after.changed_slots[j, slot] = before.blocks[i].value
    wholes = (c for spot in dict.fromkeys(regions) for c in _region_changes(spot, before, after))
    found_ids = {
        change.rule.id: change for change in islice(chain(after.slot_changes(), wholes), _MAX_RULES)
    }
    return list(found_ids.values())


class _Side:
    def __init__(self, outline: Outline, with_scripts: bool, known: list[NoiseRule]) -> None:
        self.outline = outline
        self.blocks: Sequence[Block] = outline.with_scripts if with_scripts else outline.blocks
        self.masks = mask(outline, self.blocks, known)
        self.places = Places(self.blocks)
        self.spots: dict[tuple[str, str], list[int]] = {}
        for index, block in enumerate(self.blocks):
            self.spots.setdefault((block.kind, block.place.selector), []).append(index)
        self.changed: set[int] = set()
        self.changed_slots: dict[Occurrence, str] = {}
        self._steady_before: list[int] = []

    def values(self, indexes: Iterable[int]) -> list[str]:
        return [self.blocks[index].value for index in indexes]

    def masked(self, indexes: Iterable[int]) -> list[str]:
        return [value for index in indexes if (value := self.masks[index]) is not None]

    def slot_changes(self) -> Iterator[Change]:
        occurrences: dict[NoiseRule, list[Occurrence]] = {}
        for (index, slot), old in islice(self.changed_slots.items(), _MAX_RULES):
            block = self.blocks[index]
            if slot is None or not may_mask(self.outline, block, index, slot):
                continue
            rule = slot_rule(self.blocks, index, slot)
            if rule not in occurrences:
                occurrences[rule] = self.places.occurrences(rule)
            found = occurrences[rule]
            if all(occurrence in self.changed_slots for occurrence in found):
                rule = structs.replace(rule, most=_allowance(len(found)))
            else:
                rule = structs.replace(rule, position=(found.index((index, slot)), len(found)))
            yield Change(rule, old, block.value)

    def holder_of(self, index: int) -> str:
        """The outermost named element round a block that holds little but changes."""
        if not self._steady_before:
            steady = (
                len(block.value) if block.kind == TEXT and i not in self.changed else 0
                for i, block in enumerate(self.blocks)
            )
            self._steady_before = list(accumulate(steady, initial=0))
        holder = ""
        for place in self.blocks[index].place.outward():
            steady_text = self._steady_before[place.end] - self._steady_before[place.start]
            if steady_text > _MAX_STEADY_TEXT or self.outline.is_frame(place):
                break
            if place.named:
                holder = place.step
        return holder


def _region_changes(spot: tuple[str, str], before: _Side, after: _Side) -> Iterator[Change]:
    side = after if after.changed.intersection(after.spots.get(spot, ())) else before
    changed = [index for index in side.spots.get(spot, ()) if index in side.changed]
    changed = [i for i in changed if may_mask(side.outline, side.blocks[i], i, None)]
    if not changed:
        return
    within = side.holder_of(changed[0])
    beside = "" if within else neighbours(side.blocks, side.spots[spot])
    rule = NoiseRule(*spot, ANYTHING, within=within, beside=beside)
    a = [index for index, _ in before.places.occurrences(rule)]
    b = [index for index, _ in after.places.occurrences(rule)]
    old, new = " ".join(before.values(a[:3])), " ".join(after.values(b[:3]))
    if before.changed.issuperset(a) and after.changed.issuperset(b):
        most = max(len(a), len(b))
        yield Change(structs.replace(rule, most=_allowance(most) if within else most), old, new)
    if len(a) == len(b) > 1:
        positions = [position for position, index in enumerate(b) if index in after.changed]
        for position in positions[:_MAX_POSITIONS]:
            old, new = before.blocks[a[position]].value, after.blocks[b[position]].value
            yield Change(structs.replace(rule, position=(position, len(b))), old, new)


def _allowance(seen: int) -> int:
    """A list that was seen with several entries may have a few more elsewhere."""
    return seen if seen == 1 else seen * 2
