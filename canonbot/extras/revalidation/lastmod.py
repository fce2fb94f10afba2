"""The ``lastmod`` of sitemaps: reading it, and whether it can vouch for a stored page."""

import math
from datetime import datetime, timedelta, timezone

from msgspec import ValidationError, convert

from canonbot.core.sitemaps import may_list_pages, read_sitemap
from canonbot.core.urls import url_key

_LATEST_ZONE = timezone(-timedelta(hours=12))


def lastmods_in(body: bytes) -> dict[str, str]:
    """By the key of each URL. Empty for anything but a sitemap of pages.

    >>> lastmods_in(b"<urlset><url><loc>http://h/a</loc><lastmod>2026</lastmod></url></urlset>")
    {'http://h/a': '2026'}
    """
    entries = read_sitemap(body).entries if may_list_pages(body) else ()
    return {url_key(entry.url): entry.lastmod for entry in entries if entry.lastmod}


def has_passed(lastmod: str, fetched_at: float) -> bool:
    """Whether a page was fetched after the last moment that its ``lastmod`` could mean.

    A page that was fetched on the day of its ``lastmod`` may have changed again that day.

    >>> noon = datetime(2026, 3, 1, 12, tzinfo=timezone.utc).timestamp()
    >>> [has_passed(text, noon) for text in ("2026-02-27", "2026-03-01", "2026-03-01T11:00Z", "x")]
    [True, False, True, False]
    >>> has_passed("2026-03-01T00:00:00+00:00", noon), has_passed("", noon)
    (False, False)
    """
    return latest_moment(lastmod) <= fetched_at


def latest_moment(lastmod: str) -> float:
    """The last moment that a ``lastmod`` could mean. One that cannot be read could mean any.

    >>> latest_moment("2026-03-01T23:00+09:00") < latest_moment("2026-03-01T18:00Z")
    True
    """
    day, _, time = lastmod.strip().partition("T")
    if not time or time.startswith("00:00:00"):  # a date, written out as its midnight
        time = "23:59:59"
    elif time[5:6] != ":":  # W3C's format may leave out the seconds
        time = f"{time[:5]}:59{time[5:]}"
    try:
        moment = convert(f"{day}T{time}", datetime)
    except ValidationError:
        return math.inf
    return moment.replace(tzinfo=moment.tzinfo or _LATEST_ZONE).timestamp()
