"""Building a request of canonbot's own from one of the spider's, the model."""

from collections.abc import Mapping

from scrapy import Request
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.url import strip_url

from canonbot.core.urls import split
from canonbot.crawling import compat

OWN = "canonbot_fetch"
"""The meta key that marks our requests; its value is ``target`` or ``again``."""

_ROUTE_KEYS = ("cookiejar", "dont_merge_cookies", "bindaddress", "dont_obey_robotstxt")
_CREDENTIAL_KEYS = ("http_user", "http_pass", "http_auth_domain", "download_slot")
_HARMLESS_HEADERS = (b"Accept", b"Accept-Language", b"User-Agent", b"Proxy-Authorization")
_STALE_HEADERS = (b"Referer", b"Host", b"Range", b"If-None-Match", b"If-Modified-Since")


def request_like(
    model: Request, url: str, why: str, meta: Mapping[str, object], refers: bool
) -> Request:
    """The caller has checked that the URL may be fetched, so the offsite check is passed over.

    With ``refers``, the model's URL is the referer on its own origin, since some pages need one.
    """
    headers = model.headers.copy()
    for name in _STALE_HEADERS:
        headers.pop(name, None)
    keys: tuple[str, ...] = (*_ROUTE_KEYS, compat.SPIDERS_HEADERS)
    if model.meta.get(compat.PROXY_BY_SCHEME):  # the target's scheme may have another
        headers.pop(b"Proxy-Authorization", None)
    else:
        keys += ("proxy", *compat.PROXY_KEYS)
    if _origin(url) == _origin(model.url):
        keys += _CREDENTIAL_KEYS
        if refers:
            headers[b"Referer"] = strip_url(model.url)
    else:  # any header of the user's may be a credential
        for name in set(headers) - set(_HARMLESS_HEADERS):
            del headers[name]
    inherited = {key: model.meta[key] for key in keys if key in model.meta}
    own = {
        OWN: why,
        "allow_offsite": True,
        "dont_redirect": True,
        "dont_retry": True,
        "dont_cache": why == "again",
    }
    return Request(url, NO_CALLBACK, headers=headers, meta={**inherited, **meta, **own})


def _origin(url: str) -> str:
    return split(url)[0].lower()
