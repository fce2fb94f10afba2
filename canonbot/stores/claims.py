"""Taking turns among this worker's own tasks. A shared store extends that to other workers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

PATIENCE = 120.0
"""Seconds to wait for a turn. Going on without one can repeat a content, but not lose it."""


class Claims:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        """A lock lasts while a task holds it or waits for it."""
        self._held: dict[str, asyncio.Lock] = {}

    async def take(self, name: str) -> bool:
        """Wait for the claim. Return whether it was had, and so must be released."""
        lock = self._locks.setdefault(name, asyncio.Lock())
        if lock.locked():
            try:
                async with asyncio.timeout(PATIENCE):
                    await lock.acquire()
            except TimeoutError:
                return False
        else:  # most locks are free, and a timer costs more than taking one
            await lock.acquire()
        self._held[name] = lock
        return True

    async def release(self, name: str) -> None:
        self._held.pop(name).release()

    async def renew(self) -> None:
        """Call this each second, since other workers respect a claim only for a while."""

    @asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        is_held = await self.take(name)
        try:
            yield
        finally:
            if is_held:
                await self.release(name)
