"""Deciding on an item that has the user's key: once a run, and under only-new only if it changed.

An item that passes holds its record's claim until it has left the pipelines. A copy waits for that,
and passes in its place if it failed.
"""

import json
import logging
from dataclasses import dataclass
from typing import Any

from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemFields
from canonbot.matching.ports import Count
from canonbot.records.ledger import (
    BACK,
    CHANGED,
    MAX_VERSIONS,
    NEW,
    UNCHANGED,
    Ledger,
    fields_between,
)
from canonbot.records.sources import Source
from canonbot.stores.claims import Claims
from canonbot.stores.records import Receipt, Record, RecordChange, Version

logger = logging.getLogger(__name__)

_MAX_COPIES = MAX_VERSIONS // 2


@dataclass(eq=False)
class Sighting:
    """One item of a record. Unless it has a receipt it passes, and must be given to ``settle``."""

    record_id: str
    record: Record
    version: Version
    is_claimed: bool
    change: str = UNCHANGED
    fields: str = ""
    receipt: Receipt | None = None


class KeyedRecords:
    def __init__(
        self, ledger: Ledger, claims: Claims, only_new: bool, cross_site: bool, count: Count
    ) -> None:
        self._ledger = ledger
        self._claims = claims
        self._only_new = only_new
        self._cross_site = cross_site
        self._count = count
        self._has_logged = False

    async def decide(
        self,
        source: Source,
        key: dict[str, Any],
        item: ItemFields,
        covered: Receipt | None = None,
        page_is_known: bool = False,
    ) -> Sighting:
        """``covered`` is the receipt by which its page alone would have the item dropped."""
        name = json.dumps(key)
        texts = json.dumps(list(map(str, key.values())))
        record_id = digest("" if self._cross_site else source.page.site, texts)
        version = source.version_of([item], self._ledger.worker)
        sighting = Sighting(record_id, Record(name), version, await self._claims.take(record_id))
        try:
            sighting.record = await self._ledger.seen(record_id) or sighting.record
            known = await self._ledger.known(record_id)
            if not await self._is_repeat(sighting, source, item, known, covered):
                if (
                    known is None
                    and covered
                    and not await self._had_key(covered, source, key, item)
                ):
                    covered = None
                await self._compare(sighting, source, item, known, covered, page_is_known)
        except BaseException:
            await self._release(sighting)
            raise
        if sighting.receipt is not None:
            await self._release(sighting)
        return sighting

    async def _is_repeat(
        self,
        sighting: Sighting,
        source: Source,
        item: ItemFields,
        known: Record | None,
        covered: Receipt | None,
    ) -> bool:
        """Whether this run has had the item already. If so, it gets its receipt."""
        record = sighting.record
        record.varies |= known is not None and known.varies
        closest, names = source.closest(item, record.versions)
        if closest is None:
            return False
        if names and (covered is None or covered.earlier):
            record.varies |= closest.items[0].fields.keys() == item.digests.fields.keys()
            self._report_conflict(record.name, names, source.page.url, closest.url)
            return False
        is_first_here = not source.own(record.versions)
        if is_first_here and known is not None and _is_own_change(source, item, known):
            return False
        sighting.receipt = covered or _receipt_for(closest, earlier=False)
        if is_first_here and self._ledger.lasts and len(record.versions) < _MAX_COPIES:
            sighting.version.worker = closest.worker
            await self._note(sighting, is_delivered=True)
        return True

    async def _had_key(
        self, receipt: Receipt, source: Source, key: dict[str, Any], item: ItemFields
    ) -> bool:
        """Whether a page's receipt proves that a run which noted no records delivered this key."""
        if not receipt.earlier or await self._ledger.has_history():
            return False
        if receipt.items is None:
            return receipt.page is not None and receipt.page.body == source.page.body
        mine = {name: item.digests.fields.get(name) for name in key}
        return all(mine.values()) and any(
            mine.items() <= old.fields.items() and not old.rejected for old in receipt.items
        )

    async def _compare(
        self,
        sighting: Sighting,
        source: Source,
        item: ItemFields,
        known: Record | None,
        covered: Receipt | None,
        page_is_known: bool,
    ) -> None:
        """With what earlier runs delivered: from this page, or else from any."""
        versions = known.versions if known else []
        own = source.own(versions)
        old, names = source.closest(item, own or versions)
        if known is not None and known.is_gone:
            sighting.change = BACK
        elif covered is not None and covered.earlier and (old is None or old.url == covered.url):
            sighting.receipt = covered  # the page has noise that the item repeats
        elif known is None or old is None:
            is_new = await self._ledger.has_history() or not page_is_known
            sighting.change = NEW if is_new else UNCHANGED
        elif names:
            sighting.change = CHANGED
        elif self._only_new and (own or not known.varies):
            sighting.receipt = _receipt_for(old, earlier=True)

        if sighting.receipt is not None:
            await self._note(sighting, is_delivered=True)
        elif sighting.change != UNCHANGED and self._ledger.lasts:
            sighting.fields = fields_between(old, sighting.version, names)

    async def settle(self, sighting: Sighting, is_delivered: bool) -> None:
        try:
            await self._note(sighting, is_delivered)
        finally:
            await self._release(sighting)

    async def _note(self, sighting: Sighting, is_delivered: bool) -> None:
        version, change = sighting.version, None
        if sighting.change != UNCHANGED:
            change = RecordChange(sighting.change, version.url, sighting.fields)
        await self._ledger.note(
            sighting.record_id, sighting.record, version if is_delivered else None, change
        )

    async def _release(self, sighting: Sighting) -> None:
        if sighting.is_claimed:
            sighting.is_claimed = False
            await self._claims.release(sighting.record_id)

    def _report_conflict(self, name: str, fields: list[str], url: str, other_url: str) -> None:
        self._count("records/conflicts")
        logger.log(
            logging.DEBUG if self._has_logged else logging.INFO,
            "The record %s differs in %s between %r and %r, so both are kept. "
            "LOG_LEVEL=DEBUG logs every such record.",
            name,
            fields,
            url,
            other_url,
        )
        self._has_logged = True


def _receipt_for(version: Version, earlier: bool) -> Receipt:
    return Receipt(version.url, version.worker, earlier, is_of_record=True)


def _is_own_change(source: Source, item: ItemFields, known: Record) -> bool:
    """Whether this page may have changed on its own, so that no other page's item stands for it."""
    own = source.own(known.versions)
    if not own:
        return known.varies
    has_changed = bool(source.closest(item, own)[1])
    return has_changed and (known.varies or not source.closest(item, known.versions)[1])
