"""Keeping the HTTP cache from answering the spider with a response that canonbot asked for.

The cache tells requests apart by URL alone, so it would ignore the spider's cookies and headers.
"""

from weakref import WeakSet

from scrapy import Request, signals
from scrapy.crawler import Crawler


class CacheBypass:
    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self._is_needed = settings.getbool("HTTPCACHE_ENABLED")
        self._requests: WeakSet[Request] = WeakSet()
        if self._is_needed:
            crawler.signals.connect(self._has_passed, signals.request_reached_downloader)

    def add(self, request: Request) -> None:
        """The request is downloaded, and its response takes the place of canonbot's copy."""
        if self._is_needed and "dont_cache" not in request.meta:
            request.meta["dont_cache"] = True
            self._requests.add(request)

    def _has_passed(self, request: Request) -> None:
        if request in self._requests:
            self._requests.discard(request)
            del request.meta["dont_cache"]
