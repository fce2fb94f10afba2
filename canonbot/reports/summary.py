"""The summary that is printed or logged when a crawl ends."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import filter as matching
from typing import Any

from canonbot.core.findings import KINDS, SEVERITIES, by_severity, by_urgency
from canonbot.core.items.differences import CLASS
from canonbot.dedupe.copies import WOULD_DROP
from canonbot.dedupe.samples import CHANGED_FIELD, KEPT_FOR_FIELD, KEPT_ONLY_FOR
from canonbot.reports.database import IGNORE_JSON, IGNORE_SELECTOR
from canonbot.reports.text import plural, printable, quoted
from canonbot.stores.records import CHANGES

_MANY = 5
_FIELDS_SHOWN = 5
_TASKS_SHOWN = 5
_WARNINGS_SHOWN = 10

# A stat that is named here is told once it has been counted. ``name`` is what ``*`` stands for.
_WARNINGS = {
    "errors/pages": "Error: canonbot failed on {pages}, so these results are partial.",
    "warnings/most_requests_failed": (
        "Warning: most requests failed, so their records stay as they were. "
        "Find the cause in the log, and crawl again."
    ),
    "warnings/notice": (
        "Warning: {pages} showed a notice, such as a challenge, in place of the content. "
        "Any items of theirs are held back, under dropped/. "
        "Open one (pages.jsonl names them), and get the spider past it or crawl more slowly. "
        "If it stays, it is delivered once the records that it replaced have gone, "
        "by CANONBOT_GONE_AFTER."
    ),
    "revalidation/lies": (
        "Warning: {pages} changed under an old ETag, date or lastmod, so those are no longer "
        "trusted. What they spared was fetched. "
        "You need do nothing; the finding validator-lies tells the site's owner which."
    ),
    "warnings/field_emptied/*": (
        "Warning: {name!r} is now empty in most records that had it. Check the spider's selector."
    ),
}
_NOTES = {
    "records/conflicts": (
        "Kept {items} whose key another item has, with other fields (see the log). "
        "If they are different records, add a field to CANONBOT_ITEM_KEY."
    ),
    "records/without_key": (
        "{items} had no CANONBOT_ITEM_KEY, so only the page decided. Check that field."
    ),
    "items/other_url": (
        "CANONBOT_URL_FIELD was left as it is on {items}, where it names another page."
    ),
    "errors/store": "{errors} of the state (see the log): those pages were kept, but not counted.",
    "errors/internal": "{errors} (see the log): those pages were kept, but not counted.",
    "resumed_after_crash": (
        "This JOBDIR was resumed after a crash, so pages may be missing: see the warning."
    ),
}


def summarise(stats: Mapping[str, Any]) -> str:
    """For the ``canonbot`` command, whose user came for the findings."""
    counts = Counter(stats["counts"])
    return _text(
        stats,
        _pages(stats),
        *_barred(stats),
        *_items(stats, counts),
        *_declarations(stats),
        f"Findings: {_finding_totals(stats)}.",
        *_largest_tasks(stats["todo"], stats["findings"]),
        *_requests(stats, counts),
        *_advice(stats, counts),
    )


def summarise_for_spider(stats: Mapping[str, Any]) -> str:
    """For the log of a user's own spider: their items first. Findings are left to the report."""
    counts = Counter(stats["counts"])
    return _text(
        stats,
        *_items(stats, counts),
        _pages(stats),
        *_barred(stats),
        *_requests(stats, counts),
        *_advice(stats, counts),
    )


def _text(stats: Mapping[str, Any], *body: str) -> str:
    counts = Counter(stats["counts"])
    lines = [f"Warning: {text}" for text in stats["warnings"][:_WARNINGS_SHOWN]]
    if "site-unreadable" in stats["findings"]:
        lines.append(
            f"Error: {plural(stats['unread'], 'URL')} could not be read, so most of the site was "
            "not checked. Let the crawler in, or wait until the site is well, and crawl again."
        )
    lines += [*_told(_WARNINGS, counts), *body, *_told(_NOTES, counts)]
    if stats["output"]:
        lines.append(f"Results: {stats['output']} (open report.html)")
    return "\n".join(map(printable, lines))


