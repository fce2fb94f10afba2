"""Reading two fetches of one URL for noise: the narrowest rules that would explain each change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain, islice

from msgspec import structs

from canonbot.core.compare.echoes import Echoes
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import DATA, LINK, MEDIA, SCRIPT, TEXT
from canonbot.core.content.money import holds_money
from canonbot.core.noise.evidence import Change, Shown
from canonbot.core.noise.lists import Cards, Occurrence, own_list
from canonbot.core.noise.rules import (
    ANYTHING,
    ORDER,
    NoiseRule,
    Places,
    mask,
    may_mask,
    neighbours,
    shuffled,
    slot_rule,
)
from canonbot.core.noise.slots import Slot, changed_slots, changed_words
from canonbot.core.words import DIGITS, has_digit

_MAX_STEADY_TEXT = 120  # in an element that still counts as all noise: its heading, its labels
_MAX_POSITIONS = 12
_MAX_RULES = 200
_MIN_KEPT = 0.7
_TEXT_SLACK = 60
_VARIETY = 5  # more than "In stock", "Few left", "Sold out" and "Back soon"
_VARIETY_OF_A_LINK = 3  # an advert may be one of a few, but a button toggles between two
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")

_Spot = tuple[str, str]


def is_same_page(old: BlockList, new: BlockList) -> bool:
    """False for a reply that lost its heading or much of its text, as a rate-limit notice does."""
    kept = new.text_size + _TEXT_SLACK >= old.text_size * _MIN_KEPT
    if not old.text_size:  # JSON, or a shell
        kept = len(new.with_scripts) >= len(old.with_scripts) * _MIN_KEPT
    return kept and old.heading == new.heading


def places_that_differ(old: Sequence[Block], new: Sequence[Block]) -> set[tuple[_Spot, str]]:
    """Each with what differs there: a "value" or "money", and "words" if more than digits do."""
    before, after = _values_by_spot(old), _values_by_spot(new)
    places = set()
    for spot in before.keys() | after.keys():
        was, now = before[spot], after[spot]
        if was == now:  # as nearly all are, which spares reading their words
            continue
        places |= {(spot, "money" if holds_money(value) else "value") for value in was ^ now}
        if _words_of(was) != _words_of(now):
            places.add((spot, "words"))
    return places


def _values_by_spot(blocks: Sequence[Block]) -> dict[_Spot, set[str]]:
    values = defaultdict(set)
    for block in blocks:
        values[block.spot].add(block.value)
    return values


def _words_of(values: set[str]) -> set[str]:
    return {value.translate(_WITHOUT_DIGITS) for value in values}


def changes_between(old: BlockList, new: BlockList, known: Sequence[NoiseRule]) -> list[Change]:
    """What changed that ``known`` does not explain and that a rule would be allowed to mask."""
    before, after = _Fetch(old, new, known), _Fetch(new, old, known)
    replaced: list[_Spot] = []
    shuffles: list[Change] = []
    for spot in {**before.spots, **after.spots}:
        a, b = before.spots[spot], after.spots[spot]
        was, now = before.masked(spot), after.masked(spot)
        if sorted(was) != sorted(now):
            if not _note_changes(before, a, after, b):
                replaced.append(spot)
        elif was != now and spot not in after.shuffled:
            shuffles.append(Change(NoiseRule(*spot, ORDER), before.shown(a), after.shown(b)))
    before.spare_own_list(replaced)
    after.spare_own_list(replaced)
    wholes = (change for spot in replaced for change in _whole_changes(spot, before, after))
    changes = islice(chain(after.slot_changes(), shuffles, wholes), _MAX_RULES)
    return list({change.rule.id: change for change in changes}.values())


def _note_changes(before: "_Fetch", a: list[int], after: "_Fetch", b: list[int]) -> bool:
    """Note which blocks at one place changed. Return whether only slots in them did."""
    if len(a) != len(b):
        before.note_all_but(a, set(after.values(b)))
        after.note_all_but(b, set(before.values(a)))
        return False
    only_slots = True
    for i, j in zip(a, b, strict=True):
        if before.masks[i] != after.masks[j]:
            before.changed.add(i)
            after.changed.add(j)
            is_relabelled = before.label(i) != after.label(j)
            slots = [] if is_relabelled else _changed_slots(before.blocks[i], after.blocks[j])
            for old, new in slots:
                after.earlier[j, new] = old.text_in(before.blocks[i].plain)
            only_slots &= bool(slots)
    return only_slots


def _changed_slots(old: Block, new: Block) -> list[tuple[Slot, Slot]]:
    """Empty if the whole value changed. The words of a link change together, or not at all."""
    found = changed_slots(old.plain, new.plain)
    if found or (new.place.in_link and new.kind == TEXT):
        return found
    was, now = changed_words(new.plain, old.plain), changed_words(old.plain, new.plain)
    return list(zip(was, now, strict=False))


class _Fetch:
    def __init__(self, page: BlockList, other: BlockList, known: Sequence[NoiseRule]) -> None:
        self.page = page
        self.blocks = page.with_data_of(page.scripts_beside(other, (DATA, SCRIPT)))
        # A new session id is no noise, or it would be learned once for each place that has a link.
        without_session = Echoes(page).without_session
        self.masks = [value and without_session(value) for value in mask(page, self.blocks, known)]
        self.shuffled = shuffled(self.blocks, known)
        self.spots: dict[_Spot, list[int]] = defaultdict(list)
        for index, block in enumerate(self.blocks):
            self.spots[block.spot].append(index)
        self.changed: set[int] = set()
        self.earlier: dict[Occurrence, str] = {}
        """For each slot that changed: what it held in the fetch before."""

    @cached_property
    def places(self) -> Places:
        return Places(self.blocks)

    def indexes_of(self, rule: NoiseRule) -> list[int]:
        return [index for index, _ in self.places.occurrences(rule)]

    def values(self, indexes: Iterable[int]) -> list[str]:
        return [self.blocks[index].value for index in indexes]

    def masked(self, spot: _Spot) -> list[str]:
        return [value for i in self.spots[spot] if (value := self.masks[i]) is not None]

    def shown(self, indexes: Sequence[int]) -> Shown:
        """A lone notice is known by its words, so "2 left" and "3 left" are one value."""
        if len(indexes) == 1 and self.blocks[indexes[0]].kind not in (LINK, MEDIA):
            return (self.blocks[indexes[0]].value.translate(_WITHOUT_DIGITS),)
        return tuple(self.values(indexes))

    def label(self, index: int) -> list[str]:
        """The words of a link. If they change with its target, the whole link counts as new."""
        link = self.blocks[index]
        inside = self.blocks[index : link.place.end] if link.kind == LINK else ()
        return [block.value.translate(_WITHOUT_DIGITS) for block in inside if block.kind == TEXT]

    def note_all_but(self, indexes: list[int], steady: set[str]) -> None:
        self.changed.update(i for i in indexes if self.blocks[i].value not in steady)

    def changed_at(self, spot: _Spot) -> list[int]:
        return sorted(self.changed.intersection(self.spots[spot]))

    def amounts_at(self, spot: _Spot) -> set[str]:
        """The digits of each changed block that names money and is on no card."""
        loose = set(self.changed_at(spot)) - self._on_cards
        money = (self.blocks[i].value for i in loose if self.page.is_money(i, self.blocks[i]))
        return set(map(_digits_of, money))

    def spare_own_list(self, replaced: list[_Spot]) -> None:
        """Forget the changes in the page's own list, so that no rule is proposed for them."""
        whole = ((index, None) for spot in replaced for index in self.changed_at(spot))
        self.changed -= own_list(self.page, self.blocks, [*whole, *self.earlier])

    def may_learn(self, index: int, slot: Slot | None) -> bool:
        """Money may be noise if it has changed together with the link and the name of its card."""
        return may_mask(self.page, self.blocks, index, slot) or index in self._on_cards

    def is_linked(self, index: int) -> bool:
        """Whether the block stands in a link, or on a card that has changed with its link."""
        return self.blocks[index].place.in_link or index in self._on_cards

    @cached_property
    def _on_cards(self) -> set[int]:
        in_part = {index for index, _ in self.earlier}
        hidden = {index for index, value in enumerate(self.masks) if value is None}
        return Cards(self.page, hidden | (self.changed - in_part)).indexes()

    def variety_at(self, index: int, in_content: int = _VARIETY) -> int:
        """Outside ``main``, a sidebar would be left out unseen, so two changes will do."""
        return 0 if self.page.is_outside_main(self.blocks[index]) else in_content

    def slot_changes(self) -> Iterator[Change]:
        for (index, slot), old in islice(self.earlier.items(), _MAX_RULES):
            assert slot is not None
            is_allowed = index in self.changed and self.may_learn(index, slot)
            if is_allowed and (rule := self._counted_rule(index, slot)):
                new = slot.text_in(self.blocks[index].plain)
                # Letters alone may be a notice that flips, as "BACKORDERED" and "UNAVAILABLE" do.
                if rule.is_narrow and has_digit(old + new):
                    yield Change(rule, (old,), (new,))
                else:
                    old, new = old.translate(_WITHOUT_DIGITS), new.translate(_WITHOUT_DIGITS)
                    yield Change(rule, (old,), (new,), self.variety_at(index))

    def _counted_rule(self, index: int, slot: Slot) -> NoiseRule | None:
        """For all the slots like this one if all changed; else for its position among them."""
        rule = slot_rule(self.blocks, index, slot)
        found = self.places.occurrences(rule)
        if (index, slot) not in found:  # its words stand twice in the value
            return None
        if self.earlier.keys() >= set(found):
            return structs.replace(rule, most=_allowance(len(found)))
        return structs.replace(rule, position=(found.index((index, slot)), len(found)))

    @cached_property
    def _steady_text_before(self) -> list[int]:
        sizes = (
            len(block.value) if block.kind == TEXT and index not in self.changed else 0
            for index, block in enumerate(self.blocks)
        )
        return list(accumulate(sizes, initial=0))

    def holders_of(self, index: int) -> list[str]:
        """The named elements round a block that hold little but changes, the outermost first."""
        holders, before = [], self._steady_text_before
        for place in self.blocks[index].place.outward():
            if before[place.end] - before[place.start] > _MAX_STEADY_TEXT or self.page.is_frame(
                place
            ):
                break
            if place.named:
                holders.append(place.step)
        return holders[::-1]


