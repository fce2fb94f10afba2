"""What an element says apart from its text: sources, link targets, choices and data."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from selectolax.lexbor import LexborNode

from canonbot.core.content.document import BUILT_IN_TAGS, Document, refuse_stacked, select, tag_ids

TEXT = "text"
MEDIA = "media"
LINK = "link"
FIELD = "field"
DATA = "data"
META = "meta"
SCRIPT = "script"

Attributes = dict[str, str | None]

_LINKS = ("a", "area")
_EMBEDS = ("img", "source", "video", "audio", "iframe", "frame", "embed", "object")
_OTHERS = ("input", "pre", "time", "param", "form", "table")
_READ_WHOLE = ("pre", "option")
_VALUELESS = BUILT_IN_TAGS - tag_ids(*_LINKS, *_EMBEDS, *_OTHERS, "option", "h1").keys()
_ANNOTATED = '[itemprop],[style*="url("],[data-price],[aria-checked=true],[onclick]'
_RELATIVE = re.compile(r"\n(?![/#\s]|[a-zA-Z]+:)(?:(\?)|.)")
# A data attribute may hold a size, a flag or JSON, and those do not depend on the page's folder.
_RELATIVE_FILE = re.compile(r"""\n(?![/#]|[a-zA-Z]+:)[^\s{\["']*\.[a-zA-Z]\w{1,4}(?![^\s?#])""")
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


def values_of(node: LexborNode, document: Document) -> Iterator[tuple[str, str]]:
    """Yield (kind, value) for one element."""
    tag, attrs = node.tag, node.attributes
    if tag in _LINKS:
        href = attrs.get("href")
        if href:
            yield LINK, document.locate(href)
    elif tag in _EMBEDS:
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
    yield from _annotations(node, attrs, document)


def is_a_file(reference: str) -> bool:
    """Whether it leads to a download, going by its ending.

    >>> is_a_file("/manual.pdf?v=2"), is_a_file("/manual.html")
    (True, False)
    """
    return _FILE.match(_ORIGIN.sub("", reference)) is not None


def _annotations(
    node: LexborNode, attrs: Attributes, document: Document
) -> Iterator[tuple[str, str]]:
    """The values of attributes that any element may have. ``_ANNOTATED`` selects these."""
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


def quick_values(
    roots: Sequence[LexborNode], document: Document
) -> tuple[list[str], list[LexborNode]]:
    """Strings that are equal for two pages only if ``values_of`` is for all their elements.

    Links and images are many, so they are taken in bulk. The ``h1`` elements are found on the way.
    """
    references: list[str | None] = []
    lazy: list[str | None] = []
    others, headings = [], []
    for node in (n for root in roots for n in root.traverse() if n.tag_id not in _VALUELESS):
        tag = node.tag or ""
        if tag in _LINKS:
            references.append(node.attrs.get("href"))
        elif tag in _EMBEDS:
            attrs = node.attributes
            for name in () if _is_pixel(attrs) else _sources(*attrs):
                (references if "src" in name or name == "data" else lazy).append(attrs[name])
        elif tag == "h1":
            headings.append(node)
        elif tag in _OTHERS or "-" in tag or (tag == "option" and "selected" in node.attributes):
            others.append(node)
    annotated = [(node, node.attributes) for root in roots for node in select(root, _ANNOTATED)]
    checked = [node for node, attrs in annotated if "aria-checked" in attrs]
    refuse_stacked([*headings, *checked, *(node for node in others if node.tag in _READ_WHOLE)])
    values = [value for node in others for _, value in values_of(node, document)]
    for node, attrs in annotated:
        values += [value for _, value in _annotations(node, attrs, document)]
    return [*_located(references, lazy, document), *values], headings


def _located(references: list[str | None], lazy: list[str | None], document: Document) -> list[str]:
    lines, more = ("\n" + "\n".join(filter(None, side)) for side in (references, lazy))
    # What relative references lead to is settled by the folder, or for a bare query by the path.
    bases = {query or "./" for query in _RELATIVE.findall(lines)}
    if _RELATIVE_FILE.search(more):
        bases.add("./")
    everything = (lines + more).replace(f"\n{document.origin}/", "\n/")
    return [everything, *map(document.locate, sorted(bases))]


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


def _is_pixel(attrs: Attributes) -> bool:
    return attrs.get("width") in _PIXEL and attrs.get("height") in _PIXEL


@lru_cache(maxsize=1024)
def _sources(*names: str) -> list[str]:
    return sorted(filter(_SOURCE.search, names))


def _embedded(attrs: Attributes, document: Document) -> Iterator[tuple[str, str]]:
    for name in () if _is_pixel(attrs) else _sources(*attrs):
        value = attrs[name]
        if value:
            yield MEDIA, document.locate(value) if _is_reference(name, value) else value


def _is_reference(name: str, value: str) -> bool:
    if name in ("src", "data"):
        return True
    if "src" in name:
        return " " not in value and not _NOT_A_PATH.match(value)
    return value.startswith(("http://", "https://")) or bool(_RELATIVE_FILE.match(f"\n{value}"))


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
