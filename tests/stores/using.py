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


async def take_turns(claims_of_tasks):
    inside = []

    async def visit(claims):
        assert await claims.take("x")
        inside.append(1)
        await asyncio.sleep(0.002)
        assert inside.pop() and not inside
        await claims.release("x")

    await asyncio.gather(*map(visit, claims_of_tasks))