def _whole_changes(spot: _Spot, before: _Fetch, after: _Fetch) -> Iterator[Change]:
    side = after if after.changed_at(spot) else before
    changed = [i for i in side.changed_at(spot) if side.may_learn(i, None)]
    # A banner's amount goes with its words. One that stays through new words is the page's own.
    if not changed or before.amounts_at(spot) & after.amounts_at(spot):
        return
    holders = side.holders_of(changed[0])
    rule = partial(NoiseRule, *spot, ANYTHING, template=side.page.template)
    if not holders:
        beside = neighbours(side.blocks, side.spots[spot])
        yield from _counted(rule(beside=beside), before, after, "")
        return
    yield from _counted(rule(within=holders[0]), before, after, "")
    # A card is noise in "You may also like" and content in a listing, so an inner holder serves
    # only once it has changed inside two different outer ones.
    for holder in holders[1:][-2:]:
        yield from _counted(rule(within=holder), before, after, holders[0])


def _counted(rule: NoiseRule, before: _Fetch, after: _Fetch, context: str) -> Iterator[Change]:
    """The rule for all its occurrences if they rotate, and one for each position that changed."""
    a, b = before.indexes_of(rule), after.indexes_of(rule)
    is_linked = any(map(after.is_linked, b[:1]))
    # A rule for the place of an advert that moves among paragraphs would hide the paragraphs too.
    refutes = not is_linked and _has_one_moved(before.values(a), after.values(b))
    positions = [at for at, index in enumerate(b) if refutes or index in after.changed]
    all_changed = before.changed.issuperset(a) and len(positions) == len(b)
    # In a list of links drawn from a few, one may keep its place by chance.
    most_changed = is_linked and rule.within and len(positions) > max(1, len(b) / 2)
    if all_changed or most_changed or refutes:
        most = max(len(a), len(b))
        rule_for_all = structs.replace(rule, most=_allowance(most) if rule.within else most)
        variety = _VARIETY_OF_A_LINK if is_linked else _VARIETY
        variety = after.variety_at(b[0], variety) if b else variety
        yield Change(rule_for_all, before.shown(a), after.shown(b), variety, context, refutes)
    if len(a) == len(b) > 1:
        for position in positions[:_MAX_POSITIONS]:
            one = structs.replace(rule, position=(position, len(b)))
            old, new = before.shown([a[position]]), after.shown([b[position]])
            yield Change(one, old, new, after.variety_at(b[position]), context, refutes)


def _digits_of(value: str) -> str:
    return "".join(DIGITS.findall(value))


def _has_one_moved(old: list[str], new: list[str]) -> bool:
    """Whether one value changed and took another place, while the others kept their order.

    >>> _has_one_moved(["ad 1", "Red", "Wool"], ["Red", "ad 2", "Wool"])
    True
    """
    gone, come = set(old) - set(new), set(new) - set(old)
    if (len(gone), len(come)) != (1, 1):
        return False
    i, j = old.index(gone.pop()), new.index(come.pop())
    has_slid = {i, j} == {0, len(new) - 1}  # as a list of the latest entries does
    return i != j and not has_slid and old[:i] + old[i + 1 :] == new[:j] + new[j + 1 :]


def _allowance(seen: int) -> int:
    """A list that was seen with several entries may have a few more elsewhere."""
    return seen if seen == 1 else seen * 2
