"""The paths in JSON that the user says are not content."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from canonbot.core.data.datum import Keys

_ARRAY = re.compile(r"\[\*?\]")


def clean_path(path: str) -> str:
    """The path as canonbot spells it. Arrays have no step of their own.

    >>> clean_path("$.items[*].seen_at"), clean_path("/meta/id")
    ('items.seen_at', 'meta.id')
    """
    plain = _ARRAY.sub("", path.replace("/", ".") if path.startswith("/") else path)
    plain = plain.removeprefix("$.").strip(".")
    if not plain or "[" in plain or ".." in plain:
        raise ValueError(f"{path!r} is not a path of keys, such as meta.request_id or items.*.seen")
    return plain


@lru_cache(maxsize=4096)
def _covers(pattern: str, keys: Keys) -> bool:
    path = ".".join(keys)
    spellings = {pattern, pattern.replace(".*.", ".")}
    return any(fnmatchcase(path, p) or fnmatchcase(path, f"{p}.*") for p in spellings)


def is_ignored(keys: Keys, patterns: Sequence[str]) -> bool:
    """Whether a pattern names the value, or something that holds it.

    >>> is_ignored(("meta", "server", "name"), ["meta"]), is_ignored(("metal",), ["meta"])
    (True, False)
    """
    return any(_covers(pattern, keys) for pattern in patterns)
