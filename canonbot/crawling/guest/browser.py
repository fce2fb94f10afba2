"""Fetching a page through scrapy-playwright or Zyte API, as the spider did but for its actions."""

from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler

from canonbot.core.digests import short_digest
from canonbot.crawling import compat

_CAPTURES = ("screenshot", "pdf")
# The spider holds such a page until its callback ends, and a fetch may need that very place.
_HELD_OR_PREPARED = ("playwright_include_page", "playwright_page", "playwright_page_init_callback")
_MAX_CONTEXTS = 8


def service_terms(request: Request) -> dict[str, object]:
    """The meta keys that decide what a download service sends back."""
    names = (key for key in request.meta if str(key).startswith(("zyte_api", "impersonate")))
    return {name: request.meta[name] for name in names}


class Browser:
    def __init__(self, crawler: Crawler, timeout: float) -> None:
        self._crawler = crawler
        self._milliseconds = timeout * 1000
        self._contexts: set[str] = set()

    def can_repeat(self, model: Request) -> bool:
        """False if the page came about by a click, a script or anything else but waiting."""
        for terms in service_terms(model).values():
            actions = terms.get("actions") or () if isinstance(terms, Mapping) else ()
            if not all(str(action.get("action")).startswith("wait") for action in actions):
                return False
        if not model.meta.get("playwright"):
            return True
        options = self._options_of(model)
        is_spare = _name_for(options) in self._contexts or len(self._contexts) < _MAX_CONTEXTS
        return (
            not any(map(model.meta.get, _HELD_OR_PREPARED))
            and all(_waits(step) or step.method in _CAPTURES for step in _page_methods(model))
            and "user_data_dir" not in options
            and not self._crawler.settings.getint("PLAYWRIGHT_MAX_CONTEXTS")
            and is_spare
        )

    def meta_like(self, model: Request) -> dict[str, object]:
        """The page opens in a context of canonbot's own, which starts from the spider's cookies."""
        if not model.meta.get("playwright"):
            return service_terms(model)
        options = self._options_of(model)
        self._contexts.add(_name_for(options))
        navigation = model.meta.get("playwright_page_goto_kwargs") or {}
        return {
            "playwright": True,
            "playwright_context": _name_for(options),
            "playwright_context_kwargs": options,
            "playwright_page_goto_kwargs": {**navigation, "timeout": self._milliseconds},
            "playwright_page_init_callback": partial(self._prepare, _context_of(model)),
            # A page method is given its result, which must not reach the spider's own copy.
            "playwright_page_methods": [
                copy(step) for step in _page_methods(model) if _waits(step)
            ],
        }

    async def _prepare(self, spiders_context: str, page: Any, request: Request) -> None:
        page.set_default_timeout(self._milliseconds)
        context = compat.browser_context(self._crawler, request, spiders_context)
        if context is not None:
            await page.context.add_cookies(await context.cookies(request.url))

    def _options_of(self, model: Request) -> dict[str, Any]:
        named = self._crawler.settings.getdict("PLAYWRIGHT_CONTEXTS").get(_context_of(model))
        options = named or model.meta.get("playwright_context_kwargs") or {}
        return {key: value for key, value in options.items() if not key.startswith("record_")}


def _context_of(request: Request) -> str:
    return str(request.meta.get("playwright_context", "default"))


def _name_for(options: Mapping[str, object]) -> str:
    return f"canonbot-{short_digest(repr(options))}"


def _page_methods(request: Request) -> list[Any]:
    methods = request.meta.get("playwright_page_methods") or ()
    found = methods.values() if isinstance(methods, dict) else methods
    return [step for step in found if hasattr(step, "method")]


def _waits(step: Any) -> bool:
    return isinstance(step.method, str) and step.method.startswith("wait_for_")
