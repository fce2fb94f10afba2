"""State in Redis, shared by workers.

A write is seen by other workers once its claim is released, and at the latest after ``flush``.
"""

import asyncio
import logging
import re
import secrets
import sys
import zlib
from collections.abc import AsyncIterator, Mapping, Sequence
from itertools import chain

from redis import RedisError, ResponseError
from xxhash import xxh3_128_digest

from canonbot.errors import StoreError
from canonbot.stores.base import BATCH, FORMAT, LEASE, check_format
from canonbot.stores.batching import Argument, Batcher
from canonbot.stores.claims import PATIENCE, Claims

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

logger = logging.getLogger(__name__)

DEFAULT_SPOOL_MB = 256

_TIMEOUT = 5.0
_FIRST_POLL = 0.002
_LAST_POLL = 0.1
_SPOOL_SHARE = 0.25  # of the memory that the server's other data leaves free
_SPOOL_SECONDS = 35 * 24 * 3600  # a monthly crawl still finds the last one's bodies
_PREFIX = "canonbot:"
_FORMAT_KEY = f"{_PREFIX}format"
_SPOOL_KEYS = _BODIES, _ORDER, _SIZE = (
    f"{_PREFIX}spool",
    f"{_PREFIX}spool:order",
    f"{_PREFIX}spool:size",
)
_ZLIB_HEADER = b"\x78"  # earlier versions packed bodies with zlib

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


class SharedClaims(Claims):
    """The task whose turn it is in this worker then takes a lease in Redis."""

    def __init__(self, redis: Batcher, run: str, owner: str) -> None:
        super().__init__()
        self._redis = redis
        self._prefix = f"{_PREFIX}claim:{run}:"
        self._owner = owner

    def _lease(self, name: str) -> tuple[Argument, ...]:
        return "EVAL", _CLAIM, 1, self._prefix + name, self._owner, int(LEASE * 1000)

    async def take(self, name: str) -> bool:
        if not await super().take(name):
            return False
        waited, pause = 0.0, _FIRST_POLL
        try:
            while not await self._redis.ask(*self._lease(name)) and waited < PATIENCE:
                await asyncio.sleep(pause)
                waited += pause
                pause = min(pause * 1.5, _LAST_POLL)
        except BaseException:
            await super().release(name)
            raise
        return True

    async def release(self, name: str) -> None:
        """If the next task's lease went in the same batch, no other worker would get a turn."""
        lock = self._held.pop(name)
        try:
            await self._redis.ask("EVAL", _RELEASE, 1, self._prefix + name, self._owner)
        finally:
            lock.release()

    async def renew(self) -> None:
        for name in self._held:
            self._redis.tell(*self._lease(name))


