"""Creating files that hold pages or items, which no other user of the machine may read."""

import os


def for_owner(path: str | os.PathLike[str], flags: int) -> int:
    """An ``opener`` for ``open``. A file that exists keeps its permissions."""
    return os.open(path, flags, 0o600)
