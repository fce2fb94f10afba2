"""All that is known of formats 1 and 2, which released versions wrote.

``deliveries`` imports their tables into the ledger. A digest cannot be converted, so ``keys`` and
``fingerprints`` work one out for a new value in the old way. Outside this folder, only comparisons
with such digests know of them: see ``Version.old_keys``, ``ItemDigests.has_marks`` and
``Content.format``. ``feeds/resolve`` reads their result files.
"""

import os
from pathlib import Path

from canonbot.stores.base import FORMAT, Store
from canonbot.stores.state import State, runs_in

MARKS = "migrated"


async def migrate(store: Store) -> None:
    if store.format < FORMAT:
        marks = [
            str(store.format),
            *(r.spider for r in (await runs_in(store).everything()).values()),
        ]
        await store.put(MARKS, {mark_of(name): b"1" for name in marks})
        await store.flush()
        await store.set_format(FORMAT)


def mark_of(name: str) -> str:
    return name if name in ("1", "2") else f"awaits {name}"


async def oldest_format(store: Store) -> int:
    found = await store.get_many(MARKS, ["1", "2"])
    return next((number for number, mark in enumerate(found, start=1) if mark), FORMAT)


async def awaits_import(store: Store) -> bool:
    """Whether another spider has yet to run, and so still needs its old bodies."""
    return any([key.startswith("awaits ") async for rows in store.scan(MARKS) for key, _ in rows])


async def forget_old_tables(state: State) -> None:
    for name in ("receipts", "carried", "sightings", "content_ids"):
        await state.store.clear(f"{name}_{state.id}")


def state_of_job(jobdir: Path) -> Path:
    """Scrapy does not expand ``~`` in JOBDIR. A job begun by 0.1.0 has its state under the home."""
    path = jobdir / "canonbot.sqlite3"
    at_home = os.path.expanduser(path)
    if os.path.exists(jobdir / "canonbot.run") and not os.path.exists(path):
        return Path(at_home if os.path.exists(at_home) else path).absolute()
    return path.absolute()
