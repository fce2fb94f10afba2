"""Fetching declared targets, and fetching pages again. A redirect is recorded, and not followed."""

import logging
import time
from asyncio import sleep
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from cachetools import LRUCache
from scrapy import Request
from scrapy.http import Response

from canonbot.core import chains
from canonbot.core.pages import Page, Reply
from canonbot.core.urls import is_web, site_of, url_key
from canonbot.crawling.downloads import SharedDownloads
from canonbot.crawling.meta import OWN, joined, titled
from canonbot.crawling.own_requests import OwnRequests, SentRequest, is_same_origin
from canonbot.crawling.replies import failure_cause, refreshes_to, reply_of, status_of
from canonbot.matching.budget import Budget
from canonbot.matching.ports import Count, Fetcher
from canonbot.matching.repository import PageRepository

logger = logging.getLogger(__name__)

_FAULTS_IN_CODE = (LookupError, AttributeError, TypeError, AssertionError)
_BUSY = (408, 429, 503)
_PAUSE_WHEN_BUSY = 1.0
_MEMORY = 16 * 2**20


@dataclass(eq=False)
class TargetFetcher:
    """Fetches for a page in the way that the page itself was asked for."""

    _own: OwnRequests
    _pages: PageRepository
    _downloads: SharedDownloads
    _budget: Budget
    _count: Count

    def __post_init__(self) -> None:
        self.equates: Callable[[str, str], object] = lambda key, other: False
        """Set if downloads are skipped. A target that a rule equates with its page is spared."""
        self._sent: LRUCache[tuple[str, float], SentRequest] = LRUCache(_MEMORY, SentRequest.weight)
        """For the latest replies, by URL and time: one URL may be asked for in several ways."""
        self._log_level = logging.WARNING

    def remember(self, reply: Reply, request: Request, response: Response) -> SentRequest | None:
        """Call this before the callback, which may change the request's meta."""
        sent = self._own.as_sent(request, response)
        if sent is not None:
            self._sent[reply.url, reply.fetched_at] = sent
        return sent

    async def target(self, sent: SentRequest, page: Page, url: str, key: str) -> Page | str:
        if not self._allows(page, url):
            return chains.OFFSITE
        while download := self._downloads.under_way(key, page.rendered):
            if not await self._downloads.finishes(download):
                return chains.UNFETCHED
            if known := await self._pages.find(key, page.rendered):
                return known
        if self.equates(page.key, key):
            self._count("fetches/spared")
            return chains.SPARED
        if not self._budget.spend_on_target(page.site):
            return chains.UNFETCHED
        sent = self._own.for_target(sent, url)
        request = self._own.request_for(sent, "target")
        self._downloads.start(request)
        try:
            return await self._fetch(request, sent, Page(url, key, rendered=page.rendered))
        finally:
            self._downloads.finish(request)

    async def _fetch(self, request: Request, sent: SentRequest, found: Page) -> Page | str:
        """``found`` is filled in and recorded, unless a page or an error status comes."""
        try:
            response = await self._download_target(request, sent)
            found.location = refreshes_to(response, self._own.crawler)
        except _FAULTS_IN_CODE as error:
            self._warn_of(found.url, error)
            return chains.UNFETCHED
        except Exception as error:
            found.error = failure_cause(error)
        else:
            found.status = 302
            if not 200 <= response.status < 300:
                found = status_of(response, request, for_spider=False)
            elif not found.location:
                page = await self._add(response, sent)
                if page.key == found.key:
                    return page
                found.location = page.url  # a browser follows redirects by itself
        found.for_spider, found.fetched_at = False, time.time()
        await self._pages.record(found)
        return found

    async def _add(self, response: Response, sent: SentRequest) -> Page:
        assert response.request is not None
        reply = reply_of(response, response.request)
        with_cookies = titled(response.request.headers)
        self._sent[reply.url, reply.fetched_at] = sent._replace(headers=with_cookies)
        return await self._pages.add(reply, for_spider=False)

    async def _download_target(self, request: Request, sent: SentRequest) -> Response:
        """A server that says it is busy is asked once more, after the pause that it names."""
        response = await self._own.download(request)
        wanted = joined(response.headers, b"Retry-After")
        pause = float(wanted) if wanted.isdigit() else _PAUSE_WHEN_BUSY
        if response.status not in _BUSY or pause > self._own.timeout:
            return response
        del response  # it counts toward RESPONSE_MAX_ACTIVE_SIZE, and could block the next
        await sleep(pause)
        return await self._own.download(self._own.request_for(sent, "target"))

    def _warn_of(self, url: str, error: Exception) -> None:
        self._count("fetches/failed_in_middleware")
        logger.log(
            self._log_level,
            "The target %r was not fetched: a downloader middleware raised %r. It can tell "
            "canonbot's requests by meta[%r].",
            url,
            error,
            OWN,
        )
        self._log_level = logging.DEBUG

    def _allows(self, page: Page, url: str) -> bool:
        if not is_web(url) or not is_web(page.url):
            return False
        domains = getattr(self._own.crawler.spider, "allowed_domains", None) or ()
        endings = tuple(f".{domain.lower()}" for domain in filter(None, domains))
        return site_of(url_key(url)) == page.site or f".{urlsplit(url).hostname}".endswith(endings)

    def sent_for(self, page: Page) -> SentRequest | None:
        return self._sent.get((page.url, page.fetched_at))

    async def again(self, page: Page, sent: SentRequest | None) -> Reply | None:
        """Repeat the request that a page came by. None if it is not known, or is not repeatable."""
        cache_only = ("HTTPCACHE_ENABLED", "HTTPCACHE_IGNORE_MISSING")
        if sent is None or all(map(self._own.crawler.settings.getbool, cache_only)):
            return None
        # The two URLs differ if a browser followed a redirect.
        if not (is_web(page.url) and is_same_origin(page.url, sent.url)):
            return None
        try:
            request = self._own.request_for(sent._replace(url=page.url), "again")
            reply = reply_of(await self._own.download(request), request)
        except Exception:  # whatever went wrong, the pages stay apart
            return None
        self._sent[reply.url, reply.fetched_at] = sent
        return reply


class PageFetcher(NamedTuple):
    fetcher: TargetFetcher
    sent: SentRequest
    page: Page

    async def target(self, url: str, key: str) -> Page | str:
        return await self.fetcher.target(self.sent, self.page, url, key)

    def on_site_of(self, page: Page) -> Fetcher:
        return self._replace(page=page)

    async def again(self, page: Page) -> Reply | None:
        sent = self.sent if page is self.page else self.fetcher.sent_for(page)
        return await self.fetcher.again(page, sent)
