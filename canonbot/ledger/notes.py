"""What became of a page's items, for the result files and for learning URL rules."""

import json
import logging

from canonbot.core.digests import digest
from canonbot.core.pages import Page
from canonbot.ledger.decision import EQUAL_ITEM, Item, PageEvidence, Witness, closest
from canonbot.ledger.delivery import DecidedItem
from canonbot.ledger.drafts import LedgerParts, is_of_the_page
from canonbot.ledger.sources import Source, stored
from canonbot.matching.repository import page_id
from canonbot.stores.records import Drop, Fate, Kept, PageDigests, Version

logger = logging.getLogger(__name__)

_MAX_ITEMS_HELD = 1_000
_MAX_FIELDS_SHOWN = 8


class PageNotes:
    def __init__(self, parts: LedgerParts, source: Source) -> None:
        self._parts = parts
        self._source = source
        self.callback = source.full_key.id
        self._items: list[Item] = []
        self._drop: Drop | None = None
        self._kept: Kept | None = None
        self._counted: set[str] = set()

    @property
    def has_items(self) -> bool:
        return bool(self._items)

    def add(self, entry: DecidedItem) -> None:
        item, decision = entry.item, entry.decision
        if len(self._items) <= _MAX_ITEMS_HELD:
            self._items.append(item._replace(position=len(self._items)))
        if decision.keep:
            self._note_why_kept(entry)
            self._parts.samples.remember(item.fields)
        elif decision.proof is not None:
            witness = decision.proof.witness
            self._drop = self._drop or Drop(0, witness.delivered_by, witness.is_of_earlier_run)
            self._drop.items += 1
            if decision.why == EQUAL_ITEM:
                self._drop.equal += 1

    def _note_why_kept(self, entry: DecidedItem) -> None:
        """Only an item of a duplicate page needs a reason."""
        source, holders, samples = self._source, entry.draft.holders, self._parts.samples
        copy, past = entry.decision.copy, entry.decision.past
        other = copy or (past if past and past.witness.evidence.same_content else None)
        if entry.item.key is not None:
            if copy is not None and copy.differing:
                self._report_conflict(entry, copy.differing, copy.witness.delivered_by)
            match = source.judgement.case.match if source.judgement else None
            if match is not None and (match.merged or match.page.url != source.page.url):
                self._keep("key", match.merged.url if match.merged else match.page.url, False)
        elif other is not None and other.differing:
            kept = self._keep("fields", other.witness.delivered_by, other.witness.is_earlier)
            samples.count_item(entry.item.fields, other)
            for name in (name for name in other.differing if name not in self._counted):
                self._counted.add(name)
                kept.fields = [*kept.fields, name][:_MAX_FIELDS_SHOWN]
                samples.count_kept(name, entry.item.fields, other.item)
        elif holders is not None and holders.carried != source.key.carried:
            for name in holders.carried.keys() | source.key.carried.keys():
                if self._kept is None and holders.carried.get(name) != source.key.carried.get(name):
                    self._parts.ledger.workers.count(f"kept_for/{name}")
            self._keep("carried-data", holders.url, False)

    def _keep(self, why: str, compared_with: str, is_earlier: bool) -> Kept:
        self._kept = self._kept or Kept(0, [], compared_with, is_earlier, why)
        self._kept.items += 1
        return self._kept

    def _report_conflict(self, entry: DecidedItem, fields: list[str], other_url: str) -> None:
        workers = self._parts.ledger.workers
        logger.log(
            logging.DEBUG if "records/conflicts" in workers.me.counts else logging.INFO,
            "The record %s differs in %s between %r and %r, so both are kept. "
            "LOG_LEVEL=DEBUG logs every such record.",
            json.dumps(entry.item.key),
            fields,
            self._source.page.url,
            other_url,
        )
        workers.count("records/conflicts")

    async def save(self) -> None:
        state, page = self._parts.ledger.state, self._source.page
        if self._source.judgement is None:
            return
        if self._drop is not None:
            await state.drops.put(page_id(page.url, page.rendered), self._drop)
        if self._kept is not None:
            await state.kept.put(page_id(page.url, page.rendered), self._kept)
        if self._parts.settings.compares_items and 0 < len(self._items) <= _MAX_ITEMS_HELD:
            digests = PageDigests(stored(page), [item.fields.digests for item in self._items])
            await state.page_digests.put(self._id_of(page), digests)

    def _id_of(self, page: Page) -> str:
        return digest(page_id(page.key, page.rendered), self.callback)

    async def has_the_items_of(self, other: Page, same_content: bool) -> bool | None:
        """Whether another page gave this callback the same items; None if that is not known."""
        parts, evidence = self._parts, PageEvidence(same_content)
        if not parts.settings.compares_items:
            return True
        old = await parts.ledger.state.page_digests.get(self._id_of(other))
        if old is None or len(self._items) > _MAX_ITEMS_HELD:
            return None
        version = Version(Fate.HELD, "", "", "", old.page, "", old.items)
        witnesses = [Witness(version, False, False, True, evidence)]
        for item in self._items if len(old.items) == len(self._items) else ():
            found = closest(item, witnesses, parts.settings.choice)
            names = found.differing if found else []
            if names and same_content and all(is_of_the_page(item.fields, n) for n in names):
                if not evidence.was_read:
                    evidence.reading = await parts.investigator.read_closely(item.page, old.page)
                    evidence.was_read = True
                found = closest(item, witnesses, parts.settings.choice)
            if found is None or found.differing:
                return False
        return len(old.items) == len(self._items)
