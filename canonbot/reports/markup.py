"""Building HTML in which every string is text unless it was made here."""

from collections.abc import Iterable
from html import escape

from canonbot.reports.text import printable


class Markup(str):
    __slots__ = ()


def tag(name: str, *children: "str | Iterable[str]", **attributes: object) -> Markup:
    """An element. In attribute names, a final ``_`` is dropped and the others become ``-``."""
    pairs = (
        f' {key.rstrip("_").replace("_", "-")}="{escape(printable(str(value)))}"'
        for key, value in attributes.items()
    )
    flat = (part for child in children for part in ([child] if isinstance(child, str) else child))
    inner = "".join(p if isinstance(p, Markup) else escape(printable(p)) for p in flat)
    return Markup(f"<{name}{''.join(pairs)}>{inner}" + ("" if name == "input" else f"</{name}>"))


def grid(headings: Iterable[str], rows: Iterable[Iterable[str]], **attributes: object) -> Markup:
    head = tag("thead", tag("tr", (tag("th", text) for text in headings)))
    body = tag("tbody", (tag("tr", (tag("td", value) for value in row)) for row in rows))
    return tag("table", head, body, **attributes)
