"""The ``fields`` of a row of ``changes.jsonl``."""

import json
from collections.abc import Iterable
from typing import Any

from canonbot.core.compare.diffs import common_start

_MAX_TEXT = 1_000
_MAX_VALUES = 200
_CONTEXT = 100


def changed_fields(old: str, new: str, names: Iterable[str] | None = None) -> str:
    """From two sets of stored values. With no ``names``, all fields are shown.

    >>> changed_fields('{"price": 5, "sku": "A"}', '{"price": 6, "sku": "A"}', ["price"])
    '{"price": {"old": 5, "new": 6}}'
    """
    before, after = json.loads(old or "{}"), json.loads(new or "{}")
    known = {**after, **before}
    wanted = known if names is None else filter(known.__contains__, names)
    return json.dumps({name: _shown(before.get(name), after.get(name)) for name in wanted})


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
