"""Taking turns: among this worker's own tasks first, then among workers through the store."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

from canonbot.errors import StoreError
from canonbot.stores.base import Store

PATIENCE = 120.0
"""Seconds to wait for a turn. Going on without one can repeat a content, but not lose it."""

_FIRST_POLL = 0.002
_LAST_POLL = 0.1


class Claims:
    def __init__(self, store: Store, run: str, owner: str) -> None:
        self._store = store
        self._prefix = f"{run}:"
        self._owner = owner
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        """A lock lasts while a task holds it or waits for it."""
        self._held: dict[str, asyncio.Lock] = {}

    async def take(self, name: str) -> bool:
        """Wait for the claim. Return whether it was had, and so must be released."""
        lock = self._locks.setdefault(name, asyncio.Lock())
        try:
            await _acquire(lock)
        except TimeoutError:
            return False
        try:
            if await self._take_in_store(name):
                self._held[name] = lock
        finally:
            if name not in self._held:
                lock.release()
        return name in self._held

    async def _take_in_store(self, name: str) -> bool:
        waited, pause = 0.0, _FIRST_POLL
        while not await self._store.claim(self._prefix + name, self._owner):
            if waited > PATIENCE:
                return False
            await asyncio.sleep(pause)
            waited += pause
            pause = min(pause * 1.5, _LAST_POLL)
        return True

    @asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        is_held = await self.take(name)
        try:
            yield
        finally:
            if is_held:
                await self.release(name)

    async def release(self, name: str) -> None:
        lock = self._held.pop(name)
        try:
            with suppress(StoreError):  # its lease will run out
                await self._store.release(self._prefix + name, self._owner)
        finally:
            lock.release()

    async def renew(self) -> None:
        for name in list(self._held):
            if name in self._held:
                await self._store.claim(self._prefix + name, self._owner)
                if name not in self._locks:  # released meanwhile: do not leave it claimed
                    await self._store.release(self._prefix + name, self._owner)


async def _acquire(lock: asyncio.Lock) -> None:
    """Most locks are free, and a timer costs more than taking one."""
    async with asyncio.timeout(PATIENCE if lock.locked() else None):
        await lock.acquire()
