"""What an element says apart from its text: sources, link targets, choices and data."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from selectolax.lexbor import LexborNode

from canonbot.core.content.document import Document
from canonbot.core.words import has_digit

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
VALUED = (*LINKS, *EMBEDS, "input", "option", "pre", "time", "param", "form", "table")
"""The tags that ``own_values_of`` reads."""
SHOWING = ("meter", "progress", "ol", "del", "s", "strike", "image", "path")
"""The built-in tags that ``shown_by`` reads."""

_SWITCHES = ("disabled", "inert", "readonly")
_ARIA_STATES = ("aria-disabled", "aria-selected", "aria-pressed", "aria-current")
ANNOTATIONS = frozenset(("itemprop", "style", "data-price", "aria-checked", "onclick"))
STATES = frozenset((*_SWITCHES, *_ARIA_STATES, "hidden", "style"))
LABELS = ("aria-label", "title")
CHOSEN = "chosen:"
"""How the value of a chosen option begins."""

_ALT, LINE, _ACTION = DETAILS = ("alt text:", "drawn line:", "sent to:")
"""How the values begin that a print or AMP copy may lack."""

_AMP_EMBEDS = frozenset(("amp-img", "amp-anim", "amp-video", "amp-audio", "amp-iframe"))
_NODES_SEARCHED = 30
# A data attribute may hold a size, a flag or JSON, and those do not depend on the page's folder.
RELATIVE_FILE = re.compile(r"""\n(?![/#]|[a-zA-Z]+:)[^\s{\["']*\.[a-zA-Z]\w{1,4}(?![^\s?#])""")
# Lazy loaders keep the real source in an attribute of their own naming.
_SOURCE = re.compile(r"src|^data|^poster$|^original$|lazy|file$")
_BACKGROUND = re.compile(r"""url\(\s*['"]?([^'")\s][^'")]*)""")
_SECRET = re.compile(r"token|nonce|csrf|xsrf|^__(?:viewstate|eventvalidation)", re.IGNORECASE)
_OPENED = re.compile(r"""(?:location(?:\.href)?\s*=|\bopen\()\s*['"]([^'"]+)['"]\s*(?![\s+])""")
_FILE = re.compile(r"[^?#]*\.(?![psx]?html?\b|php|aspx?\b|jsp\b|cgi\b|do\b)\w{1,5}(?:$|[?#])", re.I)
_ORIGIN = re.compile(r"^(?:https?:)?//[^/?#]*")
_PROPS = re.compile(r"""(?:\{\s*["'\w]|\[\s*[\[{"\d])""")
_NOT_IN_A_NAME = re.compile(r"\W+")
_PIXEL = ("0", "1", "2")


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
        yield from embedded(attrs, document)
    elif tag == "input":
        yield from _entered(attrs)
    elif tag == "option":
        if "selected" in attrs:
            yield DATA, " ".join([CHOSEN, *node.text().split()])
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
        shown = (name for name in attrs if name == "src" or name.startswith((":", "video")))
        yield from ((DATA, f"{name}: {attrs[name]}") for name in shown if attrs[name])


def shown_by(node: LexborNode, attrs: Attributes, document: Document) -> Iterator[tuple[str, str]]:
    """What a gauge, a drawing or a custom element shows, and what is struck out."""
    tag = node.tag or "-"
    if tag in ("del", "s", "strike"):
        yield DATA, "state: struck out"
    elif tag in ("meter", "progress", "ol"):
        yield from ((DATA, f"{k}: {attrs[k]}") for k in ("value", "max", "start") if k in attrs)
    elif tag in ("path", "polyline", "polygon"):
        yield DATA, f"{LINE} {attrs.get('d') or attrs.get('points')}"
    elif tag in ("image", "use"):
        source = attrs.get("href") or attrs.get("xlink:href")
        if source:
            yield MEDIA, document.locate(source)
    elif tag in _AMP_EMBEDS:
        yield from embedded(attrs, document)
    elif "-" in tag and tag != "amp-pixel":
        yield from own_values_of(node, attrs, document)
        yield from ((DATA, f"{k}: {v}") for k, v in attrs.items() if v and "-video" in k)


def props_of(attrs: Attributes) -> list[str]:
    """The attributes that hold an object or a list for a script, each as an assignment.

    >>> props_of({"class": "app", "data-page": '{"stock": 4}'})
    ['data_page = {"stock": 4}']
    """
    return [
        f"{_NOT_IN_A_NAME.sub('_', name)} = {value}"
        for name, value in attrs.items()
        if value and value[0] in "{[" and _PROPS.match(value)
    ]


def is_a_file(reference: str) -> bool:
    """Whether it leads to a download, going by its ending.

    >>> is_a_file("/manual.pdf?v=2"), is_a_file("/manual.html")
    (True, False)
    """
    return _FILE.match(_ORIGIN.sub("", reference)) is not None


def annotations_of(
    node: LexborNode, attrs: Attributes, document: Document
) -> Iterator[tuple[str, str]]:
    """The values of attributes that any element may have. ``ANNOTATIONS`` names them."""
    if attrs.get("aria-checked") == "true":
        texts = (inner.text_content for inner in node.traverse(include_text=True, skip_empty=True))
        label = attrs.get("aria-label") or next(filter(None, texts), "")
        yield DATA, " ".join([CHOSEN, *label.split()])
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


def states_of(node: LexborNode, attrs: Attributes) -> Iterator[tuple[str, str]]:
    """Whether a control is disabled or picked, and whether a text is hidden."""
    for name in _SWITCHES:
        if name in attrs:
            yield DATA, f"state: {name}"
    for name in _ARIA_STATES:
        if attrs.get(name) == "true":
            yield DATA, f"state: {name.removeprefix('aria-')}"
    style = attrs.get("style") or ""
    is_hidden = "hidden" in attrs or "display:none" in style or "display: none" in style
    if is_hidden and _has_text(node):
        yield DATA, "state: hidden"


def label_of(node: LexborNode, attrs: Attributes) -> Iterator[tuple[str, str]]:
    """An element with no text may state a number in its label, as in "3 of 5 stars"."""
    label = attrs.get("aria-label") or attrs.get("title")
    if label and has_digit(label) and not _has_text(node):
        yield DATA, " ".join(["label:", *label.split()])


def _has_text(node: LexborNode) -> bool:
    for inner in islice(node.traverse(include_text=True, skip_empty=True), _NODES_SEARCHED):
        if inner.is_text_node:
            return True
    return False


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


def embedded(attrs: Attributes, document: Document) -> Iterator[tuple[str, str]]:
    names = sources_of(attrs)
    for name in names:
        value = attrs[name]
        if value:
            yield MEDIA, document.locate(value) if _is_reference(name, value) else value
    description = attrs.get("alt")
    if names and description:
        yield DATA, " ".join([_ALT, *description.split()])


def action_of(attrs: Attributes, document: Document) -> Iterator[tuple[str, str]]:
    """Where a form is sent may be all that names the record, as in ``/cart/add/17``."""
    action = (attrs.get("action") or "").strip()
    action = action and document.locator.action(action)
    if action and not is_a_file(action):
        yield FIELD, f"{_ACTION} {action.removeprefix(document.origin)}"


def _is_reference(name: str, value: str) -> bool:
    if name in ("src", "data"):
        return True
    if "src" in name:
        return " " not in value and value[:1] not in ("{", "[") and value not in ("true", "false")
    return value.startswith(("http://", "https://")) or bool(RELATIVE_FILE.match(f"\n{value}"))


def _entered(attrs: Attributes) -> Iterator[tuple[str, str]]:
    kind, name = (attrs.get("type") or "").lower(), attrs.get("name") or ""
    value = attrs.get("value")
    if kind in ("radio", "checkbox"):
        if "checked" in attrs:
            yield DATA, f"{CHOSEN} {name}={value or ''}"
    elif kind != "hidden":
        if value:
            yield DATA, f"{name}={value}"
    elif value and not _SECRET.search(name):
        yield FIELD, f"{name}={value}"
