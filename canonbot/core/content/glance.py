"""What can be told of a page without parsing its body: its head, and keys for its headings.

Most pages have no duplicate, and share no key with another. Where the markup is not plain enough to
be sure of its headings, there is no glance, and the page is read in full.
"""

import re
from collections.abc import Iterable
from html import unescape
from typing import NamedTuple

from canonbot.core.digests import short_digest

MAX_HEADINGS = 30

_MAX_HEADING = 4_000
_MAX_TAG = 10_000
_NOT_LETTERS = re.compile(r"[\W_]+")
# Spelling out both cases is several times quicker than IGNORECASE.
_TAGS = re.compile(rb"<(?:[hH](1)|[bB][aA][sS][eE]|[lL][iI][nN][kK]|[mM][eE][tT][aA])(?=[\s/>])")
_TITLE_END = re.compile(rb"</[tT][iI][tT][lL][eE]\s*>")
_BELONGS_IN_HEAD = re.compile(rb"<base|canonical|og:url|robots|googlebot|hreflang|amphtml|&#")
_ATTRIBUTES = rb"""(?:\s[^<>"']*(?:(?:"[^"<]*"|'[^'<]*')[^<>"']*)*)?/?>"""
_TAG = re.compile(rb"</?[a-zA-Z][^\s<>/]*" + _ATTRIBUTES)
_INLINE = rb"(?:a|b|br|cite|code|div|em|font|i|img|mark|p|small|span|strong|sub|sup|time|u|wbr)"
_HEADING = re.compile(rb"<h1%s((?:[^<]|</?%s%s)*)</h1" % (_ATTRIBUTES, _INLINE, _ATTRIBUTES), re.I)
_LINK = re.compile(rb"<[aA]\s")
_BLOCK_TAG = re.compile(rb"<(/?)div", re.IGNORECASE)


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
    headings: list[str] = []
    linked: list[str] = []
    others: list[int] = []
    for found in _TAGS.finditer(html):
        if found.lastindex is None:
            others.append(found.start())
            continue
        markup = _heading_at(html, found.start())
        if markup is None or len(headings) == MAX_HEADINGS:
            return None
        headings.append(unescape(_TAG.sub(b"", markup).decode("utf-8", "backslashreplace")))
        if _LINK.search(markup):
            linked.append(headings[-1])
    title = _TITLE_END.search(html)
    if title is None or not any(map(_letters, headings)):
        return None
    tags = ((at, _end_of_tag(html, at)) for at in reversed(others) if at >= title.end())
    ends = (end for start, end in tags if _BELONGS_IN_HEAD.search(html[start:end].lower()))
    return Glance(html[: next(ends, title.end())], headings, linked)


def _end_of_tag(html: bytes, start: int) -> int:
    tag = _TAG.match(html, start, start + _MAX_TAG)
    return tag.end() if tag else start + _MAX_TAG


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


def own_headings(glance: Glance, title: str) -> list[str]:
    """The headings that name this page, less those that its site repeats on every page.

    The title tells which they are. If it holds none of them, all count. The last entry joins them
    all, for a copy with another title.

    >>> own_headings(Glance(b"", ["Shop", "Tea", "Reviews"], ["Shop"]), "Tea | Shop")
    ['Tea', 'Tea Reviews']
    """
    if len(glance.headings) == 1:
        return glance.headings
    plain = [heading for heading in glance.headings if heading not in glance.linked]
    letters = _letters(title)
    named = [heading for heading in plain if _letters(heading) and _letters(heading) in letters]
    return [*(named or glance.headings), " ".join(plain)]


def heading_keys(title: str, headings: Iterable[str]) -> tuple[str, ...]:
    """Pages that have one content share at least one of these.

    >>> heading_keys("", ["Green  tea!"]) == heading_keys("", ["Green tea"])
    True
    """
    found = dict.fromkeys(filter(None, map(_letters, (title, *headings))))
    return tuple(map(short_digest, found))


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)
