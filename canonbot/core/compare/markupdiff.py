"""Comparing the markup of two pages in order: texts, links, pictures and fields."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import zip_longest

from canonbot.core.compare.addresses import AddressPair
from canonbot.core.compare.bookkeeping import is_visit_token
from canonbot.core.compare.datadiff import BOOKKEEPING, ECHO
from canonbot.core.compare.diffs import hunks
from canonbot.core.compare.navigation import Controls, menu_entries, stem_of
from canonbot.core.compare.sides import Pair, Side
from canonbot.core.compare.ties import Tie, is_vouched_for
from canonbot.core.content.blocks import TITLE, Block, BlockList
from canonbot.core.content.elements import DATA, FIELD, LINK, META, TEXT, is_a_file
from canonbot.core.content.money import holds_money
from canonbot.core.words import DIGITS, words_in

DETAIL = "one-sided detail"
NAVIGATION = "navigation"
REPEATING = "repeating path"
WORDING = "wording of a time"

NEAR_SHARE = 0.2
"""Of the text, up to which two pages are nearly the same."""

_FOLDER_ENDING = re.compile(r"/(?:index\.\w+)?$")
_PRINT = re.compile(
    r"\W{0,4}\b(?:print(?:able|er.friendly)?|druck(?:en|ansicht|version)?|imprimer|imprimir)\b"
    r"(?: (?:view|version|page))?\W{0,4}",
    re.IGNORECASE,
)

_Hunk = tuple[list[int], list[int]]
"""The indexes of a run of blocks that differ, on this side and the other."""


class MarkupDiff:
    def __init__(
        self, this: Side, other: Side, addresses: AddressPair, tie: Tie, are_parts: bool
    ) -> None:
        """Between two parts of one list, no menu and no control is excused."""
        self.this, self.other, self.addresses = this, other, addresses
        self._tie, self._are_parts = tie, are_parts
        self._is_vouched = is_vouched_for(this.block_list.url, other.block_list.url, tie)
        self._controls = Controls(this, other)
        self.excused: list[tuple[Pair, str]] = []
        """What differs for a reason, with the reason."""
        self.pairs = list(self._pairs())

    def _compared(self, side: Side, opposite: Side) -> list[int]:
        """The blocks that are compared in order: all but the data."""
        # A print view has a bare head: a meta element counts when both pages have it.
        shared = {block.place.step for block in opposite.block_list.blocks if block.kind == META}
        if self._is_vouched and not (
            side.block_list.needs_title and opposite.block_list.needs_title
        ):
            shared.discard(TITLE)
        return [
            index
            for index, block in enumerate(side.block_list.blocks)
            if side.masks[index] is not None
            and block.datum is None
            and (block.kind != META or block.place.step in shared)
        ]

    def _pairs(self) -> Iterator[Pair]:
        this, other = self.this, self.other
        a, b = self._without_menus(self._compared(this, other), self._compared(other, this))
        found = self._without_controls(self._without_lone_details(self._hunks(a, b)))
        for mine, theirs in found:
            if len(mine) != len(theirs):
                my_echoes, mine = self._split_echoes(mine, theirs, this, other)
                their_echoes, theirs = self._split_echoes(theirs, mine, other, this)
                self.excused += (((i, None), ECHO) for i in my_echoes)
                self.excused += (((None, j), ECHO) for j in their_echoes)
            for i, j in zip_longest(mine, theirs):
                why = "" if i is None or j is None else self._reason_for(i, j)
                if why:
                    self.excused.append(((i, j), why))
                elif i is None or j is None or this.masks[i] != other.masks[j]:
                    yield i, j

    def _hunks(self, a: list[int], b: list[int]) -> list[_Hunk]:
        spans = hunks([self.this.masks[i] for i in a], [self.other.masks[j] for j in b])
        return [(a[left.start : left.stop], b[right.start : right.stop]) for left, right in spans]

    def _without_menus(self, a: list[int], b: list[int]) -> _Hunk:
        """A menu whose differing labels are much of the page is the page's own list, and stays."""
        mine, theirs = menu_entries(self.this), menu_entries(self.other)
        found = self._hunks([i for i in a if i in mine], [j for j in b if j in theirs])
        pairs = [pair for hunk in found for pair in zip_longest(*hunk)]
        if not pairs or self._are_parts or text_share(self.this, self.other, pairs) > NEAR_SHARE:
            return a, b
        if any(map(self._qualifies_a_label, found)):
            return a, b
        self.excused += ((pair, NAVIGATION) for pair in pairs)
        return [i for i in a if i not in mine], [j for j in b if j not in theirs]

    def _qualifies_a_label(self, hunk: _Hunk) -> bool:
        """Whether a link stayed, and only a part of its label changed: "M" to "M (sold out)"."""
        mine = [self.this.blocks[i] for i in hunk[0]]
        theirs = [self.other.blocks[j] for j in hunk[1]]
        words, other_words = (words_in(" ".join(b.value for b in side)) for side in (mine, theirs))
        is_text = all(block.kind == TEXT for block in (*mine, *theirs))
        return is_text and not (mine and theirs and words.isdisjoint(other_words))

    def _without_controls(self, found: list[_Hunk]) -> list[_Hunk]:
        if not found or self._are_parts:
            return found
        mine, theirs = self._controls.blocks()
        left = []
        for a, b in found:
            # A control that faces another link is judged together with it.
            if len(a) == len(b) == 1 and (a[0] in mine) != (b[0] in theirs):
                left.append((a, b))
                continue
            echoes = zip_longest((i for i in a if i in mine), (j for j in b if j in theirs))
            self.excused += ((pair, ECHO) for pair in echoes)
            left.append(([i for i in a if i not in mine], [j for j in b if j not in theirs]))
        return left

    def _reason_for(self, i: int, j: int) -> str:
        """Why two blocks that face each other may differ; empty if they may not."""
        a, b = self.this.blocks[i], self.other.blocks[j]
        if a.kind != b.kind or self.this.masks[i] == self.other.masks[j]:
            return ""
        if a.kind == TEXT:
            return WORDING if _has_only_aged(a, b) else ""
        if a.written and a.written == b.written and self._repeats_its_path:
            # From two folders a relative file is two files, unless the deeper one is a mistake.
            is_a_page = a.kind == LINK and not a.is_download
            if is_a_page or self._repeats_another_sites_path:
                return REPEATING
        if a.kind == DATA and self._tie is Tie.ADDRESS and _are_tokens_of_a_visit(a, b):
            return BOOKKEEPING
        is_flipped = a.kind == LINK and self._controls.flips_a_direction(a, b)
        return ECHO if (is_flipped and not self._are_parts) or self._is_echo(i, j) else ""

    @cached_property
    def _repeats_its_path(self) -> bool:
        return self._has_grown_by(self._relative_links)

    @cached_property
    def _repeats_another_sites_path(self) -> bool:
        """By a link that lacks its scheme, as ``partner.test/terms/`` does."""
        return self._has_grown_by([url for url in self._relative_links if "." in url.split("/")[0]])

    @property
    def _relative_links(self) -> list[str]:
        return [b.written for b in self.this.blocks if b.kind == LINK and "/" in b.written]

    def _has_grown_by(self, links: list[str]) -> bool:
        """Whether the paths differ only by what these links add each time they are followed."""
        mine, theirs = (side.echoes.address.path for side in (self.this, self.other))
        return mine != theirs and stem_of(mine, links) == stem_of(theirs, links)

    def _without_lone_details(self, found: list[_Hunk]) -> list[_Hunk]:
        """Of two tied pages, one may lack details of the other, as a print copy does."""
        if self._tie is Tie.NONE:
            return found
        mine = {i for own, _ in found for i in own if self.this.blocks[i].is_detail}
        theirs = {j for _, own in found for j in own if self.other.blocks[j].is_detail}
        if bool(mine) == bool(theirs):
            return found
        self.excused += (((i, None), DETAIL) for i in sorted(mine))
        self.excused += (((None, j), DETAIL) for j in sorted(theirs))
        return [(sorted(set(a) - mine), sorted(set(b) - theirs)) for a, b in found]

    def _split_echoes(
        self, own: list[int], facing: list[int], side: Side, opposite: Side
    ) -> tuple[list[int], list[int]]:
        """Split one side of a hunk into the echoes that have no counterpart, and the rest."""
        if len(own) <= len(facing):
            return [], own
        extra = _extra(own, facing, side, opposite)
        is_notice = extra and self._is_redirect_notice(extra, side, opposite)
        alone = extra if is_notice else _links_to(opposite, extra, side)
        if alone:
            return alone, sorted(set(own) - set(alone))
        fields = (index for index in own if side.blocks[index].kind == FIELD)
        handed_on = self.addresses.handed_on
        echoes = {i for i in fields if side.echoes.is_returned(side.blocks[i], handed_on)}
        return sorted(echoes), [index for index in own if index not in echoes]

    def _is_redirect_notice(self, own: list[int], side: Side, opposite: Side) -> bool:
        """Whether these blocks say "Redirected from ..." on a page that declares the other."""
        return (
            self._tie is (Tie.DECLARES if side is self.this else Tie.DECLARED)
            and side.echoes.address.path != opposite.echoes.address.path
            and side.echoes.is_redirect_notice([side.blocks[index] for index in own])
            and not any(side.block_list.is_money(index, side.blocks[index]) for index in own)
        )

    def _is_echo(self, i: int, j: int) -> bool:
        a, b = self.this.blocks[i], self.other.blocks[j]
        if self.this.unechoed(i) == self.other.unechoed(j):
            return True
        if a.kind == META and a.place.step == TITLE:
            return _PRINT.sub("", a.value) == _PRINT.sub("", b.value)
        if a.written and self._as_written(a, self.this) == self._as_written(b, self.other):
            return self._excuses_relative(a)
        if a.kind not in (LINK, FIELD):
            return False
        mine = self.this.echoes.without_session(self.this.masks[i] or "")
        theirs = self.other.echoes.without_session(self.other.masks[j] or "")
        return self.addresses.lead_to_one_place(mine, theirs, a.is_download or b.is_download)

    @staticmethod
    def _as_written(block: Block, side: Side) -> str:
        return side.echoes.without_session(block.written)

    def _excuses_relative(self, block: Block) -> bool:
        """From two folders, ``a.pdf`` is two files, unless one of the pages declares the other."""
        paths = (side.echoes.address.path for side in (self.this, self.other))
        is_a_page = block.kind == LINK and not is_a_file(block.written)
        return (
            len({_FOLDER_ENDING.sub("", path) for path in paths}) == 1
            or self._is_vouched
            or (is_a_page and self._tie is not Tie.NONE)
        )


