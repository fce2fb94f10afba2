"""Settling the records that a finished run missed. Time and a brake decide what is gone."""

import asyncio
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass

from msgspec import structs

from canonbot.core.items.changes import changed_fields
from canonbot.core.urls import site_of, url_key
from canonbot.dedupe.copies import name_of_key
from canonbot.extras.history.book import Book
from canonbot.extras.history.links import Links
from canonbot.extras.history.misses import Absence, Inquiry, Miss, pages_of
from canonbot.matching.investigator import Investigator
from canonbot.matching.ports import Fetcher
from canonbot.reports.text import plural
from canonbot.stores.records import GONE, Doubt, Record, Standing

_FEW = 9
"""So many misses never set the brake."""
_ASKED_AT_ONCE = 8
_MOVES = (Absence.KEY_MOVED, Absence.MOVED)
_UNASKED = Miss(Absence.FAILED, "Its page was not asked.")
_ARGUMENTS = "If an argument chooses what is crawled, give each value its own CANONBOT_STATE."
_UNREAD = (
    "No page of {site} could be read, so {held:,} of its {records} are held as they were. "
    f"Look for an outage, a challenge or a login, and crawl again. {_ARGUMENTS} "
    "If the spider has left that site for good, crawl with -s CANONBOT_GONE_LIMIT=1."
)
_BRAKED = (
    "{held:,} of the {records} of {site} were not found. That is too many for one run, so they "
    "are held, and not reported gone; doubts.jsonl says why of each. "
    f"Check the site and the spider. {_ARGUMENTS} "
    "If they are truly gone, crawl with -s CANONBOT_GONE_LIMIT=1."
)
_FAILING = (
    "{held:,} of the {records} of {site} are held, as their pages have failed in several runs in "
    "a row; doubts.jsonl says how. They are settled once those answer."
)


