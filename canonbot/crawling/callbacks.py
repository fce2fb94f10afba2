"""What makes two requests alike: the callback and the carried data."""

import sys
import time
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.spiders import CrawlSpider

from canonbot.config import Config
from canonbot.core.carried import UNREADABLE, CallbackKey, Speller, is_method_of
from canonbot.core.digests import digest
from canonbot.core.items.clocks import BEFORE_START
from canonbot.core.items.fields import flatten
from canonbot.core.items.origin import Origin
from canonbot.core.times import times_in
from canonbot.crawling.meta import FROM_EXEMPT, note_private_keys, only, own_meta, titled, without
from canonbot.crawling.replies import origin_of
from canonbot.stores.records import Run

HEADERS = "canonbot_headers"
"""The meta key with a digest of each header that the spider set, if it set any."""

_PLUGIN_KEYS = frozenset(
    """
    canonbot playwright playwright_context playwright_context_kwargs playwright_include_page
    playwright_page playwright_page_event_handlers playwright_page_goto_kwargs
    playwright_page_init_callback playwright_page_methods playwright_security_details
    playwright_suggested_filename splash zyte_api zyte_api_automap
    zyte_api_default_params zyte_api_provider zyte_api_retry_policy zyte_api_session_cookie_mode
    zyte_api_session_enabled zyte_api_session_location zyte_api_session_params zyte_api_session_pool
    zyte_smartproxy_auth_retry_times crawlera_auth_retry_times dont_proxy deltafetch_enabled
    deltafetch_key crawl_once crawl_once_key crawl_once_value impersonate impersonate_args
    impersonate_curl_options impersonate_request_bytes impersonate_response_bytes proxies_to_try
    """.split()  # noqa: SIM905
)
# These say how a request travels, and not what it asks for.
_TRANSPORT_HEADERS = frozenset(
    (b"Referer", b"Accept-Encoding", b"Proxy-Authorization", b"If-None-Match", b"If-Modified-Since")
)
_SENT_BEFORE = frozenset(("download_slot", "download_latency", "redirect_times", "retry_times"))
_MAX_TIME_TEXT = 100


class CallbackKeys:
    def __init__(self, crawler: Crawler, config: Config, run: Run) -> None:
        assert crawler.spider is not None
        self._spider = crawler.spider
        self._ignored_keys = config.ignore_meta
        self._run = run
        self._fingerprinter = crawler.request_fingerprinter
        self._default_headers = Headers(crawler.settings.getdict("DEFAULT_REQUEST_HEADERS"))
        self._default_headers.setdefault(b"User-Agent", crawler.settings["USER_AGENT"])
        self._speller = Speller(self._spider, config.ignore_meta)
        self._bare_keys: dict[object, CallbackKey] = {}
        self._own_arguments: WeakKeyDictionary[Request, set[str]] = WeakKeyDictionary()
        crawler.signals.connect(self._request_scheduled, signals.request_scheduled)

    def _request_scheduled(self, request: Request) -> None:
        """A request that was retried or redirected has more headers than the spider gave it."""
        if _SENT_BEFORE.isdisjoint(request.meta):
            self._note_headers(request)

    def note_new(self, request: Request, parent: Mapping[str, Any]) -> None:
        """Call this as the spider yields a request, with the meta of the page that it is on."""
        note_private_keys(request.meta, parent)
        if not parent.get("canonbot", True):
            request.meta[FROM_EXEMPT] = True
        # With a copy of the page's meta, it looks to the scheduler as if it was sent before.
        if not _SENT_BEFORE.isdisjoint(request.meta):
            self._note_headers(request)

    def _note_headers(self, request: Request) -> None:
        """Call this before the downloader middlewares add headers of their own."""
        own = {
            name.decode("latin-1"): digest(repr(values))
            for name, values in without(titled(request.headers), _TRANSPORT_HEADERS).items()
            if values != self._default_headers.getlist(name)
        }
        if request.cookies:
            own["Cookie"] = digest(own.get("Cookie", ""), self._speller.spell(request.cookies))
        if own:
            request.meta[HEADERS] = own
        else:
            request.meta.pop(HEADERS, None)

    def note_arguments(self, request: Request) -> None:
        """Call this before scrapy-poet adds its page objects, which it makes from the response."""
        if "scrapy_poet" in sys.modules:
            self._own_arguments[request] = set(request.cb_kwargs)

    def of(self, request: Request) -> CallbackKey:
        """Most requests go to a method of the spider and carry nothing, so they share their key."""
        callback = request.callback
        is_bare = not (request.cb_kwargs or HEADERS in request.meta or own_meta(request.meta))
        if not is_bare or not (callback is None or is_method_of(self._spider, callback)):
            return self._work_out(request)
        if callback not in self._bare_keys:
            self._bare_keys[callback] = self._work_out(request)
        return self._bare_keys[callback]

    def key_and_origin(self, response: Response) -> tuple[CallbackKey, Origin]:
        """What a response's items are compared by. Call this before its callback can change it."""
        assert response.request is not None
        key = self.of(response.request)
        return key, origin_of(response, self._run.started_at, key.text, self._fingerprinter)

    def _work_out(self, request: Request) -> CallbackKey:
        meta = own_meta(request.meta)
        callback, arguments = self._callback(request, meta)
        arguments |= only(request.cb_kwargs, self._own_arguments.get(request, request.cb_kwargs))
        own = without(meta, _PLUGIN_KEYS)
        name = f"{self._spider.name} {self._speller.spell(callback)}"
        carried = self._speller.carried(own, arguments)
        for header, value in request.meta.get(HEADERS, {}).items():
            if not any(fnmatchcase(header.lower(), key.lower()) for key in self._ignored_keys):
                carried[f"headers[{header!r}]"] = value
        text = self._speller.spell((callback, own, arguments)).lower()
        searchable = None if UNREADABLE in text else text
        unsteady = frozenset(
            f"{holder}[{key!r}]"
            for holder, entries in (("meta", own), ("cb_kwargs", arguments))
            for key, value in entries.items()
            if self._is_unsteady(value)
        )
        return CallbackKey(name, carried, searchable, unsteady)

    def _is_unsteady(self, value: object) -> bool:
        """Whether it holds something that cannot be read, or a time within this run."""
        began, now = self._run.started_at - BEFORE_START, time.time()
        for one in chain(*flatten([value]).values()):
            times = times_in(one.text[:_MAX_TIME_TEXT], now)
            moments = (moment for found in times if found.has_date for moment in found.moments)
            if one.is_opaque or any(began <= moment <= now for moment in moments):
                return True
        return False

    def _callback(self, request: Request, meta: dict[str, Any]) -> tuple[object, dict[str, object]]:
        """With the arguments that the request's rule adds. The rule is taken out of ``meta``."""
        spider = self._spider
        if not isinstance(spider, CrawlSpider):
            return request.callback or spider.parse, {}
        index = meta.pop("rule", None)
        if getattr(request.callback, "__module__", "") != CrawlSpider.__module__ or index is None:
            return request.callback or spider.parse_start_url, {}
        rule = spider.rules[index]  # its callback may be the name of a method
        callback = getattr(spider, str(rule.callback), rule.callback)
        return callback, dict(rule.cb_kwargs)
