"""Why a page was kept or dropped, from the output folder alone. An empty fact is left out."""

import re
from collections.abc import Iterable, Iterator, Mapping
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
from canonbot.reports.database import Database, Evidence, Row, read_lines, temporary_database
from canonbot.reports.files import CHANGES_FILE
from canonbot.reports.text import REASONS, plural, printable, quoted, shown_reason

_WHY_KEPT = {"key": "its key or fields are others", "carried-data": "its carried data differs"}
_HOST = re.compile(r"[^/?#]*[.:]")
_ANY_HOST = "any.invalid"
_LIKELY_COPIES_SHOWN = 2
_MEMBERS_SHOWN = 12
_CHANGES_SHOWN = 20
_VALUE_SHOWN = 200
_SUGGESTED = 3

_ALL_URLS = "SELECT key, url FROM changes WHERE url != '' UNION ALL SELECT key, url FROM pages"
_CHANGES = "SELECT line FROM changes WHERE key = ? OR key IN (SELECT key FROM pages WHERE grp = ?)"
# The search for the URL's bytes spares parsing nearly every line.
_KEPT_BESIDE = """
instr(line, ?) AND grp != ? AND ? = coalesce(
    json_extract(CAST(line AS TEXT), '$.evidence.near.url'),
    json_extract(CAST(line AS TEXT), '$.evidence.unlike.url'))
"""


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
    path = folder / "pages.jsonl"
    with temporary_database() as db:
        _load(db, path)
        key, url = _find(db, pasted, path)
        row = min(db.rows("key = ?", key), key=lambda row: row.url != url, default=None)
        if row is None:
            lines, group = ["This run has no page at this URL."], None
        else:
            lines, group = list(_describe(db, row)), row.group
        lines += _describe_changes(db, key, group)
    return "\n".join(map(printable, [url, *_indented(lines)]))


def _load(db: Database, pages: Path) -> None:
    for row in read_lines(pages, Row):
        db.add_page(row, url_key(row.url))
    if pages.with_name(CHANGES_FILE).exists():
        for change in read_lines(pages.with_name(CHANGES_FILE), _ChangeLine):
            url = change.url or ""
            db.insert("changes", {"url": url, "key": url_key(url), "line": json.encode(change)})


def _find(db: Database, pasted: str, path: Path) -> tuple[str, str]:
    """The key and the URL, as the results spell them, that come closest to what was pasted."""
    text = printable(pasted.strip().strip("<>\"'").replace("&amp;", "&"))
    url = _whole_url(text)
    key = url_key(url)
    host, rest = _loosely(key)
    by_rank: dict[tuple[bool, ...], dict[str, str]] = {}
    for its_key, its_url in db.execute(_ALL_URLS):
        its_host, its_rest = _loosely(its_key)
        if its_rest == rest and host in (its_host, _ANY_HOST):
            rank = (its_url == url, its_key == key, split(its_key)[1] == split(key)[1])
            by_rank.setdefault(rank, {})[its_key] = its_url
    if not by_rank:
        urls = db.column("SELECT url FROM pages")
        close = nlargest(_SUGGESTED, urls, lambda u: SequenceMatcher(None, u, url).quick_ratio())
        raise CanonbotError(f"{text} is not in {path}. The closest: {', '.join(close)}")
    found = by_rank[max(by_rank)]
    if len(found) > 1:
        raise CanonbotError(f"{text} could be any of: {', '.join([*found.values()][:5])}")
    return found.popitem()


def _whole_url(text: str) -> str:
    """
    >>> _whole_url("shop.test/tea"), _whole_url("/tea"), _whole_url("tea")
    ('http://shop.test/tea', 'http://any.invalid/tea', 'http://any.invalid/tea')
    """
    if not _HOST.match(text):
        return f"http://{_ANY_HOST}/{text.removeprefix('/')}"
    return text if "://" in text else f"http://{text}"


def _loosely(key: str) -> tuple[str, str]:
    """Host and the rest, ignoring the scheme, ``www.``, a final slash and percent-encoding."""
    origin, path, *_ = split(key)
    rest = unquote(path.rstrip("/") + key.removeprefix(origin + path).replace("+", " "))
    return origin.partition("//")[2].removeprefix("www."), rest


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _facts(facts: Mapping[str, object]) -> Iterator[str]:
    return (f"{label} {value}" for label, value in facts.items() if value)


