"""The values that are stored of a record, and the ``fields`` of a row of ``changes.jsonl``."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from typing import Any

from canonbot.core.compare.diffs import common_start
from canonbot.core.items.fields import Field, ItemFields

_MAX_TEXT = 1_000
_MAX_VALUES = 200
_CONTEXT = 100


def values_of(items: Iterable[ItemFields], replaced: Mapping[str, str]) -> str:
    """Each field's value as JSON; a list where there are several."""
    fields: dict[str, Field] = defaultdict(Field)
    for item in items:
        for name, field in item.values.items():
            fields[name] += field
    stored = {name: field.as_json() for name, field in fields.items()}
    return json.dumps({**stored, **replaced})


def changed_fields(old: str, new: str, names: Iterable[str] | None = None) -> str:
    """From two sets of stored values. With no ``names``, all fields are shown.

    >>> changed_fields('{"price": 5, "sku": "A"}', '{"price": 6, "sku": "A"}', ["price"])
    '{"price": {"old": 5, "new": 6}}'
    """
    before, after = json.loads(old or "{}"), json.loads(new or "{}")
    known, shown = {**after, **before}, {}
    for name in known if names is None else filter(known.__contains__, names):
        a, b = before.get(name), after.get(name)
        shown[name] = {"old": _cut(a, b), "new": _cut(b, a)}
    return json.dumps(shown)


def _cut(value: Any, other: Any) -> Any:
    """A long text or list is shown from just before its first difference from the other.

    >>> _cut("x" * 5000 + " It is blue.", "x" * 5000 + " It is red.")[-14:]
    'xx It is blue.'
    """
    if not isinstance(value, str | list):
        return value
    if type(other) is not type(value):
        other = value[:0]
    most, context = (_MAX_TEXT, _CONTEXT) if isinstance(value, str) else (_MAX_VALUES, 1)
    is_long = max(len(value), len(other)) > most
    start = max(0, common_start(value, other) - context) if is_long else 0
    shown = value[start : start + most]
    if isinstance(shown, list):
        return list(map(_cut, shown, chain(other[start:], repeat(None))))
    if len(value) > start + most:
        shown += "…"
    return f"…{shown}" if start else shown
