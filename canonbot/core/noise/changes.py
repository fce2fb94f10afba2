"""Reading two fetches of one URL for noise: the narrowest rules that would explain each change."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice

from msgspec import structs

from canonbot.core.compare.diffs import hunks
from canonbot.core.compare.echoes import Echoes
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import DATA, LINK, MEDIA, SCRIPT, TEXT
from canonbot.core.noise.evidence import Change, Shown
from canonbot.core.noise.lists import name_of_row, own_list
from canonbot.core.noise.parts import Part, Pieces, changed_parts, narrowed, only_a_token_changed
from canonbot.core.noise.rules import (
    ANYTHING,
    ORDER,
    NoiseRule,
    Occurrence,
    Places,
    column_rule,
    mask,
    may_mask,
    neighbours,
    renumbered,
    shuffled_data,
    slot_rule,
)
from canonbot.core.noise.slots import (
    TIME,
    WORDS,
    Slot,
    blank,
    changed_slots,
    changed_words,
    slots_of,
)

_MAX_STEADY_TEXT = 120  # in an element that still counts as all noise: its heading, its labels
_MAX_POSITIONS = 12
_MAX_RULES = 200
_MIN_TEXT_KEPT = 0.7
_TEXT_SLACK = 60
_VARIETY = 5  # more than "In stock", "Few left", "Sold out" and "Back soon"
_VARIETY_OF_A_LINK = 3  # an advert may be one of a few, but a button toggles between two
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")

_ChangedSlots = dict[Slot, tuple[Slot, list[Part | None]]]
"""For each slot of a new value: the old value's slot, and the parts of it that changed."""


def is_same_page(old: BlockList, new: BlockList) -> bool:
    """False for a reply that lost its heading or much of its text, as a rate-limit notice does."""
    kept = new.text_size + _TEXT_SLACK >= old.text_size * _MIN_TEXT_KEPT
    if not old.text_size:  # JSON, or a shell
        kept = len(new.with_scripts) >= len(old.with_scripts) * _MIN_TEXT_KEPT
    return kept and old.heading == new.heading


def changes_between(old: BlockList, new: BlockList, known: Iterable[NoiseRule]) -> list[Change]:
    """What changed that ``known`` does not explain and that a rule would be allowed to mask."""
    known = list(known)
    before, after = _Fetch(old, new, known), _Fetch(new, old, known)
    regions: list[tuple[str, str]] = []
    shuffles: list[Change] = []
    for spot in dict.fromkeys([*before.spots, *after.spots]):
        a, b = before.spots.get(spot, []), after.spots.get(spot, [])
        was, now = before.masked(a), after.masked(b)
        if was == now:
            continue
        if sorted(was) == sorted(now):
            shuffles.append(Change(NoiseRule(*spot, ORDER), before.shown(a), after.shown(b)))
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
            slots = _changed_slots(before.blocks[i], after.blocks[j])
            if not slots or before.label(i) != after.label(j):
                regions.append(spot)
                continue
            for slot, (old_slot, parts) in slots.items():
                after.changed_slots[j, slot] = parts
                after.earlier[j, slot] = (before.blocks[i].value, old_slot)
    before.spare_own_list(set(regions))
    after.spare_own_list(set(regions))
    wholes = (c for spot in dict.fromkeys(regions) for c in _region_changes(spot, before, after))
    changes = islice(chain(after.slot_changes(), shuffles, wholes), _MAX_RULES)
    return list({change.rule.id: change for change in changes}.values())


def _changed_slots(old: Block, new: Block) -> _ChangedSlots:
    """Empty if the whole value changed."""
    found = changed_slots(old.value, new.value)
    if found is not None:
        return {
            b: (a, [None])
            if b.form == TIME
            else (a, changed_parts(Pieces(old.value, a), Pieces(new.value, b)))
            for a, b in found
        }
    if new.place.in_link and new.kind == TEXT:
        return {}
    words = changed_words(old.value, new.value)
    slot = words or Slot(WORDS, "", "", 0, len(new.value))
    old_slot = slot._replace(end=slot.end + len(old.value) - len(new.value))
    was, now = Pieces(old.value, old_slot), Pieces(new.value, slot)
    if only_a_token_changed(was, now):
        return {slot: (old_slot, changed_parts(was, now))}
    return {words: (old_slot, [None])} if words else {}