class RedisStore:
    shared = True

    def __init__(self, url: str, spool_mb: int | None = None) -> None:
        self.location = re.sub(r"//.*@", "//", url).partition("?")[0]
        self._wanted_cap = (DEFAULT_SPOOL_MB if spool_mb is None else spool_mb) << 20
        self.spool_cap = self._wanted_cap
        self.spool_tag = ""
        try:
            # With one of these unescaped, part of the password would be taken for the host.
            if re.search(r"//[^@]*[/?#].*@", url.partition("password=")[0]):
                raise ValueError
            self._redis = Batcher(url, self.location, _TIMEOUT)
            self._info = self._check_server()
            self._redis.ask_now("SET", _FORMAT_KEY, FORMAT, "NX")
            version = self._redis.ask_now("GET", _FORMAT_KEY)
            self._fit_spool(self._redis.ask_now("GET", _SIZE))
        except (ValueError, TypeError):
            raise StoreError(
                "CANONBOT_STATE is not a valid Redis URL. Write / ? # in a password as %2F %3F %23."
            ) from None
        except RedisError as error:
            raise StoreError(f"Cannot use Redis at {self.location}: {error}") from None
        self.format = int(version) if version.isdigit() else 0
        check_format(self.format, self._refusal)

    def _refusal(self, problem: str) -> StoreError:
        return StoreError(f"The state in {self.location} {problem}. It was left as it was.")

    def _check_server(self) -> dict[str, str]:
        """Return what INFO says; nothing if it is renamed, or denied to this user."""
        try:
            info = _fields_of(self._redis.ask_now("INFO"))
            is_cluster = info.get("cluster_enabled") == "1"
        except ResponseError as error:
            info, is_cluster = {}, "cluster mode" in str(error)  # it refuses any database but 0
        if is_cluster:
            raise StoreError(
                f"Redis at {self.location} is a cluster, which canonbot does not support. "
                "Set CANONBOT_STATE to a single server."
            )
        try:
            self._redis.ask_now("EVAL", "return 1", 0)
        except ResponseError as error:
            raise StoreError(
                f"Redis at {self.location} does not run canonbot's scripts: {error}. "
                "Allow EVAL for this user, as with the ACL rule +eval."
            ) from None
        policy = info.get("maxmemory_policy", "noeviction")
        if int(info.get("maxmemory", 0)) and policy != "noeviction":
            logger.warning(
                "Redis at %s has maxmemory-policy %s. When it is full it deletes keys without "
                "notice, so contents may be repeated and results incomplete. Set it to noeviction.",
                self.location,
                policy,
            )
        return info

    def _fit_spool(self, size: bytes | None) -> None:
        self.spool_cap = self._wanted_cap
        if limit := int(self._info.get("maxmemory", 0)):
            others = int(self._info.get("used_memory", 0)) - int(size or 0)
            self.spool_cap = min(self._wanted_cap, int(max(limit - others, 0) * _SPOOL_SHARE))

    async def _write(self, *command: Argument, at_once: bool = False) -> None:
        if at_once or self._redis.waiting >= BATCH:
            await self._redis.ask(*command)
        else:
            self._redis.tell(*command)

    def try_again(self) -> None:
        self._redis.try_again()

    async def set_format(self, version: int) -> None:
        await self._redis.ask("SET", _FORMAT_KEY, version)
        self.format = version

    async def get(self, table: str, key: str) -> bytes | None:
        value: bytes | None = await self._redis.ask("HGET", _PREFIX + table, key)
        return value

    async def get_many(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        return list(await self._redis.ask("HMGET", _PREFIX + table, *keys)) if keys else []

    async def put(self, table: str, entries: Mapping[str, bytes], at_once: bool = False) -> None:
        pairs: chain[Argument] = chain.from_iterable(entries.items())
        await self._write("HSET", _PREFIX + table, *pairs, at_once=at_once)

    async def delete(self, table: str, key: str) -> bool:
        return bool(await self._redis.ask("HDEL", _PREFIX + table, key))

    async def scan(self, table: str) -> AsyncIterator[list[tuple[str, bytes]]]:
        seen: set[bytes] = set()  # HSCAN may repeat an entry while the table is written to
        cursor: Argument = 0
        while cursor != b"0":
            cursor, found = await self._redis.ask("HSCAN", _PREFIX + table, cursor, "COUNT", BATCH)
            entries = dict(zip(found[::2], found[1::2], strict=True))
            new = [key for key in entries if xxh3_128_digest(key) not in seen]
            seen.update(map(xxh3_128_digest, new))
            if new:
                yield [(key.decode(), entries[key]) for key in new]

    async def clear(self, table: str) -> None:
        await self._redis.ask("UNLINK", _PREFIX + table)

    def claims(self, run: str, owner: str) -> Claims:
        return SharedClaims(self._redis, run, owner)

    async def spool(self, data: bytes) -> str:
        ticket, packed = self.spool_tag + secrets.token_hex(8), zstd.compress(data, 1)
        arguments = (ticket, packed, self.spool_cap, _SPOOL_SECONDS)
        await self._write("EVAL", _SPOOL, 3, *_SPOOL_KEYS, *arguments)
        return ticket

    async def unspool(self, ticket: str) -> bytes | None:
        packed = await self._redis.ask("HGET", _BODIES, ticket)
        if packed is None:
            return None
        try:
            return (
                zlib.decompress(packed) if packed[:1] == _ZLIB_HEADER else zstd.decompress(packed)
            )
        except (zlib.error, zstd.ZstdError):
            return None

    async def has_other_bodies(self) -> bool:
        oldest = await self._redis.ask("LINDEX", _ORDER, 0)
        return oldest is not None and not oldest.startswith(self.spool_tag.encode())

    async def discard_other_bodies(self) -> None:
        while await self._redis.ask("EVAL", _DISCARD, 3, *_SPOOL_KEYS, self.spool_tag, BATCH):
            pass

    async def flush(self) -> None:
        """A server that was restarted may have lost our mark, and its free memory changes."""
        await self._redis.ask("SET", _FORMAT_KEY, FORMAT, "NX")
        if self._info:
            self._info = _fields_of(await self._redis.ask("INFO", "memory"))
            self._fit_spool(await self._redis.ask("GET", _SIZE))

    def close(self) -> None:
        self._redis.close()


def _fields_of(info: bytes) -> dict[str, str]:
    r"""
    >>> _fields_of(b"# Memory\r\nused_memory:1024\r\nmaxmemory:0\r\n")
    {'used_memory': '1024', 'maxmemory': '0'}
    """
    return dict(re.findall(r"(?m)^(\w+):(\S*)", info.decode("latin-1")))
