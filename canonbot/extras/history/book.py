"""The stored records, and what a run does to them.

While a run lasts, a record is only marked unsure. What the run found waits in ``State.given``, and
replaces the record at ``commit``.

``State.aliases`` leads from a page's URL or content to the address under which the user has it,
from an item's likeness to its URL, and from a version's likeness to its record.
"""

import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from cachetools import LRUCache
from msgspec import structs

from canonbot.config import Config
from canonbot.core.digests import digest, short_digest
from canonbot.core.pages import Page
from canonbot.dedupe.copies import name_of_key
from canonbot.dedupe.sources import Entry
from canonbot.stores.records import CHANGED, GONE, ChangeRow, Given, Record, Standing
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry


@dataclass(eq=False)
class Book:
    state: State
    workers: WorkerRegistry
    config: Config
    _announce: Callable[[ChangeRow], Awaitable[None]]
    has_past: bool = False
    """An earlier run has used these records."""
    overwritten: set[str] = field(default_factory=set)
    """Keys and URLs whose row something else may have changed. They are to become unsure."""
    unread_sites: set[str] = field(default_factory=set)
    """What their pages showed in this run must not be taken for those pages in the next."""

    def __post_init__(self) -> None:
        # One key may stand on thousands of pages, each with a version.
        self._recent: LRUCache[str, Record] = LRUCache(64)

    async def open(self) -> None:
        self.has_past = await self.note("first run") not in (None, self.state.id)
        self.state.run.lists_changes = self.has_past or await self.workers.follows_a_clean_run()

    async def note(self, name: str) -> str | None:
        return await self.state.aliases.get(self.state.scope + name)

    def id_of(self, entry: Entry, url: str) -> str:
        if entry.key is None:
            return digest(url)
        return name_of_key(entry.key, entry.source.page.site, self.config.cross_site)

    async def get(self, record_id: str) -> Record | None:
        record = self._recent.get(record_id) or await self.state.records.get(record_id)
        if record is not None:
            self._recent[record_id] = record
        return record

    def is_unsure(self, record: Record) -> bool:
        """Whether the user may have other items than the stored ones, but for this worker's."""
        return record.unsure_by not in ("", self.workers.me.id)

    async def mark_unsure(self, record_id: str, record: Record) -> None:
        """This is on disk before the change is sent."""
        if not record.unsure_by:
            marked = structs.replace(record, unsure_by=self.workers.me.id)
            await self.state.records.put(record_id, marked, at_once=True)
            self._recent[record_id] = marked

    async def doubt_unless_sent(self, record_id: str) -> None:
        record = await self.get(record_id)
        if record is not None and self.config.drop:
            await self.mark_unsure(record_id, record)

    async def add(
        self, record_id: str, record: Record, matches: list[str] | None = None, stand_in: str = ""
    ) -> None:
        name = " ".join([record_id, *(version.id for version in record.versions)])
        given = Given(record_id, self.workers.me.id, record, matches, stand_in)
        await self.state.given.put(name, given)

    def key_in_rows(self, record: Record) -> str:
        """Where the user has set a key, every row has its fields."""
        names = self.config.item_key
        return record.key or (json.dumps(dict.fromkeys(names)) if names else "")

    def row(self, change: str, record: Record, fields: str) -> ChangeRow:
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        key = self.key_in_rows(record)
        return ChangeRow(change, key, record.url, fields, self.state.run.name, at)

    async def is_news(self, page: Page) -> bool:
        """In the first run with a new key, only what stands on a new page is."""
        if self.has_past or not self.state.run.lists_changes:
            return self.has_past
        return not await self.state.aliases.get(
            short_digest(self.state.run.spider) + digest(page.key)
        )

    async def list_change(self, record_id: str, row: ChangeRow) -> None:
        """A record has one row; or one for each way in which its pages have changed it."""
        name = record_id + digest(row.fields) if row.change == CHANGED else record_id
        earlier = await self.state.changes.get(name)
        if earlier is not None and earlier.change != GONE:
            return
        if earlier is not None:  # a later worker of this run has found it after all
            self.workers.take_back(f"changes/{GONE}")
        await self.state.changes.put(name, row)
        self.workers.count(f"changes/{row.change}")
        if self.config.drop:
            await self._announce(row)

    async def commit(self, notes: dict[str, str]) -> None:
        state = self.state
        outdated = await state.outdated.everything()
        async for batch in state.given.batches():
            own = (given for _, given in batch if given.worker == self.workers.me.id)
            await self._commit_records([one for one in own if one.stand_in not in outdated])
        async for pages in state.visited.batches():
            read = {key: page for key, page in pages if page.site not in self.unread_sites}
            aliases = {name: page.address for page in read.values() for name in page.aliases}
            await state.aliases.put_many(aliases)
            await state.past_pages.put_many({key: page.brief() for key, page in read.items()})
        if self.overwritten:
            await self._doubt_the_overwritten()
        notes["first run"] = await self.note("first run") or state.id
        await state.aliases.put_many({state.scope + name: text for name, text in notes.items()})

    async def _commit_records(self, given: list[Given]) -> None:
        ids = [one.record_id for one in given]
        records: dict[str, Record] = {}
        aliases: dict[str, str] = {}
        for one, stored in zip(given, await self.state.records.get_many(ids), strict=True):
            record = one.record
            if record.standing is Standing.PRESENT:
                aliases |= _aliases_to(one)
                _keep_other_versions(one, records.get(one.record_id, stored), self.state.id)
            records[one.record_id] = record
        await self.state.records.put_many(records)
        await self.state.aliases.put_many(aliases)

    async def _doubt_the_overwritten(self) -> None:
        async for batch in self.state.records.batches():
            for record_id, record in batch:
                is_present = record.standing is Standing.PRESENT
                if is_present and (record.key or record.url) in self.overwritten:
                    await self.mark_unsure(record_id, record)


def _aliases_to(given: Given) -> dict[str, str]:
    record, (version,) = given.record, given.record.versions
    aliases = {item.likeness: record.url for item in version.items if not item.is_withheld}
    aliases[version.likeness] = given.record_id
    aliases.pop("", None)
    return aliases


def _keep_other_versions(given: Given, stored: Record | None, run: str) -> None:
    """A change replaces all that earlier runs stored. An unchanged version replaces its equals."""
    if stored is None or stored.standing is not Standing.PRESENT:
        return
    record, (version,) = given.record, given.record.versions
    if given.matches is not None:
        record.unsure_by = stored.unsure_by
    for other in stored.versions:
        is_replaced = other.run != run and (given.matches is None or other.id in given.matches)
        if not is_replaced and other.id != version.id:
            record.versions.append(other)
