"""State in Redis, shared by workers. Every wait is in a thread, so the reactor never blocks."""

import logging
import re
import secrets
import zlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from redis import ConnectionError as RedisConnectionError
from redis import Redis, RedisError, ResponseError
from redis.backoff import NoBackoff
from redis.retry import Retry
from scrapy.utils.asyncio import run_in_thread

from canonbot.core.digests import digest_bytes
from canonbot.errors import StoreError
from canonbot.stores.base import BATCH, FORMAT, LEASE, format_problem
from canonbot.stores.outage import Outage

logger = logging.getLogger(__name__)

DEFAULT_SPOOL_MB = 256

_TIMEOUT = 5.0
_SPOOL_SHARE = 0.25  # of the memory that the server's other data leaves free
_SPOOL_SECONDS = 35 * 24 * 3600  # a monthly crawl still finds the last one's bodies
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
# A server may evict one of the three keys, and the other two are useless without it.
# Old bodies go before the new one is written, since a full server refuses a first write that adds.
_SPOOL = """
if redis.call('EXISTS', unpack(KEYS)) < 3 then redis.call('UNLINK', unpack(KEYS)) end
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then return end
local cap = tonumber(ARGV[3])
local fits = #ARGV[2] <= cap
local size = tonumber(redis.call('GET', KEYS[3]) or 0)
while size > (fits and cap - #ARGV[2] or cap) do
    local oldest = redis.call('LPOP', KEYS[2])
    if not oldest then redis.call('UNLINK', unpack(KEYS)) break end
    size = redis.call('DECRBY', KEYS[3], redis.call('HSTRLEN', KEYS[1], oldest))
    redis.call('HDEL', KEYS[1], oldest)
end
if fits then
    redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
    redis.call('RPUSH', KEYS[2], ARGV[1])
    redis.call('INCRBY', KEYS[3], #ARGV[2])
end
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, ARGV[4]) end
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
        self._wanted_cap = (DEFAULT_SPOOL_MB if spool_mb is None else spool_mb) << 20
        self.spool_cap = self._wanted_cap
        self.spool_tag = ""
        self._redis: Any
        self._outage = Outage(lambda: self._redis.get(_FORMAT_KEY))
        try:
            self._redis = Redis.from_url(
                url,
                socket_timeout=_TIMEOUT,
                socket_connect_timeout=_TIMEOUT,
                retry=Retry(NoBackoff(), 1, (RedisConnectionError,)),  # a timeout is not retried
            )
            # With one of these unescaped, part of the password would be taken for the host.
            if re.search(r"//[^@]*[/?#].*@", url.partition("password=")[0]):
                raise ValueError
            if self._is_cluster():
                raise StoreError(
                    f"Redis at {self.location} is a cluster, which canonbot does not support. "
                    "Set CANONBOT_STATE to a single server."
                )
            self._check_scripts()
            self._redis.set(_FORMAT_KEY, FORMAT, nx=True)
            memory = self._memory()
            self._fit_spool(memory)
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
        policy = memory.get("maxmemory_policy", "noeviction")
        if memory.get("maxmemory") and policy != "noeviction":
            logger.warning(
                "Redis at %s has maxmemory-policy %s. When it is full it deletes keys without "
                "notice, so contents may be repeated and results incomplete. Set it to noeviction.",
                self.location,
                policy,
            )

    def _is_cluster(self) -> bool:
        try:
            return bool(self._redis.info("cluster").get("cluster_enabled"))
        except ResponseError as error:
            return "cluster mode" in str(error)  # a cluster refuses any database but 0

    def _check_scripts(self) -> None:
        try:
            self._redis.eval("return 1", 0)
        except ResponseError as error:
            raise StoreError(
                f"Redis at {self.location} does not run canonbot's scripts: {error}. "
                "Allow EVAL for this user, as with the ACL rule +eval."
            ) from None

    def _memory(self) -> dict[str, Any]:
        try:
            return dict(self._redis.info("memory"))
        except ResponseError:  # INFO is renamed, or denied to this user
            return {}

    def _fit_spool(self, memory: Mapping[str, Any]) -> None:
        cap = self._wanted_cap
        if memory.get("maxmemory"):
            others = memory.get("used_memory", 0) - int(self._redis.get(_SPOOL_KEYS[2]) or 0)
            cap = min(cap, int(max(memory["maxmemory"] - others, 0) * _SPOOL_SHARE))
        self.spool_cap = cap

    async def _call(self, command: Callable[..., Any], *args: object) -> Any:
        def call() -> Any:
            self._fail_in_outage()  # one may have begun while this call waited for a thread
            try:
                return command(*args)
            except RedisError as error:
                cause = f"Cannot use Redis at {self.location}: {error}"
                self._outage.start(cause)
                raise StoreError(cause) from None

        self._fail_in_outage()
        return await run_in_thread(call)

    def _fail_in_outage(self) -> None:
        cause = self._outage.cause
        if cause:
            raise StoreError(cause)

    def try_again(self) -> None:
        self._outage.end()

    async def set_format(self, version: int) -> None:
        await self._call(self._redis.set, _FORMAT_KEY, version)
        self.format = version

    async def get(self, table: str, key: str) -> bytes | None:
        value: bytes | None = await self._call(self._redis.hget, _PREFIX + table, key)
        return value

    async def get_many(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        return list(await self._call(self._redis.hmget, _PREFIX + table, keys)) if keys else []

    async def put(self, table: str, entries: Mapping[str, bytes], at_once: bool = False) -> None:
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
            self._redis.eval(
                _SPOOL, 3, *_SPOOL_KEYS, ticket, packed, self.spool_cap, _SPOOL_SECONDS
            )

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
        await self._call(lambda: self._fit_spool(self._memory()))

    def close(self) -> None:
        self._outage.end()
        self._redis.close()
