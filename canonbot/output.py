"""The folder of results. Files are replaced whole, and one run holds the folder at a time."""

import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from canonbot.errors import SettingError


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
            if not self._take(run):
                self.folder = folder / safe_name(run)
                self.folder.mkdir(exist_ok=True)
        except OSError as error:
            raise SettingError(
                f"CANONBOT_OUTPUT: cannot write to the folder {folder} ({error.strerror})."
            ) from None

    def _take(self, run: str) -> bool:
        holder = self.folder / ".run"
        with FileLock(self.folder / ".run.lock"):
            try:
                self._lock.acquire()
            except Timeout:
                return (
                    holder.read_text("utf-8") == run
                )  # the workers of one run share their results
            holder.write_text(run, "utf-8")
        return True

    def close(self) -> None:
        self._lock.release()


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Write a file that takes the place of ``path`` only once it is complete."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
