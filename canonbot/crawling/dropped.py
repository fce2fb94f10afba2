"""The record of dropped items, from which a drop can be undone."""

from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from itemadapter import ItemAdapter
from scrapy.utils.serialize import ScrapyJSONEncoder

from canonbot.core.digests import short_digest
from canonbot.crawling.visits import BoundItem


class _Encoder(ScrapyJSONEncoder):
    def default(self, o: Any) -> Any:
        try:
            return super().default(o)
        except TypeError:
            return repr(o)


class DroppedLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: TextIO | None = None
        self._encoder = _Encoder(ensure_ascii=False)

    def write(self, fate: BoundItem) -> None:
        assert fate.receipt is not None
        item, judgement = fate.item, fate.judgement
        row = {
            "url": judgement.case.page.url,
            "group": short_digest(judgement.verdict.group),
            "reason": judgement.verdict.reason,
            "delivered_by": fate.receipt.url,
            "earlier_run": fate.receipt.earlier,
            "item": ItemAdapter(item).asdict() if ItemAdapter.is_item(item) else item,
        }
        line = self._encoder.encode(row)
        if self._file is None:
            self._path.parent.mkdir(exist_ok=True)
            self._file = self._path.open("a", encoding="utf-8", errors="backslashreplace")
        self._file.write(f"{line}\n")
        self._file.flush()

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # what could not be written was not dropped
                self._file.close()
