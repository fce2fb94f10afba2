"""A page's own address inside a value: whole, in any common spelling, or as a hash.

A part of the address, such as an id, is data. Two pages are both at hand, so each has its address
``marked``. A delivered item is known only by its digests, so the later one is ``readdressed``.
"""

import hashlib
import re
import uuid
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from w3lib.url import canonicalize_url

from canonbot.core.tokens import HEX
from canonbot.core.urls import Address, split, unescaped
from canonbot.core.words import WORD, is_long_text

SELF = "\0self"
HASHES = {32: "md5", 40: "sha1", 64: "sha256"}
"""By the length of their hexadecimal digests."""

_BEGAN_EARLIER = re.compile(r"(?<=[\w.])|(?<=[/%-])/")
_GOES_ON = re.compile(r"[\w/%?;=-]|\.[\w.]")
# ``decoded`` has made a space of each plus sign. Some sites pad with commas or tildes.
_BASE64 = r"[A-Za-z0-9 /_-]*[=,~]{0,2}"
_TO_PLAIN_BASE64 = str.maketrans(" -_", "++/")
_MAX_ESCAPINGS = 4
_MAX_PARAMS = 50
_MAX_WORDS = 20

_Spellings = tuple[str, ...]


def decoded(text: str) -> str:
    """One spelling for an address, however it was escaped."""
    for _ in range(_MAX_ESCAPINGS) if "%" in text else ():
        text = unescaped(text)
    return text.replace("\\/", "/").replace("&amp;", "&").replace("+", " ")


def _whole_spans(
    text: str, address: str, params: Sequence[_Spellings] = ()
) -> Iterator[tuple[int, int]]:
    """Where an address stands whole, followed by all of ``params`` in any order.

    >>> list(_whole_spans("/p/12 /p/1/photo /shop/p/1 /p/1.", "/p/1"))
    [(27, 31)]
    """
    start = text.find(address)
    while start >= 0:
        end = _end_of_query(text, start + len(address), params)
        if end and not _BEGAN_EARLIER.match(text, start) and not _GOES_ON.match(text, end):
            yield start, end
        start = text.find(address, end or start + len(address))


def _end_of_query(text: str, end: int, params: Sequence[_Spellings]) -> int | None:
    left = list(params)
    while left:
        found = next(((p, s) for p in left for s in p if text.startswith(s, end + 1)), None)
        if found is None or not text.startswith(("?", "&", ";"), end):
            return None
        left.remove(found[0])
        end += 1 + len(found[1])
    return end


def _replaced(text: str, spans: Iterable[tuple[int, int, str]]) -> str:
    """Of spans that overlap, the first is replaced; of those that start together, the longest."""
    parts: list[str] = []
    done = 0
    for start, end, new in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            parts += (text[done:start], new)
            done = end
    return "".join((*parts, text[done:]))


def marked(value: str, url: str, clean: Callable[[str], str] = str) -> str:
    """The value with ``SELF`` for the address. ``clean`` removes session ids from a URL.

    >>> marked("/share?u=http://h/p%3Fb%3Dx%2520y%26a%3D1", "http://h/p?a=1&b=x+y")
    '/share?u=\\x00self'
    """

    def without_base64(found: re.Match[str]) -> str:
        """A slash or a space may be a digit of the base64, or may end it."""
        run = found[0]
        for encoded in (run, run.partition("/")[0], run.partition(" ")[0]):
            digits = encoded.rstrip("=,~").translate(_TO_PLAIN_BASE64)
            if len(digits) % 4 != 1:
                inner = decoded(b64decode(f"{digits}==").decode(errors="replace"))
                if _marked_plainly(clean(inner), url) == SELF:
                    return SELF + run[len(encoded) :]
        return run

    text = decoded(value)
    for start in _base64_starts(url):
        if start in text:
            text = re.sub(re.escape(start) + _BASE64, without_base64, text)
    text = _marked_plainly(text, url)
    return text if SELF in text else value


def _marked_plainly(text: str, url: str) -> str:
    starts, params = _taken_apart(url)
    if starts[-1] not in text:
        return text
    spans = []
    for spelled in starts:
        for start, end in _whole_spans(text, spelled, params):
            # After a share link's address, "&" begins the next parameter. After a bare one, it
            # adds to it.
            if start or not text.startswith("&", end):
                spans.append((start, end, SELF))
    return _replaced(text, spans)


@lru_cache(maxsize=64)
def _taken_apart(url: str) -> tuple[list[str], list[_Spellings]]:
    """How the address may start, and its parameters. The longest are first, or a=1 hides a=12."""
    address = Address.of(url)
    params: list[_Spellings] = []
    for name, value in address.params[:_MAX_PARAMS]:
        plain = decoded(name).removeprefix(";")
        params.append((f"{plain}={decoded(value)}",) if value else (f"{plain}=", plain))
    starts = _from_scheme_host_or_path(address.origin + decoded(address.path))
    return starts, sorted(params, key=lambda spellings: -len(spellings[0]))


def _from_scheme_host_or_path(url: str) -> list[str]:
    return [url, url.partition("//")[2] or url, url.removeprefix(split(url)[0]) or "/"]


@lru_cache(maxsize=64)
def _base64_starts(url: str) -> list[str]:
    starts = (text.encode()[:3] for text in (url, split(url)[1]))
    return [b64encode(start).decode() for start in starts if len(start) == 3]


def hash_of(data: bytes, length: int) -> str:
    return hashlib.new(HASHES[length], data, usedforsecurity=False).hexdigest()


def readdressed(text: str, url: str, other_url: str) -> str:
    """The value as the page at ``other_url`` would have given it.

    Unless it is prose, it must be the address or a hash of it, with or without an anchor.

    >>> [readdressed(text, "http://h/p/1", "http://h/tea") for text in ("/p/1#top", "/map?of=/p/1")]
    ['/tea#top', '/map?of=/p/1']
    """
    if is_long_text(text):
        return readdressed_within(text, url, other_url)
    address, mark, anchor = text.partition("#")
    if HEX.match(address):  # it may be cut short
        hashes = dict(zip(_hashes_of(url), _hashes_of(other_url), strict=True))
        cut = (other[: len(address)] for own, other in hashes.items() if own.startswith(address))
        return next(cut, address) + mark + anchor
    return _spellings_between(url, other_url).get(address, address) + mark + anchor


def readdressed_within(text: str, url: str, other_url: str) -> str:
    """The text with each mention of the address replaced.

    >>> readdressed_within("Seen at /p/1?a, not /p/1?a=2", "http://h/p/1?a", "http://h/tea")
    'Seen at /tea, not /p/1?a=2'
    """
    table = _spellings_between(url, other_url)
    return _replaced(text, ((*span, table[s]) for s in table for span in _whole_spans(text, s)))


def _spellings_between(url: str, other_url: str) -> dict[str, str]:
    pairs = zip(spellings_of(url), spellings_of(other_url), strict=True)
    return {own: other for own, other in reversed(list(pairs)) if len(own) > 1}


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
    return [url, bare, canonical, *_from_scheme_host_or_path(bare)[1:]]


@lru_cache(maxsize=64)
def _hashes_of(url: str) -> list[str]:
    """The URL's own hashes come last, so they win where two spellings are equal."""
    ids = [uuid.uuid3(uuid.NAMESPACE_URL, url), uuid.uuid5(uuid.NAMESPACE_URL, url)]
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
    words = [found.span() for found in WORD.finditer(rest)][-_MAX_WORDS:]
    starts = [0, *(start for start, _ in words)]
    return (rest[start:end] for start in starts for _, end in words if start < end)
