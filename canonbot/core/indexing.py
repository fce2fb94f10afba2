"""What a page tells search engines beside its declaration: robots directives and alternates."""

import re
from collections.abc import Iterable
from typing import NamedTuple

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


class Alternates(NamedTuple):
    languages: tuple[tuple[str, str], ...]
    """Each ``hreflang``, with the key of its URL."""
    amp_copy: str


def alternates_in(document: Document) -> Alternates:
    languages: list[tuple[str, str]] = []
    amp_copy = ""
    for node in document.tags("link"):
        attrs = node.attrs
        relations = attrs.sget("rel").lower()
        language = attrs.sget("hreflang").strip().lower() if "alternate" in relations else ""
        if language or "amphtml" in relations:
            url = resolve(document.base, attrs.sget("href").strip(), document.encoding)
            if url is None or not is_web(url):
                continue
            if not language:
                amp_copy = amp_copy or url_key(url)
            elif len(languages) < MAX_ALTERNATES:
                languages.append((language[:20], url_key(url)))
    return Alternates(tuple(languages), amp_copy)
