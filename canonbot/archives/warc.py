"""Reading captures from a WARC file, one at a time."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.http import Headers
from scrapy.responsetypes import responsetypes
from warcio.archiveiterator import WARCIterator
from warcio.exceptions import ArchiveLoadFailed

from canonbot.core.pages import Page, Reply
from canonbot.core.urls import is_web
from canonbot.crawling.replies import reply_of, status_of
from canonbot.errors import ArchiveError

MAX_CAPTURE = 64 * 2**20

_CHUNK = 2**16


class Capture(NamedTuple):
    reply: Reply
    other: Page | None
    """The record of a reply that is not 2xx."""
    payload: str
    """The archive's own digest of the body."""
    revisits: str | None
    """For a revisit, the URL whose body it repeats."""


def captures(path: Path, advance: Callable[[int], None]) -> Iterator[Capture]:
    """Yield the whole captures, then raise ArchiveError if the file did not end where it should."""
    count = 0
    try:
        with path.open("rb") as file:
            stream = gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file  # noqa: SIM115
            done = 0
            for record in WARCIterator(_Strict(stream)):
                capture = _capture(record)
                while record.raw_stream.read(_CHUNK):
                    pass
                if getattr(record.raw_stream, "limit", 1):
                    raise EOFError
                advance(file.tell() - done)
                done, count = file.tell(), count + 1
                if capture is not None:
                    yield capture
    except ArchiveLoadFailed:
        problem = "is cut short or damaged" if count else "is not a WARC file"
        raise ArchiveError(
            f"{path} {problem}" + f" after {count:,} records" * bool(count)
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile, _CutShort, AttributeError, ValueError):
        raise ArchiveError(f"{path} is cut short or damaged after {count:,} records") from None
    except OSError as error:
        raise ArchiveError(f"{path} cannot be read ({error.strerror})") from None
    if not count:
        raise ArchiveError(f"{path} holds no WARC records")


class _CutShort(Exception):
    pass


class _Strict:
    """warcio takes EOFError for a clean end, which would hide a truncated archive."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def read(self, size: int = -1) -> bytes:
        try:
            return bytes(self._stream.read1(size))
        except EOFError:
            raise _CutShort from None

    def tell(self) -> int:
        return int(self._stream.tell())


def _capture(record: Any) -> Capture | None:
    header, http = record.rec_headers.get_header, record.http_headers
    url = (header("WARC-Target-URI") or "").strip("<>")
    if record.rec_type not in ("response", "revisit") or not is_web(url):
        return None
    headers = Headers()
    for name, value in http.headers if http else ():
        headers.appendlist(name, value)
    code = http.get_statuscode() if http else "200"
    is_revisit = record.rec_type == "revisit"
    if not code.isdigit() or not (http or is_revisit):
        return None
    status = 200 if is_revisit and code == "304" else int(code)
    body = b"" if is_revisit else record.content_stream().read(MAX_CAPTURE + 1)
    try:
        request = Request(url)
    except ValueError:
        return None
    kind = responsetypes.from_args(headers=headers, url=url, body=body)
    response = kind(request.url, status=status, headers=headers, body=body)
    reply = reply_of(response, request)
    reply.fetched_at = _moment(header("WARC-Date"))
    reply.truncated = len(body) > MAX_CAPTURE or bool(header("WARC-Truncated"))
    return Capture(
        reply,
        None if 200 <= status < 300 else status_of(response, request, for_spider=True),
        header("WARC-Payload-Digest") or "",
        (header("WARC-Refers-To-Target-URI") or url).strip("<>") if is_revisit else None,
    )


def _moment(date: str | None) -> float:
    try:
        return datetime.fromisoformat(f"{(date or '')[:19]}+00:00").timestamp()
    except ValueError:
        return 0.0
