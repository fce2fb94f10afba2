"""What an element says apart from its text: sources, link targets, choices and data.

Each function gives a kind and a value. An empty value is one that the element lacks.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from selectolax.lexbor import LexborNode

from canonbot.core.content.document import Document
from canonbot.core.urls import split
from canonbot.core.words import WORD, has_digit

TEXT = "text"
MEDIA = "media"
LINK = "link"
FIELD = "field"
DATA = "data"
META = "meta"
SCRIPT = "script"

Attributes = dict[str, str | None]
Said = Iterable[tuple[str, str]]

EMBEDS = ("img", "source", "video", "audio", "iframe", "frame", "embed", "object")
VALUED = (
    *("a", "area", "input", "option", "pre", "time", "param", "form", "table"),
    *("meter", "progress", "ol", "del", "s", "strike", "image", "path", *EMBEDS),
)
"""The built-in tags that ``said_by_its_tag`` reads."""
_SWITCHES = ("disabled", "inert", "readonly")
_ARIA_STATES = ("aria-disabled", "aria-selected", "aria-pressed", "aria-current")
_CONTROL_STATES = (*_SWITCHES, *_ARIA_STATES)
ANNOTATIONS = frozenset(("itemprop", "style", "data-price", "aria-checked", "onclick"))
STATES = frozenset((*_CONTROL_STATES, "hidden", "style"))
LABELS = frozenset(("aria-label", "title"))

CHOSEN = "chosen:"
"""How the value of a chosen option begins."""
_ALT, _LINE, _ACTION = DETAILS = ("alt text:", "drawn line:", "sent to:")
"""How the values begin that a print or AMP copy may lack."""

_SHOWS_A_SOURCE = {*EMBEDS, "amp-img", "amp-anim", "amp-video", "amp-audio", "amp-iframe"}
_NODES_SEARCHED = 30
# A data attribute may hold a size, a flag or JSON, and those do not depend on the page's folder.
_ADDRESS = re.compile(r"""https?://|(?![/#]|[a-zA-Z]+:)[^\s{\["']*\.[a-zA-Z]\w{1,4}(?![^\s?#])""")
# Lazy loaders keep the real source in an attribute of their own naming.
_SOURCE = re.compile(r"src|^data|^poster$|^original$|lazy|file$")
_BACKGROUND = re.compile(r"""url\(\s*['"]?([^'")\s][^'")]*)""")
_SECRET = re.compile(r"token|nonce|csrf|xsrf|^__(?:viewstate|eventvalidation)", re.IGNORECASE)
_OPENED = re.compile(r"""(?:location(?:\.href)?\s*=|\bopen\()\s*['"]([^'"]+)['"]\s*(?![\s+])""")
_FILE = re.compile(r"\.(?![psx]?html?\b|php|aspx?\b|jsp\b|cgi\b|do\b)\w{1,5}$", re.IGNORECASE)
_PROPS = re.compile(r"""(?:\{\s*["'\w]|\[\s*[\[{"\d])""")
_PIXEL = ("0", "1", "2")


def said_by_its_tag(node: LexborNode, attrs: Attributes, document: Document) -> Said:
    tag = str(node.tag)
    if tag in _SHOWS_A_SOURCE:
        return _embedded(attrs, document)
    if tag == "input":
        return [_entered(attrs)]
    if tag in ("path", "polyline", "polygon"):
        return [(DATA, f"{_LINE} {_of(attrs, 'd', 'points')}")]
    if tag in ("a", "area"):
        return [(LINK, document.locate(_of(attrs, "href")))]
    if tag in ("image", "use"):
        return [(MEDIA, document.locate(_of(attrs, "href", "xlink:href")))]
    if tag == "form":
        return [_sent_to(_of(attrs, "action"), document)]
    if tag == "time":
        return [(DATA, _of(attrs, "datetime"))]
    if tag == "param":
        return [(MEDIA, _of(attrs, "value"))]
    if "-" in tag and tag != "amp-pixel":  # a custom element is told what to show by attributes
        return _named(attrs, _showing(*attrs))
    if tag in ("meter", "progress", "ol"):
        return _named(attrs, ("value", "max", "start"))
    return [(DATA, _layout_of(tag, node, attrs))]


def _layout_of(tag: str, node: LexborNode, attrs: Attributes) -> str:
    """What changes the meaning of an element's text: a choice, a gap, a line through it."""
    if tag == "option" and "selected" in attrs:
        return " ".join([CHOSEN, *node.text().split()])
    if tag == "pre":
        indents = [len(x) - len(x.lstrip()) for x in node.text().splitlines() if x.strip()]
        return f"indentation: {indents}" if any(indents) else ""
    if tag == "table":
        return _labelled("empty cells:", " ".join(_empty_cells(node)))
    return "state: struck out" if tag in ("del", "s", "strike") else ""


def _named(attrs: Attributes, names: Iterable[str]) -> Said:
    return [(DATA, _labelled(f"{name}:", _of(attrs, name))) for name in names]


