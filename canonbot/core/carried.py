"""Spelling a request's callback and carried data. Digests of these spellings are stored."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fnmatch import fnmatchcase
from functools import partial
from pathlib import PurePath
from types import FunctionType, MethodType, NoneType
from uuid import UUID

from itemadapter import ItemAdapter

from canonbot.core.digests import digest

UNREADABLE = "\0"

_PLAIN = (
    str,
    bytes,
    int,
    float,
    Decimal,
    date,
    time,
    timedelta,
    UUID,
    PurePath,
    Enum,
    type,
    NoneType,
)
_MAX_DEPTH = 20


def key_id(callback: str, carried: Mapping[str, str]) -> str:
    return digest(callback, *(f"{key}={value}" for key, value in sorted(carried.items())))


@dataclass
class Speller:
    """Spells two values alike only if they are surely equal. What it cannot read equals nothing."""

    spider: object
    ignored_keys: Sequence[str]

    def carried(
        self, meta: Mapping[str, object], arguments: Mapping[str, object]
    ) -> dict[str, str]:
        """A digest of each piece of carried data, by its key."""
        return {
            f"{holder}[{key!r}]": digest(self.spell(value))
            for holder, entries in (("meta", meta), ("cb_kwargs", arguments))
            for key, value in entries.items()
            if not any(fnmatchcase(str(key), pattern) for pattern in self.ignored_keys)
        }

    def spell(self, value: object, path: tuple[int, ...] = ()) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if value is self.spider:
            return "spider"
        if len(path) > _MAX_DEPTH or id(value) in path:
            return UNREADABLE + secrets.token_hex()
        spell = partial(self.spell, path=(*path, id(value)))
        if isinstance(value, MethodType):
            if is_method_of(self.spider, value):
                return value.__name__
            return f"{spell(value.__self__)}.{spell(value.__func__)}"
        if isinstance(value, FunctionType):
            return _name_of(value) + spell((_captured_by(value), value.__defaults__))
        if isinstance(value, partial):
            return spell((value.func, value.args, value.keywords))
        if isinstance(value, list | tuple):
            return f"[{','.join(map(spell, value))}]"
        if isinstance(value, set | frozenset):
            return f"{{{','.join(sorted(map(spell, value)))}}}"
        if isinstance(value, Mapping):
            entries = value.items()
        elif ItemAdapter.is_item(value):
            entries = ItemAdapter(value).items()
        else:
            return UNREADABLE + secrets.token_hex()
        return f"{type(value).__name__}({','.join(sorted(map(spell, entries)))})"


def _name_of(function: FunctionType) -> str:
    """A lambda or a local function may share its name with another, so it also gets its line."""
    line = function.__code__.co_firstlineno if "<" in function.__qualname__ else ""
    return f"{function.__module__}.{function.__qualname__}{line}"


def _captured_by(function: FunctionType) -> list[object]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return [cell.cell_contents for name, cell in cells if name != "__class__"]


def is_method_of(spider: object, value: object) -> bool:
    if not isinstance(value, MethodType) or value.__self__ is not spider:
        return False
    return bool(getattr(spider, value.__name__, None) == value)
