"""Noise: the parts of a site's pages that change between fetches, and how they are masked.

A rule is as narrow as what was seen. The page's heading, its own amounts of money and the rows of
its own list are never masked.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import chain, filterfalse, islice

from msgspec import Struct, structs

from canonbot.core.content.blocks import Block, BlockList, stands_for_money
from canonbot.core.content.elements import MEDIA, SCRIPT, TEXT
from canonbot.core.content.money import is_currency, is_money_at, names_a_price
from canonbot.core.data.datum import is_generated
from canonbot.core.digests import short_digest
from canonbot.core.noise.lists import Cards, Occurrence, own_list
from canonbot.core.noise.slots import (
    NUMBER,
    TIME,
    TOKEN,
    WORDS,
    Slot,
    blank,
    figures_of,
    tokens_of,
    words_between,
)
from canonbot.core.tokens import is_long_token

ANYTHING = "anything"
ORDER = "order"

_MAX_MASKED_SHARE = 0.75
_MAX_LABEL = 30
_MAX_NESTING = 30
_LONGER_THAN_A_WORD = 10


class NoiseRule(Struct, frozen=True):
    kind: str
    place: str
    form: str
    """That of a slot; or ``anything`` or ``order``, for whole blocks."""
    before: str = ""
    after: str = ""
    """The words round a slot."""
    within: str = ""
    """For whole blocks: the named element that holds little but noise."""
    beside: str = ""
    """Where neither words nor a name single the noise out: its neighbours."""
    position: tuple[int, int] | None = None
    """(i, n): only the i-th occurrence, and only on a page that has n."""
    most: int = 0
    """It masks nothing on a page with more occurrences than this. For an order, it is 0."""
    is_proven: bool = False
    """For a rule that is not narrow: a run saw it take many values. Old states lack that proof."""
    length: int = 0
    """Of a token."""
    template: str = ""
    """A list rotates only on pages of this template, until a second one has shown the same."""

    @property
    def id(self) -> str:
        """Stored, so its spelling is fixed. It leaves out the count, the proof and the template."""
        words = (self.before, self.after, self.within, self.beside, str(self.position))
        return short_digest(self.kind, self.place, self.form + "#" * self.length, *words)

    @property
    def is_narrow(self) -> bool:
        """Whether it masks only a number, a time or a long token. Only such outlast their run."""
        return self.form in (NUMBER, TIME) or self.length >= _LONGER_THAN_A_WORD

    @property
    def hides_a_list(self) -> bool:
        return self.form == ANYTHING and self.most != 1

    def holds_on(self, page: BlockList) -> bool:
        return not self.hides_a_list or self.template in ("", page.template)

    def __str__(self) -> str:
        what = {
            ANYTHING: f"any {self.kind}",
            ORDER: f"the order of each {self.kind}",
            TOKEN: f'"{self.before} #"'.replace('" #', '"#'),
        }.get(self.form, f'"{self.before}#{self.after}"')
        inside = f" in {self.within}" if self.within not in self.place else ""
        which = f" (number {self.position[0] + 1} of {self.position[1]})" if self.position else ""
        return f"{what} at {self.place}{inside}{which}"


def slot_rule(blocks: Sequence[Block], index: int, slot: Slot) -> NoiseRule:
    """The rule for one slot, before its occurrences are counted."""
    block = blocks[index]
    place = block.place.step if slot.worded and block.kind == TEXT else block.place.selector
    has_unit = slot.worded or is_currency(slot.before + slot.after)
    is_bare = slot.form == NUMBER and not has_unit and not block.place.named
    beside = _label(blocks[max(0, index - 1)]) if is_bare else ""
    return NoiseRule(
        block.kind, place, slot.form, slot.before, slot.after, beside=beside, length=slot.length
    )


def _label(block: Block) -> str:
    """What introduces a bare number: "Views" in the cell before it, or else that place."""
    is_label = block.kind == TEXT and len(block.value) <= _MAX_LABEL and not block.place.in_heading
    return blank(block.value, figures_of(block.value)) if is_label else block.place.selector


def neighbours(blocks: Sequence[Block], indexes: Sequence[int]) -> str:
    """The places before and after some blocks.

    A generated key may be another on each page, so it is passed over. Data below one needs no
    neighbours: the key singles it out.
    """
    if _is_below_a_generated_key(blocks[indexes[0]]):
        return ""
    found: list[Block] = []
    for outward in (range(indexes[0] - 1, -1, -1), range(indexes[-1] + 1, len(blocks))):
        found += islice(filterfalse(_is_below_a_generated_key, (blocks[i] for i in outward)), 1)
    return " ... ".join(block.place.selector for block in found if block.kind != SCRIPT)


def _is_below_a_generated_key(block: Block) -> bool:
    return block.datum is not None and any(map(is_generated, block.datum.keys))


class Places:
    """A page's blocks, indexed for finding where rules apply."""

    def __init__(self, blocks: Sequence[Block], only: Container[str] | None = None) -> None:
        """With ``only``, it serves just the rules for those places."""
        self.blocks = blocks
        self._at: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._found: dict[NoiseRule, list[Occurrence]] = {}
        for index, block in enumerate(blocks):
            step, selector = block.place.step, block.place.selector
            if only is None or step in only or selector in only:
                for place in {step, selector}:
                    self._at[block.kind, place].append(index)

    def occurrences(self, rule: NoiseRule) -> list[Occurrence]:
        """Everything that the rule describes, whatever its position and count."""
        general = structs.replace(rule, position=None, most=0, is_proven=False)
        if general not in self._found:
            self._found[general] = self._find(general)
        return self._found[general]

    def _find(self, rule: NoiseRule) -> list[Occurrence]:
        indexes = self._at[rule.kind, rule.place]
        if rule.form not in (ANYTHING, ORDER):
            return [(index, slot) for index in indexes for slot in self._slots_at(index, rule)]
        indexes = [index for index in indexes if _is_at(self.blocks[index], rule)]
        needs_neighbours = rule.form == ANYTHING and not rule.within
        if needs_neighbours and indexes and neighbours(self.blocks, indexes) != rule.beside:
            return []
        return [(index, None) for index in indexes]

    def _slots_at(self, index: int, rule: NoiseRule) -> list[Slot]:
        value = self.blocks[index].plain
        if rule.form == WORDS:
            return words_between(value, rule.before, rule.after)
        if rule.before not in value or rule.after not in value:
            return []
        slots = tokens_of(value, rule.length) if rule.form == TOKEN else figures_of(value)
        return [slot for slot in slots if slot_rule(self.blocks, index, slot) == rule]

    def masked_by(self, rule: NoiseRule) -> list[Occurrence]:
        found = self.occurrences(rule)
        if rule.position:
            index, count = rule.position
            return [found[index]] if len(found) == count else []
        return found if len(found) <= rule.most else []