def _extra(own: list[int], facing: list[int], side: Side, opposite: Side) -> list[int]:
    """The run that only one side of a hunk has, if the rest stand at the same places."""
    places = [side.blocks[index].place.selector for index in own]
    theirs = [opposite.blocks[index].place.selector for index in facing]
    start = next((n for n, place in enumerate(theirs) if place != places[n]), len(theirs))
    end = start + len(own) - len(facing)
    return own[start:end] if places[end:] == theirs[start:] else []


def _links_to(opposite: Side, run: list[int], side: Side) -> list[int]:
    """The blocks of each link in a run that just leads to the other page, with its label."""
    found = []
    for start, index in enumerate(run):
        place = side.blocks[index].place
        link = run[start : start + place.end - place.start] if index == place.start else []
        if opposite.echoes.is_linked_by([side.blocks[i] for i in link]):
            found += link
    return found


def text_share(this: Side, other: Side, pairs: list[Pair]) -> float:
    """How much of the two pages' text the pairs are."""
    blocks = (block for i, j in pairs for block in (this.at(i), other.at(j)))
    size = sum(len(block.value) for block in blocks if block and block.kind == TEXT)
    return size / max(1, this.block_list.text_size + other.block_list.text_size)


def is_a_copy(block_list: BlockList) -> bool:
    return block_list.is_amp or _PRINT.search(block_list.url.split("/", 3)[-1]) is not None


