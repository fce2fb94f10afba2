"""The parts of a value that a clock, a counter or a nonce could fill, and the words round them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from canonbot.core.compare.diffs import common_ends
from canonbot.core.times import TIME_PHRASE, is_time, keeps_time
from canonbot.core.tokens import may_be_token

TIME = "time"
NUMBER = "number"
WORDS = "words"

_SLOT = re.compile(
    rf"(?<![a-z0-9])(?:(?P<time>{TIME_PHRASE.pattern})|[a-z0-9]+(?:[.,_+-]{{1,2}}[a-z0-9]+)*)",
    re.IGNORECASE | re.ASCII,
)
_DIGIT_RUN = re.compile(r"[A-Za-z0-9]*\d[A-Za-z0-9]*(?:[.,-]\d+)*", re.ASCII)
# A parameter may also stand, escaped, in a URL that is itself the value of a parameter.
_URL_PART = re.compile(
    r"(?:[?&;]|%3F|%26)[\w.\[\]-]{1,40}(?:=|%3D)((?:(?!%26|%3F)[^&#?;\s,\"'])+)"
    r"|(?<=[^/]/)(?=[^/\s]{0,200}[\dA-Z])([^/\s?&#;.]{12,200})(?=/)"
)
_PLAIN_START = re.compile(r"(?:(?:[A-Z]?[a-z]+|\d{1,6})[_.-])*")
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}$")
_WORD_BEFORE = re.compile(r"[^\W\d_]{0,20}[\W_]{0,4}$")
_WORD_AFTER = re.compile(r"[\W_]{0,4}[^\W\d_]{0,20}")
_MAX_WORD = 200
_MAX_SLOTS = 100
_PIECE = re.compile(r"[^\W_]+|[\W_]+")
_URL_PIECE = re.compile(r"[^/?&]+|.")
_MIN_STEADY_WORDS = 3
_ANCHOR = 4  # two words, and what separates them


class Slot(NamedTuple):
    form: str
    before: str
    after: str
    start: int
    end: int

    @property
    def worded(self) -> bool:
        """Whether words say what the slot is for, as in "Read # times"."""
        return any(character.isalpha() for character in self.before + self.after)


def slots_of(value: str) -> list[Slot]:
    """Each time, number and random token in a value.

    >>> slots_of("Read 52 times")
    [Slot(form='number', before='Read ', after=' times', start=5, end=7)]
    """
    spans = list(islice(_spans(value), _MAX_SLOTS + 1))
    if len(spans) > _MAX_SLOTS:  # a table of figures, not a sentence with a counter in it
        return []
    slots = []
    for index, (form, start, end) in enumerate(spans):
        since = spans[index - 1][2] if index else 0
        until = spans[index + 1][1] if index + 1 < len(spans) else len(value)
        before = _WORD_BEFORE.search(value, max(since, start - 24), start)
        # In a URL, what follows may be the file's own name, or a query that was handed on.
        ends_a_part = "/" in value and value.startswith(("?", "&", ";", "/", "%26"), end)
        after = _WORD_AFTER.match(value, end, end if ends_a_part else until)
        assert before and after  # both match the empty string
        slots.append(Slot(form, before[0], after[0], start, end))
    return slots


def _spans(value: str) -> Iterator[tuple[str, int, int]]:
    """In a URL, a parameter's value or a token between slashes is one span, whatever it holds."""
    done = 0
    for part in _URL_PART.finditer(value) if "/" in value or "?" in value else ():
        start, end = part.span(part.lastindex or 0)
        text = value[start:end]
        is_a_name = _EXTENSION.search(text) if part[1] else _PLAIN_START.fullmatch(f"{text}-")
        if not is_a_name and not value.startswith(("%3F", "?"), end if part[1] else start):
            yield from _spans_in_text(value, done, start)
            yield TIME if is_time(text) else NUMBER, start, end
            done = end
    yield from _spans_in_text(value, done, len(value))