class _Fetch:
    def __init__(self, block_list: BlockList, other: BlockList, known: list[NoiseRule]) -> None:
        self.block_list = block_list
        self.blocks = block_list.with_data_of(block_list.scripts_beside(other, (DATA, SCRIPT)))
        echoes = Echoes(block_list.url, block_list)
        masks = zip(self.blocks, mask(block_list, self.blocks, known), strict=True)
        # A new session id is no noise, or it would be learned once for each place that has a link.
        self.masks = [v if b.kind == TEXT else v and echoes.without_session(v) for b, v in masks]
        self._shuffled = shuffled_data(self.blocks, known)
        self.places = Places(self.blocks)
        self.spots: dict[tuple[str, str], list[int]] = {}
        for index, block in enumerate(self.blocks):
            self.spots.setdefault((block.kind, block.place.selector), []).append(index)
        self.changed: set[int] = set()
        self.changed_slots: dict[Occurrence, list[Part | None]] = {}
        self.earlier: dict[Occurrence, tuple[str, Slot]] = {}
        """For each changed slot: the value and the slot in the fetch before."""
        self._steady_before: list[int] = []

    def indexes_of(self, rule: NoiseRule) -> list[int]:
        return [index for index, _ in self.places.occurrences(rule)]

    def values(self, indexes: Iterable[int]) -> list[str]:
        return [self.blocks[index].value for index in indexes]

    def shown(self, indexes: Sequence[int]) -> Shown:
        """A lone notice is known by its words, so "2 left" and "3 left" are one value."""
        if len(indexes) == 1 and self.blocks[indexes[0]].kind not in (LINK, MEDIA):
            return (self.blocks[indexes[0]].value.translate(_WITHOUT_DIGITS),)
        return tuple(self.values(indexes))

    def spare_own_list(self, regions: set[tuple[str, str]]) -> None:
        """Forget the changes in the page's own list, so that no rule is proposed for them."""
        slots: dict[int, set[Slot]] = {}
        for index, slot in self.changed_slots:
            assert slot is not None
            slots.setdefault(index, set()).add(slot)
        whole = {index for spot in regions for index in self.spots.get(spot, ())} & self.changed
        own = own_list(self.block_list, self.blocks, whole | renumbered(self.blocks, slots))
        self.changed -= own
        self.changed_slots = {at: p for at, p in self.changed_slots.items() if at[0] not in own}

    def label(self, index: int) -> list[str]:
        """The words of a link. If they change with its target, the whole link counts as new."""
        link = self.blocks[index]
        inside = self.blocks[index : link.place.end] if link.kind == LINK else ()
        return [blank(b.value, slots_of(b.value)) for b in inside if b.kind == TEXT]

    def masked(self, indexes: Sequence[int]) -> list[str]:
        values = [value for value in (self.masks[i] for i in indexes) if value is not None]
        return sorted(values) if indexes and indexes[0] in self._shuffled else values

    def slot_changes(self) -> Iterator[Change]:
        changed = [(index, slot) for index, slot in islice(self.changed_slots, _MAX_RULES) if slot]
        columns = {(index, slot): column_rule(self.blocks, index, slot) for index, slot in changed}
        rows: dict[NoiseRule | None, list[str]] = defaultdict(list)
        for (index, _), column in columns.items():
            rows[column].append(name_of_row(self.blocks, index) if column else "")
        for (index, slot), column in columns.items():
            for part in self.changed_slots[index, slot]:
                noisy = narrowed(self.blocks[index].value, slot, part)
                if noisy is None or not may_mask(self.block_list, self.blocks, index, noisy):
                    continue
                if column and len(rows[column]) > 1 and not part:
                    for_all = structs.replace(column, most=sys.maxsize)
                    change = self._change(for_all, index, slot, noisy)
                    yield structs.replace(change, rows=tuple(rows[column]))
                if rule := self._counted_rule(index, slot, part):
                    yield self._change(rule, index, slot, noisy)

    def _counted_rule(self, index: int, slot: Slot, part: Part | None) -> NoiseRule | None:
        """For all the slots like this one if all changed; else for its position among them."""
        rule = structs.replace(slot_rule(self.blocks, index, slot), part=part)
        found = self.places.occurrences(rule)
        if all(part in self.changed_slots.get(occurrence, ()) for occurrence in found):
            return structs.replace(rule, most=_allowance(len(found)))
        if (index, slot) not in found:  # its words stand twice in the value
            return None
        return structs.replace(rule, position=(found.index((index, slot)), len(found)))

    def _change(self, rule: NoiseRule, index: int, slot: Slot, noisy: Slot) -> Change:
        old_value, old_slot = self.earlier[index, slot]
        was = narrowed(old_value, old_slot, rule.part) or old_slot
        old, new = old_value[was.start : was.end], self.blocks[index].value[noisy.start : noisy.end]
        if rule.is_narrow:
            return Change(rule, (old,), (new,))
        old, new = old.translate(_WITHOUT_DIGITS), new.translate(_WITHOUT_DIGITS)
        return Change(rule, (old,), (new,), _VARIETY)

    def holders_of(self, index: int) -> list[str]:
        """The named elements round a block that hold little but changes, the outermost first."""
        if not self._steady_before:
            steady = (
                len(block.value) if block.kind == TEXT and i not in self.changed else 0
                for i, block in enumerate(self.blocks)
            )
            self._steady_before = list(accumulate(steady, initial=0))
        holders = []
        for place in self.blocks[index].place.outward():
            steady_text = self._steady_before[place.end] - self._steady_before[place.start]
            if steady_text > _MAX_STEADY_TEXT or self.block_list.is_frame(place):
                break
            if place.named:
                holders.append(place.step)
        return holders[::-1]


