"""Remembering the request that each page came by, and making canonbot's own requests from it."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from cachetools import LRUCache
from scrapy import Item, Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from canonbot.core.pages import Page, Reply
from canonbot.core.urls import split
from canonbot.crawling.copying import SCALARS, copied
from canonbot.crawling.headers import titled
from canonbot.crawling.meta import own_meta
from canonbot.crawling.own_requests.plugins import RESPONSE_FLAGS, Plugins, only
from canonbot.crawling.undocumented import PROXY_BY_SCHEME

OWN = "canonbot_fetch"
"""The meta key that marks our requests; its value is ``target`` or ``again``."""
OTHER_ORIGIN = "canonbot_other_origin"
"""The meta key that marks those which go to another origin than their page's."""

# Any other header, and any other meta key, may be a credential.
PUBLIC_HEADERS = (b"Accept", b"Accept-Language", b"User-Agent", b"Proxy-Authorization")
_PUBLIC_KEYS = (
    *("bindaddress", "cookiejar", "dont_merge_cookies", "dont_obey_robotstxt", "download_maxsize"),
    *("download_timeout", "download_handler", "proxy", "proxy_headers"),
)
_HEADERS_OF_ONE_URL = (b"Referer", b"Range", b"If-None-Match", b"If-Modified-Since")
_KEYS_OF_ONE_DOWNLOAD = (
    *("cache_timestamp", "cached_response", "delayed", "download_latency", "is_start_request"),
    *("redirect_reasons", "redirect_times", "redirect_ttl", "redirect_urls", "retry_times"),
)

_MEMORY = 16 * 2**20
_BARE_REQUEST = 2_000
_UNKNOWN_OBJECT = 2**18  # an item loader holds a whole response
_MAX_DEPTH = 8


class NotRepeatable(IgnoreRequest):
    """A request of canonbot's own would act, or would not be like the spider's."""


class SentRequest(NamedTuple):
    """A request as it was downloaded. Its callback may change the request itself afterwards."""

    url: str
    headers: dict[bytes, Any]
    meta: dict[str, Any]
    cb_kwargs: dict[str, Any]
    is_understood: bool
    """False if it may hold actions for a downloader that we do not know, such as Selenium."""

    @classmethod
    def of(cls, request: Request, response: Response) -> "SentRequest":
        meta = {
            key: value
            for key, value in request.meta.items()
            if key not in _KEYS_OF_ONE_DOWNLOAD and not str(key).startswith("canonbot_")
        }
        is_understood = type(request).__module__.startswith("scrapy.") and (
            _has_known_downloader(response) or own_meta(request.meta).keys() <= {"rule"}
        )
        meta, cb_kwargs = copied([meta, request.cb_kwargs], {})
        headers = titled(request.headers)
        return cls(request.url, headers, meta, cb_kwargs, is_understood)

    def for_target(self, url: str, plugins: Plugins, with_referer: bool) -> "SentRequest":
        """How another URL would be asked for in the same way."""
        headers = {k: v for k, v in self.headers.items() if k not in _HEADERS_OF_ONE_URL}
        meta, cb_kwargs = dict(self.meta), self.cb_kwargs
        if not is_same_origin(url, self.url):
            headers = {name: headers[name] for name in PUBLIC_HEADERS if name in headers}
            meta = only(meta, _PUBLIC_KEYS) | plugins.public_meta(meta) | {OTHER_ORIGIN: True}
            cb_kwargs = {}
            if self.meta.get(PROXY_BY_SCHEME):  # the target's scheme may have another
                headers.pop(b"Proxy-Authorization", None)
                meta.pop("proxy", None)
                meta.pop("proxy_headers", None)
        elif with_referer:
            headers[b"Referer"] = self.url.partition("#")[0]
        return SentRequest(url, headers, meta, cb_kwargs, self.is_understood)

    def as_request(self, added: dict[str, object]) -> Request:
        """A request that the downloader middlewares can change without touching the spider's."""
        meta, cb_kwargs = copied([self.meta | added, self.cb_kwargs], {})
        return Request(self.url, NO_CALLBACK, headers=self.headers, meta=meta, cb_kwargs=cb_kwargs)


class SentRequests:
    """The requests of the latest replies. One URL may have been asked for in several ways."""

    def __init__(self) -> None:
        self._latest: LRUCache[tuple[str, float], SentRequest] = LRUCache(_MEMORY, _weight)

    def add(self, reply: Reply | Page, sent: SentRequest) -> None:
        self._latest[reply.url, reply.fetched_at] = sent

    def get(self, page: Page) -> SentRequest | None:
        return self._latest.get((page.url, page.fetched_at))


def is_same_origin(url: str, other: str) -> bool:
    return split(url)[0].lower() == split(other)[0].lower()


def _has_known_downloader(response: Response) -> bool:
    """Scrapy's own handlers note the protocol. The cache and the known plug-ins set a flag."""
    flags = response.flags
    return bool(response.protocol) or "cached" in flags or not RESPONSE_FLAGS.isdisjoint(flags)


def _weight(sent: SentRequest) -> int:
    """Roughly the bytes that remembering a request keeps alive."""
    held = _size_of([*sent.meta.values(), *sent.cb_kwargs.values()], _MAX_DEPTH)
    return min(_BARE_REQUEST + held, _UNKNOWN_OBJECT)


def _size_of(values: Iterable[object], depth: int) -> int:
    size = 0
    for value in values:
        size += sys.getsizeof(value)
        if depth and isinstance(value, (dict, Item)):
            size += _size_of(value.values(), depth - 1)
        elif depth and isinstance(value, (list, tuple, set)):
            size += _size_of(value, depth - 1)
        elif not isinstance(value, SCALARS):
            size += _UNKNOWN_OBJECT
        if size >= _UNKNOWN_OBJECT:
            break
    return size
