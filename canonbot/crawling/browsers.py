"""Giving a request of canonbot's own a copy of the spider's browser context.

The copy is thrown away afterwards, with whatever the page has stored in it. This module is loaded
with the first request for scrapy-playwright.
"""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from copy import copy
from itertools import count
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from canonbot.crawling import plugins
from canonbot.crawling.meta import OTHER_ORIGIN, OWN, only

_INIT_CALLBACK = "playwright_page_init_callback"

_numbers = count()


class _OpenContext(NamedTuple):
    context: Any
    loop: asyncio.AbstractEventLoop
    """On Windows, scrapy-playwright has a loop of its own."""

    async def run(self, call: Coroutine[Any, Any, Any]) -> Any:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self.loop))


class BrowserContexts:
    def __init__(self, crawler: Crawler, timeout: float) -> None:
        self._crawler = crawler
        self._milliseconds = timeout * 1000
        self._options: dict[str, dict[str, Any]] = crawler.settings.getdict("PLAYWRIGHT_CONTEXTS")
        self._configured = set(self._options)
        self._open: dict[str, _OpenContext] = {}

    def before_download(self, meta: dict[str, Any]) -> None:
        """Ask for the request's context. One that has a callback of its own is never repeated."""
        meta.setdefault(_INIT_CALLBACK, self._page_opened)
        # A context has the options of the first request that names it. Later ones need none.
        if OWN not in meta:
            given = plugins.as_dict(meta.get("playwright_context_kwargs"))
            self._options.setdefault(_context_of(meta), given)

    def after_download(self, meta: dict[str, Any]) -> None:
        if meta.get(_INIT_CALLBACK) == self._page_opened:
            del meta[_INIT_CALLBACK]

    async def _page_opened(self, page: Any, request: Request) -> None:
        name = _context_of(request.meta)
        if OWN in request.meta:
            page.set_default_timeout(self._milliseconds)
        if name not in self._open:
            self._open[name] = _OpenContext(page.context, asyncio.get_running_loop())
            page.context.once("close", lambda _: self._open.pop(name))

    def can_copy_context(self, meta: plugins.Meta) -> bool:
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
        try:
            spiders = self._open[_context_of(meta)]
            storage = await spiders.run(spiders.context.storage_state(indexed_db=True))
        except Exception as error:
            raise IgnoreRequest(f"The browser's storage cannot be copied: {error!r}") from error
        options = self._options[_context_of(meta)]
        if meta.get(OTHER_ORIGIN):
            options = only(options, plugins.CONTEXT_OPTIONS_PUBLIC)
        options = {key: value for key, value in options.items() if not key.startswith("record_")}
        navigation = plugins.as_dict(meta.get("playwright_page_goto_kwargs"))
        name = meta["playwright_context"] = f"canonbot-{next(_numbers)}"
        meta["playwright_context_kwargs"] = {**options, "storage_state": storage}
        meta["playwright_page_goto_kwargs"] = {**navigation, "timeout": self._milliseconds}
        # A page method is given its result, which must not reach the spider's own copy.
        meta["playwright_page_methods"] = list(map(copy, plugins.waits_in(meta)))
        try:
            yield
        finally:
            if own := self._open.get(name):
                await own.run(own.context.close())


def _context_of(meta: plugins.Meta) -> str:
    return str(meta.get("playwright_context", "default"))
