"""canonbot's own requests: for a declared target, or for a page a second time.

- A second fetch repeats the request that the page came by. If that cannot be done, none is made.
- Nothing that acts, such as a POST or a click, is repeated.
- Another origin gets only the headers and meta keys that an allow-list names.
- They change neither the spider's meta nor its cookies, in Scrapy's jar or in a browser.
- With the spider's requests, they stay within ``CONCURRENT_REQUESTS``.

They go straight to the downloader. In the scheduler they could deadlock: Scrapy takes no request
from it while many responses wait, and those responses wait for these requests.
"""

from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from itemadapter import ItemAdapter
from msgspec import msgpack
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers, Response
from scrapy.http.request import NO_CALLBACK

from canonbot.core.limits import MAX_BODY_SIZE
from canonbot.core.urls import split
from canonbot.crawling.meta import OTHER_ORIGIN, OWN, copied, only, own_meta, titled, without
from canonbot.crawling.plugins import RESPONSE_FLAGS, Plugins
from canonbot.crawling.replies import is_plain_get
from canonbot.crawling.undocumented import PROXY_BY_SCHEME
from canonbot.crawling.waiting import ConcurrencyGate
from canonbot.matching.ports import Count

if TYPE_CHECKING:
    from canonbot.crawling.browsers import BrowserContexts

_HEADERS_AS_SENT = "canonbot_headers_as_sent"

# Any other header, and any other meta key, may be a credential.
_PUBLIC_HEADERS = (b"Accept", b"Accept-Language", b"User-Agent", b"Proxy-Authorization")
_PUBLIC_KEYS = (
    *("bindaddress", "cookiejar", "dont_merge_cookies", "dont_obey_robotstxt", "download_maxsize"),
    *("download_timeout", "download_handler", "proxy", "proxy_headers"),
)
_HEADERS_OF_ONE_URL = (b"Referer", b"Range", b"If-None-Match", b"If-Modified-Since")
_KEYS_OF_ONE_DOWNLOAD = (
    *("cache_timestamp", "cached_response", "delayed", "download_latency", "is_start_request"),
    *("redirect_reasons", "redirect_times", "redirect_ttl", "redirect_urls", "retry_times"),
)


_BARE_REQUEST = 2_000
_UNKNOWN_OBJECT = 2**18  # an item loader holds a whole response
_BYTES_IN_MEMORY = 4
"""For each byte of a value as MessagePack."""

_encode = msgpack.Encoder(enc_hook=lambda item: dict(ItemAdapter(item))).encode


class SentRequest(NamedTuple):
    """A request as it was downloaded. Its callback may change the request itself afterwards."""

    url: str
    headers: dict[bytes, Any]
    meta: dict[str, Any]
    cb_kwargs: dict[str, Any]

    def weight(self) -> int:
        """Roughly the bytes that remembering it keeps alive."""
        try:
            held = len(_encode((self.meta, self.cb_kwargs))) * _BYTES_IN_MEMORY
        except (TypeError, ValueError, OverflowError, RecursionError):
            return _UNKNOWN_OBJECT
        return min(_BARE_REQUEST + held, _UNKNOWN_OBJECT)


def is_same_origin(url: str, other: str) -> bool:
    return split(url)[0].lower() == split(other)[0].lower()


