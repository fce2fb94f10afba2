"""Words, digits and dotted names in a text."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

WORD = re.compile(r"[^\W_]+")
DIGITS = re.compile(r"\d+")

_MIN_PROSE = 60
_PROSE_READ = 5_000


def has_digit(text: str) -> bool:
    return DIGITS.search(text) is not None


def words_in(text: str) -> set[str]:
    return set(WORD.findall(text.casefold()))


def letters_of(text: str) -> str:
    """The text without its spaces and punctuation."""
    return "".join(WORD.findall(text))


def storable(text: str) -> str:
    """Escapes any half of a surrogate pair, which no file format will take."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


@lru_cache(maxsize=4096)
def is_named(name: str, patterns: tuple[str, ...]) -> bool:
    """Whether a pattern names a field or a path of keys, or one that holds it.

    >>> is_named("meta.trace_id", ("*_id",)), is_named("meta.trace_id", ("meta",))
    (True, True)
    >>> is_named("metal", ("meta",))
    False
    """
    return any(
        name == pattern or fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")
        for pattern in patterns
    )


def is_long_text(text: str) -> bool:
    """Whether a value is a long text. A list of links is none, however it was joined."""
    words = (word for word in text[:_PROSE_READ].split() if "/" not in word or "</" in word)
    return len(text) >= _MIN_PROSE and sum(map(len, words)) >= _MIN_PROSE
