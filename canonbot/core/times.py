"""Times in a text: where they stand, which moments they could mean, and whether they keep time.

Stored noise rules and items' digests depend on where a time begins and ends, so a pattern here may
gain a spelling, but may not cut one differently.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

_HALF_A_DAY = 43_200
_LATENCY = 3
_TIME = re.compile(
    r"(?<!\d)(?:"
    r"(?P<day>2\d{3}-?\d\d-?\d\d)[T _-]?(?P<hms>\d\d[:-]?\d\d[:-]?\d\d)(?P<fraction>[.,]\d+)?"
    r"(?P<zone>Z|[+-]\d\d:?\d\d)?"
    r"|(?P<epoch>[12]\d{9})(?P<finer>(?:\d{3}){0,3}(?:\.\d+)?)"
    r"|(?P<hour>\d\d?)(?::(?=\d\d)|[时時])(?P<minute>\d\d?)"
    r"(?:(?::(?=\d\d)|分)(?P<second>\d\d?)(?:\.\d+)?)?(?: ?(?P<half>[ap])m)?"
    r")(?!\d)",
    re.IGNORECASE | re.ASCII,
)
_NAMES = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}"
)
_DATE_PART = rf"(?:\d[\d./-]{{0,9}}(?:st|nd|rd|th|[年月日])?|{_NAMES})"
TIME_PHRASE = re.compile(
    rf"(?:{_DATE_PART}(?:[, T]{{1,2}}|(?<=[年月日]))(?:at )?){{0,4}}"
    r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m\b)?(?:Z|[+-]\d\d:?\d\d)?(?![a-z0-9:])"
    rf"(?:,? {_DATE_PART}(?![a-z0-9])){{0,3}}"
    r"|\d\d?[时時]\d\d?分(?:\d\d?秒)?"
    r"|20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d(?![a-z0-9])"
    r"|\d+ (?:second|minute|hour)s? ago|1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?![a-z0-9])",
    re.IGNORECASE | re.ASCII,
)
"""A time with the words of its date, which change with it, as in "Mon 2 March at 14:30"."""


class Time(NamedTuple):
    start: int
    end: int
    moments: list[float]
    """In Unix time. With no zone given, it may be local time or UTC."""
    has_date: bool
    has_seconds: bool
    fraction: str
    """The digits after the seconds."""


def is_time(text: str) -> bool:
    return TIME_PHRASE.fullmatch(text) is not None


def times_in(text: str, now: float) -> Iterator[Time]:
    """A time of day with no date stands for the last moment before ``now`` that a clock showed it.

    >>> [found.moments for found in times_in("2001-09-09T01:46:40Z or 1000000001500", 0)]
    [[1000000000.0], [1000000001.0]]
    """
    for found in _TIME.finditer(text):
        fraction = re.sub(r"\D", "", found["fraction"] or found["finer"] or "").rstrip("0")
        has_date = not found["minute"]
        has_seconds = has_date or bool(found["second"])
        yield Time(*found.span(), _moments(found, now), has_date, has_seconds, fraction)


def keeps_time(old: str, new: str, seconds: float) -> bool:
    """Whether a time moved as far as the real clock did.

    >>> keeps_time("12:59:55", "1:00:05", 10), keeps_time("14:30", "16:45", 10)
    (True, False)
    """
    then, now = _TIME.search(old), _TIME.search(new)
    if then is None or now is None:
        return False
    has_same_words = old.replace(then[0], "") == new.replace(now[0], "")
    if not (then["minute"] and now["minute"]):
        pairs = zip(_moments(then, 0), _moments(now, 0), strict=False)
        return has_same_words and any(abs(b - a - seconds) <= _LATENCY for a, b in pairs)
    start, end = _time_of_day(then), _time_of_day(now)
    is_ambiguous = not now["half"] and max(int(then["hour"]), int(now["hour"])) <= 12
    dial = _HALF_A_DAY if is_ambiguous else 2 * _HALF_A_DAY
    slack = _LATENCY if now["second"] else _LATENCY + 60
    moved = (end - start) % dial
    # The date may change only if noon or midnight came between.
    is_same_half = 0 <= start % _HALF_A_DAY + seconds - slack < _HALF_A_DAY - 2 * slack
    if not moved or (is_same_half and not has_same_words):
        return False
    drift = (moved - seconds) % dial
    return min(drift, dial - drift) <= slack


def _time_of_day(found: re.Match[str]) -> int:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] in "pP" else 0)
    return hour * 3600 + int(found["minute"]) * 60 + int(found["second"] or 0)


def _moments(found: re.Match[str], now: float) -> list[float]:
    if found["epoch"]:
        return [float(found["epoch"])]
    local = datetime.fromtimestamp(now, UTC).astimezone().utcoffset()
    offsets = {0.0, local.total_seconds() if local else 0.0}
    if found["minute"]:
        return [now - (now + offset - _time_of_day(found)) % _HALF_A_DAY for offset in offsets]
    digits = re.sub(r"\D", "", found["day"] + found["hms"])
    try:
        as_utc = datetime.strptime(digits + (found["zone"] or "Z").upper(), "%Y%m%d%H%M%S%z")
    except ValueError:
        return []
    return [as_utc.timestamp() - offset for offset in ({0} if found["zone"] else offsets)]
