"""The times in a value that the spider took from its own clock."""

from datetime import UTC, datetime
from functools import lru_cache

from canonbot.core.items.origin import Origin
from canonbot.core.times import Time, times_in
from canonbot.core.words import has_digit

BEFORE_START = 10.0
"""A spider may note the time as its module is imported, a moment before the crawl starts."""

# A clock that is cut to whole seconds runs up to a second behind.
_SLACK = 2.0
_CLOCK_NAMES = ("scrap", "crawl", "fetch", "download", "retriev", "extract", "visit", "seen")
_DATE_FORMATS = (
    *("%a, %d %b %Y", "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d %B %Y", "%B %d, %Y", "%b %d, %Y", "%a %b %d"),
)


def without_clocks(name: str, text: str, origin: Origin, now: float) -> str:
    """The text with a mark for each time that lies within the run, and that the page does not give.

    A spider may have converted a date or a minute from the page, so those count only in a field
    whose name says that it is the time of the crawl.

    >>> origin = Origin(["http://h/"], b"", "utf-8", started_at=1.7e9, received_at=1.7e9 + 5)
    >>> without_clocks("at", "1700000006, not 1000000000", origin, now=1.7e9 + 7)
    '\\x00, not 1000000000'
    """
    if not has_digit(text):
        return text
    is_named = any(map(name.lower().__contains__, _CLOCK_NAMES))
    masked = text
    for found in reversed(list(times_in(text, now))):
        if _is_own_clock(found, is_named, origin, now):
            masked = masked[: found.start] + "\0" + masked[found.end :]
    if masked == text and not is_named:
        return text
    for day in _days_of(int(origin.started_at // 60), int(now // 60)):
        masked = masked.replace(day, "\0")
    return text if masked == text or origin.prints(text) else masked


def _is_own_clock(found: Time, is_named: bool, origin: Origin, now: float) -> bool:
    if not found.has_seconds and not is_named:
        return False
    began = origin.started_at - BEFORE_START
    windows = [(origin.received_at - _SLACK, now), (began, origin.started_at + _SLACK)]
    if found.has_date and (is_named or found.fraction):  # it may come from an earlier page
        windows = [(began, now)]
    cut = 0 if found.has_seconds else 60
    for moment in found.moments:
        if any(since - cut <= moment <= until for since, until in windows):
            return is_named or not _may_be_converted(moment, found.fraction, origin)
    return False


def _may_be_converted(moment: float, fraction: str, origin: Origin) -> bool:
    """Whether the reply gives the moment in another form, in whatever time zone."""
    minutes, epoch = f"{datetime.fromtimestamp(moment, UTC):%M:%S}", f"{moment:.0f}"
    if fraction:
        # The whole seconds come first, since one search for them serves many items.
        return any(
            origin.prints(seconds) and origin.prints(seconds + point + fraction)
            for seconds, point in ((minutes, "."), (epoch, ""), (epoch, "."))
        )
    return not origin.encoding or origin.prints(minutes) or origin.prints(epoch)


@lru_cache(maxsize=2)
def _days_of(first_minute: int, last_minute: int) -> list[str]:
    """The days on which the run began and on which it is now, as they are often written."""
    days = set()
    for minute in (first_minute, last_minute - 1, last_minute):
        moment = datetime.fromtimestamp(minute * 60, UTC)
        days |= {moment.date(), moment.astimezone().date()}
    return [day.strftime(form) for day in sorted(days) for form in _DATE_FORMATS]
