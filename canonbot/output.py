"""The folder of results. Files are replaced whole, and one run holds the folder at a time."""

import errno
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from canonbot.errors import CanonbotError, SettingError

_FOLDER_LOCK = ".run.lock"


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip(".") or "_"


def last_stats(folder: Path) -> dict[str, Any]:
    """What ``stats.json`` holds; nothing if it is missing or damaged."""
    try:
        stats = json.loads((folder / "stats.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return stats if isinstance(stats, dict) else {}


class Output:
    """If another run is using ``folder``, this one gets a folder of its own inside it."""

    def __init__(self, folder: Path, run: str) -> None:
        self.folder = folder
        self._lock = FileLock(folder / ".lock", timeout=0, thread_local=False)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise PermissionError(errno.EACCES, "it is read-only")
            if not self._take(run):
                self.folder = folder / safe_name(run)
                self.folder.mkdir(exist_ok=True)
        except OSError as error:
            raise SettingError(
                f"CANONBOT_OUTPUT: cannot write to the folder {folder} ({error.strerror}). "
                "Set CANONBOT_OUTPUT to a writable folder, or leave it empty to write no files."
            ) from None

    def _take(self, run: str) -> bool:
        holder = self.folder / ".run"
        with FileLock(self.folder / _FOLDER_LOCK):
            try:
                self._lock.acquire()
            except Timeout:
                # The workers of one run share their results.
                return holder.read_text("utf-8") == run
            holder.write_text(run, "utf-8")
        return True

    def close(self) -> None:
        self._lock.release()


class Drafts:
    """New files for a folder, under hidden names until all are complete."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder = folder
        self._stack = stack
        self.paths: dict[Path, Path] = {}
        """From where each file belongs to its draft."""
        self.removed: list[Path] = []
        """Old files that go, with no new one in their place."""

    def open(self, name: str, encoding: str = "utf-8") -> TextIO:
        path = self._folder / name
        draft = self.paths[path] = _hidden(path)
        return self._stack.enter_context(_create(draft, encoding))

    def remove(self, name: str) -> None:
        self.removed.append(self._folder / name)


@contextmanager
def replacing_results(folder: Path) -> Iterator[Drafts]:
    """Write files that take the place of the old ones all together, or not at all."""
    files = ExitStack()
    drafts = Drafts(folder, files)
    try:
        with files:
            yield drafts
        with FileLock(folder / _FOLDER_LOCK):  # the workers of one run may finish together
            _swap(drafts.paths, drafts.removed)
    except OSError as error:
        raise CanonbotError(
            f"The results in {folder} were not replaced: {error}. Close any program that has one "
            "open and check that the folder can be written; then use canonbot report with --state."
        ) from None
    finally:
        _discard(drafts.paths.values())


def _swap(drafts: Mapping[Path, Path], removed: Iterable[Path]) -> None:
    """Windows cannot move a file that is open, so all old files go aside before a new one comes."""
    old = {path: _hidden(path) for path in (*drafts, *removed) if path.exists()}
    with ExitStack() as undo:
        for source, target in [*old.items(), *((draft, path) for path, draft in drafts.items())]:
            os.replace(source, target)
            undo.callback(os.replace, target, source)
        undo.pop_all()
    _discard(old.values())


def _create(path: Path, encoding: str) -> TextIO:
    """JSON from a site may hold half a surrogate pair, which no encoding can write."""
    return path.open("w", encoding=encoding, errors="backslashreplace", newline="")


def _hidden(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}")


def _discard(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # a hidden file that stays costs only space
            path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write a file that takes the place of ``path`` only once it is complete."""
    draft = _hidden(path)
    try:
        with _create(draft, "utf-8") as file:
            yield file
        os.replace(draft, path)
    finally:
        _discard([draft])
