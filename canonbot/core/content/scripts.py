"""The content of scripts: JSON is data, and code may hold facts."""

import json
import re
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborNode

from canonbot.core.content.elements import DATA, SCRIPT

_TAG = re.compile(r"<[^<>]*>")
_SOURCE = re.compile(r"""\bsrc\s*=\s*["']?([^\s"'>]+)""", re.IGNORECASE)
_PIECE = re.compile(r"[^;,\n]+")
_ASSIGNED = r"""\w{0,20}\\?["']?\s?[:=]\s*\\?"""
_FACT = re.compile(
    r"(?=[adghnpstv])(?:"  # the first letters of the words below, for speed
    rf"(?:price|sku|gtin|stock|availab|\b(?:name|title|headline|description)\b){_ASSIGNED}"
    r"""(?:"[^"]{0,300}|'[^']{0,300}|[\d.]+|true|false)"""
    rf"""|(?:value|total|amount){_ASSIGNED}["']?\d+\.\d\d(?!\d))""",
    re.IGNORECASE,
)
_RECORDING = re.compile(r"\.(?:m3u8|mpd|mp[34]|webm)\b")
_FILE_NAME = re.compile(r"[\w%/\\.-]*$")
_MAX_NOTICE = 300


def read_script(node: LexborNode) -> tuple[str, str]:
    """The kind and text of a ``script``, ``noscript`` or ``template`` element."""
    if node.tag == "template":
        return DATA, " ".join((node.html or "").split())
    text = node.text(deep=False).strip()
    if node.tag == "noscript":  # unparsed markup, since the parser has scripts on
        words = " ".join(_TAG.sub(" ", text).split())
        kind = DATA if len(words) > _MAX_NOTICE else SCRIPT  # some sites put the whole page there
        return kind, " ".join([words, *_SOURCE.findall(text)]).strip()
    attrs = node.attributes
    if text and "json" in (attrs.get("type") or "").lower():
        return DATA, text
    return SCRIPT, text or attrs.get("src") or ""


def pieces_of(code: str) -> list[str]:
    """Code cut small enough that a difference can be shown, and masked narrowly."""
    return [piece for found in _PIECE.findall(code) if (piece := found.strip())]


def facts_in(code: str) -> list[str]:
    """The prices, names and media files in code. A difference in these is never excused.

    >>> facts_in("track({visit: 81, price: 9.50})")
    ['price: 9.50']
    """
    ends = (found.end() for found in _RECORDING.finditer(code))
    names = (_FILE_NAME.search(code, max(0, end - 80), end) for end in ends)
    return [*_FACT.findall(code), *(name[0] for name in names if name)]


def leaves_of(data: str) -> Iterator[tuple[str, str]]:
    """Yield (path, value) for each value in JSON, but for breadcrumbs; other text as it is.

    >>> list(leaves_of('{"offer": {"price": 9.50}}'))
    [('.offer.price', 'price: 9.50')]
    """
    try:
        # Numbers stay as written: as floats, two long ones could become equal.
        root = json.loads(data, strict=False, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        yield from (("", piece) for piece in pieces_of(data))
        return
    pending: list[tuple[str, Any]] = [("", root)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, dict):
            if value.get("@type") != "BreadcrumbList":
                pending += ((f"{path[-80:]}.{key}", value[key]) for key in sorted(value)[::-1])
        elif isinstance(value, list):
            pending += ((path, item) for item in reversed(value))
        else:
            yield _printable(path), _printable(f"{path.rpartition('.')[2]}: {value}")


def _printable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no file format will take."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
