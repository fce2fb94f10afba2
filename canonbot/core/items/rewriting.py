"""Rewriting a value as another page of the group would have given it.

A delivered item is known only by its digests, which were taken before any noise was measured. So
the later item is changed: its address becomes the other page's, and so does all that the
comparison of the two pages excused. If the digests then agree, nothing else differed.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from canonbot.core.compare.diffs import hunks
from canonbot.core.compare.sides import Side
from canonbot.core.content.blocks import TITLE, BlockList
from canonbot.core.content.body import SelectedTexts
from canonbot.core.content.elements import DATA, FIELD, LINK, MEDIA, META, TEXT, is_a_file
from canonbot.core.items.addresses import hashes_of, spellings_of
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.noise.slots import changed_slots

_SPACES = dict.fromkeys(map(ord, " \t\n\r\f\v"))
_MAX_PAIRS = 500
_MAX_LENGTH = 5_000
# A text shorter than this, such as a count, may stand elsewhere on the page by chance.
_MIN_TELLING = 12


class Pair(NamedTuple):
    """What stands at one place on this page and on the other. Either may be empty."""

    this: str
    other: str


class Rewriter:
    def __init__(self, url: str, other_url: str) -> None:
        spellings = zip(_with_hashes(url), _with_hashes(other_url), strict=True)
        self._addresses = {a: b for a, b in reversed(list(spellings)) if len(a) > 1}
        self._pairs: list[Pair] = []
        self._tables: list[dict[str, str]] = [{}, {}]

    def excuse(self, pairs: Sequence[Pair], surplus: Callable[[str], int]) -> None:
        """``surplus`` says how many more times this page holds a text than the other does."""
        times = Counter(pair.this for pair in pairs)
        self._pairs = list(pairs)
        for this, other in pairs:
            if len(this) >= _MIN_TELLING or (this and surplus(this) <= times[this]):
                self._tables[0].setdefault(squeezed(this), other)
                self._tables[1].setdefault(squeezed(self._readdressed(this)), other)

    def versions(self, text: str) -> Iterator[str]:
        """What the text may have been on the other page, give or take white space."""
        readdressed = self._readdressed(text)
        if readdressed != text:
            yield readdressed
        for start, table in zip((text, readdressed), self._tables, strict=True):
            before = squeezed(start) if table else ""
            after = _replace(before, table, _as_a_whole_number)
            if after != before:
                yield after

    def excused_count(self, text: str) -> int:
        """How many of the excused places on this page hold a text."""
        return sum(text in pair.this.lower() for pair in self._pairs)

    def is_excused(self, text: str) -> bool:
        return len(text) >= _MIN_TELLING and squeezed(text) in self._tables[0]

    def only_on_other(self) -> Iterator[str]:
        return (pair.other for pair in self._pairs if not pair.this)

    def _readdressed(self, text: str) -> str:
        return _replace(text, self._addresses, _as_a_whole_address)


def _with_hashes(url: str) -> list[str]:
    return [*spellings_of(url), *islice(hashes_of(url.encode()), 3)]


def _replace(text: str, table: dict[str, str], pattern_of: Callable[[str], str]) -> str:
    """Replace all the keys at once, the longest first."""
    if text and text in table:  # as with a field that holds the URL, which then needs no pattern
        return table[text]
    present = sorted((key for key in table if key and key in text), key=len, reverse=True)
    if not present:
        return text
    return re.sub("|".join(map(pattern_of, present)), lambda found: table[found[0]], text)


def _as_a_whole_address(address: str) -> str:
    """``/p/1`` is the address in ``Seen at /p/1.``, and not in ``/p/1/photo`` or ``/p/12``."""
    if address.isalnum():  # a hash
        return address
    before = r"(?<![\w/.%-])" if address.startswith("/") else r"(?<![\w.])"
    return rf"{before}{re.escape(address)}(?![\w/%?;=-]|\.\w)"


def _as_a_whole_number(text: str) -> str:
    return re.escape(text) if len(text) >= _MIN_TELLING else rf"(?<!\d){re.escape(text)}(?!\d)"


def squeezed(text: str) -> str:
    return text.translate(_SPACES)


def excused_pairs(this: BlockList, other: BlockList, noise: Sequence[NoiseRule]) -> list[Pair]:
    """What differs between two pages of one content as noise, as an echo or by the user's word.

    The pages are one content, so whatever differs in their markup was excused. In their data, and
    in a file that is named from two folders, more is excused than an item may rely on.
    """
    pairs: list[Pair] = []
    for kind in (TEXT, LINK, MEDIA, FIELD, DATA, META):
        mine, theirs = (_values_in_markup(side, kind) for side in (this, other))
        if kind != META or len(mine) == len(theirs):  # a meta element on one side is not compared
            pairs += pairs_between(mine, theirs, labelled=kind in (FIELD, DATA))
    sides = [Side(side, noise, this.code != other.code) for side in (this, other)]
    places, other_places = map(_data_by_place, sides)
    for place, indexes in places.items():
        for i, j in zip(indexes, other_places.get(place, ()), strict=False):
            a, b = sides[0].blocks[i], sides[1].blocks[j]
            if a.value != b.value and sides[0].unechoed(i) == sides[1].unechoed(j):
                pairs += _with_parts(a.value, b.value, labelled=bool(a.datum and a.datum.keys))
    return pairs[:_MAX_PAIRS]


def _values_in_markup(block_list: BlockList, kind: str) -> list[str]:
    return [
        block.written if block.written and is_a_file(block.written) else block.value
        for block in block_list.blocks
        if block.kind == kind and block.datum is None
        if kind != META or block.place.step != TITLE or block_list.needs_title
    ]


def _data_by_place(side: Side) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for index, block in enumerate(side.blocks):
        if block.datum is not None:
            places.setdefault(block.place.step, []).append(index)
    return places


def left_out_pairs(mine: SelectedTexts, theirs: SelectedTexts) -> list[Pair]:
    """What differs in the parts of two pages that the user's selectors leave out."""
    kept = [Counter(text for text, left_out in side if not left_out) for side in (mine, theirs)]
    # Texts that both pages keep only say where the others stand.
    this, other = (
        [text for text, left_out in side if left_out or kept[0][text] == kept[1][text] == 1]
        for side in (mine, theirs)
    )
    steady = {text for text, times in kept[0].items() if times == kept[1][text] == 1}
    pairs = pairs_between(this, other)
    return [p for p in pairs if p.this not in steady or p.other.startswith(f"{p.this} ")]


