"""Giving a request of canonbot's own a copy of the spider's cookie jar and browser context.

The copy is thrown away afterwards, with whatever the page has stored in it.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from copy import copy
from itertools import count
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.utils.httpobj import urlparse_cached

from canonbot.crawling import compat
from canonbot.crawling.own_requests import plugins
from canonbot.crawling.own_requests.sent import OTHER_ORIGIN, NotRepeatable

_numbers = count()


@contextmanager
def own_jar(crawler: Crawler, request: Request) -> Iterator[None]:
    middlewares = compat.downloader_middlewares(crawler)
    cookies = next((m for m in middlewares if isinstance(m, CookiesMiddleware)), None)
    if cookies is None:
        yield
        return
    spiders = cookies.jars.get(request.meta.get("cookiejar"))
    name = request.meta["cookiejar"] = f"canonbot-{next(_numbers)}"
    if spiders is not None:
        for cookie in compat.cookies_for(spiders, urlparse_cached(request).hostname or ""):
            cookies.jars[name].set_cookie(cookie)
    try:
        yield
    finally:
        cookies.jars.pop(name, None)


class BrowserContexts:
    def __init__(self, crawler: Crawler, timeout: float) -> None:
        self._crawler = crawler
        self._milliseconds = timeout * 1000
        self._options: dict[str, dict[str, Any]] = crawler.settings.getdict("PLAYWRIGHT_CONTEXTS")
        self._configured = set(self._options)

    def note_context(self, meta: plugins.Meta) -> None:
        """A context has the options of the first request that names it. Later ones need none."""
        if meta.get("playwright"):
            self._options.setdefault(_context_of(meta), meta.get("playwright_context_kwargs") or {})

    def can_copy_context(self, meta: plugins.Meta) -> bool:
        if not meta.get("playwright"):
            return True
        name, given = _context_of(meta), meta.get("playwright_context_kwargs")
        options = self._options.get(name)
        if options is None or "user_data_dir" in options:
            return False
        if given and given != options and name not in self._configured:
            return False  # it may have been closed, and opened again with these options
        # If the spider's contexts fill that limit, the copy would never open.
        return not self._crawler.settings.getint("PLAYWRIGHT_MAX_CONTEXTS")

    @asynccontextmanager
    async def own_context(self, request: Request) -> AsyncIterator[None]:
        """Give the request a context with the spider's cookies and storage, and close it after."""
        meta = request.meta
        if not meta.get("playwright"):
            yield
            return
        try:
            storage = await compat.browser_storage(self._crawler, request, _context_of(meta))
        except Exception as error:
            raise NotRepeatable(f"The browser's storage cannot be copied: {error!r}") from error
        options = self._options[_context_of(meta)]
        if meta.get(OTHER_ORIGIN):
            options = plugins.only(options, plugins.CONTEXT_OPTIONS_PUBLIC)
        options = {key: value for key, value in options.items() if not key.startswith("record_")}
        navigation = meta.get("playwright_page_goto_kwargs") or {}
        name = meta["playwright_context"] = f"canonbot-{next(_numbers)}"
        meta["playwright_context_kwargs"] = {**options, "storage_state": storage}
        meta["playwright_page_goto_kwargs"] = {**navigation, "timeout": self._milliseconds}
        # A page method is given its result, which must not reach the spider's own copy.
        meta["playwright_page_methods"] = list(map(copy, plugins.waits_in(meta)))
        meta["playwright_page_init_callback"] = self.set_timeout
        try:
            yield
        finally:
            await compat.close_browser_context(self._crawler, request, name)

    async def set_timeout(self, page: Any, request: Request) -> None:
        page.set_default_timeout(self._milliseconds)


def _context_of(meta: plugins.Meta) -> str:
    return str(meta.get("playwright_context", "default"))
