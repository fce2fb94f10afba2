"""Noise: the parts of a site's pages that change between fetches, and how they are masked.

A rule is as narrow as what was seen. The page's heading, its own amounts of money and the rows of
its own list are never masked.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse, islice
from string import punctuation

from msgspec import Struct, structs

from canonbot.core.content.blocks import TITLE, Block, BlockList, stands_for_money
from canonbot.core.content.elements import META, SCRIPT, TEXT
from canonbot.core.content.money import is_money_at, names_a_price
from canonbot.core.data.datum import is_generated
from canonbot.core.digests import short_digest
from canonbot.core.noise.cards import prices_of_cards
from canonbot.core.noise.lists import column_of, names_another_record, own_list
from canonbot.core.noise.parts import Part, narrowed
from canonbot.core.noise.slots import NUMBER, TIME, WORDS, Slot, blank, slots_of, words_between
from canonbot.core.tokens import is_long_token

ANYTHING = "anything"
ORDER = "order"

_MAX_MASKED_SHARE = 0.75
_MAX_LABEL = 30
_MAX_NESTING = 30

Occurrence = tuple[int, Slot | None]
"""The index of a block, and the slot in it unless the whole block is meant."""


class NoiseRule(Struct, frozen=True):
    kind: str
    place: str
    form: str
    """``time``, ``number`` or ``words`` for a slot; ``anything`` or ``order`` for whole blocks."""
    before: str = ""
    after: str = ""
    """The words round a slot."""
    within: str = ""
    """For whole blocks: the named element that holds little but noise. For a slot: its column."""
    beside: str = ""
    """Where neither words nor a name single the noise out: its neighbours."""
    position: tuple[int, int] | None = None
    """(i, n): only the i-th occurrence, and only on a page that has n."""
    most: int = 0
    """The rule does not apply to a page with more occurrences than this."""
    part: Part | None = None
    """Set if only a part of the slot was seen to change."""
    is_proven: bool = False
    """For a rule that is not narrow: a run saw it take many values. Old states lack that proof."""

    @property
    def id(self) -> str:
        """Stored, so its spelling is fixed. ``most`` and ``is_proven`` are no part of it."""
        words = (self.before, self.after, self.within, self.beside)
        part = (str(structs.astuple(self.part)),) if self.part else ()
        return short_digest(self.kind, self.place, self.form, *words, str(self.position), *part)

    @property
    def is_clock(self) -> bool:
        return self.form == TIME or (self.part is not None and self.part.is_time)

    @property
    def is_narrow(self) -> bool:
        """Whether it masks only a number, a time or a token. Only such a rule outlasts its run."""
        is_token = self.part is not None and (self.part.is_long or self.part.length > 0)
        return is_token or self.form in (NUMBER, TIME)

    @property
    def hides_a_list(self) -> bool:
        return self.form == ANYTHING and self.most != 1

    def __str__(self) -> str:
        quote = "'" if '"' in self.before + self.after else '"'
        slot = f"{quote}{self.before}#{self.after}{quote}"
        wholes = {ANYTHING: f"any {self.kind}", ORDER: f"the order of each {self.kind}"}
        what = wholes.get(self.form, f"part of {slot}" if self.part else slot)
        inside = f" in {self.within}" if self.within not in self.place else ""
        which = f" (number {self.position[0] + 1} of {self.position[1]})" if self.position else ""
        return f"{what} at {self.place}{inside}{which}"


def slot_rule(blocks: Sequence[Block], index: int, slot: Slot) -> NoiseRule:
    """The rule for one slot, before its occurrences are counted."""
    block = blocks[index]
    place = block.place.step if slot.worded and block.kind == TEXT else block.place.selector
    bare = slot.form == NUMBER and not slot.worded and slot.end - slot.start < 12
    beside = _label(blocks, index) if bare and not block.place.named else ""
    return NoiseRule(block.kind, place, slot.form, slot.before, slot.after, beside=beside)


def column_rule(blocks: Sequence[Block], index: int, slot: Slot) -> NoiseRule | None:
    """The rule for this slot in every row of a table or list; None if it stands in no row."""
    block = blocks[index]
    column = column_of(blocks, index) if block.kind == TEXT and slot.form != WORDS else ""
    rule = NoiseRule(block.kind, block.place.selector, slot.form, slot.before, slot.after, column)
    return rule if column else None


def _label(blocks: Sequence[Block], index: int) -> str:
    """What introduces a bare number: "Views" in the cell before it, or else that place."""
    if not index:
        return ""
    block = blocks[index - 1]
    is_label = block.kind == TEXT and len(block.value) <= _MAX_LABEL and not block.place.in_heading
    return blank(block.value, slots_of(block.value)) if is_label else block.place.selector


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
        self._at: dict[tuple[str, str], list[int]] = {}
        self._found: dict[NoiseRule, list[Occurrence]] = {}
        for index, block in enumerate(blocks):
            step, selector = block.place.step, block.place.selector
            if only is None or step in only or selector in only:
                for place in {step, selector}:
                    self._at.setdefault((block.kind, place), []).append(index)

    def occurrences(self, rule: NoiseRule) -> list[Occurrence]:
        """Everything that the rule describes, whatever its position, count and part."""
        general = structs.replace(rule, position=None, most=0, part=None)
        if general not in self._found:
            self._found[general] = self._find(general)
        return self._found[general]

    def _find(self, rule: NoiseRule) -> list[Occurrence]:
        blocks = self.blocks
        indexes = self._at.get((rule.kind, rule.place), [])
        if rule.form not in (ANYTHING, ORDER):
            return [(index, slot) for index in indexes for slot in self._slots_at(index, rule)]
        indexes = [i for i in indexes if blocks[i].place.selector == rule.place]
        if rule.within:
            indexes = [i for i in indexes if _is_within(blocks[i], rule.within)]
        elif rule.form == ANYTHING and indexes and neighbours(blocks, indexes) != rule.beside:
            return []
        return [(index, None) for index in indexes]

    def _slots_at(self, index: int, rule: NoiseRule) -> list[Slot]:
        value = self.blocks[index].value
        if rule.form == WORDS:
            return list(filter(None, [words_between(value, rule.before, rule.after)]))
        if rule.before not in value or rule.after not in value:
            return []
        rule_of = column_rule if rule.within else slot_rule
        return [slot for slot in slots_of(value) if rule_of(self.blocks, index, slot) == rule]

    def masked_by(self, rule: NoiseRule) -> list[Occurrence]:
        found = self.occurrences(rule)
        if rule.position:
            index, count = rule.position
            return [found[index]] if len(found) == count else []
        return found if len(found) <= rule.most else []


def _is_within(block: Block, step: str) -> bool:
    return any(place.step == step for place in islice(block.place.outward(), _MAX_NESTING))


def mask(
    block_list: BlockList, blocks: Sequence[Block], rules: Sequence[NoiseRule]
) -> list[str | None]:
    """Each block's value with its noise blanked out; None for a block that is all noise."""
    values = [None if block.is_ignored else block.value for block in blocks]
    if not rules:
        return values
    places = Places(blocks, {rule.place for rule in rules})
    whole: set[int] = set()
    slots: dict[int, list[Slot]] = {}
    for index, slot in _noise_in(block_list, places, rules):
        if slot is None:
            whole.add(index)
        else:
            slots.setdefault(index, []).append(slot)
    own = own_list(block_list, blocks, whole | renumbered(blocks, slots))
    for index in slots.keys() - own:
        values[index] = values[index] and blank(blocks[index].value, slots[index])
    for index in _hidden(block_list, blocks, whole - own):
        values[index] = None
    _sort_shuffled(values, places, rules)
    return values


