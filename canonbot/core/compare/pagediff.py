"""Comparing two pages exactly, after removing only what there is a reason to remove."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import zip_longest

from msgspec import Struct

from canonbot.core.compare.diffs import focus, hunks
from canonbot.core.compare.echoes import Echoes
from canonbot.core.compare.pagination import are_different_parts
from canonbot.core.content.blocks import Block, BlockList, Place
from canonbot.core.content.elements import DATA, FIELD, LINK, MEDIA, META, SCRIPT, TEXT, is_a_file
from canonbot.core.content.scripts import facts_in
from canonbot.core.digests import digest
from canonbot.core.noise.rules import NoiseRule, mask
from canonbot.core.urls import Address

SAME = "same"
NEAR = "near"
SUPERSET = "superset"
SUBSET = "subset"
DIFFERENT = "different"

_MAX_SHOWN = 8
_NEAR_SHARE = 0.2
_NEAR_BLOCKS = 2
_FOLDER_ENDING = re.compile(r"/(?:index\.\w+)?$")


class Tie(Enum):
    """What claims that two pages are one. The weaker the claim, the stricter the match."""

    NONE = "none"
    ADDRESS = "address"
    """Their URLs are equal, or the user's own rules say so."""
    DECLARES = "declares"
    """The first declares the second."""
    DECLARED = "declared"
    SIBLINGS = "siblings"
    """Both declare one target, and it is not the home page."""


class Difference(Struct, frozen=True):
    kind: str
    place: str
    this: str
    other: str
    why: str = ""
    """For one that was ignored: noise, echo or script."""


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
    """A selector that holds every difference and little else."""


class Side:
    """One page, made ready for comparisons under a set of noise rules."""

    def __init__(self, block_list: BlockList, noise: Sequence[NoiseRule], scripts: bool) -> None:
        self.block_list = block_list
        self.echoes = Echoes(block_list)
        self.blocks = block_list.with_scripts if scripts else block_list.blocks
        self.masks = mask(block_list, self.blocks, noise)

    def fingerprints(self) -> list[str]:
        """Fingerprints that aliases share despite noise: with link targets, and without."""
        kept = [(b, v) for b, v in zip(self.blocks, self.masks, strict=True) if v is not None]
        values = [(b.kind, self.echoes.mask(b, v, self_links=False)) for b, v in kept]
        return [
            digest(*(value for _, value in values)),
            digest(*(value for kind, value in values if kind in (TEXT, MEDIA))),
        ]


