"""Reading one sitemap, within the limits of sitemaps.org."""

import re
from itertools import islice
from typing import NamedTuple

from scrapy.utils.gz import gunzip
from scrapy.utils.sitemap import Sitemap

MAX_SIZE = 50 * 2**20
MAX_ENTRIES = 50_000
TOO_LARGE = "it is larger than 50 MiB"
NOT_A_SITEMAP = "it is not a sitemap"

_END = re.compile(rb"</(?:\w+:)?(?:urlset|sitemapindex)\s*>|<(?:urlset|sitemapindex)[^<>]*/>")
_TAIL = 4_096


class Listing(NamedTuple):
    urls: list[str]
    is_index: bool = False
    problem: str = ""


def read_sitemap(body: bytes) -> Listing:
    """What can be read of a broken one still counts.

    >>> read_sitemap(b"<urlset><url><loc>http://h/a</loc></url><url><lo")
    Listing(urls=['http://h/a'], is_index=False, problem='it is cut short')
    """
    try:
        if body.startswith(b"\x1f\x8b"):
            body = gunzip(body, max_size=MAX_SIZE)
    except ValueError:
        return Listing([], problem=TOO_LARGE)
    except (OSError, EOFError):
        return Listing([], problem="its gzip data is damaged")
    body = body.removeprefix(b"\xef\xbb\xbf").strip()
    if body.startswith(b"http"):  # the protocol's text format
        return _within_limit(body.decode("utf-8", "replace").split(maxsplit=MAX_ENTRIES), False, "")
    try:
        sitemap = Sitemap(body)
        entries = [entry["loc"] for entry in islice(sitemap, MAX_ENTRIES + 1)]
    except Exception:  # what lxml raises depends on its version, and on Scrapy's
        return Listing([], problem=NOT_A_SITEMAP)
    if sitemap.type not in ("urlset", "sitemapindex"):
        return Listing([], problem="" if sitemap.type in ("rss", "feed") else NOT_A_SITEMAP)
    problem = "" if _END.search(body[-_TAIL:]) else "it is cut short"
    return _within_limit(entries, sitemap.type == "sitemapindex", problem)


def _within_limit(urls: list[str], is_index: bool, problem: str) -> Listing:
    if len(urls) > MAX_ENTRIES:
        problem = f"it has more than {MAX_ENTRIES:,} entries"
    return Listing([url for url in urls[:MAX_ENTRIES] if url], is_index, problem)
