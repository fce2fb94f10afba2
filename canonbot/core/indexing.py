"""What a page tells search engines beside its declaration: robots directives and alternates."""

import re
from collections.abc import Iterable
from itertools import islice

from canonbot.core.content.document import Document
from canonbot.core.urls import is_web, resolve, url_key

MAX_ALTERNATES = 100

_BOT = re.compile(r"\s*([\w-]+)\s*:(.*)", re.DOTALL)
_TAKE_A_VALUE = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


def bars_indexing(values: Iterable[str]) -> bool:
    """Whether ``X-Robots-Tag`` headers, or the contents of robots ``meta`` elements, say noindex.

    >>> [bars_indexing([v]) for v in ("NONE", "googlebot: nofollow, noindex", "nofollow noindex")]
    [True, True, True]
    >>> [bars_indexing([v]) for v in ("otherbot: nofollow, noindex", "max-image-preview: none")]
    [False, False]
    """
    for value in values:
        bot = "googlebot"
        for directive in value.lower().split(","):
            named = _BOT.match(directive)
            if named and named[1] not in _TAKE_A_VALUE:
                bot, directive = named[1], named[2]
            words = directive.replace(";", " ").split()
            if bot == "googlebot" and ("noindex" in words or words == ["none"]):
                return True
    return False


Alternates = tuple[tuple[str, str], ...]
"""Each ``hreflang``, with the key of its URL."""


def alternates_of(
    links: Iterable[tuple[str, str]], base: str, encoding: str = "utf-8"
) -> Alternates:
    """
    >>> alternates_of([(" DE", "/de"), ("fr", "mailto:a@b"), ("", "/")], "http://h/en")
    (('de', 'http://h/de'),)
    """
    found = ((name.strip().lower()[:20], _key_of(href, base, encoding)) for name, href in links)
    return tuple(islice(filter(all, found), MAX_ALTERNATES))


def alternates_in(document: Document) -> tuple[Alternates, str]:
    """The translations, and the key of the AMP copy."""
    languages, amp_copy = [], ""
    for node in document.tags("link"):
        attrs = node.attrs
        relations = attrs.sget("rel").lower()
        if "alternate" in relations and attrs.sget("hreflang"):
            languages.append((attrs.sget("hreflang"), attrs.sget("href")))
        elif "amphtml" in relations:
            amp_copy = amp_copy or _key_of(attrs.sget("href"), document.base, document.encoding)
    return alternates_of(languages, document.base, document.encoding), amp_copy


def _key_of(href: str, base: str, encoding: str) -> str:
    url = resolve(base, href.strip(), encoding)
    return url_key(url) if url and is_web(url) else ""
