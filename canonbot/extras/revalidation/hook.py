"""Joins revalidation to a crawl: to its downloads, its sitemaps and its pages."""

import time
from typing import NamedTuple
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import BodyFileResponse, Headers, Response
from scrapy.utils.response import response_from_dict

from canonbot.core.chains import REMOVED
from canonbot.core.digests import digest_bytes
from canonbot.core.urls import url_key
from canonbot.crawling.downloads import REPLAYED
from canonbot.crawling.extra import Extra
from canonbot.crawling.itemflow import Visit
from canonbot.crawling.meta import OWN, titled, without
from canonbot.crawling.replies import REDIRECTS, is_for_the_spider, is_rendered
from canonbot.extras.revalidation.exchange import (
    CONDITIONS,
    LASTMOD,
    OF_THE_TRANSFER,
    VALIDATORS,
    Exchange,
    conditions_for,
)
from canonbot.extras.revalidation.keeping import ReplyKeeper
from canonbot.extras.revalidation.lastmod import lastmods_in
from canonbot.extras.revalidation.trust import IN_FULL, Trust
from canonbot.wiring import CrawlParts, parts_of


class _Condition(NamedTuple):
    """Of a request that is under way."""

    headers: dict[bytes, bytes]
    stored_body: bytes


class RevalidationMiddleware(Extra):
    """Answers a request with the last run's response, if a 304 or the sitemap says it holds."""

    def __init__(self, crawler: Crawler, parts: CrawlParts) -> None:
        self._parts = parts
        self._trust = Trust(crawler, parts.state, parts.workers.count)
        self._keeper = ReplyKeeper(parts.state, parts.pages, parts.investigator, self._trust)
        self._exchanges: WeakKeyDictionary[Request, Exchange] = WeakKeyDictionary()
        self._conditional: WeakKeyDictionary[Request, _Condition] = WeakKeyDictionary()
        crawler.signals.connect(self._add_conditions, signals.request_reached_downloader)
        crawler.signals.connect(self._hide_from_cache, signals.response_downloaded)
        parts.extras.append(self)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "RevalidationMiddleware":
        parts = parts_of(crawler)
        if not parts.config.stores_replies:
            raise NotConfigured
        return cls(crawler, parts)

    async def process_request(self, request: Request) -> Response | None:
        if is_for_the_spider(request) or request.meta.get(OWN) == "target":
            with self._parts.faults.guard(request.url):
                return await self._before_download(request)
        return None

    async def _before_download(self, request: Request) -> Response | None:
        """The stored response, if the sitemap spares the request."""
        started = time.perf_counter()
        is_wanted_in_full = request.meta.pop(IN_FULL, None) or request.meta.get("dont_cache")
        exchange = await self._begin(request)
        stored, site, trust = exchange.stored, exchange.stored.page.site, self._trust
        kinds = {kind for kind in exchange.vouchers if await trust.holds(site, kind)}
        is_own = OWN in request.meta
        if is_own:  # it asks what the site answers now, so it is always made
            kinds.discard(LASTMOD)
        if is_wanted_in_full or not kinds or (not is_own and trust.wants_check(site, stored.turn)):
            return None
        body = await self._parts.pages.body_of(stored.page)
        if body is None:
            return None
        if LASTMOD not in kinds:
            self._conditional[request] = _Condition(conditions_for(stored), body)
            return None
        request.meta["download_latency"] = time.perf_counter() - started
        self._parts.workers.count("revalidation/not_requested")
        return await self._stand_in(request, LASTMOD, body, Headers())

    async def _begin(self, request: Request) -> Exchange:
        parts, key, headers = self._parts, url_key(request.url), titled(request.headers)
        carried = parts.callback_keys.of(request).steady.carried
        exchange = Exchange(headers, repr(sorted(carried.items())))
        if headers.keys() & {*CONDITIONS, b"Range"} or is_rendered(request):
            return exchange  # no stored reply can answer it, or be made of its response
        self._exchanges[request] = exchange
        if parts.config.trust_lastmod:
            exchange.lastmod = await parts.state.lastmods.get(key) or ""
        if stored := await parts.state.replies.get(key):
            exchange.take(stored, parts.config.revalidate)
        return exchange

    def _add_conditions(self, request: Request) -> None:
        """This comes after the HTTP cache, which may answer or add conditions of its own."""
        if titled(request.headers).keys() & CONDITIONS:
            self._conditional.pop(request, None)
        if request in self._conditional:
            request.headers.update(self._conditional[request].headers)

    def _hide_from_cache(self, response: Response, request: Request) -> None:
        """The HTTP cache would keep a 304 as the URL's response."""
        if request in self._conditional and response.status == 304:
            request.meta["dont_cache"] = True

    def _end_conditions(self, request: Request) -> bytes | None:
        """Take ours off, or a redirect or a retry copies them. Returns the stored body."""
        headers, body = self._conditional.pop(request, ((), None))
        for name in headers:
            request.headers.pop(name, None)
        return body

    async def process_response(self, request: Request, response: Response) -> Response:
        if REPLAYED in request.meta:  # it was answered before it reached ``process_request``
            with self._parts.faults.guard(request.url):
                await self._begin(request)
        exchange = self._exchanges.get(request)
        if exchange is None or exchange.spared_by:
            return response
        exchange.size = len(response.body)
        body = self._end_conditions(request)
        if body is not None and response.status == 304:
            request.meta.pop("dont_cache", None)
            self._parts.workers.count("revalidation/not_modified")
            return await self._stand_in(request, VALIDATORS, body, response.headers)
        if response.status in (*REDIRECTS, *REMOVED):
            with self._parts.faults.guard(request.url):
                await self._keeper.forget(exchange)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._end_conditions(request)

    async def _stand_in(self, request: Request, kind: str, body: bytes, fresh: Headers) -> Response:
        """The stored response, with the ``fresh`` headers of a 304."""
        exchange = self._exchanges[request]
        exchange.spared_by, exchange.size = kind, exchange.stored.size
        headers = Headers(exchange.stored.headers)
        headers.update(without(titled(fresh), (*OF_THE_TRANSFER, b"Content-Type")))
        self._parts.workers.count("revalidation/bytes_saved", exchange.size)
        if OWN not in request.meta:
            with self._parts.faults.guard(request.url):  # whatever fails, a 304 must become a page
                await self._trust.note_spared(request, kind)
        fields = {"url": request.url, "headers": headers, "body": body, "flags": ["cached"]}
        return response_from_dict(fields)

    async def response_decoded(self, request: Request, response: Response) -> None:
        has_body = response.status == 200 and not isinstance(response, BodyFileResponse)
        if has_body and self._parts.config.trust_lastmod:
            await self._trust.note_lastmods(lastmods_in(response.body))
        exchange = self._exchanges.get(request)
        if exchange is not None and exchange.stored.page.body != digest_bytes(response.body):
            await self._keeper.note_outdated(exchange.stored.page)

    async def page_finished(self, visit: Visit) -> None:
        assert visit.response.request is not None
        exchange = self._exchanges.pop(visit.response.request, None)
        if exchange is not None:
            await self._keeper.keep(exchange, visit)

    async def ask_again(self) -> bool:
        return await self._trust.fetch_after_all()
