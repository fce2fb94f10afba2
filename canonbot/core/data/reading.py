"""All the values of a page's scripts, with the data that their strings carry."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import count

from cachetools import LRUCache, cached

from canonbot.core.data.code import values_in_code
from canonbot.core.data.datum import (
    ARGUMENT,
    MINOR,
    REFERENCE,
    Container,
    Datum,
    Keys,
    below,
    is_prose,
)
from canonbot.core.data.jsontext import leading_json

_MAX_NESTING = 3
_CACHED_VALUES = 50_000
_ROW = re.compile(r"^[0-9a-f]{0,4}:(?=\S)", re.MULTILINE)
_STRUCTURED = re.compile(r'(?:[0-9a-f]{0,4}:[A-Z]{0,2})?[\[{]{1,9}\s*"|[0-9a-f]{1,4}:.*\n')
_NO_POINTERS = ("$$", "$D", "$n")  # a dollar sign, a date and a large number


def values_in_json(text: str, first_unit: int = 0) -> list[Datum]:
    """Text that is not JSON is read as code.

    >>> [(d.keys, d.text) for d in values_in_json('{"state": "{\\\\"stock\\\\": 4}"}')]
    [(('state', 'stock'), '4')]
    """
    return list(
        _with_nested(_in_unit(_read(text), first_unit), count(first_unit + 1), _MAX_NESTING)
    )


def values_in_scripts(scripts: Sequence[str]) -> list[Datum]:
    """A payload that was cut into the arguments of several calls is read as one."""
    units = count(1)
    data: list[Datum] = []
    for script in scripts:
        data += _in_unit(_values_in_script(script), next(units))
    payloads: dict[Keys, list[str]] = {
        datum.keys: [] for datum in data if datum.role == ARGUMENT and _STRUCTURED.match(datum.text)
    }
    rest = []
    for datum in data:
        if datum.keys not in payloads:
            rest.append(datum)
        elif datum.role == ARGUMENT:
            payloads[datum.keys].append(datum.text)
        else:  # such as the number that says what kind of chunk follows
            datum.role = datum.role or MINOR
            rest.append(datum)
    found = list(_with_nested(rest, units, _MAX_NESTING))
    for keys, chunks in payloads.items():
        found += _inside(Datum(keys, "".join(chunks), unit=next(units)), units, _MAX_NESTING)
    return found


def _in_unit(data: list[Datum], unit: int) -> list[Datum]:
    return [Datum(d.keys, d.text, d.role, d.container, d.number, d.is_string, unit) for d in data]


def _weight(data: list[Datum]) -> int:
    return 20 + sum(1 + len(datum.text) // 100 for datum in data)


@cached(LRUCache(_CACHED_VALUES, _weight))
def _values_in_script(script: str) -> list[Datum]:
    """Most scripts stand on every page of a site."""
    return values_in_code(script)


def _read(text: str, parent: Container | None = None) -> list[Datum]:
    data, rest = leading_json(text, parent)
    return [*data, *values_in_code(rest, parent)]


def _with_nested(data: Iterable[Datum], units: Iterator[int], depth: int) -> Iterator[Datum]:
    for datum in data:
        if depth and _STRUCTURED.match(datum.text):
            yield from _inside(datum, units, depth)
        else:
            yield datum


def _inside(string: Datum, units: Iterator[int], depth: int) -> Iterator[Datum]:
    """The values in a string. Its rows, as in ``1f:["$","p"]``, are numbered by chance."""
    keys, text = string.keys, string.text
    if not _ROW.match(text):
        found = _read(text.strip(), Container(string.container, keys, '"', string.number))
        yield from _with_nested(_below(keys, found, string.unit), units, depth - 1)
        return
    for row in _ROW.split(text):
        found = _read(row.strip())
        for datum in found:
            datum.role, datum.in_row = _role_in_row(datum), True
        yield from _with_nested(_below(keys, found, next(units)), units, depth - 1)


def _below(keys: Keys, data: list[Datum], unit: int) -> list[Datum]:
    for datum in data:
        datum.keys, datum.unit = _joined(keys, datum.keys), unit
        if datum.role == MINOR and is_prose(datum.text):
            datum.role = ""
    return data


@lru_cache(maxsize=4096)
def _joined(keys: Keys, more: Keys) -> Keys:
    return reduce(below, more, keys)


def _role_in_row(datum: Datum) -> str:
    if datum.text[:1] == "$" and datum.text[:2] not in _NO_POINTERS and " " not in datum.text:
        return REFERENCE
    return MINOR if len(datum.key) <= 2 or datum.key == "children" else datum.role
