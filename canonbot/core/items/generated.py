"""Finding the values that a spider makes up itself: the time now, and random ids."""

import re
import time
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from functools import lru_cache

Spellings = tuple[str, ...]
"""The ways in which a page could hold a value, in lower case."""

_MAX_LENGTH = 300
# A clock that is cut to whole seconds runs up to a second behind.
_SLACK = 2.0
# A spider may note the time as its module is imported, a moment before the crawl starts.
BEFORE_START = 10.0
_DAY = 86_400
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y"),
    *("%m-%d-%Y", "%a, %d %b %Y", "%d %b %Y", "%d %B %Y", "%B %d, %Y", "%b %d, %Y", "%a %b %d"),
)
_HINT = re.compile(r"20\d\d|\d:\d\d(?!\d)|[0-9a-fA-F]{8}")
_TOKENS = (
    r"(?<![0-9a-f])(?P<uuid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32})(?![0-9a-f])"
    r"|(?<!\d)(?:"
    r"(?P<day>2\d{3}-?\d\d-?\d\d)[T _-]?(?P<hms>\d\d[:-]?\d\d[:-]?\d\d)(?P<fraction>[.,]\d+)?"
    r"(?P<zone>Z|[+-]\d\d:?\d\d)?"
    r"|(?P<epoch>[12]\d{9})(?P<finer>(?:\d{3}){0,3}(?:\.\d+)?)"
    r"|(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?(?: ?[ap]m)?"
    r"|(?P<today>%s))(?!\d)"
)
# By RFC 9562, versions 3 and 5 are hashes of a name. The others come from chance or a clock.
_RANDOM_UUID = re.compile(r".{8}-.{4}-[1467]...-[89ab].*|.{12}4...[89ab].{15}")


class Generated:
    """One serves a whole crawl, which began at ``started_at``."""

    def __init__(self, started_at: float) -> None:
        self._started_at = started_at
        self._hash_fields: set[str] = set()

    def mask(
        self,
        field: str,
        text: str,
        received_at: float,
        is_on_page: Callable[[Spellings], bool] | None = None,
    ) -> str:
        """The text with a mark in place of each value that the spider may have made up.

        >>> now = time.time()
        >>> Generated(now).mask("seen", f"at {now}, not 1000000000", now)
        'at \\x00, not 1000000000'
        """
        if len(text) > _MAX_LENGTH or not _HINT.search(text):
            return text

        def replace(found: re.Match[str]) -> str:
            if found["uuid"]:
                spellings = self._random_id(field, found["uuid"].lower())
            else:
                spellings = self._time_now(found, received_at)
            is_made_up = spellings and not (is_on_page and is_on_page(spellings))
            return "\0" if is_made_up else found[0]

        return _pattern(_today()).sub(replace, text)

    def _random_id(self, field: str, token: str) -> Spellings:
        # One MD5 digest in 64 looks like a random UUID. The other 63 show what the field holds.
        if not _RANDOM_UUID.fullmatch(token):
            if len(self._hash_fields) < 1_000:
                self._hash_fields.add(field)
            return ()
        if "-" not in token and field in self._hash_fields:
            return ()
        bare = token.replace("-", "")
        return bare, "-".join((bare[:8], bare[8:12], bare[12:16], bare[16:20], bare[20:]))

    def _time_now(self, found: re.Match[str], received_at: float) -> Spellings:
        if found["today"]:
            return _today()
        precision = 60 if found["minute"] and not found["second"] else 0
        windows = (
            (received_at - _SLACK, time.time()),
            (self._started_at - BEFORE_START, self._started_at + _SLACK),
        )
        for moment in _moments(found):
            if any(since - precision <= moment <= until for since, until in windows):
                return (found[0].lower(), *_other_spellings(moment, found))
        return ()


def _moments(found: re.Match[str]) -> list[float]:
    """The timestamps that a time could stand for: with no zone given, local time or UTC."""
    if found["epoch"]:
        return [float(found["epoch"])]
    now = time.time()
    offsets = {0, time.localtime().tm_gmtoff}
    if found["minute"]:
        of_day = int(found["hour"]) * 3600 + int(found["minute"]) * 60 + int(found["second"] or 0)
        return [now - (now + offset - of_day) % (_DAY / 2) for offset in offsets]
    digits = re.sub(r"\D", "", found["day"] + found["hms"])
    try:
        as_utc = datetime.strptime(digits + (found["zone"] or "Z").upper(), "%Y%m%d%H%M%S%z")
    except ValueError:
        return []
    return [as_utc.timestamp() - offset for offset in ({0} if found["zone"] else offsets)]


def _other_spellings(moment: float, found: re.Match[str]) -> Spellings:
    """What to look for on a page whose time the spider has converted to another form."""
    fraction = re.sub(r"\D", "", found["fraction"] or found["finer"] or "").rstrip("0")
    minutes = time.strftime("%M:%S", time.gmtime(moment))
    if fraction:
        return f"{minutes}.{fraction}", f"{moment:.0f}{fraction}", f"{moment:.0f}.{fraction}"
    return minutes, f"{moment:.0f}"


def _today() -> Spellings:
    return _spellings_of_today(int(time.time() // 60))


@lru_cache(maxsize=1)
def _spellings_of_today(minute: int) -> Spellings:
    start = datetime.fromtimestamp(minute * 60, timezone.utc)
    # An item that is read just after midnight may have been made just before.
    moments = (start, start - timedelta(minutes=1))
    days: set[date] = {day for m in moments for day in (m.date(), m.astimezone().date())}
    return tuple(day.strftime(form).lower() for day in sorted(days) for form in _DATE_FORMATS)


@lru_cache(maxsize=1)
def _pattern(today: Spellings) -> re.Pattern[str]:
    return re.compile(_TOKENS % "|".join(map(re.escape, today)), re.IGNORECASE | re.ASCII)
