"""What an element says apart from its text: sources, link targets, choices and data."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from canonbot.core.document import Document

TEXT = "text"
MEDIA = "media"
LINK = "link"
FIELD = "field"
DATA = "data"
META = "meta"
SCRIPT = "script"

Attributes = dict[str, str | None]

SPEAKING = (
    "a,area,img,source,video,audio,iframe,frame,embed,object,input,option[selected],pre,time,"
    '[itemprop],[style*="url("],[data-price]'
)
"""Selects every element for which ``values_of`` may yield something."""

_EMBEDS = frozenset(("img", "source", "video", "audio", "iframe", "frame", "embed", "object"))
# Lazy loaders keep the real source in an attribute of their own naming.
_SOURCE = re.compile(r"src|^data|^poster$|^original$|lazy")
_BACKGROUND = re.compile(r"""url\(\s*['"]?([^'")\s][^'")]*)""")
_SECRET = re.compile(r"token|nonce|csrf|xsrf|^__(?:viewstate|eventvalidation)", re.IGNORECASE)
_PIXEL = ("0", "1", "2")
_WORDS = re.compile(r"\s+")


def values_of(node: LexborNode, document: Document) -> Iterator[tuple[str, str]]:
    """Yield (kind, value) for one element."""
    tag, attrs = node.tag, node.attributes
    if tag == "a" or tag == "area":
        if href := attrs.get("href"):
            yield LINK, document.locate(href)
    elif tag in _EMBEDS:
        yield from _embedded(attrs, document)
    elif tag == "input":
        yield from _entered(attrs)
    elif tag == "option":
        if "selected" in attrs:
            yield DATA, "chosen: " + _WORDS.sub(" ", node.text().strip())
    elif tag == "pre":
        lines = node.text().splitlines()
        indents = [len(line) - len(line.lstrip()) for line in lines if line.strip()]
        if any(indents):
            yield DATA, f"indentation: {indents}"
    elif tag == "time" and (moment := attrs.get("datetime")):
        yield DATA, moment
    if (name := attrs.get("itemprop")) and (value := attrs.get("content") or attrs.get("href")):
        yield DATA, f"{name}: {value.strip()}"
    if price := attrs.get("data-price"):
        yield DATA, f"price: {price}"
    if style := attrs.get("style"):
        for source in _BACKGROUND.findall(style):
            yield MEDIA, document.locate(source)


def hidden_data_of(node: LexborNode) -> Iterator[tuple[str, str]]:
    """On a page with little text, the content may be in any attribute that a script can read."""
    for name, value in node.attributes.items():
        if value and (name.startswith(("data-", ":")) or name in ("d", "points", "props")):
            yield DATA, f"{name}: {value}"


def _embedded(attrs: Attributes, document: Document) -> Iterator[tuple[str, str]]:
    if attrs.get("width") in _PIXEL and attrs.get("height") in _PIXEL:
        return
    for name in sorted(attrs):
        if (name == "src" or _SOURCE.search(name)) and (value := attrs[name]):
            is_reference = " " not in value and ("src" in name or "." in value or "/" in value)
            yield MEDIA, document.locate(value) if is_reference else value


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
