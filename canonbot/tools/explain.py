"""Why a page was kept or dropped, from the output folder alone."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from heapq import nlargest
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec import Struct, json

from canonbot.core.compare.pagediff import Comparison
from canonbot.core.findings import KINDS
from canonbot.core.urls import split, url_key
from canonbot.errors import CanonbotError
from canonbot.reports.changes import CHANGES_FILE
from canonbot.reports.database import Database, read_lines, temporary_database
from canonbot.reports.reasons import REASONS, shown_reason
from canonbot.reports.rows import Row
from canonbot.reports.summary import quoted
from canonbot.reports.text import plural, printable

_WHY_KEPT = {"key": "its key or fields are others", "carried-data": "its carried data differs"}
_HOST = re.compile(r"[^/?#]*[.:]")
_KEPT_BESIDE = """
? = coalesce(
    json_extract(CAST(line AS TEXT), '$.evidence.near.url'),
    json_extract(CAST(line AS TEXT), '$.evidence.unlike.url')
) AND grp != ?"""
_LIKELY_COPIES_SHOWN = 2
_MEMBERS_SHOWN = 12
_CHANGES_SHOWN = 20
_VALUE_SHOWN = 200
_SUGGESTED = 3
_ANY_HOST = "http://any.invalid"

_ALL_URLS = "SELECT url, key FROM pages UNION ALL SELECT url, key FROM changes WHERE url != ''"
_CHANGES = (
    "SELECT change FROM changes WHERE key = ? OR key IN (SELECT key FROM pages WHERE grp = ?)"
)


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
    with temporary_database() as db:
        db.load(path)
        db.execute("CREATE TABLE changes (url, key, change)")
        db.executemany("INSERT INTO changes VALUES (?, ?, ?)", _changes_beside(path))
        url = _find(db, pasted, path)
        key = url_key(url)
        rows = list(db.rows("key = ?", key))
        row = min(rows, key=lambda row: row.url != url, default=None)
        if row is None:
            lines, group = [url, "  This run has no page at this URL."], None
        else:
            lines, group = list(_describe(db, row)), row.group
        lines += _describe_changes(db, key, group)
    return "\n".join(map(printable, lines))


def _changes_beside(pages: Path) -> Iterator[tuple[str, str, bytes]]:
    path = pages.with_name(CHANGES_FILE)
    if path.exists():
        for change in read_lines(path, _ChangeLine):
            url = change.url or ""
            yield url, url_key(url), json.encode(change)


def _loosely(key: str) -> tuple[str, str]:
    """Host and the rest, ignoring the scheme, ``www.``, a final slash and percent-encoding."""
    origin, path, query, route = split(key)
    rest = unquote(f"{path.rstrip('/')}?{(query or '').replace('+', ' ')}#{route or ''}")
    return origin.partition("//")[2].removeprefix("www."), rest


def _find(db: Database, pasted: str, path: Path) -> str:
    """The URL, as the results spell it."""
    text = printable(pasted.strip().strip("<>\"'").replace("&amp;", "&"))
    url = _whole_url(text)
    found = _best_matches(db, url)
    if not found and not _HOST.match(text):  # "tea" is no host, so it may mean "/tea"
        found = _best_matches(db, f"{_ANY_HOST}/{text}")
    if not found:
        urls = db.column("SELECT url FROM pages")
        close = nlargest(_SUGGESTED, urls, lambda u: SequenceMatcher(None, u, url).quick_ratio())
        raise CanonbotError(f"{text} is not in {path}. The closest: {', '.join(close) or 'none'}")
    if len(found) > 1:
        raise CanonbotError(f"{text} could be any of: {', '.join(found[:5])}")
    return found[0]


def _whole_url(text: str) -> str:
    """
    >>> _whole_url("shop.test/tea"), _whole_url("/tea")
    ('http://shop.test/tea', 'http://any.invalid/tea')
    """
    if text.startswith("/"):
        return _ANY_HOST + text
    return text if "://" in text else f"http://{text}"


def _best_matches(db: Database, url: str) -> list[str]:
    """Of the URLs that loosely equal it, the closest: one spelling for each key."""
    key = url_key(url)
    host, rest = _loosely(key)
    is_any_host = url.startswith(f"{_ANY_HOST}/")
    by_rank: dict[tuple[bool, bool, bool], dict[str, str]] = {}
    for candidate, its_key in db.execute(_ALL_URLS):
        its_host, its_rest = _loosely(its_key)
        if its_rest == rest and (is_any_host or its_host == host):
            rank = (candidate == url, its_key == key, split(its_key)[1] == split(key)[1])
            by_rank.setdefault(rank, {}).setdefault(its_key, candidate)
    return list(by_rank[max(by_rank)].values()) if by_rank else []


def _describe(db: Database, row: Row) -> Iterator[str]:
    members = db.count_pages("grp = ?", row.group)
    yield row.url
    if row.title:
        yield f"  Title: {row.title}"
    yield f"  Status: {row.status or row.error or 'not downloaded'}"
    reason = shown_reason(row.reason, has_aliases=members > 1)
    yield f"  Verdict: {reason}. {REASONS.get(reason, '')}"
    if row.same_as:
        yield f"    {'In its place' if row.rules else 'To'}: {row.same_as}"
    yield from (f"    Rule: {rule}" for rule in row.rules)
    yield from _items(row)
    if row.group:
        yield from _group(db, row.group, members)
    yield "  Declarations:" + ("" if row.declarations else " none")
    yield from (f"    {d.source}: {d.url}" for d in row.declarations)
    if row.chain:
        yield f"  Chain: {' -> '.join(row.chain)} ({row.chain_end})"
    yield from _evidence(row)
    yield from _kept_beside(db, row)
    for code, detail in row.finding_details.items():
        severity, cause, _ = KINDS.get(code, ("", "", ""))
        yield f"  Finding {code} ({severity}): {cause} {detail}"


def _items(row: Row) -> Iterator[str]:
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
        why = _WHY_KEPT.get(kept.why, f"the item differs in {', '.join(kept.fields)}")
        yield (
            f"  Kept: {plural(kept.items, 'item')}: same page, but {why} "
            f"(compared with {kept.compared_with}{when})"
        )


def _group(db: Database, group: str, members: int) -> Iterator[str]:
    yield f"  Group {group}: {plural(members, 'URL')}"
    for member in db.rows("grp = ?", group, most=_MEMBERS_SHOWN):
        role = " (representative)" if member.url == member.representative else ""
        yield f"    {member.url}{role}: {shown_reason(member.reason, has_aliases=members > 1)}"
    if members > _MEMBERS_SHOWN:
        yield f"    and {members - _MEMBERS_SHOWN:,} more"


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
    for heading, other in (("Close to", evidence.near), ("Differs from", evidence.unlike)):
        if other != evidence.refused:
            yield from _comparison(heading, other)
    if evidence.is_short:
        yield "  So short a reply merges only at its own address, or under a declaration."
    yield from _comparison("Changed since the last delivery of", evidence.changed)


def _kept_beside(db: Database, row: Row) -> Iterator[str]:
    """The first of two likely copies was compared with nothing, so the other has the evidence."""
    for other in db.rows(_KEPT_BESIDE, row.url, row.group, most=_LIKELY_COPIES_SHOWN):
        assert other.evidence is not None
        yield f"  {other.url} was kept beside it:"
        found = other.evidence.near or other.evidence.unlike
        yield from (f"  {line}" for line in _comparison("It differs from", found))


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


def _describe_changes(db: Database, key: str, group: str | None) -> Iterator[str]:
    total = db.value(f"SELECT count(*) FROM ({_CHANGES})", key, group)
    if total:
        yield "  Changes since the last run:"
    for line in db.column(f"{_CHANGES} LIMIT ?", key, group, _CHANGES_SHOWN):
        change = json.decode(line, type=_ChangeLine)
        record = "" if change.key is None else f"{_as_json(change.key)} at "
        yield f"    {change.change}: {record}{change.url}"
        if change.why:
            yield f"      {change.why}" + (f" Now at {change.now_at}" if change.now_at else "")
        for part in change.page:
            yield f"      at {part['place']}: {quoted(part['old'])} -> {quoted(part['new'])}"
        for name, values in change.fields.items():
            yield f"      {name}: {_as_json(values.old)} -> {_as_json(values.new)}"
    if total > _CHANGES_SHOWN:
        yield f"    and {total - _CHANGES_SHOWN:,} more in changes.jsonl"


def _as_json(value: object) -> str:
    text = json.encode(value).decode()
    return text if len(text) <= _VALUE_SHOWN else f"{text[:_VALUE_SHOWN]}..."
