"""Where observations are kept: one small interface, with SQLite and Redis behind it.

- A state that is newer, foreign, damaged or in use is refused, and left as it was.
- A crash loses at most the last second, which can repeat a content but cannot lose one.
- Every record is MessagePack, checked as it is read. ``state`` lists the tables.

``redis`` and ``batching`` are imported only for a Redis URL, and ``housekeeping`` only when the
spool holds bodies of an earlier run.
"""

import os
import re
from pathlib import Path

from canonbot.errors import SettingError
from canonbot.stores.base import Store
from canonbot.stores.sqlite import SqliteStore

__all__ = ["Store", "is_redis", "open_store"]

# localhost:6379, 10.0.0.5:6379/0, :password@[::1]:6379
_ADDRESS = re.compile(r"([^/\\]*@)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}(/\d*)?")


def is_redis(location: str) -> bool:
    return location.startswith(("redis://", "rediss://", "unix://"))


def open_store(location: str, spool_mb: int | None = None) -> Store:
    """Open an SQLite file or a ``redis://`` URL, or raise an error that says why not."""
    if not is_redis(location):
        if "://" in location:
            scheme = location.partition("://")[0]
            raise SettingError(f"CANONBOT_STATE takes a path or a redis:// URL, not {scheme}://")
        if _ADDRESS.fullmatch(location) and not os.path.isfile(location):
            raise SettingError(
                "CANONBOT_STATE looks like host:port. Put redis:// before it for a Redis server, "
                "or ./ for a file of that name."
            )
        return SqliteStore(Path(location).expanduser().absolute(), spool_mb)
    try:
        from canonbot.stores.redis import RedisStore
    except ImportError:
        raise SettingError("State in Redis needs redis-py: install canonbot[redis].") from None
    return RedisStore(location, spool_mb)
