"""Times in a text, and the moments that they could stand for."""

import re
import time
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

_HALF_A_DAY = 43_200
_TIME = re.compile(
    r"(?<!\d)(?:"
    r"(?P<day>2\d{3}-?\d\d-?\d\d)[T _-]?(?P<hms>\d\d[:-]?\d\d[:-]?\d\d)(?P<fraction>[.,]\d+)?"
    r"(?P<zone>Z|[+-]\d\d:?\d\d)?"
    r"|(?P<epoch>[12]\d{9})(?P<finer>(?:\d{3}){0,3}(?:\.\d+)?)"
    r"|(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?(?: ?[ap]m)?"
    r")(?!\d)",
    re.IGNORECASE | re.ASCII,
)


class Time(NamedTuple):
    start: int
    end: int
    moments: list[float]
    """In Unix time. With no zone given, it may be local time or UTC."""
    has_date: bool
    has_seconds: bool
    fraction: str
    """The digits after the seconds."""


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


def _moments(found: re.Match[str], now: float) -> list[float]:
    if found["epoch"]:
        return [float(found["epoch"])]
    offsets = {0, time.localtime(now).tm_gmtoff}
    if found["minute"]:
        of_day = int(found["hour"]) * 3600 + int(found["minute"]) * 60 + int(found["second"] or 0)
        return [now - (now + offset - of_day) % _HALF_A_DAY for offset in offsets]
    digits = re.sub(r"\D", "", found["day"] + found["hms"])
    try:
        as_utc = datetime.strptime(digits + (found["zone"] or "Z").upper(), "%Y%m%d%H%M%S%z")
    except ValueError:
        return []
    return [as_utc.timestamp() - offset for offset in ({0} if found["zone"] else offsets)]
