"""Downloading each URL once, whether canonbot or the spider wants it first.

canonbot waits for a download of the spider's that is under way, and then reads its record. The
spider waits for one of canonbot's, and is then handed the same response.
"""

from asyncio import Event
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakSet

from cachetools import LRUCache
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from canonbot.core.digests import digest
from canonbot.core.urls import url_key
from canonbot.crawling.meta import OWN, joined, only, titled, without
from canonbot.crawling.plugins import DOWNLOAD_OPTIONS
from canonbot.crawling.replies import REDIRECTS, is_a_plugins, is_rendered
from canonbot.crawling.undocumented import SLOT_STAMP
from canonbot.crawling.waiting import is_set_within
from canonbot.matching.ports import Count
from canonbot.matching.repository import PageRepository, page_id

REPLAYED = "canonbot_replayed"
"""The meta key of a request that was handed a kept response. No callback sees it."""

_KEPT_BYTES = 48 * 2**20
_EMPTY_RESPONSE = 3_000
_DOWNLOADERS_KEYS = ("download_latency", "download_slot", SLOT_STAMP)


class Download(NamedTuple):
    request: Request
    finished: Event


class _KeptResponse(NamedTuple):
    terms: str
    referer: bytes
    without_body: Response
    ticket: str
    """Finds the body in the spool."""
    meta: dict[str, object]
    """What the downloader put in the request's meta."""
    weight: int


class _CacheBypass:
    """Keeps the HTTP cache from answering the spider with a response that canonbot asked for.

    The cache tells requests apart by URL alone, so it would ignore their cookies and headers.
    """

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self._is_needed = settings.getbool("HTTPCACHE_ENABLED")
        self._requests: WeakSet[Request] = WeakSet()
        if self._is_needed:
            crawler.signals.connect(self._reached_downloader, signals.request_reached_downloader)

    def add(self, request: Request) -> None:
        """Have the request downloaded. Its response then replaces canonbot's in the cache."""
        if self._is_needed and "dont_cache" not in request.meta:
            request.meta["dont_cache"] = True
            self._requests.add(request)

    def _reached_downloader(self, request: Request) -> None:
        if request in self._requests:
            self._requests.discard(request)
            del request.meta["dont_cache"]


class SharedDownloads:
    def __init__(
        self, pages: PageRepository, crawler: Crawler, timeout: float, count: Count
    ) -> None:
        self._cache = _CacheBypass(crawler)
        self._writes = 0
        self._pages = pages
        self._timeout = timeout
        self._count = count
        self._under_way: dict[str, Download] = {}
        self._kept: LRUCache[str, _KeptResponse] = LRUCache(_KEPT_BYTES, attrgetter("weight"))

    def start(self, request: Request) -> None:
        self._under_way.setdefault(_id_of(request), Download(request, Event()))

    def finish(self, request: Request) -> None:
        wanted = _id_of(request)
        download = self._under_way.get(wanted)
        if download is not None and download.request is request:
            del self._under_way[wanted]
            download.finished.set()

    def under_way(self, key: str, rendered: bool) -> Download | None:
        return self._under_way.get(page_id(key, rendered))

    async def finishes(self, download: Download) -> bool:
        return await is_set_within(download.finished, self._timeout)

    async def keep(self, request: Request, response: Response) -> None:
        """Keep a target's response, still compressed, in case the spider asks for its URL."""
        if request.meta.get("playwright"):  # the spider's context would miss what it stored
            return
        # A plug-in's class may hold the body again, as Zyte API's raw reply does.
        weight = _EMPTY_RESPONSE + (3 * len(response.body) if is_a_plugins(response) else 0)
        terms = self._terms_of(request)
        ticket = await self._pages.spool(response.body)
        self._kept[_id_of(request)] = _KeptResponse(
            terms,
            joined(request.headers, b"Referer"),
            response.replace(body=b"", request=None),
            ticket,
            only(request.meta, _DOWNLOADERS_KEYS),
            min(weight, _KEPT_BYTES),
        )

    def note_write(self) -> None:
        """A POST may change what the server answers from then on, as by choosing a currency."""
        self._writes += 1

    def _terms_of(self, request: Request) -> str:
        """All that shapes a response, but for the referer."""
        headers = sorted(without(titled(request.headers), [b"Referer"]).items())
        options = list(map(request.meta.get, DOWNLOAD_OPTIONS))
        return digest(request.url.partition("#")[0], repr((headers, options, self._writes)))

    def has_kept(self, request: Request) -> bool:
        return _id_of(request) in self._kept

    async def replay(self, request: Request) -> Response | None:
        """Hand a kept response over, once, to a request that would have been answered the same."""
        wanted = _id_of(request)
        request.meta.pop(REPLAYED, None)  # a redirect copies it
        download = self._under_way.get(wanted)
        if download is not None and OWN in download.request.meta:
            await self.finishes(download)
        if wanted not in self._kept:
            return None
        kept = self._kept.pop(wanted)
        body = await self._pages.unspool(kept.ticket)
        is_alike = kept.terms == self._terms_of(request)
        if body is None or not is_alike or not _would_get(request, kept, body):
            self._cache.add(request)
            return None
        self._count("fetches/replayed")
        request.meta.update({**kept.meta, **request.meta, REPLAYED: True})
        return kept.without_body.replace(body=body)


def _would_get(request: Request, kept: _KeptResponse, body: bytes) -> bool:
    """Whether a download would give this response to a request with the same terms."""
    meta, response = request.meta, kept.without_body
    wants_a_fresh_one = request.dont_filter or "retry_times" in meta or meta.get("dont_cache")
    if wants_a_fresh_one or 0 < meta.get("download_maxsize", 0) < len(body):
        return False
    if kept.referer == joined(request.headers, b"Referer"):
        return True
    if b"referer" in joined(response.headers, b"Vary").lower():
        return False
    if kept.referer:
        return b'"%s"' % kept.referer not in body
    return response.status not in REDIRECTS  # it may turn away those who come with none


def _id_of(request: Request) -> str:
    return page_id(url_key(request.url), is_rendered(request))
