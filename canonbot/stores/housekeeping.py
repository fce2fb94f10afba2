"""Keeping what runs leave behind from growing with every night."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from canonbot.stores.spool import discard_spool
from canonbot.stores.state import State
from canonbot.stores.workers import RUNS_KEPT, WorkerRegistry

_KEPT_UNSEEN = 30 * 86_400
_COPIED_FOR_ONE_FREED = 10
_GENERATED_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


def prune_states(own: Path, in_use: str) -> None:
    """Delete the default states beside ``own`` but the latest few, and the one named ``in_use``."""
    with suppress(OSError):  # a file that stays costs only space
        own.with_suffix(".default").touch()  # a file that the user put there is never deleted
        others = [
            path
            for path in own.parent.glob("*.sqlite3")
            if path != own
            if _GENERATED_NAME.fullmatch(path.stem) or path.with_suffix(".default").exists()
        ]
        for path in _newest_first(others)[RUNS_KEPT - 1 :]:
            if path.name != in_use:
                discard_spool(path)
                for ending in (".sqlite3", ".sqlite3-wal", ".default"):
                    path.with_suffix(ending).unlink(missing_ok=True)


def prune_dropped(folder: Path, runs: int) -> None:
    """Delete the dropped items of all but the latest runs. A file is named ``<run>-<worker>``."""
    with suppress(OSError):
        paths = _newest_first(folder.glob(f"*-{'[0-9a-f]' * 12}.jsonl"))
        kept = list(dict.fromkeys(path.name.rpartition("-")[0] for path in paths))[:runs]
        for path in paths:
            if path.name.rpartition("-")[0] not in kept:
                path.unlink()


def _newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)


async def compact_spool(state: State, workers: WorkerRegistry) -> None:
    """After a finished run, keep of earlier runs' bodies only those that only-new may still need.

    They are spooled again, since the spool forgets whole files. That is put off while it would
    free little, so a short run does not copy a large spool.
    """
    store, delivered = state.store, state.delivered
    if not await store.has_other_bodies() or await workers.other_runs_are_open():
        return
    oldest = time.time() - _KEPT_UNSEEN
    needed = freed = 0
    async for batch in delivered.batches():
        for entry in (entry for _, entry in batch if entry.page.spooled):
            is_needed = entry.run != state.id and entry.page.fetched_at > oldest
            needed, freed = needed + is_needed, freed + (not is_needed)
    if needed > freed * _COPIED_FOR_ONE_FREED:
        return
    async for batch in delivered.batches():
        for key, entry in batch:
            pages = [page for page in (entry.page, entry.target) if page and page.spooled]
            for page in pages if entry.run != state.id else ():
                body = await store.unspool(page.spooled) if page.fetched_at > oldest else None
                page.spooled = await store.spool(body) if body else ""
                await delivered.put(key, entry)
    await store.flush()
    await store.discard_other_bodies()
