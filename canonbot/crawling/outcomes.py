"""Carrying out a decision on an item: counting it, saving a dropped one, and noting the verdict."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from itemadapter import ItemAdapter
from scrapy.utils.serialize import ScrapyJSONEncoder

from canonbot.config import ALL_FIELDS, Config
from canonbot.core.digests import short_digest
from canonbot.core.items.fields import flatten, is_named
from canonbot.core.urls import without_anchor
from canonbot.crawling.faults import Faults
from canonbot.crawling.tracking.urlfield import CanonicalUrls, is_own_address
from canonbot.crawling.visits import Visit
from canonbot.delivery.reader import ItemReader
from canonbot.delivery.receipts import ItemDecision
from canonbot.matching.ports import Count
from canonbot.reports.text import printable
from canonbot.stores.records import Receipt

logger = logging.getLogger("canonbot.pipelines")


class _Encoder(ScrapyJSONEncoder):
    def default(self, o: Any) -> Any:
        try:
            return super().default(o)
        except TypeError:
            return repr(o)


class ItemVerdict(dict[str, Any]):
    """A dict that a CSV feed writes as JSON."""

    def __str__(self) -> str:
        return json.dumps(self, ensure_ascii=False)


def _verdict_on(visit: Visit) -> dict[str, Any]:
    if visit.delivery is None:
        return {"group": None, "url": visit.response.url, "verdict": "record"}
    judgement = visit.delivery.judgement
    group, reason = short_digest(judgement.verdict.group), judgement.verdict.reason
    return {"group": group, "url": judgement.canonical.url, "verdict": reason}


class ItemOutcomes:
    def __init__(
        self,
        config: Config,
        dropped: Path | None,
        canonicals: CanonicalUrls,
        reader: ItemReader | None,
        count: Count,
        faults: Faults,
    ) -> None:
        self._is_dry_run = not config.drop
        self._verdict_field = config.item_field
        self._url_field = config.url_field
        self._tells_change = bool(config.state)
        self._absent_fields = [name for name in config.compare_fields if name != ALL_FIELDS]
        self._path = dropped
        self._canonicals = canonicals
        self._reader = reader
        self._count = count
        self._faults = faults
        self._file: TextIO | None = None
        self._encoder = _Encoder(ensure_ascii=False)
        self._has_kept = self._has_dropped = False
        self._warned: set[str] = set()
        self._first_carried: dict[str, str] | None = None

    async def set_url(self, item: Any, visit: Visit, decision: ItemDecision) -> None:
        """Give the item the verified canonical of its page, or of the page that began it."""
        if not self._url_field or not ItemAdapter.is_item(item):
            return
        value = ItemAdapter(item).get(self._url_field)
        # An item loader with no output processor puts each value in a list.
        is_listed = isinstance(value, list) and len(value) <= 1
        if isinstance(value, list) and is_listed:
            value = value[0] if value else ""
        own = visit.delivery.judgement.verified_url if visit.delivery else ""
        is_own = is_own_address(value, visit.response)
        url = own if is_own else await self._canonicals.of_earlier_page(value, visit)
        if url:
            if isinstance(value, str) and value != without_anchor(value):
                url = without_anchor(url) + value.removeprefix(without_anchor(value))
            self._set(item, "CANONBOT_URL_FIELD", self._url_field, [url] if is_listed else url)
        elif own:
            self._count("items/other_url")
        if url and not is_own and self._reader is not None:
            # Only the address of an item's own page is excused when items are compared.
            decision.fields = self._reader.read(item, visit.origin, is_reread=True)

    async def finish(self, visit: Visit) -> None:
        if self._url_field:
            await self._canonicals.remember(visit)

    def drop(self, item: Any, visit: Visit, receipt: Receipt) -> str:
        """Save the item, and say why it goes. Empty if it must be kept all the same."""
        if self._is_dry_run:
            self._count("items/would_drop")
            return ""
        url, when = visit.response.url, " in an earlier run" if receipt.earlier else ""
        with self._faults.guard(url):
            self._save(item, visit, receipt)
            self._note_fields(item)
            self._count("items/dropped")
            self._count(f"items/dropped/{'earlier-run' if receipt.earlier else 'duplicate'}")
            what = "This record on" if receipt.is_of_record else "The content of"
            message = printable(f"{what} {url} was delivered from {receipt.url}{when}")
            if not self._has_dropped:
                logger.info("Dropped an item: %s. LOG_LEVEL=DEBUG logs every drop.", message)
            self._has_dropped = True
            return message
        return ""

    def _save(self, item: Any, visit: Visit, receipt: Receipt) -> None:
        if self._path is None:
            return
        verdict = _verdict_on(visit)
        row = {
            "url": visit.response.url,
            "group": verdict["group"],
            "reason": "record" if receipt.is_of_record else verdict["verdict"],
            "delivered_by": receipt.url,
            "earlier_run": receipt.earlier,
            "item": ItemAdapter(item).asdict() if ItemAdapter.is_item(item) else item,
        }
        line = self._encoder.encode(row)
        if self._file is None:
            self._path.parent.mkdir(exist_ok=True)
            self._file = self._path.open("a", encoding="utf-8", errors="backslashreplace")
        self._file.write(f"{line}\n")
        self._file.flush()

    def keep(self, item: Any, visit: Visit, is_duplicate: bool, change: str) -> None:
        self._has_kept = True
        self._count("items/kept")
        if self._first_carried is None:
            self._first_carried = visit.callback_key.carried
        elif self._first_carried != visit.callback_key.carried:
            self._count("items/other_carried_data")
        self._note_fields(item)
        if self._verdict_field:
            verdict = ItemVerdict(_verdict_on(visit), duplicate=is_duplicate)
            if change and self._tells_change:
                verdict["change"] = change
            self._set(item, "CANONBOT_ITEM_FIELD", self._verdict_field, verdict)

    def _set(self, item: Any, setting: str, name: str, value: object) -> None:
        try:
            ItemAdapter(item)[name] = value
        except (KeyError, AttributeError, TypeError, ValueError):
            if setting not in self._warned:
                logger.warning(
                    "%s: %s has no writable field %r, so its items stay as they are. "
                    "Add the field to the class.",
                    setting,
                    type(item).__name__,
                    name,
                )
            self._warned.add(setting)

    def _note_fields(self, item: Any) -> None:
        if self._absent_fields:
            names = flatten(item)
            self._absent_fields = [
                wanted
                for wanted in self._absent_fields
                if not any(is_named(name, (wanted,)) for name in names)
            ]

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # what could not be written was not dropped
                self._file.close()
        if self._absent_fields and (self._has_kept or self._has_dropped):
            logger.warning(
                "CANONBOT_COMPARE_FIELDS: no item had %s as it left the spider, so that kept "
                "nothing apart. Check the spelling.",
                " or ".join(map(repr, self._absent_fields)),
            )