@dataclass(eq=False)
class Deleter:
    _book: Book
    _investigator: Investigator
    _fetchers: Mapping[str, Fetcher]
    _requested_sites: Container[str]
    _is_running: Callable[[], bool]

    def __post_init__(self) -> None:
        self._state = self._book.state
        self._totals: Counter[str] = Counter()
        self._missed: dict[str, list[str]] = defaultdict(list)
        """The ids of the records, by site."""
        self._pages: set[str] = set()

    async def settle(self) -> None:
        self._book.forget_recent()
        await self._state.doubts.clear()
        await self._state.warnings.clear()
        unseen = {None, *await self._state.outdated.everything()}
        async for batch in self._state.records.batches():
            marks = await self._state.seen.get_many(list(dict(batch)))
            for (record_id, record), mark in zip(batch, marks, strict=True):
                self._sort(record_id, record, is_seen=mark not in unseen)
        if not self._missed:
            return
        links = Links(self._state, self._pages)
        await links.find()
        inquiry = Inquiry(self._book, self._investigator, links, self._fetchers)
        for site, ids in self._missed.items():
            await self._settle_site(site, await self._ask_about(ids, inquiry))

    def _sort(self, record_id: str, record: Record, is_seen: bool) -> None:
        site = site_of(url_key(record.page))
        has_a_row = record.is_present and bool(record.latest.items)
        if is_seen:
            self._totals[site] += has_a_row
        elif has_a_row or record.unsure_by:
            self._totals[site] += 1
            self._missed[site].append(record_id)
            self._pages.update(pages_of(record))

    async def _ask_about(self, ids: list[str], inquiry: Inquiry) -> dict[str, Miss]:
        """A few at a time. If any raises, so does this, once all have ended."""
        misses = dict.fromkeys(ids, _UNASKED)
        waiting = iter(ids)

        async def ask_in_turn() -> None:
            for record_id in waiting:
                misses[record_id] = await inquiry.miss_of(
                    record_id, await self._book.get(record_id)
                )

        tasks = [asyncio.create_task(ask_in_turn()) for _ in range(_ASKED_AT_ONCE)]
        await asyncio.wait(tasks)
        await asyncio.gather(*tasks)
        return misses

    async def _settle_site(self, site: str, misses: dict[str, Miss]) -> None:
        config, was_read = self._book.config, bool(await self._state.read_sites.get(site))
        was_read |= config.gone_limit == 1 and site not in self._requested_sites
        missed = sum(miss.kind not in (Absence.UNFOLLOWED, *_MOVES) for miss in misses.values())
        is_braked = missed > max(_FEW, config.gone_limit * self._totals[site])
        if not was_read:
            self._book.unread_sites.add(site)
        held = lasting = 0
        for record_id, miss in misses.items():
            if not self._is_running():  # the pipelines are about to close
                return
            if not (was_read or miss.now_at):
                miss = Miss(Absence.FAILED, "No page of its site could be read.")
            record = await self._book.get(record_id)
            counted = await self._counted(record_id, record, miss.kind)
            if counted.misses >= _misses_needed(miss.kind, config.gone_after, is_braked):
                await self._delete(record_id, record, miss)
                continue
            why = f"{miss.why} Misses in a row: {counted.misses}."
            doubt = Doubt(self._book.key_in_rows(record), record.url, why)
            await self._state.doubts.put(record_id, doubt)
            held += miss.kind is not Absence.UNFOLLOWED
            lasting += counted.doubts >= config.gone_after
        if held:
            await self._warn(site, was_read, held, lasting, is_braked)

    async def _counted(self, record_id: str, record: Record, kind: Absence) -> Record:
        """Once for a run, however many workers settle it. A dry run stores nothing."""
        if record.counted_in == self._state.id or kind is Absence.UNFOLLOWED:
            return record
        counted = structs.replace(record, counted_in=self._state.id)
        if kind is Absence.FAILED:
            counted.doubts += 1
        else:
            counted.doubts, counted.misses = 0, record.misses + 1
        if self._book.config.drop:
            await self._book.put(record_id, counted)
        return counted

    async def _delete(self, record_id: str, record: Record, miss: Miss) -> None:
        book, left = self._book, Record(record.key, record.url, record.page)
        await book.mark_unsure(record_id, record)
        await self._state.seen.put(record_id, GONE)  # so that no other worker settles it
        if miss.kind is Absence.KEY_MOVED:  # its row stays, for the other site's record
            await book.add(record_id, left)
            return
        await book.add(record_id, structs.replace(left, standing=Standing.GONE))
        row = book.row(GONE, record, changed_fields(record.latest.values, ""))
        await book.list_change(record_id, structs.replace(row, why=miss.why, now_at=miss.now_at))
        if record.key:
            await self._send_again_from_other_sites(record.key)

    async def _send_again_from_other_sites(self, key: str) -> None:
        """A table that is keyed by the key alone has lost their row too."""
        names = [name_of_key(json.loads(key), site, cross_site=False) for site in self._totals]
        if set(await self._state.seen.get_many(names)) - {None, GONE}:
            self._book.overwritten.add(key)
            await self._state.warnings.put(
                "shared keys",
                f"A key that has gone from one site, such as {key}, is still given by "
                "another. That record is sent again in the next run, in case its row was deleted.",
            )

    async def _warn(
        self, site: str, was_read: bool, held: int, lasting: int, is_braked: bool
    ) -> None:
        records, warn = plural(self._totals[site], "record"), self._state.warnings.put
        if is_braked:
            self._book.workers.count("warnings/many_missing", held)
        if not was_read:
            await warn(site, _UNREAD.format(site=site, held=held, records=records))
        elif is_braked:
            await warn(site, _BRAKED.format(site=site, held=held, records=records))
        elif lasting:
            await warn(site, _FAILING.format(site=site, held=lasting, records=records))


def _misses_needed(kind: Absence, gone_after: int, is_braked: bool) -> float:
    """How many a record must have in a row to be gone. With 0, it goes at once."""
    if kind in _MOVES:
        return 0
    if is_braked:
        return gone_after if kind is Absence.REMOVED else math.inf
    return {Absence.REMOVED: 0, Absence.CUT: 0, Absence.ABSENT: gone_after}.get(kind, math.inf)
