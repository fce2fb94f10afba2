"""The values in JSON, plain or flattened into one array whose entries point at each other."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from canonbot.core.data.datum import LINKED_DATA, Container, Datum, Keys, below
from canonbot.core.words import storable


class _Number(str):
    """Numbers stay as written: as floats, two long ones could become equal."""


class _Integer(_Number):
    """It may be a pointer."""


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
    strict=False,
    parse_float=_Number,
    parse_int=_Integer,
    parse_constant=_Number,
    object_pairs_hook=_object,
)
_NAMING_VALUES = 8


def leading_json(text: str, parent: Container | None = None) -> tuple[list[Datum], str]:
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
    return list(_leaves(_unflattened(root) or root, parent)), text[end:].strip()


def _leaves(root: Any, outermost: Container | None) -> Iterator[Datum]:
    """In the order of the keys."""
    pending: list[tuple[Keys, Any, str, Container | None, int]] = [((), root, "", outermost, 0)]
    while pending:
        keys, value, role, parent, number = pending.pop()
        if isinstance(value, str):
            is_string = not isinstance(value, _Number)
            yield Datum(keys, storable(str(value)), role, parent, number, is_string)
            continue
        if not isinstance(value, dict | list) or not value:
            yield Datum(keys, json.dumps(value), role, parent, number)
            continue
        container = Container(parent, keys, "[" if isinstance(value, list) else "{", number)
        container.in_breadcrumbs = parent is not None and parent.in_breadcrumbs
        if isinstance(value, list):
            pending += ((keys, value[n], role, container, n) for n in range(len(value))[::-1])
        else:
            container.in_breadcrumbs |= value.get("@type") == "BreadcrumbList"
            role = LINKED_DATA if "@type" in value else role
            pending += ((below(keys, k), value[k], role, container, 0) for k in sorted(value)[::-1])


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
        if not _points_into(pointer, table):  # it may name a type, such as "Date"
            return None if isinstance(pointer, _Integer) and pointer[0] == "-" else pointer
        index = int(pointer)
        found, is_new = table[index], index not in reached
        reached.add(index)
        if not isinstance(found, dict | list):
            return found
        if not is_new:  # reading it again could take exponential time
            return _named_again(found, table)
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
            is_pointer = key.startswith("_") and key[1:].isdecimal()
            name = entry(_Integer(key[1:])) if is_pointer else key
            made[name if isinstance(name, str) and name not in made else key] = entry(pointer)
    return root if has_keys and len(reached) == len(table) else None


def _points_into(value: Any, table: list[Any]) -> bool:
    return isinstance(value, _Integer) and len(value) <= 9 and 0 <= int(value) < len(table)


def _named_again(flat: dict[str, Any] | list[Any], table: list[Any]) -> str:
    """What stands for an entry that was read before: the start of its first few plain values."""
    pointers = islice(flat.values() if isinstance(flat, dict) else flat, _NAMING_VALUES)
    values = (table[int(pointer)] for pointer in pointers if _points_into(pointer, table))
    return " ".join(["(repeated)", *(value[:80] for value in values if isinstance(value, str))])