def _describe(db: Database, row: Row) -> Iterator[str]:
    members = db.count_pages("grp = ?", row.group)
    reason = shown_reason(row.reason, has_aliases=members > 1)
    yield from _facts(
        {
            "Title:": row.title,
            "Status:": row.status,
            "Error:": row.error,
            "Fetched by:": row.fetched_by,
            "Verdict:": f"{reason}. {REASONS.get(reason, '')}",
            "Leads to:": row.same_as,
            "Rules:": "; ".join(row.rules),
            "Declarations:": ", ".join(f"{d.source}: {d.url}" for d in row.declarations),
            "Chain:": " -> ".join(row.chain),
            "End of the chain:": row.chain_end,
        }
    )
    yield from _items(row)
    yield from _facts({"Group:": row.group, "URLs in it:": members})
    for member in db.rows("grp = ?", row.group, most=_MEMBERS_SHOWN):
        role = " (representative)" if member.url == member.representative else ""
        yield f"  {member.url}{role}: {shown_reason(member.reason, has_aliases=members > 1)}"
    yield from _evidence(row.evidence or Evidence())
    # The first of two likely copies was compared with nothing, so the other has the evidence.
    beside = (json.encode(row.url), row.group, row.url)
    for other in db.rows(_KEPT_BESIDE, *beside, most=_LIKELY_COPIES_SHOWN):
        assert other.evidence is not None
        heading = f"{other.url} was kept beside it, as that differs from"
        yield from _comparison(heading, other.evidence.near or other.evidence.unlike)
    for code, detail in row.finding_details.items():
        severity, cause, _ = KINDS.get(code, ("", "", ""))
        yield f"Finding {code} ({severity}): {cause} {detail}"


def _items(row: Row) -> Iterator[str]:
    drop, kept = row.dropped, row.kept
    if drop is None:
        yield "Dropped: nothing"
    else:
        source = _delivery(drop.delivered_by, drop.earlier)
        yield f"Dropped: {plural(drop.items, 'item')}, delivered from {source}"
        if drop.equal:
            yield (
                f"  CANONBOT_DROP_EQUAL_ITEMS: {plural(drop.equal, 'item')} equalled a delivered "
                "one but for the address and the request, whatever the pages hold."
            )
    if kept:
        why = _WHY_KEPT.get(kept.why, f"the item differs in {', '.join(kept.fields)}")
        source = _delivery(kept.compared_with, kept.earlier)
        yield f"Kept: {plural(kept.items, 'item')}: same page, but {why} (compared with {source})"


def _delivery(url: str, is_earlier: bool) -> str:
    return f"{url} in an earlier run" if is_earlier else url


def _evidence(evidence: Evidence) -> Iterator[str]:
    if evidence.identical_to:
        yield f"Identical in content to {evidence.identical_to}"
    yield from _comparison("Same content as", evidence.merged)
    is_unverified = evidence.refused is not None and evidence.refused.unverified
    refusal = "Could not be verified against" if is_unverified else "Differs from"
    yield from _comparison(f"{refusal} its target", evidence.refused)
    for heading, other in (("Close to", evidence.near), ("Differs from", evidence.unlike)):
        if other != evidence.refused:
            yield from _comparison(heading, other)
    if evidence.is_short:
        yield "So short a reply merges only at its own address, or under a declaration."
    yield from _comparison("Changed since the last delivery of", evidence.changed)


def _comparison(heading: str, comparison: Comparison | None) -> Iterator[str]:
    if comparison is None:
        return
    yield f"{heading} {comparison.url}"
    for d in (*comparison.differences, *comparison.ignored):
        label = f"ignored as {d.why}" if d.why else "differs"
        yield f"  {label}, {d.kind} at {d.place}: {quoted(d.this)} against {quoted(d.other)}"
    yield from _facts(
        {
            "  More differences:": max(comparison.differing - len(comparison.differences), 0),
            "  CANONBOT_IGNORE_SELECTOR that would merge them:": comparison.selector,
            "  CANONBOT_IGNORE_JSON that would merge them:": ",".join(comparison.json_paths),
        }
    )


def _describe_changes(db: Database, key: str, group: str | None) -> Iterator[str]:
    total = db.value(f"SELECT count(*) FROM ({_CHANGES})", key, group)
    if total:
        yield "Changes since the last run:"
    for line in db.column(f"{_CHANGES} LIMIT ?", key, group, _CHANGES_SHOWN):
        change = json.decode(line, type=_ChangeLine)
        record = "" if change.key is None else f"{_as_json(change.key)} at "
        yield f"  {change.change}: {record}{change.url}"
        yield from _facts({"    Why:": change.why, "    Now at:": change.now_at})
        for part in change.page:
            yield f"    at {part['place']}: {quoted(part['old'])} -> {quoted(part['new'])}"
        for name, values in change.fields.items():
            yield f"    {name}: {_as_json(values.old)} -> {_as_json(values.new)}"
    if total > _CHANGES_SHOWN:
        yield f"  and {total - _CHANGES_SHOWN:,} more in changes.jsonl"


def _as_json(value: object) -> str:
    text = json.encode(value).decode()
    return text if len(text) <= _VALUE_SHOWN else f"{text[:_VALUE_SHOWN]}..."