def _told(texts: Mapping[str, str], counts: Counter[str]) -> Iterator[str]:
    for pattern, text in texts.items():
        for stat, count in _named(+counts, pattern):
            pages, items, errors = (
                plural(count, "page"),
                plural(count, "item"),
                plural(count, "error"),
            )
            yield text.format(name=stat, pages=pages, items=items, errors=errors)


def _named(counts: Counter[str], pattern: str) -> list[tuple[str, int]]:
    """What ``*`` stands for in each stat that matches, with its count. The largest is first.

    >>> _named(Counter({"kept/a": 1, "kept/b": 7, "pages": 9}), "kept/*")
    [('b', 7), ('a', 1)]
    """
    stats = sorted(matching(counts, pattern), key=lambda stat: -counts[stat])
    return [(stat.removeprefix(pattern.rstrip("*")), counts[stat]) for stat in stats]


def _pages(stats: Mapping[str, Any]) -> str:
    pages, contents = plural(stats["pages"], "page"), plural(stats["contents"], "content")
    return f"{pages}, {contents} (strategy: {stats['strategy']})."


def _barred(stats: Mapping[str, Any]) -> Iterator[str]:
    if stats["barred"]:
        yield f"Not checked: {plural(stats['barred'], 'URL')} that robots.txt bars."


def _items(stats: Mapping[str, Any], counts: Counter[str]) -> Iterator[str]:
    if counts["items/would_drop"]:
        yield f"Dry run: {plural(counts['items/would_drop'], 'item')} would have been dropped."
    elif counts["items/kept"] or counts["items/dropped"]:
        earlier = counts["items/dropped/earlier-run"]
        note = f" ({earlier:,} delivered by an earlier run)" if earlier else ""
        yield f"Items: {counts['items/kept']:,} kept, {counts['items/dropped']:,} dropped{note}."
    changes = [f"{counts[f'changes/{c}']:,} {c}" for c in CHANGES if counts[f"changes/{c}"]]
    if changes:
        yield f"Changes since the last run: {', '.join(changes)} (see changes.jsonl)."
    elif counts["items/dropped/earlier-run"]:
        yield "Changes since the last run: none."
    if stats["doubts"]:
        records = plural(stats["doubts"], "record")
        yield f"{records} not seen in this run, and kept for now (doubts.jsonl says why)."


def _declarations(stats: Mapping[str, Any]) -> Iterator[str]:
    if lost := stats["lost_on_trust"]["count"]:
        yield f"Trusting the declarations would have lost {plural(lost, 'page')}."


def _finding_totals(stats: Mapping[str, Any]) -> str:
    totals = by_severity(stats["findings"])
    found = ", ".join(
        f"{totals[name]:,} info" if name == "info" else plural(totals[name], name)
        for name in SEVERITIES[::-1]
        if totals[name]
    )
    return found or "none"


def _requests(stats: Mapping[str, Any], counts: Counter[str]) -> Iterator[str]:
    targets, again = counts["fetches/target"] - counts["fetches/replayed"], counts["fetches/again"]
    if added := targets + again:
        requests = plural(added, "request")
        yield f"canonbot added {requests}: {targets:,} for targets, {again:,} to measure noise."
    yield from _revalidation(counts)
    avoidable = counts["downloads/avoidable"]
    if stats["skipping"]:
        saved = counts["downloads/skipped"] - counts["downloads/restored"]
        rules = plural(stats["rules"].get("active", 0), "rule")
        yield f"Skipped {plural(saved, 'download')} by {rules}."
    elif avoidable:
        yield f"CANONBOT_SKIP_DOWNLOADS would have saved about {plural(avoidable, 'download')}."


