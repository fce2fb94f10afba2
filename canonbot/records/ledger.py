"""What this run has seen of each record, beside what earlier runs delivered."""

import json
from collections.abc import Sequence

from msgspec import structs

from canonbot.matching.ports import Count
from canonbot.records.values import changed_fields
from canonbot.stores.records import Record, Version
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry

NEW = "new"
CHANGED = "changed"
GONE = "gone"
BACK = "back"
UNCHANGED = "unchanged"
CHANGES = (NEW, CHANGED, GONE, BACK)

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
        if self._has_earlier_run is None:
            state = self._state
            runs = await state.runs.everything() if self.lasts else {}
            others = (run for key, run in runs.items() if key != state.id)
            self._has_earlier_run = any(run.spider == state.run.spider for run in others)
        return self._has_earlier_run

    async def known(self, record_id: str) -> Record | None:
        return await self._state.records.get(record_id) if self.lasts else None

    async def seen(self, record_id: str) -> Record | None:
        """With only the versions whose delivery counts."""
        record = await self._state.sightings.get(record_id)
        if record is not None:
            counts = self._workers.deliveries_count
            record.versions = [v for v in record.versions if await counts(v.worker)]
        return record

    async def note(
        self, record_id: str, record: Record, version: Version | None, change: str, fields: str = ""
    ) -> None:
        """With no version, the record was seen and not delivered. Its first change stands."""
        if version is not None:
            record.versions.append(version)
            if change != UNCHANGED and not record.change and await self.has_earlier_run():
                record.change, record.fields = change, fields
                self._count(f"changes/{change}")
        await self._state.sightings.put(record_id, record)

    async def make_lasting(self, is_finished: bool) -> None:
        """Call this once the feeds are written."""
        if not self.lasts:
            return
        state = self._state
        async for batch in state.sightings.batches():
            entries = {
                key: structs.replace(record, change=GONE * (record.change == GONE), fields="")
                for key, record in batch
                if record.versions and (is_finished or record.change != GONE)
                if record.change == GONE or await self._are_safe(record.versions)
            }
            await state.records.put_many(entries)
        if await state.addresses.get(_HAS_A_RUN) is None:
            await state.addresses.put(_HAS_A_RUN, state.id)

    async def _are_safe(self, versions: Sequence[Version]) -> bool:
        """Those of a worker that is still running are left for it to make lasting."""
        others = {version.worker for version in versions} - {self.worker}
        return all([await self._workers.has_stopped_cleanly(worker) for worker in others])


def fields_between(old: Version | None, new: Version | None, names: Sequence[str] | None) -> str:
    return json.dumps(changed_fields(old.values if old else "", new.values if new else "", names))
