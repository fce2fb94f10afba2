"""Keeping what runs leave behind from growing with every night."""

import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from canonbot.core.pages import Page
from canonbot.stores.records import Record
from canonbot.stores.spool import discard_spool
from canonbot.stores.state import State, Table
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
        for path in newest_first(others)[RUNS_KEPT - 1 :]:
            if path.name != in_use:
                discard_spool(path)
                for ending in (".sqlite3", ".sqlite3-wal", ".default"):
                    path.with_suffix(ending).unlink(missing_ok=True)


def newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)


async def compact_spool(state: State, workers: WorkerRegistry) -> None:
    """After a finished run, keep of earlier runs' bodies only those that only-new may still need.

    They are spooled again, since the spool forgets whole files. That is put off while it would
    free little, so a short run does not copy a large spool.
    """
    store = state.store
    if workers.me.is_dry or not await store.has_other_bodies():
        return
    if await workers.other_runs_are_open():
        return
    oldest = time.time() - _KEPT_UNSEEN
    needed = freed = 0
    async for page, _ in _pages_with_bodies(state):
        # A page with a body of this run has left its old one behind.
        if page.spooled.startswith(store.spool_tag) or page.fetched_at <= oldest:
            freed += 1
        else:
            needed += 1
    if needed > freed * _COPIED_FOR_ONE_FREED:
        return
    moved: dict[str, str] = {}  # several rows may share a body
    async for page, save in _pages_with_bodies(state):
        if page.spooled.startswith(store.spool_tag):
            continue
        if page.spooled not in moved:
            body = await store.unspool(page.spooled) if page.fetched_at > oldest else None
            moved[page.spooled] = await store.spool(body) if body else ""
        page.spooled = moved[page.spooled]
        await save()
    await store.flush()
    await store.discard_other_bodies()


async def _pages_with_bodies(
    state: State,
) -> AsyncIterator[tuple[Page, Callable[[], Awaitable[None]]]]:
    """Those in the tables that outlast a run, each with a way to save its row."""
    async for replies in state.replies.batches():
        for key, reply in replies:
            if reply.page.spooled:
                yield reply.page, partial(state.replies.put, key, reply)
    for table in await _records_of_each_spider(state):
        async for records in table.batches():
            for key, record in records:
                for version in record.versions:
                    if version.page.spooled:
                        yield version.page, partial(table.put, key, record)


async def _records_of_each_spider(state: State) -> list[Table[Record]]:
    states = (State(state.store, run) for run in (await state.runs.everything()).values())
    return list({one.scope: one.records for one in states}.values())
