"""Taking turns: among this worker's own tasks first, then among workers through the store."""

import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from scrapy.utils.asyncio import sleep

from canonbot.errors import StoreError
from canonbot.stores.base import Store
from canonbot.waiting import Event

PATIENCE = 120.0
"""Seconds to wait for a turn. Going on without one can repeat a content, but not lose it."""

_FIRST_POLL = 0.002
_LAST_POLL = 0.1


class Claims:
    def __init__(self, store: Store, run: str, owner: str) -> None:
        self._store = store
        self._prefix = f"{run}:"
        self._owner = owner
        self._queues: dict[str, deque[Event]] = {}
        self._held: set[str] = set()

    async def take(self, name: str) -> bool:
        """Wait for the claim. Return whether it was had, and so must be released."""
        queue = self._queues.get(name)
        if queue is None:
            self._queues[name] = deque()
        else:
            turn = Event()
            queue.append(turn)
            if not await turn.wait(PATIENCE):
                queue.remove(turn)
                return False
        try:
            if await self._store.claim(self._prefix + name, self._owner) or await self._poll(name):
                self._held.add(name)
                return True
        except BaseException:
            self._hand_on(name)
            raise
        self._hand_on(name)
        return False

    @asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        is_held = await self.take(name)
        try:
            yield
        finally:
            if is_held:
                await self.release(name)

    async def _poll(self, name: str) -> bool:
        deadline, pause = time.monotonic() + PATIENCE, _FIRST_POLL
        while time.monotonic() < deadline:
            await sleep(pause)
            if await self._store.claim(self._prefix + name, self._owner):
                return True
            pause = min(pause * 1.5, _LAST_POLL)
        return False

    async def release(self, name: str) -> None:
        self._held.discard(name)
        try:
            await self._store.release(self._prefix + name, self._owner)
        except StoreError:
            pass  # its lease will run out
        finally:
            self._hand_on(name)

    def _hand_on(self, name: str) -> None:
        queue = self._queues[name]
        if queue:
            queue.popleft().set()
        else:
            del self._queues[name]

    async def renew(self) -> None:
        for name in list(self._held):
            if name in self._held:
                await self._store.claim(self._prefix + name, self._owner)
                if name not in self._queues:  # released meanwhile: do not leave it claimed
                    await self._store.release(self._prefix + name, self._owner)
