"""Opening a store for one test."""

import asyncio
from contextlib import closing

from canonbot.stores import open_store


def with_store(state, test, **options):
    with closing(open_store(state, **options)) as store:
        return asyncio.run(test(store))


def used_file(path):
    async def fill(store):
        await store.put("t", {str(number): b"x" * 500 for number in range(500)})
        await store.flush()

    with_store(str(path), fill)