def _spans_in_text(value: str, since: int, until: int) -> Iterator[tuple[str, int, int]]:
    for found in _SLOT.finditer(value, since, until):
        word, (start, end) = found[0], found.span()
        if found["time"]:
            yield TIME, start, end
        elif len(word) > _MAX_WORD or may_be_token(word):
            name, ending = _PLAIN_START.match(word), _EXTENSION.search(word)
            if name and ending and name.end() < ending.start():  # as in leaf-1-9f8a7b6c5d.jpg
                yield from _digit_runs(value, start, start + name.end())
                start, end = start + name.end(), start + ending.start()
            yield NUMBER, start, end
        elif not word.isalpha():
            yield from _digit_runs(value, start, end)


def _digit_runs(value: str, start: int, end: int) -> Iterator[tuple[str, int, int]]:
    return ((NUMBER, *run.span()) for run in _DIGIT_RUN.finditer(value, start, end))


def changed_words(old: str, new: str) -> Slot | None:
    """Where a value that is partly steady changed, by the steady words on either side.

    None if too little stayed for the two to be one value.

    >>> changed_words("Leaf 1, last seen by Ann", "Leaf 1, last seen by Bo Li")
    Slot(form='words', before='seen by ', after='', start=21, end=26)
    >>> changed_words("/a/oak/front.jpg", "/a/elm/front.jpg")
    Slot(form='words', before='/a/', after='/front.jpg', start=3, end=6)
    >>> changed_words("/a/oak.jpg", "/a/elm.jpg") is None
    True
    """
    is_url = " " not in old + new
    a, b = (_URL_PIECE.findall(v) if is_url else _PIECE.findall(v) for v in (old, new))
    start, end = common_ends(a, b)
    head, tail = b[:start], b[len(b) - end :]
    if is_url:
        names = {url.partition("?")[0].rstrip("/").rpartition("/")[2] for url in (old, new)}
        is_steady = len(names) == 1 and names != {""}
    else:
        is_steady = sum(piece.isalnum() for piece in head + tail) >= _MIN_STEADY_WORDS
    if not is_steady:
        return None
    before, after = "".join(head[-_ANCHOR:]), "".join(tail[:_ANCHOR])
    return Slot(WORDS, before, after, len("".join(head)), len(new) - len("".join(tail)))


def words_between(value: str, before: str, after: str) -> Slot | None:
    """The shortest stretch of a value that has these words on either side."""
    found = value.rfind(before) if before else 0
    start = found + len(before)
    end = value.find(after, start) if after else len(value)
    return Slot(WORDS, before, after, start, end) if min(found, end) >= 0 else None


def blank(value: str, slots: list[Slot]) -> str:
    """The value with a mark, which no text can hold, in place of each of these slots."""
    parts, done = [], 0
    for slot in sorted(slots, key=lambda slot: slot.start):
        if slot.start >= done:
            parts.append(value[done : slot.start])
        done = max(done, slot.end)
    return "\0".join((*parts, value[done:]))


def changed_slots(old: str, new: str) -> list[tuple[Slot, Slot]] | None:
    """The slots whose values differ; None if anything else does.

    >>> [old.form for old, new in changed_slots("5 views at 12:30", "5 views at 12:31")]
    ['time']
    >>> changed_slots("5 views", "5 likes") is None
    True
    """
    old_slots, new_slots = slots_of(old), slots_of(new)
    if blank(old, old_slots) != blank(new, new_slots):
        return None
    pairs = zip(old_slots, new_slots, strict=False)
    return [(a, b) for a, b in pairs if old[a.start : a.end] != new[b.start : b.end]]


def advanced_by(old: str, new: str, seconds: float) -> bool:
    """Whether two values differ only in times that moved as far as the real clock did.

    >>> [advanced_by("At 12:30:00", "At 12:30:10", seconds) for seconds in (10, 60)]
    [True, False]
    """
    changed = changed_slots(old, new) or []
    return bool(changed) and all(
        a.form == b.form == TIME and keeps_time(old[a.start : a.end], new[b.start : b.end], seconds)
        for a, b in changed
    )
