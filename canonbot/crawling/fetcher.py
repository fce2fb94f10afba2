"""Fetching declared targets, and fetching pages again.

The requests go straight to the downloader. In the scheduler they could deadlock: Scrapy takes no
request from it while many responses wait, and those responses wait for these requests.
Redirects are not followed, but returned, so that each is checked as a new target.
"""

import logging
import time
from asyncio import sleep
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from canonbot.core import chains
from canonbot.core.limits import MAX_BODY_SIZE
from canonbot.core.pages import Page, Reply
from canonbot.core.urls import is_web, site_of, url_key
from canonbot.crawling.downloads import SharedDownloads
from canonbot.crawling.headers import titled
from canonbot.crawling.own_requests.concurrency import ConcurrencyGate
from canonbot.crawling.own_requests.isolation import BrowserContexts
from canonbot.crawling.own_requests.plugins import Plugins
from canonbot.crawling.own_requests.sent import (
    OTHER_ORIGIN,
    OWN,
    PUBLIC_HEADERS,
    NotRepeatable,
    SentRequest,
    SentRequests,
    is_same_origin,
)
from canonbot.crawling.replies import failure_cause, is_plain_get, refreshes_to, reply_of, status_of
from canonbot.matching.budget import Budget
from canonbot.matching.ports import Count, Fetcher
from canonbot.matching.repository import PageRepository

logger = logging.getLogger(__name__)

_HEADERS_AS_SENT = "canonbot_headers_as_sent"
_FAULTS_IN_CODE = (LookupError, AttributeError, TypeError, AssertionError)
_BUSY = (408, 429, 503)
_PAUSE_WHEN_BUSY = 1.0