class OwnRequests:
    def __init__(self, crawler: Crawler, timeout: float, count: Count) -> None:
        self.crawler = crawler
        self.timeout = timeout
        self._count = count
        self._plugins = Plugins(crawler.settings)
        self._gate = ConcurrencyGate(crawler.settings.getint("CONCURRENT_REQUESTS"))

    @cached_property
    def _browsers(self) -> "BrowserContexts":
        from canonbot.crawling.browsers import BrowserContexts

        return BrowserContexts(self.crawler, self.timeout)

    def as_sent(self, request: Request, response: Response) -> SentRequest | None:
        """None if the request cannot be repeated."""
        meta = request.meta
        if not (_is_understood(request, response) and self._plugins.only_read(meta)):
            return None
        if meta.get("playwright") and not self._browsers.can_copy_context(meta):
            return None
        lasting = without(meta, _KEYS_OF_ONE_DOWNLOAD)
        meta = {key: v for key, v in lasting.items() if not str(key).startswith("canonbot_")}
        meta, cb_kwargs = copied([meta, request.cb_kwargs], {})
        return SentRequest(request.url, titled(request.headers), meta, cb_kwargs)

    def for_target(self, sent: SentRequest, url: str) -> SentRequest:
        """How another URL would be asked for in the same way."""
        if not is_same_origin(url, sent.url):
            return self._for_other_origin(sent, url)
        headers = without(sent.headers, _HEADERS_OF_ONE_URL)
        # A start request has no referer, even in a crawl whose other requests do.
        is_start = not sent.meta.get("depth") and self.crawler.settings.getbool("REFERER_ENABLED")
        if is_start or b"Referer" in sent.headers:
            headers[b"Referer"] = sent.url.partition("#")[0]
        return sent._replace(url=url, headers=headers)

    def _for_other_origin(self, sent: SentRequest, url: str) -> SentRequest:
        headers = only(sent.headers, _PUBLIC_HEADERS)
        meta = only(sent.meta, _PUBLIC_KEYS) | self._plugins.public_meta(sent.meta)
        if sent.meta.get(PROXY_BY_SCHEME):  # the target's scheme may have another
            headers.pop(b"Proxy-Authorization", None)
            meta = without(meta, ("proxy", "proxy_headers"))
        return SentRequest(url, headers, {**meta, OTHER_ORIGIN: True}, {})

    def request_for(self, sent: SentRequest, why: str) -> Request:
        """One that the downloader middlewares can change without touching the spider's."""
        size = sent.meta.get("download_maxsize", self.crawler.settings.getint("DOWNLOAD_MAXSIZE"))
        added = {
            OWN: why,
            "allow_offsite": True,  # the fetcher has checked a target
            "dont_redirect": True,  # and checks each redirect as a new one
            "dont_retry": True,
            "zyte_api_session_enabled": False,  # starting one may run actions, such as a login
            "download_maxsize": min(size or MAX_BODY_SIZE, MAX_BODY_SIZE),
            "download_timeout": min(self.timeout, sent.meta.get("download_timeout", 180)),
        }
        if why == "again":  # with the page's headers, whatever the jar or a middleware says by now
            added |= {"dont_cache": True, "dont_merge_cookies": True}
            # A middleware may choose another proxy.
            added[_HEADERS_AS_SENT] = without(sent.headers, [b"Proxy-Authorization"])
        meta, cb_kwargs = copied([sent.meta | added, sent.cb_kwargs], {})
        return Request(sent.url, NO_CALLBACK, headers=sent.headers, meta=meta, cb_kwargs=cb_kwargs)

    async def download(self, request: Request) -> Response:
        self._count(f"fetches/{request.meta[OWN]}")
        is_in_a_browser = request.meta.get("playwright")
        async with self._browsers.own_context(request) if is_in_a_browser else nullcontext():
            return await self.crawler.engine.download_async(request)

    async def before_download(self, request: Request) -> None:
        """Call this for every request, once the downloader middlewares have added to it."""
        if OWN in request.meta:
            self._finish(request)
        if request.meta.get("playwright"):
            self._browsers.before_download(request.meta)
        await self._gate.enter(request)

    def after_download(self, request: Request) -> None:
        self._gate.leave(request)
        if request.meta.get("playwright"):
            self._browsers.after_download(request.meta)

    def _finish(self, request: Request) -> None:
        meta = request.meta
        if not is_plain_get(request) or not self._plugins.only_read(meta):
            raise IgnoreRequest("A downloader middleware gave the request an action")
        # Only once: a middleware may retry with a new token, if the server refuses the old one.
        request.headers.update(meta.pop(_HEADERS_AS_SENT, {}))
        if OTHER_ORIGIN in meta:
            defaults = titled(Headers(self.crawler.settings.getdict("DEFAULT_REQUEST_HEADERS")))
            for name in defaults.keys() - _PUBLIC_HEADERS:
                request.headers.pop(name, None)
        meta["dont_merge_cookies"] = True  # it has read the jar by now, and must not write to it
        self._plugins.add_cookies(request)


def _is_understood(request: Request, response: Response) -> bool:
    """False if it may hold actions for a downloader that we do not know, such as Selenium.

    Scrapy's own handlers note the protocol. The cache and the known plug-ins set a flag.
    """
    if not type(request).__module__.startswith("scrapy."):
        return False
    is_known = bool(response.protocol) or not RESPONSE_FLAGS.isdisjoint(response.flags)
    return is_known or own_meta(request.meta).keys() <= {"rule"}
