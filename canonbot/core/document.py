"""A page's markup, parsed once, as a browser with scripts on would parse it."""

from dataclasses import dataclass

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, SelectolaxError

from canonbot.core.urls import is_web, resolve, split


@dataclass(frozen=True)
class Selectors:
    """The user's CSS: compare only ``content``; never compare ``ignore``."""

    content: str = ""
    ignore: str = ""


def is_selector(css: str) -> bool:
    try:
        LexborHTMLParser("<p>").css(css)
    except SelectolaxError:
        return False
    return True


class Document:
    def __init__(self, url: str, html: bytes, encoding: str = "utf-8") -> None:
        """``html`` is in UTF-8; ``encoding`` is what it arrived in, which links still use."""
        self.url = url
        self.encoding = encoding
        self.origin = split(url)[0]
        self.tree = LexborHTMLParser(html, scripting=True, options=LexborDocumentOptions.WO_EVENTS)
        self.base = self._base()
        self.meta = self._meta()
        titles = self.tree.head.css("title") if self.tree.head else []
        self.title = " ".join(titles[0].text().split()) if titles else ""

    def _base(self) -> str:
        for node in self.tree.tags("base"):
            if "href" in node.attrs:
                base = resolve(self.url, node.attrs.sget("href"))
                return base if base and is_web(base) else self.url
        return self.url

    def _meta(self) -> dict[str, list[str]]:
        meta: dict[str, list[str]] = {}
        for node in self.tree.tags("meta"):
            attrs = node.attributes
            if name := attrs.get("property") or attrs.get("name") or attrs.get("itemprop"):
                meta.setdefault(name.strip().lower(), []).append(attrs.get("content") or "")
        return meta

    @staticmethod
    def in_head(node: LexborNode) -> bool:
        return node.parent is not None and node.parent.tag == "head"

    def locate(self, reference: str) -> str:
        """Where a link leads, less the page's own origin. The common forms need no URL parser."""
        reference = reference.strip()
        if not reference.startswith(("/", "#", "http://", "https://")):
            reference = resolve(self.base, reference) or reference
        if reference.startswith(self.origin + "/"):
            return reference[len(self.origin) :]
        return reference
