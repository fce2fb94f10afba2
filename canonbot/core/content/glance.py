"""What can be told of a page without parsing its body: its head, and keys for its headings.

Most pages have no duplicate, and share no key with another. Where the markup is not plain enough to
be sure of the head or a heading, there is no glance, and the page is read in full.
"""

import re
from collections.abc import Iterable
from html import unescape
from typing import NamedTuple

from canonbot.core.digests import short_digest

_MAX_HEADING = 4_000
_MAX_HEADINGS = 8
_NOT_LETTERS = re.compile(r"[\W_]+")
# This finds a few other tags too. It is written for speed, which a list of names would halve.
_TAGS = re.compile(rb"<(?:[hH]1|[bB][oOaA][dDsS]|[lL][iI][nN][kK]|[mM][eE][tT][aA])")
_BELONGS_IN_HEAD = re.compile(rb"canonical|og:url|robots|googlebot|&#", re.IGNORECASE)
_ATTRIBUTES = rb"""(?:\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*)?/?>"""
_TAG = re.compile(rb"</?[a-zA-Z][^\s<>/]*" + _ATTRIBUTES)
_INLINE = rb"(?:a|b|br|cite|code|div|em|font|i|img|mark|p|small|span|strong|sub|sup|time|u|wbr)"
_HEADING = re.compile(rb"<h1%s((?:[^<]|</?%s%s)*)</h1" % (_ATTRIBUTES, _INLINE, _ATTRIBUTES), re.I)
_BLOCK_TAG = re.compile(rb"<(/?)div", re.IGNORECASE)


class Glance(NamedTuple):
    head: bytes
    headings: list[str]


def glance_at(html: bytes) -> Glance | None:
    """``html`` is in UTF-8.

    >>> glance_at(b"<title>Shop</title><body><h1>Green <b>tea</b></h1>")
    Glance(head=b'<title>Shop</title>', headings=['Green tea'])
    >>> glance_at(b"<body><h1>Tea</h1><link rel=canonical href=/tea>") is None
    True
    """
    head_end = None
    headings: list[str] = []
    for found in _TAGS.finditer(html):
        name, start = found[0].lower(), found.start()
        if head_end is None and name in (b"<bod", b"<h1"):
            head_end = start
        if name == b"<h1":
            heading = _heading_at(html, start)
            if heading is None or len(headings) == _MAX_HEADINGS:
                return None
            headings.append(heading)
        elif head_end is not None and name != b"<bod":
            tag = _TAG.match(html, start, start + _MAX_HEADING)
            if name == b"<bas" or tag is None or _BELONGS_IN_HEAD.search(tag[0]):
                return None
    return Glance(html[:head_end], headings) if any(map(_letters, headings)) else None


def _heading_at(html: bytes, start: int) -> str | None:
    found = _HEADING.match(html, start, start + _MAX_HEADING)
    if found is None:
        return None
    depth = 0
    for closing in _BLOCK_TAG.findall(found[1]):
        depth += -1 if closing else 1
        if depth < 0:  # it would close the heading too
            return None
    return unescape(_TAG.sub(b"", found[1]).decode("utf-8", "backslashreplace"))


def heading_keys(title: str, headings: Iterable[str]) -> tuple[str, ...]:
    """Pages that have one content share at least one of these.

    >>> heading_keys("", ["Green  tea!"]) == heading_keys("", ["Green tea"])
    True
    """
    found = dict.fromkeys(filter(None, map(_letters, (title, *headings))))
    return tuple(map(short_digest, found))


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)
