"""Carrying out a decision on an item: counting it, saving a dropped one, and noting the verdict."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from itemadapter import ItemAdapter

from canonbot.config import ALL_FIELDS, Config
from canonbot.core.digests import short_digest
from canonbot.core.items.fields import scalar_kind
from canonbot.core.words import is_named
from canonbot.crawling.faults import Faults
from canonbot.crawling.undocumented import FeedEncoder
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
from canonbot.reports.text import printable, shown_reason
from canonbot.stores.files import for_owner, newest_first
from canonbot.stores.records import UNCHANGED

logger = logging.getLogger("canonbot.pipelines")

_MESSAGES = {
    DUPLICATE: "What {url} gave was delivered from {delivered_by}",
    EARLIER_RUN: "What {url} gave was delivered from {delivered_by} in an earlier run",
    EQUAL_ITEM: "An item equal to that of {url} was delivered from {delivered_by}",
    NOTICE: "{url} shows a notice in place of its content",
    UNRECORDED: "The state cannot be written, so the item is left for the next run",
}
_ANY_WORKER = "[0-9a-f]" * 12
_UNCHANGED = ".unchanged.jsonl"


class DroppedFiles:
    """The folder ``dropped/``. Its items are as the spider made them, so it is its owner's alone.

    Each worker has a file, and another for the items that an earlier run delivered.
    """

    def __init__(self, folder: Path, run: str, worker: str, runs_kept: int | None) -> None:
        self._folder = folder
        self._run = run
        self._worker = worker
        self._runs_kept = runs_kept
        self._files: dict[str, TextIO] = {}
        self._encoder = FeedEncoder(ensure_ascii=False)

    def save(self, item: Any, row: dict[str, Any]) -> None:
        line = self._encoder.encode(row | {"item": _with_text_keys(item)})
        ending = _UNCHANGED if row["earlier_run"] else ".jsonl"
        if ending not in self._files:
            self._folder.mkdir(0o700, exist_ok=True)
            path = self._folder / f"{self._run}-{self._worker}{ending}"
            self._files[ending] = open(  # noqa: SIM115
                path, "a", encoding="utf-8", errors="backslashreplace", opener=for_owner
            )
        self._files[ending].write(f"{line}\n")
        self._files[ending].flush()

    def close(self) -> None:
        for file in self._files.values():
            with suppress(OSError):  # what could not be written was not dropped
                file.close()
        with suppress(OSError):  # a file that stays costs only space
            _keep_only([self._run], self._folder.glob(f"*-{_ANY_WORKER}{_UNCHANGED}"))
            paths = newest_first(self._folder.glob(f"*-{_ANY_WORKER}.jsonl"))
            runs = list(dict.fromkeys(map(_run_of, paths)))
            _keep_only(runs[: self._runs_kept], paths)


def _run_of(path: Path) -> str:
    return path.name.rpartition("-")[0]


def _keep_only(runs: list[str], paths: Iterable[Path]) -> None:
    for path in paths:
        if _run_of(path) not in runs:
            path.unlink()


def _with_text_keys(value: Any) -> Any:
    """JSON takes no date or tuple for a key."""
    if scalar_kind(value):
        return value
    if ItemAdapter.is_item(value):
        return {str(key): _with_text_keys(inner) for key, inner in ItemAdapter(value).items()}
    return list(map(_with_text_keys, value)) if isinstance(value, list | tuple) else value


def _verdict_on(source: Source) -> dict[str, Any]:
    judgement = source.judgement
    group = None if source.is_a_post else short_digest(judgement.verdict.group)
    return {"group": group, "url": judgement.canonical.url, "verdict": judgement.verdict.reason}


class ItemActions:
    def __init__(
        self, config: Config, files: DroppedFiles | None, count: Count, faults: Faults
    ) -> None:
        self._config = config
        self._files = files
        self._count = count
        self._faults = faults
        self._absent_fields = set(config.compare_fields) - {ALL_FIELDS}
        self._has_items = False
        self._said: set[str] = set()
        self._first_carried: dict[str, str] | None = None

    def carry_out(self, item: Any, entry: Entry) -> str:
        """Say why the item is dropped. Empty if it is kept, as in a dry run."""
        self._has_items = True
        for wanted in list(self._absent_fields):
            if any(is_named(name, (wanted,)) for name in entry.fields.values):
                self._absent_fields.remove(wanted)
        if entry.dropped is not None and (message := self._drop(item, entry, entry.dropped)):
            return message
        more: dict[str, object] = {"duplicate": entry.dropped is not None}
        if self._config.state:
            more["change"] = entry.change or UNCHANGED
        self.keep(item, entry.source, more)
        return ""

    def _drop(self, item: Any, entry: Entry, dropped: Dropped) -> str:
        verdict, why = _verdict_on(entry.source), dropped.reason
        row = {"url": entry.source.page.url, "group": verdict["group"], "reason": why}
        if why == DUPLICATE and dropped.is_earlier:
            why = row["reason"] = EARLIER_RUN
        elif why == DUPLICATE:
            of_its_page = shown_reason(verdict["verdict"], has_aliases=True)
            row["reason"] = "record" if entry.key else of_its_page
        row |= {"delivered_by": dropped.delivered_by or None, "earlier_run": dropped.is_earlier}
        return self._save(item, why, row)

    def hold_back(self, item: Any) -> str:
        """For an item that is on no page of ours, once the state has failed."""
        row = {"url": "", "group": None, "reason": UNRECORDED}
        return self._save(item, UNRECORDED, row | {"delivered_by": None, "earlier_run": False})

    def _save(self, item: Any, why: str, row: dict[str, Any]) -> str:
        if not self._config.drop:
            self._count("items/would_drop")
            return ""
        with self._faults.guard(row["url"]):
            if self._files is not None:
                self._files.save(item, row)
            self._count("items/dropped")
            self._count(f"items/dropped/{why}")
            message = printable(_MESSAGES[why].format_map(row))
            self._say_once(
                logging.INFO, "Dropped an item: %s. LOG_LEVEL=DEBUG logs every drop.", message
            )
            return message
        # It could not be saved. With a state, letting it pass would make a row that none recorded.
        return "It could not be saved under dropped/" if self._config.state else ""

    def keep(self, item: Any, source: Source, more: dict[str, object]) -> None:
        """``more`` is added to the verdict on its page."""
        self._count("items/kept")
        if self._first_carried is None:
            self._first_carried = source.key.carried
        elif self._first_carried != source.key.carried:
            self._count("items/other_carried_data")
        if name := self._config.item_field:
            self.set(item, "CANONBOT_ITEM_FIELD", name, _verdict_on(source) | more)

    def set(self, item: Any, setting: str, name: str, value: object) -> None:
        try:
            ItemAdapter(item)[name] = value
        except (KeyError, AttributeError, TypeError, ValueError):
            text = (
                f"{setting}: %s has no writable field %r, so its items stay as they are. "
                "Add the field to the class."
            )
            self._say_once(logging.WARNING, text, type(item).__name__, name)

    def _say_once(self, level: int, text: str, *values: object) -> None:
        if text not in self._said:
            self._said.add(text)
            logger.log(level, text, *values)

    def close(self) -> None:
        if self._files is not None:
            self._files.close()
        if self._absent_fields and self._has_items:
            logger.warning(
                "CANONBOT_COMPARE_FIELDS: no item had %s as it left the spider, so that kept "
                "nothing apart. Check the spelling.",
                " or ".join(map(repr, sorted(self._absent_fields))),
            )
