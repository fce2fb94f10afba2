"""What can be told of a page without parsing its body: its head, and keys for its headings.

Most pages have no duplicate, and share no key with another. Where the markup is not plain enough to
be sure of its headings, there is no glance, and the page is read in full.
"""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from itertools import islice
from typing import NamedTuple

from canonbot.core.digests import short_digest
from canonbot.core.tokens import with_short_ids
from canonbot.core.words import letters_of

MAX_HEADINGS = 100

_MAX_HEADING = 4_000
_MAX_TAGS = 2_000
_MAX_TAG_LENGTH = 10_000
_MAX_PLAIN_RUN = 2**16
_LONG_HEAD = 2**14
# Spelling out both cases is several times quicker than IGNORECASE.
_TAGS = re.compile(rb"<[hHbBlLmM](?:(?<=[hH])(1)|[aA][sS][eE]|[iI][nN][kK]|[eE][tT][aA])[\s/>]")
_TITLE_END = re.compile(rb"</[tT][iI][tT][lL][eE]\s*>")
_BELONGS_IN_HEAD = re.compile(rb"<base|canonical|og:url|robots|googlebot|hreflang|amphtml|&#")
# A tag must match in one way only. With two, a failed match of n tags would take 2**n steps.
_ATTRIBUTES = rb"""(?:\s[^<>"']*(?:(?:"[^"<]*"|'[^'<]*')[^<>"']*)*|/)?>"""
_TAG = re.compile(rb"</?[a-zA-Z][^\s<>/]*" + _ATTRIBUTES)
_INLINE = (
    rb"(?:a|b|br|cite|code|div|em|font|g|i|img|input|label|mark|p|path|small|span|strong|sub|sup"
    rb"|svg|time|u|use|wbr)"
)
_HEADING = re.compile(rb"<h1%s((?:[^<]|</?%s%s)*)</h1" % (_ATTRIBUTES, _INLINE, _ATTRIBUTES), re.I)
_END_OF_HIDER = {
    b"<!--": b"-->",
    b"<script": b"</script",
    b"<noscript": b"</noscript",
    b"<template": b"</template",
}
_HIDER = re.compile(b"|".join(_END_OF_HIDER))
_LINK = re.compile(rb"<[aA]\s")
_BLOCK_TAG = re.compile(rb"<(/?)div", re.IGNORECASE)
_PLAIN_IN_HEAD = (
    rb"<!doctype[^<>]*>|<!--(?![->])[^-]*(?:-[^-]+)*-->|<title%s[^<]*</title>"
    rb"|</?(?:html|head|meta|link|base)%s" % (_ATTRIBUTES, _ATTRIBUTES)
)
_UP_TO_CODE = re.compile(
    rb"[^<]*(?:(?:%s)[^<]*)*<(script|style)%s" % (_PLAIN_IN_HEAD, _ATTRIBUTES), re.IGNORECASE
)
# After "<!--", a script may go on past a "</script>".
_END_OF_CODE = re.compile(rb"<(?:/(script|style)>|/script|/style|!--)", re.IGNORECASE)


class Glance(NamedTuple):
    head: bytes
    """The markup up to the title's end, or to the last tag that may declare something."""
    headings: list[str]
    linked: list[str]
    """The headings that hold a link, as a site's logo does."""


def glance_at(html: bytes) -> Glance | None:
    """``html`` is in UTF-8.

    >>> glance_at(b"<title>Shop</title><style></style><h1>Green <b>tea</b></h1><p>")
    Glance(head=b'<title>Shop</title>', headings=['Green tea'], linked=[])
    """
    tags = list(islice(_TAGS.finditer(html), _MAX_TAGS))
    starts = [found.start() for found in tags if found.lastindex]
    if len(tags) == _MAX_TAGS or len(starts) > MAX_HEADINGS:
        return None
    headings: list[str] = []
    linked: list[str] = []
    for start in sorted(set(starts).difference(_hidden(html, starts))):
        markup = _heading_at(html, start)
        if markup is None:
            return None
        headings.append(unescape(_TAG.sub(b"", markup).decode("utf-8", "backslashreplace")))
        if _LINK.search(markup):
            linked.append(headings[-1])
    title = _TITLE_END.search(html)
    if title is None or not any(map(letters_of, headings)):
        return None
    return Glance(_head(html, tags, title.end()), headings, linked)


