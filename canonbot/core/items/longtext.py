"""Long texts, in which two copies of a page differ as the pages themselves do.

A delivered item is known only by its digests, which were taken before any noise was measured. So
each value that differs between the pages is replaced in the later text, as the other page has it.
Then the digests must agree, and at most a third of the text may have been replaced.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from parsel import Selector

from canonbot.core.addresses import readdressed_within
from canonbot.core.compare.diffs import common_ends, hunks
from canonbot.core.compare.echoes import Echoes
from canonbot.core.compare.sides import Side
from canonbot.core.content.blocks import BlockList
from canonbot.core.content.body import SelectedTexts
from canonbot.core.content.elements import DATA, FIELD, LINK, MEDIA, TEXT
from canonbot.core.items.fields import MIN_LONG_TEXT, text_digest
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.noise.slots import changed_slots
from canonbot.core.words import is_long_text

_SPACES = dict.fromkeys(map(ord, " \t\n\r\f\v"))
_MAX_PAIRS = 500
_MAX_LENGTH = 5_000
# A text shorter than this, such as a count, may stand elsewhere on the page by chance.
_MIN_TELLING = 12
_CONTEXT = 40
_SMALL_PART = 1 / 3
_UNSEEN = ("script, style", "noscript", "template", "svg, iframe, select, textarea")
_LABEL = re.compile(r"^.*?(?:=|: )")
_NO_MATCH = "(?!)"

Pair = tuple[str, str]
"""What stands at one place on this page and on the other. Either may be empty."""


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
            for text in {whole, readdressed_within(whole, self.this.url, self.other.url)}:
                if any(self._gives(_squeezed(text), t, other_digest) for t in self._tables):
                    return True
        mine, theirs = self._whole_texts
        return text_digest(texts) in mine and other_digest in theirs

    def _gives(self, text: str, table: dict[str, str], other_digest: int) -> bool:
        """Replace all the keys at once, the longest first."""
        present = sorted(filter(text.__contains__, table), key=len, reverse=True)
        pattern = "|".join([*map(_as_a_whole_number, present), _NO_MATCH])
        if text_digest([re.sub(pattern, lambda found: table[found[0]], text)]) != other_digest:
            return False
        changed = sum(_changed_size(key, table[key]) for key in re.findall(pattern, text))
        # What the user's selectors leave out counts whole: the spider may have aimed at it.
        left_out = {_squeezed(piece) for piece, is_left_out in self._selected if is_left_out}
        ignored = sum(len(piece) for piece in left_out if piece in text)
        return max(changed, ignored) <= len(text) * _SMALL_PART

    @cached_property
    def _selected(self) -> SelectedTexts:
        return self.this.selected()

    @cached_property
    def _tables(self) -> tuple[dict[str, str], dict[str, str]]:
        """The second adds nothing, since what only the other page has may lie outside the field."""
        pairs = _pairs_in_blocks(self.this.blocks, self.other.blocks, self.noise)
        pairs += _pairs_left_out(self._selected, self.other.selected())
        times = Counter(this for this, _ in pairs)
        every: dict[str, str] = {}
        for this, other in pairs[:_MAX_PAIRS]:
            if 0 < len(_squeezed(this)) <= _MAX_LENGTH and self._is_telling(this, times[this]):
                every.setdefault(_squeezed(this), _squeezed(other))
        return every, {this: other for this, other in every.items() if not other.startswith(this)}

    def _is_telling(self, text: str, times: int) -> bool:
        """A short text must differ nowhere else, as an equal number in a sidebar might."""
        if len(text) >= _MIN_TELLING:
            return True
        find = re.compile(_as_a_whole_number(text)).findall
        return len(find(self.this.markup)) - len(find(self.other.markup)) <= times

    @cached_property
    def _whole_texts(self) -> tuple[set[int], set[int]]:
        return _whole_texts_of(self.this), _whole_texts_of(self.other)


def _changed_size(this: str, other: str) -> int:
    """All of a link counts; of a sentence, what lies between its steady ends."""
    if "/" in this:
        return len(this)
    return max(len(this), len(other)) - sum(common_ends(this, other))


def _as_a_whole_number(text: str) -> str:
    return re.escape(text) if len(text) >= _MIN_TELLING else rf"(?<!\d){re.escape(text)}(?!\d)"


def _squeezed(text: str) -> str:
    return text.translate(_SPACES)


def _whole_texts_of(page: PageText) -> set[int]:
    """The digests of the ways in which spiders take a page whole. Most of them use parsel."""
    document = Selector(page.markup, type="html")
    roots = document.xpath("/html | /html/body | (//main)[1]")
    texts = roots.xpath("string()").getall()
    markup = roots.getall()
    for tags in _UNSEEN:
        document.css(tags).drop()
        texts += roots.xpath("string()").getall()
    seen = "".join(block.value for block in page.blocks.blocks if block.kind == TEXT)
    # Splitting a text also removes its no-break spaces.
    return {text_digest(way) for text in (seen, *markup, *texts) for way in ([text], text.split())}


def _pairs_in_blocks(this: BlockList, other: BlockList, noise: Sequence[NoiseRule]) -> list[Pair]:
    """The pages are one content, so whatever differs in their markup was excused.

    In their data, more is excused than an item may rely on. Only noise and echoes count there.
    """
    mine, my_data = _values_of(Side(Echoes(this), noise, other))
    theirs, their_data = _values_of(Side(Echoes(other), noise, this))
    pairs = []
    for kind in (TEXT, LINK, MEDIA, FIELD, DATA):
        for a, b in hunks(mine[kind], theirs[kind]):
            pairs += _pairs_of_run(mine[kind], theirs[kind], a, b)
    for masked, value in my_data.items():
        if their_data.get(masked, value) != value:
            pairs += _with_parts(value, their_data[masked])
    return pairs


def _values_of(side: Side) -> tuple[dict[str, list[str]], dict[object, str]]:
    """Those in the markup, by kind; and those in data, by their place and their masked form.

    A relative link is taken as it is written, so one that the spider has resolved is data.
    """
    markup: dict[str, list[str]] = defaultdict(list)
    data: dict[object, str] = {}
    for index, block in enumerate(side.blocks):
        if block.datum is None:
            markup[block.kind].append(block.written or block.value)
        else:
            data[block.place.step, side.unechoed(index)] = block.value
    return markup, data


def _pairs_left_out(mine: SelectedTexts, theirs: SelectedTexts) -> list[Pair]:
    """What differs in the parts of two pages that the user's selectors leave out."""
    shared = set(mine) & set(theirs)  # these say where the others stand
    this, other = (
        [text for text, is_left_out in side if is_left_out or (text, False) in shared]
        for side in (mine, theirs)
    )
    pairs = []
    for a, b in hunks(this, other):
        run = (*this[a.start : a.stop], *other[b.start : b.stop])
        if not any((text, False) in shared for text in run):
            pairs += _pairs_of_run(this, other, a, b)
    return pairs


