"""The one walk that finds a page's values: its texts, and what its elements say."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from selectolax.lexbor import LexborNode

from canonbot.core.content import elements
from canonbot.core.content.document import BUILT_IN_TAGS, Document, refuse_stacked, tag_ids
from canonbot.core.content.elements import LINK, TEXT, Attributes, Said

_TEXT_NODE = 2  # the parser's number for text
[_ANCHOR, _HEADING] = tag_ids("a", "h1")
_CONTAINERS = frozenset(tag_ids("body", "main", "article", "section", "div", "form"))
_PLAIN = BUILT_IN_TAGS.difference(tag_ids("h1", *elements.VALUED))
_LABELLED_BY_ADDRESS = frozenset(tag_ids("a", *elements.EMBEDS))
_MARKS = elements.ANNOTATIONS | elements.STATES | elements.LABELS
_MARKS_OF_TAG = dict.fromkeys(_LABELLED_BY_ADDRESS, _MARKS - elements.LABELS)
_NAMING = frozenset(("class", "id"))


class Values:
    """Every value under some elements, in document order, each with its kind and its node."""

    def __init__(self, roots: Sequence[LexborNode], document: Document, is_thin: bool) -> None:
        """On a page that ``is_thin``, every attribute that a script can read is a value."""
        self._document, self._is_thin = document, is_thin
        self.props: list[str] = []
        """The data that attributes hand to the page's scripts, as code."""
        self.headings: list[LexborNode] = []
        self.texts: list[str] = []
        # All the text of each of these is read.
        refuse_stacked([*document.tags("pre"), *document.tags("option"), *document.tags("h1")])
        self._found = self._walk(roots)
        if is_thin:  # they are among its values
            self.props = []
        self.values: list[str] = self._found[1::3]

    def __iter__(self) -> Iterator[tuple[str, str, LexborNode]]:
        return zip(self._found[0::3], self.values, self._found[2::3], strict=True)

    def _walk(self, roots: Sequence[LexborNode]) -> list[Any]:
        """A kind, a value and a node, in turn. As tuples they would keep the collector busy."""
        found: list[Any] = []
        is_thin, locate, texts = self._is_thin, self._document.locate, self.texts
        is_only_named, is_a_plain_link = _NAMING.issuperset, _MARKS_OF_TAG[_ANCHOR].isdisjoint
        is_unmarked = is_only_named if is_thin else _MARKS.isdisjoint
        walks = (root.traverse(include_text=True, skip_empty=True) for root in roots)
        # Texts, links and elements that say nothing are nearly all nodes, so they come first.
        for node in chain.from_iterable(walks):
            tag = node.tag_id
            if tag == _TEXT_NODE:
                text = node.text_content.strip()  # type: ignore[union-attr]
                if "  " in text or not text.isprintable():  # no other white space is printable
                    text = " ".join(text.split())
                if text:
                    found += TEXT, text, node
                    texts.append(text)
                continue
            attrs = node.attributes
            if tag in _PLAIN and is_unmarked(attrs):
                if tag in _CONTAINERS and not is_only_named(attrs):
                    self.props += elements.props_of(attrs)
                continue
            if tag == _ANCHOR and is_a_plain_link(attrs) and not is_thin:
                if target := locate(attrs.get("href") or ""):
                    found += LINK, target, node
                continue
            if "style" in attrs and _is_only_for_looks(str(attrs["style"])):
                del attrs["style"]
            if is_thin or not _MARKS_OF_TAG.get(tag, _MARKS).isdisjoint(attrs):
                said = self._said_by_marked(node, tag, attrs)
            else:
                said = self._said_by(node, tag, attrs)
            for kind, value in said:
                if value:
                    found += kind, value, node
        return found

    def _said_by(self, node: LexborNode, tag: int, attrs: Attributes) -> Said:
        if tag in _CONTAINERS or tag not in BUILT_IN_TAGS:
            self.props += elements.props_of(attrs)
        if tag in _PLAIN:
            return ()
        if tag == _HEADING:
            self.headings.append(node)
            return ()
        return elements.said_by_its_tag(node, attrs, self._document)

    def _said_by_marked(self, node: LexborNode, tag: int, attrs: Attributes) -> Said:
        yield from self._said_by(node, tag, attrs)
        if not elements.ANNOTATIONS.isdisjoint(attrs):
            yield from elements.annotations_of(node, attrs, self._document)
        if not elements.STATES.isdisjoint(attrs):
            yield from elements.states_of(node, attrs)
        if tag not in _LABELLED_BY_ADDRESS and not elements.LABELS.isdisjoint(attrs):
            yield from elements.label_of(node, attrs)
        if self._is_thin:
            yield from elements.hidden_data_of(attrs)


@lru_cache(maxsize=1024)
def _is_only_for_looks(style: str) -> bool:
    """Most styles neither show a picture nor hide a text."""
    return "url(" not in style and "none" not in style
