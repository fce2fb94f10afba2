"""State in Redis, shared by workers. Every wait is in a thread, so the reactor never blocks."""

import re
import secrets
import time
import zlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from scrapy.utils.asyncio import run_in_thread

from canonbot.core.digests import digest_bytes
from canonbot.errors import StoreError
from canonbot.stores.base import BATCH, FORMAT, LEASE, format_problem

DEFAULT_SPOOL_MB = 256

_TIMEOUT = 5.0
_PAUSE_AFTER_FAILURE = 0.5
_PREFIX = "canonbot:"
_FORMAT_KEY = f"{_PREFIX}format"
_SPOOL_KEYS = (f"{_PREFIX}spool", f"{_PREFIX}spool:order", f"{_PREFIX}spool:size")

_CLAIM = """
local owner = redis.call('GET', KEYS[1])
if owner and owner ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"
_SPOOL = """
if redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2]) == 0 then return end
redis.call('RPUSH', KEYS[2], ARGV[1])
local size = redis.call('INCRBY', KEYS[3], #ARGV[2])
while size > tonumber(ARGV[3]) do
    local oldest = redis.call('LPOP', KEYS[2])
    if not oldest then return redis.call('DEL', KEYS[3]) end
    size = redis.call('DECRBY', KEYS[3], redis.call('HSTRLEN', KEYS[1], oldest))
    redis.call('HDEL', KEYS[1], oldest)
end
"""
_DISCARD = """
for _ = 1, tonumber(ARGV[2]) do
    local oldest = redis.call('LINDEX', KEYS[2], 0)
    if not oldest or string.sub(oldest, 1, #ARGV[1]) == ARGV[1] then return 0 end
    redis.call('LPOP', KEYS[2])
    redis.call('DECRBY', KEYS[3], redis.call('HSTRLEN', KEYS[1], oldest))
    redis.call('HDEL', KEYS[1], oldest)
end
return 1
"""


class RedisStore:
    shared = True

    def __init__(self, url: str, spool_mb: int | None = None) -> None:
        self.location = re.sub(r"//.*@", "//", url).partition("?")[0]
        self.spool_cap = (DEFAULT_SPOOL_MB if spool_mb is None else spool_mb) << 20
        self.spool_tag = ""
        self._redis: Any
        self._failure = ""
        self._retry_at = 0.0
        try:
            self._redis = Redis.from_url(
                url,
                socket_timeout=_TIMEOUT,
                socket_connect_timeout=_TIMEOUT,
                retry=Retry(NoBackoff(), 1),
            )
            # With one of these unescaped, part of the password would be taken for the host.
            if re.search(r"//[^@]*[/?#].*@", url.partition("password=")[0]):
                raise ValueError
            self._redis.set(_FORMAT_KEY, FORMAT, nx=True)
            version = str(self._redis.get(_FORMAT_KEY), "latin-1")
        except (ValueError, TypeError):
            raise StoreError(
                "CANONBOT_STATE is not a valid Redis URL. Write / ? # in a password as %2F %3F %23."
            ) from None
        except RedisError as error:
            raise StoreError(f"Cannot use Redis at {self.location}: {error}") from None
        self.format = int(version) if version.isdecimal() else 0
        problem = format_problem(self.format)
        if problem:
            raise StoreError(f"The state in {self.location} {problem}. It was left as it was.")

    async def _call(self, command: Callable[..., Any], *args: object) -> Any:
        if time.monotonic() >= self._retry_at:
            try:
                return await run_in_thread(command, *args)
            except RedisError as error:
                self._failure = f"Cannot use Redis at {self.location}: {error}"
                self._retry_at = time.monotonic() + _PAUSE_AFTER_FAILURE
        raise StoreError(self._failure)

    async def set_format(self, version: int) -> None:
        await self._call(self._redis.set, _FORMAT_KEY, version)
        self.format = version

    async def get(self, table: str, key: str) -> bytes | None:
        value: bytes | None = await self._call(self._redis.hget, _PREFIX + table, key)
        return value

    async def get_many(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        return list(await self._call(self._redis.hmget, _PREFIX + table, keys)) if keys else []

    async def put(self, table: str, entries: Mapping[str, bytes]) -> None:
        if entries:
            await self._call(partial(self._redis.hset, _PREFIX + table, mapping=entries))

    async def delete(self, table: str, key: str) -> bool:
        return bool(await self._call(self._redis.hdel, _PREFIX + table, key))

    async def scan(self, table: str) -> AsyncIterator[list[tuple[str, bytes]]]:
        seen: set[bytes] = set()  # HSCAN may repeat an entry while the table is written to
        cursor = None
        while cursor != 0:
            cursor, found = await self._call(
                self._redis.hscan, _PREFIX + table, cursor or 0, None, BATCH
            )
            marks = {key: bytes.fromhex(digest_bytes(key)[:20]) for key in found}
            batch = [(key.decode(), found[key]) for key, mark in marks.items() if mark not in seen]
            seen.update(marks.values())
            for start in range(0, len(batch), BATCH):
                yield batch[start : start + BATCH]

    async def clear(self, table: str) -> None:
        await self._call(self._redis.unlink, _PREFIX + table)

    async def claim(self, name: str, owner: str) -> bool:
        key = f"{_PREFIX}claim:{name}"
        return bool(await self._call(self._redis.eval, _CLAIM, 1, key, owner, int(LEASE * 1000)))

    async def release(self, name: str, owner: str) -> None:
        await self._call(self._redis.eval, _RELEASE, 1, f"{_PREFIX}claim:{name}", owner)

    async def spool(self, data: bytes) -> str:
        ticket = self.spool_tag + secrets.token_hex(8)

        def write() -> None:
            packed = zlib.compress(data, 1)
            self._redis.eval(_SPOOL, 3, *_SPOOL_KEYS, ticket, packed, self.spool_cap)

        await self._call(write)
        return ticket

    async def unspool(self, ticket: str) -> bytes | None:
        packed = await self._call(self._redis.hget, _SPOOL_KEYS[0], ticket)
        try:
            return zlib.decompress(packed) if packed else None
        except zlib.error:
            return None

    async def has_other_bodies(self) -> bool:
        oldest = await self._call(self._redis.lindex, _SPOOL_KEYS[1], 0)
        return oldest is not None and not oldest.startswith(self.spool_tag.encode())

    async def discard_other_bodies(self) -> None:
        while await self._call(self._redis.eval, _DISCARD, 3, *_SPOOL_KEYS, self.spool_tag, BATCH):
            pass

    async def flush(self) -> None:
        """Redis has it all already; but one that was restarted may have lost our mark."""
        await self._call(partial(self._redis.set, _FORMAT_KEY, FORMAT, nx=True))

    def close(self) -> None:
        self._redis.close()
