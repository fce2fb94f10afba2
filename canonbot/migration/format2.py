"""What formats 1 and 2 stored of deliveries, rewritten as format 3 stored it.

Format 2 added only fields with defaults. Format 3 imported each spider's part when that spider next
ran, so a state of format 3 may still hold some.
"""

import json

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


async def import_deliveries(state: State, has_url_field: bool) -> None:
    store = state.store
    if await store.get(MARKS, state.scope):
        return
    plain_scope = short_digest(state.run.spider)
    if not await store.get(MARKS, plain_scope):
        await _import_pages(state, plain_scope, has_url_field)
    records = Table(store, f"records_{state.scope}", _OldRecord)
    await _import_records(state, records, _OLD_RUN, has_url_field)
    sightings = Table(store, f"sightings_{state.id}", _OldRecord)  # those of a paused job
    await _import_records(state, sightings, state.id, has_url_field)
    first_run = await Table(store, f"addresses_{state.scope}", str).get("has a run")
    if first_run is not None:
        await state.aliases.put(f"{state.scope}first run", first_run)
    await store.put(MARKS, {state.scope: b"1", plain_scope: b"1"})
    await store.flush()


async def _import_pages(state: State, scope: str, has_url_field: bool) -> None:
    """An entry does not say whose it is. Another spider's matches none of our callbacks."""
    workers, runs = await state.workers.everything(), await state.runs.everything()
    run_of_worker = {name: worker.run for name, worker in workers.items()}
    others_runs = {name for name, run in runs.items() if run.spider != state.run.spider}
    addresses = Table(state.store, f"addresses_{scope}", str)
    records = Table(state.store, f"records_{scope}", _OldRecord)
    async for batch in Table(state.store, "delivered", _Delivered).batches():
        for place, old in batch:
            page, worker = old.page, _least_sure(old.workers, workers)
            run = old.run or run_of_worker.get(worker, "")
            if old.target or run in others_runs:
                continue
            version = Version(Fate.DELIVERED, _OLD_RUN, worker, place, page, page.url)
            version.items = old.items or []
            if run == state.id:
                version.run = run
            if has_url_field:
                version.address = old.canonical_url
            record = await records.get(await addresses.get(digest(page.key)) or "")
            if record is not None:
                _add_record(version, record, has_url_field)
            await state.aliases.put_many(dict.fromkeys(aliases_of(scope, page), version.address))
            if version.request or not record:  # otherwise it was a copy
                await _append(state, scope + digest(version.address), version, "", False)


def _least_sure(names: list[str], workers: dict[str, Worker]) -> str:
    """The first of a page's workers that did not close cleanly; or else the first."""
    return min(names, key=lambda name: name in workers and workers[name].clean)


def _add_record(version: Version, record: _OldRecord, has_url_field: bool) -> None:
    if not record.versions:
        return
    page = version.page
    own = next((v for v in record.versions if (v.url, v.body) == (page.url, page.body)), None)
    first = own or record.versions[0]
    version.address = first.url if _bears(first) and not has_url_field else record.url
    if own is not None:
        version.request, version.values = own.request, own.values
        version.items = version.items or own.items
    if record.is_gone:
        version.fate = Fate.GONE


def _bears(version: _OldVersion) -> bool:
    return json.dumps(version.url)[:-1] in version.values or not version.values


async def _import_records(
    state: State, table: Table[_OldRecord], run: str, has_url_field: bool
) -> None:
    plain_scope = short_digest(state.run.spider)
    async for batch in table.batches():
        for key, record in batch:
            for number, (kind, url, fields) in enumerate(record.changes):
                change = ChangeRow(kind, record.key, url, fields, state.run.name, "")
                await state.changes.put(f"{key} {number}", change)
            for old in record.versions if record.key else ():
                address = await state.aliases.get(plain_scope + digest(url_key(old.url)))
                known = await subjects_of(state).get(plain_scope + digest(address or ""))
                pages = (v.page for v in (known.versions if known else ()))
                page = Page(old.url, url_key(old.url), body=old.body)
                page = next((p for p in pages if (p.url, p.body) == (old.url, old.body)), page)
                fate = Fate.GONE if record.is_gone else Fate.DELIVERED
                version = Version(fate, run, old.worker, old.place, page, old.url, old.items)
                version.values, version.request = old.values, old.request
                if has_url_field and address:
                    version.address = address
                await _append(state, state.scope + key, version, record.key, record.varies)


async def _append(state: State, row: str, version: Version, key: str, varies: bool) -> None:
    subject = await subjects_of(state).get(row) or Subject(key, varies=varies)
    if version not in subject.versions:
        subject.versions.append(version)
        subject.versions.sort(key=lambda one: one.run == state.id)
        await subjects_of(state).put(row, subject)
