"""The files beside an SQLite state: its spool of bodies, and the default states of earlier runs."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from io import BufferedWriter, FileIO
from pathlib import Path

from canonbot.stores.base import RUNS_KEPT

_SEGMENTS = 8
_BUFFER = 2**17


def for_owner(path: str | os.PathLike[str], flags: int) -> int:
    """An ``opener`` for files that hold pages or items, which no other user may read."""
    return os.open(path, flags, 0o600)


def newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)


class FileSpool:
    """Bodies on disk, in a few files. When the cap is reached the oldest file goes."""

    def __init__(self, folder: Path, cap: int) -> None:
        self._folder = folder
        self._cap = cap
        found = newest_first(folder.glob("*.bodies"))
        self._sizes = {path.stem: path.stat().st_size for path in reversed(found)}
        """By the name of each file, from the oldest to the one that is being written."""
        self._file: BufferedWriter | None = None
        self._name = ""

    def write(self, data: bytes, tag: str) -> str:
        if len(data) > self._cap / 2:
            return ""
        if self._file is None or self._sizes[self._name] + len(data) > self._cap / _SEGMENTS:
            self._file = self._new_file(tag)
        while sum(self._sizes.values()) + len(data) > self._cap:
            self.discard(next(iter(self._sizes)))
        start = self._sizes[self._name]
        self._sizes[self._name] += len(data)
        try:
            self._file.write(data)
        except OSError:
            self.close()  # offsets in this file can no longer be trusted
            raise
        return f"{self._name}:{start}:{len(data)}"

    def _new_file(self, tag: str) -> BufferedWriter:
        self.close()
        self._folder.mkdir(0o700, exist_ok=True)
        self._name = tag + secrets.token_hex(4)
        file = FileIO(self._path(self._name), "x", opener=for_owner)
        self._sizes[self._name] = 0
        return BufferedWriter(file, _BUFFER)

    def read(self, ticket: str) -> bytes | None:
        try:
            name, start, length = ticket.split(":")
            if self._file is not None and name == self._name:
                self._file.flush()
            with FileIO(os.path.join(self._folder, os.path.basename(f"{name}.bodies"))) as file:
                file.seek(int(start))
                data = file.read(int(length))
        except (OSError, ValueError):
            return None
        return data if len(data) == int(length) else None

    def files_without(self, tag: str) -> list[str]:
        return [name for name in self._sizes if not name.startswith(tag)]

    def discard(self, name: str) -> None:
        del self._sizes[name]
        with suppress(OSError):  # a file that stays costs only space
            self._path(name).unlink()

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.bodies"

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # a body that is missing only keeps pages apart
                self._file.close()
            self._file = None


def spool_of(state: Path) -> Path:
    return state.with_name(f"{state.name}-spool")


def discard_spool(state: Path) -> None:
    shutil.rmtree(spool_of(state), ignore_errors=True)


def prune_states(own: Path, in_use: str) -> None:
    """Delete the default states beside ``own`` but the latest few, and the one named ``in_use``."""
    with suppress(OSError):  # a file that stays costs only space
        own.with_suffix(".default").touch()  # a file that the user put there is never deleted
        others = set(own.parent.glob("*.sqlite3")) - {own}
        defaults = (path for path in others if path.with_suffix(".default").exists())
        for path in set(newest_first(defaults)[RUNS_KEPT - 1 :]) - {own.parent / in_use}:
            discard_spool(path)
            for ending in (".sqlite3", ".sqlite3-wal", ".default"):
                path.with_suffix(ending).unlink(missing_ok=True)
