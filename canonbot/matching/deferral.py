"""Putting off the reading of a page until another could be its duplicate.

An unread page is listed under the keys of its headings, and its body waits in the spool. It is read
when a later page shares a key or declares it, and at the latest before its body leaves the spool.
This serves only a run with one worker and a state in SQLite, so nothing here has to wait.
"""

from collections import deque
from collections.abc import AsyncIterator

from canonbot.matching.candidates import free_keys
from canonbot.stores.state import Table

# The spool drops its oldest eighth when it is full.
_SAFE_SHARE = 0.75
_LARGEST_SHARE = 1 / 16
_RECENT_PAGES = 32


class Deferral:
    def __init__(self, table: Table[str], spool_cap: int) -> None:
        self._table = table
        self._room = spool_cap * _SAFE_SHARE
        self._largest = spool_cap * _LARGEST_SHARE
        self._shared_lately = 0.0
        self._noted: deque[str] = deque(maxlen=_RECENT_PAGES)
        self._oldest = self._entries()
        self._owed = 0.0

    @property
    def has_room(self) -> bool:
        return self._room > 0

    def may_defer(self, size: int) -> bool:
        """A glance is wasted on a page that is then read, as most are on some sites."""
        return size < min(self._largest, self._room) and self._shared_lately < 0.5

    async def add(self, entry: str, keys: list[str], wanted: str) -> list[str | None]:
        """Put an entry under the keys that are free. Return those under ``wanted`` and each key.

        An entry is the id of a page, or empty for one that was read at once.
        """
        declarer, *holders = await self._table.get_many([wanted, *keys])
        await self._table.put_many(dict.fromkeys(free_keys(keys, holders), entry))
        return [declarer, *holders]

    def note_outcome(self, key: str, must_be_read: bool) -> None:
        """A target is matched again for each page that declares it, but counts once."""
        if key not in self._noted:
            self._shared_lately += (float(must_be_read) - self._shared_lately) / _RECENT_PAGES
        self._noted.append(key)

    def spooled(self, size: int) -> None:
        self._room -= size
        self._owed = min(self._owed, 0.0) + size if self._room < 0 else 0.0

    async def next_due(self) -> str | None:
        """Once the spool is nearly full, the unread pages leave it as fast as new bodies come."""
        if self._owed <= 0:
            return None
        return await anext(self._oldest, None)

    def was_read(self, size: int) -> None:
        """Call this for a page that was due, and not for one that had a candidate."""
        self._owed -= size

    async def _entries(self) -> AsyncIterator[str]:
        async for _, entry in self._table.items():
            if entry:
                yield entry
