"""Bringing a state of format 1, 2 or 3 to today's. No other folder knows those formats.

``format2`` rewrites what formats 1 and 2 stored as format 3 did, and ``format3`` makes records of
that. The old tables go only once the new format is set, so one that is cut short runs again.
"""

from canonbot.config import Config
from canonbot.migration import format2, format3
from canonbot.stores.base import FORMAT
from canonbot.stores.claims import Claims
from canonbot.stores.state import State
from canonbot.stores.workers import new_name

_OF_THE_STATE = ("subjects", "delivered", format2.MARKS)
_OF_A_SPIDER = ("records", "addresses", "withheld", "past_outcomes", "linked")
_OF_A_RUN = (
    "holders",
    "equal_items",
    "outcomes",
    "receipts",
    "carried",
    "sightings",
    "content_ids",
)


async def migrate(own: State, config: Config) -> None:
    """The address that old items bore depends on ``CANONBOT_URL_FIELD``, which was not stored."""
    store = own.store
    async with Claims(store, "", new_name()).holding("migration"):
        runs = sorted((await own.runs.everything()).values(), key=lambda run: -run.started_at)
        states = [State(store, run) for run in runs]
        latest = {state.scope: state for state in reversed(states)}
        for state in latest.values():
            await format2.import_deliveries(state, bool(config.url_field))
        await format3.convert(own, states, config.url_field)
        await store.flush()
        await store.set_format(FORMAT)
        tables = [f"{name}_{scope}" for name in _OF_A_SPIDER for scope in latest]
        tables += (f"{name}_{state.id}" for name in _OF_A_RUN for state in states)
        for table in (*_OF_THE_STATE, *tables):
            await store.clear(table)
