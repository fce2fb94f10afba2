"""One connection to Redis, on which the commands of all tasks travel together.

A round trip costs far more than a command. So a write waits for the next question, and all that is
asked while one batch is under way goes in the next.

- Commands run in the order in which they were given.
- Every wait is in a thread, so the reactor never blocks, and a busy reactor causes no timeout.
- A failure may have lost any task's writes. So every later call fails too, until ``try_again``.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from redis import ConnectionError as RedisConnectionError
from redis import ConnectionPool
from redis.backoff import NoBackoff
from redis.retry import Retry

from canonbot.errors import StoreError

Argument = str | bytes | int

# A server closes idle connections. A timeout is not retried.
_RECONNECTING = Retry(NoBackoff(), 1, (RedisConnectionError,))


@dataclass
class _Batch:
    commands: list[bytes] = field(default_factory=list)
    replies: list[Any] = field(default_factory=list)
    failure: str = ""
    done: asyncio.Event = field(default_factory=asyncio.Event)
    is_awaited: bool = False


class Batcher:
    def __init__(self, url: str, location: str, timeout: float) -> None:
        pool = ConnectionPool.from_url(url, socket_timeout=timeout, socket_connect_timeout=timeout)
        self._connection: Any = pool.make_connection()
        self._location = location
        self._thread = ThreadPoolExecutor(1, "canonbot-redis")
        self._next = _Batch()
        self._sender: asyncio.Task[None] | None = None
        self._failure = ""

    @property
    def waiting(self) -> int:
        """How many commands have yet to be sent."""
        return len(self._next.commands)

    def ask_now(self, *command: Argument) -> Any:
        """For opening the store. It blocks, and raises redis-py's errors."""
        return self._exchange([self._pack(command)])[0]

    def tell(self, *command: Argument) -> None:
        """Send it with the next question."""
        if self._failure:
            raise StoreError(self._failure)
        self._next.commands.append(self._pack(command))

    async def ask(self, *command: Argument) -> Any:
        batch, place = self._next, self.waiting
        self.tell(*command)
        batch.is_awaited = True
        self._sender = self._sender or asyncio.create_task(self._send_while_awaited())
        await batch.done.wait()
        if batch.failure:
            raise StoreError(batch.failure)
        return batch.replies[place]

    def _pack(self, command: tuple[Argument, ...]) -> bytes:
        return b"".join(self._connection.pack_command(*command))

    async def _send_while_awaited(self) -> None:
        in_thread = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        try:
            while self._next.is_awaited:
                batch, self._next = self._next, _Batch()
                try:
                    batch.replies = await in_thread(self._exchange, batch.commands)
                except Exception as error:
                    self._failure = f"Cannot use Redis at {self._location}: {error}"
                    unsent, self._next = self._next, _Batch()
                    batch.failure = unsent.failure = self._failure
                    unsent.done.set()
                batch.done.set()
                await asyncio.sleep(0)  # those who were answered may join the next batch
        finally:
            self._sender = None

    def _exchange(self, commands: list[bytes]) -> list[Any]:
        def attempt() -> list[Any]:
            try:
                self._connection.send_packed_command([b"".join(commands)])
                return [self._connection.read_response() for _ in commands]
            except BaseException:
                self._connection.disconnect()  # or the unread replies would answer the next batch
                raise

        return _RECONNECTING.call_with_retry(attempt, lambda error: None)

    def try_again(self) -> None:
        self._failure = ""

    def close(self) -> None:
        self._thread.shutdown(wait=False)
        self._connection.disconnect()
