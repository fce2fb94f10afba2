"""What this run has seen of each record, beside what earlier runs delivered."""

import json
from collections.abc import Sequence

from msgspec import structs

from canonbot.matching.ports import Count
from canonbot.records.values import changed_fields
from canonbot.stores.records import Record, RecordChange, Version
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry

NEW = "new"
CHANGED = "changed"
GONE = "gone"
BACK = "back"
UNCHANGED = "unchanged"
CHANGES = (NEW, CHANGED, GONE, BACK)

MAX_VERSIONS = 50

_HAS_A_RUN = "has a run"


class Ledger:
    def __init__(self, state: State, workers: WorkerRegistry, lasts: bool, count: Count) -> None:
        """``lasts``: the user keeps the state across runs."""
        self._state = state
        self._workers = workers
        self._count = count
        self.lasts = lasts
        self._has_history: bool | None = None
        self._has_earlier_run: bool | None = None

    @property
    def worker(self) -> str:
        return self._workers.me.id

    async def has_history(self) -> bool:
        """Whether an earlier run noted records under this key. One of format 1 did not."""
        if self._has_history is None:
            first = await self._state.addresses.get(_HAS_A_RUN) if self.lasts else None
            self._has_history = first not in (None, self._state.id)
        return self._has_history

    async def has_earlier_run(self) -> bool:
        """Whether the deliveries of an earlier run of the spider count."""
        if self._has_earlier_run is None:
            self._has_earlier_run = self.lasts and (
                await self.has_history() or await self._workers.follows_a_clean_run()
            )
        return self._has_earlier_run

    async def known(self, record_id: str) -> Record | None:
        return await self._state.records.get(record_id) if self.lasts else None

    async def seen(self, record_id: str) -> Record | None:
        """With only the versions whose delivery counts. Call this before ``known``."""
        record = await self._state.sightings.get(record_id)
        if record is not None and record.is_gone:
            await self._take_back_gone(record_id, record)
            return None
        if record is not None:
            counts = self._workers.deliveries_count
            record.versions = [v for v in record.versions if await counts(v.worker)]
        return record

    async def _take_back_gone(self, record_id: str, record: Record) -> None:
        """A worker that finished before this one began took itself for the whole run."""
        await self._state.records.put(record_id, structs.replace(record, changes=[], is_gone=False))
        if await self._state.sightings.delete(record_id):
            self._workers.take_back(f"changes/{GONE}")

    async def note(
        self,
        record_id: str,
        record: Record,
        version: Version | None,
        change: RecordChange | None = None,
    ) -> None:
        """With no version, the record was seen and not delivered."""
        if version is not None:
            if len(record.versions) < MAX_VERSIONS:
                record.versions.append(version)
            if change is not None and _is_news(record, change) and await self.has_earlier_run():
                record.changes.append(change)
                self._count(f"changes/{change.kind}")
        await self._state.sightings.put(record_id, record)

    async def make_lasting(self, is_finished: bool) -> None:
        """Call this once the feeds are written."""
        if not self.lasts:
            return
        state = self._state
        async for batch in state.sightings.batches():
            entries = {
                key: structs.replace(record, changes=[])
                for key, record in batch
                if record.versions and (is_finished or not record.is_gone)
                if record.is_gone or await self._are_safe(record.versions)
            }
            await state.records.put_many(entries)
        if await state.addresses.get(_HAS_A_RUN) is None:
            await state.addresses.put(_HAS_A_RUN, state.id)

    async def _are_safe(self, versions: Sequence[Version]) -> bool:
        """Those of a worker that is still running are left for it to make lasting."""
        others = {version.worker for version in versions} - {self.worker}
        return all([await self._workers.has_stopped_cleanly(worker) for worker in others])


def _is_news(record: Record, change: RecordChange) -> bool:
    """A record has one row, unless its pages differ and have each changed."""
    if not record.changes:
        return True
    is_another = change.kind == record.changes[0].kind == CHANGED and change not in record.changes
    return record.varies and is_another and len(record.changes) < MAX_VERSIONS


def fields_between(old: Version | None, new: Version | None, names: Sequence[str] | None) -> str:
    return json.dumps(changed_fields(old.values if old else "", new.values if new else "", names))
