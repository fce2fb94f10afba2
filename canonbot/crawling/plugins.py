"""Which options of scrapy-playwright, scrapy-zyte-api and scrapy-impersonate only read a page.

Each plug-in has two allow-lists: the options that may go to any origin, and those that may hold a
credential, which go only to the page's own. An option on neither list may act, so a request that
has one is not repeated.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from scrapy import Request
from scrapy.settings import BaseSettings
from scrapy.utils.httpobj import urlparse_cached

from canonbot.crawling.meta import only

Meta = Mapping[str, Any]

RESPONSE_FLAGS = frozenset(("cached", "playwright", "zyte-api", "impersonate"))


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ZYTE_EXTRACTIONS = _names(
    "article articleList articleNavigation customAttributes forumThread jobPosting "
    "jobPostingNavigation pageContent product productList productNavigation screenshot serp"
)
_ZYTE_PUBLIC = _names(
    "actions browserHtml cookieManagement device followRedirect geolocation httpResponseBody "
    "httpResponseHeaders includeIframes ipType javascript responseCookies viewport"
).union(_ZYTE_EXTRACTIONS, (f"{name}Options" for name in _ZYTE_EXTRACTIONS))
_ZYTE_PRIVATE = _names(
    "customHttpRequestHeaders echoData experimental httpRequestMethod jobId networkCapture "
    "requestCookies requestHeaders session sessionContext tags"
)
_IMPERSONATE_PUBLIC = _names(
    "accept_encoding akamai default_encoding default_headers extra_fp http_version impersonate "
    "interface ja3 proxies proxy proxy_auth timeout verify"
)
_IMPERSONATE_PRIVATE = _names("auth cert cookies headers referer")
_PLAYWRIGHT_PUBLIC = _names(
    "playwright playwright_context playwright_page_goto_kwargs playwright_page_methods"
)
_PLAYWRIGHT_PRIVATE = _names(
    "playwright_context_kwargs playwright_security_details playwright_suggested_filename"
)
CONTEXT_OPTIONS_PUBLIC = _names(
    "color_scheme device_scale_factor has_touch ignore_https_errors is_mobile java_script_enabled "
    "locale no_viewport proxy reduced_motion screen service_workers timezone_id user_agent viewport"
)
# Not ``wait_for_function``, which runs a script.
_WAITS = _names("wait_for_load_state wait_for_selector wait_for_timeout wait_for_url")
_CAPTURES = _names("pdf screenshot")
_SENDERS = frozenset(("zyte_api", "zyte_api_automap", "impersonate_args"))
_BODIES = _names("httpRequestBody httpRequestText data json")
DOWNLOAD_OPTIONS = (
    *("download_handler", "proxy", "proxy_headers"),
    *("zyte_api", "zyte_api_automap", "zyte_api_default_params"),
    *("impersonate", "impersonate_args", "impersonate_curl_options"),
)
"""The meta keys that choose a request's way, and so what comes back."""


