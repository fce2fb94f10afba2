"""What can be told of a page without building its tree: its head, and keys for its headings.

Most pages have no duplicate, and share no key with another.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import frostwork
from selectolax.lexbor import LexborHTMLParser

from canonbot.core.content.document import select
from canonbot.core.digests import short_digest
from canonbot.core.tokens import with_short_ids
from canonbot.core.words import letters_of

MAX_HEADINGS = 100
_MAX_HEADINGS_SIZE = 2**15
_SCAN = (
    frostwork.Page()
    .field("title", "title")
    .field_all("tags", "base, link, meta")
    .field_all("headings", "h1")
    .field_all("unseen", "noscript h1, template h1")
)
_BELONGS_IN_HEAD = re.compile(r"<base|canonical|og:url|robots|googlebot|hreflang|amphtml|&#")


class Glance(NamedTuple):
    head: bytes
    """The markup up to the title's end, or to the last tag that may declare something."""
    headings: list[str]
    linked: list[str]
    """The headings that hold a link, as a site's logo does."""


def glance_at(html: bytes) -> Glance | None:
    """``html`` is in UTF-8. None unless it has a title and a heading.

    >>> glance_at(b"<title>Shop</title><style></style><h1>Green <b>tea</b></h1><p>")
    Glance(head=b'<title>Shop</title>', headings=['Green tea'], linked=[])
    """
    found = _SCAN.extract(html, encoding="utf-8").to_dict()
    unseen = set(found["unseen"])
    markup = "".join(heading for heading in found["headings"] if heading not in unseen)
    # Parsers disagree on where a heading ends if its own end tag does not end it.
    is_closed = markup.lower().count("<h1") == markup.lower().count("</h1")
    if not found["title"] or not is_closed or len(markup) > _MAX_HEADINGS_SIZE:
        return None
    tree = LexborHTMLParser(markup)
    tree.strip_tags(["script", "style"])
    assert tree.root is not None
    nodes = [node for node in select(tree.root, "h1")[:MAX_HEADINGS] if letters_of(node.text())]
    if not nodes:
        return None
    linked = [node.text() for node in nodes if select(node, "a")]
    return Glance(
        _head(html, found["title"], found["tags"]), [node.text() for node in nodes], linked
    )


def _head(html: bytes, title: str, tags: list[str]) -> bytes:
    """All of the page, if decoding has changed a tag so that it is not found again."""
    last = next((tag for tag in reversed(tags) if _BELONGS_IN_HEAD.search(tag.lower())), title)
    title_start, last_start = html.find(title.encode()), html.rfind(last.encode())
    if min(title_start, last_start) < 0:
        return html
    return html[: max(title_start + len(title.encode()), last_start + len(last.encode()))]


def own_headings(glance: Glance, title: str) -> list[str]:
    """The headings that name this page, and not those that its site repeats on every page.

    The title tells which they are. For a copy with another title, two more entries join them:
    without the linked ones, and all.

    >>> own_headings(Glance(b"", ["Shop", "Tea", "Reviews"], ["Shop"]), "Tea | Shop")
    ['Tea', 'Tea Reviews', 'Shop Tea Reviews']
    """
    plain = [text for text in glance.headings if text not in glance.linked]
    named = [text for text in plain if letters_of(text) in letters_of(title)]
    return [*(named or glance.headings), " ".join(plain), " ".join(glance.headings)]


def heading_keys(title: str, headings: Iterable[str]) -> tuple[str, ...]:
    """Pages that have one content share at least one of these.

    >>> heading_keys("", ["Green  tea!"]) == heading_keys("", ["Green tea"])
    True
    """
    found = dict.fromkeys(filter(None, map(letters_of, map(with_short_ids, (title, *headings)))))
    return tuple(map(short_digest, found))
