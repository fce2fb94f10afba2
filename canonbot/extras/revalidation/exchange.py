"""One request beside the stored reply of its URL."""

from dataclasses import dataclass, field

from scrapy.http import Headers

from canonbot.core.digests import digest
from canonbot.core.pages import Page
from canonbot.crawling.meta import joined, without
from canonbot.extras.revalidation.lastmod import has_passed
from canonbot.stores.records import StoredReply

VALIDATORS = "validators"
LASTMOD = "lastmod"
NOTHING = StoredReply(Page("", ""), {}, "", 0)
"""Stands for the reply of a request that has none stored."""
CONDITIONS = {b"If-None-Match": b"Etag", b"If-Modified-Since": b"Last-Modified"}
OF_THE_TRANSFER = (b"Content-Encoding", b"Content-Length", b"Transfer-Encoding")
# These may differ from night to night and leave the reply as it is, unless it says otherwise.
_INCIDENTAL = frozenset((b"Cookie", b"Referer", b"User-Agent", b"Proxy-Authorization"))


@dataclass(eq=False)
class Exchange:
    """It lasts from the downloader to the end of the request's callback."""

    headers: dict[bytes, list[bytes]]
    """Of the request, before any condition is added."""
    carried: str
    lastmod: str = ""
    """Empty unless ``CANONBOT_TRUST_LASTMOD`` is on, and a sitemap has dated the page."""
    stored: StoredReply = field(default_factory=lambda: NOTHING)
    """The reply to a request like this one."""
    vouchers: set[str] = field(default_factory=set)
    """What can say that the stored reply still holds: ``LASTMOD`` and ``VALIDATORS``."""
    spared_by: str = ""
    size: int = 0

    def terms(self, reply: Headers) -> str:
        """Of all that may have shaped a reply: credentials, carried data, and what it varies by."""
        vary = joined(reply, b"Vary").title().replace(b" ", b"").split(b",")
        if b"private" in joined(reply, b"Cache-Control").lower():
            vary.append(b"Cookie")
        named = without(self.headers, _INCIDENTAL.difference(vary))
        return digest(self.carried, repr(sorted(named.items())))

    def take(self, stored: StoredReply, uses_validators: bool) -> None:
        if stored.terms != self.terms(Headers(stored.headers)):
            return
        self.stored = stored
        if stored.lastmod == self.lastmod and has_passed(self.lastmod, stored.checked_at):
            self.vouchers.add(LASTMOD)
        if uses_validators and conditions_for(stored):
            self.vouchers.add(VALIDATORS)


def conditions_for(stored: StoredReply) -> dict[bytes, bytes]:
    """The headers that ask whether the stored reply still holds."""
    conditions = {}
    for condition, name in CONDITIONS.items():
        for value in Headers(stored.headers).getlist(name)[:1]:
            # Apache adds "-gzip" to an ETag, and then does not know it again.
            spellings = dict.fromkeys((value, value.replace(b'-gzip"', b'"')))
            conditions[condition] = b", ".join(spellings)
    return conditions