def _pairs_of_run(mine: Sequence[str], theirs: Sequence[str], a: range, b: range) -> list[Pair]:
    """For a run of values that differ: each pair of them, and its changed parts.

    A bare count, or a run of another length, is also found whole, and by what stands before it.

    >>> _pairs_of_run(["Views", "5"], ["Views", "6"], range(1, 2), range(1, 2))
    [('5', '6'), ('Views 5', 'Views 6')]
    """
    gone, come = mine[a.start : a.stop], theirs[b.start : b.stop]
    pairs = []
    for this, other in zip(gone, come, strict=False):
        pairs += _with_parts(this, other)
    this, other = " ".join(gone), " ".join(come)
    if len(gone) != len(come) or len(this) < _MIN_TELLING:
        before = "".join(mine[a.start - 1 : a.start])[-_CONTEXT:]
        pairs += [(this, other), (f"{before} {this}".strip(), f"{before} {other}")]
    return list(dict.fromkeys(pairs))


def _with_parts(this: str, other: str) -> list[Pair]:
    """A value in a form or in data begins with its name, which an item may not hold.

    >>> _with_parts("views=Read 5 times", "views=Read 6 times")[1:]
    [('Read 5 times', 'Read 6 times'), ('5', '6')]
    """
    slots = changed_slots(this, other) or ()
    parts = ((this[a.start : a.end], other[b.start : b.end]) for a, b in slots)
    unnamed = (_LABEL.sub("", this), _LABEL.sub("", other))
    return list(dict.fromkeys([(this, other), unnamed, *parts]))
