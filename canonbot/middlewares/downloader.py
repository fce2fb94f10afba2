"""Downloader middlewares: reading pages, sharing downloads, and skipping them."""

from msgspec import structs
from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from canonbot.core.digests import digest_bytes
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.crawling.component import Component
from canonbot.crawling.downloads import REPLAYED
from canonbot.crawling.fetcher import OWN
from canonbot.crawling.replies import REDIRECTS, is_ours_to_judge, is_rendered, reply_of, status_of
from canonbot.matching.repository import page_id
from canonbot.wiring import Runtime


def _is_for_the_spider(request: Request) -> bool:
    return request.callback is not NO_CALLBACK and is_ours_to_judge(request)


class CanonicalHeaderMiddleware(Component):
    """Reads each page's declarations, from its ``Link`` headers and its HTML, and records it."""

    async def process_response(self, request: Request, response: Response) -> Response:
        if 200 <= response.status < 300 and _is_for_the_spider(request):
            with self.runtime.faults.guard(response.url):
                self.runtime.pages[response] = await self._read(request, response)
                await self._record_other_redirects(request, response)
        return response

    async def _read(self, request: Request, response: Response) -> Page:
        pages = self.runtime.judge.pages
        if REPLAYED in response.flags:
            known = await pages.find(url_key(response.url), is_rendered(request))
            if known is not None and known.body == digest_bytes(response.body):
                await pages.record(page := structs.replace(known, for_spider=True))
                return page
        return await pages.add(reply_of(response, request))

    async def _record_other_redirects(self, request: Request, response: Response) -> None:
        """A meta refresh, or a redirect that a browser followed, shows only in the meta."""
        if not (urls := request.meta.get("redirect_urls")):
            return
        pages, rendered = self.runtime.judge.pages, is_rendered(request)
        for url, reason in zip(urls, request.meta.get("redirect_reasons", ()), strict=False):
            if await pages.find(key := url_key(url), rendered) is None:
                status = reason if reason in REDIRECTS else 302
                await pages.record(Page(url, key, status, rendered=rendered, location=response.url))


class SharedDownloadMiddleware(Component):
    """Lets canonbot and the spider share one download of a URL, and records what is not 2xx."""

    async def process_request(self, request: Request) -> Response | None:
        if not _is_for_the_spider(request):
            return None
        runtime, downloads, wanted = self.runtime, self.runtime.downloads, _page_id(request)
        if not request.dont_filter and "retry_times" not in request.meta:
            download = downloads.under_way.get(wanted)
            if download is not None and download.request is None:
                await download.finished.wait(runtime.config.fetch_timeout * 2)
            if downloads.has_kept(wanted):
                with runtime.faults.guard(request.url):
                    if (response := await downloads.replay(wanted, request)) is not None:
                        runtime.count("fetches/replayed")
                        return response
        downloads.start(wanted, request)
        return None

    async def process_response(self, request: Request, response: Response) -> Response:
        runtime, ok = self.runtime, 200 <= response.status < 300
        with runtime.faults.guard(request.url):
            if request.meta.get(OWN) == "target":
                if (ok or response.status in REDIRECTS) and "cached" not in response.flags:
                    await runtime.downloads.keep(_page_id(request), request, response)
            elif _is_for_the_spider(request):
                runtime.downloads.finish(_page_id(request), request)
                if not ok:
                    await runtime.judge.pages.record(status_of(response, request, for_spider=True))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self.runtime.downloads.finish(_page_id(request), request)


class SkipDownloadMiddleware(Component):
    """With ``CANONBOT_SKIP_DOWNLOADS``, spares the downloads that rules show to be duplicates."""

    def __init__(self, runtime: Runtime) -> None:
        if runtime.skipper is None:
            raise NotConfigured
        super().__init__(runtime)
        self._skipper = runtime.skipper

    async def process_request(self, request: Request) -> Request | None:
        if _is_for_the_spider(request):
            with self.runtime.faults.guard(request.url):
                return await self._skipper.consider(request)
        return None

    def process_response(self, request: Request, response: Response) -> Response:
        if not 200 <= response.status < 300:
            self._skipper.done_with(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._skipper.done_with(request)


def _page_id(request: Request) -> str:
    return page_id(url_key(request.url), is_rendered(request))
