"""What a page holds: one list of values, of which its fingerprint and its blocks are made."""

from itertools import filterfalse

from selectolax.lexbor import LexborNode

from canonbot.core.content.boilerplate import remove_boilerplate
from canonbot.core.content.document import Document, Selectors, outermost
from canonbot.core.content.scripts import CODE, JSON, MARKUP, NOTE, Script, read_script, texts_of
from canonbot.core.content.streaming import move_streamed_content
from canonbot.core.content.values import Values
from canonbot.core.selectors import find_attributes, find_elements, find_nodes

LITTLE_TEXT = 40

_SOURCES = ("href", "src", "content")
_REAL_TEXT = 400
REAL_TEXT_UNDER_A_HEADING = 120


class Body:
    """The part of a document that is compared. Making one prunes the document's tree."""

    def __init__(self, document: Document, selectors: Selectors) -> None:
        self.document = document
        self.ignored_paths = selectors.ignore_json
        tree = document.tree
        _prepare(document, selectors)
        self.is_whole = not selectors.content
        chosen = outermost(find_elements(tree, selectors.content))
        self._attributes: dict[str, list[str]] = {}
        for node, name in find_attributes(tree, selectors.content):
            self._attributes.setdefault(name, []).append(node.attrs.sget(name))
        self.all_scripts = self._take_scripts(chosen)
        self.scripts = texts_of(self.all_scripts, CODE, NOTE)
        self.data = texts_of(self.all_scripts, JSON, MARKUP)
        self.boilerplate: list[LexborNode] = []
        if self.is_whole:
            self.boilerplate = remove_boilerplate(document)
            chosen = [document.body]
        self.roots = [node for node in chosen if node.tag not in ("script", "style")]
        self.found = Values(self.roots, document, is_thin=False)
        self.text = "\0".join(self.found.texts)
        self.headings = [" ".join(node.text().split()) for node in self.found.headings]
        self.heading = " ".join(filter(None, self.headings))
        enough = REAL_TEXT_UNDER_A_HEADING if self.heading else _REAL_TEXT
        self.thin = self.is_whole and len(self.text) < enough
        if self.thin:
            self.found = Values(self.roots, document, is_thin=True)
        self.values_text = "\0".join(self.found.values)
        self.all_scripts += (Script(CODE, text) for text in self.found.props)

    def _take_scripts(self, chosen: list[LexborNode]) -> list[Script]:
        tags = self.document.tags
        nodes = [*tags("script"), *tags("noscript"), *tags("template")]
        wanted = nodes if self.is_whole else [n for root in chosen for n in root.css("script")]
        scripts = [read_script(node) for node in wanted]
        for node in (*nodes, *tags("style")):
            node.decompose(recursive=False)
        return scripts

    @property
    def code(self) -> str:
        return "\n".join((*self.scripts, *self.found.props))

    @property
    def meta(self) -> list[tuple[str, str]]:
        """What the head says of the content. The title counts only where there is little else.

        Under a content selector, it is the attributes that ``::attr()`` names.
        """
        if not self.is_whole:
            return [(f"attr({name})", repr(values)) for name, values in self._attributes.items()]
        found = self.document.meta
        meta = [(name, " ".join(found[name])) for name in found if _is_content_meta(name)]
        if self.thin and (not self.heading or len(self.text) < LITTLE_TEXT):
            meta.append(("title", self.document.title))
        return meta

    def is_garbled(self) -> bool:
        """Whether the parser replaced bytes that were not UTF-8, hiding how they differ."""
        texts = (self.values_text, *self.scripts, *self.data, *self.found.props)
        return any("\ufffd" in text for text in texts)


def _prepare(document: Document, selectors: Selectors) -> None:
    """Leave the tree as a browser would show it, less what the user ignores."""
    move_streamed_content(document)
    for title in filterfalse(document.in_head, document.titles()):
        title.decompose(recursive=False)
    selectors.note_matches(document.tree)
    if selectors.ignore:
        document.remove(selectors.ignore)


SelectedTexts = list[tuple[str, bool]]
"""The texts of a page in order, each with whether the user's selectors leave it out."""


def selected_texts(document: Document, selectors: Selectors) -> SelectedTexts:
    """The link targets and sources inside an ignored element count as its text."""

    tree = document.tree
    ignored = _inside(find_nodes(tree, selectors.ignore))
    unseen = _inside(tree.css("head,script,style")) - ignored
    assert tree.root is not None
    chosen = _inside(find_elements(tree, selectors.content) if selectors.content else [tree.root])
    texts: SelectedTexts = []
    for node in tree.root.traverse(include_text=True, skip_empty=True):
        key = node.mem_id
        if node.is_text_node and key not in unseen:
            texts.append((" ".join(node.text().split()), key in ignored or key not in chosen))
        elif key in ignored and node.is_element_node:
            texts += ((url, True) for url in filter(None, map(node.attrs.get, _SOURCES)))
    return texts + [
        (node.attrs.sget(name), True) for node, name in find_attributes(tree, selectors.ignore)
    ]


def _inside(roots: list[LexborNode]) -> set[int]:
    return {node.mem_id for root in outermost(roots) for node in root.traverse(include_text=True)}


def _is_content_meta(name: str) -> bool:
    return "price" in name or "availability" in name or name in ("sku", "og:image")
