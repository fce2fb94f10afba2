"""What became of a page's items, for the result files and for learning URL rules."""

import json
import logging

from canonbot.core.digests import digest
from canonbot.core.pages import Page
from canonbot.dedupe.comparing import OtherItems
from canonbot.dedupe.copies import Dedupe
from canonbot.dedupe.sources import EQUAL_ITEM, Entry, PagePair, Source
from canonbot.matching.repository import page_id
from canonbot.stores.records import Drop, Kept, PageDigests

logger = logging.getLogger(__name__)

_MAX_ITEMS_HELD = 1_000
_MAX_FIELDS_SHOWN = 8


class PageNotes:
    def __init__(self, dedupe: Dedupe, source: Source) -> None:
        self._dedupe = dedupe
        self._source = source
        self.callback = source.full_key.id
        self._entries: list[Entry] = []
        self._drop: Drop | None = None
        self._kept: Kept | None = None
        self._counted: set[str] = set()
        """A field or a piece of carried data counts once for a page."""

    @property
    def has_items(self) -> bool:
        return bool(self._entries)

    def add(self, entry: Entry) -> None:
        if len(self._entries) <= _MAX_ITEMS_HELD:
            self._entries.append(entry)
        dropped = entry.dropped
        if dropped is None:
            self._note_why_kept(entry)
            self._dedupe.samples.remember(entry.fields)
        elif dropped.delivered_by:
            self._drop = self._drop or Drop(0, dropped.delivered_by, dropped.is_earlier)
            self._drop.items += 1
            self._drop.equal += dropped.reason == EQUAL_ITEM

    def _note_why_kept(self, entry: Entry) -> None:
        """Only an item of a duplicate page needs a reason."""
        samples, copy = self._dedupe.samples, entry.copy
        if entry.key is not None:
            self._note_key(entry)
        elif copy is not None:
            kept = self._keep("fields", copy.page.url)
            kept.fields = list(dict.fromkeys(kept.fields + copy.differing))[:_MAX_FIELDS_SHOWN]
            samples.count_item(entry.fields, copy)
            for name in self._not_yet_counted(set(copy.differing)):
                samples.count_field(name, entry.fields, copy)
        elif entry.other_copy is not None:
            self._note_carried(*entry.other_copy)

    def _note_key(self, entry: Entry) -> None:
        source, workers = self._source, self._dedupe.workers
        if source.first_copy_url != source.page.url:
            self._keep("key", source.first_copy_url)
        if entry.copy is not None:
            logger.log(
                logging.DEBUG if "records/conflicts" in workers.me.counts else logging.INFO,
                "The record %s differs in %s between %r and %r, so both are kept. "
                "LOG_LEVEL=DEBUG logs every such record.",
                json.dumps(entry.key),
                entry.copy.differing,
                source.page.url,
                entry.copy.page.url,
            )
            workers.count("records/conflicts")

    def _note_carried(self, url: str, carried: dict[str, str]) -> None:
        names = set(dict(carried.items() ^ self._source.key.carried.items()))
        for name in self._not_yet_counted(names):
            self._dedupe.samples.count(f"kept_for/{name}")
        if names:  # otherwise only the callback differs
            self._keep("carried-data", url)

    def _not_yet_counted(self, names: set[str]) -> list[str]:
        new = sorted(names - self._counted)
        self._counted |= names
        return new

    def _keep(self, why: str, compared_with: str) -> Kept:
        self._kept = self._kept or Kept(0, [], compared_with, why=why)
        self._kept.items += 1
        return self._kept

    async def save(self) -> None:
        state, page = self._dedupe.state, self._source.page
        if self._drop is not None:
            await state.drops.put(page_id(page.url, page.rendered), self._drop)
        if self._kept is not None:
            await state.kept.put(page_id(page.url, page.rendered), self._kept)

    async def save_digests(self) -> None:
        """For ``has_the_items_of``, which only URL rules ask."""
        state, page = self._dedupe.state, self._source.page
        if 0 < len(self._entries) <= _MAX_ITEMS_HELD:
            items = [entry.fields.digests for entry in self._entries]
            await state.page_digests.put(self._id_of(page), PageDigests(page.brief(), items))

    def _id_of(self, page: Page) -> str:
        return digest(page_id(page.key, page.rendered), self.callback)

    async def has_the_items_of(self, other: Page, same_content: bool) -> bool | None:
        """Whether another page gave this callback the same items; None if that is not known."""
        if not self._dedupe.config.compares_items:
            return True
        old = await self._dedupe.state.page_digests.get(self._id_of(other))
        if old is None:
            return None
        items = OtherItems(PagePair(old.page, same_content), old.items)
        for entry in self._entries:
            if (await self._dedupe.comparer.closest(entry, items)).differing:
                return False
        return len(old.items) == len(self._entries)
