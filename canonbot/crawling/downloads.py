"""Downloading each URL once, whether canonbot or the spider wants it first.

canonbot waits for a download of the spider's that is under way, and then reads its record. The
spider waits for one of canonbot's, and is then handed the same response.
"""

from asyncio import Event, wait_for
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakSet

from cachetools import LRUCache
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from canonbot.core.digests import digest
from canonbot.core.urls import url_key
from canonbot.crawling.headers import titled
from canonbot.crawling.own_requests.plugins import download_options
from canonbot.crawling.replies import REDIRECTS, is_rendered
from canonbot.crawling.undocumented import SLOT_STAMP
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

    async def finishes_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await wait_for(self.finished.wait(), seconds)
        return self.finished.is_set()


class _KeptResponse(NamedTuple):
    request_digest: str
    without_body: Response
    ticket: str
    """Finds the body in the spool."""
    meta: dict[str, object]
    """What the downloader put in the request's meta."""
    referer: bytes
    writes_before: int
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

    async def wait_for(self, key: str, rendered: bool) -> bool | None:
        """Whether the download of a URL finished in time; None if none is under way."""
        download = self._under_way.get(page_id(key, rendered))
        return None if download is None else await download.finishes_within(self._timeout)

    async def keep(self, request: Request, response: Response) -> None:
        """Keep a target's response, still compressed, in case the spider asks for its URL."""
        if request.meta.get("playwright"):  # the spider's context would miss what it stored
            return
        # A plug-in's class may hold the body again, as Zyte API's raw reply does.
        is_plain = type(response).__module__.startswith("scrapy.http.")
        weight = _EMPTY_RESPONSE + (0 if is_plain else 3 * len(response.body))
        ticket = await self._pages.spool(response.body) if response.body else ""
        if (ticket or not response.body) and weight <= _KEPT_BYTES:
            without_body = response.replace(body=b"", request=None)
            meta = {key: request.meta[key] for key in _DOWNLOADERS_KEYS if key in request.meta}
            self._kept[_id_of(request)] = _KeptResponse(
                _request_digest(request),
                without_body,
                ticket,
                meta,
                _referer(request),
                self._writes,
                weight,
            )

    def note_write(self) -> None:
        """A POST may change what the server answers from then on, as by choosing a currency."""
        self._writes += 1

    def has_kept(self, request: Request) -> bool:
        return _id_of(request) in self._kept

    async def replay(self, request: Request) -> Response | None:
        """Hand a kept response over, once, to a request that would have been answered the same."""
        wanted = _id_of(request)
        request.meta.pop(REPLAYED, None)  # a redirect copies it
        download = self._under_way.get(wanted)
        if download is not None and download.request.callback is NO_CALLBACK:
            await download.finishes_within(self._timeout)
        kept = self._kept.pop(wanted, None)
        if kept is None:
            return None
        body = await self._pages.unspool(kept.ticket) if kept.ticket else b""
        if body is None or kept.writes_before < self._writes or not _would_get(request, kept, body):
            self._cache.add(request)
            return None
        self._count("fetches/replayed")
        request.meta.update({**kept.meta, **request.meta, REPLAYED: True})
        return kept.without_body.replace(body=body)


def _would_get(request: Request, kept: _KeptResponse, body: bytes) -> bool:
    """Whether a download would give the request this response."""
    meta, headers = request.meta, kept.without_body.headers
    if request.dont_filter or "retry_times" in meta or meta.get("dont_cache"):
        return False
    if kept.request_digest != _request_digest(request):
        return False
    if 0 < meta.get("download_maxsize", 0) < len(body):
        return False
    if kept.referer == _referer(request):
        return True
    if not kept.referer and kept.without_body.status in REDIRECTS:
        return False
    repeats_referer = kept.referer and b'"%s"' % kept.referer in body
    return not repeats_referer and b"referer" not in b",".join(headers.getlist(b"Vary")).lower()


def _referer(request: Request) -> bytes:
    return request.headers.get(b"Referer") or b""


def _id_of(request: Request) -> str:
    return page_id(url_key(request.url), is_rendered(request))


def _request_digest(request: Request) -> str:
    """Of the URL, the options that choose the download, and all headers but the referer."""
    headers = sorted(entry for entry in titled(request.headers).items() if entry[0] != b"Referer")
    route = download_options(request.meta)
    return digest(request.url.partition("#")[0], repr(headers), repr(route))
