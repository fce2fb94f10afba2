"""The stored records, and what a run does to them.

While a run lasts, a record is only marked unsure. What the run found waits in ``State.given``, and
replaces the record at ``commit``.

``State.aliases`` leads from a page's URL or content to the address under which the user has it,
from an item's likeness to its URL, and from a version's likeness to its record.
"""

import json
import time
from collections.abc import Awaitable, Callable, Collection, Container
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache
from msgspec import structs

from canonbot.config import Config
from canonbot.core.digests import digest, short_digest
from canonbot.core.pages import Page
from canonbot.dedupe.copies import name_of_key
from canonbot.dedupe.sources import Entry
from canonbot.stores.records import (
    CHANGED,
    GONE,
    ChangeRow,
    Given,
    Record,
    Version,
    VisitedPage,
)
from canonbot.stores.state import State, aliases_of
from canonbot.stores.workers import WorkerRegistry

_NO_RECORD = Record("", "", "")
UNSEEN_PAGE = VisitedPage(("no page has this heading",))
_ANY_PAGE = VisitedPage(())


@dataclass(eq=False)
class Book:
    state: State
    workers: WorkerRegistry
    config: Config
    _announce: Callable[[ChangeRow], Awaitable[None]]
    overwritten: set[str] = field(default_factory=set)
    """Keys and URLs whose row something else may have changed. They are to become unsure."""
    unread_sites: set[str] = field(default_factory=set)
    """What their pages showed in this run must not be taken for those pages in the next."""

    def __post_init__(self) -> None:
        # One key may stand on thousands of pages, each with a version.
        self._recent: LRUCache[str, Record] = LRUCache(64)
        self._first_run = self.state.id

    async def open(self) -> None:
        self._first_run = await self.note("first run", self.state.id)
        self.state.run.lists_changes = self.has_past or await self.workers.follows_a_clean_run()

    @property
    def has_past(self) -> bool:
        """An earlier run has used these records."""
        return self._first_run != self.state.id

    async def note(self, name: str, default: str) -> str:
        return await self.state.aliases.get_or(self.state.scope + name, default)

    def id_of(self, entry: Entry, url: str) -> str:
        if entry.key is None:
            return digest(url)
        return name_of_key(entry.key, entry.source.page.site, self.config.cross_site)

    async def get(self, record_id: str, default: Record = _NO_RECORD) -> Record:
        record = self._recent.get(record_id) or await self.state.records.get(record_id)
        if record is None:
            return default
        self._recent[record_id] = record
        return record

    async def page_before(self, key: str) -> VisitedPage:
        """As the last run that read it found it. In a first run, no page counts as changed."""
        if not self.has_past:
            return _ANY_PAGE
        return await self.state.past_pages.get_or(key, UNSEEN_PAGE)

    def is_unsure(self, record: Record) -> bool:
        """Whether the user may have other items than the stored ones, but for this worker's.

        If one run gave only some of a key's versions, the row may be left with another.
        """
        runs = {version.run for version in record.versions} - {self.state.id}
        return len(runs) > 1 or record.unsure_by not in ("", self.workers.me.id)

    async def mark_unsure(self, record_id: str, record: Record) -> None:
        """This is on disk before the change is sent."""
        if not record.unsure_by:
            await self.put(record_id, structs.replace(record, unsure_by=self.workers.me.id), True)

    async def put(self, record_id: str, record: Record, at_once: bool = False) -> None:
        await self.state.records.put(record_id, record, at_once)
        self._recent[record_id] = record

    def forget_recent(self) -> None:
        """Another worker may have written them."""
        self._recent.clear()

    async def add(
        self, record_id: str, record: Record, matches: list[str] | None = None, stand_in: str = ""
    ) -> None:
        name = " ".join([record_id, *_by_id(record)])
        given = Given(record_id, self.workers.me.id, record, matches, stand_in)
        await self.state.given.put(name, given)

    def key_in_rows(self, record: Record) -> str:
        """Where the user has set a key, every row has its fields."""
        return record.key or key_text(dict.fromkeys(self.config.item_key))

    def row(self, change: str, record: Record, fields: str) -> ChangeRow:
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        key = self.key_in_rows(record)
        return ChangeRow(change, key, record.url, fields, self.state.run.name, at)

    async def is_news(self, page: Page) -> bool:
        """In the first run with a new key, only what stands on a new page is."""
        if self.has_past == self.state.run.lists_changes:
            return self.has_past
        without_a_key = short_digest(self.state.run.spider)
        return not await self.state.aliases.get(without_a_key + digest(page.key))

    async def list_change(self, record_id: str, row: ChangeRow) -> None:
        """A record has one row; or one for each way in which its pages have changed it."""
        name = record_id + digest(row.fields) if row.change == CHANGED else record_id
        if earlier := await self.state.changes.get(name):
            if earlier.change != GONE:
                return
            self.workers.take_back(f"changes/{GONE}")  # a later worker has found it after all
        await self.state.changes.put(name, row)
        self.workers.count(f"changes/{row.change}")
        if self.config.drop:
            await self._announce(row)

    async def commit(self, id_fields: str) -> None:
        state = self.state
        outdated = await state.outdated.everything()
        async for batch in state.given.batches():
            await self._commit_records(dict(batch).values(), outdated)
        async for pages in state.visited.batches():
            await self._commit_pages(pages)
        if self.overwritten:
            await self._doubt_the_overwritten()
        await state.aliases.put(f"{state.scope}id fields", id_fields)
        await state.aliases.put(f"{state.scope}first run", self._first_run)

    async def _commit_records(self, batch: Collection[Given], outdated: Container[str]) -> None:
        stored = await self.state.records.get_many([given.record_id for given in batch])
        records: dict[str, Record] = {}
        aliases: dict[str, str] = {}
        for given, before in zip(batch, stored, strict=True):
            if given.worker != self.workers.me.id or given.stand_in in outdated:
                continue
            record_id, record = given.record_id, given.record
            if record.is_present:
                aliases |= dict.fromkeys(likenesses_of_items(record), record.url)
                aliases |= dict.fromkeys(likenesses_of(record), record_id)
                self._keep_other_versions(given, records.get(record_id, before) or _NO_RECORD)
            records[record_id] = record
        await self.state.records.put_many(records)
        await self.state.aliases.put_many(aliases)

    def _keep_other_versions(self, given: Given, stored: Record) -> None:
        """A change replaces all that earlier runs stored. Anything else replaces its equals."""
        record, others = given.record, _by_id(stored)
        replaced = given.matches
        if replaced is None:
            replaced = [version.id for version in stored.versions if version.run != self.state.id]
        else:
            record.unsure_by = stored.unsure_by
        for version_id in replaced:
            others.pop(version_id, None)
        record.versions = list((others | _by_id(record)).values())

    async def _commit_pages(self, batch: list[tuple[str, VisitedPage]]) -> None:
        """A page's own aliases are made now, since it may have been parsed after its visit."""
        state, ids = self.state, []
        past: dict[str, VisitedPage] = {}
        aliases: dict[str, str] = {}
        for key, visited in batch:
            if visited.site not in self.unread_sites:
                past[key] = visited.brief()
                aliases |= dict.fromkeys(visited.aliases, visited.address)
                ids.append(visited.page_id)
        for page in filter(None, await state.pages.get_many(ids)):
            aliases |= dict.fromkeys(aliases_of(state.scope, page), past[page.key].address)
        await state.aliases.put_many(aliases)
        await state.past_pages.put_many(past)

    async def _doubt_the_overwritten(self) -> None:
        async for record_id, record in self.state.records.items():
            if record.is_present and row_name(record) in self.overwritten:
                await self.mark_unsure(record_id, record)


def key_text(key: dict[str, Any] | None) -> str:
    return json.dumps(key) if key else ""


def row_name(record: Record) -> str:
    """What the user's table is keyed by."""
    return record.key or record.url


def likenesses_of(record: Record) -> set[str]:
    return {version.likeness for version in record.versions} - {""}


def likenesses_of_items(record: Record) -> set[str]:
    """Of those that the user has under this record."""
    versions = record.versions
    return {i.likeness for one in versions for i in one.items if not i.is_withheld} - {""}


def _by_id(record: Record) -> dict[str, Version]:
    return {version.id: version for version in record.versions}
