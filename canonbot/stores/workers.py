"""The workers of a state: who is running, who stopped cleanly, and whose deliveries count."""

import secrets
import time
from collections.abc import Callable

from canonbot.config import Config
from canonbot.stores.base import LEASE, RUNS_KEPT
from canonbot.stores.claims import Claims
from canonbot.stores.records import Run, Worker
from canonbot.stores.state import State

NOBODY = Worker("", "", 0.0)
"""Stands for a worker of which the state has no record: neither running nor clean."""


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
        self, state: State, config: Config, on_count: Callable[[str, int], None] | None = None
    ) -> None:
        self.state = state
        self._on_count = on_count
        self.me = Worker(secrets.token_hex(6), state.id, time.time(), is_dry=not config.drop)
        # Only a run that the user has named can have other workers.
        self.claims = state.store.claims(state.id, self.me.id) if config.run else Claims()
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
        state.run.started_at = (await state.runs.get(state.id) or state.run).started_at
        await self.save()
        await self._forget_old_runs()
        return await self._others_of_this_run()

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
        worker = self._known.get(worker_id, NOBODY)
        if not (worker.ended or self.is_running(worker)):
            worker = self._known[worker_id] = await self.state.workers.get(worker_id) or NOBODY
        return worker.clean or self.is_running(worker)

    async def follows_a_clean_run(self) -> bool:
        """Whether a worker of another run of this spider has stopped cleanly."""
        runs = await self._other_runs_of_the_spider()
        return any(w.clean and not w.is_dry and w.run in runs for w in await self._others())

    async def is_last_of_a_whole_run(self) -> bool:
        """Whether this worker has no request left, nor has any other, and none has failed."""
        others = await self._others_of_this_run()
        return self.me.drained and all(
            w.clean or (w.drained and self.is_running(w)) for w in others
        )

    async def open_runs(self) -> set[str]:
        """Those in which another worker is running, and the other runs that are paused."""
        workers = sorted(await self._others(), key=lambda worker: worker.seen_at)
        running = {worker.run for worker in workers if self.is_running(worker)}
        last = {worker.run: worker for worker in workers}
        runs = await self.state.runs.everything()
        paused = {key for key in runs.keys() & last.keys() if runs[key].is_paused(last[key])}
        return running | (paused - {self.state.id})

    async def _forget_old_runs(self) -> None:
        runs = await self._other_runs_of_the_spider()
        ended = sorted(runs.keys() - await self.open_runs(), key=lambda key: runs[key].started_at)
        for key in ended[:-RUNS_KEPT]:
            await State(self.state.store, runs[key]).forget_run()

    async def _others(self) -> list[Worker]:
        workers = await self.state.workers.everything()
        workers.pop(self.me.id, None)
        return list(workers.values())

    async def _others_of_this_run(self) -> list[Worker]:
        return [worker for worker in await self._others() if worker.run == self.me.run]

    async def _other_runs_of_the_spider(self) -> dict[str, Run]:
        runs = await self.state.runs.everything()
        runs.pop(self.state.id, None)
        return {key: run for key, run in runs.items() if run.spider == self.state.run.spider}
