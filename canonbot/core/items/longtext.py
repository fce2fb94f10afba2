"""Long texts, in which two copies of a page differ as the pages themselves do.

A delivered item is known only by its digests, which were taken before any noise was measured. So
the later text is rewritten as the other page would have given it, and then the digests must agree.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from parsel import Selector

from canonbot.core.addresses import readdressed_within
from canonbot.core.compare.diffs import common_ends, hunks
from canonbot.core.compare.sides import Side
from canonbot.core.content.blocks import TITLE, BlockList
from canonbot.core.content.body import SelectedTexts
from canonbot.core.content.elements import DATA, FIELD, LINK, MEDIA, META, TEXT, is_a_file
from canonbot.core.items.fields import text_digest
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.noise.slots import changed_slots
from canonbot.core.words import is_long_text

MIN_LONG_TEXT = 40
"""A shorter value is what the spider aimed at, whatever the page does there."""

_SPACES = dict.fromkeys(map(ord, " \t\n\r\f\v"))
_MAX_PAIRS = 500
_MAX_LENGTH = 5_000
# A text shorter than this, such as a count, may stand elsewhere on the page by chance.
_MIN_TELLING = 12
_CONTEXT = 8  # values
_SMALL_PART = 1 / 3
_UNSEEN = ("script", "style", "noscript", "template", "svg", "iframe", "select", "textarea")


class Pair(NamedTuple):
    """What stands at one place on this page and on the other. Either may be empty."""

    this: str
    other: str


class PageText(NamedTuple):
    url: str
    markup: str
    blocks: BlockList
    selected: Callable[[], SelectedTexts]
    """Each text, and whether the user's selectors leave it out."""


@dataclass
class CloseReading:
    """Two pages of one content, side by side."""

    this: PageText
    other: PageText
    noise: Sequence[NoiseRule]

    def explains(self, texts: Sequence[str], other_digest: int) -> bool:
        """Whether a field differs only in a small part, or is each page's whole text."""
        whole = "\n".join(texts)
        if len(whole) < MIN_LONG_TEXT:
            return False
        if any(map(is_long_text, texts)):
            for readdress in (False, True):
                before = _squeezed(self._readdressed(whole) if readdress else whole)
                every = self._replacements[readdress]
                # What only the other page has may lie beyond the part that the field holds.
                for table in (every, {a: b for a, b in every.items() if not b.startswith(a)}):
                    after = text_digest([_replace_all(before, table)])
                    if after == other_digest and self._is_a_small_part(before, table):
                        return True
        mine, theirs = self._whole_texts
        return text_digest(texts) in mine and other_digest in theirs

    def _readdressed(self, text: str) -> str:
        return readdressed_within(text, self.this.url, self.other.url)

    @cached_property
    def _selected(self) -> tuple[SelectedTexts, SelectedTexts]:
        return self.this.selected(), self.other.selected()

    @cached_property
    def _replacements(self) -> tuple[dict[str, str], dict[str, str]]:
        """For a text as it is, and for one in which the address was replaced first."""
        pairs = excused_pairs(self.this.blocks, self.other.blocks, self.noise)
        pairs += left_out_pairs(*self._selected)
        times = Counter(pair.this for pair in pairs)
        plain: dict[str, str] = {}
        moved: dict[str, str] = {}
        for this, other in pairs:
            if len(this) >= _MIN_TELLING or (this and self._surplus(this) <= times[this]):
                plain.setdefault(_squeezed(this), _squeezed(other))
                moved.setdefault(_squeezed(self._readdressed(this)), _squeezed(other))
        return plain, moved

    def _surplus(self, text: str) -> int:
        """How many more times this page holds a text than the other does."""
        pattern = re.compile(_as_a_whole_number(text))
        return len(pattern.findall(self.this.markup)) - len(pattern.findall(self.other.markup))

    def _is_a_small_part(self, text: str, table: dict[str, str]) -> bool:
        changed = sum(_changed_size(a, b) for a, b in table.items() if a in text)
        left_out = {_squeezed(piece) for piece, is_left_out in self._selected[0] if is_left_out}
        ignored = sum(len(piece) for piece in left_out if piece in text)
        return max(changed, ignored) <= len(text) * _SMALL_PART

    @cached_property
    def _whole_texts(self) -> tuple[set[int], set[int]]:
        return _whole_texts_of(self.this), _whole_texts_of(self.other)


def _changed_size(this: str, other: str) -> int:
    """All of a link counts; of a sentence, what lies between its steady ends."""
    if "/" in this:
        return len(this)
    start, end = common_ends(this, other)
    return max(len(this), len(other)) - start - end


def _whole_texts_of(page: PageText) -> set[int]:
    """The digests of the ways in which spiders take a page whole. Most of them use parsel."""
    digests = {text_digest(block.value for block in page.blocks.blocks if block.kind == TEXT)}
    document = Selector(page.markup, type="html")
    roots = [document, *document.css("body")[:1], *document.css("main")[:1]]
    digests.update(text_digest([root.get()]) for root in roots)
    for tags in ((), _UNSEEN[:2], _UNSEEN[2:3], _UNSEEN[3:4], _UNSEEN[4:]):
        if tags:
            document.css(",".join(tags)).drop()
        texts = [root.xpath("string()").get("") for root in roots]
        digests.update(text_digest(parts) for text in texts for parts in ([text], text.split()))
    return digests


def _replace_all(text: str, table: dict[str, str]) -> str:
    """Replace all the keys at once, the longest first."""
    present = sorted((key for key in table if key and key in text), key=len, reverse=True)
    pattern = "|".join(map(_as_a_whole_number, present))
    return re.sub(pattern, lambda found: table[found[0]], text) if present else text


def _as_a_whole_number(text: str) -> str:
    return re.escape(text) if len(text) >= _MIN_TELLING else rf"(?<!\d){re.escape(text)}(?!\d)"


def _squeezed(text: str) -> str:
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
    sides = [Side(this, noise, other), Side(other, noise, this)]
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
    done = 0
    for a, b in hunks(mine, theirs):
        gone, come = mine[a.start : a.stop], theirs[b.start : b.stop]
        for this, other in zip(gone, come, strict=False):
            pairs += _with_parts(this, other, labelled)
        if len(gone) == len(come) and len("".join(gone)) < _MIN_TELLING:
            # A bare count is found again by what stands before it.
            before = " ".join(mine[max(done, a.start - _CONTEXT) : a.start])
            pairs.append(Pair(" ".join([before, *gone]), " ".join([before, *come])))
        done = a.stop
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
