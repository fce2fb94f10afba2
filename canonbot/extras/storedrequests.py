"""Requests that were spared, kept so that any worker can make them after all, also after a pause.

Skipping spares a request on the word of a rule, and revalidation on that of an ETag or a sitemap.
If that word proves wrong, all that it spared is requested. The last one is requested in any case.
"""

import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Headers
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.request import request_from_dict

from canonbot.crawling.meta import FROM_EXEMPT, titled, without
from canonbot.stores.state import Table

T = TypeVar("T")

_SECRET_HEADERS = (b"Authorization", b"Proxy-Authorization", b"Cookie")
_SECRET_KEYS = ("http_user", "http_pass", "ftp_password", "proxy", "proxy_headers", FROM_EXEMPT)
# JSON has no sets, tuples or bytes, so those are stored under a tag.
_TAG = "canonbot_type"
_COLLECTIONS: dict[str, type] = {"set": set, "frozenset": frozenset, "tuple": tuple}


@dataclass(eq=False)
class SparedRequests(Generic[T]):
    _crawler: Crawler
    _table: Table[T]
    _json_in: Callable[[T], str]
    """Gives a row's ``stored_request``."""
    _mark: str
    """The meta key for its entry, in a request that is made after all."""
    _on_request: Callable[[], None]

    def __post_init__(self) -> None:
        self.held: dict[str, Request] = {}
        """Those that cannot be stored. Only this worker can make them."""
        self._last: dict[Hashable, tuple[str, Request]] = {}
        self._made: set[str] = set()

    async def add(self, entry: str, row: T, request: Request, by: Iterable[Hashable]) -> None:
        if not self._json_in(row):
            self.held[entry] = request
        await self._table.put(entry, row)
        self._last |= dict.fromkeys(by, (entry, request))

    async def forget(self, entry: str) -> bool:
        """Of several workers, only one is answered with True."""
        return await self._table.delete(entry)

    def make_the_last(self) -> None:
        """Call this when the spider is idle, since earlier checks may all have passed."""
        last, self._last = self._last, {}
        for entry, request in last.values():
            self._make(entry, request)

    async def make_each(self, is_due: Callable[[str, T], bool]) -> list[T]:
        """Return the rows of the requests that were made."""
        made = []
        async for entry, row in self._table.items():
            stored = self._json_in(row)
            can_make = stored or entry in self.held
            if can_make and is_due(entry, row) and await self.forget(entry):
                request = self.held.pop(entry, None) or _restored(stored, self._crawler.spider)
                self._make(entry, request)
                made.append(row)
        return made

    def _make(self, entry: str, request: Request) -> None:
        """Only once. It passes the dupefilter, which has seen it."""
        if entry in self._made:
            return
        self._made.add(entry)
        self._on_request()
        meta = {**request.meta, self._mark: entry, "skip_dupefilter_once": True}
        self._crawler.engine.crawl(request.replace(meta=meta))


def stored_request(request: Request, spider: Spider | None) -> str:
    """JSON that restores the request exactly. Empty if there is none, or it holds a credential."""
    headers = titled(request.headers)
    has_secret = not {*headers, *request.meta}.isdisjoint((*_SECRET_HEADERS, *_SECRET_KEYS))
    if has_secret or request.cookies or "@" in urlparse_cached(request).netloc:
        return ""
    try:  # its callback may be no method of the spider, and its data may be anything
        # An id means nothing in another process.
        fields = without(request.to_dict(spider=spider), ("body", "id", "parent_id"))
        fields["headers"] = {name.decode("latin-1"): v for name, v in request.headers.items()}
        text = json.dumps(_tagged(fields))
        return text if "_class" not in fields and _from_json(text) == fields else ""
    except (TypeError, ValueError, KeyError, RecursionError):
        return ""


def _restored(stored: str, spider: Spider | None) -> Request:
    fields = without(_from_json(stored), ["_class"])  # stored data never chooses what is imported
    fields["headers"] = Headers(fields["headers"], encoding="latin-1")
    return request_from_dict(fields, spider=spider)


def _from_json(text: str) -> Any:
    """
    >>> _from_json(json.dumps(_tagged({"seen": {b"a"}, "size": (1, 2)})))
    {'seen': {b'a'}, 'size': (1, 2)}
    """
    return json.loads(text, object_hook=_untagged)


def _tagged(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: _tagged(inner) for key, inner in value.items()}
    if kind is list:
        return list(map(_tagged, value))
    if kind is bytes:
        return {_TAG: "bytes", "value": value.decode("latin-1")}
    if kind in _COLLECTIONS.values():
        return {_TAG: kind.__name__, "value": list(map(_tagged, value))}
    return value


def _untagged(found: dict[str, Any]) -> Any:
    if _TAG not in found:
        return found
    if found[_TAG] == "bytes":
        return found["value"].encode("latin-1")
    return _COLLECTIONS[found[_TAG]](found["value"])
