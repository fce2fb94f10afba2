"""Bringing a state of format 1, 2 or 3 to today's. No other folder knows those formats.

``format2`` rewrites what formats 1 and 2 stored as format 3 did, and ``format3`` makes records of
that. The old tables go only once the new format is set, so one that is cut short runs again.
"""

from collections import defaultdict

from canonbot.config import Config
from canonbot.migration import format2, format3
from canonbot.stores.base import FORMAT
from canonbot.stores.state import State
from canonbot.stores.workers import NOBODY, new_name

_OLD_TABLES = (
    "subjects",
    "delivered",
    format2.MARKS,
    "records_{scope}",
    "addresses_{scope}",
    "withheld_{scope}",
    "past_outcomes_{scope}",
    "linked_{scope}",
    "holders_{run}",
    "equal_items_{run}",
    "outcomes_{run}",
    "receipts_{run}",
    "carried_{run}",
    "sightings_{run}",
    "content_ids_{run}",
)


async def migrate(own: State, config: Config) -> None:
    """The address that old items bore depends on ``CANONBOT_URL_FIELD``, which was not stored."""
    store = own.store
    async with store.claims("", new_name()).holding("migration"):
        workers = defaultdict(lambda: NOBODY, await own.workers.everything())
        for state in await own.latest_of_each_scope():
            await format2.import_deliveries(state, workers, bool(config.url_field))
            await format3.convert_pages(state)
        await format3.convert_subjects(own, workers, config.url_field)
        await store.flush()
        await store.set_format(FORMAT)
        for state in await own.of_each_run():
            for table in _OLD_TABLES:
                await store.clear(table.format(scope=state.scope, run=state.id))
