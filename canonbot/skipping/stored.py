"""The fields of a request as JSON, which has no sets, tuples or bytes of its own."""

import json
from typing import Any

_TAG = "canonbot_type"
_COLLECTIONS: dict[str, type] = {"set": set, "frozenset": frozenset, "tuple": tuple}


def to_json(fields: dict[str, Any]) -> str | None:
    """None unless ``from_json`` gives the same back.

    >>> from_json(to_json({"seen": {b"a"}, "size": (1, 2)})), to_json({"lock": object()})
    ({'seen': {b'a'}, 'size': (1, 2)}, None)
    """
    try:
        text = json.dumps(_tagged(fields))
        return text if from_json(text) == fields else None
    except (TypeError, ValueError, KeyError, RecursionError):
        return None


def from_json(text: str) -> Any:
    return json.loads(text, object_hook=_untagged)


def _tagged(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: _tagged(inner) for key, inner in value.items()}
    if kind is list:
        return list(map(_tagged, value))
    if kind is bytes:
        return {_TAG: "bytes", "value": value.decode("latin-1")}
    if kind in _COLLECTIONS.values():
        return {_TAG: kind.__name__, "value": list(map(_tagged, value))}
    return value


def _untagged(found: dict[str, Any]) -> Any:
    if _TAG not in found:
        return found
    if found[_TAG] == "bytes":
        return found["value"].encode("latin-1")
    return _COLLECTIONS[found[_TAG]](found["value"])
