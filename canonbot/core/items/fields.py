"""Taking an item apart into fields, and the digests that are stored of them."""

import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

from itemadapter import ItemAdapter
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from canonbot.core.words import is_named, storable

MIN_LONG_TEXT = 40
"""A shorter value is what the spider aimed at, whatever the page does there."""

_COLLECTIONS = (list, tuple, set, frozenset)
_MAX_DEPTH = 30
_MAX_STORED_TEXT = 200_000
_MAX_STORED_VALUES = 5_000
_SCALARS = (
    *(bytes, int, float, complex, Decimal, Fraction, date, time, timedelta, UUID),
    *(PurePath, Enum, IPv4Address, IPv6Address, type(None)),
)
_SPACES = b" \t\n\r\f\v"
_NO_TEXT = xxh3_64_intdigest(b"")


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

    def as_json(self) -> Any:
        if self.kind == "NoneType":
            return None
        if self.kind in ("int", "float", "bool"):
            with suppress(ValueError):  # as for nan, which JSON lacks
                return json.loads(self.text.lower())
        return self.text[:_MAX_STORED_TEXT]


class Field(list[Value]):
    """The scalars that stand under one name."""

    @property
    def texts(self) -> list[str]:
        return [value.text for value in self]

    @property
    def single(self) -> str:
        """Its text; empty if it has several."""
        return self[0].text if len(self) == 1 else ""

    def as_json(self) -> Any:
        found = list(map(Value.as_json, self[:_MAX_STORED_VALUES]))
        return found[0] if len(found) == 1 else found


class FieldDigests(NamedTuple):
    exact: int
    text: int
    """Of the text of its values alone, without white space."""
    masked: int
    """As ``exact``, with what is not data masked; or one of the small marks in ``reading``."""


class ItemDigests(Struct, array_like=True):
    kind: str
    fields: dict[str, FieldDigests]

    def has_value(self, name: str) -> bool:
        return name in self.fields and self.fields[name].text != _NO_TEXT

    def holds(self, mark: int) -> bool:
        return any(field.masked == mark for field in self.fields.values())


class ItemFields(Struct):
    """An item as it left the spider. Pipelines that change the item later do not change this."""

    values: dict[str, Field]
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
        return is_named(name, self.exact) or (self.is_whole and not is_named(name, self.ignored))

    def excuses(self, name: str) -> bool:
        return not is_named(name, self.exact)


def key_of(item: object, names: Sequence[str]) -> dict[str, Any] | None:
    """None if the item lacks a part of the key.

    >>> key_of({"shop": {"id": 7}, "sku": "A1"}, ["shop.id", "sku"]), key_of({"sku": ""}, ["sku"])
    ({'shop.id': 7, 'sku': 'A1'}, None)
    """
    fields, key = flatten(item), {}
    for name in names:
        field = fields.get(name, Field())
        if not "".join(field.texts).strip():
            return None
        key[name] = field.as_json()
    return key


def flatten(item: object) -> dict[str, Field]:
    """The scalars of each field. Nested keys are joined by dots, and lists add nothing to a name.

    >>> fields = flatten({"name": "Tea", "offers": [{"price": 5}, {"price": 7}]})
    >>> {name: field.texts for name, field in fields.items()}
    {'name': ['Tea'], 'offers.price': ['5', '7']}
    """
    fields: dict[str, Field] = {}
    _add(fields, "", "", item, ())
    return fields


def _add(
    fields: dict[str, Field], name: str, position: str, value: object, around: tuple[int, ...]
) -> None:
    if kind := scalar_kind(value):
        fields.setdefault(name, Field()).append(Value(position, kind, text_of(value)))
        return
    members = members_of(value, around)
    if members is None or not all(map(scalar_kind, members)):
        fields.setdefault(name, Field()).append(
            Value(position, f"opaque {secrets.token_hex()}", "")
        )
        return
    if not members:
        fields.setdefault(name, Field()).append(Value(position, type(value).__name__, ""))
    around, is_listed = (*around, id(value)), isinstance(value, _COLLECTIONS)
    for key, inner in members.items():
        own_name = "" if is_listed else storable(text_of(key))
        _add(fields, ".".join(filter(None, (name, own_name))), f"{position}/{key!r}", inner, around)


def scalar_kind(value: object) -> str:
    """The name of its type, if such values are known by their text. Otherwise empty."""
    kind: type = type(value)
    return _scalar_kind(kind)


@lru_cache(maxsize=256)
def _scalar_kind(kind: type) -> str:
    if issubclass(kind, str):
        return "str"
    is_url = kind.__module__.startswith("pydantic") and kind.__name__.endswith("Url")
    return kind.__name__ if is_url or issubclass(kind, _SCALARS) else ""


def members_of(value: object, around: tuple[int, ...]) -> Mapping[Any, object] | None:
    """Its members, by their keys or indexes. None if the value cannot be read.

    ``around`` has the ids of the values that hold it. One that holds itself cannot be read.
    """
    if len(around) > _MAX_DEPTH or id(value) in around:
        return None
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=repr)
    if isinstance(value, (list, tuple)):
        return dict(enumerate(value))
    if isinstance(value, (dict, Mapping)):
        return value
    if ItemAdapter.is_item(value):
        return {**ItemAdapter(value), **(getattr(value, "model_extra", None) or {})}
    return None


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
