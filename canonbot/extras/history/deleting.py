"""Settling the records that a finished run missed. Time and a brake decide what is gone."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass

from msgspec import structs

from canonbot.core.items.changes import changed_fields
from canonbot.core.urls import site_of, url_key
from canonbot.dedupe.copies import name_of_key
from canonbot.extras.history.book import Book
from canonbot.extras.history.links import Links
from canonbot.extras.history.misses import Absence, Inquiry, Miss
from canonbot.matching.investigator import Investigator
from canonbot.matching.ports import Fetcher
from canonbot.reports.text import plural
from canonbot.stores.records import GONE, Doubt, Record, Standing

_MANY = 10
_ASKED_AT_ONCE = 8
_MOVES = (Absence.KEY_MOVED, Absence.MOVED)
_ARGUMENTS = "If an argument chooses what is crawled, give each value its own CANONBOT_STATE."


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
        await self._state.doubts.clear()
        await self._state.warnings.clear()
        async for batch in self._state.records.batches():
            marks = await self._state.seen.get_many([record_id for record_id, _ in batch])
            for (record_id, record), mark in zip(batch, marks, strict=True):
                await self._sort(record_id, record, mark)
        if not self._missed:
            return
        links = Links(self._state, self._pages)
        await links.find()
        inquiry = Inquiry(self._book, self._investigator, links, self._fetchers)

        for site, ids in self._missed.items():
            await self._settle_site(site, await self._ask_about(ids, inquiry))

    async def _ask_about(self, ids: list[str], inquiry: Inquiry) -> dict[str, Miss]:
        """A few at a time. If any raises, so does this, once all have ended."""
        misses: dict[str, Miss] = {}
        waiting = iter(ids)

        async def ask_in_turn() -> None:
            for record_id in waiting:
                misses[record_id] = await inquiry.miss_of(record_id, await self._record(record_id))

        tasks = [asyncio.create_task(ask_in_turn()) for _ in range(_ASKED_AT_ONCE)]
        await asyncio.wait(tasks)
        await asyncio.gather(*tasks)
        return {record_id: misses[record_id] for record_id in ids}

    async def _record(self, record_id: str) -> Record:
        record = await self._state.records.get(record_id)
        assert record is not None
        return record

    async def _sort(self, record_id: str, record: Record, mark: str | None) -> None:
        """``mark`` is None unless this run has seen the record."""
        is_present = record.standing is Standing.PRESENT
        if not (is_present or record.unsure_by) or any(not v.items for v in record.versions):
            return
        site = site_of(url_key(record.page))
        if mark is None:
            is_seen = is_present and any(v.run == self._state.id for v in record.versions)
        else:
            is_seen = not (mark and await self._state.outdated.get(mark))
        self._totals[site] += is_present or not is_seen
        if not is_seen:
            self._missed[site].append(record_id)
            self._pages.add(url_key(record.page))
        elif len(record.versions) > 1 and self._book.config.drop:
            await self._check_versions(record_id, record)

    async def _check_versions(self, record_id: str, record: Record) -> None:
        """If one of a key's values is no longer given, the user's row may be left with that."""
        names = [f"{record_id} {v.id}" for v in record.versions if v.run != self._state.id]
        if None in await self._state.seen.get_many(names):
            await self._book.mark_unsure(record_id, record)

    async def _settle_site(self, site: str, misses: dict[str, Miss]) -> None:
        config, was_read = self._book.config, bool(await self._state.read_sites.get(site))
        was_read |= config.gone_limit == 1 and site not in self._requested_sites
        missed = sum(miss.kind not in (Absence.UNFOLLOWED, *_MOVES) for miss in misses.values())
        is_braked = missed >= _MANY and missed > config.gone_limit * self._totals[site]
        if not was_read:
            self._book.unread_sites.add(site)
        held = lasting = 0
        for record_id, miss in misses.items():
            if not self._is_running():  # the pipelines are about to close
                return
            record = await self._record(record_id)
            if not (was_read or miss.now_at or miss.kind in _MOVES):
                miss = Miss(Absence.FAILED, "No page of its site could be read.")
            await self._count(record_id, record, miss.kind)
            if _is_gone(miss.kind, record.misses >= config.gone_after, is_braked):
                await self._delete(record_id, record, miss)
                continue
            doubt = Doubt(self._book.key_in_rows(record), record.url, miss.why)
            await self._state.doubts.put(record_id, doubt)
            held += miss.kind is not Absence.UNFOLLOWED
            lasting += record.doubts >= config.gone_after
        await self._warn(
            site, was_read, held if is_braked or not was_read else 0, lasting, is_braked
        )

    async def _count(self, record_id: str, record: Record, kind: Absence) -> None:
        """Once for a run, however many workers settle it. A dry run stores nothing."""
        if record.counted_in == self._state.id or kind is Absence.UNFOLLOWED:
            return
        record.counted_in = self._state.id
        record.doubts = record.doubts + 1 if kind is Absence.FAILED else 0
        record.misses += kind is not Absence.FAILED
        if self._book.config.drop:
            await self._state.records.put(record_id, record)

    async def _delete(self, record_id: str, record: Record, miss: Miss) -> None:
        book = self._book
        if book.config.drop:
            await book.mark_unsure(record_id, record)
        await self._state.seen.put(record_id, GONE)  # so that no other worker settles it
        standing = Standing.ABSENT if miss.kind is Absence.KEY_MOVED else Standing.GONE
        await book.add(record_id, Record(record.key, record.url, record.page, standing=standing))
        if standing is Standing.GONE:
            values = record.versions[0].values if record.versions else ""
            row = book.row(GONE, record, changed_fields(values, ""))
            await book.list_change(
                record_id, structs.replace(row, why=miss.why, now_at=miss.now_at)
            )
            await self._send_again_from_other_sites(record)

    async def _send_again_from_other_sites(self, gone: Record) -> None:
        """A table that is keyed by the key alone has lost their row too."""
        others = self._totals.keys() - {site_of(url_key(gone.page))} if gone.key else ()
        names = [name_of_key(json.loads(gone.key), site, cross_site=False) for site in others]
        if set(await self._state.seen.get_many(names)) - {None, GONE}:
            self._book.overwritten.add(gone.key)
            await self._state.warnings.put(
                "shared keys",
                f"A key that has gone from one site, such as {gone.key}, is still given by "
                "another. That record is sent again in the next run, in case its row was deleted.",
            )

    async def _warn(
        self, site: str, was_read: bool, held: int, lasting: int, is_braked: bool
    ) -> None:
        records, text = plural(self._totals[site], "record"), ""
        if is_braked and held:
            self._book.workers.count("warnings/many_missing", held)
            text = (
                f"{held:,} of the {records} of {site} were not found. That is too many for one "
                "run, so they are held, and not reported gone; doubts.jsonl says why of each. "
                f"Check the site and the spider. {_ARGUMENTS} "
                "If they are truly gone, crawl with -s CANONBOT_GONE_LIMIT=1."
            )
        elif lasting:
            text = (
                f"{lasting:,} of the {records} of {site} are held, as their pages have failed in "
                "several runs in a row; doubts.jsonl says how. They are settled once those answer."
            )
        if held and not was_read:
            text = (
                f"No page of {site} could be read, so {held:,} of its {records} are held as they "
                f"were. Look for an outage, a challenge or a login, and crawl again. {_ARGUMENTS} "
                "If the spider has left that site for good, crawl with -s CANONBOT_GONE_LIMIT=1."
            )
        if text:
            await self._state.warnings.put(site, text)


def _is_gone(kind: Absence, has_missed_enough: bool, is_braked: bool) -> bool:
    if kind in _MOVES:
        return True
    if is_braked:
        return kind is Absence.REMOVED and has_missed_enough
    return kind in (Absence.REMOVED, Absence.CUT) or (kind is Absence.ABSENT and has_missed_enough)
