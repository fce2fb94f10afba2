"""Keeping a lasting spool from growing with every night."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from canonbot.core.pages import Page
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry

_KEPT_UNSEEN = 30 * 86_400
_COPIED_FOR_ONE_FREED = 10


async def compact_spool(state: State, workers: WorkerRegistry) -> None:
    """After a finished run, keep of earlier runs' bodies only those that only-new may still need.

    They are spooled again, since the spool forgets whole files. That is put off while it would
    free little, so a short run does not copy a large spool.
    """
    store = state.store
    if workers.me.is_dry or state.run.is_paused(workers.me) or await workers.open_runs():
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
    async for key, reply in state.replies.items():
        if reply.page.spooled:
            yield reply.page, partial(state.replies.put, key, reply)
    for latest in await state.latest_of_each_scope():
        async for key, record in latest.records.items():
            for version in record.versions:
                if version.page.spooled:
                    yield version.page, partial(latest.records.put, key, record)