def _noise_in(
    block_list: BlockList, places: Places, rules: Sequence[NoiseRule]
) -> Iterator[Occurrence]:
    blocks = places.blocks
    for rule in rules:
        for index, slot in () if rule.form == ORDER else places.masked_by(rule):
            noisy = slot and narrowed(blocks[index].value, slot, rule.part)
            lacks_the_part = slot is not None and noisy is None
            if not lacks_the_part and may_mask(block_list, blocks, index, noisy):
                yield index, noisy


def renumbered(blocks: Sequence[Block], slots: Mapping[int, Iterable[Slot]]) -> set[int]:
    """The blocks in which a changing slot names another record."""
    return {i for i in slots if any(names_another_record(blocks[i], slot) for slot in slots[i])}


def _hidden(block_list: BlockList, blocks: Sequence[Block], whole: set[int]) -> list[int]:
    """Rules that would hide most of the text were learned on another template, and are skipped."""
    size = sum(len(blocks[index].value) for index in whole if blocks[index].kind == TEXT)
    if size > block_list.text_size * _MAX_MASKED_SHARE:
        return []
    return [*whole, *prices_of_cards(block_list, whole)]


def _sort_shuffled(values: list[str | None], places: Places, rules: Sequence[NoiseRule]) -> None:
    for rule in (rule for rule in rules if rule.form == ORDER):
        found = (index for index, _ in places.occurrences(rule))
        shuffled = [i for i in found if values[i] is not None and places.blocks[i].datum is None]
        for index, value in zip(shuffled, sorted(str(values[i]) for i in shuffled), strict=True):
            values[index] = value


def shuffled_data(blocks: Sequence[Block], rules: Iterable[NoiseRule]) -> set[int]:
    """The data whose order is noise. ``mask`` does not sort it, which would mix up its records."""
    spots = {(rule.kind, rule.place) for rule in rules if rule.form == ORDER}
    data = ((index, block) for index, block in enumerate(blocks if spots else ()) if block.datum)
    return {index for index, block in data if (block.kind, block.place.selector) in spots}


def kinds_of(rules: Iterable[NoiseRule]) -> set[str]:
    return {rule.kind for rule in rules}


def may_mask(block_list: BlockList, blocks: Sequence[Block], index: int, slot: Slot | None) -> bool:
    block = blocks[index]
    if block.place.in_heading:
        return False
    if slot is None or slot.form == WORDS:
        is_title = (block.kind, block.place.step) == (META, TITLE)
        return not is_title and not block_list.is_money(index, block)
    # A token may spell "4aed", or follow "scan1." with two digits, and is still no amount.
    is_token = is_long_token(block.value[slot.start : slot.end].strip(punctuation))
    if not is_token and is_money_at(block.value, slot.start, slot.end):
        return False
    # "60 views" may stand anywhere in a box that is named for the price that it also holds.
    is_an_amount = (
        names_a_price(block.place.step) if slot.worded else stands_for_money(blocks, index)
    )
    return slot.form != NUMBER or not is_an_amount
