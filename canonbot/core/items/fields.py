"""Taking an item apart into fields, and the digests that are stored of them."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from ipaddress import IPv4Address, IPv6Address
from pathlib import PurePath
from typing import NamedTuple
from uuid import UUID

from itemadapter import ItemAdapter
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from canonbot.core.words import is_named, storable

_MAX_DEPTH = 30
_SCALARS = (
    *(str, bytes, int, float, complex, Decimal, Fraction, date, time, timedelta, UUID),
    *(PurePath, Enum, IPv4Address, IPv6Address, type(None)),
)
_SPACES = b" \t\n\r\f\v"


class Value(NamedTuple):
    """One scalar of an item."""

    position: str
    """The keys and indexes that lead to it."""
    kind: str
    """The name of its type."""
    text: str

    @property
    def is_opaque(self) -> bool:
        return self.kind.startswith("opaque ")


class FieldDigests(NamedTuple):
    exact: int
    text: int
    """Of the text of its values alone, without white space."""
    masked: int
    """As ``exact``, with marks for what is not data."""


class ItemDigests(Struct, array_like=True):
    kind: str
    fields: dict[str, FieldDigests]

    def has_value(self, name: str) -> bool:
        return name in self.fields and self.fields[name].text != text_digest([])


class ItemFields(Struct):
    """An item as it left the spider. Pipelines that change the item later do not change this."""

    values: dict[str, list[Value]]
    digests: ItemDigests
    masked: dict[str, list[str]] = {}
    """The texts of the fields that hold a clock or a generated id, with marks for those."""
    made_ids: dict[str, list[str]] = {}
    """By field, the ids that neither the reply nor the carried data holds."""
    site_ids: list[str] = []
    """The fields with an id that one of them does hold."""


class FieldChoice(NamedTuple):
    """Which fields are compared, by the user's settings."""

    is_whole: bool = True
    ignored: tuple[str, ...] = ()
    exact: tuple[str, ...] = ()
    """These are always compared, and get no excuse."""

    def includes(self, name: str) -> bool:
        if not self.excuses(name):
            return True
        return self.is_whole and not (self.ignored and is_named(name, self.ignored))

    def excuses(self, name: str) -> bool:
        return not (self.exact and is_named(name, self.exact))


def flatten(item: object) -> dict[str, list[Value]]:
    """The scalars of each field. Nested keys are joined by dots, and lists add nothing to a name.

    >>> fields = flatten({"name": "Tea", "offers": [{"price": 5}, {"price": 7}]})
    >>> {name: [value.text for value in values] for name, values in fields.items()}
    {'name': ['Tea'], 'offers.price': ['5', '7']}
    """
    fields: dict[str, list[Value]] = {}
    _add(fields, "", "", item, ())
    return fields


def _add(
    fields: dict[str, list[Value]], name: str, position: str, value: object, around: tuple[int, ...]
) -> None:
    if type(value) is not dict and (isinstance(value, _SCALARS) or _is_pydantic_url(value)):
        kind = "str" if isinstance(value, str) else type(value).__name__
        fields.setdefault(name, []).append(Value(position, kind, text_of(value)))
        return
    is_endless = len(around) > _MAX_DEPTH or id(value) in around
    entries = None if is_endless else _entries(value)
    if entries is None:
        fields.setdefault(name, []).append(Value(position, f"opaque {secrets.token_hex()}", ""))
        return
    if not entries:
        fields.setdefault(name, []).append(Value(position, type(value).__name__, ""))
    around = (*around, id(value))
    for key, step, inner in entries:
        inner_name = f"{name}.{key}" if name and key else name or key
        _add(fields, inner_name, f"{position}/{step}", inner, around)


def _entries(value: object) -> list[tuple[str, str, object]] | None:
    """The name, the step in the position and the value of each entry; None for an unknown type."""
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=repr)
    if isinstance(value, (list, tuple)):
        return [("", str(index), inner) for index, inner in enumerate(value)]
    if not isinstance(value, (dict, Mapping)):
        if not ItemAdapter.is_item(value):
            return None
        value = {**ItemAdapter(value), **(getattr(value, "model_extra", None) or {})}
    if not all(isinstance(key, _SCALARS) for key in value):
        return None
    return [(storable(text_of(key)), repr(key), inner) for key, inner in value.items()]


def _is_pydantic_url(value: object) -> bool:
    kind = type(value)
    return kind.__module__.startswith("pydantic") and kind.__name__.endswith("Url")


def text_of(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    return "" if value is None else str(value)


def exact_digest(values: Sequence[Value], texts: Iterable[str]) -> int:
    """Of the places and types of some values, with these texts."""
    pairs = zip(values, texts, strict=True)
    spelled = [f"{value.position} {value.kind} {len(text)} {text}" for value, text in pairs]
    return xxh3_64_intdigest(_encode("".join(spelled)))


def text_digest(texts: Iterable[str]) -> int:
    """
    >>> text_digest(["Green", "tea\\n"]) == text_digest(["Green tea"])
    True
    """
    return xxh3_64_intdigest(_encode("".join(texts)).translate(None, _SPACES))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def encoded(text: str) -> bytes:
    """The bytes that a text was made from, if ``text_of`` made it."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeError:
        return b""
