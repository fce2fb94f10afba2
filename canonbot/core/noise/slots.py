"""The parts of a value that a clock, a counter or a nonce could fill, and the words round them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from canonbot.core.compare.diffs import common_start

TIME = "time"
NUMBER = "number"
WORDS = "words"

_NAMES = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}"
)
_DATE_PART = rf"(?:\d[\d./-]{{0,9}}(?:st|nd|rd|th|[年月日])?|{_NAMES})"
_SLOT = re.compile(
    r"(?<![a-z0-9])(?:"
    rf"(?P<time>(?:{_DATE_PART}(?:[, T]{{1,2}}|(?<=[年月日]))(?:at )?){{0,4}}"
    r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m\b)?(?:Z|[+-]\d\d:?\d\d)?(?![a-z0-9:])"
    rf"(?:,? {_DATE_PART}(?![a-z0-9])){{0,3}}"
    r"|\d\d?[时時]\d\d?分(?:\d\d?秒)?"
    r"|20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d(?![a-z0-9])"
    r"|\d+ (?:second|minute|hour)s? ago|1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?![a-z0-9]))"
    r"|[a-z0-9]+(?:[.,_+-]{1,2}[a-z0-9]+)*)",
    re.IGNORECASE | re.ASCII,
)
_DIGIT_RUN = re.compile(r"[A-Za-z0-9]*\d[A-Za-z0-9]*(?:[.,-]\d+)*", re.ASCII)
_RANDOM = re.compile(r"(?=.*[a-z][A-Z].*[a-z][A-Z]|.*\d[A-Za-z]+\d|[a-f]+$).{12}")
# A parameter may also stand, escaped, in a URL that is itself the value of a parameter.
_URL_PART = re.compile(
    r"(?:[?&;]|%3F|%26)[\w.\[\]-]{1,40}(?:=|%3D)((?:(?!%26|%3F)[^&#?;\s,\"'])+)"
    r"|(?<=[^/]/)(?=[^/\s]{0,200}[\dA-Z])([^/\s?&#;.]{12,200})(?=/)"
)
_PLAIN_START = re.compile(r"(?:(?:[A-Z]?[a-z]+|\d{1,6})[_.-])*")
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}$")
_WORD_BEFORE = re.compile(r"[^\W\d_]{0,20}[\W_]{0,4}$")
_WORD_AFTER = re.compile(r"[\W_]{0,4}[^\W\d_]{0,20}")
# Reads a time that _SLOT has found, so a new way to write the time of day belongs in both.
_TIME_OF_DAY = re.compile(r"(\d\d?)[:时時](\d\d?)(?:[:分](\d\d?)(?:[.,]\d+)?)?")
_HALF_A_DAY = 12 * 3600
_EPOCH_DIGITS = 10
_LATENCY = 3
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


def is_time(text: str) -> bool:
    found = _SLOT.fullmatch(text)
    return found is not None and found["time"] is not None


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
        elif len(word) > _MAX_WORD or (len(word) >= 12 and _RANDOM.match(word)):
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
    start = common_start(a, b)
    end = common_start(a[start:][::-1], b[start:][::-1])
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
        a.form == b.form == TIME
        and _keeps_time(old[a.start : a.end], new[b.start : b.end], seconds)
        for a, b in changed
    )


def _keeps_time(old: str, new: str, seconds: float) -> bool:
    if old[:_EPOCH_DIGITS].isdecimal() and new[:_EPOCH_DIGITS].isdecimal():
        if old.startswith("1"):  # since 1970
            return abs(int(new[:_EPOCH_DIGITS]) - int(old[:_EPOCH_DIGITS]) - seconds) <= _LATENCY
        old, new = (f"{t[:8]} {t[8:10]}:{t[10:12]}:{t[12:]}" for t in (old, new))  # 20260301143000
    then, now = _TIME_OF_DAY.search(old), _TIME_OF_DAY.search(new)
    if not then or not now:
        return False
    dial = _HALF_A_DAY if max(int(then[1]), int(now[1])) <= 12 else 2 * _HALF_A_DAY
    slack = _LATENCY if now[3] else _LATENCY + 60
    start, moved = _in_seconds(then), (_in_seconds(now) - _in_seconds(then)) % dial
    # The date, or "am", may change only if noon or midnight came between.
    is_same_half = 0 <= start % _HALF_A_DAY + seconds - slack < _HALF_A_DAY - 2 * slack
    if not moved or (is_same_half and old.replace(then[0], "") != new.replace(now[0], "")):
        return False
    drift = (moved - seconds) % dial
    return min(drift, dial - drift) <= slack


def _in_seconds(time: re.Match[str]) -> int:
    return int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3] or 0)
