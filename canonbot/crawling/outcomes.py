"""Carrying out a decision on an item: counting it, saving a dropped one, and noting the verdict."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from itemadapter import ItemAdapter
from scrapy.utils.serialize import ScrapyJSONEncoder

from canonbot.config import ALL_FIELDS, Config
from canonbot.core.digests import short_digest
from canonbot.crawling.faults import Faults
from canonbot.matching.cases import Judgement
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


class ItemOutcomes:
    def __init__(self, config: Config, dropped: Path | None, count: Count, faults: Faults) -> None:
        self._is_dry_run = not config.drop
        self._verdict_field = config.item_field
        self._absent_fields = [name for name in config.compare_fields if name != ALL_FIELDS]
        self._path = dropped
        self._count = count
        self._faults = faults
        self._file: TextIO | None = None
        self._encoder = _Encoder(ensure_ascii=False)
        self._has_kept = self._has_dropped = self._has_warned = False

    def drop(self, item: Any, judgement: Judgement, receipt: Receipt) -> str:
        """Save the item, and say why it goes. Empty if it must be kept all the same."""
        if self._is_dry_run:
            self._count("items/would_drop")
            return ""
        url, when = judgement.case.page.url, " in an earlier run" if receipt.earlier else ""
        with self._faults.guard(url):
            self._save(item, judgement, receipt)
            self._note_fields(item)
            self._count("items/dropped")
            self._count(f"items/dropped/{'earlier-run' if receipt.earlier else 'duplicate'}")
            message = printable(f"The content of {url} was delivered from {receipt.url}{when}")
            if not self._has_dropped:
                logger.info("Dropped an item: %s. LOG_LEVEL=DEBUG logs every drop.", message)
            self._has_dropped = True
            return message
        return ""

    def _save(self, item: Any, judgement: Judgement, receipt: Receipt) -> None:
        if self._path is None:
            return
        row = {
            "url": judgement.case.page.url,
            "group": short_digest(judgement.verdict.group),
            "reason": judgement.verdict.reason,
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

    def keep(self, item: Any, judgement: Judgement, is_duplicate: bool) -> None:
        self._has_kept = True
        self._count("items/kept")
        self._note_fields(item)
        if not self._verdict_field:
            return
        try:
            ItemAdapter(item)[self._verdict_field] = {
                "group": short_digest(judgement.verdict.group),
                "url": judgement.canonical.url,
                "verdict": judgement.verdict.reason,
                "duplicate": is_duplicate,
            }
        except (KeyError, AttributeError, TypeError):
            if not self._has_warned:
                logger.warning(
                    "CANONBOT_ITEM_FIELD: %s has no writable field %r, so its items do not get "
                    "the verdict. Add the field to the class.",
                    type(item).__name__,
                    self._verdict_field,
                )
            self._has_warned = True

    def _note_fields(self, item: Any) -> None:
        if self._absent_fields and ItemAdapter.is_item(item):
            adapter = ItemAdapter(item)
            self._absent_fields = [name for name in self._absent_fields if name not in adapter]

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
