"""Carrying out a decision on an item: counting it, saving a dropped one, and noting the verdict."""

import logging
from typing import Any

from itemadapter import ItemAdapter

from canonbot.config import ALL_FIELDS, Config
from canonbot.core.digests import short_digest
from canonbot.core.items.fields import flatten
from canonbot.core.words import is_named
from canonbot.crawling.dropped import DroppedFiles
from canonbot.crawling.faults import Faults
from canonbot.dedupe.sources import (
    DUPLICATE,
    EARLIER_RUN,
    EQUAL_ITEM,
    NOTICE,
    UNRECORDED,
    Dropped,
    Entry,
    Source,
)
from canonbot.matching.ports import Count
from canonbot.reports.text import printable
from canonbot.stores.records import UNCHANGED

logger = logging.getLogger("canonbot.pipelines")

_MESSAGES = {
    DUPLICATE: "What {url} gave was delivered from {other}",
    EARLIER_RUN: "What {url} gave was delivered from {other} in an earlier run",
    EQUAL_ITEM: "An item equal to that of {url} was delivered from {other}",
    NOTICE: "{url} shows a notice in place of its content",
    UNRECORDED: "The state cannot be written, so the item is left for the next run",
}


def _verdict_on(source: Source) -> dict[str, Any]:
    judgement = source.judgement
    if judgement is None:
        return {"group": None, "url": source.page.url, "verdict": "record"}
    group, reason = short_digest(judgement.verdict.group), judgement.verdict.reason
    return {"group": group, "url": judgement.canonical.url, "verdict": reason}


class ItemActions:
    def __init__(
        self, config: Config, files: DroppedFiles | None, count: Count, faults: Faults
    ) -> None:
        self._is_dry_run = not config.drop
        self._verdict_field = config.item_field
        self._has_state = bool(config.state)
        self._absent_fields = [name for name in config.compare_fields if name != ALL_FIELDS]
        self._files = files
        self._count = count
        self._faults = faults
        self._has_kept = self._has_dropped = False
        self._warned: set[str] = set()
        self._first_carried: dict[str, str] | None = None

    def drop(self, item: Any, entry: Entry | None, dropped: Dropped) -> str:
        """Save the item, and say why it goes. Empty if it must be kept all the same."""
        if self._is_dry_run:
            self._count("items/would_drop")
            return ""
        url, verdict = (entry.source.page.url, _verdict_on(entry.source)) if entry else ("", {})
        why = EARLIER_RUN if dropped.is_earlier and dropped.reason == DUPLICATE else dropped.reason
        row = {"url": url, "group": verdict.get("group"), "reason": why}
        if why == DUPLICATE:
            row["reason"] = "record" if entry and entry.key else verdict["verdict"]
        row |= {"delivered_by": dropped.delivered_by or None, "earlier_run": dropped.is_earlier}
        with self._faults.guard(url):
            if self._files is not None:
                self._files.save(item, row)
            self._note_fields(item)
            self._count("items/dropped")
            self._count(f"items/dropped/{why}")
            message = printable(_MESSAGES[why].format(url=url, other=dropped.delivered_by))
            if not self._has_dropped:
                logger.info("Dropped an item: %s. LOG_LEVEL=DEBUG logs every drop.", message)
            self._has_dropped = True
            return message
        # It could not be saved. With a state, letting it pass would make a row that none recorded.
        return "It could not be saved under dropped/" if self._has_state else ""

    def keep(self, item: Any, source: Source, entry: Entry | None) -> str:
        """Returns no reason to drop it."""
        self._has_kept = True
        self._count("items/kept")
        if self._first_carried is None:
            self._first_carried = source.key.carried
        elif self._first_carried != source.key.carried:
            self._count("items/other_carried_data")
        self._note_fields(item)
        if self._verdict_field:
            is_duplicate = entry is not None and entry.dropped is not None
            verdict = _verdict_on(source) | {"duplicate": is_duplicate}
            if entry is not None and self._has_state:
                verdict["change"] = entry.change or UNCHANGED
            self.set(item, "CANONBOT_ITEM_FIELD", self._verdict_field, verdict)
        return ""

    def set(self, item: Any, setting: str, name: str, value: object) -> None:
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
        if self._files is not None:
            self._files.close()
        if self._absent_fields and (self._has_kept or self._has_dropped):
            logger.warning(
                "CANONBOT_COMPARE_FIELDS: no item had %s as it left the spider, so that kept "
                "nothing apart. Check the spelling.",
                " or ".join(map(repr, self._absent_fields)),
            )