class Plugins:
    def __init__(self, settings: BaseSettings) -> None:
        self._zyte_defaults = settings.getdict("ZYTE_API_DEFAULT_PARAMS")
        self._zyte_automap_defaults = settings.getdict("ZYTE_API_AUTOMAP_PARAMS")
        self._zyte_takes_all = settings.getbool("ZYTE_API_TRANSPARENT_MODE")
        self._zyte_reads_the_jar = settings.getbool("ZYTE_API_EXPERIMENTAL_COOKIES_ENABLED")

    def only_read(self, meta: Meta) -> bool:
        """Whether every option of a request, in its meta or in the settings, is on a list."""
        key, defaults = self._zyte_route(meta)
        params = defaults | as_dict(meta.get(key))
        return _zyte_only_reads(params) and _impersonate_only_reads(meta) and _page_only_reads(meta)

    def public_meta(self, meta: Meta) -> dict[str, Any]:
        """The plug-ins' meta keys for a request to another origin."""
        public = only(meta, {"impersonate", *_PLAYWRIGHT_PUBLIC})
        if "impersonate_args" in meta:
            public["impersonate_args"] = only(meta["impersonate_args"], _IMPERSONATE_PUBLIC)
        if meta.get("playwright_page_goto_kwargs"):
            navigation = only(meta["playwright_page_goto_kwargs"], {"wait_until"})
            public["playwright_page_goto_kwargs"] = navigation
        public |= only(meta, {"zyte_api", "zyte_api_automap", "zyte_api_default_params"})
        key, defaults = self._zyte_route(meta)
        if key:  # None unsets a parameter that comes from the settings
            unset = dict.fromkeys(defaults.keys() - _ZYTE_PUBLIC)
            public[key] = only(as_dict(meta.get(key)), _ZYTE_PUBLIC) | unset
        return public

    def add_cookies(self, request: Request) -> None:
        """scrapy-zyte-api ignores the Cookie header, and under dont_merge_cookies the jar too."""
        meta = request.meta
        key, _ = self._zyte_route(meta)
        header = request.headers.get(b"Cookie")
        if header and self._zyte_reads_the_jar and key == "zyte_api_automap":
            domain = urlparse_cached(request).hostname
            pairs = (cookie.partition("=") for cookie in header.decode().split("; "))
            cookies = [{"name": name, "value": value, "domain": domain} for name, _, value in pairs]
            params = as_dict(meta.get(key))
            experimental = {"requestCookies": cookies, **as_dict(params.get("experimental"))}
            meta[key] = params | {"experimental": experimental}

    def _zyte_route(self, meta: Meta) -> tuple[str, dict[str, Any]]:
        """The meta key that sends a request through Zyte API, and the defaults that go with it."""
        if meta.get("zyte_api") not in (None, False):
            has_defaults = meta.get("zyte_api_default_params", True)
            return "zyte_api", self._zyte_defaults if has_defaults else {}
        if meta.get("zyte_api_automap", self._zyte_takes_all) is not False:
            return "zyte_api_automap", self._zyte_automap_defaults
        return "", {}


def sends_data(meta: Meta) -> bool:
    """Whether a plug-in's meta turns a GET into another method, or gives it a body."""
    if _SENDERS.isdisjoint(meta):
        return False
    zyte = as_dict(meta.get("zyte_api_automap")) | as_dict(meta.get("zyte_api"))
    curl = as_dict(meta.get("impersonate_args"))
    method = zyte.get("httpRequestMethod") or curl.get("method") or "GET"
    return method.upper() != "GET" or any(only(zyte | curl, _BODIES).values())


def waits_in(meta: Meta) -> list[Any]:
    return [step for step in _page_methods(meta) if step.method in _WAITS]


def _zyte_only_reads(params: Meta) -> bool:
    given = {name: value for name, value in params.items() if value is not None}
    return (
        given.keys() - _ZYTE_PUBLIC <= _ZYTE_PRIVATE
        and given.get("httpRequestMethod", "GET") == "GET"
        and all(str(step.get("action")).startswith("wait") for step in given.get("actions", ()))
    )


def _impersonate_only_reads(meta: Meta) -> bool:
    unknown = as_dict(meta.get("impersonate_args")).keys() - _IMPERSONATE_PUBLIC
    return unknown <= _IMPERSONATE_PRIVATE and not meta.get("impersonate_curl_options")


def _page_only_reads(meta: Meta) -> bool:
    if not meta.get("playwright"):
        return True
    given = {key for key, value in meta.items() if str(key).startswith("playwright") and value}
    methods = {getattr(step, "method", None) for step in _page_methods(meta)}
    return given - _PLAYWRIGHT_PUBLIC <= _PLAYWRIGHT_PRIVATE and methods <= _WAITS | _CAPTURES


def _page_methods(meta: Meta) -> Iterable[Any]:
    methods = meta.get("playwright_page_methods") or ()
    return methods.values() if isinstance(methods, dict) else methods


def as_dict(value: object) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {}
