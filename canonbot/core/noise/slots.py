"""The parts of a value that a clock, a counter or a nonce could fill, and the words round them.

A value is cut into pieces at its punctuation, and only the pieces that changed make a slot. So the
``scan1`` of ``scan1-9f8a7b6c.jpg`` is still compared.
"""

import re
from collections.abc import Iterable
from itertools import chain, pairwise, starmap
from string import ascii_letters, digits, punctuation
from typing import NamedTuple

from canonbot.core.compare.diffs import Hunk, common_ends, hunks
from canonbot.core.times import TIME_PHRASE, is_time, keeps_time
from canonbot.core.tokens import DASHED_UUID, is_long_token
from canonbot.core.words import WORD, has_digit

TIME = "time"
NUMBER = "number"
"""One piece with a digit in it."""
TOKEN = "token"
"""Random characters. Base64 has punctuation by chance, so a token is known by its length."""
WORDS = "words"

# A time, a UUID and a number such as 1,204 have punctuation inside, and yet are one piece.
_PIECE = re.compile(
    rf"{TIME_PHRASE.pattern}|{DASHED_UUID}|(?<![/=.-])\d+(?:[.,]\d+)+[a-z0-9]*"
    r"|[a-z0-9]+|(?u:\d+|[^\W\d\0-\x7f]+)",
    re.IGNORECASE | re.ASCII,
)
# Letters that are joined to a digit, as in a hash, are no word.
_WORD_BEFORE = re.compile(r"(?:(?<![a-zA-Z0-9])|(?![a-zA-Z]))[^\W\d_]{0,20}[\W_]{0,4}$")
_WORD_AFTER = re.compile(r"[\W_]{0,4}(?:(?![a-zA-Z]+\d)[^\W\d_]{0,20})?")
_JOINT = re.compile("[-_]")
_AFTER_A_TOKEN = " ?&;#.,:'\")]"
_ROUND_A_TOKEN = f"{punctuation} "
_IN_A_TOKEN = frozenset(ascii_letters + digits + punctuation) - frozenset("?&=,")
_MAX_SLOTS = 100
_MIN_TOKEN = 6
_MIN_WORD = 4
_MIN_STEADY_WORDS = 3
_WORDS_BY_CHANCE = 1 / 20  # of a token; a signature of hundreds of characters often spells one


class Slot(NamedTuple):
    form: str
    before: str
    after: str
    start: int
    end: int

    @property
    def worded(self) -> bool:
        """Whether words say what the slot is for, as in "Read # times"."""
        return WORD.search(self.before + self.after) is not None

    @property
    def length(self) -> int:
        """Only a token has a fixed one."""
        return self.end - self.start if self.form == TOKEN else 0

    def text_in(self, value: str) -> str:
        return value[self.start : self.end].strip(_ROUND_A_TOKEN)


class _Pieces:
    def __init__(self, value: str) -> None:
        self.value = value
        found = list(_PIECE.finditer(value))
        self.texts = [piece[0] for piece in found]
        self.starts = [*map(re.Match.start, found), len(value)]
        self.ends = [0, *map(re.Match.end, found)]
        """Where the piece before each one ends."""

    def figures(self, indexes: range) -> list[Slot]:
        """The times and numbers among some pieces."""
        found = [index for index in indexes if has_digit(self.texts[index])]
        is_a_table = len(found) > _MAX_SLOTS  # and not a sentence with a counter in it
        return [] if is_a_table else list(map(self._figure, found))

    def _figure(self, index: int) -> Slot:
        value, start, end = self.value, self.starts[index], self.ends[index + 1]
        before, after = _word_before(value, start), _word_after(value, end)
        if not is_time(self.texts[index]):
            return Slot(NUMBER, before, after, start, end)
        if self.texts[index].isdigit():  # random letters may be joined to it: "1767400000-Xk"
            before, after = _JOINT.split(before)[-1], _JOINT.split(after)[0]
        return Slot(TIME, before, after, start, end)

    def cut_at_its_time(self, indexes: range) -> list[range]:
        """The pieces before their first time, that time, and the rest; or else all of them."""
        for index in indexes:
            if is_time(self.texts[index]):
                cuts = (indexes.start, index, index + 1, indexes.stop)
                return list(starmap(range, pairwise(cuts)))
        return [indexes]

    def token(self, indexes: range) -> Slot | None:
        """Some pieces with the punctuation round them, unless they are all times and numbers."""
        if all(
            is_time(text) or text.isdigit() for text in self.texts[indexes.start : indexes.stop]
        ):
            return None
        start = self.ends[indexes.start]
        text = self.value[start : self.starts[indexes.stop]].rstrip(_AFTER_A_TOKEN)
        return _token_at(self.value, start, len(text))


def _word_before(value: str, start: int) -> str:
    found = _WORD_BEFORE.search(value, max(0, start - 24), start)
    assert found  # it matches the empty string
    return found[0]


def _word_after(value: str, end: int) -> str:
    """In a URL, what follows may be the file's own name, or a query that was handed on."""
    if "/" in value and value.startswith(("?", "&", ";", "/"), end):
        return ""
    found = _WORD_AFTER.match(value, end)
    assert found  # it matches the empty string
    return found[0]


def _token_at(value: str, start: int, length: int) -> Slot | None:
    """None if these characters end inside a word, or hold a separator, a decimal or a real word.

    A token is in ASCII: in a script with no spaces and no case, any sentence would pass for one.
    """
    end = start + length
    slot = Slot(TOKEN, _word_before(value, start), "", start, end)
    text = slot.text_in(value)
    is_cut = end > len(value) or f"{value} "[end - 1 : end + 1].isalnum()
    in_words = sum(map(len, filter(_is_readable, _PIECE.findall(text))))
    is_readable = not _IN_A_TOKEN.issuperset(text) or in_words > len(text) * _WORDS_BY_CHANCE
    return None if is_cut or is_readable or len(text) < _MIN_TOKEN else slot


