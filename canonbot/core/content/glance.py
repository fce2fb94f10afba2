"""What can be told of a page without building its tree: its head, and keys for its headings.

Most pages have no duplicate, and share no key with another.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import frostwork
from selectolax.lexbor import LexborHTMLParser

from canonbot.core.content.body import LITTLE_TEXT
from canonbot.core.content.document import select
from canonbot.core.digests import short_digest
from canonbot.core.tokens import with_short_ids
from canonbot.core.words import letters_of

MAX_HEADINGS = 100
_MAX_HEADINGS_SIZE = 2**15
_MAX_SCANNED = 2**25
"""A page's size times its headings. If they nest, the scan gives each with all that it holds."""
_HEADING = re.compile(rb"<[hH]1")
_SCAN = (
    frostwork.Page()
    .field("title", "title")
    .field("data", "script[type*=json]::text")
    .field_all("tags", "base, link, meta")
    .field_all("headings", "h1")
    .field_all("unseen", "noscript h1, template h1")
)
_BELONG_IN_HEAD = (
    "<base",
    "canonical",
    "og:url",
    "robots",
    "googlebot",
    "hreflang",
    "amphtml",
    "&#",
)


class Glance(NamedTuple):
    head: int
    """Where the title ends, or the last tag that may declare something."""
    headings: list[str]
    plain: list[str]
    """The headings that hold no link, as a site's logo does."""
    has_content: bool
    """It has data or a long heading, so reading it cannot find it empty."""


def glance_at(html: bytes) -> Glance | None:
    """``html`` is in UTF-8. None unless it has a title and a heading.

    >>> glance_at(b"<title>Shop</title><style></style><h1>Green <b>tea</b></h1><p>")
    Glance(head=19, headings=['Green tea'], plain=['Green tea'], has_content=False)
    """
    if not 0 < len(_HEADING.findall(html)) * len(html) < _MAX_SCANNED:
        return None
    found = _SCAN.extract(html, encoding="utf-8").to_dict()
    markup = "".join(heading for heading in found["headings"] if heading not in found["unseen"])
    # Parsers disagree on where a heading ends if its own end tag does not end it.
    is_closed = markup.lower().count("<h1") == markup.lower().count("</h1")
    if not found["title"] or not is_closed or len(markup) > _MAX_HEADINGS_SIZE:
        return None
    tree = LexborHTMLParser(markup)
    tree.strip_tags(["script", "style"])
    assert tree.root is not None
    headings, plain = [], []
    for node in select(tree.root, "h1")[:MAX_HEADINGS]:
        if letters_of(node.text()):
            headings.append(node.text())
            if not select(node, "a"):
                plain.append(node.text())
    has_data = str(found["data"]).lstrip().startswith(("{", "["))
    has_content = has_data or len(letters_of("".join(plain))) >= LITTLE_TEXT
    head = _end_of_head(html, found["title"].encode(), found["tags"])
    return Glance(head, headings, plain, has_content) if headings else None


def _end_of_head(html: bytes, title: bytes, tags: list[str]) -> int:
    """The page's end, if decoding has changed a tag so that it is not found again."""
    last = next(filter(_may_declare, reversed(tags)), title.decode()).encode()
    title_start, last_start = html.find(title), html.rfind(last)
    if min(title_start, last_start) < 0:
        return len(html)
    return max(title_start + len(title), last_start + len(last))


def _may_declare(tag: str) -> bool:
    lower = tag.lower()
    return any(word in lower for word in _BELONG_IN_HEAD)


def own_headings(glance: Glance, title: str) -> list[str]:
    """The headings that name this page, and not those that its site repeats on every page.

    The title tells which they are. For a copy with another title, two more entries join them:
    without the linked ones, and all.

    >>> own_headings(Glance(0, ["Shop", "Tea", "Reviews"], ["Tea", "Reviews"], False), "Tea | Shop")
    ['Tea', 'Tea Reviews', 'Shop Tea Reviews']
    """
    named = [text for text in glance.plain if letters_of(text) in letters_of(title)]
    return [*(named or glance.headings), " ".join(glance.plain), " ".join(glance.headings)]


def heading_keys(title: str, headings: Iterable[str]) -> tuple[str, ...]:
    """Pages that have one content share at least one of these.

    >>> heading_keys("", ["Green  tea!"]) == heading_keys("", ["Green tea"])
    True
    """
    found = dict.fromkeys(filter(None, map(letters_of, map(with_short_ids, (title, *headings)))))
    return tuple(map(short_digest, found))
