"""Why a page was kept or dropped, from the output folder alone."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec import DecodeError, Struct, json

from canonbot.core.compare.pagediff import Comparison
from canonbot.core.findings import KINDS
from canonbot.core.urls import split, url_key
from canonbot.errors import CanonbotError
from canonbot.reports.changes import CHANGES_FILE
from canonbot.reports.reasons import REASONS, shown_reason
from canonbot.reports.rows import PageHead, Row, read_rows
from canonbot.reports.summary import quoted
from canonbot.reports.text import plural, printable

_WHY_KEPT = {"key": "its key or fields are others", "carried-data": "its carried data differs"}
_HOST = re.compile(r"[^/?#]*[.:]")
_MEMBERS_SHOWN = 12
_CHANGES_SHOWN = 20
_VALUE_SHOWN = 200
_SUGGESTED = 3


class _FieldValues(Struct):
    old: Any = None
    new: Any = None


class _ChangeLine(Struct):
    """A row of ``changes.jsonl``."""

    change: str
    url: str | None = None
    key: Any = None
    fields: dict[str, _FieldValues] = {}
    why: str | None = None
    now_at: str | None = None
    page: list[dict[str, str]] = []


def explain(folder: Path, pasted: str) -> str:
    path = folder if folder.is_file() else folder / "pages.jsonl"
    url = _find(path, pasted)
    row = _row_of(path, url)
    if row is None:
        lines, members = [url, "  This run has no page at this URL."], []
    else:
        heads = (head for head, _ in read_rows(path, PageHead))
        members = [head for head in heads if row.group and head.group == row.group]
        lines = list(_describe(row, members))
    keys = {url_key(url), *(url_key(member.url) for member in members)}
    changes = (change for change in _changes(path) if url_key(change.url or "") in keys)
    return "\n".join(map(printable, [*lines, *_describe_changes(changes)]))


def _changes(pages: Path) -> Iterator[_ChangeLine]:
    path = pages.with_name(CHANGES_FILE)
    if path.exists():
        yield from (change for change, _ in read_rows(path, _ChangeLine))


def _urls(path: Path) -> Iterator[str]:
    yield from (head.url for head, _ in read_rows(path, PageHead))
    yield from (change.url for change in _changes(path) if change.url)


def _loosely(url: str) -> tuple[str, str]:
    """Host and the rest, ignoring the scheme, ``www.``, a final slash and percent-encoding."""
    origin, path, query, route = split(url_key(url))
    rest = unquote(f"{path.rstrip('/')}?{(query or '').replace('+', ' ')}#{route or ''}")
    return origin.partition("//")[2].removeprefix("www."), rest


def _find(path: Path, pasted: str) -> str:
    """The URL, as the results spell it."""
    text = pasted.strip().strip("<>\"'").replace("&amp;", "&")
    any_host = text.startswith("/")
    url = f"http://any{text}" if any_host else text if "://" in text else f"http://{text}"
    key, (host, rest) = url_key(url), _loosely(url)
    found: dict[tuple[bool, bool, bool], dict[str, str]] = {}
    for candidate in _urls(path):
        its_host, its_rest = _loosely(candidate)
        if its_rest == rest and (any_host or its_host == host):
            its_key = url_key(candidate)
            same_path = split(its_key)[1] == split(key)[1]
            rank = (candidate == url, its_key == key, same_path)
            found.setdefault(rank, {}).setdefault(its_key, candidate)
    if not found and not any_host and "://" not in text and not _HOST.match(text):
        return _find(path, f"/{text}")
    if not found:
        urls = (head.url for head, _ in read_rows(path, PageHead))
        close = nlargest(
            _SUGGESTED, urls, key=lambda u: SequenceMatcher(None, u, url).quick_ratio()
        )
        raise CanonbotError(f"{text} is not in {path}. The closest: {', '.join(close) or 'none'}")
    best = list(found[max(found)].values())
    if len(best) > 1:
        raise CanonbotError(f"{text} could be any of: {', '.join(best[:5])}")
    return best[0]


def _row_of(path: Path, url: str) -> Row | None:
    key = url_key(url)
    lines = [
        (head.url != url, line)
        for head, line in read_rows(path, PageHead)
        if url_key(head.url) == key
    ]
    try:
        return json.decode(min(lines, key=itemgetter(0))[1], type=Row) if lines else None
    except DecodeError as error:
        raise CanonbotError(f"{path} is damaged: {error}") from None


def _describe(row: Row, members: list[PageHead]) -> Iterator[str]:
    yield row.url
    if row.title:
        yield f"  Title: {row.title}"
    yield f"  Status: {row.status or row.error or 'not downloaded'}"
    has_aliases = len(members) > 1
    reason = shown_reason(row.reason, has_aliases)
    yield f"  Verdict: {reason}. {REASONS.get(reason, '')}"
    if row.same_as:
        yield f"    {'In its place' if row.rules else 'To'}: {row.same_as}"
    yield from (f"    Rule: {rule}" for rule in row.rules)
    drop, kept = row.dropped, row.kept
    if drop:
        when = " in an earlier run" if drop.earlier else ""
        yield f"  Dropped: {plural(drop.items, 'item')}, delivered from {drop.delivered_by}{when}"
        if drop.equal:
            yield (
                f"    CANONBOT_DROP_EQUAL_ITEMS: {plural(drop.equal, 'item')} equalled a delivered "
                "one but for the address and the request, whatever the pages hold."
            )
    elif row.strategies:
        asked = row.fetched_by == "spider"
        yield "  Dropped: nothing" + ("" if asked else " (only canonbot fetched it, as a target)")
    if kept:
        when = " in an earlier run" if kept.earlier else ""
        why = _WHY_KEPT.get(kept.why) or f"the item differs in {', '.join(kept.fields)}"
        yield (
            f"  Kept: {plural(kept.items, 'item')}: same page, but {why} "
            f"(compared with {kept.compared_with}{when})"
        )
    if row.group:
        yield f"  Group {row.group}: {plural(len(members), 'URL')}"
        for member in members[:_MEMBERS_SHOWN]:
            role = " (representative)" if member.url == row.representative else ""
            yield f"    {member.url}{role}: {shown_reason(member.reason, has_aliases)}"
        if len(members) > _MEMBERS_SHOWN:
            yield f"    and {len(members) - _MEMBERS_SHOWN:,} more"
    yield "  Declarations:" + ("" if row.declarations else " none")
    yield from (f"    {d.source}: {d.url}" for d in row.declarations)
    if row.chain:
        yield f"  Chain: {' -> '.join(row.chain)} ({row.chain_end})"
    yield from _evidence(row)
    for code, detail in row.finding_details.items():
        severity, cause, _ = KINDS.get(code, ("", "", ""))
        yield f"  Finding {code} ({severity}): {cause} {detail}"


def _evidence(row: Row) -> Iterator[str]:
    evidence = row.evidence
    if evidence is None:
        return
    if evidence.identical_to:
        yield f"  Identical in content to {evidence.identical_to}"
    yield from _comparison("Same content as", evidence.merged)
    is_unverified = evidence.refused is not None and evidence.refused.unverified
    refusal = "Could not be verified against" if is_unverified else "Differs from"
    yield from _comparison(f"{refusal} its target", evidence.refused)
    if evidence.near != evidence.refused:
        yield from _comparison("Close to", evidence.near)
    yield from _comparison("Changed since the last delivery of", evidence.changed)


def _comparison(heading: str, comparison: Comparison | None) -> Iterator[str]:
    if comparison is None:
        return
    yield f"  {heading} {comparison.url}"
    for d in (*comparison.differences, *comparison.ignored):
        label = f"ignored as {d.why}" if d.why else "differs"
        yield f"    {label}, {d.kind} at {d.place}: {quoted(d.this)} against {quoted(d.other)}"
    more = comparison.differing - len(comparison.differences)
    if more > 0:
        yield f"    and {plural(more, 'more difference')}"
    if comparison.selector:
        yield f"    CANONBOT_IGNORE_SELECTOR that would merge them: {comparison.selector}"
    if comparison.json_paths:
        yield f"    CANONBOT_IGNORE_JSON that would merge them: {','.join(comparison.json_paths)}"


def _describe_changes(changes: Iterator[_ChangeLine]) -> Iterator[str]:
    shown = list(islice(changes, _CHANGES_SHOWN))
    if shown:
        yield "  Changes since the last run:"
    for change in shown:
        record = "" if change.key is None else f"{_as_json(change.key)} at "
        yield f"    {change.change}: {record}{change.url}"
        if change.why:
            yield f"      {change.why}" + (f" Now at {change.now_at}" if change.now_at else "")
        for part in change.page:
            yield f"      at {part['place']}: {quoted(part['old'])} -> {quoted(part['new'])}"
        for name, values in change.fields.items():
            yield f"      {name}: {_as_json(values.old)} -> {_as_json(values.new)}"
    more = sum(1 for _ in changes)
    if more:
        yield f"    and {more:,} more in changes.jsonl"


def _as_json(value: object) -> str:
    text = json.encode(value).decode()
    return text if len(text) <= _VALUE_SHOWN else f"{text[:_VALUE_SHOWN]}..."
