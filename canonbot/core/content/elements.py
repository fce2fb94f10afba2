"""What an element says apart from its text: sources, link targets, choices and data."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice

from selectolax.lexbor import LexborNode

from canonbot.core.content.document import BUILT_IN_TAGS, Document, refuse_stacked, select, tag_ids
from canonbot.core.limits import MAX_STACKED

TEXT = "text"
MEDIA = "media"
LINK = "link"
FIELD = "field"
DATA = "data"
META = "meta"
SCRIPT = "script"

Attributes = dict[str, str | None]

LINKS = ("a", "area")
EMBEDS = ("img", "source", "video", "audio", "iframe", "frame", "embed", "object")
_OTHERS = ("input", "pre", "time", "param", "form", "table")
_READ_WHOLE = tag_ids("pre", "option", "h1")
[_ANCHOR] = tag_ids("a")
_TEXT_NODE = 2  # the parser's number for text
_EMBED_IDS = tag_ids(*EMBEDS)
_VALUED = tag_ids(*LINKS, *EMBEDS, *_OTHERS, "option")
_VALUELESS = BUILT_IN_TAGS - _VALUED.keys() - _READ_WHOLE.keys() - {_TEXT_NODE}
ANNOTATED = '[itemprop],[style*="url("],[data-price],[aria-checked=true],[onclick]'
_SWITCHED = (
    f"{ANNOTATED},[disabled],[hidden],[aria-disabled=true],[aria-selected=true],"
    '[aria-pressed=true],[style*="display:none"],[style*="display: none"]'
)
_STATES = ("aria-disabled", "aria-selected", "aria-pressed")
_STATEFUL = frozenset((*_STATES, "disabled", "hidden", "style"))
_NOT_DISPLAYED = re.compile(r"display: ?none")
_AMP_EMBEDS = frozenset(("amp-img", "amp-anim", "amp-video", "amp-audio", "amp-iframe"))
_NODES_SEARCHED = 30
_NODES_KEPT = 100
# A data attribute may hold a size, a flag or JSON, and those do not depend on the page's folder.
RELATIVE_FILE = re.compile(r"""\n(?![/#]|[a-zA-Z]+:)[^\s{\["']*\.[a-zA-Z]\w{1,4}(?![^\s?#])""")
_NOT_A_PATH = re.compile(r"[{\[]|(?:true|false)$")
# Lazy loaders keep the real source in an attribute of their own naming.
_SOURCE = re.compile(r"src|^data|^poster$|^original$|lazy|file$")
_BACKGROUND = re.compile(r"""url\(\s*['"]?([^'")\s][^'")]*)""")
_SECRET = re.compile(r"token|nonce|csrf|xsrf|^__(?:viewstate|eventvalidation)", re.IGNORECASE)
_OPENED = re.compile(r"""(?:location(?:\.href)?\s*=|\bopen\()\s*['"]([^'"]+)['"]\s*(?![\s+])""")
_FILE = re.compile(r"[^?#]*\.(?![psx]?html?\b|php|aspx?\b|jsp\b|cgi\b|do\b)\w{1,5}(?:$|[?#])", re.I)
_ORIGIN = re.compile(r"^(?:https?:)?//[^/?#]*")
_PROPERTY = re.compile(r":|video|src$")
_PIXEL = ("0", "1", "2")


class Values:
    """Every value under some elements, in document order, each with its kind and its node."""

    def __init__(
        self,
        roots: Sequence[LexborNode],
        document: Document,
        more_of: Callable[[LexborNode], Iterable[tuple[str, str]]] | None = None,
    ) -> None:
        """``more_of`` gives further values, and is asked about every element."""
        self._roots, self._document, self._more_of = roots, document, more_of
        self.kinds: list[str] = []
        self.values: list[str] = []
        self.headings: list[LexborNode] = []
        self._nodes: list[LexborNode] = []
        self._read_whole = 0
        self._walk(most_nodes=_NODES_KEPT)

    def nodes(self) -> list[LexborNode]:
        """A long list of nodes sets off garbage collection, so it is made only when asked for."""
        if len(self._nodes) < len(self.values):
            self.kinds, self.values, self.headings, self._nodes = [], [], [], []
            self._walk(most_nodes=sys.maxsize)
        return self._nodes

    def _walk(self, most_nodes: int) -> None:
        document, asks_all = self._document, self._more_of is not None
        marked = {node.mem_id for root in self._roots for node in select(root, _SWITCHED)}
        kinds, values, nodes, locate = self.kinds, self.values, self._nodes, document.locate
        walks = (root.traverse(include_text=True, skip_empty=True) for root in self._roots)
        # Texts, links and images are nearly all the values, so they take the shortest way.
        for node in chain.from_iterable(walks):
            tag = node.tag_id
            if tag == _TEXT_NODE:
                kind, value = TEXT, " ".join((node.text_content or "").split())
            elif asks_all or (marked and node.mem_id in marked):
                self._add(self._values_of(node, node.mem_id in marked), node, most_nodes)
                continue
            elif tag in _VALUELESS:
                continue
            elif tag == _ANCHOR:
                kind, value = LINK, node.attrs.get("href") or ""
                value = value and locate(value)
            else:
                is_embed = tag in _EMBED_IDS
                found = _embedded(node.attributes, document) if is_embed else self._values_of(node)
                self._add(found, node, most_nodes)
                continue
            if value:
                kinds.append(kind)
                values.append(value)
                if len(nodes) < most_nodes:
                    nodes.append(node)

    def _add(self, found: Iterable[tuple[str, str]], node: LexborNode, most_nodes: int) -> None:
        for kind, value in found:
            self.kinds.append(kind)
            self.values.append(value)
            if len(self._nodes) < most_nodes:
                self._nodes.append(node)

    def _values_of(self, node: LexborNode, is_marked: bool = False) -> list[tuple[str, str]]:
        tag = node.tag or "-"
        if tag[0] == "-":  # a comment
            return []
        attrs = node.attributes
        if tag == "option" and not is_marked and "selected" not in attrs:
            return []
        if tag in ("pre", "option", "h1") or "aria-checked" in attrs:
            self._before_reading_whole()
        if tag == "h1":
            self.headings.append(node)
        found: list[tuple[str, str]] = []
        if tag in _AMP_EMBEDS:
            found += _embedded(attrs, self._document)
        elif node.tag_id in _VALUED or "-" in tag:
            found += own_values_of(node, attrs, self._document)
        if is_marked:
            found += annotations_of(node, attrs, self._document)
            found += () if _STATEFUL.isdisjoint(attrs) else _states_of(node, attrs)
        found += self._more_of(node) if self._more_of else ()
        return found

    def _before_reading_whole(self) -> None:
        """Reading all the text of each is slow if they nest. A few cannot nest far."""
        self._read_whole += 1
        if self._read_whole == MAX_STACKED:
            css = "pre,option[selected],h1,[aria-checked=true]"
            refuse_stacked([node for root in self._roots for node in select(root, css)])


def own_values_of(
    node: LexborNode, attrs: Attributes, document: Document
) -> Iterator[tuple[str, str]]:
    """Yield (kind, value) for what an element says by virtue of its tag."""
    tag = node.tag
    if tag in LINKS:
        href = attrs.get("href")
        if href:
            yield LINK, document.locate(href)
    elif tag in EMBEDS:
        yield from _embedded(attrs, document)
    elif tag == "input":
        yield from _entered(attrs)
    elif tag == "option":
        if "selected" in attrs:
            yield DATA, " ".join(["chosen:", *node.text().split()])
    elif tag == "pre":
        lines = node.text().splitlines()
        indents = [len(line) - len(line.lstrip()) for line in lines if line.strip()]
        if any(indents):
            yield DATA, f"indentation: {indents}"
    elif tag == "time":
        moment = attrs.get("datetime")
        if moment:
            yield DATA, moment
    elif tag == "param":
        value = attrs.get("value")
        if value:
            yield MEDIA, value
    elif tag == "form":
        action = attrs.get("action") or ""
        if is_a_file(action):
            yield LINK, document.locate(action)
    elif tag == "table":
        gaps = _empty_cells(node)
        if gaps:
            yield DATA, f"empty cells: {' '.join(gaps)}"
    elif tag is not None and "-" in tag:  # a custom element is told what to show by attributes
        yield from ((DATA, f"{k}: {v}") for k, v in attrs.items() if v and _PROPERTY.match(k))


def is_a_file(reference: str) -> bool:
    """Whether it leads to a download, going by its ending.

    >>> is_a_file("/manual.pdf?v=2"), is_a_file("/manual.html")
    (True, False)
    """
    return _FILE.match(_ORIGIN.sub("", reference)) is not None


def annotations_of(
    node: LexborNode, attrs: Attributes, document: Document
) -> Iterator[tuple[str, str]]:
    """The values of attributes that any element may have. ``ANNOTATED`` selects these."""
    if attrs.get("aria-checked") == "true":
        texts = (inner.text_content for inner in node.traverse(include_text=True, skip_empty=True))
        label = attrs.get("aria-label") or next(filter(None, texts), "")
        yield DATA, " ".join(["chosen:", *label.split()])
    handler, price, style = attrs.get("onclick"), attrs.get("data-price"), attrs.get("style")
    name, value = attrs.get("itemprop"), attrs.get("content") or attrs.get("href")
    if handler:
        yield from ((LINK, document.locate(url)) for url in _OPENED.findall(handler))
    if name and value:
        yield DATA, f"{name}: {value.strip()}"
    if price:
        yield DATA, f"price: {price}"
    if style:
        for source in _BACKGROUND.findall(style):
            yield MEDIA, document.locate(source)


def _states_of(node: LexborNode, attrs: Attributes) -> Iterator[tuple[str, str]]:
    """Whether a control is disabled or picked, and whether a text is hidden."""
    if "disabled" in attrs:
        yield DATA, "state: disabled"
    yield from ((DATA, f"state: {name[5:]}") for name in _STATES if attrs.get(name) == "true")
    if "hidden" in attrs or _NOT_DISPLAYED.search(attrs.get("style") or ""):
        inside = islice(node.traverse(include_text=True, skip_empty=True), _NODES_SEARCHED)
        if any(inner.is_text_node for inner in inside):
            yield DATA, "state: hidden"


def hidden_data_of(node: LexborNode) -> Iterator[tuple[str, str]]:
    """On a page with little text, the content may be in any attribute that a script can read."""
    for name, value in node.attributes.items():
        if value and (name.startswith(("data-", ":")) or name in ("d", "points", "props")):
            yield DATA, f"{name}: {value}"


def _empty_cells(table: LexborNode) -> list[str]:
    """Each as ``row:column``, so that a tick moved to another column makes a difference."""
    rows = [row for part in table.iter() for row in part.iter() if row.tag == "tr"]
    if not rows or all(cell.tag != "th" for cell in rows[0].iter()):
        return []
    return [
        f"{down}:{across}"
        for down, row in enumerate(rows)
        for across, cell in enumerate(row.iter())
        if cell.tag == "td" and next(cell.iter(), None) is None and not cell.text().strip()
    ]


def sources_of(attrs: Attributes) -> list[str]:
    """The attributes of an embed that may name what it shows. A tracking pixel shows nothing."""
    is_pixel = attrs.get("width") in _PIXEL and attrs.get("height") in _PIXEL
    return [] if is_pixel else _sources(*attrs)


@lru_cache(maxsize=1024)
def _sources(*names: str) -> list[str]:
    return sorted(filter(_SOURCE.search, names))


def _embedded(attrs: Attributes, document: Document) -> Iterator[tuple[str, str]]:
    for name in sources_of(attrs):
        value = attrs[name]
        if value:
            yield MEDIA, document.locate(value) if _is_reference(name, value) else value


def _is_reference(name: str, value: str) -> bool:
    if name in ("src", "data"):
        return True
    if "src" in name:
        return " " not in value and not _NOT_A_PATH.match(value)
    return value.startswith(("http://", "https://")) or bool(RELATIVE_FILE.match(f"\n{value}"))


def _entered(attrs: Attributes) -> Iterator[tuple[str, str]]:
    kind, name = (attrs.get("type") or "").lower(), attrs.get("name") or ""
    value = attrs.get("value")
    if kind in ("radio", "checkbox"):
        if "checked" in attrs:
            yield DATA, f"chosen: {name}={value or ''}"
    elif kind != "hidden":
        if value:
            yield DATA, f"{name}={value}"
    elif value and not _SECRET.search(name):
        yield FIELD, f"{name}={value}"
