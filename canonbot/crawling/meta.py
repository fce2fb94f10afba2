"""Which keys of a request's ``meta`` are the spider's own."""

from collections.abc import Mapping
from typing import Any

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

FROM_EXEMPT = "canonbot_from_exempt"
"""Marks a request that was made on an exempt page. Its referer must not be recorded."""

_OWN_PRIVATE = "canonbot_private_keys"
"""The keys with a leading underscore that the spider set, if it set any."""


def note_private_keys(meta: dict[str, Any], parent: Mapping[str, Any]) -> None:
    """Call this as a request is made. The spider may have copied its meta from ``parent``.

    >>> meta = {"_mine": 1, "_copied": 2}
    >>> note_private_keys(meta, parent={"_copied": 2})
    >>> own_meta(meta | {"_added_later": 3, "depth": 1, "sku": "A"})
    {'_mine': 1, 'sku': 'A'}
    """
    own = [key for key in meta if _is_private(key) and (key not in parent or _is_own(key, parent))]
    if own:
        meta[_OWN_PRIVATE] = own


def own_meta(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keys of Scrapy and canonbot, and the private ones that were added on the way."""
    return {key: value for key, value in meta.items() if _is_own(key, meta)}


def _is_own(key: str, meta: Mapping[str, Any]) -> bool:
    if _is_private(key):
        return key in meta.get(_OWN_PRIVATE, ())
    return key not in SCRAPY_KEYS and not str(key).startswith("canonbot_")


def _is_private(key: object) -> bool:
    return str(key).startswith("_")
