"""Bringing a state up to the current format.

A step takes a store from one format to the next. The new number is written only after the step has
been saved, so a step must be safe to run twice.
"""

from collections.abc import Awaitable, Callable

from canonbot.core.content.elements import LINK, MEDIA, TEXT
from canonbot.core.noise.rules import ANYTHING, NoiseRule
from canonbot.stores.base import FORMAT, Store
from canonbot.stores.state import State, runs_in

_TABLE = "migrated"


async def _to_format_2(store: Store) -> None:
    """New fields have defaults. The mark says that old callback keys may exist."""
    await store.put(_TABLE, {"1": b"1"})
    runs = await runs_in(store).everything()
    for run in {run.reading_signature: run for run in runs.values()}.values():
        noise = State(store, run).noise
        sites = await noise.everything()
        await noise.put_many({site: _narrow_only(rules) for site, rules in sites.items()})


def _narrow_only(rules: list[NoiseRule]) -> list[NoiseRule]:
    """Format 1 masked all of a URL whose signature changed. Such rules are measured afresh.

    Where the text beside a URL rotates too, it is a card, and the rule stays.
    """
    cards = {rule.within for rule in rules if rule.form == ANYTHING and rule.kind == TEXT} - {""}
    return [
        rule
        for rule in rules
        if rule.form != ANYTHING or rule.kind not in (LINK, MEDIA) or rule.within in cards
    ]


_STEPS: dict[int, Callable[[Store], Awaitable[None]]] = {1: _to_format_2}


async def migrate(store: Store) -> None:
    for version in range(store.format, FORMAT):
        await _STEPS[version](store)
        await store.flush()
        await store.set_format(version + 1)


async def began_in_format_1(store: Store) -> bool:
    return await store.get(_TABLE, "1") is not None