def _is_at(block: Block, rule: NoiseRule) -> bool:
    steps = (place.step for place in islice(block.place.outward(), _MAX_NESTING))
    return block.place.selector == rule.place and (not rule.within or rule.within in steps)


def mask(page: BlockList, blocks: Sequence[Block], rules: Sequence[NoiseRule]) -> list[str | None]:
    """Each block's value with its noise blanked out; None for a block that is all noise."""
    values = [None if block.is_ignored else block.value for block in blocks]
    if not rules:
        return values
    rules = [rule for rule in rules if rule.holds_on(page)]
    places = Places(blocks, {rule.place for rule in rules})
    found: list[Occurrence] = []
    replaced: set[int] = set()
    spared: set[int] = set()
    slots: dict[int, list[Slot]] = defaultdict(list)
    for index, slot in chain.from_iterable(map(places.masked_by, rules)):
        if slot is None:
            replaced.add(index)
        if not may_mask(page, blocks, index, slot):
            spared.add(index)
            continue
        found.append((index, slot))
        if slot is not None:
            slots[index].append(slot)
    own = own_list(page, blocks, found)
    for index in slots.keys() - own:
        values[index] = values[index] and blank(blocks[index].plain, slots[index])
    for index in _hidden(page, replaced - own, spared - own):
        values[index] = None
    _sort_shuffled(values, blocks, rules)
    return values


def _hidden(page: BlockList, replaced: set[int], spared: set[int]) -> set[int]:
    """``spared`` is money that a rule describes. It is hidden only on a card.

    Rules that would hide most of the text were learned on another template, and are skipped.
    """
    if page.text_size_of(replaced - spared) > page.text_size * _MAX_MASKED_SHARE:
        return set()
    cards = Cards(page, replaced)
    return (replaced - spared).union(cards.labels(), spared & cards.indexes())


def _sort_shuffled(
    values: list[str | None], blocks: Sequence[Block], rules: Sequence[NoiseRule]
) -> None:
    """Not data, since that would mix up its records."""
    for indexes in shuffled(blocks, rules).values():
        kept = [i for i in indexes if values[i] is not None and blocks[i].datum is None]
        for index, value in zip(kept, sorted(str(values[i]) for i in kept), strict=True):
            values[index] = value


def shuffled(
    blocks: Sequence[Block], rules: Iterable[NoiseRule]
) -> dict[tuple[str, str], list[int]]:
    """The blocks at each place whose order is noise."""
    spots = {(rule.kind, rule.place) for rule in rules if rule.form == ORDER}
    return {spot: [i for i, block in enumerate(blocks) if block.spot == spot] for spot in spots}


def kinds_of(rules: Iterable[NoiseRule]) -> set[str]:
    return {rule.kind for rule in rules}


def may_mask(page: BlockList, blocks: Sequence[Block], index: int, slot: Slot | None) -> bool:
    block = blocks[index]
    if block.place.in_heading:
        return False
    if slot is None or slot.form == WORDS:
        # A banner may say "Free delivery over $50" in one fetch, and other words in the next.
        is_an_amount = page.is_money(index, block) and not page.is_outside_main(block)
        return not (block.is_title or is_an_amount)
    # A token may spell "4aed", and a file may be "scan1.25a.jpg". Neither is an amount.
    value = block.plain
    if block.kind == MEDIA or is_long_token(slot.text_in(value)):
        return True
    # "60 views" may stand anywhere in a box that is named for the price that it also holds.
    is_an_amount = (
        names_a_price(block.place.step) if slot.worded else stands_for_money(blocks, index)
    )
    return not is_money_at(value, slot.start, slot.end) and (slot.form == TIME or not is_an_amount)