def _is_readable(piece: str) -> bool:
    is_a_word = len(piece) >= _MIN_WORD and piece.strip("abcdef").isalpha() and piece[1:].islower()
    return is_a_word or "." in piece


def figures_of(value: str) -> list[Slot]:
    """Each time and number in a value.

    >>> figures_of("Read 52 times")
    [Slot(form='number', before='Read ', after=' times', start=5, end=7)]
    """
    pieces = _Pieces(value)
    return pieces.figures(range(len(pieces.texts)))


def tokens_of(value: str, length: int) -> list[Slot]:
    """
    >>> tokens_of("/a?sig=Xk2-mQv7", 9)
    [Slot(form='token', before='sig', after='', start=6, end=15)]
    """
    starts = _Pieces(value).ends[:_MAX_SLOTS]
    return list(filter(None, (_token_at(value, start, length) for start in starts)))


def changed_slots(old: str, new: str) -> list[tuple[Slot, Slot]]:
    """The slots whose values differ; none if anything else does.

    >>> [old.form for old, new in changed_slots("5 views at 12:30", "5 views at 12:31")]
    ['time']
    >>> changed_slots("5 views", "5 likes")
    []
    """
    a, b = _Pieces(old), _Pieces(new)
    was: list[Slot] = []
    now: list[Slot] = []
    runs = _changed_runs(a.texts, b.texts)[:_MAX_SLOTS]
    for gone, come in chain.from_iterable(_cut_at_its_time(a, b, run) for run in runs):
        token, new_token = a.token(gone), b.token(come)
        if token and new_token and token.length == new_token.length:
            was.append(token)
            now.append(new_token)
        else:
            was += a.figures(gone)
            now += b.figures(come)
    return list(zip(was, now, strict=False)) if blank(old, was) == blank(new, now) else []


def _changed_runs(old: list[str], new: list[str]) -> list[Hunk]:
    """As ``hunks``, with those that touch joined."""
    runs: list[Hunk] = []
    for gone, come in hunks(old, new):
        if runs and runs[-1][0].stop == gone.start:
            gone_before, come_before = runs.pop()
            gone, come = range(gone_before.start, gone.stop), range(come_before.start, come.stop)
        runs.append((gone, come))
    return runs


def _cut_at_its_time(old: _Pieces, new: _Pieces, run: Hunk) -> Iterable[Hunk]:
    """The token of ``9f8a7b6c-1767400000`` is the same slot, whether or not the clock ticks."""
    gone, come = old.cut_at_its_time(run[0]), new.cut_at_its_time(run[1])
    return zip(gone, come, strict=True) if len(gone) == len(come) else [run]


def changed_words(old: str, new: str) -> list[Slot]:
    """Where a value that is partly steady changed, by the two steady words on either side.

    Empty if too little stayed for the two to be one value. Beside a token whose length varies, any
    word is enough: it may be the name that the token signs.

    >>> changed_words("Leaf 1, last seen by Ann", "Leaf 1, last seen by Bo Li")
    [Slot(form='words', before='seen by ', after='', start=21, end=26)]
    >>> changed_words("/a/oak/front.jpg", "/a/elm/front.jpg")
    [Slot(form='words', before='a/', after='/front.jpg', start=3, end=6)]
    >>> changed_words("/a/oak.jpg", "/a/elm.jpg")
    []
    """
    pieces = _Pieces(new)
    first, steady_at_end = common_ends(_Pieces(old).texts, pieces.texts)
    last = len(pieces.texts) - steady_at_end
    start = pieces.starts[first] if first else 0
    end = max(start, pieces.ends[last]) if steady_at_end else len(new)
    if any(map(is_long_token, new[start:end].split("."))):
        is_steady = first + steady_at_end > 0
    elif " " in old + new:
        is_steady = first + steady_at_end >= _MIN_STEADY_WORDS
    else:
        is_steady = _file_name(old) == _file_name(new) != ""
    if not is_steady:
        return []
    before = new[pieces.starts[max(0, first - 2)] : start]
    after = new[end : pieces.ends[min(len(pieces.texts), last + 2)]]
    return [Slot(WORDS, before, after, start, end)]


def _file_name(url: str) -> str:
    return url.partition("?")[0].rstrip("/").rpartition("/")[2]


def words_between(value: str, before: str, after: str) -> list[Slot]:
    """The shortest stretch of a value that has these words on either side, if there is one."""
    found = value.rfind(before) if before else 0
    start = found + len(before)
    end = value.find(after, start) if after else len(value)
    return [Slot(WORDS, before, after, start, end)] if min(found, end) >= 0 else []


def blank(value: str, slots: list[Slot]) -> str:
    """The value with a mark, which no text can hold, in place of each of these slots."""
    parts, done = [], 0
    for slot in sorted(slots, key=lambda slot: slot.start):
        if slot.start >= done:
            parts.append(value[done : slot.start])
        done = max(done, slot.end)
    return "\0".join((*parts, value[done:]))


def advanced_by(old: str, new: str, seconds: float) -> bool:
    """Whether two values differ only in times that moved as far as the real clock did.

    >>> [advanced_by("At 12:30:00", "At 12:30:10", seconds) for seconds in (10, 60)]
    [True, False]
    """
    return are_two_times(old, new) and all(
        keeps_time(a.text_in(old), b.text_in(new), seconds) for a, b in changed_slots(old, new)
    )


def are_two_times(old: str, new: str) -> bool:
    """Whether two values differ, and only in times."""
    return {slot.form for pair in changed_slots(old, new) for slot in pair} == {TIME}
