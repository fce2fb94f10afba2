"""Spelling a request's callback and carried data. Digests of these spellings are stored."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from types import FunctionType, MethodType

from canonbot.core.digests import digest
from canonbot.core.items.fields import members_of, scalar_kind

UNREADABLE = "\0"


@dataclass(frozen=True)
class CallbackKey:
    """The callback and carried data of a request. Only pages with equal keys replace each other."""

    callback: str
    carried: dict[str, str]
    """A digest of each piece of carried data, by its key."""
    text: str | None = ""
    """All that came with the request, in lower case. None if some of it cannot be read."""
    unsteady: frozenset[str] = frozenset()
    """The pieces that equal nothing: an item loader, or one that holds the time now."""

    @cached_property
    def id(self) -> str:
        return digest(self.callback, *map("=".join, sorted(self.carried.items())))

    @cached_property
    def steady(self) -> "CallbackKey":
        """Where whole items are compared, they show whether the unsteady pieces mattered."""
        carried = {key: self.carried[key] for key in self.carried.keys() - self.unsteady}
        return CallbackKey(self.callback, carried, self.text)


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

    def spell(self, value: object, around: tuple[int, ...] = ()) -> str:
        """A value is taken apart as an item is. A callback is known by what it holds."""
        if scalar_kind(value) or isinstance(value, type):
            return repr(value)
        if value is self.spider:
            return "spider"
        spell = partial(self.spell, around=(*around, id(value)))
        if isinstance(value, MethodType):
            if is_method_of(self.spider, value):
                return value.__name__
            return f"{spell(value.__self__)}.{spell(value.__func__)}"
        if isinstance(value, FunctionType) and id(value) not in around:  # it may call itself
            return _name_of(value) + spell((_captured_by(value), value.__defaults__))
        if isinstance(value, partial):
            return spell((value.func, value.args, value.keywords))
        members = members_of(value, around)
        if members is None:
            return UNREADABLE + secrets.token_hex()
        if isinstance(value, list | tuple):
            return f"[{','.join(map(spell, value))}]"
        if isinstance(value, set | frozenset):
            return f"{{{','.join(sorted(map(spell, value)))}}}"
        return f"{type(value).__name__}({','.join(sorted(map(spell, members.items())))})"


def _name_of(function: FunctionType) -> str:
    """A lambda or a local function may share its name with another, so it also gets its line."""
    line = function.__code__.co_firstlineno if "<" in function.__qualname__ else ""
    return f"{function.__module__}.{function.__qualname__}{line}"


def _captured_by(function: FunctionType) -> list[object]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return [cell.cell_contents for name, cell in cells if name != "__class__"]


def is_method_of(spider: object, value: object) -> bool:
    if getattr(value, "__self__", None) is not spider:
        return False
    return bool(getattr(spider, getattr(value, "__name__", ""), None) == value)
