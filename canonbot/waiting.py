"""Ways to wait that work on the asyncio reactor, on other reactors and with none."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from scrapy.utils.asyncio import call_later
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.error import AlreadyCalled
from twisted.python.failure import Failure

T = TypeVar("T")
R = TypeVar("R")


class Event:
    """Happens once. Waiters go on in a later turn of the loop, never inside ``set``."""

    __slots__ = ("_waiters", "happened")

    def __init__(self) -> None:
        self.happened = False
        self._waiters: list[Deferred[None]] = []

    def set(self) -> None:
        self.happened = True
        while self._waiters:
            call_later(0, _wake, self._waiters.pop(0))

    async def wait(self, timeout: float | None = None) -> bool:
        """Return whether it happened in time."""
        if not self.happened:
            waiter: Deferred[None] = Deferred()
            self._waiters.append(waiter)
            timer = None if timeout is None else call_later(timeout, _wake, waiter)
            await maybe_deferred_to_future(waiter)
            if timer is not None:
                with suppress(AlreadyCalled):
                    timer.cancel()
        return self.happened


async def each_of(work: Callable[[T], Awaitable[R]], inputs: Sequence[T], at_once: int) -> list[R]:
    """The results, in order. If any raises, so does this, once all have ended."""
    results: dict[int, R] = {}
    waiting = iter(enumerate(inputs))

    async def worker() -> None:
        for index, one in waiting:
            results[index] = await work(one)

    workers = [deferred_from_coro(worker()) for _ in inputs[:at_once]]
    ended = await maybe_deferred_to_future(DeferredList(workers, consumeErrors=True))
    for _, result in ended:
        if isinstance(result, Failure):
            result.raiseException()
    return [results[index] for index in range(len(inputs))]


def _wake(waiter: Deferred[None]) -> None:
    if not waiter.called:
        waiter.callback(None)
