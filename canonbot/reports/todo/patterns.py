"""URL patterns such as ``/catalogue/{x}/reviews/``, learned from a sample of URLs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from canonbot.core.urls import Address
from canonbot.core.words import has_digit

_MAX_PARTS = 24
_MIN_URLS = 3
_MIN_SHARE = 0.05
_ENDING = re.compile(r"(?<=.)\.[a-z]{2,5}$")
_ENDS_A_VALUE = re.compile(r'[&#\s"<>]')

_Parts = tuple[str | None, ...]


class UrlShape(NamedTuple):
    """What all the URLs of a pattern have in common."""

    origin: str
    depth: int
    ending: str
    """A final slash or a file's extension."""
    names: tuple[str, ...]
    """Of the parameters. A route counts as a parameter named ``#``."""


class UrlPattern(NamedTuple):
    shape: UrlShape
    parts: _Parts
    """The path's segments and then the parameters' values; None where any text matches."""

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(url: str) -> "UrlPattern":
        """The pattern that matches only this URL."""
        origin, path, params, route = Address.of(url)
        extension = _ENDING.search(path.rpartition("/")[2])
        ending = "/" if path.endswith("/") else extension[0] if extension else ""
        segments = path.removesuffix(ending).split("/")[1:]
        pairs = sorted([*params, ("#", route)] if route else params)
        shape = UrlShape(origin, len(segments), ending, tuple(name for name, _ in pairs))
        return UrlPattern(shape, tuple(map(unquote, (*segments, *(value for _, value in pairs)))))

    def text(self, home: str) -> str:
        """The origin is left off if it is ``home``."""
        origin, depth, ending, names = self.shape
        parts = ["{x}" if part is None else _escaped(part) for part in self.parts]
        params = dict.fromkeys(zip(names, parts[depth:], strict=True))
        path = "".join(f"/{part}" for part in parts[:depth]) + ending
        address = Address(
            "" if origin == home else origin,
            path,
            tuple(param for param in params if param[0] != "#"),
            next((value for name, value in params if name == "#"), ""),
        )
        return str(address)


def common_pattern(urls: Iterable[str]) -> UrlPattern | None:
    """The narrowest pattern that matches them all. None if one is empty or of another shape.

    >>> common_pattern(["http://h/shop/tea", "http://h/shop/jam"]).text("http://h")
    '/shop/{x}'
    """
    common = None
    for url in urls:
        shape, parts = pattern = UrlPattern.of(url)
        common = common or pattern
        if not url or shape != common.shape:
            return None
        pairs = zip(common.parts, parts, strict=True)
        common = UrlPattern(shape, tuple(a if a == b else None for a, b in pairs))
    return common


def _escaped(part: str) -> str:
    """
    >>> _escaped("thé&jam")
    'thé%26jam'
    """
    return _ENDS_A_VALUE.sub(lambda found: quote(found[0]), part)


class _Branch(NamedTuple):
    """Sorts URLs by the part at ``position``. The child under None takes all other values."""

    position: int
    children: dict[str | None, "_Branch | None"]


class PatternTree:
    """Gives each URL one pattern.

    >>> urls = [f"https://a.test/shop/{name}/reviews?page=2" for name in ("tea", "jam", "oil")]
    >>> PatternTree(urls).pattern_of(urls[0]).text("https://a.test")
    '/shop/{x}/reviews?page=2'
    """

    def __init__(self, sample: Iterable[str]) -> None:
        by_shape: defaultdict[UrlShape, list[_Parts]] = defaultdict(list)
        for shape, parts in map(UrlPattern.of, sample):
            if len(parts) <= _MAX_PARTS:
                by_shape[shape].append(parts)
        self._roots = {shape: _grow(urls, range(len(urls[0]))) for shape, urls in by_shape.items()}

    def pattern_of(self, url: str) -> UrlPattern:
        shape, parts = UrlPattern.of(url)
        fixed: list[str | None] = [None] * len(parts)
        branch = self._roots.get(shape)
        while branch is not None:
            position, children = branch
            if parts[position] in children:
                fixed[position] = parts[position]
            branch = children.get(fixed[position])
        return UrlPattern(shape, tuple(fixed))


def _grow(urls: list[_Parts], positions: Sequence[int]) -> _Branch | None:
    """Split at the part with the fewest values first: it is the likeliest to name a template."""
    if not positions:
        return None
    position = min(positions, key=lambda at: len({parts[at] for parts in urls}))
    counts = Counter(parts[position] for parts in urls)
    fixed = {value for value, count in counts.items() if _is_fixed(value or "", count, len(urls))}
    if len(fixed) == len(counts) - 1:  # one value that is left over needs no wildcard
        fixed = set(counts)
    children: defaultdict[str | None, list[_Parts]] = defaultdict(list)
    for parts in urls:
        children[parts[position] if parts[position] in fixed else None].append(parts)
    rest = [at for at in positions if at != position]
    return _Branch(position, {value: _grow(alike, rest) for value, alike in children.items()})


def _is_fixed(value: str, count: int, total: int) -> bool:
    """A common word names a section or an action. A value with a digit is taken for an id."""
    is_common = count >= max(_MIN_URLS, total * _MIN_SHARE)
    return is_common and not has_digit(value)
