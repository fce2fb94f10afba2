"""From the bytes that an archive holds to the body that the server meant.

A body that is cut short, too large or undecodable is never passed off as whole.
"""

import gzip
import re
import sys
import zlib
from collections.abc import Callable
from http.client import HTTPException, HTTPResponse
from io import BytesIO
from types import SimpleNamespace
from typing import Any

import brotli
from scrapy.http import Headers

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CAPTURE = 64 * 2**20
GZIP_START = b"\x1f\x8b"

_SNIFFED = 1024
_CONTROL_BYTES = frozenset(range(32)) - frozenset(b"\0\t\n\r")
_CHUNKED_START = re.compile(rb"\Z|[0-9a-fA-F]+[ \t]*(?:;|\r?\n|\r?\Z)")
_CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def whole_body(data: bytes, headers: Headers) -> bytes | None:
    """The decoded body, or None if the data is not all of it.

    >>> whole_body(b"3\\r\\nTea\\r\\n0\\r\\n\\r\\n", Headers({"Transfer-Encoding": "chunked"}))
    b'Tea'
    >>> whole_body(b"Te", Headers({"Content-Length": "3"})) is None
    True
    """
    transfer = _codings(headers, b"Transfer-Encoding")
    length = (headers.get(b"Content-Length") or b"").strip()
    is_short = length.isdigit() and len(data) < float(length)
    # Transfer-Encoding overrides Content-Length (RFC 9112, section 6.3).
    if len(data) > MAX_CAPTURE or (is_short and not transfer):
        return None
    for coding in reversed(_codings(headers, b"Content-Encoding") + transfer):
        try:
            data = _DECODERS[coding](data)
        except (EOFError, HTTPException, OverflowError):
            return None
        except (KeyError, zlib.error, brotli.error, zstd.ZstdError):
            # Some archivers store the decoded body, and leave the header in place.
            if not _CONTROL_BYTES.isdisjoint(data[:_SNIFFED]):
                return None
        if len(data) > MAX_CAPTURE:
            return None
    return data


def _codings(headers: Headers, name: bytes) -> list[bytes]:
    return b" ".join(headers.getlist(name)).lower().replace(b",", b" ").split()


def _dechunk(data: bytes) -> bytes:
    if not _CHUNKED_START.match(data):  # the archiver has joined the chunks
        return data
    socket: Any = SimpleNamespace(makefile=lambda mode: BytesIO(_CHUNKED_HEAD + data))
    response = HTTPResponse(socket)
    response.begin()
    return response.read()


def _gunzip(data: bytes) -> bytes:
    try:
        return gzip.GzipFile(fileobj=BytesIO(data)).read(MAX_CAPTURE + 1)
    except gzip.BadGzipFile:  # zlib allows the junk that some servers append
        return _inflate(data, 16 + zlib.MAX_WBITS)


def _undeflate(data: bytes) -> bytes:
    try:
        return _inflate(data, zlib.MAX_WBITS)
    except zlib.error:  # some servers leave out zlib's wrapper (RFC 9110, section 8.4.1.2)
        return _inflate(data, -zlib.MAX_WBITS)


def _inflate(data: bytes, wbits: int) -> bytes:
    decoder = zlib.decompressobj(wbits)
    body = decoder.decompress(data, MAX_CAPTURE + 1)
    if not decoder.eof or decoder.unused_data.startswith(GZIP_START):
        raise EOFError
    return body


def _unbrotli(data: bytes) -> bytes:
    decoder = brotli.Decompressor()
    body: bytes = decoder.process(data, output_buffer_limit=MAX_CAPTURE + 1)
    if not decoder.is_finished():
        raise EOFError
    return body


def _unzstd(data: bytes) -> bytes:
    return zstd.ZstdFile(BytesIO(data)).read(MAX_CAPTURE + 1)


_DECODERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"identity": bytes,
    b"chunked": _dechunk,
    b"gzip": _gunzip,
    b"x-gzip": _gunzip,
    b"deflate": _undeflate,
    b"br": _unbrotli,
    b"zstd": _unzstd,
}
