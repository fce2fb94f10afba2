"""URLs: resolved as a browser does, and folded into keys.

A key is never requested. It folds only what RFC 3986 (6.2.2, 6.2.3) calls equivalent, the order
of distinct parameters and plain ``#anchors``. Making a key never raises, and is idempotent.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from string import ascii_letters, digits
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_plus

from ada_url import join_url

Param = tuple[str, str]

_WEB = ("http://", "https://")
_PARTS = re.compile(r"([^/?#]*//[^/?#]*)?([^?#]*)(?:\?([^#]*))?(?:#(.*))?", re.DOTALL)
_UNRESERVED = frozenset(f"{ascii_letters}{digits}._~-")
_TO_FOLD = re.compile(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~!$&'()*+,;=:@/?-]")
_MARKS_OF_A_ROUTE = frozenset("/!=?")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_PATH_PARAM = re.compile(r"(;[^/;=]+)=([^/;]*)")
# The commonest URLs are plain enough to need no parser.
_PLAIN_PATH = re.compile(r"(?!//)(?:/(?:[\w-]+(?:\.\w+)?)?)+", re.ASCII)
_ALREADY_A_KEY = re.compile(
    rf"https?://(?:(?:[a-z0-9]+\.)*[a-z]+|127\.0\.0\.1)(?::[1-5]\d{{3,4}})?{_PLAIN_PATH.pattern}",
    re.ASCII,
)


def is_web(url: str) -> bool:
    return url.startswith(_WEB)


def resolve(base: str, reference: str, encoding: str = "utf-8") -> str | None:
    """The absolute URL, or None if there is none.

    A browser encodes the query in the page's own encoding, and so does ``response.follow``.
    """
    if _ALREADY_A_KEY.fullmatch(reference):
        return reference
    if _PLAIN_PATH.fullmatch(reference) and _ALREADY_A_KEY.fullmatch(base):
        return base[: base.index("/", 8)] + reference
    if not encoding.startswith("utf"):
        start, mark, query = reference.partition("?")
        query = _NOT_ASCII.sub(
            lambda run: quote(run[0].encode(encoding, "xmlcharrefreplace"), safe=""), query
        )
        reference = start + mark + query
    try:
        return join_url(base, reference)
    except ValueError:
        return None


def split(url: str) -> tuple[str, str, str | None, str | None]:
    """Origin, path, query and fragment of any string."""
    parts = _PARTS.fullmatch(url)
    assert parts  # every group is optional
    return parts[1] or "", parts[2], parts[3], parts[4]


@lru_cache(maxsize=256)
def url_key(url: str) -> str:
    """The one spelling of a URL under which its page is stored.

    >>> url_key("HTTP://Example.com:80/a/../%7Eb?z=1&a=2#top")
    'http://example.com/~b?a=2&z=1'
    """
    if _ALREADY_A_KEY.fullmatch(url):
        return url
    absolute = resolve(url, url)
    if absolute is None or not is_web(absolute):
        return url
    origin, path, query, fragment = split(without_anchor(absolute))
    key = origin + _TO_FOLD.sub(_fold, path)
    if query is not None:
        pairs = _TO_FOLD.sub(_fold, query).split("&")
        key += "?" + "&".join(sorted(pairs, key=lambda pair: pair.partition("=")[0]))
    if fragment:
        key += f"#{fragment}"
    return key


def _fold(found: re.Match[str]) -> str:
    text = found[0]
    if len(text) == 1:
        return quote(text, safe="")
    character = chr(int(text[1:], 16))
    return character if character in _UNRESERVED else text.upper()


@lru_cache(maxsize=8)  # a long value is asked for once for each slot in it
def unescaped(text: str) -> str:
    r"""With its percent escapes read. Bytes that are no UTF-8, as in GBK, still differ.

    >>> print(unescaped("caf%C3%A9"), unescaped("caf%E9"))
    café caf\xe9
    """
    return unquote(text, errors="backslashreplace")


def without_anchor(url: str) -> str:
    """Drop a plain ``#anchor``; keep a route such as ``#/red``."""
    start, _, fragment = url.partition("#")
    return start if _MARKS_OF_A_ROUTE.isdisjoint(fragment) else url


@lru_cache(maxsize=256)
def site_of(key: str) -> str:
    """Host and any unusual port.

    >>> site_of("https://www.example.com:8443/a")
    'example.com:8443'
    """
    return split(key)[0].rpartition("/")[2].rpartition("@")[2].removeprefix("www.")


class Address(NamedTuple):
    """A key taken apart.

    >>> Address.of("http://h/cart;sid=A1?page=2")
    Address(origin='http://h', path='/cart', params=((';sid', 'A1'), ('page', '2')), route='')
    """

    origin: str
    path: str
    params: tuple[Param, ...] = ()
    route: str = ""

    @classmethod
    def of(cls, key: str) -> "Address":
        origin, path, query, route = split(key)
        params: list[Param] = []
        if ";" in path:
            params = _PATH_PARAM.findall(path)
            path = _PATH_PARAM.sub("", path)
        if query:
            params += (pair.partition("=")[::2] for pair in query.split("&") if pair)
        return cls(origin, path, tuple(params), route or "")

    @property
    def is_home(self) -> bool:
        return not self.params and self.path in ("/", "/index.html", "/index.php")

    def differing(self, other: "Address") -> set[str]:
        """The names of the parameters in which two addresses differ."""
        return {name for name, _ in set(self.params) ^ set(other.params)}

    def without(self, names: Iterable[str]) -> "Address":
        dropped = set(names)
        return self._replace(params=tuple(p for p in self.params if p[0] not in dropped))

    def __str__(self) -> str:
        path, query, separator = self.path, "", "?"
        for name, value in self.params:
            if name.startswith(";"):
                path += f"{name}={value}"
            else:
                query += f"{separator}{name}={value}"
                separator = "&"
        return self.origin + path + query + (self.route and f"#{self.route}")


@dataclass(frozen=True)
class Ignored:
    """The differences between URLs that the user says do not matter."""

    params: tuple[str, ...] = ()
    trailing_slash: bool = False

    def __bool__(self) -> bool:
        return bool(self.params) or self.trailing_slash

    def ignores(self, name: str) -> bool:
        plain = unquote_plus(name.removeprefix(";"))
        return any(plain == pattern or fnmatchcase(plain, pattern) for pattern in self.params)

    def normalise(self, key: str) -> str:
        if not self:
            return key
        address = Address.of(key)
        address = address.without(name for name, _ in address.params if self.ignores(name))
        if self.trailing_slash:
            address = address._replace(path=address.path.rstrip("/") or "/")
        return str(address)
