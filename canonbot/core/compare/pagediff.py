"""Comparing two pages exactly, after removing only what there is a reason to remove."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, starmap, zip_longest

from msgspec import Struct

from canonbot.core.compare.addresses import AddressPair
from canonbot.core.compare.datadiff import DataDiff
from canonbot.core.compare.diffs import focus
from canonbot.core.compare.echoes import Echoes
from canonbot.core.compare.markupdiff import MarkupDiff
from canonbot.core.compare.reasons import NEAR_SHARE, NOISE
from canonbot.core.compare.selecting import json_path_for, selector_for
from canonbot.core.compare.sides import Side
from canonbot.core.compare.ties import Tie
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import FIELD, LINK, SCRIPT, TEXT
from canonbot.core.data.datum import LINKED_DATA, MINOR, is_prose
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.urls import Address

SAME = "same"
NEAR = "near"
SUPERSET = "superset"
SUBSET = "subset"
DIFFERENT = "different"

_MAX_SHOWN = 8
_MAX_DATA_SHOWN = 40
_MAX_PATHS = 2
_NEAR_BLOCKS = 2
_LOCAL_SHARE = 0.5

Facing = tuple[Block | None, Block | None]
"""A block of this page and one of the other. Either may face nothing."""


class Difference(Struct, frozen=True):
    kind: str
    place: str
    this: str
    other: str
    why: str = ""
    """For one that was ignored: one of the four ``reasons``, or "your setting"."""


class Comparison(Struct, frozen=True, omit_defaults=True):
    """The evidence for a verdict, small enough to store."""

    url: str
    """The other page."""
    relation: str
    """How the other stands to this one: same, near, superset, subset or different."""
    differing: int = 0
    differences: tuple[Difference, ...] = ()
    ignored: tuple[Difference, ...] = ()
    selector: str = ""
    """A selector that holds every difference and nothing of another kind."""
    json_paths: tuple[str, ...] = ()
    """The few paths in JSON that hold every difference."""
    unverified: bool = False
    """The pages are kept apart, but what differs may be noise or bookkeeping."""


NOT_COMPARED = Comparison("", DIFFERENT)


class PageDiff:
    """Everything that differs between two pages."""

    def __init__(
        self,
        this: BlockList,
        other: BlockList,
        noise: Sequence[NoiseRule] = (),
        tie: Tie = Tie.NONE,
        excuse_scripts: bool = False,
        idle: Collection[str] = (),
    ) -> None:
        """With ``excuse_scripts``, data may differ by its route. ``idle`` names parameters."""
        mine, theirs = Echoes(this), Echoes(other)
        self.addresses = AddressPair(mine, theirs, tie, idle)
        if self.addresses.are_parts:
            # A list that is often updated looks like noise, yet is all that tells its pages apart.
            noise = [rule for rule in noise if not rule.hides_a_list]
        self.this, self.other = Side(mine, noise, other), Side(theirs, noise, this)
        self.this.declares, self.other.declares = tie is Tie.DECLARES, tie is Tie.DECLARED
        markup = MarkupDiff(self.this, self.other, self.addresses)
        self.pairs, self._excused = markup.pairs, markup.excused
        """Indexes of the blocks that differ, on this side and the other; None if one has none."""
        data = DataDiff(self.this, self.other, self.addresses, excuse_scripts)
        self.pairs += data.pairs
        self._excused += data.excused

    @property
    def same(self) -> bool:
        return not self.pairs

    def blocks(self) -> Iterator[Facing]:
        for i, j in self.pairs:
            yield self.this.at(i), self.other.at(j)

    def is_money(self, i: int | None, j: int | None) -> bool:
        return self.this.is_money(i) or self.other.is_money(j)

    @property
    def has_money(self) -> bool:
        return any(starmap(self.is_money, self.pairs))

    @property
    def has_one_heading(self) -> bool:
        return self.this.block_list.heading == self.other.block_list.heading

    def text_share(self) -> float:
        """How much of the two pages' text differs."""
        this, other = self.this, self.other
        size = this.block_list.text_size + other.block_list.text_size
        return (this.differing_text + other.differing_text) / max(1, size)

    def relation(self) -> str:
        this, other = self.this, self.other
        if self.same:
            return SAME
        if not this.block_list.text_size + other.block_list.text_size:
            values = max(len(this.blocks), len(other.blocks))
            return NEAR if len(self.pairs) <= max(1, values * NEAR_SHARE) else DIFFERENT
        mine, theirs = this.differing_text, other.differing_text
        if theirs and dict(self.pairs).keys() == {None}:
            return SUPERSET
        if self.text_share() <= NEAR_SHARE:
            return NEAR
        if not (mine and theirs):
            return SUBSET if mine else SUPERSET
        is_local = sum(map(_has_text, self.blocks())) <= _NEAR_BLOCKS and self.has_one_heading
        return NEAR if is_local and self.text_share() <= _LOCAL_SHARE else DIFFERENT

    @property
    def is_a_shorter_print(self) -> bool:
        """Whether this is the other page's print view, and adds only a title and some code."""
        this, other = self.this, self.other
        is_its_view = this.may_be_a_print_of(other) and other.is_printed_at(this)
        if not (is_its_view and self.has_one_heading):
            return False
        added = (block for block, _ in self.blocks() if block and not block.is_title)
        return all(block.kind == SCRIPT and not _is_telling(block) for block in added)

    def excused_as(self, why: str, url: str) -> Comparison:
        """The evidence for a merge, where one reason covers all that still differs."""
        ignored = (*_described(self.blocks(), why), *self._masked(), *self._with_reasons())
        return Comparison(url, SAME, ignored=ignored[:_MAX_SHOWN])

    def evidence(self, url: str) -> Comparison:
        relation, count = self.relation(), len(self.pairs)
        ranked = sorted(self.blocks(), key=_has_text, reverse=True)  # a person looks for text first
        shown = ranked[:_MAX_SHOWN]
        is_unverified = bool(count) and not any_is_telling(ranked)
        if relation == DIFFERENT:
            return Comparison(url, relation, count, _described(shown), unverified=is_unverified)
        shown += islice((pair for pair in ranked[_MAX_SHOWN:] if _one(pair).datum), _MAX_DATA_SHOWN)
        selector, paths = "", tuple[str, ...]()
        if count and not self.addresses.are_parts:
            selector, paths = self._selector(), self._json_paths()
        ignored = (*self._masked(), *self._with_reasons())
        differences = _described(shown)
        return Comparison(
            url, relation, count, differences, ignored, selector, paths, is_unverified
        )

    def _masked(self) -> Iterator[Difference]:
        """What noise or the user's setting hid, with what stands at its place on the other page."""
        mine, theirs = self.this.masked_by_place(), self.other.masked_by_place()
        facing = (zip_longest(mine[place], theirs[place]) for place in {**mine, **theirs})
        changed = (pair for pair in chain.from_iterable(facing) if len(set(_values(pair))) > 1)
        for pair in islice(changed, _MAX_SHOWN):
            yield _describe(pair, "your setting" if _one(pair).is_ignored else NOISE)

    def _with_reasons(self) -> Iterator[Difference]:
        shown: Counter[str] = Counter()
        for (i, j), why in self._excused:
            shown[why] += 1
            if shown[why] <= _MAX_SHOWN:
                yield _describe((self.this.at(i), self.other.at(j)), why)

    def _selector(self) -> str:
        differing = list(filter(None, chain.from_iterable(self.blocks())))
        links = [block for block in differing if block.kind == LINK]
        # A price is the page's own, unless it comes and goes with a link in the same element.
        linking = {link.place.box for link in links}
        for i, j in self.pairs:
            if (
                self.is_money(i, j)
                and _one((self.this.at(i), self.other.at(j))).place.box not in linking
            ):
                return ""
        own = {*self.this.echoes.address.params, *self.other.echoes.address.params}
        for block in links:
            link = Address.of(block.value)
            if link.path != self.this.echoes.address.path and not own.isdisjoint(link.params):
                return ""  # the parameter that it hands on may choose what it leads to
        return selector_for((self.this.block_list, self.other.block_list), differing)

    def _json_paths(self) -> tuple[str, ...]:
        paths = set(map(json_path_for, map(_one, self.blocks())))
        is_fit = "" not in paths and len(paths) <= _MAX_PATHS
        return tuple(sorted(paths)) if is_fit and not self.has_money else ()


