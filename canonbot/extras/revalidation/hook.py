"""Joins revalidation to a crawl: to its downloads, its sitemaps and its pages."""

import time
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
from canonbot.crawling.headers import titled
from canonbot.crawling.itemflow import Visit
from canonbot.crawling.own_requests.sent import OWN
from canonbot.crawling.replies import REDIRECTS, is_compared, is_for_the_spider, is_rendered
from canonbot.extras.revalidation.exchange import (
    CONDITIONS,
    OF_THE_TRANSFER,
    Exchange,
    conditions_for,
)
from canonbot.extras.revalidation.keeping import ReplyKeeper
from canonbot.extras.revalidation.lastmod import lastmods_in
from canonbot.extras.revalidation.trust import IN_FULL, LASTMOD, VALIDATORS, Trust
from canonbot.stores.records import StoredReply
from canonbot.wiring import CrawlParts, parts_of


class RevalidationMiddleware(Extra):
    """Answers a request with the last run's response, if a 304 or the sitemap says it holds."""

    def __init__(self, crawler: Crawler, parts: CrawlParts) -> None:
        self._parts = parts
        self._trust = Trust(crawler, parts.state, parts.workers.count)
        self._keeper = ReplyKeeper(
            parts.state, parts.pages, parts.investigator, self._trust, parts.config.revalidate
        )
        self._exchanges: WeakKeyDictionary[Request, Exchange] = WeakKeyDictionary()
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
        is_wanted_in_full = request.meta.get(IN_FULL) or request.meta.get("dont_cache")
        exchange = await self._begin(request)
        if exchange is None or exchange.stored is None or is_wanted_in_full:
            return None
        page = exchange.stored.page
        kind = await self._way_to_spare(request, exchange, exchange.stored)
        if not kind:
            return None
        if OWN not in request.meta and self._trust.wants_check(page.site, exchange.stored.turn):
            return None
        body = await self._parts.pages.body_of(page)
        if body is None or kind == VALIDATORS:
            exchange.body = body
            return None
        request.meta["download_latency"] = time.perf_counter() - started
        self._parts.workers.count("revalidation/not_requested")
        return await self._stand_in(request, exchange, LASTMOD, body, Headers())

    async def _begin(self, request: Request) -> Exchange | None:
        """None if a stored reply can neither answer the request nor be made of its response."""
        parts, key = self._parts, url_key(request.url)
        request.meta.pop(IN_FULL, None)
        has_own_condition = any(name in request.headers for name in (*CONDITIONS, b"Range"))
        if has_own_condition or is_rendered(request) or not is_compared(request):
            return None
        carried = parts.callback_keys.of(request).steady().carried
        exchange = Exchange(titled(request.headers), repr(sorted(carried.items())), "")
        self._exchanges[request] = exchange
        if parts.config.trust_lastmod:
            exchange.lastmod = await parts.state.lastmods.get(key) or ""
        stored = await parts.state.replies.get(key)
        if stored is not None and stored.terms == exchange.terms(Headers(stored.headers)):
            exchange.stored = stored
        return exchange

    async def _way_to_spare(self, request: Request, exchange: Exchange, stored: StoredReply) -> str:
        site = stored.page.site
        # A request of our own asks what the site answers now, so it is always made.
        has_lastmod = OWN not in request.meta and exchange.sitemap_vouches_for(stored)
        if has_lastmod and await self._trust.holds(site, LASTMOD):
            return LASTMOD
        has_validators = self._parts.config.revalidate and conditions_for(stored)
        if has_validators and await self._trust.holds(site, VALIDATORS):
            return VALIDATORS
        return ""

    def _add_conditions(self, request: Request) -> None:
        """This comes after the HTTP cache, which may answer or add conditions of its own."""
        exchange = self._exchanges.get(request)
        if exchange is None or exchange.body is None:
            return
        assert exchange.stored is not None
        if any(name in request.headers for name in CONDITIONS):
            exchange.body = None
        else:
            request.headers.update(conditions_for(exchange.stored))

    def _hide_from_cache(self, response: Response, request: Request) -> None:
        """The HTTP cache would keep a 304 as the URL's response."""
        exchange = self._exchanges.get(request)
        if exchange is not None and exchange.body is not None and response.status == 304:
            request.meta["dont_cache"] = True

    async def process_response(self, request: Request, response: Response) -> Response:
        if REPLAYED in request.meta:  # it was answered before it reached ``process_request``
            with self._parts.faults.guard(request.url):
                await self._begin(request)
        exchange = self._exchanges.get(request)
        if exchange is None or exchange.spared_by:
            return response
        exchange.size = len(response.body)
        body = _end_conditions(request, exchange)
        if body is not None and response.status == 304:
            request.meta.pop("dont_cache", None)
            self._parts.workers.count("revalidation/not_modified")
            return await self._stand_in(request, exchange, VALIDATORS, body, response.headers)
        if exchange.stored is not None and response.status in (*REDIRECTS, *REMOVED):
            with self._parts.faults.guard(request.url):
                await self._keeper.forget(exchange, exchange.stored)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if request in self._exchanges:
            _end_conditions(request, self._exchanges[request])

    async def _stand_in(
        self, request: Request, exchange: Exchange, kind: str, body: bytes, fresh: Headers
    ) -> Response:
        """The stored response, with the ``fresh`` headers of a 304."""
        assert exchange.stored is not None
        exchange.spared_by, exchange.size = kind, exchange.stored.size
        headers = Headers(exchange.stored.headers)
        for name, values in fresh.items():
            if name.title() not in (*OF_THE_TRANSFER, b"Content-Type"):
                headers[name] = values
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
        stored = exchange and exchange.stored
        if stored and stored.page.body != digest_bytes(response.body):
            await self._keeper.note_outdated(stored.page)

    async def page_finished(self, visit: Visit) -> None:
        assert visit.response.request is not None
        exchange = self._exchanges.pop(visit.response.request, None)
        if exchange is not None:
            await self._keeper.keep(exchange, visit)

    async def ask_again(self) -> bool:
        return await self._trust.fetch_after_all()


def _end_conditions(request: Request, exchange: Exchange) -> bytes | None:
    """Take our conditions off, or a redirect or a retry copies them. Returns the stored body."""
    body, exchange.body = exchange.body, None
    if body is not None:
        for condition in CONDITIONS:
            request.headers.pop(condition, None)
    return body
