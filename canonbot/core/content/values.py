"""The one walk that finds a page's values: its texts, and what its elements say."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

from selectolax.lexbor import LexborNode

from canonbot.core.content import elements
from canonbot.core.content.document import BUILT_IN_TAGS, Document, refuse_stacked, tag_ids
from canonbot.core.content.elements import LINK, TEXT, Attributes, Said

_TEXT_NODE = 2  # the parser's number for text
[_ANCHOR, _HEADING] = tag_ids("a", "h1")
_CONTAINERS = frozenset(tag_ids("body", "main", "article", "section", "div", "form"))
_PLAIN = BUILT_IN_TAGS.difference(tag_ids("h1", *elements.VALUED))
_WITHOUT_PROPS = _PLAIN - _CONTAINERS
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
        # All the text of each of these is read.
        refuse_stacked([*document.tags("pre"), *document.tags("option"), *document.tags("h1")])
        found = self._walk(roots)
        self._kinds: list[str] = found[0::3]
        self.values: list[str] = found[1::3]
        self._nodes: list[LexborNode] = found[2::3]

    def __iter__(self) -> Iterator[tuple[str, str, LexborNode]]:
        return zip(self._kinds, self.values, self._nodes, strict=True)

    def _walk(self, roots: Sequence[LexborNode]) -> list[Any]:
        """A kind, a value and a node, in turn. As tuples they would keep the collector busy."""
        found: list[Any] = []
        is_thin, locate = self._is_thin, self._document.locate
        walks = (root.traverse(include_text=True, skip_empty=True) for root in roots)
        # Texts, links and elements that say nothing are nearly all nodes, so they come first.
        for node in chain.from_iterable(walks):
            tag = node.tag_id
            if tag == _TEXT_NODE:
                kind, value = TEXT, str(node.text_content).strip()
                if "  " in value or not value.isprintable():  # no other white space is printable
                    value = " ".join(value.split())
            else:
                attrs = node.attributes
                if tag in _PLAIN and _NAMING.issuperset(attrs):
                    continue
                if "style" in attrs and _is_only_for_looks(str(attrs["style"])):
                    del attrs["style"]
                is_plain = not is_thin and _MARKS_OF_TAG.get(tag, _MARKS).isdisjoint(attrs)
                if is_plain and tag in _WITHOUT_PROPS:
                    continue
                if not is_plain or tag != _ANCHOR:
                    for kind, value in filter(itemgetter(1), self._said_by(node, tag, attrs)):
                        found += kind, value, node
                    continue
                kind, value = LINK, locate(attrs.get("href") or "")
            if value:
                found += kind, value, node
        return found

    def _said_by(self, node: LexborNode, tag: int, attrs: Attributes) -> Said:
        if tag == _HEADING:
            self.headings.append(node)
        elif tag not in _PLAIN:
            yield from elements.said_by_its_tag(node, attrs, self._document)
        if not elements.ANNOTATIONS.isdisjoint(attrs):
            yield from elements.annotations_of(node, attrs, self._document)
        if not elements.STATES.isdisjoint(attrs):
            yield from elements.states_of(node, attrs)
        if tag not in _LABELLED_BY_ADDRESS and not elements.LABELS.isdisjoint(attrs):
            yield from elements.label_of(node, attrs)
        if self._is_thin:
            yield from elements.hidden_data_of(attrs)
        elif tag in _CONTAINERS or tag not in BUILT_IN_TAGS:
            self.props += elements.props_of(attrs)


@lru_cache(maxsize=1024)
def _is_only_for_looks(style: str) -> bool:
    """Most styles neither show a picture nor hide a text."""
    return "url(" not in style and "none" not in style
