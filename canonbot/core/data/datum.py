"""One value of a script or of a JSON document."""

import re
from dataclasses import dataclass
from functools import lru_cache

from msgspec import Struct

from canonbot.core.digests import short_digest
from canonbot.core.tokens import is_token
from canonbot.core.words import storable

Keys = tuple[str, ...]

MINOR = "minor"
"""Part of a program, or a short value that nothing names."""
ARGUMENT = "argument"
"""A string that is passed to a function. It may be one chunk of a longer payload."""
REFERENCE = "reference"
"""It points at another part of its payload."""
LINKED_DATA = "linked data"

_MAX_KEYS = 16
_MAX_KEY = 80
_PROSE = re.compile(r"\w[,.:;!?]? +\w|[^\0-\x7f]|^\d+[.,]\d+$")


@dataclass(slots=True, eq=False, repr=False)
class Container:
    """One object, list or pair of brackets. It is equal only to itself."""

    container: "Container | None"
    keys: Keys
    opening: str
    """Its bracket; or a quote, for a string that carries data."""
    number: int = 0
    """Which entry of its own container it is."""
    in_breadcrumbs: bool = False

    @property
    def is_list(self) -> bool:
        return self.opening in "[("


class Datum(Struct, gc=False):
    keys: Keys
    text: str
    role: str = ""
    container: Container | None = None
    """What it stands directly in."""
    number: int = 0
    """Which entry of its container it is."""
    is_string: bool = False
    unit: int = 0
    """Equal for the values of one script, or of one row of a payload."""
    in_row: bool = False
    """It stands in a payload of numbered rows, which point at each other."""

    @property
    def opening(self) -> str:
        """As for a container: a value has no bracket."""
        return ""

    @property
    def key(self) -> str:
        return self.keys[-1] if self.keys else ""

    def spelled_out(self) -> str:
        """The value with its quotes and its entries, as in ``sizes[1].name: "M"``."""
        steps: list[str] = []
        keys, number, holder = self.keys, self.number, self.container
        while holder is not None and len(steps) < _MAX_KEYS:
            steps.append(f"[{number}]" if holder.is_list else "".join(f".{k}" for k in keys[-1:]))
            keys, number, holder = holder.keys, holder.number, holder.container
        text = f'"{self.text}"' if self.is_string else self.text
        return f"{''.join(reversed(steps)).lstrip('.')}: {text}"


def below(keys: Keys, key: str) -> Keys:
    """The path one key further down. A key that repeats, as in a tree, stands once.

    >>> below(("menu", "children"), "children"), below(("menu",), "name")
    (('menu', 'children'), ('menu', 'name'))
    """
    if len(key) > _MAX_KEY:
        key = key[:_MAX_KEY] + short_digest(key)
    if not key or (keys and keys[-1] == key):
        return keys
    if len(keys) == _MAX_KEYS:
        keys = (short_digest(*keys[:2]), *keys[2:])
    return (*keys, storable(key))


@lru_cache(maxsize=4096)
def is_generated(key: str) -> bool:
    """Whether a key is a token in mixed case. One in a single case may be a record's id.

    >>> is_generated("$f45QxVteEmhm401c"), is_generated("priceWithoutTaxes")
    (True, False)
    """
    is_mixed = sum(map(str.isupper, key)) > 1 and not key.isupper()
    return is_mixed and len(key) >= 10 and "/" not in key and is_token(key)


def is_prose(text: str) -> bool:
    """Whether a value reads as words or an amount, and not as a name in a program.

    >>> is_prose("Sold out"), is_prose("9.50"), is_prose("default")
    (True, True, False)
    """
    return _PROSE.search(text) is not None
