"""A page's address inside a value: whole, in any common spelling, or as a hash."""

import hashlib
import re
import uuid
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from w3lib.url import canonicalize_url

from canonbot.core.urls import split

HASHES = {32: "md5", 40: "sha1", 64: "sha256"}
"""By the length of their hexadecimal digests."""
HEX = re.compile(r"[0-9a-f]{8,}")

_WORD = re.compile(r"[^\W_]+")
_MAX_WORDS = 20


def hash_of(data: bytes, length: int) -> str:
    return hashlib.new(HASHES[length], data, usedforsecurity=False).hexdigest()


def readdressed(text: str, url: str, other_url: str) -> str:
    """The text as the page at ``other_url`` would have given it.

    >>> readdressed("Seen at /p/1?a, not /p/1?a=2", "http://h/p/1?a", "http://h/tea")
    'Seen at /tea, not /p/1?a=2'
    """
    if HEX.search(text):
        hashes = dict(zip(_hashes_of(url), _hashes_of(other_url), strict=True))
        if HEX.fullmatch(text):  # it may be cut short
            cut = (other[: len(text)] for own, other in hashes.items() if own.startswith(text))
            return next(cut, text)
        text = replace_all(text, hashes, re.escape)
    pairs = zip(spellings_of(url), spellings_of(other_url), strict=True)
    spellings = {own: other for own, other in reversed(list(pairs)) if len(own) > 1}
    return replace_all(text, spellings, _as_a_whole_address)


def replace_all(text: str, table: Mapping[str, str], pattern_of: Callable[[str], str]) -> str:
    """Replace all the keys at once, the longest first."""
    if text and text in table:
        return table[text]
    present = sorted((key for key in table if key and key in text), key=len, reverse=True)
    if not present:
        return text
    return re.sub("|".join(map(pattern_of, present)), lambda found: table[found[0]], text)


def _as_a_whole_address(address: str) -> str:
    """``/p/1`` is the address in ``Seen at /p/1.``, and not in ``/p/1/photo`` or ``/p/12``."""
    before = r"(?<![\w/.%-])" if address.startswith("/") else r"(?<![\w.])"
    return rf"{before}{re.escape(address)}(?![\w/%?;=-]|\.\w)"


@lru_cache(maxsize=64)
def spellings_of(url: str) -> list[str]:
    """The URL, and its whole path and query. Any two URLs give their spellings in one order."""
    plain = _plain_spellings(url)
    return [
        *plain,
        *map(unquote, plain),
        *map(quote_plus, plain),
        *map(quote, plain),
        *(encode(url.encode()).decode() for encode in (b64encode, urlsafe_b64encode)),
    ]


def _plain_spellings(url: str) -> list[str]:
    bare = url.partition("#")[0]
    try:
        canonical = canonicalize_url(url)
    except ValueError:
        canonical = bare
    return [url, bare, canonical, bare.partition("//")[2], bare.removeprefix(split(bare)[0])]


@lru_cache(maxsize=64)
def _hashes_of(url: str) -> list[str]:
    """The URL's own hashes come last, so they win where two spellings are equal."""
    ids = [make(uuid.NAMESPACE_URL, url) for make in (uuid.uuid3, uuid.uuid5)]
    digests = (hash_of(s.encode(), size) for s in _plain_spellings(url)[::-1] for size in HASHES)
    return [*map(str, ids), *(one.hex for one in ids), *digests]


def is_hash_of_a_part(text: str, url: str) -> bool:
    """Whether a text is a hash of an id, a slug or another stretch of the path and query.

    >>> is_hash_of_a_part(hash_of(b"p/7", 40)[:16], "http://h/shop/p/7")
    True
    """
    parts = map(str.encode, _parts_of(url))
    return any(hash_of(part, size).startswith(text) for part in parts for size in HASHES)


def _parts_of(url: str) -> Iterator[str]:
    rest = url.removeprefix(split(url)[0])
    words = [found.span() for found in _WORD.finditer(rest)][-_MAX_WORDS:]
    starts = [0, *(start for start, _ in words)]
    return (rest[start:end] for start in starts for _, end in words if start < end)