def _revalidation(counts: Counter[str]) -> Iterator[str]:
    unasked, unchanged = counts["revalidation/not_requested"], counts["revalidation/not_modified"]
    if unasked or unchanged:
        yield (
            f"Unchanged pages: {unchanged:,} answered 304, and {unasked:,} were not asked for. "
            f"That saved {counts['revalidation/bytes_saved'] / 1e6:,.2f} MB."
        )


def _largest_tasks(tasks: list[dict[str, Any]], totals: Mapping[str, int]) -> Iterator[str]:
    """A line for each code, as in the report. An info is named only if nothing is worse."""
    codes = by_urgency(totals)
    serious = [code for code in codes if KINDS[code].severity != "info"]
    largest = {task["code"]: task for task in reversed(tasks)}
    for code in (serious or codes)[:_TASKS_SHOWN]:
        more = totals[code] - largest[code]["pages"]
        others = f", and {plural(more, 'more page')}" if more else ""
        yield f"  {KINDS[code].severity} {code}: {largest[code]['says']}{others}"


def _advice(stats: Mapping[str, Any], counts: Counter[str]) -> Iterator[str]:
    if stats["uncompared"] * 2 > stats["pages"]:
        yield (
            f"{plural(stats['uncompared'], 'page')} had nothing to compare. Check any "
            "CANONBOT_CONTENT_SELECTOR; a site that is built by scripts needs a browser."
        )
    yield from _suggested(IGNORE_SELECTOR, stats["suggestions"])
    yield from _suggested(IGNORE_JSON, stats["json_suggestions"])
    large = Counter({stat: count for stat, count in counts.items() if count >= _MANY})
    for name, count in _named(large, "kept_for/*"):
        yield (
            f"{count:,} duplicates were kept because {name} differs. "
            "If it does not shape the item, name its key in CANONBOT_IGNORE_META."
        )
    yield from _fields_that_keep(stats, large)
    if counts[WOULD_DROP]:
        yield (
            f"-s CANONBOT_DROP_EQUAL_ITEMS=1 would drop {plural(counts[WOULD_DROP], 'more item')}, "
            "equal to another but for the address, such as:"
        )
        yield f"  {' and '.join(stats['equal_pair'])}"


def _suggested(setting: str, suggestions: list[dict[str, Any]]) -> Iterator[str]:
    for suggestion in suggestions:
        sample, pages = suggestion["sample"], plural(suggestion["pages"], "page")
        other = "their last delivery" if sample["url"] == sample["other_url"] else "another"
        yield f"{pages} differ from {other} only in one part, such as {sample['url']}:"
        yield f"  {quoted(sample['this'])} against {quoted(sample['other'])}"
        option = f"-s {setting}={shlex.quote(suggestion['selector'])}"
        yield f"  If that is not content: {option} would merge {pages}"


def _fields_that_keep(stats: Mapping[str, Any], large: Counter[str]) -> Iterator[str]:
    """The fields that keep many duplicates, and a setting for those that alone keep the most."""
    offered = set()
    for field, count in _named(large, f"{KEPT_FOR_FIELD}*")[:_FIELDS_SHOWN]:
        if field.endswith(CLASS):
            continue
        yield f"{count:,} duplicates were kept because the item's {field!r} differs:"
        if sample := stats["field_samples"].get(field):
            yield f"  {quoted(sample[0])} against {quoted(sample[1])}"
        if CHANGED_FIELD + field not in stats["counts"]:  # what changes overnight is data
            offered.add(field)
    for fields, items in _named(large, f"{KEPT_ONLY_FOR}*"):
        if offered.issuperset(fields.split(",")):
            setting = shlex.quote(",".join([*stats["ignore_fields"], fields]))
            option = f"-s CANONBOT_IGNORE_FIELDS={setting}"
            yield f"  If that is not data: {option} (drops {items:,} more)"
            break