@dataclass(eq=False)
class TargetFetcher:
    """Fetches for a page in the way that the page itself was asked for."""

    _crawler: Crawler
    _timeout: float
    _pages: PageRepository
    _downloads: SharedDownloads
    _budget: Budget
    _count: Count
    equates: Callable[[str, str], object] | None = None
    """Set if downloads are skipped. A target that a rule equates with its page is not fetched."""

    def __post_init__(self) -> None:
        self._contexts = BrowserContexts(self._crawler, self._timeout)
        self._plugins = Plugins(self._crawler.settings)
        self._gate = ConcurrencyGate(self._crawler.settings.getint("CONCURRENT_REQUESTS"))
        self._sent = SentRequests()
        self._has_warned = False

    def remember(self, reply: Reply, request: Request, response: Response) -> None:
        """Call this before the callback, which may change the request's meta."""
        self._sent.add(reply, SentRequest.of(request, response))

    async def before_download(self, request: Request) -> None:
        """Call this for every request, once the downloader middlewares have added to it."""
        if OWN in request.meta:
            self._finish_own(request)
        else:
            self._contexts.note_options(request.meta)
        self._contexts.before_download(request.meta)
        await self._gate.enter(request)

    def after_download(self, request: Request) -> None:
        self._gate.leave(request)
        self._contexts.after_download(request.meta)

    def _finish_own(self, request: Request) -> None:
        meta = request.meta
        if not is_plain_get(request) or not self._plugins.only_read(meta):
            raise NotRepeatable("A downloader middleware gave the request an action")
        # Only once: a middleware may retry with a new token, if the server refuses the old one.
        for name, values in meta.pop(_HEADERS_AS_SENT, {}).items():
            if name != b"Proxy-Authorization":  # a middleware may have chosen another proxy
                request.headers[name] = values
        if OTHER_ORIGIN in meta:
            defaults = titled(Headers(self._crawler.settings.getdict("DEFAULT_REQUEST_HEADERS")))
            for name in defaults.keys() - PUBLIC_HEADERS:
                request.headers.pop(name, None)
        meta["dont_merge_cookies"] = True  # it has read the jar by now, and must not write to it
        self._plugins.add_cookies(request)

    def for_page(self, response: Response, page: Page) -> Fetcher | None:
        """None if the page's request cannot be repeated."""
        assert response.request is not None
        sent = self._sent.get(page)
        if sent is None:  # a middleware replaced the response
            sent = SentRequest.of(response.request, response)
            self._sent.add(page, sent)
        return _ForPage(self, sent, page) if self._can_repeat(sent) else None

    def _can_repeat(self, sent: SentRequest) -> bool:
        return (
            sent.is_understood
            and self._plugins.only_read(sent.meta)
            and self._contexts.can_copy_context(sent.meta)
        )

    async def target(self, sent: SentRequest, page: Page, url: str, key: str) -> Page | str:
        if not self._allows(page, url):
            return chains.OFFSITE
        while (finished := await self._downloads.wait_for(key, page.rendered)) is not None:
            known = await self._pages.find(key, page.rendered)
            if known is not None or not finished:
                return known or chains.UNFETCHED
        if self.equates is not None and self.equates(page.key, key):
            self._count("fetches/spared")
            return chains.SPARED
        if not self._budget.spend_on_target(page.site):
            return chains.UNFETCHED
        with ExitStack() as downloading:
            try:
                sent = sent.for_target(url, self._plugins, self._sends_referers(sent))
                request = self._request_for(sent, "target")
                self._downloads.start(request)
                downloading.callback(self._downloads.finish, request)
                response = await self._download_target(request, sent)
                refreshed = refreshes_to(response, self._crawler)
            except NotRepeatable as error:
                logger.debug("The target %r was not fetched. %s", url, error)
                return chains.UNFETCHED
            except _FAULTS_IN_CODE as error:
                self._warn_of(url, error)
                return chains.UNFETCHED
            except Exception as error:
                found = Page(url, key, 0, time.time(), page.rendered, error=failure_cause(error))
            else:
                if not 200 <= response.status < 300:
                    found = status_of(response, request, for_spider=False)
                elif refreshed:
                    found = Page(url, key, 302, time.time(), page.rendered, location=refreshed)
                else:
                    reply = reply_of(response, request)
                    headers = titled((response.request or request).headers)  # and cookies
                    self._sent.add(reply, sent._replace(headers=headers))
                    found = await self._pages.add(reply, for_spider=False)
                    if found.key == key:
                        return found
                    # A browser follows redirects by itself.
                    found = Page(url, key, 302, time.time(), page.rendered, location=found.url)
            found.for_spider = False
            await self._pages.record(found)
        return found

    def _warn_of(self, url: str, error: Exception) -> None:
        self._count("fetches/failed_in_middleware")
        logger.log(
            logging.DEBUG if self._has_warned else logging.WARNING,
            "The target %r was not fetched: a downloader middleware raised %r. It can tell "
            "canonbot's requests by meta[%r].",
            url,
            error,
            OWN,
        )
        self._has_warned = True

    async def again(self, page: Page, sent: SentRequest | None = None) -> Reply | None:
        """Repeat the request that a page came by. None if it is not known, or is not repeatable."""
        sent = sent or self._sent.get(page)
        cache_only = ("HTTPCACHE_ENABLED", "HTTPCACHE_IGNORE_MISSING")
        if sent is None or all(map(self._crawler.settings.getbool, cache_only)):
            return None
        # The two URLs differ if a browser followed a redirect.
        if not (is_web(page.url) and is_same_origin(page.url, sent.url) and self._can_repeat(sent)):
            return None
        try:
            request = self._request_for(sent._replace(url=page.url), "again")
            reply = reply_of(await self._download(request), request)
        except Exception:  # whatever went wrong, the pages stay apart
            return None
        self._sent.add(reply, sent)
        return reply

    def _allows(self, page: Page, url: str) -> bool:
        if not is_web(url) or not is_web(page.url):
            return False
        domains = filter(None, getattr(self._crawler.spider, "allowed_domains", None) or ())
        endings = tuple(f".{domain.lower()}" for domain in domains)
        return site_of(url_key(url)) == page.site or f".{urlsplit(url).hostname}".endswith(endings)

    def _sends_referers(self, sent: SentRequest) -> bool:
        """A start request has no referer, even in a crawl whose other requests do."""
        is_start = not sent.meta.get("depth") and self._crawler.settings.getbool("REFERER_ENABLED")
        return is_start or b"Referer" in sent.headers

    def _request_for(self, sent: SentRequest, why: str) -> Request:
        size = sent.meta.get("download_maxsize", self._crawler.settings.getint("DOWNLOAD_MAXSIZE"))
        own_meta = {
            OWN: why,
            "allow_offsite": True,  # ``_allows`` has checked a target
            "dont_redirect": True,
            "dont_retry": True,
            "download_maxsize": min(size or MAX_BODY_SIZE, MAX_BODY_SIZE),
            "download_timeout": min(self._timeout, sent.meta.get("download_timeout", 180)),
        }
        if why == "again":  # with the page's headers, whatever the jar or a middleware says by now
            own_meta |= {"dont_cache": True, "dont_merge_cookies": True}
            own_meta[_HEADERS_AS_SENT] = sent.headers
        return sent.as_request(own_meta)

    async def _download_target(self, request: Request, sent: SentRequest) -> Response:
        """A server that says it is busy is asked once more, after the pause that it names."""
        response = await self._download(request)
        wanted = response.headers.get(b"Retry-After") or b""
        pause = int(wanted) if wanted.isdigit() and len(wanted) < 9 else _PAUSE_WHEN_BUSY
        if response.status not in _BUSY or pause > self._timeout:
            return response
        del response  # it counts toward RESPONSE_MAX_ACTIVE_SIZE, and could block the next
        await sleep(pause)
        return await self._download(self._request_for(sent, "target"))

    async def _download(self, request: Request) -> Response:
        self._count(f"fetches/{request.meta[OWN]}")
        self._plugins.start_no_session(request.meta)
        async with self._contexts.own_context(request):
            return await self._crawler.engine.download_async(request)


class _ForPage(NamedTuple):
    fetcher: TargetFetcher
    sent: SentRequest
    page: Page

    async def target(self, url: str, key: str) -> Page | str:
        return await self.fetcher.target(self.sent, self.page, url, key)

    def on_site_of(self, page: Page) -> Fetcher:
        return self._replace(page=page)

    async def again(self, page: Page) -> Reply | None:
        return await self.fetcher.again(page, self.sent if page is self.page else None)
