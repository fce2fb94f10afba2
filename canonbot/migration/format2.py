"""What formats 1 and 2 stored of deliveries, rewritten as format 3 stored it.

Format 2 added only fields with defaults. Format 3 imported each spider's part when that spider next
ran, so a state of format 3 may still hold some.
"""

import json
from collections.abc import Mapping

from msgspec import Struct

from canonbot.core.digests import digest, short_digest
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.migration.format3 import Fate, OldItem, Subject, Version, subjects_of
from canonbot.stores.records import ChangeRow, Worker
from canonbot.stores.state import State, Table, aliases_of

MARKS = "migrated"
_OLD_RUN = "an earlier run"


class _Delivered(Struct, array_like=True):
    """The last version of a URL that the user has. Its key is that of a ``Version.place``."""

    page: Page
    signature: str
    fields: list[str]
    workers: list[str]
    items: list[OldItem] | None = None
    run: str = ""
    noted_at: float = 0.0
    canonical: str = ""
    target: Page | None = None
    """Set in a second entry, which stands for all the aliases of this canonical."""

    @property
    def canonical_url(self) -> str:
        """The URL that ``CANONBOT_URL_FIELD`` gave its items."""
        page = self.page
        return (
            page.declaration.url if page.declaration and self.canonical == page.target else page.url
        )


class _OldVersion(Struct, array_like=True):
    url: str
    body: str
    request: str
    place: str
    worker: str
    items: list[OldItem]
    values: str


class _OldRecord(Struct, array_like=True):
    key: str = ""
    url: str = ""
    versions: list[_OldVersion] = []
    changes: list[tuple[str, str, str]] = []
    varies: bool = False
    is_gone: bool = False

    @property
    def fate(self) -> Fate:
        return Fate.GONE if self.is_gone else Fate.DELIVERED


async def import_deliveries(
    state: State, workers: Mapping[str, Worker], has_url_field: bool
) -> None:
    store = state.store
    if await store.get(MARKS, state.scope):
        return
    plain_scope = short_digest(state.run.spider)
    if not await store.get(MARKS, plain_scope):
        await _import_pages(state, plain_scope, workers, has_url_field)
    records = Table(store, f"records_{state.scope}", _OldRecord)
    await _import_records(state, records, _OLD_RUN, has_url_field)
    sightings = Table(store, f"sightings_{state.id}", _OldRecord)  # those of a paused job
    await _import_records(state, sightings, state.id, has_url_field)
    first_run = await Table(store, f"addresses_{state.scope}", str).get("has a run")
    if first_run is not None:
        await state.aliases.put(f"{state.scope}first run", first_run)
    await store.put(MARKS, {state.scope: b"1", plain_scope: b"1"})
    await store.flush()


async def _import_pages(
    state: State, scope: str, workers: Mapping[str, Worker], has_url_field: bool
) -> None:
    """An entry does not say whose it is. Another spider's matches none of our callbacks."""
    runs = await state.runs.everything()
    addresses = Table(state.store, f"addresses_{scope}", str)
    records = Table(state.store, f"records_{scope}", _OldRecord)
    async for place, old in Table(state.store, "delivered", _Delivered).items():
        # The first of its workers that did not close cleanly; or else the first.
        page, worker = old.page, min(old.workers, key=lambda name: workers[name].clean)
        run = old.run or workers[worker].run
        if old.target or runs.get(run, state.run).spider != state.run.spider:
            continue
        version = Version(Fate.DELIVERED, _OLD_RUN, worker, place, page, page.url, old.items or [])
        if run == state.id:
            version.run = run
        if has_url_field:
            version.address = old.canonical_url
        record = await records.get(await addresses.get(digest(page.key)) or "")
        if record is not None and record.versions:
            _add_record(version, record, has_url_field)
        await state.aliases.put_many(dict.fromkeys(aliases_of(scope, page), version.address))
        if version.request or not record:  # otherwise it was a copy
            await _append(state, scope + digest(version.address), version, "")


def _add_record(version: Version, record: _OldRecord, has_url_field: bool) -> None:
    """Take the address from the record, and the values too if this very page gave them."""
    giver = record.versions[0]
    for own in record.versions:
        if (own.url, own.body) == (version.page.url, version.page.body):
            giver, version.request, version.values = own, own.request, own.values
            version.items = version.items or own.items
            break
    bears_its_url = json.dumps(giver.url)[:-1] in giver.values or not giver.values
    version.address = giver.url if bears_its_url and not has_url_field else record.url
    version.fate = record.fate


async def _import_records(
    state: State, table: Table[_OldRecord], run: str, has_url_field: bool
) -> None:
    plain_scope = short_digest(state.run.spider)
    delivered = Table(state.store, "delivered", _Delivered)
    async for key, record in table.items():
        for number, (kind, url, fields) in enumerate(record.changes):
            change = ChangeRow(kind, record.key, url, fields, state.run.name, "")
            await state.changes.put(f"{key} {number}", change)
        if not record.key:  # it came with its page
            continue
        for old in record.versions:
            page = Page(old.url, url_key(old.url), body=old.body)
            known = await delivered.get(old.place)
            if known and (known.page.url, known.page.body) == (old.url, old.body):
                page = known.page
            version = Version(record.fate, run, old.worker, old.place, page, old.url, old.items)
            version.values, version.request = old.values, old.request
            if has_url_field:
                version.address = await state.aliases.get(plain_scope + digest(page.key)) or old.url
            await _append(state, state.scope + key, version, record.key)


async def _append(state: State, row: str, version: Version, key: str) -> None:
    subject = await subjects_of(state).get(row) or Subject(key)
    subject.versions.append(version)
    subject.versions.sort(key=lambda one: one.run == state.id)
    await subjects_of(state).put(row, subject)
