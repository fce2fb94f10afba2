"""Finding the replies to requests other than GET. Only its request record gives one's method."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from canonbot.errors import ArchiveError
from canonbot.tools.archives.files import ArchiveRecord, records


class _Head(NamedTuple):
    position: int
    ids: frozenset[str]
    date: str
    is_other: bool


def replies_to_other_methods(path: Path) -> set[int]:
    """Their positions among the file's records. A request may stand anywhere, linked or not."""
    urls = {record.field("Target-URI") for record in _readable(path) if _is_other(record)}
    left_out: set[int] = set()
    if not urls:
        return left_out
    heads = defaultdict(list)
    for position, record in enumerate(_readable(path)):
        if (url := record.field("Target-URI")) in urls:
            ids = frozenset([record.field("Record-ID"), record.field("Concurrent-To")]) - {""}
            heads[url, record.kind].append(
                _Head(position, ids, record.field("Date"), _is_other(record))
            )
    for url in urls:
        replies = sorted(heads[url, "response"] + heads[url, "revisit"])
        for request, reply in _pairs(heads[url, "request"], replies):
            if request.is_other:
                left_out.add(reply.position)
    return left_out


def _readable(path: Path) -> Iterator[ArchiveRecord]:
    with suppress(ArchiveError):  # the pass that reads the captures reports it
        yield from records(path, lambda size: None)


def _is_other(record: ArchiveRecord) -> bool:
    return record.kind == "request" and record.http is not None and record.http.protocol != "GET"


def _pairs(requests: list[_Head], replies: list[_Head]) -> Iterator[tuple[_Head, _Head]]:
    """For one URL: by their ids; the rest in order, or by date and nearness if some are missing."""
    by_id = {name: request for request in requests for name in request.ids}
    asked, answered = set(requests), set(replies)
    for reply in replies:
        for name in by_id.keys() & reply.ids:
            yield by_id[name], reply
            asked.discard(by_id[name])
            answered.discard(reply)
    if len(asked) == len(answered):
        yield from zip(sorted(asked), sorted(answered), strict=True)
    elif answered:
        for request in filter(attrgetter("is_other"), asked):
            yield request, min(answered, key=partial(_distance, request))


def _distance(request: _Head, reply: _Head) -> tuple[bool, int, bool]:
    """The nearest reply has the request's date, is fewest records away, and follows it."""
    gap = reply.position - request.position
    return reply.date != request.date, abs(gap), gap < 0