def pairs_between(mine: Sequence[str], theirs: Sequence[str], labelled: bool = False) -> list[Pair]:
    """The values that differ between two lists: singly, in runs, and by their changed parts.

    >>> pairs_between(["Tea", "Read 5 times"], ["Tea", "Read 6 times"])
    [Pair(this='Read 5 times', other='Read 6 times'), Pair(this='5', other='6')]
    """
    pairs: list[Pair] = []
    for a, b in hunks(mine, theirs):
        gone, come = mine[a.start : a.stop], theirs[b.start : b.stop]
        for this, other in zip(gone, come, strict=False):
            pairs += _with_parts(this, other, labelled)
        if len(gone) != len(come):
            pairs.append(Pair(" ".join(gone), " ".join(come)))
            pairs += (Pair(this, "") for this in gone[len(come) :] if len(gone) > 1)
            pairs += (Pair("", other) for other in come[len(gone) :] if len(come) > 1)
        if not gone and a.start:  # what only the other page has is put in after its neighbour
            pairs.append(Pair(mine[a.start - 1], " ".join([mine[a.start - 1], *come])))
    return [pair for pair in pairs[:_MAX_PAIRS] if len(pair.this) <= _MAX_LENGTH]


def _with_parts(this: str, other: str, labelled: bool) -> list[Pair]:
    """``labelled`` values read ``name=value`` or ``name: value``."""
    if labelled:
        this, other = (re.split(r"=|: ", value, maxsplit=1)[-1] for value in (this, other))
    slots = changed_slots(this, other) or ()
    parts = (Pair(this[a.start : a.end], other[b.start : b.end]) for a, b in slots)
    return list(dict.fromkeys([Pair(this, other), *parts]))
