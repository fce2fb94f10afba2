"""Downloader middlewares: reading ``Link`` headers, and sharing downloads."""

from collections.abc import Sequence
from dataclasses import dataclass

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from canonbot.core.chains import BARRED
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.downloads import REPLAYED, SharedDownloads
from canonbot.crawling.extra import Extra
from canonbot.crawling.faults import Faults
from canonbot.crawling.judging import PageJudge, record_if_unknown
from canonbot.crawling.meta import OWN
from canonbot.crawling.own_requests import OwnRequests
from canonbot.crawling.plugins import sends_data
from canonbot.crawling.replies import (
    REDIRECTS,
    failure_cause,
    failure_of,
    is_for_the_spider,
    is_rendered,
    status_of,
)
from canonbot.crawling.waiting import Backlog
from canonbot.matching.repository import PageRepository
from canonbot.wiring import parts_of

_MAX_BACKLOG = 32
_WAIT_FOR_VERDICTS = 30.0


@dataclass(eq=False)
class CanonicalHeaderMiddleware:
    """Reads the canonicals in a response's ``Link`` headers, and passes them on with its body."""

    crawler: Crawler
    pages: PageRepository
    judge: PageJudge
    extras: Sequence[Extra]
    faults: Faults

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "CanonicalHeaderMiddleware":
        parts = parts_of(crawler)
        return cls(crawler, parts.pages, parts.judge, parts.extras, parts.faults)

    async def process_response(self, request: Request, response: Response) -> Response:
        is_replayed = request.meta.pop(REPLAYED, False)
        if 200 <= response.status < 300 and is_for_the_spider(request):
            with self.faults.guard(response.url):
                self.judge.expect(request, response, is_replayed)
                await self._record_other_redirects(request, response)
        for extra in self.extras:
            with self.faults.guard(response.url):
                await extra.response_decoded(request, response)
        return response

    async def process_exception(self, request: Request, exception: Exception) -> None:
        """Scrapy has given up retrying by now. While it closes, it may cancel downloads."""
        if isinstance(exception, IgnoreRequest) and failure_cause(exception) != BARRED:
            return  # the project itself dropped the request
        if self.crawler.engine.running and is_for_the_spider(request):
            with self.faults.guard(request.url):
                await record_if_unknown(self.pages, failure_of(request, exception))

    async def _record_other_redirects(self, request: Request, response: Response) -> None:
        """A meta refresh, or a redirect that a browser followed, shows only in the meta."""
        urls = request.meta.get("redirect_urls", ())
        for url, reason in zip(urls, request.meta.get("redirect_reasons", ()), strict=False):
            status = reason if reason in REDIRECTS else 302
            page = Page(
                url, url_key(url), status, rendered=is_rendered(request), location=response.url
            )
            await record_if_unknown(self.pages, page)


@dataclass(eq=False)
class SharedDownloadMiddleware:
    """Lets canonbot and the spider share one download of a URL, and records what is not 2xx."""

    downloads: SharedDownloads
    backlog: Backlog
    own_requests: OwnRequests
    callback_keys: CallbackKeys
    pages: PageRepository
    faults: Faults

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "SharedDownloadMiddleware":
        p = parts_of(crawler)
        return cls(p.downloads, p.backlog, p.own_requests, p.callback_keys, p.pages, p.faults)

    async def process_request(self, request: Request) -> Response | None:
        if is_for_the_spider(request):
            await self.backlog.wait_until(_MAX_BACKLOG, _WAIT_FOR_VERDICTS)
            with self.faults.guard(request.url):
                response = await self.downloads.replay(request)
                if response is not None:
                    return response
            self.downloads.start(request)
        await self.own_requests.before_download(request)
        return None

    async def process_response(self, request: Request, response: Response) -> Response:
        self.own_requests.after_download(request)
        self.callback_keys.note_arguments(request)
        if request.method not in ("GET", "HEAD") or sends_data(request.meta):
            self.downloads.note_write()
        with self.faults.guard(request.url):
            if request.meta.get(OWN) == "target":
                if response.status < 400 and "cached" not in response.flags:
                    await self.downloads.keep(request, response)
            elif is_for_the_spider(request):
                self.downloads.finish(request)
                if not 200 <= response.status < 300:
                    await self.pages.record(status_of(response, request, for_spider=True))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self.own_requests.after_download(request)
        if is_for_the_spider(request):
            self.downloads.finish(request)
