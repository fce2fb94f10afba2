"""The interface of a store. Every method raises StoreError when the store cannot do it."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Protocol

from canonbot.errors import StoreError
from canonbot.stores.claims import Claims

FORMAT = 4
"""Covers tables, values, URL keys and fingerprints. Only a new last field needs no migration."""

LEASE = 15.0
"""Seconds that a claim lasts if its owner does not renew it."""

RUNS_KEPT = 3
"""Pages and groups are kept for this many ended runs of a spider. What was learned stays."""

BATCH = 500


class Store(Protocol):
    """Named tables of bytes, claims, and a spool of bodies that forgets its oldest."""

    location: str
    """Safe to show: it holds no password."""
    shared: bool
    """Whether other workers may be using it at the same time."""

    spool_cap: int
    spool_tag: str
    """Marks the bodies that are spooled from now on."""
    format: int
    """As it was stored; ``migration.migrate`` brings it up to ``FORMAT``."""

    async def set_format(self, version: int) -> None: ...

    async def get(self, table: str, key: str) -> bytes | None: ...

    async def get_many(self, table: str, keys: Sequence[str]) -> list[bytes | None]: ...

    async def put(self, table: str, entries: Mapping[str, bytes], at_once: bool = False) -> None:
        """One entry or more. With ``at_once``, they outlast this process without a ``flush``."""
        ...

    async def delete(self, table: str, key: str) -> bool:
        """Return whether it was there. Of several callers, only one is told so."""
        ...

    def scan(self, table: str) -> AsyncIterator[list[tuple[str, bytes]]]:
        """Every entry once, in batches."""
        ...

    async def clear(self, table: str) -> None: ...

    def claims(self, run: str, owner: str) -> Claims:
        """One worker's. They are respected by the other workers of that run."""
        ...

    async def spool(self, data: bytes) -> str:
        """Keep a body for a while, and return a ticket for it."""
        ...

    async def unspool(self, ticket: str) -> bytes | None: ...

    async def has_other_bodies(self) -> bool:
        """Whether the spool holds bodies that were written under another ``spool_tag``."""
        ...

    async def discard_other_bodies(self) -> None: ...

    async def flush(self) -> None:
        """Make what was written survive the end of this process."""
        ...

    def try_again(self) -> None:
        """After a failure, a server is left alone until this is called."""
        ...

    def close(self) -> None: ...


def check_format(version: int, refusal: Callable[[str], StoreError]) -> None:
    if version > FORMAT:
        raise refusal(
            f"has format {version}, and this canonbot reads format {FORMAT}: upgrade canonbot"
        )
    if version < 1:
        raise refusal("is not canonbot's")
