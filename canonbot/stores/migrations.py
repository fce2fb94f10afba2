"""Bringing a state up to the current format.

A step takes a store from one format to the next. The new number is written only after the step has
been saved, so a step must be safe to run twice.
"""

from collections.abc import Awaitable, Callable

from canonbot.stores.base import FORMAT, Store

_TABLE = "migrated"


async def _to_format_2(store: Store) -> None:
    """New fields have defaults. The mark says that old callback keys may exist."""
    await store.put(_TABLE, {"1": b"1"})


_STEPS: dict[int, Callable[[Store], Awaitable[None]]] = {1: _to_format_2}


async def migrate(store: Store) -> None:
    for version in range(store.format, FORMAT):
        await _STEPS[version](store)
        await store.flush()
        await store.set_format(version + 1)


async def began_in_format_1(store: Store) -> bool:
    return await store.get(_TABLE, "1") is not None