class PageDiff:
    """Everything that differs between two pages."""

    def __init__(
        self,
        this: BlockList,
        other: BlockList,
        noise: Sequence[NoiseRule] = (),
        tie: Tie = Tie.NONE,
        excuse_scripts: bool = False,
    ) -> None:
        scripts = this.code != other.code
        self._tie = tie
        self._scripts_may_differ = excuse_scripts
        self._scripts_excused = scripts and excuse_scripts
        if self._scripts_excused and facts_in(this.code) == facts_in(other.code):
            scripts = False
        if noise and are_different_parts(Address.of(this.url), Address.of(other.url)):
            # A list that is often updated looks like noise, yet is all that tells its pages apart.
            noise = [rule for rule in noise if not rule.hides_a_list]
        self.this, self.other = Side(this, noise, scripts), Side(other, noise, scripts)
        self._echoed: list[tuple[int | None, int | None]] = []
        self.pairs = list(self._pairs())
        """Indexes of the blocks that differ, on this side and the other; None if one has none."""

    @property
    def same(self) -> bool:
        return not self.pairs

    def _compared(self, side: Side, opposite: Side) -> list[int]:
        # A print view has a bare head: a meta element counts when both pages have it.
        shared = {block.place.step for block in opposite.block_list.blocks if block.kind == META}
        return [
            index
            for index, block in enumerate(side.blocks)
            if side.masks[index] is not None
            and (block.kind != META or block.place.step in shared)
            and (block.kind != SCRIPT or not self._scripts_excused or facts_in(block.value))
        ]

    def _pairs(self) -> Iterator[tuple[int | None, int | None]]:
        this, other = self.this, self.other
        a, b = self._compared(this, other), self._compared(other, this)
        for left, right in hunks([this.masks[i] for i in a], [other.masks[j] for j in b]):
            mine, theirs = a[left.start : left.stop], b[right.start : right.stop]
            if len(mine) != len(theirs):
                my_echoes, mine = self._split_echoes(mine, theirs, this, other)
                their_echoes, theirs = self._split_echoes(theirs, mine, other, this)
                self._echoed += ((i, None) for i in my_echoes)
                self._echoed += ((None, j) for j in their_echoes)
            for i, j in zip_longest(mine, theirs):
                if i is not None and j is not None and self._is_echo(i, j):
                    self._echoed.append((i, j))
                else:
                    yield i, j

    def _split_echoes(
        self, own: list[int], facing: list[int], side: Side, opposite: Side
    ) -> tuple[list[int], list[int]]:
        """Split one side of a hunk into the echoes that have no counterpart, and the rest."""
        if len(own) <= len(facing):
            return [], own
        if not facing and (
            self._is_redirect_notice(own, side, opposite)
            or opposite.echoes.is_linked_by([side.blocks[index] for index in own])
        ):
            return own, []
        echoes = {i for i in own if self._repeats_request(side.blocks[i], side, opposite)}
        return sorted(echoes), [index for index in own if index not in echoes]

    def _is_redirect_notice(self, own: list[int], side: Side, opposite: Side) -> bool:
        """Whether these blocks say "Redirected from ..." on a page that declares the other."""
        return (
            self._tie is (Tie.DECLARES if side is self.this else Tie.DECLARED)
            and side.echoes.address.path != opposite.echoes.address.path
            and side.echoes.is_redirect_notice([side.blocks[index] for index in own])
            and not any(side.block_list.is_money(index, side.blocks[index]) for index in own)
        )

    def _repeats_request(self, block: Block, side: Side, opposite: Side) -> bool:
        """A hidden field may repeat the URL or a parameter; data only if scripts may differ."""
        may_repeat = block.kind == FIELD or (block.kind == DATA and self._scripts_may_differ)
        return may_repeat and side.echoes.is_returned(block, opposite.echoes)

    def _is_echo(self, i: int, j: int) -> bool:
        a, b = self.this.blocks[i], self.other.blocks[j]
        mine, theirs = self.this.echoes, self.other.echoes
        if a.kind != b.kind or a.kind == TEXT:
            return False
        if mine.mask(a, self.this.masks[i] or "") == theirs.mask(b, self.other.masks[j] or ""):
            return True
        tied = self._tie is not Tie.NONE
        if a.written and a.written == b.written:  # a relative reference, seen from two addresses
            folders = {_FOLDER_ENDING.sub("", side.address.path) for side in (mine, theirs)}
            # From two folders, "a.pdf" is two files; "next.html" is excused between tied pages.
            return len(folders) == 1 or (tied and a.kind == LINK and not is_a_file(a.written))
        return (
            tied
            and a.kind == LINK
            and (mine.hands_on(a.value, b.value, theirs) or theirs.hands_on(b.value, a.value, mine))
        )

    def blocks(self) -> Iterator[tuple[Block | None, Block | None]]:
        for i, j in self.pairs:
            yield _at(self.this, i), _at(self.other, j)

    def is_money(self, i: int | None, j: int | None) -> bool:
        return any(
            index is not None and side.block_list.is_money(index, side.blocks[index])
            for side, index in ((self.this, i), (self.other, j))
        )

    def text_share(self) -> float:
        """How much of the two pages' text differs."""
        texts = (len(b.value) for pair in self.blocks() for b in pair if b and b.kind == TEXT)
        return sum(texts) / max(1, self.this.block_list.text_size + self.other.block_list.text_size)

    def relation(self) -> str:
        if self.same:
            return SAME
        texts = [(a, b) for a, b in self.blocks() if any(x and x.kind == TEXT for x in (a, b))]
        if self.text_share() <= _NEAR_SHARE:
            return NEAR
        if all(a is None for a, _ in texts):
            return SUPERSET
        if all(b is None for _, b in texts):
            return SUBSET
        same_heading = self.this.block_list.heading == self.other.block_list.heading
        return NEAR if same_heading and len(texts) <= _NEAR_BLOCKS else DIFFERENT

    def excused_as_clocks(self, url: str) -> Comparison:
        """The evidence for a merge, once a second fetch has shown each difference to be a clock."""
        clocks = (_describe(a, b, "noise") for a, b in self.blocks())
        return Comparison(url, SAME, ignored=(*clocks, *self._ignored())[:_MAX_SHOWN])

    def evidence(self, url: str) -> Comparison:
        relation = self.relation()
        # Text first: it is what a person looks for.
        ranked = sorted(self.blocks(), key=lambda pair: all(not b or b.kind != TEXT for b in pair))
        return Comparison(
            url,
            relation,
            len(self.pairs),
            tuple(_describe(a, b) for a, b in ranked[:_MAX_SHOWN]),
            tuple(self._ignored())[:_MAX_SHOWN] if relation != DIFFERENT else (),
            self._selector() if relation not in (SAME, DIFFERENT) else "",
        )

    def _ignored(self) -> Iterator[Difference]:
        noisy = [
            [block for block, value in zip(s.blocks, s.masks, strict=True) if value != block.value]
            for s in (self.this, self.other)
        ]
        changed = [(a, b) for a, b in zip_longest(*noisy) if not (a and b and a.value == b.value)]
        yield from (_describe(a, b, "noise") for a, b in changed[:_MAX_SHOWN])
        for i, j in self._echoed[:_MAX_SHOWN]:
            yield _describe(_at(self.this, i), _at(self.other, j), "echo")
        if self._scripts_excused:
            this, other = focus(self.this.block_list.code, self.other.block_list.code)
            yield Difference(SCRIPT, SCRIPT, this, other, "script")

    def _selector(self) -> str:
        if any(self.is_money(i, j) for i, j in self.pairs):
            return ""
        selectors = set()
        for side, indexes in zip(
            (self.this, self.other), zip(*self.pairs, strict=True), strict=True
        ):
            found = [index for index in indexes if index is not None]
            if found:
                selectors.add(_holder(side, found))
        return selectors.pop() if len(selectors) == 1 else ""


def _at(side: Side, index: int | None) -> Block | None:
    return None if index is None else side.blocks[index]


def _holder(side: Side, indexes: list[int]) -> str:
    """The innermost element round all these blocks, if a selector for it would hide little else."""
    block_list = side.block_list
    around: Iterator[Place] = side.blocks[indexes[0]].place.outward()
    place = next((place for place in around if indexes[-1] < place.end), None)
    if place is None or block_list.is_frame(place) or place.in_heading:
        return ""
    alike = {block.place for block in block_list.blocks if block.place.selector == place.selector}
    differing = sum(len(side.blocks[i].value) for i in indexes if side.blocks[i].kind == TEXT)
    hidden = sum(block_list.text_in(p) for p in alike | {place})
    hides_little = (
        hidden - differing <= block_list.text_size / 4 and hidden <= block_list.text_size * 0.6
    )
    return place.selector if hides_little else ""


def _describe(a: Block | None, b: Block | None, why: str = "") -> Difference:
    block = a or b
    assert block is not None
    this, other = focus(a.value if a else "", b.value if b else "")
    return Difference(block.kind, block.place.selector, this, other, why)
