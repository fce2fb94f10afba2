"""The values of items as they are stored and shown, and the key that names a record."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from canonbot.core.items.fields import ItemFields, Value, flatten

_MAX_TEXT = 1_000
_MAX_VALUES = 200


def key_of(item: object, names: Sequence[str]) -> dict[str, Any] | None:
    """None if the item lacks a part of the key.

    >>> key_of({"shop": {"id": 7}, "sku": "A1"}, ["shop.id", "sku"]), key_of({"sku": ""}, ["sku"])
    ({'shop.id': 7, 'sku': 'A1'}, None)
    """
    fields = flatten(item)
    found = {name: fields.get(name, ()) for name in names}
    if not all(any(value.text.strip() for value in values) for values in found.values()):
        return None
    return {name: _shown(values, limit=None) for name, values in found.items()}


def values_of(items: Iterable[ItemFields]) -> str:
    """Each field's value as JSON; a list where there are several. Long texts are cut."""
    fields: dict[str, list[Value]] = {}
    for item in items:
        for name, values in item.values.items():
            fields.setdefault(name, []).extend(values)
    return json.dumps({name: _shown(values[:_MAX_VALUES]) for name, values in fields.items()})


def changed_fields(old: str, new: str, names: Iterable[str] | None) -> dict[str, dict[str, Any]]:
    """The old and new values of some fields, or of all.

    >>> changed_fields('{"price": 5, "name": "Tea"}', '{"price": 6, "name": "Tea"}', ["price"])
    {'price': {'old': 5, 'new': 6}}
    """
    before: Mapping[str, Any] = json.loads(old or "{}")
    after: Mapping[str, Any] = json.loads(new or "{}")
    known = {**after, **before}
    return {
        name: {"old": before.get(name), "new": after.get(name)}
        for name in (known if names is None else names)
        if name in known
    }


def _shown(values: Sequence[Value], limit: int | None = _MAX_TEXT) -> Any:
    shown = [_plain(value, limit) for value in values]
    return shown[0] if len(shown) == 1 else shown


def _plain(value: Value, limit: int | None) -> Any:
    if value.kind == "NoneType":
        return None
    if value.kind in ("int", "float", "bool"):
        with suppress(ValueError):  # as for nan, which JSON lacks
            return json.loads(value.text.lower())
    return value.text if limit is None or len(value.text) <= limit else f"{value.text[:limit]}…"
