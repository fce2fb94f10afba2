"""Every use of the private API of Scrapy and its plug-ins."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from http.cookiejar import Cookie
from inspect import iscoroutinefunction
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http.cookies import CookieJar, potential_domain_matches
from scrapy.spiders import CrawlSpider, Rule

_Method = Callable[..., Awaitable[Any]]

SCRAPY_KEYS = frozenset(
    """
    _auth_proxy _dont_cache _scheme_proxy allow_offsite autothrottle_dont_adjust_delay bindaddress
    cache_timestamp cached_response cookiejar depth depth_reset dont_cache dont_merge_cookies
    dont_obey_robotstxt dont_redirect dont_retry download_fail_on_dataloss download_latency
    download_maxsize download_slot download_timeout download_warnsize ftp_local_filename
    ftp_passive ftp_password ftp_user give_up_log_level handle_httpstatus_all
    handle_httpstatus_list http_auth_domain http_pass http_user is_secure is_start_request link_text
    max_retry_times priority_adjust proxy redirect_reasons redirect_times redirect_ttl
    redirect_urls referrer_policy retry_times verbatim_url
    """.split()  # noqa: SIM905
)
"""The meta keys that Scrapy itself sets or reads."""
PROXY_AUTH = "_auth_proxy"
"""The meta key without which a request's proxy would lose its credentials."""
PROXY_BY_SCHEME = "_scheme_proxy"
"""The request's proxy came from the environment."""
SPIDERS_HEADERS = "_pre_mw_headers"
"""Where scrapy-zyte-api notes the headers that the spider set."""


def is_a_crawl(spider: Spider | None) -> bool:
    """False under Scrapy's tools for debugging, which must not touch a crawl's state or results.

    ``shell`` starts with no spider. ``fetch``, ``view``, ``parse`` and ``check`` replace ``start``.
    """
    return spider is not None and not spider.start.__module__.startswith("scrapy.commands.")


def rule_of(spider: CrawlSpider, request: Request) -> Rule | None:
    """The rule by which a ``CrawlSpider`` made a request."""
    index = request.meta.get("rule")
    is_by_rule = request.callback == spider._callback and isinstance(index, int)
    return spider._rules[index] if is_by_rule else None  # type: ignore[index]


def add_to_scraper_size(crawler: Crawler, size: int) -> None:
    """Count more bytes toward ``SCRAPER_SLOT_MAX_ACTIVE_SIZE``."""
    assert crawler.engine is not None and crawler.engine.scraper.slot is not None
    crawler.engine.scraper.slot.active_size += size


def move_to_front(crawler: Crawler, request: Request) -> None:
    """Let a request that waits in a download slot be the next to go. The slot's delay holds."""
    assert crawler.engine is not None
    slot = crawler.engine.downloader.slots.get(request.meta.get("download_slot", ""))
    for entry in [entry for entry in slot.queue if entry[0] is request] if slot else ():
        assert slot is not None
        slot.queue.remove(entry)
        slot.queue.appendleft(entry)


def active_requests(crawler: Crawler) -> set[Request]:
    assert crawler.engine is not None
    return crawler.engine.downloader.active


def requests_in_slots(crawler: Crawler) -> set[Request]:
    """Those that have passed every downloader middleware, and have no response yet."""
    assert crawler.engine is not None
    return {request for slot in crawler.engine.downloader.slots.values() for request in slot.active}


def downloader_middlewares(crawler: Crawler) -> Iterable[object]:
    assert crawler.engine is not None
    return crawler.engine.downloader.middleware.middlewares


def cookies_for(jar: CookieJar, host: str) -> Iterator[Cookie]:
    """Those of a host and its parents. A broad crawl's jar is too large to go through."""
    for domain in {*potential_domain_matches(host), *potential_domain_matches(f"{host}.local")}:
        for by_name in jar._cookies.get(domain, {}).values():
            yield from by_name.values()


async def browser_storage(crawler: Crawler, request: Request, name: str) -> Any:
    """The cookies, local storage and IndexedDB of a context that scrapy-playwright has open."""
    handler = _download_handler(crawler, request)
    context = handler.context_wrappers[name].context
    return await handler._maybe_future_from_coro(context.storage_state(indexed_db=True))


async def close_browser_context(crawler: Crawler, request: Request, name: str) -> None:
    handler = _download_handler(crawler, request)
    if name in handler.context_wrappers:
        await handler._maybe_future_from_coro(handler.context_wrappers[name].context.close())


def _download_handler(crawler: Crawler, request: Request) -> Any:
    assert crawler.engine is not None
    return crawler.engine.downloader.handlers._get_handler(request.url.partition(":")[0])


class Patches:
    """Wraps methods of Scrapy that have no signal, and that report failures only to the log."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.never_called: set[str] = set()
        """Each is called before the engine stops, unless this Scrapy has changed or dropped it."""

    def watch_pipelines(self, on_failure: Callable[[], None]) -> None:
        assert self._crawler.engine is not None
        self._watch(self._crawler.engine.scraper, "close_spider_async", on_failure)

    def watch_feed(self, exporter: FeedExporter, on_failure: Callable[[], None]) -> None:
        self._watch(exporter, "_close_slot", on_failure)

    def watch_signals(self, on_failure: Callable[[object, object], None]) -> None:
        """Call back with the signal and the receiver, whenever an awaited receiver raises."""

        async def watched(send: _Method, signal: Any, **kwargs: Any) -> Any:
            results = await send(signal, **kwargs)
            for receiver, result in results:
                if isinstance(result, Exception):
                    on_failure(signal, receiver)
            return results

        self._wrap(self._crawler.signals, "send_catch_log_async", watched)

    def before_closing(self, may_close: Callable[[str], Awaitable[bool]]) -> None:
        """Ask, with the reason, while the downloader and the pipelines are still open."""

        async def close(method: _Method, *, reason: str = "cancelled") -> None:
            if await may_close(reason):
                await method(reason=reason)

        self._wrap(self._crawler.engine, "close_spider_async", close)

    def _watch(self, owner: object, name: str, on_failure: Callable[[], None]) -> None:
        async def watched(method: _Method, *args: Any, **kwargs: Any) -> Any:
            try:
                return await method(*args, **kwargs)
            except Exception:
                on_failure()
                raise

        self._wrap(owner, name, watched)

    def _wrap(self, owner: object, name: str, wrapper: _Method) -> None:
        label, method = f"{type(owner).__name__}.{name}", getattr(owner, name, None)
        self.never_called.add(label)

        async def wrapped(*args: Any, **kwargs: Any) -> Any:
            self.never_called.discard(label)
            return await wrapper(method, *args, **kwargs)

        if iscoroutinefunction(method):
            with suppress(AttributeError):  # its class has slots
                setattr(owner, name, wrapped)
