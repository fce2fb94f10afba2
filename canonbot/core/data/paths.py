"""The paths in JSON that the user says are not content."""

from canonbot.core.data.datum import Keys
from canonbot.core.words import is_named


def clean_path(path: str) -> str:
    """The path as canonbot spells it. Arrays have no step of their own.

    >>> clean_path("$.items[*].seen_at"), clean_path("/meta/id")
    ('items.seen_at', 'meta.id')
    """
    plain = path.replace("/", ".") if path.startswith("/") else path
    plain = plain.replace("[*]", "").replace("[]", "").removeprefix("$.").strip(".")
    if not plain or "[" in plain or ".." in plain:
        raise ValueError(f"{path!r} is not a path of keys, such as meta.request_id or items.*.seen")
    return plain


def is_ignored(keys: Keys, patterns: tuple[str, ...]) -> bool:
    """In ``items.*.seen`` the ``*`` may stand for an array, which has no step in the keys."""
    return is_named(".".join(keys), (*patterns, *(p.replace(".*.", ".") for p in patterns)))
