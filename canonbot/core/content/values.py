"""The one walk that finds a page's values: its texts, and what its elements say."""

import sys
from collections.abc import Sequence
from itertools import chain

from selectolax.lexbor import LexborNode

from canonbot.core.content import elements
from canonbot.core.content.document import BUILT_IN_TAGS, Document, refuse_stacked, select, tag_ids
from canonbot.core.content.elements import LINK, TEXT, Attributes
from canonbot.core.limits import MAX_STACKED

_TEXT_NODE = 2  # the parser's number for text
[_ANCHOR] = tag_ids("a")
[_HEADING] = tag_ids("h1")
_READ_WHOLE = frozenset(tag_ids("pre", "option", "h1"))
_CONTAINERS = frozenset(tag_ids("body", "main", "article", "section", "div", "form"))
_EMBEDS = frozenset(tag_ids(*elements.EMBEDS))
_VALUED = frozenset(tag_ids(*elements.VALUED))
_SHOWING = frozenset(tag_ids(*elements.SHOWING))
_PLAIN = BUILT_IN_TAGS - _VALUED - _SHOWING - _READ_WHOLE
[_OPTION, _FORM] = tag_ids("option", "form")
_MARKS = elements.ANNOTATIONS | elements.STATES
_MARKS_OR_LABELS = _MARKS | set(elements.LABELS)
_NAMING = frozenset(("class", "id"))
_NODES_KEPT = 100


class Values:
    """Every value under some elements, in document order, each with its kind and its node."""

    def __init__(
        self, roots: Sequence[LexborNode], document: Document, is_thin: bool, keeps_nodes: bool
    ) -> None:
        """On a page that ``is_thin``, every attribute that a script can read is a value."""
        self._roots, self._document, self._is_thin = roots, document, is_thin
        self._read_whole = 0
        self._walk(most_nodes=sys.maxsize if keeps_nodes else _NODES_KEPT)

    def nodes(self) -> list[LexborNode]:
        """A long list of nodes sets off garbage collection, so it is made only when asked for."""
        if len(self._nodes) < len(self.values):
            self._walk(most_nodes=sys.maxsize)
        return self._nodes

    def _walk(self, most_nodes: int) -> None:
        self.kinds: list[str] = []
        self.values: list[str] = []
        self.headings: list[LexborNode] = []
        self.props: list[str] = []
        """The data that attributes hand to the page's scripts, as code."""
        self._nodes: list[LexborNode] = []
        kinds, values, nodes, locate = self.kinds, self.values, self._nodes, self._document.locate
        is_thin, is_plain = self._is_thin, _MARKS_OR_LABELS.isdisjoint
        walks = (root.traverse(include_text=True, skip_empty=True) for root in self._roots)
        # Texts, links and elements that say nothing are nearly all nodes, so they come first.
        for node in chain.from_iterable(walks):
            tag = node.tag_id
            if tag == _TEXT_NODE:
                kind, value = TEXT, (node.text_content or "").strip()
                if "  " in value or not value.isprintable():  # no other white space is printable
                    value = " ".join(value.split())
            else:
                attrs = node.attributes
                is_marked = is_thin or (attrs and not is_plain(attrs) and _is_marked(tag, attrs))
                if tag in _PLAIN and not is_marked:
                    if tag in _CONTAINERS and not attrs.keys() <= _NAMING:
                        self.props += elements.props_of(attrs)
                    continue
                if tag != _ANCHOR or is_marked:
                    for kind, value in self._values_of(node, tag, attrs):
                        kinds.append(kind)
                        values.append(value)
                        if len(nodes) < most_nodes:
                            nodes.append(node)
                    continue
                kind, value = LINK, attrs.get("href") or ""
                value = value and locate(value)
            if value:
                kinds.append(kind)
                values.append(value)
                if len(nodes) < most_nodes:
                    nodes.append(node)

    def _values_of(self, node: LexborNode, tag: int, attrs: Attributes) -> list[tuple[str, str]]:
        document, is_custom = self._document, tag not in BUILT_IN_TAGS
        found: list[tuple[str, str]] = []
        if tag in _READ_WHOLE and (tag != _OPTION or "selected" in attrs):
            self._before_reading_whole()
        if tag == _HEADING:
            self.headings.append(node)
        if tag in _EMBEDS:
            found += elements.embedded(attrs, document)
        elif tag in _VALUED:
            found += elements.own_values_of(node, attrs, document)
            if tag == _FORM:
                found += elements.action_of(attrs, document)
        elif tag in _SHOWING or is_custom:
            found += elements.shown_by(node, attrs, document)
        if not _MARKS_OR_LABELS.isdisjoint(attrs):
            if "aria-checked" in attrs:
                self._before_reading_whole()
            if not elements.ANNOTATIONS.isdisjoint(attrs):
                found += elements.annotations_of(node, attrs, document)
            if not elements.STATES.isdisjoint(attrs):
                found += elements.states_of(node, attrs)
            if tag != _ANCHOR and tag not in _EMBEDS:  # their labels go with their addresses
                found += elements.label_of(node, attrs)
        if self._is_thin:
            found += elements.hidden_data_of(node)
        elif is_custom or tag in _CONTAINERS:
            self.props += elements.props_of(attrs)
        return found

    def _before_reading_whole(self) -> None:
        """Reading all the text of each is slow if they nest. A few cannot nest far."""
        self._read_whole += 1
        if self._read_whole == MAX_STACKED:
            css = "pre,option[selected],h1,[aria-checked=true]"
            refuse_stacked([node for root in self._roots for node in select(root, css)])


def _is_marked(tag: int, attrs: Attributes) -> bool:
    """Most styles say nothing, and are dropped. A link's label goes with its address."""
    style = attrs.get("style") or ""
    if "url(" not in style and "none" not in style:
        attrs.pop("style", None)
    return not (_MARKS if tag == _ANCHOR else _MARKS_OR_LABELS).isdisjoint(attrs)
