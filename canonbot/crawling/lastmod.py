"""The ``lastmod`` of sitemaps: reading it, and whether it can vouch for a stored page."""

import zlib
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from msgspec import ValidationError, convert
from scrapy.utils.gz import gunzip
from scrapy.utils.sitemap import Sitemap

from canonbot.core.urls import url_key

_MAX_SIZE = 50 * 2**20
_SNIFFED = 4_096
_LATEST_ZONE = timezone(-timedelta(hours=12))


def lastmods_in(body: bytes) -> dict[str, str]:
    """By the key of each URL. Empty for anything but a sitemap of pages.

    >>> lastmods_in(b"<urlset><url><loc>http://h/a</loc><lastmod>2026</lastmod></url></urlset>")
    {'http://h/a': '2026'}
    """
    with suppress(Exception):  # what zlib and lxml raise on a damaged file depends on their version
        is_packed = body.startswith(b"\x1f\x8b")
        start = zlib.decompressobj(31).decompress(body, _SNIFFED) if is_packed else body[:_SNIFFED]
        if b"urlset" in start:
            entries = Sitemap(gunzip(body, max_size=_MAX_SIZE) if is_packed else body)
            return {url_key(e["loc"]): e["lastmod"] for e in entries if e.get("lastmod")}
    return {}


def has_passed(lastmod: str, fetched_at: float) -> bool:
    """Whether a page was fetched after the last moment that its ``lastmod`` could mean.

    A page that was fetched on the day of its ``lastmod`` may have changed again that day.

    >>> noon = datetime(2026, 3, 1, 12, tzinfo=timezone.utc).timestamp()
    >>> [has_passed(text, noon) for text in ("2026-02-27", "2026-03-01", "2026-03-01T11:00Z", "x")]
    [True, False, True, False]
    >>> has_passed("2026-03-01T00:00:00+00:00", noon)
    False
    """
    day, _, time = lastmod.strip().partition("T")
    if not time or time.startswith("00:00:00"):  # a date, written out as its midnight
        time = "23:59:59"
    elif time[5:6] != ":":  # W3C's format may leave out the seconds
        time = f"{time[:5]}:59{time[5:]}"
    try:
        moment = convert(f"{day}T{time}", datetime)
    except ValidationError:
        return False
    return moment.replace(tzinfo=moment.tzinfo or _LATEST_ZONE).timestamp() <= fetched_at
