"""A request as JSON, so that it can be made after all, by any worker or after a pause."""

import json
from typing import Any

from scrapy import Request, Spider
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.request import request_from_dict

from canonbot.crawling.headers import titled
from canonbot.crawling.meta import FROM_EXEMPT

_SECRET_HEADERS = (b"Authorization", b"Proxy-Authorization", b"Cookie")
_SECRET_KEYS = ("http_user", "http_pass", "ftp_password", "proxy", "proxy_headers")
# JSON has no sets, tuples or bytes, so those are stored under a tag.
_TAG = "canonbot_type"
_COLLECTIONS: dict[str, type] = {"set": set, "frozenset": frozenset, "tuple": tuple}


def stored_request(request: Request, spider: Spider | None) -> str | None:
    """JSON that restores the request exactly, if there is any that holds no credentials."""
    names = {*titled(request.headers), *request.meta}
    has_secret = not names.isdisjoint((*_SECRET_HEADERS, *_SECRET_KEYS, FROM_EXEMPT))
    if has_secret or request.cookies or "@" in urlparse_cached(request).netloc:
        return None
    try:
        fields = request.to_dict(spider=spider)
    except ValueError:  # its callback is no method of the spider
        return None
    for name in ("body", "id", "parent_id"):  # an id means nothing in another process
        del fields[name]
    fields["headers"] = {
        name.decode("latin-1"): [value.decode("latin-1") for value in values]
        for name, values in request.headers.items()
    }
    return None if "_class" in fields else to_json(fields)


def restored_request(stored: str, spider: Spider | None) -> Request:
    """It passes the dupefilter, which has seen it."""
    fields: dict[str, Any] = from_json(stored)
    fields.pop("_class", None)  # stored data never chooses what is imported
    fields["headers"] = {
        name: [value.encode("latin-1") for value in values]
        for name, values in fields["headers"].items()
    }
    fields["meta"]["skip_dupefilter_once"] = True
    return request_from_dict(fields, spider=spider)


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
