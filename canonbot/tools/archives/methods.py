"""Finding the replies to requests other than GET. Only its request record gives one's method."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from canonbot.errors import ArchiveError
from canonbot.tools.archives.files import ArchiveRecord, records


class _Head(NamedTuple):
    position: int
    ids: set[str]
    date: str
    is_other: bool


def replies_to_other_methods(path: Path) -> set[int]:
    """Their positions among the file's records. A request may stand anywhere, linked or not."""
    urls = {record.field("Target-URI") for record in _readable(path) if _is_other(record)}
    if not urls:
        return set()
    requests: defaultdict[str, list[_Head]] = defaultdict(list)
    replies: defaultdict[str, list[_Head]] = defaultdict(list)
    for position, record in enumerate(_readable(path)):
        url = record.field("Target-URI")
        if url in urls and record.kind in ("request", "response", "revisit"):
            ids = {record.field("Record-ID"), record.field("Concurrent-To")} - {""}
            head = _Head(position, ids, record.field("Date"), _is_other(record))
            (requests if record.kind == "request" else replies)[url].append(head)
    pairs = (pair for url in urls for pair in _pairs(requests[url], replies[url]))
    return {reply.position for request, reply in pairs if request.is_other}


def _readable(path: Path) -> Iterator[ArchiveRecord]:
    with suppress(ArchiveError):  # the pass that reads the captures reports it
        yield from records(path, lambda size: None)


def _is_other(record: ArchiveRecord) -> bool:
    return record.kind == "request" and record.http is not None and record.http.protocol != "GET"


def _pairs(requests: list[_Head], replies: list[_Head]) -> Iterator[tuple[_Head, _Head]]:
    """For one URL: by their ids; the rest in order, or by date and nearness if some are missing."""
    by_id = {name: request for request in requests for name in request.ids}
    linked = [(by_id[name], reply) for reply in replies for name in reply.ids if name in by_id]
    yield from linked
    paired = set(map(attrgetter("position"), chain(*linked)))
    requests = [request for request in requests if request.position not in paired]
    replies = [reply for reply in replies if reply.position not in paired]
    if len(requests) == len(replies):
        yield from zip(requests, replies, strict=True)
    elif replies:
        for request in filter(attrgetter("is_other"), requests):
            yield request, min(replies, key=partial(_distance, request))


def _distance(request: _Head, reply: _Head) -> tuple[bool, int, bool]:
    """The nearest reply has the request's date, is fewest records away, and follows it."""
    gap = reply.position - request.position
    return reply.date != request.date, abs(gap), gap < 0
