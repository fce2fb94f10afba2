"""From format 3's subjects, each with the versions of its last runs, to records."""

import json
from collections import Counter
from collections.abc import Iterator
from enum import Enum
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


def _without_header_mark(field: FieldDigests) -> FieldDigests:
    return FieldDigests(field.exact, field.text, REQUEST) if field.masked == _HEADER else field


class OldItem(Struct, array_like=True):
    kind: str
    fields: dict[str, FieldDigests]
    rejected: bool = False
    has_marks: bool = False
    """False in format 2, whose ``masked`` was a text digest that knew only clocks and ids."""
    likeness: str = ""

    def digests(self) -> ItemDigests:
        if self.has_marks:
            fields = {name: _without_header_mark(one) for name, one in self.fields.items()}
            return ItemDigests(self.kind, fields)
        fields = {n: FieldDigests(f.exact, f.masked, UNKNOWN) for n, f in self.fields.items()}
        return ItemDigests(self.kind, fields)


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
    varies: bool = False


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


async def convert(own: State, states: list[State], url_field: str) -> None:
    by_scope = {state.scope: state for state in states}
    # A run that is paused, or that has further workers, goes on with what it has delivered.
    open_runs = {s.id: (s, Rows(s)) for s in states if s.run.resumable or s.store.shared}
    workers = await own.workers.everything()
    for state in by_scope.values():
        async for outcomes in _outcomes_of(state).batches():
            pages = {
                o.url: VisitedPage(o.headings, records=o.items) for _, o in outcomes if o.group
            }
            await state.past_pages.put_many(pages)
    async for batch in subjects_of(own).batches():
        for name, subject in batch:
            if name[:_SCOPE] not in by_scope:  # under an earlier key, whose runs are forgotten
                by_scope[name[:_SCOPE]] = State(own.store, own.run, name[:_SCOPE])
            # A subject with many pages had a further row for each, named after a space.
            name_of_key = name[_SCOPE:].partition(" ")[0]
            versions, standing, unsure_by = _what_the_user_has(subject, workers)
            for version in versions:
                record = Record(subject.key, "", "", version.page.rendered, "", standing)
                record.unsure_by = unsure_by
                await _add(by_scope[name[:_SCOPE]], name_of_key, record, version, url_field)
                if version.run in open_runs and standing is Standing.PRESENT and version.items:
                    await _note_delivered(*open_runs[version.run], name_of_key, subject, version)


def _outcomes_of(state: State) -> Table[_Outcome]:
    return Table(state.store, f"past_outcomes_{state.scope}", _Outcome)


def _what_the_user_has(
    subject: Subject, workers: dict[str, Worker]
) -> tuple[list[Version], Standing, str]:
    """The versions of the last clean run, their standing, and a worker that sent more since."""
    sure: list[Version] = []
    unsure: Version | None = None
    for version in subject.versions:
        worker = workers.get(version.worker)
        is_dry, is_clean = (worker.is_dry, worker.clean) if worker else (False, False)
        if is_dry or version.fate in (Fate.REFUSED, Fate.MERGED):
            continue
        if version.fate is Fate.PENDING or not is_clean:
            if version.fate is not Fate.HELD:  # a held version was not sent
                unsure = version
        elif sure and sure[0].run == version.run:
            sure.append(version)
        else:
            sure, unsure = [version], None
    unsure_by = unsure.worker if unsure else ""
    if not sure:
        return [unsure] if unsure else [], Standing.ABSENT, unsure_by
    if sure[-1].fate is Fate.GONE:
        return sure[-1:], Standing.GONE, unsure_by
    # Each copy of a page had a version, where one is enough.
    distinct = {
        _data_of(version): version for version in reversed(sure) if version.fate is not Fate.GONE
    }
    return list(distinct.values()), Standing.PRESENT, unsure_by


def _data_of(version: Version) -> str:
    return repr([[field.masked for field in item.fields.values()] for item in version.items])


async def _add(state: State, name: str, like: Record, version: Version, url_field: str) -> None:
    outcome = await _outcomes_of(state).get(version.request)
    terms = f"{version.page.site} {version.page.rendered} []"
    if outcome is not None:  # a POST has no group, and cannot be repeated
        terms = outcome.terms if outcome.group else ""
    for url, (items, values) in _by_url(version, url_field, is_keyed=bool(like.key)).items():
        record_id = name if like.key else digest(url)
        record = await state.records.get(record_id) or structs.replace(like)
        record.url, record.page, record.terms = url, without_anchor(version.address), terms
        known = [KnownItem(item.digests(), item.likeness, item.rejected) for item in items]
        version_id = digest(version.place, _data_of(version))
        new = records.Version(version_id, version.place, version.run, version.page, known, values)
        if like.standing is Standing.PRESENT and version_id not in (v.id for v in record.versions):
            record.versions = [*record.versions, new]
        await state.records.put(record_id, record)
        await state.aliases.put_many(
            {i.likeness: url for i in known if i.likeness and not i.is_withheld}
        )
        page = await state.past_pages.get(version.page.key)
        if page is not None and record.versions:
            await state.past_pages.put(version.page.key, structs.replace(page, record_id=record_id))


def _by_url(
    version: Version, url_field: str, is_keyed: bool
) -> dict[str, tuple[list[OldItem], str]]:
    """All the keyless items of a page were one subject. Each URL among them is now a record."""
    values = json.loads(version.values or "{}")
    rows = list(_rows_of(values, version.items))
    page, parts = version.page.url, dict[str, list[int]]()
    for index, row in enumerate(rows):
        texts = (v for v in row.values() if isinstance(v, str) and v.startswith(f"{page}#"))
        url = row.get(url_field) or next(texts, page)
        if not isinstance(url, str):
            url = version.address
        elif without_anchor(url) == page:
            url = version.address + url.removeprefix(page)
        parts.setdefault(url, []).append(index)
    if is_keyed or len(parts) < 2:
        return {next(iter(parts), version.address): (version.items, version.values)}
    return {
        url: ([version.items[i] for i in indexes], json.dumps(_joined([rows[i] for i in indexes])))
        for url, indexes in parts.items()
    }


def _rows_of(values: dict[str, Any], items: list[OldItem]) -> Iterator[dict[str, Any]]:
    """A field's values were joined in one list. If it cannot be split, each item gets it whole."""
    holders = Counter(name for item in items for name in item.fields)
    split = {n: iter(v) for n, v in values.items() if isinstance(v, list) and len(v) == holders[n]}
    for item in items:
        yield {n: next(split[n]) if n in split else values.get(n) for n in item.fields}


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
    row = await state.delivered.get(name) or []
    if items and len(row) < PAGES_IN_A_ROW:
        delivered = Delivered(version.page, version.place, version.worker, group, items)
        await state.delivered.put(name, [*row, delivered])
