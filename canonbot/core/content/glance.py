"""What can be told of a page without building its tree: its head, and keys for its headings.

Most pages have no duplicate, and share no key with another.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from canonbot.core.content.body import LITTLE_TEXT
from canonbot.core.content.document import select
from canonbot.core.digests import short_digest
from canonbot.core.tokens import with_short_ids
from canonbot.core.words import letters_of

MAX_HEADINGS = 100
_LONGEST_HEADING = 4_000
_LONGEST_TAG = 300
# Comments and elements that hold no markup are matched whole, so that tags in them are passed over.
_SOUGHT = re.compile(
    rb"<(?=[!bhlmnst])(?:!--(?!-?>)(?:[^-]++|-(?!-!?>))*+"
    rb"|(?P<text>script|style|noscript|template|textarea|title)[\s/>](?:[^<]++|<(?!/(?P=text)))*+[^>]*+>?"
    rb"|(?P<heading>h1)[\s>]"
    rb"""|(?P<tag>base|link|meta)[\s/](?:[^>=]++|=\s*+(?:"[^"]*"|'[^']*')?)*+>?)""",
    re.IGNORECASE,
)
_BELONG_IN_HEAD = b"<base canonical og:url robots googlebot hreflang amphtml &#".split()


class Headings(NamedTuple):
    """The texts of a page's ``h1`` elements."""

    all: list[str]
    plain: list[str]
    """Of those that hold no link, as a site's logo does."""

    @classmethod
    def of(cls, nodes: Iterable[LexborNode]) -> "Headings":
        found = cls([], [])
        for node in nodes:
            if letters_of(text := node.text()):
                found.all.append(text)
                if not select(node, "a"):
                    found.plain.append(text)
        return found

    def own(self, title: str) -> list[str]:
        """Those that name this page, and not a logo or an advert. All, unless the title tells.

        >>> Headings(["Shop", "Tea", "Reviews"], ["Tea", "Reviews"]).own("Tea | Shop")
        ['Tea']
        """
        letters = letters_of(title)
        return [text for text in self.plain if letters_of(text) in letters] or self.all

    def keys_and_name(self, title: str) -> tuple[tuple[str, ...], str]:
        """For a copy with another title, two keys are of the unlinked ones together, and of all.

        The name stands for the title and the own headings; or for all, if those repeat the title.
        """
        own = self.own(title)
        keys = heading_keys(title, [*own, " ".join(self.plain), " ".join(self.all)])
        return keys, short_digest(*keys[:2], *map(_letters, own))


class Glance(NamedTuple):
    head: int
    """Where the title ends, or the last tag that may declare something."""
    headings: Headings
    has_content: bool
    """It has data or a long heading, so reading it cannot find it empty."""


def glance_at(html: bytes) -> Glance | None:
    """``html`` is in UTF-8. None unless it has a title and a heading.

    >>> glance_at(b"<title>Shop</title><style></style><h1>Green <b>tea</b></h1><p>")
    Glance(head=19, headings=Headings(all=['Green tea'], plain=['Green tea']), has_content=False)
    """
    found: dict[str | None, list[re.Match[bytes]]] = defaultdict(list)
    for match in _SOUGHT.finditer(html):
        found[match.lastgroup].append(match)
    title = next((match for match in found["text"] if match["text"].lower() == b"title"), None)
    headings = Headings.of(_headings(html, found["heading"]))
    if title is None or not headings.all:
        return None
    last = next(filter(_may_declare, reversed(found["tag"])), title)
    has_long_heading = len(letters_of("".join(headings.plain))) >= LITTLE_TEXT
    has_content = has_long_heading or any(map(_is_data, found["text"]))
    return Glance(max(title.end(), last.end()), headings, has_content)


def _headings(html: bytes, starts: list[re.Match[bytes]]) -> list[LexborNode]:
    """None at all, if one does not end plainly."""
    markup = b""
    for start in starts[:MAX_HEADINGS]:
        stretch = html[start.start() : start.start() + _LONGEST_HEADING]
        heading, end, _ = stretch.lower().partition(b"</h1")
        if not end or heading.count(b"</div") > heading.count(b"<div"):
            return []
        markup += stretch[: len(heading)] + b"</h1>"
    tree = LexborHTMLParser(markup)
    tree.strip_tags(["script", "style"])
    assert tree.root is not None
    return select(tree.root, "h1")


def _may_declare(tag: re.Match[bytes]) -> bool:
    lower = tag[0].lower()
    return any(word in lower for word in _BELONG_IN_HEAD)


def _is_data(element: re.Match[bytes]) -> bool:
    start = element.string[element.start() : min(element.end(), element.start() + _LONGEST_TAG)]
    tag, _, text = start.partition(b">")
    return tag.startswith(b"<script") and b'json"' in tag and text.lstrip()[:1] in (b"{", b"[")


def heading_keys(title: str, headings: Iterable[str]) -> tuple[str, ...]:
    """Pages that have one content share at least one of these.

    >>> heading_keys("", ["Green  tea!"]) == heading_keys("", ["Green tea"])
    True
    """
    found = dict.fromkeys(filter(None, map(_letters, (title, *headings))))
    return tuple(map(short_digest, found))


@lru_cache(maxsize=16)  # a page's keys and its name are made of the same few texts
def _letters(heading: str) -> str:
    return letters_of(with_short_ids(heading))
