"""From an archive's records to its captures: the replies to GET requests for web URLs."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from cachetools import LRUCache
from scrapy import Request
from scrapy.http import Headers
from scrapy.responsetypes import responsetypes

from canonbot.archives.bodies import whole_body
from canonbot.archives.files import ArchiveRecord
from canonbot.core.pages import Page, Reply
from canonbot.core.urls import is_web, url_key
from canonbot.crawling.replies import reply_of, status_of
from canonbot.errors import ArchiveError

_RECENT_REQUESTS = 1_000


class BodyId(NamedTuple):
    """The ways in which an archive names a body. A revisit may give only some of them."""

    digest: str
    record: str
    key: str
    moment: float


class Capture(NamedTuple):
    reply: Reply
    other: Page | None
    """The record of a reply that is not 2xx."""
    body_id: BodyId
    """For a revisit, that of the body which it repeats."""
    is_revisit: bool

    @property
    def is_whole(self) -> bool:
        """Whether it holds a page. An empty body may be the reply to an unrecorded HEAD."""
        return self.other is None and bool(self.reply.body) and not self.reply.truncated


def captures(records: Iterable[ArchiveRecord]) -> Iterator[Capture]:
    return filter(None, map(_capture, _replies_to_get(records)))


def _replies_to_get(records: Iterable[ArchiveRecord]) -> Iterator[ArchiveRecord]:
    """A request may follow its reply, so each reply is held until the next one is read."""
    not_get: LRUCache[str, bool] = LRUCache(_RECENT_REQUESTS)
    held: list[ArchiveRecord] = []

    def released() -> list[ArchiveRecord]:
        return [reply for reply in held if not any(name in not_get for name in _ids(reply))]

    try:
        for record in records:
            if record.kind in ("response", "revisit"):
                yield from released()
                held = [record]
            elif record.kind == "request" and record.http and record.http.protocol != "GET":
                not_get.update(dict.fromkeys(_ids(record), True))
    except ArchiveError:
        yield from released()
        raise
    yield from released()


def _ids(record: ArchiveRecord) -> Iterator[str]:
    return filter(None, (record.field("Record-ID"), record.field("Concurrent-To")))


def _capture(record: ArchiveRecord) -> Capture | None:
    url, http, is_revisit = record.field("Target-URI"), record.http, record.kind == "revisit"
    code = http.get_statuscode() if http else "200"
    if not is_web(url) or not code.isdecimal() or not (http or is_revisit):
        return None
    try:
        request = Request(url)
        body_id = _original_of(record, code) if is_revisit else _id_of(record)
    except ValueError:
        return None
    headers = Headers()
    for name, value in http.headers if http else ():
        headers.appendlist(name, value)
    status = 200 if is_revisit and code == "304" else int(code)
    body = b"" if is_revisit else _body(record, headers)
    headers.pop(b"Content-Encoding", None)  # with it, Scrapy ignores Content-Type
    kind = responsetypes.from_args(headers=headers, url=url, body=body)
    response = kind(request.url, status=status, headers=headers, body=body or b"")
    reply = reply_of(response, request)
    reply.fetched_at = _moment(record.field("Date"))
    reply.truncated = body is None or status == 206
    other = None if 200 <= status < 300 else status_of(response, request, for_spider=True)
    return Capture(reply, other, body_id, is_revisit)


def _body(record: ArchiveRecord, headers: Headers) -> bytes | None:
    is_part = record.field("Truncated") or record.field("Segment-Number")
    return None if is_part else whole_body(record.payload, headers)


def _id_of(record: ArchiveRecord) -> BodyId:
    return BodyId(
        record.field("Payload-Digest"),
        record.field("Record-ID"),
        url_key(record.field("Target-URI")),
        _moment(record.field("Date")),
    )


def _original_of(revisit: ArchiveRecord, code: str) -> BodyId:
    return BodyId(
        # The digest of a 304 may be that of its own empty body.
        "" if code == "304" else revisit.field("Payload-Digest"),
        revisit.field("Refers-To"),
        url_key(revisit.field("Refers-To-Target-URI") or revisit.field("Target-URI")),
        _moment(revisit.field("Refers-To-Date")),
    )


def _moment(date: str) -> float:
    try:
        return datetime.fromisoformat(f"{date[:19]}+00:00").timestamp()
    except ValueError:
        return 0.0