def _head(html: bytes, tags: list[re.Match[bytes]], end_of_title: int) -> bytes:
    others = (found.start() for found in reversed(tags) if not found.lastindex)
    spans = ((at, _end_of_tag(html, at)) for at in others if at >= end_of_title)
    ends = (end for start, end in spans if _BELONGS_IN_HEAD.search(html[start:end].lower()))
    end = next(ends, end_of_title)
    return html[:end] if end < _LONG_HEAD else without_code(html, end)


def without_code(html: bytes, end: int) -> bytes:
    """The markup up to ``end``, with its scripts and styles emptied for as long as it is plain.

    >>> without_code(b"<style>p {}</style><div><script>go()</script>", 45)
    b'<style></style><div><script>go()</script>'
    """
    parts: list[bytes] = []
    start = position = 0
    while opening := _UP_TO_CODE.match(html, position, min(end, position + _MAX_PLAIN_RUN)):
        closing = _END_OF_CODE.search(html, opening.end(), end)
        if closing is None or (closing[1] or b"").lower() != opening[1].lower():
            break
        parts.append(html[start : opening.end()])
        start, position = closing.span()
    return b"".join([*parts, html[start:end]])


def _hidden(html: bytes, positions: list[int]) -> Iterator[int]:
    """The positions that stand in a comment, a script or a template that ends.

    >>> list(_hidden(b"<!-- <script> <h1> --><h1>", [14, 22]))
    [14]
    """
    end = 0
    for position in positions:
        while opening := _HIDER.search(html, end, position):
            end = html.find(_END_OF_HIDER[opening[0]], opening.start())
            if end < 0:
                return
        if position < end:
            yield position


def _end_of_tag(html: bytes, start: int) -> int:
    tag = _TAG.match(html, start, start + _MAX_TAG_LENGTH)
    return tag.end() if tag else start + _MAX_TAG_LENGTH


def _heading_at(html: bytes, start: int) -> bytes | None:
    found = _HEADING.match(html, start, start + _MAX_HEADING)
    if found is None:
        return None
    depth = 0
    for closing in _BLOCK_TAG.findall(found[1]):
        depth += -1 if closing else 1
        if depth < 0:  # it would close the heading too
            return None
    return found[1]


def own_headings(glance: Glance, title: str) -> tuple[list[str], list[str]]:
    """The headings that name this page, and those that its site may repeat on every page.

    The title tells which are its own. For a copy with another title, two more entries join them:
    without the linked ones, and all.

    >>> headings = Glance(b"", ["Shop", "Tea", "Reviews"], ["Shop"])
    >>> own_headings(headings, "Tea | Shop")
    (['Tea', 'Tea Reviews', 'Shop Tea Reviews'], [])
    >>> own_headings(headings, "Offers")
    (['Tea Reviews', 'Shop Tea Reviews'], ['Shop', 'Tea', 'Reviews'])
    """
    if len(glance.headings) == 1:
        return glance.headings, []
    plain = [text for text in glance.headings if text not in glance.linked and letters_of(text)]
    letters = letters_of(title)
    named = [heading for heading in plain if letters_of(heading) in letters]
    return [*named, " ".join(plain), " ".join(glance.headings)], [] if named else glance.headings


def heading_keys(title: str, headings: Iterable[str]) -> tuple[str, ...]:
    """Pages that have one content share at least one of these.

    >>> heading_keys("", ["Green  tea!"]) == heading_keys("", ["Green tea"])
    True
    """
    found = dict.fromkeys(filter(None, map(letters_of, map(with_short_ids, (title, *headings)))))
    return tuple(map(short_digest, found))
