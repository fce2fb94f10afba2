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
from canonbot.records.ledger import BACK, CHANGED, GONE, NEW, UNCHANGED, Ledger, fields_between
from canonbot.records.sources import Source
from canonbot.stores.claims import Claims
from canonbot.stores.records import Receipt, Record, Version

logger = logging.getLogger(__name__)

_MAX_VERSIONS = 50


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
            await self._compare(sighting, source, item, covered, page_is_known)
        except BaseException:
            await self._release(sighting)
            raise
        if sighting.receipt is not None:
            await self._release(sighting)
        return sighting

    async def _compare(
        self,
        sighting: Sighting,
        source: Source,
        item: ItemFields,
        covered: Receipt | None,
        page_is_known: bool,
    ) -> None:
        ledger, record = self._ledger, sighting.record
        earlier_today, names = _closest(source, item, record.versions)
        if earlier_today is not None:
            if not names or (covered is not None and not covered.earlier):
                sighting.receipt = covered or _receipt_for(earlier_today, earlier=False)
                return
            self._report_conflict(record.name, names, source.page.url, earlier_today.url)

        known = await ledger.known(sighting.record_id)
        old, names = _closest(source, item, known.versions if known else [])
        if known is not None and known.change == GONE:
            sighting.change = BACK
        elif covered is not None and (old is None or old.url == covered.url):
            sighting.receipt = covered  # the page has noise that the item repeats
        elif old is None:
            is_new = await ledger.has_history() or not page_is_known
            sighting.change, names = (NEW if is_new else UNCHANGED), list(item.values)
        elif names:
            sighting.change = CHANGED
        elif self._only_new:
            sighting.receipt = _receipt_for(old, earlier=True)

        if sighting.receipt is None:
            has_changed = sighting.change != UNCHANGED and ledger.lasts
            sighting.fields = fields_between(old, sighting.version, names) if has_changed else ""
        elif known is not None or sighting.receipt.earlier:
            await self._note(sighting, is_delivered=True)

    async def settle(self, sighting: Sighting, is_delivered: bool) -> None:
        try:
            await self._note(sighting, is_delivered)
        finally:
            await self._release(sighting)

    async def _note(self, sighting: Sighting, is_delivered: bool) -> None:
        record = sighting.record
        version = (
            sighting.version if is_delivered and len(record.versions) < _MAX_VERSIONS else None
        )
        await self._ledger.note(
            sighting.record_id, record, version, sighting.change, sighting.fields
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


def _closest(
    source: Source, item: ItemFields, versions: list[Version]
) -> tuple[Version | None, list[str]]:
    best: tuple[Version | None, list[str]] = (None, [])
    for version in versions:
        names = source.differing(item, version.items[0], version)
        if best[0] is None or len(names) < len(best[1]):
            best = (version, names)
        if not names:
            break
    return best