def _of(attrs: Attributes, name: str, or_else: str = "") -> str:
    return attrs.get(name) or attrs.get(or_else) or ""


def _labelled(label: str, value: str) -> str:
    return f"{label} {value}" if value else ""


@lru_cache(maxsize=1024)
def _showing(*names: str) -> list[str]:
    return [name for name in names if name == "src" or name[0] == ":" or "video" in name]


def props_of(attrs: Attributes) -> list[str]:
    """The attributes that hold an object or a list for a script, each as an assignment.

    >>> props_of({"class": "app", "data-page": '{"stock": 4}'})
    ['data_page = {"stock": 4}']
    """
    found = []
    for name, value in attrs.items():
        if value and value[0] in "{[" and _PROPS.match(value):
            found.append(f"{'_'.join(WORD.findall(name))} = {value}")
    return found


def is_a_file(reference: str) -> bool:
    """Whether it leads to a download, going by its ending.

    >>> is_a_file("/manual.pdf?v=2"), is_a_file("/manual.html")
    (True, False)
    """
    return _FILE.search(split(reference)[1]) is not None


def annotations_of(node: LexborNode, attrs: Attributes, document: Document) -> Said:
    """The values of attributes that any element may have. ``ANNOTATIONS`` names them."""
    if attrs.get("aria-checked") == "true":
        label = attrs.get("aria-label") or _first_text(node)
        yield DATA, " ".join([CHOSEN, *label.split()])
    if code := attrs.get("onclick"):
        for url in _OPENED.findall(code):
            yield LINK, document.locate(url)
    if attrs.get("itemprop"):
        yield DATA, _labelled(f"{attrs['itemprop']}:", _of(attrs, "content", "href").strip())
    if price := attrs.get("data-price"):
        yield DATA, f"price: {price}"
    if style := attrs.get("style"):
        for source in _BACKGROUND.findall(style):
            yield MEDIA, document.locate(source)


def states_of(node: LexborNode, attrs: Attributes) -> Said:
    """Whether a control is disabled or picked, and whether a text is hidden."""
    for name in filter(attrs.__contains__, _CONTROL_STATES):
        if name in _SWITCHES or attrs[name] == "true":
            yield DATA, f"state: {name.removeprefix('aria-')}"
    if is_hidden(attrs) and _first_text(node):
        yield DATA, "state: hidden"


def is_hidden(attrs: Attributes) -> bool:
    return "hidden" in attrs or "display:none" in _of(attrs, "style").replace(" ", "")


def label_of(node: LexborNode, attrs: Attributes) -> Said:
    """An element with no text may state a number in its label, as in "3 of 5 stars"."""
    label = _of(attrs, "aria-label", "title")
    if has_digit(label) and not _first_text(node):
        yield DATA, " ".join(["label:", *label.split()])


def _first_text(node: LexborNode) -> str:
    inside = islice(node.traverse(include_text=True, skip_empty=True), _NODES_SEARCHED)
    return next(filter(None, (inner.text_content for inner in inside)), "")


def hidden_data_of(attrs: Attributes) -> Said:
    """On a page with little text, the content may be in any attribute that a script can read."""
    for name in attrs:
        if name.startswith(("data-", ":")) or name in ("d", "points", "props"):
            yield DATA, _labelled(f"{name}:", _of(attrs, name))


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


@lru_cache(maxsize=1024)
def _sources(*names: str) -> list[str]:
    return sorted(filter(_SOURCE.search, names))


def _embedded(attrs: Attributes, document: Document) -> Said:
    """A tracking pixel shows nothing."""
    names = _sources(*attrs)
    if not names or (attrs.get("width") in _PIXEL and attrs.get("height") in _PIXEL):
        return
    for name in names:
        value = attrs[name] or ""
        yield MEDIA, document.locate(value) if _is_reference(name, value) else value
    if alt := attrs.get("alt"):
        yield DATA, " ".join([_ALT, *alt.split()])


def _is_reference(name: str, value: str) -> bool:
    if name in ("src", "data"):
        return True
    if "src" in name:
        return " " not in value and not value.startswith(("{", "[", "true", "false"))
    return _ADDRESS.match(value) is not None


def _sent_to(action: str, document: Document) -> tuple[str, str]:
    """Where a form is sent may be all that names the record, as in ``/cart/add/17``."""
    if is_a_file(action):
        return LINK, document.locate(action)
    found = document.locator.action(action.strip())
    return FIELD, _labelled(_ACTION, found.removeprefix(document.origin))


def _entered(attrs: Attributes) -> tuple[str, str]:
    kind, name, value = _of(attrs, "type").lower(), _of(attrs, "name"), _of(attrs, "value")
    if kind in ("radio", "checkbox"):
        return DATA, f"{CHOSEN} {name}={value}" if "checked" in attrs else ""
    if not value or (kind == "hidden" and _SECRET.search(name)):
        return DATA, ""
    return FIELD if kind == "hidden" else DATA, f"{name}={value}"
