"""An item's key and values, as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from canonbot.core.items.fields import ItemFields, Value, flatten

_MAX_STORED_TEXT = 200_000
_MAX_STORED_VALUES = 5_000


def key_of(item: object, names: Sequence[str]) -> dict[str, Any] | None:
    """None if the item lacks a part of the key.

    >>> key_of({"shop": {"id": 7}, "sku": "A1"}, ["shop.id", "sku"]), key_of({"sku": ""}, ["sku"])
    ({'shop.id': 7, 'sku': 'A1'}, None)
    """
    fields = flatten(item)
    found = {name: fields.get(name, ()) for name in names}
    if not all(any(value.text.strip() for value in values) for values in found.values()):
        return None
    return {name: _plain(values) for name, values in found.items()}


def values_of(items: Iterable[ItemFields], replaced: Mapping[str, str]) -> str:
    """Each field's value as JSON; a list where there are several."""
    fields: dict[str, list[Value]] = {}
    for item in items:
        for name, values in item.values.items():
            fields.setdefault(name, []).extend(values)
    stored = {name: _plain(values[:_MAX_STORED_VALUES]) for name, values in fields.items()}
    return json.dumps({**stored, **replaced})


def _plain(values: Sequence[Value]) -> Any:
    found = list(map(_scalar, values))
    return found[0] if len(found) == 1 else found


def _scalar(value: Value) -> Any:
    if value.kind == "NoneType":
        return None
    if value.kind in ("int", "float", "bool"):
        with suppress(ValueError):  # as for nan, which JSON lacks
            return json.loads(value.text.lower())
    return value.text[:_MAX_STORED_TEXT]
