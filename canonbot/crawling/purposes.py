"""A request's purpose: its callback and its carried data. Only like purposes share a delivery."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fnmatch import fnmatchcase
from functools import partial
from pathlib import PurePath
from types import FunctionType, MethodType
from uuid import UUID

from itemadapter import ItemAdapter
from scrapy import Request, Spider
from scrapy.spiders import CrawlSpider

from canonbot.core.digests import digest
from canonbot.judging.deliveries import Purpose

_SCRAPY_KEYS = frozenset(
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
_PLUGIN_PREFIXES = (
    *("canonbot", "playwright", "_playwright", "splash", "_splash", "zyte_", "_zyte_", "crawlera"),
    *("deltafetch", "crawl_once", "impersonate", "_rotating_proxy", "_ban", "proxies_to_try"),
    *("dont_proxy", "_scrapy"),
)
_PLAIN = (str, bytes, int, float, Decimal, date, time, timedelta, UUID, PurePath, Enum, type)
_MAX_DEPTH = 20


class Purposes:
    def __init__(self, spider: Spider, ignored_keys: Sequence[str]) -> None:
        self._spider = spider
        self._ignored_keys = ignored_keys

    def of(self, request: Request) -> Purpose:
        meta = {key: value for key, value in request.meta.items() if key not in _SCRAPY_KEYS}
        callback, arguments = self._callback(request, meta)
        carried = {f"meta[{key!r}]": v for key, v in meta.items() if not self._ignores(str(key))}
        for key, value in arguments.items():
            if not self._is_named(key):
                carried[f"cb_kwargs[{key!r}]"] = value
        name = f"{self._spider.name} {self._spell(callback)}"
        return Purpose(name, {key: self.digest(value) for key, value in carried.items()})

    def _callback(
        self, request: Request, meta: dict[str, object]
    ) -> tuple[object, Mapping[str, object]]:
        spider = self._spider
        if isinstance(spider, CrawlSpider):
            index = meta.pop("rule", None)
            if request.callback == spider._callback and isinstance(index, int):
                rule = spider._rules[index]
                return rule.callback, {**rule.cb_kwargs, **request.cb_kwargs}
            return request.callback or spider.parse_start_url, request.cb_kwargs
        return request.callback or spider.parse, request.cb_kwargs

    def _ignores(self, key: str) -> bool:
        return key.startswith(_PLUGIN_PREFIXES) or self._is_named(key)

    def _is_named(self, key: str) -> bool:
        return any(fnmatchcase(key, pattern) for pattern in self._ignored_keys)

    def digest(self, value: object) -> str:
        return digest(self._spell(value))

    def _spell(self, value: object, path: tuple[int, ...] = ()) -> str:
        """Equal only for values that are surely equal. What cannot be read equals nothing."""
        if value is None or isinstance(value, _PLAIN):
            return repr(value)
        if value is self._spider:
            return "spider"
        if len(path) > _MAX_DEPTH or id(value) in path:
            return secrets.token_hex()
        spell = partial(self._spell, path=(*path, id(value)))
        if isinstance(value, MethodType):
            name = value.__name__
            if value.__self__ is self._spider and getattr(self._spider, name, None) == value:
                return name
            return f"{spell(value.__self__)}.{spell(value.__func__)}"
        if isinstance(value, FunctionType):
            code = value.__code__
            cells = zip(code.co_freevars, value.__closure__ or (), strict=True)
            held = [cell.cell_contents for name, cell in cells if name != "__class__"]
            line = code.co_firstlineno if "<" in value.__qualname__ else ""
            return f"{value.__qualname__}{line}{spell((held, value.__defaults__))}"
        if isinstance(value, partial):
            return spell((value.func, value.args, value.keywords))
        if isinstance(value, list | tuple):
            return f"[{','.join(map(spell, value))}]"
        if isinstance(value, set | frozenset):
            return f"{{{','.join(sorted(map(spell, value)))}}}"
        if isinstance(value, Mapping) or ItemAdapter.is_item(value):
            entries = value.items() if isinstance(value, Mapping) else ItemAdapter(value).items()
            return f"{type(value).__name__}({','.join(sorted(map(spell, entries)))})"
        return secrets.token_hex()
