"""The workers of a state: who is running, who stopped cleanly, and whose deliveries count."""

import secrets
import time
from collections.abc import Callable, Iterable

from canonbot.config import Config
from canonbot.stores.base import LEASE
from canonbot.stores.claims import Claims
from canonbot.stores.records import Run, Worker
from canonbot.stores.state import State

RUNS_KEPT = 3
"""Pages and groups are kept for this many ended runs of a spider. What was learned stays."""


def new_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def describe_run(name: str, spider: str, config: Config, resumable: bool = False) -> Run:
    return Run(
        name=name,
        spider=spider,
        started_at=time.time(),
        signature=config.signature,
        reading_signature=config.reading_signature,
        strategy=config.strategy,
        max_hops=config.max_hops,
        ignore_params=config.ignore_params,
        ignore_trailing_slash=config.ignore_trailing_slash,
        cross_site=config.cross_site,
        ignore_selector=config.ignore_selector,
        skipping=config.skip_downloads and config.drop,
        resumable=resumable,
        ignore_fields=config.ignore_fields,
        ignore_json=config.ignore_json,
        item_key=config.item_key,
        content_selector=config.content_selector,
    )


class WorkerRegistry:
    def __init__(
        self, state: State, on_count: Callable[[str, int], None] | None = None, is_dry: bool = False
    ) -> None:
        self.state = state
        self._on_count = on_count
        self.me = Worker(secrets.token_hex(6), state.id, time.time(), is_dry=is_dry)
        self.claims = Claims(state.store, state.id, self.me.id)
        self._known: dict[str, Worker] = {}

    def count(self, name: str, amount: int = 1) -> None:
        self.me.counts[name] = self.me.counts.get(name, 0) + amount
        if self._on_count is not None:
            self._on_count(name, amount)

    def take_back(self, name: str) -> None:
        """Undo a count of another worker in the totals of the run."""
        self.me.counts[name] = self.me.counts.get(name, 0) - 1

    def is_running(self, worker: Worker) -> bool:
        recently = time.time() - worker.seen_at < LEASE
        return self.state.store.shared and not worker.ended and recently

    async def join(self) -> list[Worker]:
        """Enter the run, and return the workers that it has had before."""
        state = self.state
        run = await state.runs.get(state.id)
        if run is not None:
            state.run.started_at = run.started_at
        self._known = await state.workers.everything()
        await self.save()
        await self._forget_old_runs()
        return [worker for worker in self._known.values() if worker.run == state.id]

    async def save(self) -> None:
        self.me.seen_at = time.time()
        await self.state.runs.put(self.state.id, self.state.run)
        await self.state.workers.put(self.me.id, self.me)
        await self.state.store.flush()

    async def leave(self, reason: str, clean: bool) -> None:
        self.me.ended, self.me.clean = reason, clean
        await self.save()

    async def deliveries_are_durable(self, worker_id: str) -> bool:
        """Whether those of a worker of this run count. A crash may undo a buffered feed."""
        if worker_id == self.me.id:
            return True
        worker = self._known.get(worker_id)
        if worker is None or not (worker.ended or self.is_running(worker)):
            worker = await self.state.workers.get(worker_id)
            if worker is None:
                return False
            self._known[worker_id] = worker
        return worker.clean or self.is_running(worker)

    async def follows_a_clean_run(self) -> bool:
        """Whether a worker of another run of this spider has stopped cleanly."""
        state = self.state
        runs = await state.runs.everything()
        others = {key for key, run in runs.items() if run.spider == state.run.spider} - {state.id}
        workers = (await state.workers.everything()).values()
        return any(w.clean and not w.is_dry and w.run in others for w in workers)

    async def is_last_of_a_whole_run(self) -> bool:
        """Whether this worker has no request left, nor has any other, and none has failed."""
        workers = (await self.state.workers.everything()).values()
        others = (w for w in workers if w.run == self.me.run and w.id != self.me.id)
        return self.me.drained and all(
            w.clean or (w.drained and self.is_running(w)) for w in others
        )

    async def other_runs_are_open(self) -> bool:
        """Whether another worker is running, or another run is paused."""
        workers = await self.state.workers.everything()
        workers.pop(self.me.id, None)
        if any(map(self.is_running, workers.values())):
            return True
        return any(run.is_paused(last) for run, last in await self._other_runs(workers.values()))

    async def _forget_old_runs(self) -> None:
        running = {worker.run for worker in self._known.values() if self.is_running(worker)}
        ended = [
            run
            for run, last in await self._other_runs(self._known.values())
            if run.spider == self.state.run.spider
            if last.run not in running and not run.is_paused(last)
        ]
        for run in sorted(ended, key=lambda run: run.started_at, reverse=True)[RUNS_KEPT:]:
            await State(self.state.store, run).forget_run()

    async def _other_runs(self, workers: Iterable[Worker]) -> list[tuple[Run, Worker]]:
        """Each with the latest of its workers."""
        last = {worker.run: worker for worker in sorted(workers, key=lambda w: w.seen_at)}
        last.pop(self.state.id, None)
        runs = await self.state.runs.everything()
        return [(runs[key], last[key]) for key in runs.keys() & last.keys()]
