"""The user's CSS selectors, which may be in parsel's dialect, run on lexbor's tree.

A selector that lexbor accepts matches all that it does in lexbor. Only ``> tr`` matches more.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import cssselect
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from canonbot.core.digests import short_digest

_LITERAL = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|/\*.*?\*/""", re.DOTALL)
_BRACKETS = re.compile(r"\([^()]*(?:\)|$)|\[[^\[\]]*(?:\]|$)")
_ENDING = re.compile(r"::(?:text|attr\([^()]*\))$", re.IGNORECASE)
_EXTENSION = re.compile(r":contains\([^()]*\)|:matches\(|\[[^\[\]]*!=[^\[\]]*\]", re.IGNORECASE)
_BEFORE_A_ROW = re.compile(r">(?=\s*tr(?![\w-]))", re.IGNORECASE)
_ANY_DESCENDANT = re.compile(r"(?<=[^\s>+~])\s+\*?$")


class Query(NamedTuple):
    """One selector of a comma-separated list."""

    typed: str
    css: str
    """Its elements, in lexbor's dialect."""
    texts: tuple[str, ...] = ()
    """The arguments of ``:contains()``. ``css`` asks for an attribute that marks each."""
    attribute: str = ""
    """The argument of a trailing ``::attr()``."""
    wants_text: bool = False
    """It ends in ``::text``."""


def is_selector(css: str) -> bool:
    try:
        return all(_lexbor_accepts(query.css) for query in queries_of(css))
    except (cssselect.SelectorError, ValueError):
        return False


@cache
def queries_of(css: str) -> tuple[Query, ...]:
    """
    >>> [query.css for query in queries_of("h1::text, #t > tr")]
    ['h1', '#t > tr, #t > tbody > tr']
    """
    return tuple(_query(part.strip()) for part in _split(css, re.compile(","))) if css else ()


def find_elements(tree: LexborHTMLParser, css: str) -> list[LexborNode]:
    """The elements that match or that hold a text or attribute that does, in document order."""
    queries = queries_of(css)
    texts = {text for query in queries for text in query.texts}
    marks = [(node, _mark(text)) for text in texts for node in _containing(tree, text)]
    for node, mark in marks:
        node.attrs[mark] = ""
    found = tree.css(", ".join(query.css for query in queries)) if queries else []
    for node, mark in marks:
        del node.attrs[mark]
    return list({node.mem_id: node for node in found}.values())


def find_nodes(tree: LexborHTMLParser, css: str) -> list[LexborNode]:
    """The elements that match, and the text nodes that ``::text`` does."""
    found: dict[int, LexborNode] = {}
    for query in queries_of(css):
        nodes = [] if query.attribute else find_elements(tree, query.typed)
        if query.wants_text:
            nodes = [n for node in nodes for n in node.iter(include_text=True) if n.is_text_node]
        found.update((node.mem_id, node) for node in nodes)
    return list(found.values())


def find_attributes(tree: LexborHTMLParser, css: str) -> list[tuple[LexborNode, str]]:
    """The element and the name of each attribute that ``::attr()`` matches."""
    found = {
        (node.mem_id, query.attribute): (node, query.attribute)
        for query in queries_of(css)
        if query.attribute
        for node in find_elements(tree, query.typed)
    }
    return list(found.values())


def _query(typed: str) -> Query:
    if not typed or _lexbor_accepts(typed):
        return Query(typed, _with_tbody([typed]))
    css, attribute, texts = typed, "", []
    ending = _ENDING.search(_blank(_LITERAL, typed))
    if ending:
        css = typed[: ending.start()]
        if "(" in ending[0]:
            attribute = _argument(typed[ending.start() + 1 :]).lower()
    for found in reversed(list(_EXTENSION.finditer(_blank(_LITERAL, css)))):
        written = css[found.start() : found.end()]
        if written.startswith("["):
            rewritten = f":not({written.replace('!=', '=', 1)})"
        elif written.endswith("("):
            rewritten = ":is("
        else:
            texts.append(_argument(written))
            rewritten = f"[{_mark(texts[-1])}]"
        css = css[: found.start()] + rewritten + css[found.end() :]
    choices = _before_ending(css) if ending else [css]
    if attribute:
        name = re.sub(r"[^\w-]", r"\\\g<0>", attribute)
        choices = [f"{choice}[{name}]" for choice in choices]
    return Query(
        typed, _with_tbody(choices), tuple(texts), attribute, bool(ending) and not attribute
    )


def _before_ending(css: str) -> list[str]:
    """In parsel, ``p ::text`` is the text of ``p`` itself and of all its descendants."""
    ancestor = _ANY_DESCENDANT.sub("", css)
    if ancestor != css:
        return [ancestor, f"{ancestor} *"]
    return [f"{css}*" if css.rstrip()[-1:] in ("", ">", "+", "~") else css]


def _with_tbody(choices: Sequence[str]) -> str:
    """lexbor puts the rows of a table in a ``tbody``, and parsel does not."""
    spellings = []
    for choice in choices:
        first, *rows = _split(choice, _BEFORE_A_ROW)
        steps = [(f">{row}", f"> tbody >{row}") for row in rows]
        spellings += [first + "".join(chosen) for chosen in product(*steps)]
    return ", ".join(spellings)


def _argument(function: str) -> str:
    """The one name or string in ``:name(argument)``, without its quotes and escapes."""
    parsed: Any = cssselect.parse(function)[0].parsed_tree
    [token] = parsed.arguments
    return str(token.value)


def _mark(text: str) -> str:
    return f"canonbot-{short_digest(text)}"


def _containing(tree: LexborHTMLParser, text: str) -> Iterator[LexborNode]:
    """``:lexbor-contains()`` would miss a text that is in a child, or spans several nodes."""
    waiting = [tree.root]
    while waiting:
        node = waiting.pop()
        if node is not None and node.is_element_node and text in node.text():
            yield node
            waiting += node.iter()


def _split(css: str, separator: re.Pattern[str]) -> list[str]:
    """Split at a separator of one character, but not inside strings or brackets."""
    outside = _blank(_LITERAL, css)
    while _BRACKETS.search(outside):
        outside = _blank(_BRACKETS, outside)
    cuts = [found.start() for found in separator.finditer(outside)]
    return [css[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(css)], strict=True)]


def _blank(pattern: re.Pattern[str], css: str) -> str:
    """Overwrite each match, so that positions stay the same."""
    return pattern.sub(lambda found: "?" * len(found[0]), css)


def _lexbor_accepts(css: str) -> bool:
    try:
        LexborHTMLParser("<p>").css(css)
    except SelectolaxError:
        return False
    return True
