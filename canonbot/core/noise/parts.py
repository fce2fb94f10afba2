"""The part of a slot that changed, where the rest of it stayed: the signature in ``scan1-9f8a``.

A slot is cut into pieces at its punctuation. A part is found again by counting pieces from the
nearer end, so the steady rest may have any length.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from canonbot.core.compare.diffs import Hunk, hunks
from canonbot.core.noise.slots import Slot
from canonbot.core.times import is_time
from canonbot.core.tokens import DASHED_UUID
from canonbot.core.words import WORD

_ESCAPE = re.compile(r"%(?:25)?([0-9A-Fa-f]{2})")
# A UUID and these have punctuation inside and a start that changes slowly, yet are one value.
_JWT_CLAIMS = r"eyJ[\w-]{1,400}\.[\w-]+"
_PIECE = re.compile(rf"{DASHED_UUID}|{_JWT_CLAIMS}|{WORD.pattern}")
_ONE_NUMBER = re.compile(r"\d{1,3}(?:[.,]\d{2,3})+|\d+[.,]\d+")
_LONG = 8
_MAX_PARTS = 6


class Part(Struct, frozen=True, omit_defaults=True):
    index: int
    """The number of its first piece; if negative, that of its last piece, counted from the end."""
    length: int = 0
    """Its characters, for a token that may hold punctuation. Otherwise it is one piece."""
    is_long: bool = False
    """For one piece. A rule that was learned on a signature never masks a short name."""
    is_time: bool = False


class Pieces:
    """The text of a slot, with its escapes read."""

    def __init__(self, value: str, slot: Slot) -> None:
        self._slot, self._written = slot, value[slot.start : slot.end]
        self.text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), self._written)
        self._spans = [found.span() for found in _PIECE.finditer(self.text)]
        is_url = "/" in value and " " not in value
        if not is_url and _ONE_NUMBER.fullmatch(self.text):  # as in "Read 1,204 times"
            self._spans = [(0, len(self.text))]
        self.pieces = [self.text[start:end] for start, end in self._spans]

    def between(self, pieces: range) -> str:
        """Some pieces with all the punctuation round them."""
        return self.text[self._end_of(pieces.start - 1) : self._start_of(pieces.stop)]

    def _end_of(self, index: int) -> int:
        return self._spans[index][1] if index >= 0 else 0

    def _start_of(self, index: int) -> int:
        return self._spans[index][0] if index < len(self._spans) else len(self.text)

    def narrowed_to(self, part: Part) -> Slot | None:
        """The slot, cut down to the part; None if it has no such part."""
        span = self._span_of(part)
        if span is None:
            return None
        escapes = _ESCAPE.finditer(self._written)
        inside = {at for escape in escapes for at in range(escape.start() + 1, escape.end())}
        starts = [at for at in range(len(self._written) + 1) if at not in inside]
        start, end = (self._slot.start + starts[at] for at in span)
        return self._slot._replace(start=start, end=end)

    def _span_of(self, part: Part) -> tuple[int, int] | None:
        if not -len(self._spans) <= part.index < len(self._spans):
            return None
        index = part.index % len(self._spans)
        if not part.length:
            piece = self.pieces[index]
            is_alike = (len(piece) >= _LONG, is_time(piece)) == (part.is_long, part.is_time)
            return self._spans[index] if is_alike else None
        start = (
            self._end_of(index - 1) if part.index >= 0 else self._start_of(index + 1) - part.length
        )
        end = start + part.length
        starts_well = start == 0 or any(start == span[1] for span in self._spans)
        ends_well = end == len(self.text) or any(end == span[0] for span in self._spans)
        return (start, end) if starts_well and ends_well else None


def narrowed(value: str, slot: Slot, part: Part | None) -> Slot | None:
    return Pieces(value, slot).narrowed_to(part) if part else slot


def changed_parts(old: Pieces, new: Pieces) -> list[Part | None]:
    """What changed in a slot: None for all of it, and nothing if no rule could find it again.

    >>> old, new = (Pieces(text, Slot("", "", "", 0, 7)) for text in ("11-4821", "11-9"))
    >>> changed_parts(old, new)
    [Part(index=-1, length=0, is_long=False, is_time=False)]
    """
    stretches = _stretches(old, new)
    if stretches == [(range(len(old.pieces)), range(len(new.pieces)))]:
        return [None]
    found: list[Part | None] = [*_changed_times(old, new, stretches)]
    for a, b in stretches:
        found += _parts_for(old, a, new, b)
    return found if len(found) <= _MAX_PARTS else []


def only_a_token_changed(old: Pieces, new: Pieces) -> bool:
    """Whether some pieces stayed, and the others kept their length and are not plain words."""
    stretches = _stretches(old, new)
    if not stretches or sum(len(b) for _, b in stretches) == len(new.pieces):
        return False
    changed = [(old.between(a), new.between(b)) for a, b in stretches]
    return all(len(a) == len(b) and not (_is_plain(a) and _is_plain(b)) for a, b in changed)


def _is_plain(text: str) -> bool:
    return all(word.isalpha() and word[1:] == word[1:].lower() for word in _PIECE.findall(text))


def _stretches(old: Pieces, new: Pieces) -> list[Hunk]:
    """The runs of pieces that differ. Times are left out, since they change at their own pace."""
    a, b = (["" if is_time(piece) else piece for piece in side.pieces] for side in (old, new))
    runs: list[Hunk] = []
    for gone, come in hunks(a, b):
        if runs and runs[-1][0].stop == gone.start:
            gone_before, come_before = runs.pop()
            gone, come = range(gone_before.start, gone.stop), range(come_before.start, come.stop)
        runs.append((gone, come))
    return runs


def _changed_times(old: Pieces, new: Pieces, stretches: list[Hunk]) -> Iterator[Part]:
    gone, come = ({i for stretch in stretches for i in stretch[side]} for side in (0, 1))
    a = (i for i in range(len(old.pieces)) if i not in gone)
    b = (j for j in range(len(new.pieces)) if j not in come)
    for i, j in zip(a, b, strict=True):
        index = _index_of(old, range(i, i + 1), new, range(j, j + 1))
        if old.pieces[i] != new.pieces[j] and index is not None:
            yield Part(index, is_long=True, is_time=True)


def _parts_for(old: Pieces, a: range, new: Pieces, b: range) -> Iterator[Part]:
    """Base64 has punctuation by chance, so a token in it is known by its length."""
    was, now = old.between(a), new.between(b)
    is_aligned = _PIECE.sub("#", was) == _PIECE.sub("#", now) and len(a) == len(b)
    has_both_cases = was + now not in ((was + now).lower(), (was + now).upper())
    if len(was) == len(now) >= _LONG and (has_both_cases or not is_aligned):
        index = _index_of(old, a, new, b)
        if index is not None:
            yield Part(index, len(now))
    elif is_aligned:
        for i, j in zip(a, b, strict=True):
            index = _index_of(old, range(i, i + 1), new, range(j, j + 1))
            if index is not None:
                yield Part(index, is_long=len(new.pieces[j]) >= _LONG)


def _index_of(old: Pieces, a: range, new: Pieces, b: range) -> int | None:
    """Counted from the nearer end at which both fillings have as many pieces."""
    before, after = b.start, len(new.pieces) - b.stop
    from_start, from_end = a.start == before, len(old.pieces) - a.stop == after
    if from_end and (after <= before or not from_start):
        return -1 - after
    return before if from_start else None
