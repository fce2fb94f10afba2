"""From an archive's records to its captures: the replies to GET requests for web URLs."""

from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.settings import Settings
from scrapy.utils.response import response_from_dict

from canonbot.core.pages import Page, Reply
from canonbot.core.urls import is_web, url_key
from canonbot.crawling.replies import reply_of, status_of
from canonbot.tools.archives.bodies import whole_body
from canonbot.tools.archives.files import ArchiveRecord

_MAX_REFRESH_DELAY = Settings().getint("METAREFRESH_MAXDELAY")


class BodyId(NamedTuple):
    """The ways in which an archive names a body. A revisit may give only some of them."""

    digest: str
    record: str
    key: str
    moment: float


class Capture(NamedTuple):
    reply: Reply
    other: Page | None
    """The record of a reply that is not 2xx, or of a meta refresh."""
    body_id: BodyId
    """For a revisit, that of the body which it repeats."""
    is_revisit: bool

    @property
    def is_whole(self) -> bool:
        """Whether it holds a page. An empty body may be the reply to an unrecorded HEAD."""
        return self.other is None and bool(self.reply.body) and not self.reply.truncated


def captures(records: Iterable[ArchiveRecord], left_out: Container[int]) -> Iterator[Capture]:
    """``left_out`` are positions among the records."""
    for position, record in enumerate(records):
        is_wanted = record.kind in ("response", "revisit") and position not in left_out
        if is_wanted and (capture := _capture(record)):
            yield capture


def _capture(record: ArchiveRecord) -> Capture | None:
    url = record.field("Target-URI")
    if not is_web(url):
        return None
    try:
        request, (status, headers) = Request(url), _head_of(record)
    except ValueError:  # its URL or its status is malformed
        return None
    if record.kind == "revisit":
        original = _original_of(record)
        if status == 304:  # its digest may be that of its own empty body
            status, original = 200, original._replace(digest="")
        return Capture(*_read(record, request, status, headers, b""), original, is_revisit=True)
    if record.http is None:
        return None
    body = _body(record, headers)
    return Capture(*_read(record, request, status, headers, body), _id_of(record), is_revisit=False)


def _head_of(record: ArchiveRecord) -> tuple[int, Headers]:
    """A revisit may leave out the status and the headers."""
    headers = Headers()
    if record.http is None:
        return 200, headers
    for name, value in record.http.headers:
        headers.appendlist(name, value)
    return int(record.http.get_statuscode()), headers


def _read(
    record: ArchiveRecord, request: Request, status: int, headers: Headers, body: bytes | None
) -> tuple[Reply, Page | None]:
    """``body`` is decoded, or None if it is not whole."""
    headers.pop(b"Content-Encoding", None)  # with it, Scrapy ignores Content-Type
    fields = {"url": request.url, "status": status, "headers": headers, "body": body or b""}
    response = response_from_dict(fields)
    reply = reply_of(response, request)
    reply.fetched_at = _moment(record.field("Date"))
    reply.truncated = body is None or status == 206
    if not 200 <= status < 300:
        return reply, status_of(response, request, for_spider=True)
    if location := _refreshes_to(response):
        return reply, Page(reply.url, url_key(reply.url), 302, location=location)
    return reply, None


def _refreshes_to(response: Response) -> str:
    """The other URL, if any, to which a crawl would follow a meta refresh."""
    refresh = response.meta_refresh if isinstance(response, HtmlResponse) else None
    if refresh is None or refresh.delay >= _MAX_REFRESH_DELAY or not is_web(refresh.url):
        return ""
    return "" if url_key(refresh.url) == url_key(response.url) else refresh.url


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


def _original_of(revisit: ArchiveRecord) -> BodyId:
    return BodyId(
        revisit.field("Payload-Digest"),
        revisit.field("Refers-To"),
        url_key(revisit.field("Refers-To-Target-URI") or revisit.field("Target-URI")),
        _moment(revisit.field("Refers-To-Date")),
    )


def _moment(date: str) -> float:
    try:
        return datetime.fromisoformat(f"{date[:19]}+00:00").timestamp()
    except ValueError:
        return 0.0
