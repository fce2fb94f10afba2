"""What every page gets: fingerprints of its content, and keys that similar pages share.

It looks at the same values as ``blocks``, but leaves the walking to the parser and notes no places.
"""

import re
from zlib import crc32

from msgspec import Struct
from selectolax.lexbor import LexborNode

from canonbot.core.content.boilerplate import remove_boilerplate
from canonbot.core.content.document import Document, Selectors, outermost
from canonbot.core.content.elements import DATA, SCRIPT, hidden_data_of, quick_values
from canonbot.core.content.scripts import facts_in, read_script
from canonbot.core.digests import digest_long, short_digest

_REAL_TEXT = 400
_REAL_TEXT_UNDER_A_HEADING = 120
_LITTLE_TEXT = 40
_SKETCHED = 64
_SKETCH_SIZE = 12
_SPACES = re.compile("  +")
_CONTENT_META = re.compile(r"price|availability|^sku$|^og:image$")


class Content(Struct, frozen=True, array_like=True):
    digest: str
    """Of text, media, link targets and data; on a page with little text, of its scripts too."""
    scripts: str = ""
    """Digest of the executable scripts."""
    empty: bool = False
    """Nothing was found that could tell this page from another. Such pages never match."""
    thin: bool = False
    """It has so little text that its scripts count as content."""
    keys: tuple[str, ...] = ()
    """Pages that may be near-duplicates share one of these."""
    sketch: tuple[int, ...] = ()

    def resembles(self, other: "Content") -> bool:
        """A rough test that spares a close comparison of pages that share only a template."""
        shared = len(set(self.sketch) & set(other.sketch))
        return shared * 4 >= min(len(self.sketch), len(other.sketch))


class Body:
    """The part of a document that is compared. Making one prunes the document's tree."""

    def __init__(self, document: Document, selectors: Selectors) -> None:
        self.document = document
        tree = document.tree
        if selectors.ignore:
            document.remove(selectors.ignore)
        self._whole = not selectors.content
        chosen = [] if self._whole else outermost(tree.css(selectors.content))
        scripts = self._take_scripts(chosen)
        self._scripts = [text for kind, text in scripts if kind == SCRIPT]
        self.data = [text for kind, text in scripts if kind == DATA]
        if self._whole:
            remove_boilerplate(document)
            chosen = [node for node in (tree.body or tree.root,) if node is not None]
        self.roots = [node for node in chosen if node.tag not in ("script", "style")]
        text = "\0".join(r.text(separator="\0", strip=True, skip_empty=True) for r in self.roots)
        self.text = _squeezed(text)
        self._values, headings = quick_values(self.roots, document)
        self.heading = " ".join(" ".join([node.text() for node in headings]).split())
        enough = _REAL_TEXT_UNDER_A_HEADING if self.heading else _REAL_TEXT
        self.thin = self._whole and len(self.text) < enough

    def _take_scripts(self, chosen: list[LexborNode]) -> list[tuple[str, str]]:
        tags = self.document.tags
        nodes = [*tags("script"), *tags("noscript"), *tags("template")]
        wanted = nodes if self._whole else [n for root in chosen for n in root.css("script")]
        scripts = [read_script(node) for node in wanted]
        for node in (*nodes, *tags("style")):
            node.decompose(recursive=False)
        return scripts

    @property
    def code(self) -> str:
        return "\n".join(self._scripts)

    @property
    def meta(self) -> list[tuple[str, str]]:
        """What the head says of the content. The title counts only where there is little else."""
        if not self._whole:
            return []
        found = self.document.meta
        meta = [(name, " ".join(found[name])) for name in found if _CONTENT_META.search(name)]
        if self.thin and (not self.heading or len(self.text) < _LITTLE_TEXT):
            meta.append(("title", self.document.title))
        return meta

    def summarise(self) -> Content:
        values, data = self._values, self.data
        if self.thin:
            nodes = (
                node for root in self.roots for node in root.traverse() if node.is_element_node
            )
            values = [*values, *(value for node in nodes for _, value in hidden_data_of(node))]
        scripts = digest_long(self._scripts, b"\n")
        meta = [f"{name}={value}" for name, value in self.meta]
        # Without their digits, most blocks stay the same when a clock or a counter moves.
        blocks = self.text.encode("utf-8", "replace").translate(None, b"0123456789").split(b"\0")
        marks = list(map(crc32, sorted(blocks, key=len, reverse=True)[:_SKETCHED]))
        title = self.document.title
        return Content(
            digest_long((self.text, *values, *data, *meta, scripts if self.thin else "")),
            scripts,
            empty=self._is_empty(values),
            thin=self.thin,
            keys=tuple([short_digest(self.heading or title, str(k)) for k in (title, *marks[:2])]),
            sketch=tuple(sorted(set(marks))[:_SKETCH_SIZE]),
        )

    def is_garbled(self) -> bool:
        """Whether the parser replaced bytes that were not UTF-8, hiding how they differ."""
        texts = (self.text, *self._scripts, *self._values, *self.data)
        return any("\ufffd" in text for text in texts)

    def _is_empty(self, values: list[str]) -> bool:
        has_text = bool(self.text.strip("\0 "))
        if not self._whole:
            return not (has_text or "".join(values).strip() or self.code or self.data)
        if has_text and (len(self.text) >= _LITTLE_TEXT or not self.code):
            return False
        # A word or two beside a script is a shell that says "Loading", unless its data came too.
        return not (self.data or facts_in(self.code))


SelectedTexts = list[tuple[str, bool]]
"""The texts of a page in order, each with whether the user's selectors leave it out."""


def selected_texts(document: Document, selectors: Selectors) -> SelectedTexts:
    """The link targets and sources inside an ignored element count as its text."""

    def inside(css: str) -> set[int]:
        roots = outermost(document.tree.css(css)) if css else []
        return {node.mem_id for root in roots for node in root.traverse(include_text=True)}

    ignored, chosen = inside(selectors.ignore), inside(selectors.content)
    unseen = inside("head,script,style")
    texts: SelectedTexts = []
    assert document.tree.root is not None
    for node in document.tree.root.traverse(include_text=True, skip_empty=True):
        key = node.mem_id
        if node.is_text_node and (key in ignored or key not in unseen):
            left_out = key in ignored or bool(selectors.content and key not in chosen)
            texts.append((" ".join((node.text_content or "").split()), left_out))
        elif key in ignored and node.is_element_node:
            texts += ((url, True) for url in map(node.attrs.get, ("href", "src", "content")) if url)
    return texts


def _squeezed(text: str) -> str:
    """Each run of the common kinds of white space as one space, without making a list of words."""
    for space in "\n\t\r\f\xa0":
        text = text.replace(space, " ")
    return _SPACES.sub(" ", text)
