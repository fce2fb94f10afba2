"""What became of a page's items, for the result files."""

import json
import logging

from canonbot.dedupe.copies import Dedupe
from canonbot.dedupe.sources import EQUAL_ITEM, Entry, Source
from canonbot.matching.repository import page_id
from canonbot.stores.records import Drop, Kept

logger = logging.getLogger(__name__)

_MAX_FIELDS_SHOWN = 8


class PageNotes:
    """Where a page has several items, the URL and the reason are those of the last."""

    def __init__(self, dedupe: Dedupe, source: Source) -> None:
        self._dedupe = dedupe
        self._source = source
        self._drop = Drop(0, "")
        self._kept = Kept(0, [], "")
        self._counted: set[str] = set()
        """A field or a piece of carried data counts once for a page."""

    def add(self, entry: Entry) -> None:
        dropped, drop = entry.dropped, self._drop
        if dropped is None:
            self._note_why_kept(entry)
            self._dedupe.samples.remember(entry.fields)
        elif dropped.delivered_by:
            drop.delivered_by, drop.earlier = dropped.delivered_by, dropped.is_earlier
            drop.items += 1
            drop.equal += dropped.reason == EQUAL_ITEM

    def _note_why_kept(self, entry: Entry) -> None:
        """Only an item of a duplicate page needs a reason."""
        samples, copy, kept = self._dedupe.samples, entry.copy, self._kept
        if entry.key is not None:
            self._note_key(entry)
        elif copy is not None:
            self._keep("fields", copy.page.url)
            kept.fields = list(dict.fromkeys(kept.fields + copy.differing))[:_MAX_FIELDS_SHOWN]
            samples.count_item(entry.fields, copy)
            for name in self._not_yet_counted(set(copy.differing)):
                samples.count_field(name, entry.fields, copy)
        elif entry.other_copy is not None:
            self._note_carried(*entry.other_copy)

    def _note_key(self, entry: Entry) -> None:
        source, workers = self._source, self._dedupe.workers
        if source.judgement.first_copy_url != source.page.url:
            self._keep("key", source.judgement.first_copy_url)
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

    def _keep(self, why: str, compared_with: str) -> None:
        self._kept.why, self._kept.compared_with = why, compared_with
        self._kept.items += 1

    async def save(self) -> None:
        state, page = self._dedupe.state, self._source.page
        if self._drop.items:
            await state.drops.put(page_id(page.url, page.rendered), self._drop)
        if self._kept.items:
            await state.kept.put(page_id(page.url, page.rendered), self._kept)
