"""A page's markup, parsed once, as a browser with scripts on would parse it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from canonbot.core import limits
from canonbot.core.content.locator import Locator
from canonbot.core.limits import PastLimit
from canonbot.core.selectors import find_attributes, find_elements, find_nodes, queries_of
from canonbot.core.urls import split


@dataclass(frozen=True)
class Selectors:
    """The user's CSS: compare only ``content``; never compare ``ignore``."""

    content: str = ""
    ignore: str = ""
    ignore_json: tuple[str, ...] = ()
    """Paths in JSON and scripts that are never compared."""
    has_matched: dict[str, bool] = field(default_factory=dict, compare=False)
    """For each selector in the two lists. It is empty until a page has been read."""

    def __bool__(self) -> bool:
        return bool(self.content or self.ignore)

    def note_matches(self, tree: LexborHTMLParser) -> None:
        for query in (*queries_of(self.content), *queries_of(self.ignore)):
            if not self.has_matched.get(query.typed):
                self.has_matched[query.typed] = bool(find_elements(tree, query.typed))


def select(node: LexborNode, css: str) -> list[LexborNode]:
    """As ``node.css``, which would set up a new selector engine for each document."""
    return _ENGINE.find(css, node)


def tag_ids(*names: str) -> dict[int, str]:
    """The parser's own numbers for some tags, which are quicker to compare than names."""
    tree = LexborHTMLParser("")
    return {tree.create_node(name).tag_id: name for name in names}


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    parent = node.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    """Of some elements in document order, those that stand in none of the others."""
    kept: list[LexborNode] = []
    covered: set[int] = set()
    for node in nodes:
        if node.mem_id not in covered:
            kept.append(node)
            covered = {inner.mem_id for inner in node.traverse()}
    return kept


def refuse_stacked(nodes: Sequence[LexborNode]) -> None:
    """Raise PastLimit if these nest so deeply that reading the text of each would be slow."""
    if len(nodes) <= limits.MAX_STACKED:
        return
    ids = {node.mem_id for node in nodes}
    depths: dict[int, int] = {}
    for node in nodes:
        path, depth = [], 0
        for step in chain([node], ancestors(node)):
            if step.mem_id in depths:
                depth = depths[step.mem_id]
                break
            path.append(step.mem_id)
        for key in reversed(path):
            depth += key in ids
            depths[key] = depth
        if depth > limits.MAX_STACKED:
            raise PastLimit(limits.TOO_STACKED)


def _survey(root: LexborNode) -> dict[str, list[LexborNode]]:
    """The elements sought. The same walk checks the size and the depth of the tree."""
    nodes, count = root.traverse(), 0
    found: dict[str, list[LexborNode]] = defaultdict(list)
    while sample := next(nodes, None):
        count += _STRETCH
        if next(islice(ancestors(sample), limits.MAX_DEPTH + 1, None), None):
            raise PastLimit(limits.TOO_DEEP)
        if count > limits.MAX_TAGS * 2:
            raise PastLimit(limits.TOO_MANY)
        for node in chain([sample], islice(nodes, _STRETCH)):
            if node.tag_id in _SOUGHT:
                found[_SOUGHT[node.tag_id]].append(node)
    return found


def _parents_tag(node: LexborNode) -> str | None:
    return None if node.parent is None else node.parent.tag


BUILT_IN_TAGS = frozenset(range(256))
"""The parser numbers the tags that it knows from 0, and any other by its address in memory."""

_STRETCH = limits.MAX_DEPTH // 2
_ENGINE = LexborHTMLParser("").selector
_SOUGHT = tag_ids(
    *("base", "link", "meta", "title", "script", "noscript", "template", "style"),
    *("nav", "header", "footer", "aside", "main", "h1", "textarea", "pre", "option"),
)


class Document:
    def __init__(self, url: str, html: bytes, encoding: str = "utf-8") -> None:
        """``html`` is in UTF-8; ``encoding`` is what it arrived in, which links still use."""
        self.url = url
        self.encoding = encoding
        self.origin = split(url)[0]
        self.tree = LexborHTMLParser(html, scripting=True, options=LexborDocumentOptions.WO_EVENTS)
        self.survey()
        bases = filter(None, (node.attrs.get("href") for node in self.tags("base")))
        self.locator = Locator(url, next(bases, ""))
        self.base, self.locate = self.locator.base, self.locator.locate
        self.meta = self._meta()
        title = next(self.titles(), None)
        self.title = " ".join(title.text().split()) if title else ""

    def survey(self) -> None:
        """Find the elements sought, as the tree is now."""
        assert self.tree.root is not None
        self._tags = _survey(self.tree.root)

    def titles(self) -> Iterator[LexborNode]:
        """The document's own ``title`` elements. A page that is streamed may send one late."""
        outside_drawings = ("head", "body", "div", "main")
        return (node for node in self.tags("title") if _parents_tag(node) in outside_drawings)

    @property
    def body(self) -> LexborNode:
        """The root, for a page of frames."""
        found = self.tree.body or self.tree.root
        assert found is not None
        return found

    @property
    def language(self) -> str:
        assert self.tree.root is not None
        return self.tree.root.attrs.sget("lang").strip().lower()[:20]

    @property
    def is_amp(self) -> bool:
        assert self.tree.root is not None
        return not {"amp", "⚡"}.isdisjoint(self.tree.root.attributes)

    def tags(self, name: str) -> Sequence[LexborNode]:
        """The elements with one of the names sought, as they were before any pruning."""
        return self._tags.get(name, ())

    def starts_earlier(self, name: str, other: str) -> bool:
        """Whether the first element of one name stands before any of the other."""
        return next((tag for tag in self._tags if tag in (name, other)), None) == name

    def remove(self, css: str) -> None:
        root = self.tree.root
        assert root is not None
        nodes = find_nodes(self.tree, css)
        for node, name in find_attributes(self.tree, css):
            del node.attrs[name]
        for node in nodes:
            if node.mem_id != root.mem_id:
                node.decompose(recursive=False)
        self.survey()

    def _meta(self) -> dict[str, list[str]]:
        meta: dict[str, list[str]] = {}
        for node in self.tags("meta"):
            attrs = node.attrs
            name = attrs.sget("property") or attrs.sget("name") or attrs.sget("itemprop")
            meta.setdefault(name.strip().lower(), []).append(attrs.sget("content"))
        return meta

    @staticmethod
    def in_head(node: LexborNode) -> bool:
        return _parents_tag(node) == "head"
