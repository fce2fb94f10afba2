"""From format 3's subjects, each with the versions of its last runs, to records."""

import json
from collections import defaultdict
from collections.abc import Mapping
from enum import Enum
from functools import cache, partial
from typing import Any

from msgspec import Struct, structs

from canonbot.core.digests import digest
from canonbot.core.items.fields import FieldDigests, ItemDigests
from canonbot.core.items.reading import REQUEST, UNKNOWN
from canonbot.core.pages import Page
from canonbot.core.urls import without_anchor
from canonbot.dedupe.copies import PAGES_IN_A_ROW
from canonbot.matching.repository import page_id
from canonbot.reports.rows import Rows
from canonbot.stores import records
from canonbot.stores.records import (
    Delivered,
    KnownItem,
    Record,
    SentItem,
    Standing,
    VisitedPage,
    Worker,
)
from canonbot.stores.state import State, Table

_SCOPE = 16
"""The length of the digest with which a subject's key begins."""
_HEADER = 3
"""The mark of an entry in a map of headers."""


class Fate(Enum):
    DELIVERED = 0
    HELD = 1
    """It was dropped, as the user had it."""
    PENDING = 2
    REFUSED = 3
    MERGED = 4
    """Its page had become a copy of another."""
    GONE = 5


class OldItem(Struct, array_like=True):
    kind: str
    fields: dict[str, FieldDigests]
    rejected: bool = False
    has_marks: bool = False
    """False in format 2, whose ``masked`` was a text digest that knew only clocks and ids."""
    likeness: str = ""

    def digests(self) -> ItemDigests:
        return ItemDigests(self.kind, {name: self._field(one) for name, one in self.fields.items()})

    def _field(self, old: FieldDigests) -> FieldDigests:
        if not self.has_marks:
            return FieldDigests(old.exact, old.masked, UNKNOWN)
        return FieldDigests(old.exact, old.text, REQUEST) if old.masked == _HEADER else old


class Version(Struct, array_like=True):
    fate: Fate
    run: str
    worker: str
    place: str
    page: Page
    address: str
    items: list[OldItem] = []
    values: str = ""
    request: str = ""


class Subject(Struct, array_like=True):
    key: str = ""
    versions: list[Version] = []


class _Outcome(Struct, array_like=True):
    """What became of a request, in the last run that read it."""

    id: str
    url: str
    status: int
    callback: str = ""
    parent: str = ""
    depth: int = 0
    title: str = ""
    items: int = 0
    links: int = 0
    leads: bool = False
    is_notice: bool = False
    group: str = ""
    content: Any = None
    headings: tuple[str, ...] = ()
    spooled: str = ""
    encoding: str = ""
    terms: str = ""


def subjects_of(state: State) -> Table[Subject]:
    return Table(state.store, "subjects", Subject)


def _outcomes_of(state: State) -> Table[_Outcome]:
    return Table(state.store, f"past_outcomes_{state.scope}", _Outcome)


async def convert_pages(state: State) -> None:
    async for _, outcome in _outcomes_of(state).items():
        if outcome.group:
            page = VisitedPage(outcome.headings, records=outcome.items)
            await state.past_pages.put(outcome.url, page)


async def convert_subjects(own: State, workers: Mapping[str, Worker], url_field: str) -> None:
    # A run that is paused, or that has further workers, goes on with what it has delivered.
    states = await own.of_each_run()
    open_runs = {s.id: (s, Rows(s)) for s in states if s.run.resumable or s.store.shared}
    state_of_scope = cache(partial(State, own.store, own.run))
    async for row, subject in subjects_of(own).items():
        # A subject with many pages had a further row for each, named after a space.
        scope, name = row[:_SCOPE], row[_SCOPE:].partition(" ")[0]
        versions, standing, unsure_by = _what_the_user_has(subject, workers)
        for version in versions:
            record = Record(subject.key, "", "", version.page.rendered, "", standing)
            record.unsure_by = unsure_by
            ids = await _add(state_of_scope(scope), name, record, version, url_field)
            if version.run in open_runs and standing is Standing.PRESENT:
                state, rows = open_runs[version.run]
                await state.seen.put_many(dict.fromkeys(ids, ""))
                await _note_delivered(state, rows, name, subject, version)


