"""Reading the records of a WARC, ARC or WACZ file, one at a time."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from warcio.archiveiterator import ARCIterator, WARCIterator
from warcio.exceptions import ArchiveLoadFailed
from warcio.statusandheaders import StatusAndHeaders, StatusAndHeadersParser

from canonbot.errors import ArchiveError
from canonbot.tools.archives.bodies import GZIP_START, MAX_CAPTURE

_CHUNK = 2**16
_ZIP_START = b"PK\x03\x04"
_ARC_START = b"filedesc://"
_MEMBERS = (".warc", ".warc.gz", ".arc", ".arc.gz", ".wacz")
_INTERIM = ("100", "102", "103")  # the final reply follows in the same record
_HTTP = StatusAndHeadersParser([], verify=False)
_CONTENT_LENGTH = re.compile(rb"Content-Length\s*:\s*(\d+)", re.IGNORECASE)
_MAX_NESTING = 2  # a collection is a WACZ of WACZ files


class ArchiveRecord(NamedTuple):
    kind: str
    warc: StatusAndHeaders
    """An ARC's fields come under the names that they have in a WARC."""
    http: StatusAndHeaders | None
    payload: bytes
    """Up to one byte more than ``MAX_CAPTURE``."""

    def field(self, name: str) -> str:
        return str(self.warc.get_header(f"WARC-{name}") or "").strip("<>")


def records(path: Path, advance: Callable[[int], None]) -> Iterator[ArchiveRecord]:
    """Yield the whole records, then raise ArchiveError if the file did not end where it should."""
    count = done = 0
    try:
        with path.open("rb") as file:
            for record in _records_in(file, nesting=0):
                advance(file.tell() - done)
                done, count = file.tell(), count + 1
                yield record
    except _DAMAGE:
        other = "" if count else ", or is not a WARC, ARC or WACZ file"
        raise ArchiveError(
            f"{path} is cut short or damaged after {count:,} records{other}"
        ) from None
    except (OSError, RuntimeError) as error:  # also a ZIP with a password or an unknown compression
        raise ArchiveError(f"{path} cannot be read ({error})") from None
    if not count:
        raise ArchiveError(f"{path} holds no WARC records")


def _records_in(file: Any, nesting: int) -> Iterator[ArchiveRecord]:
    if _starts_with(file, _ZIP_START) and nesting < _MAX_NESTING:
        with ZipFile(file) as package:
            for name in sorted(package.namelist()):
                if name.endswith(_MEMBERS) and not name.startswith("__MACOSX/"):
                    with package.open(name) as member:
                        yield from _records_in(member, nesting + 1)
        return
    stream = gzip.GzipFile(fileobj=file, mode="rb") if _starts_with(file, GZIP_START) else file
    if _starts_with(stream, _ARC_START):
        parsed = ARCIterator(_Strict(stream), arc2warc=True)
    else:
        parsed = WARCIterator(_Strict(_Separated(stream)))
    for record in parsed:
        http = record.http_headers
        while http and http.get_statuscode() in _INTERIM:
            http = _HTTP.parse(record.raw_stream) if _has_more(record) else None
        payload = record.raw_stream.read(MAX_CAPTURE + 1)
        while record.raw_stream.read(_CHUNK):
            pass
        if _has_more(record):
            raise EOFError
        yield ArchiveRecord(record.rec_type, record.rec_headers, http, payload)


def _has_more(record: Any) -> bool:
    """Also true of a record that gives no length."""
    return bool(record.raw_stream.tell() != record.length)


def _starts_with(file: Any, start: bytes) -> bool:
    return bool(file.peek(len(start)).startswith(start))


class _Separated:
    """A WARC with a blank line before each record but the first.

    A gzip member may lack the blank lines after its record, and warcio would then skip a line.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._separator = b""
        self._declared = 0
        self._left_in_block = 0

    def read1(self, size: int) -> bytes:
        if self._left_in_block:
            data: bytes = self._stream.read1(min(size, self._left_in_block))
            self._left_in_block -= len(data)
            return data
        line: bytes = self._stream.readline(size - len(self._separator))
        if line.startswith(b"WARC/"):
            line, self._separator = self._separator + line, b"\r\n"
        elif length := _CONTENT_LENGTH.match(line):
            self._declared = int(length[1])
        elif line.isspace():  # the block follows the header's blank line
            self._left_in_block, self._declared = self._declared, 0
        return line


class _CutShort(Exception):
    pass


_DAMAGE = (
    ArchiveLoadFailed,
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    BadZipFile,
    _CutShort,
    AttributeError,
    ValueError,
)


class _Strict:
    """warcio takes EOFError for a clean end, which would hide a truncated archive."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def read(self, size: int) -> bytes:
        try:
            return bytes(self._stream.read1(size))
        except EOFError:
            raise _CutShort from None