def _one(pair: Facing) -> Block:
    return next(filter(None, pair))


def _values(pair: Facing) -> list[str]:
    return [block.value if block else "" for block in pair]


def _has_text(pair: Facing) -> bool:
    return any(block.kind == TEXT for block in filter(None, pair))


def any_is_telling(pairs: Iterable[Facing]) -> bool:
    """Whether one of these differences is one that a visitor would see.

    Where only a link to a page, a hidden field or a name in a script differs, both pages are kept,
    but they were not shown to have different contents.
    """
    return any(map(_is_telling, filter(None, chain.from_iterable(pairs))))


def _is_telling(block: Block) -> bool:
    if block.datum is None:
        return block.is_download if block.kind == LINK else block.kind != FIELD
    datum = block.datum
    return datum.role == LINKED_DATA or (datum.role != MINOR and is_prose(datum.text))


def _described(pairs: Iterable[Facing], why: str = "") -> tuple[Difference, ...]:
    return tuple(_describe(pair, why) for pair in pairs)


def _describe(pair: Facing, why: str) -> Difference:
    """Two equal values of data differ in their places, so those are spelled out."""
    values = _values(pair)
    if values[0] == values[1]:
        values = [block.datum.spelled_out() if block and block.datum else "" for block in pair]
    return Difference(_one(pair).kind, _one(pair).place.selector, *focus(*values), why)
