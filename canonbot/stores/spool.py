"""Bodies on disk, in a few files. When the cap is reached the oldest file goes."""

import secrets
import shutil
from collections import deque
from contextlib import suppress
from io import BufferedWriter, FileIO
from pathlib import Path

from canonbot.stores.private import for_owner

_SEGMENTS = 8
_BUFFER = 2**17


class FileSpool:
    def __init__(self, folder: Path, cap: int) -> None:
        self._folder = folder
        self._cap = cap
        found = sorted(folder.glob("*.bodies"), key=lambda path: path.stat().st_mtime_ns)
        self._full = deque((path, path.stat().st_size) for path in found)
        self._full_size = sum(size for _, size in self._full)
        self._file: BufferedWriter | None = None
        self._name = ""
        self._written = 0

    def write(self, data: bytes, tag: str) -> str:
        if len(data) > self._cap / 2:
            return ""
        if self._file is not None and self._written + len(data) > self._cap / _SEGMENTS:
            self.close()
        while self._full and self._full_size + self._written + len(data) > self._cap:
            path, size = self._full.popleft()
            path.unlink(missing_ok=True)
            self._full_size -= size
        if self._file is None:
            self._folder.mkdir(0o700, exist_ok=True)
            self._name = tag + secrets.token_hex(4)
            self._file = BufferedWriter(
                FileIO(self._path(self._name), "x", opener=for_owner), _BUFFER
            )
        start = self._written
        try:
            self._written += self._file.write(data)
        except OSError:
            self.close()  # offsets in this file can no longer be trusted
            raise
        return f"{self._name}:{start}:{len(data)}"

    def read(self, ticket: str) -> bytes | None:
        try:
            name, start, length = ticket.split(":")
            if self._file is not None and name == self._name:
                self._file.flush()
            with self._path(Path(name).name).open("rb") as file:
                file.seek(int(start))
                data = file.read(int(length))
        except (OSError, ValueError):
            return None
        return data if len(data) == int(length) else None

    def files_without(self, tag: str) -> list[Path]:
        return [path for path, _ in self._full if not path.name.startswith(tag)]

    def discard(self, paths: list[Path]) -> None:
        for path in paths:
            with suppress(OSError):
                path.unlink()
        self._full = deque(entry for entry in self._full if entry[0] not in paths)
        self._full_size = sum(size for _, size in self._full)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.bodies"

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # a body that is missing only keeps pages apart
                self._file.close()
            self._full.append((self._path(self._name), self._written))
            self._full_size += self._written
            self._file, self._written = None, 0


def spool_of(state: Path) -> Path:
    return state.with_name(f"{state.name}-spool")


def discard_spool(state: Path) -> None:
    shutil.rmtree(spool_of(state), ignore_errors=True)
