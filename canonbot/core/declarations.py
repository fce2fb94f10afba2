"""What a page says its real address is. Every declaration is kept, with what is wrong with it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import chain
from typing import NamedTuple

from msgspec import Struct, structs

from canonbot.core.content.document import Document
from canonbot.core.limits import MAX_DECLARATIONS, MAX_HEADER_LENGTH, MAX_URL_LENGTH
from canonbot.core.urls import is_web, resolve, url_key, without_anchor

SOURCES = ("html", "header", "og")

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
# A host with its scheme forgotten would resolve to a path that nobody meant.
_BARE_HOST = re.compile(r"www\.[\w-]+\.|[\w.-]+\.(?:com|org|net|edu|gov|io)(?:/|$)", re.IGNORECASE)
# The parts of a Link header.
_TARGET = re.compile(r"[\s,]*<([^<>]*)>")
_PARAM = re.compile(
    r'\s*;\s*([^\s=;,]*)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"?|([^;,]*)))?',
    re.DOTALL,
)
_REST_OF_VALUE = re.compile(r'(?:"(?:[^"\\]|\\.)*"?|[^,"])*,?', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUALIFIERS = ("hreflang", "lang", "media", "type")
_UNUSABLE = {"empty", "malformed"}
_ONLY_A_HINT = {"outside-head", "qualified"}
_TAGS = {
    "html": '<link rel="canonical" href="{}"{}>',
    "header": 'Link: <{}>; rel="canonical"{}',
    "og": '<meta property="og:url" content="{}"{}>',
}


class Declaration(Struct, frozen=True, array_like=True):
    source: str
    """``html``, ``header`` or ``og``."""
    url: str
    """As a browser would resolve and spell it; if that fails, as written."""
    flaws: tuple[str, ...] = ()
    """Of: empty, malformed, relative, fragment, outside-head, qualified."""
    written: str = ""
    """The URL as the page wrote it, if that is not ``url``."""
    qualifiers: str = ""
    """What follows the URL in a qualified one, such as `` hreflang="de"``."""

    @property
    def as_written(self) -> str:
        return self.written or self.url

    @property
    def tag(self) -> str:
        return tag_of(self.source, self.as_written, self.qualifiers)

    @property
    def usable(self) -> bool:
        return _UNUSABLE.isdisjoint(self.flaws)

    @property
    def hint(self) -> bool:
        """Search engines ignore these, so they are never taken on trust."""
        return not _ONLY_A_HINT.isdisjoint(self.flaws)


def tag_of(source: str, url: str, qualifiers: str = "") -> str:
    """
    >>> tag_of("html", 'http://h/?a=1&b="2"')
    '<link rel="canonical" href="http://h/?a=1&amp;b=&quot;2&quot;">'
    """
    return _TAGS[source].format(url if source == "header" else escape(url), qualifiers)


class Link(NamedTuple):
    target: str
    params: dict[str, str]

    @property
    def relations(self) -> list[str]:
        return self.params.get("rel", "").lower().split()


def parse_links(header: str) -> Iterator[Link]:
    """The links of one header (RFC 8288), in linear time. A malformed one hides no other.

    >>> list(parse_links('broken, </a,b>; REL="canonical"'))
    [Link(target='/a,b', params={'rel': 'canonical'})]
    """
    position = 0
    while position < len(header):
        target = _TARGET.match(header, position)
        if target:
            params, position = _parse_params(header, target.end())
            yield Link(target[1].strip(), params)
        else:
            position = len(header) - len(header[position:].lstrip(", \t\r\n"))
        rest = _REST_OF_VALUE.match(header, position)
        assert rest  # it matches the empty string
        position = rest.end()


def _parse_params(header: str, position: int) -> tuple[dict[str, str], int]:
    params: dict[str, str] = {}
    while found := _PARAM.match(header, position):
        name, quoted, bare = found.groups("")  # only one of the two values is given
        value = _ESCAPE.sub(r"\1", quoted) + bare.strip()
        params.setdefault(name.lower(), value)  # section 3.3: only the first rel counts
        position = found.end()
    return params, position


class LinkHeaders(NamedTuple):
    declarations: tuple[Declaration, ...] = ()
    too_long: bool = False
    """They are past the limit, and were not read."""
    alternates: tuple[tuple[str, str], ...] = ()
    """Each ``hreflang``, with its URL as written."""


def read_link_headers(url: str, values: Sequence[bytes]) -> LinkHeaders:
    """
    >>> links = read_link_headers("http://h/a", [b"</i.png>; rel=icon, </b>; rel=canonical"])
    >>> [(d.url, d.flaws, d.tag) for d in links.declarations]
    [('http://h/b', ('relative',), 'Link: </b>; rel="canonical"')]
    """
    if not values:
        return LinkHeaders()
    if sum(map(len, values)) > MAX_HEADER_LENGTH:
        return LinkHeaders(too_long=True)
    declarations, alternates = [], []
    for link in chain.from_iterable(map(parse_links, map(_text, values))):
        if "canonical" in link.relations and _is_about(url, link.params.get("anchor")):
            declaration = _declare("header", link.target, url, "utf-8", [])
            declarations.append(_qualified(declaration, link.params, "; "))
        if "alternate" in link.relations and "hreflang" in link.params:
            alternates.append((link.params["hreflang"], link.target))
    return LinkHeaders(tuple(declarations[: MAX_DECLARATIONS + 1]), alternates=tuple(alternates))


def _text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


def _is_about(url: str, anchor: str | None) -> bool:
    """RFC 8288, 3.2: an anchor makes the link speak of another resource, or of a part of this."""
    if anchor is None:
        return True
    return "#" not in anchor and url_key(resolve(url, anchor) or "") == url_key(url)


def from_html(document: Document) -> Iterator[Declaration]:
    base, encoding = document.base, document.encoding
    for node in document.tags("link"):
        if "canonical" in node.attrs.sget("rel").lower().split():
            attrs = node.attributes
            flaws = [] if document.in_head(node) else ["outside-head"]
            declaration = _declare("html", attrs.get("href") or "", base, encoding, flaws)
            yield _qualified(declaration, attrs, " ")
    for content in document.meta.get("og:url", ()):
        yield _declare("og", content, base, encoding, [])


def _declare(source: str, written: str, base: str, encoding: str, flaws: list[str]) -> Declaration:
    written = written.strip()
    if not written:
        return Declaration(source, "", (*flaws, "empty"))
    url = resolve(base, written, encoding) if len(written) <= MAX_URL_LENGTH else None
    if url is None or not is_web(url) or _BARE_HOST.match(written):
        return Declaration(source, written[:MAX_URL_LENGTH], (*flaws, "malformed"))
    if not _SCHEME.match(written):
        flaws.append("relative")
    target = without_anchor(url)
    if target != url:
        flaws.append("fragment")
    if target.find("?") == len(target) - 1:  # Scrapy asks for "/tea?" as "/tea"
        target = target[:-1]
    return Declaration(source, target, tuple(flaws), "" if written == target else written)


def _qualified(
    declaration: Declaration, attrs: Mapping[str, str | None], separator: str
) -> Declaration:
    said = "".join(f'{separator}{name}="{attrs[name]}"' for name in _QUALIFIERS if attrs.get(name))
    if not said:
        return declaration
    flaws = ("qualified", *declaration.flaws)
    return structs.replace(declaration, flaws=flaws, qualifiers=said[:MAX_URL_LENGTH])


def choose(declarations: Iterable[Declaration], sources: Sequence[str]) -> Declaration | None:
    """The one to follow: by the order of ``sources``, then as they stand, with hints last."""
    usable = [d for d in declarations if d.source in sources and d.usable]
    return min(usable, key=lambda d: (d.hint, sources.index(d.source)), default=None)
