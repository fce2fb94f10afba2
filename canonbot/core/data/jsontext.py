"""The values in JSON, plain or flattened into one array whose entries point at each other."""

import json
import re
from collections.abc import Iterator
from typing import Any

from canonbot.core.data.datum import LINKED_DATA, Datum, Keys, below, printable


class _Integer(str):
    """Numbers stay as written: as floats, two long ones could become equal."""


class _Repeated(list[Any]):
    """The values of a key that an object has more than once."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        found = {key: _Repeated() for key in found}
        for key, value in pairs:
            found[key].append(value)
    return found


_DECODER = json.JSONDecoder(
    strict=False, parse_float=str, parse_int=_Integer, parse_constant=str, object_pairs_hook=_object
)
_LITERALS = {None: "null", True: "true", False: "false"}
_KEY_POINTER = re.compile(r"_(\d{1,9})")


def leading_json(text: str) -> tuple[list[Datum], str]:
    """The values of the JSON that a text starts with, if any, and the rest of the text.

    >>> [(d.keys, d.text) for d in leading_json('{"offer": {"price": 9.50}}')[0]]
    [(('offer', 'price'), '9.50')]
    >>> [(d.keys, d.text) for d in leading_json('[{"offer": 1}, {"price": 2}, 9.50]')[0]]
    [(('offer', 'price'), '9.50')]
    """
    try:
        root, end = _DECODER.raw_decode(text)
    except (ValueError, RecursionError):
        return [], text
    if not isinstance(root, dict | list):
        return [], text
    return list(_leaves(_unflattened(root) or root)), text[end:].strip()


def _leaves(root: Any) -> Iterator[Datum]:
    """In the order of the keys. Breadcrumbs are boilerplate here as in markup."""
    pending: list[tuple[Keys, Any, str, int]] = [((), root, "", 0)]
    records = 0
    while pending:
        keys, value, role, record = pending.pop()
        if isinstance(value, str):
            yield Datum(keys, printable(str(value)), role, record)
        elif not isinstance(value, dict | list):
            yield Datum(keys, _LITERALS[value], role, record)
        elif not value:
            yield Datum(keys, json.dumps(value), role, record)
        elif isinstance(value, list):
            records += 1
            pending += ((keys, item, role, records) for item in reversed(value))
        elif value.get("@type") != "BreadcrumbList":
            records += 1
            role = LINKED_DATA if "@type" in value else role
            pending += ((below(keys, k), value[k], role, records) for k in sorted(value)[::-1])


def _unflattened(table: Any) -> Any:
    """The tree that a flattened array stands for, as devalue and turbo-stream write it; or None.

    One more value would shift every pointer after it, so such arrays cannot be compared as written.
    An array counts as one only if its first entry leads to all the others.
    """
    if not isinstance(table, list) or len(table) < 3 or not isinstance(table[0], dict | list):
        return None
    reached = {0}
    pending: list[tuple[Any, Any]] = []

    def entry(pointer: Any) -> Any:
        if not isinstance(pointer, _Integer):
            return pointer  # the name of a type, such as "Date"
        if len(pointer) > 9 or not 0 <= int(pointer) < len(table):
            return None if pointer.startswith("-") else pointer
        index = int(pointer)
        found, is_new = table[index], index not in reached
        reached.add(index)
        if not isinstance(found, dict | list):
            return found
        if not is_new:  # reading it again could take exponential time
            return "(repeated)"
        pending.append((found, type(found)()))
        return pending[-1][1]

    root = type(table[0])()
    pending.append((table[0], root))
    has_keys = False
    while pending:
        flat, made = pending.pop()
        if isinstance(flat, list):
            made += map(entry, flat)
            continue
        for key, pointer in flat.items():
            if not isinstance(pointer, _Integer):
                return None
            has_keys = True
            named = _KEY_POINTER.fullmatch(key)
            name = entry(_Integer(named[1])) if named else key
            made[name if isinstance(name, str) and name not in made else key] = entry(pointer)
    return root if has_keys and len(reached) == len(table) else None