def _what_the_user_has(
    subject: Subject, workers: Mapping[str, Worker]
) -> tuple[list[Version], Standing, str]:
    """The versions of the last clean run, their standing, and a worker that sent more since."""
    versions: list[Version] = []
    standing, unsure_by = Standing.ABSENT, ""
    for version in subject.versions:
        worker = workers[version.worker]
        if worker.is_dry or version.fate in (Fate.REFUSED, Fate.MERGED):
            continue
        if version.fate is Fate.PENDING or not worker.clean:
            if version.fate is not Fate.HELD:  # a held version was not sent
                versions, unsure_by = versions or [version], version.worker
        elif version.fate is Fate.GONE:
            versions, standing, unsure_by = [version], Standing.GONE, ""
        elif standing is Standing.PRESENT and versions[0].run == version.run:
            versions.append(version)
        else:
            versions, standing, unsure_by = [version], Standing.PRESENT, ""
    # Each copy of a page had a version, where one is enough.
    distinct = {_data_of(version): version for version in reversed(versions)}
    return list(distinct.values()), standing, unsure_by


def _data_of(version: Version) -> str:
    return repr([[field.masked for field in item.fields.values()] for item in version.items])


async def _add(
    state: State, name: str, like: Record, version: Version, url_field: str
) -> list[str]:
    """Return the ids of the records."""
    ids: list[str] = []
    outcome = await _outcomes_of(state).get(version.request)
    terms = f"{version.page.site} {version.page.rendered} []"
    if outcome is not None:  # a POST has no group, and cannot be repeated
        terms = outcome.terms if outcome.group else ""
    for url, (items, values) in _by_url(version, url_field, is_keyed=bool(like.key)).items():
        record_id = name if like.key else digest(url)
        record = await state.records.get(record_id) or structs.replace(like)
        record.url, record.page, record.terms = url, without_anchor(version.address), terms
        if like.standing is Standing.PRESENT:
            known = [KnownItem(item.digests(), item.likeness, item.rejected) for item in items]
            own = digest(version.place, _data_of(version))
            new = records.Version(own, version.place, version.run, version.page, known, values)
            record.versions = list({one.id: one for one in (*record.versions, new)}.values())
            if page := await state.past_pages.get(version.page.key):
                page.record_id = record_id
                await state.past_pages.put(version.page.key, page)
        await state.records.put(record_id, record)
        ids.append(record_id)
        aliases = {item.likeness: url for item in items if not item.rejected}
        aliases.pop("", None)
        await state.aliases.put_many(aliases)
    return ids


def _by_url(
    version: Version, url_field: str, is_keyed: bool
) -> dict[str, tuple[list[OldItem], str]]:
    """All the keyless items of a page were one subject. Each URL among them is now a record."""
    items: dict[str, list[OldItem]] = defaultdict(list)
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for item, row in zip(version.items, _rows_of(version), strict=True):
        url = _url_in(row, version, url_field)
        items[url].append(item)
        rows[url].append(row)
    if is_keyed or len(items) < 2:
        return {next(iter(items), version.address): (version.items, version.values)}
    return {url: (items[url], json.dumps(_joined(rows[url]))) for url in items}


def _url_in(row: dict[str, Any], version: Version, url_field: str) -> str:
    page = version.page.url
    anchored = (value for value in row.values() if str(value).startswith(f"{page}#"))
    url = row.get(url_field) or next(anchored, page)
    if not isinstance(url, str):
        return version.address
    return version.address + url.removeprefix(page) if without_anchor(url) == page else url


def _rows_of(version: Version) -> list[dict[str, Any]]:
    """A field's values were joined in one list. If it cannot be split, each item gets it whole."""
    rows = [dict.fromkeys(item.fields) for item in version.items]
    for name, joined in json.loads(version.values or "{}").items():
        holders = [row for row in rows if name in row]
        can_be_split = isinstance(joined, list) and len(joined) == len(holders)
        for number, row in enumerate(holders):
            row[name] = joined[number] if can_be_split else joined
    return rows


def _joined(rows: list[dict[str, Any]]) -> dict[str, Any]:
    fields: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in row.items():
            fields.setdefault(name, []).append(value)
    return {name: found[0] if len(found) == 1 else found for name, found in fields.items()}


async def _note_delivered(
    state: State, rows: Rows, name: str, subject: Subject, version: Version
) -> None:
    page = await state.pages.get(page_id(version.page.url, version.page.rendered))
    by_strategy, group = await rows.groups_of(page) if page and page.content else ("", "")
    name = name if subject.key else by_strategy
    is_earlier = version.fate is Fate.HELD
    items = [
        SentItem(i.digests(), version.address, is_earlier) for i in version.items if not i.rejected
    ]
    if items:
        row = await state.delivered.get(name) or []
        row.append(Delivered(version.page, version.place, version.worker, group, items))
        await state.delivered.put(name, row[:PAGES_IN_A_ROW])
