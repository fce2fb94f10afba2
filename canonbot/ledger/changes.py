"""The values of items as they are stored, and as a row of ``changes.jsonl`` shows them."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from canonbot.core.compare.diffs import common_start
from canonbot.core.compare.pagediff import Comparison
from canonbot.core.items.fields import ItemFields, Value, flatten
from canonbot.stores.records import ChangeRow, Run

_MAX_STORED_TEXT = 200_000
_MAX_STORED_VALUES = 5_000
_MAX_TEXT = 1_000
_MAX_VALUES = 200
_CONTEXT = 100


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


def describe(
    run: Run, kind: str, key: str, url: str, values: tuple[str, str], names: Iterable[str] | None
) -> ChangeRow:
    """``values`` are the old and the new ones. With no ``names``, all fields are shown."""
    before, after = (json.loads(side or "{}") for side in values)
    known = {**after, **before}
    fields = {
        name: _shown(before.get(name), after.get(name))
        for name in (known if names is None else names)
        if name in known
    }
    at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return ChangeRow(kind, key, url, json.dumps(fields), run.name, at)


def changes_on_page(comparison: Comparison) -> list[dict[str, str]]:
    return [{"place": d.place, "old": d.other, "new": d.this} for d in comparison.differences]


def _shown(old: Any, new: Any) -> dict[str, Any]:
    """A long text or list is shown from just before its first difference.

    >>> _shown("x" * 5000 + " It is red.", "x" * 5000 + " It is blue.")["new"][-14:]
    'xx It is blue.'
    """
    if type(old) is type(new) is list and max(len(old), len(new)) > _MAX_VALUES:
        first = max(0, common_start(old, new) - 1)
        old, new = old[first:], new[first:]
    if type(old) is type(new) is list:
        pairs = [_shown(a, b) for a, b in zip(old[:_MAX_VALUES], new, strict=False)]
        old, new = (
            [pair[side] for pair in pairs] + _cut(values[len(pairs) : _MAX_VALUES], 0)
            for side, values in (("old", old), ("new", new))
        )
        return {"old": old, "new": new}
    start = 0
    if type(old) is type(new) is str and max(len(old), len(new)) > _MAX_TEXT:
        start = max(0, common_start(old, new) - _CONTEXT)
    return {"old": _cut(old, start), "new": _cut(new, start)}


def _cut(value: Any, start: int) -> Any:
    if isinstance(value, list):
        return [_cut(entry, 0) for entry in value[:_MAX_VALUES]]
    if not isinstance(value, str):
        return value
    shown = value[start : start + _MAX_TEXT]
    if len(value) > start + _MAX_TEXT:
        shown += "…"
    return f"…{shown}" if start else shown


def row_of(change: ChangeRow) -> dict[str, Any]:
    return {
        "change": change.change,
        "key": json.loads(change.key or "null"),
        "url": change.url,
        "fields": json.loads(change.fields or "{}"),
        "run": change.run,
        "at": change.at,
        "why": change.why or None,
        "now_at": change.now_at or None,
        **({"page": change.page} if change.page else {}),
    }
