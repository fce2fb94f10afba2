"""Putting streamed content where the page's scripts would put it.

A server that streams sends a placeholder, later the content in a hidden element, and then a script
that names both. Whether a part comes that way or in place is a race, so both must read alike.
"""

import re

from selectolax.lexbor import LexborNode

from canonbot.core.content.document import Document, select
from canonbot.core.content.elements import is_hidden

_MAX_CHUNKS = 100
_TWO_IDS = re.compile(r"""\(\s*["']([^"'\s]{1,40})["']\s*,\s*["']([^"'\s]{1,40})["']""")


def is_streamed(node: LexborNode) -> bool:
    """Whether an element may hold content for a script to move."""
    attrs = node.attributes
    return "id" in attrs and is_hidden(attrs)


def move_streamed_content(document: Document) -> None:
    placeholders = {node.id: node for node in document.tags("template")}
    chunks = select(document.body, "[hidden][id]") if placeholders else []
    if not 0 < len(chunks) <= _MAX_CHUNKS:
        return
    code = "\n".join(node.text(deep=False) for node in document.tags("script"))
    destinations = {}
    for first, second in _TWO_IDS.findall(code):
        destinations[first], destinations[second] = second, first
    # A placeholder stands before its content, so a later chunk goes into an earlier one first.
    for chunk in reversed(chunks):
        placeholder = placeholders.pop(destinations.get(str(chunk.id), "-"), None)
        if placeholder is not None and placeholder.parent is not None:
            _remove_fallback(placeholder)
            for child in list(chunk.iter(include_text=True)):
                placeholder.insert_before(child)
            chunk.decompose(recursive=False)
    document.survey()


def _remove_fallback(placeholder: LexborNode) -> None:
    """What is shown meanwhile, such as a spinner, is between ``<!--$?-->`` and ``<!--/$-->``."""
    if placeholder.prev is None or _comment(placeholder.prev) != "$?":
        return
    fallback: list[LexborNode] = []
    node, depth = placeholder.next, 1
    while node is not None:
        comment = _comment(node)
        if comment.startswith("$"):
            depth += 1
        elif comment == "/$":
            depth -= 1
        if not depth:
            for shown in fallback:
                shown.decompose(recursive=False)
            return
        fallback.append(node)
        node = node.next


def _comment(node: LexborNode) -> str:
    return node.comment_content or ""
