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
    fields = {"url": request.url, "status": status, "headers": headers, "body": body or b""}
    response = response_from_dict(fields)
    reply = reply_of(response, request)
    reply.fetched_at = _moment(record.field("Date"))
    reply.truncated = body is None or status == 206
    other = None if 200 <= status < 300 else status_of(response, request, for_spider=True)
    if other is None and (location := _refreshes_to(response)):
        other = Page(reply.url, url_key(reply.url), 302, location=location)
    return Capture(reply, other, body_id, is_revisit)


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
