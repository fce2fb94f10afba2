"""The parts of a value that a clock, a counter or a nonce could fill, and the words round them."""

import re
from typing import NamedTuple

TIME = "time"
NUMBER = "number"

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
    r"|\d+ (?:second|minute|hour)s? ago|1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?![a-z0-9]))"
    r"|[a-z0-9]+(?:[.,_+-]{1,2}[a-z0-9]+)*)",
    re.IGNORECASE | re.ASCII,
)
_DIGIT_RUN = re.compile(r"[A-Za-z0-9]*\d[A-Za-z0-9]*(?:[.,-]\d+)*", re.ASCII)
_RANDOM = re.compile(r"(?=.*[a-z][A-Z].*[a-z][A-Z]|.*\d[A-Za-z]+\d|[a-f]+$).{12}")
_WORD_BEFORE = re.compile(r"[^\W\d_]{0,20}[\W_]{0,4}$")
_WORD_AFTER = re.compile(r"[\W_]{0,4}[^\W\d_]{0,20}")
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")
_HALF_A_DAY = 12 * 3600
_LATENCY = 3
_MAX_WORD = 200
_MAX_SLOTS = 100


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
    spans: list[tuple[str, int, int]] = []
    for found in _SLOT.finditer(value):
        word = found[0]
        if found["time"]:
            spans.append((TIME, *found.span()))
        elif len(word) > _MAX_WORD or (len(word) >= 12 and _RANDOM.match(word)):
            spans.append((NUMBER, *found.span()))
        elif not word.isalpha():
            spans += ((NUMBER, *run.span()) for run in _DIGIT_RUN.finditer(value, *found.span()))
        if len(spans) > _MAX_SLOTS:  # a table of figures, not a sentence with a counter in it
            return []
    slots = []
    for index, (form, start, end) in enumerate(spans):
        since = spans[index - 1][2] if index else 0
        until = spans[index + 1][1] if index + 1 < len(spans) else len(value)
        before = _WORD_BEFORE.search(value, max(since, start - 24), start)
        after = _WORD_AFTER.match(value, end, until)
        assert before and after  # both match the empty string
        slots.append(Slot(form, before[0], after[0], start, end))
    return slots


def blank(value: str, slots: list[Slot]) -> str:
    """The value with a mark, which no text can hold, in place of each of these slots."""
    for slot in sorted(slots, key=lambda slot: -slot.start):
        value = f"{value[: slot.start]}\0{value[slot.end :]}"
    return value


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
    """Whether two values differ only in a time of day that moved as far as the real clock did.

    >>> [advanced_by("At 12:30:00", "At 12:30:10", seconds) for seconds in (10, 60)]
    [True, False]
    """
    changed = changed_slots(old, new)
    for a, b in changed or ():
        then = _TIME_OF_DAY.search(old, a.start, a.end)
        now = _TIME_OF_DAY.search(new, b.start, b.end)
        if not then or not now:
            return False
        moved = (_in_seconds(now) - _in_seconds(then)) % _HALF_A_DAY
        drift = (moved - seconds) % _HALF_A_DAY
        if not moved or min(drift, _HALF_A_DAY - drift) > _LATENCY + (0 if now[3] else 60):
            return False
    return bool(changed)


def _in_seconds(time: re.Match[str]) -> int:
    return int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3] or 0)
