"""A request's ``meta`` and headers: which keys are the spider's own, and copies of them."""

from collections.abc import Container, Mapping
from copy import copy
from functools import lru_cache
from typing import Any, TypeVar

from itemadapter import is_item
from scrapy import Item
from scrapy.http import Headers

K = TypeVar("K")
V = TypeVar("V")

SCRAPY_KEYS = frozenset(
    """
    allow_offsite autothrottle_dont_adjust_delay bindaddress body_file cache_timestamp
    cached_response cookiejar delay delayed depth depth_reset dont_cache dont_merge_cookies
    dont_obey_robotstxt dont_redirect dont_retry download_fail_on_dataloss download_handler
    download_latency download_maxsize download_slot download_timeout download_warnsize
    ftp_local_filename ftp_passive ftp_password ftp_user give_up_log_level handle_httpstatus_all
    handle_httpstatus_list http_auth_domain http_pass http_user is_robotstxt_request is_secure
    is_start_request link_text max_retry_times priority_adjust proxy proxy_headers
    redirect_http_codes redirect_reasons redirect_times redirect_ttl redirect_urls referrer_policy
    retry_times rule_name skip_dupefilter_once verbatim_url
    """.split()  # noqa: SIM905
)
"""The public keys that Scrapy sets or reads. A test holds them against the installed Scrapy."""

OWN = "canonbot_fetch"
"""Marks canonbot's own requests; its value is ``target`` or ``again``."""
OTHER_ORIGIN = "canonbot_other_origin"
"""Marks those which go to another origin than their page's."""
FROM_EXEMPT = "canonbot_from_exempt"
"""Marks a request that was made on an exempt page. Its referer must not be recorded."""

_OWN_PRIVATE = "canonbot_private_keys"
"""The keys with a leading underscore that the spider set, if it set any."""
_SCALARS = (str, bytes, int, float, type(None))


def note_private_keys(meta: dict[str, Any], parent: Mapping[str, Any]) -> None:
    """Call this as a request is made. The spider may have copied its meta from ``parent``.

    >>> meta = {"_mine": 1, "_copied": 2}
    >>> note_private_keys(meta, parent={"_copied": 2})
    >>> own_meta(meta | {"_added_later": 3, "depth": 1, "sku": "A"})
    {'_mine': 1, 'sku': 'A'}
    """
    if private := {key for key in meta if str(key).startswith("_")}:
        added_on_the_way = parent.keys() - parent.get(_OWN_PRIVATE, ())
        meta[_OWN_PRIVATE] = sorted(private - added_on_the_way)


def own_meta(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keys of Scrapy and canonbot, and the private ones that were added on the way."""
    private = meta.get(_OWN_PRIVATE, ())
    return {
        key: value
        for key, value in without(meta, SCRAPY_KEYS).items()
        if key in private or not str(key).startswith(("_", "canonbot_"))
    }


def only(entries: Mapping[K, V], keys: Container[K]) -> dict[K, V]:
    return {key: value for key, value in entries.items() if key in keys}


def without(entries: Mapping[K, V], keys: Container[K]) -> dict[K, V]:
    return {key: value for key, value in entries.items() if key not in keys}


_title = lru_cache(256)(bytes.title)  # so that thousands of remembered requests share each name


def titled(headers: Headers) -> dict[bytes, list[bytes]]:
    """Scrapy keeps each name as it was written. Lists and digests need one spelling.

    >>> titled(Headers({"x-country": "GB", "ETag": "1"}))
    {b'X-Country': [b'GB'], b'Etag': [b'1']}
    """
    return {_title(name): list(values) for name, values in dict.items(headers)}


def joined(headers: Headers, name: bytes) -> bytes:
    """All the values of a header. Empty if it has none."""
    return b",".join(headers.getlist(name))


def copied(value: Any, copies: dict[int, Any]) -> Any:
    """Copy dicts and lists at any depth, and sets and items. Share other objects, like loaders."""
    if isinstance(value, _SCALARS):
        return value
    if id(value) in copies:  # it may contain itself
        return copies[id(value)]
    if type(value) is dict:
        entries = copies[id(value)] = {}
        entries.update({key: copied(entry, copies) for key, entry in value.items()})
        return entries
    if type(value) is list:
        members = copies[id(value)] = []
        members.extend(copied(member, copies) for member in value)
        return members
    if isinstance(value, Item | set):
        return value.copy()
    return copy(value) if is_item(value) else value
