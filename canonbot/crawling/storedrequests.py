"""A request as JSON, so that it can be made after all, by any worker or after a pause."""

from typing import Any

from scrapy import Request, Spider
from scrapy.utils.request import request_from_dict

from canonbot.skipping.stored import from_json, to_json

_PRIVATE = (b"Authorization", b"Proxy-Authorization", b"Cookie", "http_pass", "proxy")


def stored_request(request: Request, spider: Spider | None) -> str | None:
    """JSON that restores the request exactly, if there is any that holds no credentials."""
    if request.cookies or any(name in (*request.headers, *request.meta) for name in _PRIVATE):
        return None
    try:
        fields = request.to_dict(spider=spider)
    except ValueError:  # its callback is no method of the spider
        return None
    del fields["body"]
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
    return request_from_dict({**fields, "dont_filter": True}, spider=spider)