def _region_changes(spot: tuple[str, str], before: _Fetch, after: _Fetch) -> Iterator[Change]:
    side = after if after.changed.intersection(after.spots.get(spot, ())) else before
    changed = [index for index in side.spots.get(spot, ()) if index in side.changed]
    changed = [i for i in changed if may_mask(side.block_list, side.blocks, i, None)]
    if not changed:
        return
    holders = side.holders_of(changed[0])
    if not holders:
        rule = NoiseRule(*spot, ANYTHING, beside=neighbours(side.blocks, side.spots[spot]))
        yield from _counted(rule, before, after, "")
    # A card is noise in "You may also like" and content in a listing, so an inner holder serves
    # only once it has changed inside two different outer ones.
    for holder in holders[:1] + holders[1:][-2:]:
        context = "" if holder == holders[0] else holders[0]
        yield from _counted(NoiseRule(*spot, ANYTHING, within=holder), before, after, context)


def _counted(rule: NoiseRule, before: _Fetch, after: _Fetch, context: str) -> Iterator[Change]:
    """The rule for all its occurrences if they rotate; else one for each position that changed."""
    a, b = before.indexes_of(rule), after.indexes_of(rule)
    first = after.blocks[b[0]] if b else None
    is_linked = first is not None and first.place.in_link
    if first and _one_text_moved(before.values(a), after.values(b), first):
        yield from _refutations(rule, len(b), context)
        return
    positions = [position for position, index in enumerate(b) if index in after.changed]
    all_changed = before.changed.issuperset(a) and after.changed.issuperset(b)
    # In a list of links drawn from a few, one may keep its place by chance.
    is_list = rule.within and len(b) > 2 and is_linked
    if all_changed or (is_list and len(positions) * 2 > len(b)):
        most = max(len(a), len(b))
        rule_for_all = structs.replace(rule, most=_allowance(most) if rule.within else most)
        variety = _VARIETY_OF_A_LINK if (len(a), len(b), is_linked) == (1, 1, True) else _VARIETY
        yield Change(rule_for_all, before.shown(a), after.shown(b), variety, context)
    if len(a) == len(b) > 1:
        for position in positions[:_MAX_POSITIONS]:
            one = structs.replace(rule, position=(position, len(b)))
            old, new = before.shown([a[position]]), after.shown([b[position]])
            yield Change(one, old, new, _VARIETY, context)


def _refutations(rule: NoiseRule, count: int, context: str) -> Iterator[Change]:
    for position in (None, *((number, count) for number in range(count)[:_MAX_POSITIONS])):
        refuted = structs.replace(rule, position=position)
        yield Change(refuted, (), (), _VARIETY, context, refutes=True)


def _one_text_moved(old: list[str], new: list[str], block: Block) -> bool:
    """Whether one changing text moved among steady ones, as an advert between paragraphs does.

    A rule for such a place would also hide the paragraphs, so it is refuted.
    """
    if block.kind != TEXT or block.place.in_link:
        return False
    steady = set(old) & set(new)
    gone, come = ([i for i, value in enumerate(side) if value not in steady] for side in (old, new))
    if len(old) != len(new) or len(gone) != 1 or len(come) != 1 or gone == come:
        return False
    slides = {*gone, *come} == {0, len(new) - 1}
    return not slides and [v for v in old if v in steady] == [v for v in new if v in steady]


def _allowance(seen: int) -> int:
    """A list that was seen with several entries may have a few more elsewhere."""
    return seen if seen == 1 else seen * 2