def _has_only_aged(new: Block, old: Block) -> bool:
    """Whether the age of one ``datetime`` grew, as from "2 days ago" to "3 days ago".

    The element may hold more than its time, so one number must have risen, or its unit changed.
    """
    if not new.place.moment or new.place.moment != old.place.moment or holds_money(new.value):
        return False
    now, then = (DIGITS.findall(block.value) for block in (new, old))
    if len(now) != 1 or len(then) != 1 or now == then:
        return False
    (unit, words), (old_unit, old_words) = _unit_and_words(new.value), _unit_and_words(old.value)
    has_risen = (len(now[0]), now) > (len(then[0]), then)
    return words == old_words and (has_risen if unit == old_unit else bool(words))


def _unit_and_words(age: str) -> tuple[str, list[str]]:
    """A unit is known by its start, so that "day" and "days" are one.

    >>> _unit_and_words("Edited 2 days ago")
    ('day', ['Edited', 'ago'])
    """
    before, after = (part.split() for part in DIGITS.split(age))
    return "".join(after[:1])[:3], before + after[1:]


def _are_tokens_of_a_visit(a: Block, b: Block) -> bool:
    """For the attributes of a page with little text, which read ``name: value``."""
    (name, _, value), (other_name, _, other) = (block.value.partition(": ") for block in (a, b))
    return name == other_name and is_visit_token(name, value) and is_visit_token(name, other)
