"""Telling whether a value is the whole text of its page, however the spider joined it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

_NOT_LETTERS = re.compile(r"[\W_]+")
_UNSEEN = "head,script,style,noscript,template,iframe,textarea,select,svg,title"
# A lone short text may be the page's title or description too, which a spider reads as data.
_MIN_LETTERS = 40
_MIN_LETTERS_ALONE = 400


class Piece(NamedTuple):
    letters: str
    required: bool
    """False for text that a reader does not see, which extractors may keep or leave out."""


def letters_of(text: str) -> str:
    return _NOT_LETTERS.sub("", text)


def pieces_of_markup(markup: str) -> list[Piece]:
    tree = LexborHTMLParser(markup)
    unseen = {node.mem_id for root in tree.css(_UNSEEN) for node in _texts(root)}
    nodes = _texts(tree.root) if tree.root is not None else ()
    return [Piece(letters_of(n.text_content or ""), n.mem_id not in unseen) for n in nodes]


def _texts(root: LexborNode) -> Iterator[LexborNode]:
    return (node for node in root.traverse(include_text=True, skip_empty=True) if node.is_text_node)


def is_made_of(letters: str, pieces: Iterable[Piece]) -> bool:
    """Whether the letters are all the required pieces in order, with nothing but pieces between.

    >>> page = pieces_of_markup(f"<title>Shop</title><h1>Tea</h1><p>{'Green. ' * 9}")
    >>> is_made_of("Tea" + "Green" * 9, page), is_made_of("ShopTea" + "Green" * 9, page)
    (True, True)
    >>> is_made_of("Green" * 9, page)
    False
    """
    # A title often begins as the heading does, so both ways past an optional piece are followed.
    ends, required = {0}, 0
    for piece in pieces:
        found = {end + len(piece.letters) for end in ends if letters.startswith(piece.letters, end)}
        ends = found if piece.required else set(sorted(ends | found)[-8:]) | {min(ends)}
        required += piece.required and bool(piece.letters)
        if not ends:
            return False
    enough = _MIN_LETTERS if required > 1 else _MIN_LETTERS_ALONE
    return len(letters) in ends and len(letters) >= enough
