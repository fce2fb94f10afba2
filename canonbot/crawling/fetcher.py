"""canonbot's own fetches: on the site only, by the crawl's own rules, and never with a deadlock.

They go straight to the downloader, since a request that waited for the scheduler could wait for
ever behind the very responses that are waiting for it. Each redirect is checked as a new target.
"""

from __future__ import annotations

import time
from copy import copy
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from canonbot.core import chains
from canonbot.core.limits import MAX_BODY_SIZE
from canonbot.core.pages import Page, Reply
from canonbot.core.urls import is_web, site_of, split, url_key
from canonbot.crawling.downloads import browser_terms
from canonbot.crawling.replies import reply_of, status_of
from canonbot.matching.repository import page_id

if TYPE_CHECKING:
    from canonbot.wiring import Runtime

OWN = "canonbot_fetch"
"""The meta key that marks our requests; its value is ``target`` or ``again``."""

_ROUTE_KEYS = ("proxy", "cookiejar", "dont_merge_cookies", "bindaddress", "dont_obey_robotstxt")
_CREDENTIAL_KEYS = ("http_user", "http_pass", "http_auth_domain", "download_slot")
_HARMLESS_HEADERS = (b"Accept", b"Accept-Language", b"User-Agent", b"Proxy-Authorization")
_STALE_HEADERS = (b"Referer", b"Host", b"Range", b"If-None-Match", b"If-Modified-Since")


class TargetFetcher:
    """Fetches for one page, as its request was made."""

    def __init__(self, runtime: Runtime, request: Request, page: Page) -> None:
        self._runtime = runtime
        self._request = request
        self._page = page

    async def target(self, url: str, key: str) -> Page | str:
        runtime, page = self._runtime, self._page
        if not self._allows(url):
            return chains.OFFSITE
        wanted, pages = page_id(key, page.rendered), runtime.judge.pages
        while (download := runtime.downloads.under_way.get(wanted)) is not None:
            landed = await download.finished.wait(runtime.config.fetch_timeout * 2)
            if (known := await pages.find(key, page.rendered)) is not None:
                return known
            if not landed:
                return chains.UNFETCHED
        if runtime.state.run.skipping and runtime.rules.equates(page.key, key):
            runtime.count("fetches/spared")
            return chains.SPARED
        if not runtime.judge.budget.spend_on_target(page.site):
            return chains.UNFETCHED
        runtime.downloads.start(wanted, None)
        try:
            return await self._fetch_and_record(url, key)
        finally:
            runtime.downloads.finish(wanted, None)

    async def _fetch_and_record(self, url: str, key: str) -> Page:
        pages = self._runtime.judge.pages
        try:
            request = self._request_for(url, "target")
            response = await self._download(request)
        except Exception as error:
            page = Page(url, key, fetched_at=time.time(), rendered=self._page.rendered)
            page.error, page.for_spider = _cause(error), False
        else:
            if 200 <= response.status < 300:
                page = await pages.add(reply_of(response, request), for_spider=False)
                if page.key == key:
                    return page
                # A browser follows redirects by itself.
                page = Page(url, key, 302, time.time(), page.rendered, location=page.url)
                page.for_spider = False
            else:
                page = status_of(response, request, for_spider=False)
        await pages.record(page)
        return page

    async def again(self, page: Page) -> Reply | None:
        if not self._allows(page.url) or self._runtime.is_offline:
            return None
        try:
            request = self._request_for(page.url, "again")
            return reply_of(await self._download(request), request)
        except Exception:  # whatever went wrong, the pages stay apart
            return None

    def _allows(self, url: str) -> bool:
        if not is_web(url) or not is_web(self._page.url):
            return False
        domains = getattr(self._runtime.spider, "allowed_domains", None) or ()
        host = f".{urlsplit(url).hostname}"
        allowed = any(domain and host.endswith(f".{domain.lower()}") for domain in domains)
        return allowed or site_of(url_key(url)) == self._page.site

    def _request_for(self, url: str, why: str) -> Request:
        model, config = self._request, self._runtime.config
        headers = model.headers.copy()
        for name in _STALE_HEADERS:
            headers.pop(name, None)
        keys: tuple[str, ...] = _ROUTE_KEYS
        browser = browser_terms(model)
        browser.pop("playwright_include_page", None)
        if _origin(url) == _origin(model.url):
            keys += _CREDENTIAL_KEYS
        else:  # any header of the user's may be a credential
            for name in set(headers) - set(_HARMLESS_HEADERS):
                del headers[name]
        meta = {key: model.meta[key] for key in keys if key in model.meta}
        if "_auth_proxy" in model.meta:  # without it, the proxy's credentials would be dropped
            meta["_auth_proxy"] = model.meta["_auth_proxy"]
        if methods := browser.pop("playwright_page_methods", None):
            meta["playwright_page_methods"] = _fresh(methods)
        crawl_limit = self._runtime.settings.getint("DOWNLOAD_MAXSIZE") or MAX_BODY_SIZE
        meta |= browser | {
            OWN: why,
            "dont_redirect": True,
            "dont_retry": True,
            "dont_cache": why == "again",
            "download_maxsize": min(crawl_limit, MAX_BODY_SIZE),
            "download_timeout": min(config.fetch_timeout, model.meta.get("download_timeout", 180)),
        }
        return Request(url, NO_CALLBACK, headers=headers, meta=meta)

    async def _download(self, request: Request) -> Response:
        self._runtime.count(f"fetches/{request.meta[OWN]}")
        return await self._runtime.engine.download_async(request)


def _fresh(methods: object) -> object:
    """Page methods are given their results, which must not reach the spider's own copies."""
    if isinstance(methods, dict):
        return {name: copy(method) for name, method in methods.items()}
    return [copy(method) for method in methods] if isinstance(methods, list | tuple) else methods


def _origin(url: str) -> str:
    return split(url)[0].lower()


def _cause(error: Exception) -> str:
    if isinstance(error, IgnoreRequest) and "robots.txt" in str(error):
        return chains.BARRED
    return f"{type(error).__name__}: {error}"[:200]
