"""The folder ``dropped/``. Its items are as the spider made them, so only the owner may read it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from itemadapter import ItemAdapter

from canonbot.crawling.undocumented import FeedEncoder
from canonbot.stores.files import for_owner, newest_first

_ANY_WORKER = "[0-9a-f]" * 12
_UNCHANGED = ".unchanged.jsonl"


class DroppedFiles:
    """Each worker has a file, and another for the items that an earlier run delivered."""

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
    if ItemAdapter.is_item(value):
        return {str(key): _with_text_keys(inner) for key, inner in ItemAdapter(value).items()}
    return list(map(_with_text_keys, value)) if isinstance(value, list | tuple) else value
