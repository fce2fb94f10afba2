"""The spellings and hashes of a page's address that an item may hold."""

import hashlib
import re
import uuid
import zlib
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

from w3lib.url import canonicalize_url

from canonbot.core.urls import split

HEX = re.compile(r"[0-9a-f]{8,128}", re.IGNORECASE)

_ALGORITHMS = ("md5", "sha1", "sha256", "sha512", "sha224", "sha3_256", "blake2b", "blake2s")
_WORD = re.compile(r"[^\W_]+")
_MAX_WORDS = 20
_CHECKSUM = re.compile(r"-?\d{6,20}")


def spellings_of(url: str) -> list[str]:
    """The URL, and its whole path and query. Any two URLs give their spellings in one order.

    >>> sorted(set(spellings_of("http://h/a?b")), key=len)[:2]
    ['/a?b', 'h/a?b']
    """
    bare = url.partition("#")[0]
    try:
        canonical = canonicalize_url(url)
    except ValueError:
        canonical = bare
    plain = [url, bare, canonical, bare.partition("//")[2], bare.removeprefix(split(bare)[0])]
    return [
        *plain,
        *map(unquote, plain),
        *map(quote_plus, plain),
        *map(quote, plain),
        *(encode(url.encode()).decode() for encode in (b64encode, urlsafe_b64encode)),
    ]


def parts_of(url: str) -> list[str]:
    """Each stretch of the path and query that starts and ends beside a delimiter.

    >>> parts_of("http://h/p/7")
    ['/p', '/p/7', 'p', 'p/7', '7']
    """
    rest = url.removeprefix(split(url)[0])
    words = [found.span() for found in _WORD.finditer(rest)][-_MAX_WORDS:]
    starts = [0, *(start for start, _ in words)]
    return [rest[start:end] for start in starts for _, end in words if start < end]


def hashes_of(data: bytes) -> Iterator[str]:
    """The common digests of some bytes, as they are usually written."""
    for name in _ALGORITHMS:
        yield hashlib.new(name, data, usedforsecurity=False).hexdigest()


def is_hash_of(text: str, sources: Iterable[bytes]) -> bool:
    """Whether the text is a common hash of one of the sources, or the start of one.

    >>> is_hash_of(hashlib.sha1(b"http://h/").hexdigest()[:12], [b"http://h/"])
    True
    """
    bare = text.lower().replace("-", "") if len(text) == 36 else text.lower()
    is_hex, is_checksum = HEX.fullmatch(bare), _CHECKSUM.fullmatch(text)
    for data in sources if is_hex or is_checksum else ():
        if is_hex and any(found.startswith(bare) for found in (*hashes_of(data), *_uuids(data))):
            return True
        checksums = (zlib.crc32(data), zlib.adler32(data), hash(data.decode("utf-8", "replace")))
        if any(bare in (str(number), f"{number:08x}") for number in checksums):
            return True
    return False


def _uuids(data: bytes) -> Iterator[str]:
    name = data.decode("utf-8", "replace")
    for namespace in (uuid.NAMESPACE_URL, uuid.NAMESPACE_DNS):
        yield from (uuid.uuid3(namespace, name).hex, uuid.uuid5(namespace, name).hex)
