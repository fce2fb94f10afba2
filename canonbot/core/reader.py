"""Reading a reply into a ``Page``: at a glance, or in full."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from cachetools import LRUCache

from canonbot.core import limits
from canonbot.core.content.blocks import BlockList
from canonbot.core.content.body import Body, SelectedTexts, selected_texts
from canonbot.core.content.containers import digest_of_container
from canonbot.core.content.document import Document, Selectors
from canonbot.core.content.fingerprint import Content, fingerprint_of, fingerprint_of_json
from canonbot.core.content.glance import MAX_HEADINGS, Glance, Headings, glance_at, heading_keys
from canonbot.core.content.locator import Locator
from canonbot.core.content.parse_guard import check_markup
from canonbot.core.data.xmltext import xml_as_json
from canonbot.core.declarations import SOURCES, choose, from_html
from canonbot.core.digests import digest, digest_bytes
from canonbot.core.indexing import MAX_ALTERNATES, alternates_in, alternates_of, bars_indexing
from canonbot.core.limits import PastLimit
from canonbot.core.pages import INCOMPLETE, Page, Reply
from canonbot.core.urls import url_key
from canonbot.core.words import letters_of

_MAX_TITLE = 200
_SNIFFED = 1024
_TINY = 256
_FIRST_TEXTS = 12
_REMEMBERED = 40_000
_GLANCES = 500
# In XHTML any element may close itself; an HTML parser would let it swallow the rest of the page.
_SELF_CLOSED = re.compile(
    rb"<(?!(?:br|hr|img|input|link|meta|col|source)[\s/])([a-zA-Z][\w:-]*)"
    rb"""(\s[^<>"']*(?:(?:"[^<"]*"|'[^<']*')[^<>"']*)*|)/>"""
)
_CDATA = re.compile(rb"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s{0,99}(?:\{\s*"|\[\s*[\[{"])')
_XML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,99}<")


class Reading(NamedTuple):
    page: Page
    body: Body | None = None
    """Set if the page was parsed. It holds the whole tree, so do not keep it long."""


class _ReadBody(NamedTuple):
    """What some bytes gave at one URL."""

    content: Content
    headings: tuple[str, ...]
    name: str
    locator: Locator


@dataclass(frozen=True)
class Reader:
    selectors: Selectors = field(default_factory=Selectors)
    sources: Sequence[str] = SOURCES
    _bodies: LRUCache[tuple[str, str, bool], _ReadBody] = field(
        default_factory=lambda: LRUCache(_REMEMBERED, lambda read: read.locator.weight),
        compare=False,
    )
    _glances: LRUCache[tuple[str, str, bool], Glance | None] = field(
        default_factory=lambda: LRUCache(_GLANCES), compare=False
    )

    def read(self, reply: Reply) -> Page:
        return self.reading(reply).page

    def reading(self, reply: Reply, may_defer: bool = False) -> Reading:
        """With ``may_defer``, a plain page gets only a glance, and ``complete`` does the rest."""
        page = Page(reply.url, url_key(reply.url), reply.status, reply.fetched_at)
        page.rendered, page.cached, page.xhtml = reply.rendered, reply.cached, reply.xhtml
        if not page.ok:
            return Reading(page)
        page.noindex = bars_indexing(reply.robots.decode("latin-1").splitlines())
        page.referer = reply.referer
        if reply.links.alternates:
            page.alternates = alternates_of(reply.links.alternates, reply.url)
        page.body, page.tiny = digest_bytes(reply.body), len(reply.body) <= _TINY
        with _within_limits(page):
            _check_size(reply)
            if not reply.encoding or is_binary(reply.body, reply.encoding):
                self._declare(page, reply, None)
                self._read_data(page, reply.body)
                return Reading(page)
            html = _markup(reply.body, reply.encoding, reply.xhtml, trusting=True)
            page.encoding = reply.encoding
            is_read = self._copy_body(page)
            if (is_read or (may_defer and not page.tiny)) and self._glance(page, reply, html):
                return Reading(page)
            document = _parsed(page, html)
            self._read_head(page, reply, document)
            page.tiny &= not document.tags("h1")
            return Reading(page, None if is_read else self._read_body(page, document, reply.body))
        return Reading(page)

    def _read_data(self, page: Page, data: bytes) -> None:
        page.json = len(data) <= limits.MAX_JSON_SIZE and _as_json(data) is not None
        if not page.json:
            inside = digest_of_container(data)
            # By the key, a later run finds a file that was stored under the digest of its bytes.
            keys = (page.body,) if inside else ()
            page.content = Content(inside or page.body, empty=not data, keys=keys)
            return
        page.xml = _XML_START.match(data) is not None
        if self.selectors.ignore_json:
            blocks = self.block_list(page, data).blocks
            data = " ".join(block.value for block in blocks if not block.is_ignored).encode()
        page.content = fingerprint_of_json(page.body, data)

    def complete(self, page: Page, data: bytes) -> Body | None:
        """Read a page that has had only a glance."""
        page.unread = False
        if self._copy_body(page):
            return None
        with _within_limits(page):
            html = _markup(data, page.encoding, page.xhtml, trusting=True)
            return self._read_body(page, _parsed(page, html), data)
        return None

    def _glance(self, page: Page, reply: Reply, html: bytes) -> bool:
        """Read the head. Unless the content is known already, leave the page unread."""
        bytes_read = (page.body, page.encoding, page.xhtml)
        if bytes_read not in self._glances:
            self._glances[bytes_read] = glance_at(html)
        glance = self._glances[bytes_read]
        if glance is None:
            return False
        head = _parsed(page, html[: glance.head])
        # A head with no title may have been cut short, at a "</title>" inside a script.
        if not head.title or "\ufffd" in head.title:
            return False
        self._read_head(page, reply, head)
        if page.content is None:
            page.unread = True
            page.headings, page.name = glance.headings.keys_and_name(head.title)
            of_its_bytes = digest(page.body, page.key)
            page.content = Content(of_its_bytes, thin=not glance.has_content, format=2)
        return True

    def _read_head(self, page: Page, reply: Reply, document: Document) -> None:
        self._declare(page, reply, document)
        page.title = document.title[:_MAX_TITLE]
        for name in ("robots", "googlebot"):
            page.noindex |= bars_indexing(document.meta.get(name, ()))
        alternates, page.amp_copy = alternates_in(document)
        page.alternates += alternates
        page.has_unread_alternates = len(page.alternates) >= MAX_ALTERNATES
        page.language, page.is_amp = document.language, document.is_amp

    def _read_body(self, page: Page, document: Document, data: bytes) -> Body:
        body = Body(document, self.selectors)
        if body.is_garbled():
            body = self.body(page, data)
        page.content = fingerprint_of(body)
        # A print view may show in another element what its original has in a heading.
        headings = body.headings
        if not letters_of(body.heading):
            headings = body.text.split("\0", _FIRST_TEXTS)[:_FIRST_TEXTS]
        keys = heading_keys(document.title, headings[:MAX_HEADINGS])
        page.headings = page.headings or keys
        # As a glance would name it, which sees the headings in the boilerplate too.
        every = Headings.of(document.tags("h1")[:MAX_HEADINGS])
        if not every.all:
            every = Headings(headings[:1], plain=[])
        _, page.name = every.keys_and_name(document.title)
        read = _ReadBody(page.content, keys, page.name, body.document.locator)
        if len(data) > _TINY and read.locator.weight < _REMEMBERED:
            self._bodies[page.body, page.encoding, page.xhtml] = read
        return body

    def _copy_body(self, page: Page) -> bool:
        """Equal bytes have an equal content, if their relative links lead to the same places."""
        read = self._bodies.get((page.body, page.encoding, page.xhtml))
        if read is None or not read.locator.holds_at(page.key):
            return False
        page.content, page.headings = read.content, page.headings or read.headings
        page.name = read.name
        return True

    def _declare(self, page: Page, reply: Reply, document: Document | None) -> None:
        everywhere = chain(from_html(document) if document else (), reply.links.declarations)
        found = tuple(islice(everywhere, limits.MAX_DECLARATIONS + 1))
        page.declarations = found[: limits.MAX_DECLARATIONS]
        if len(found) > limits.MAX_DECLARATIONS:
            raise PastLimit(f"more than {limits.MAX_DECLARATIONS} declarations")
        declaration = choose(found, self.sources)
        if declaration:
            page.declaration = declaration
            page.target = page.key if declaration.url == page.url else url_key(declaration.url)

    def block_list(self, page: Page, body: bytes) -> BlockList:
        if page.json:
            return BlockList.of_json(page.key, _as_json(body) or "", self.selectors.ignore_json)
        return BlockList.of_html(self.body(page, body))

    def selected_texts(self, page: Page, body: bytes) -> SelectedTexts:
        return selected_texts(document_of(page, body), self.selectors)

    def body(self, page: Page, body: bytes) -> Body:
        return Body(document_of(page, body), self.selectors)


@contextmanager
def _within_limits(page: Page) -> Iterator[None]:
    try:
        yield
    except PastLimit as limit:
        page.limit, page.content, page.encoding = str(limit), Content(page.body, empty=True), ""
        page.spooled = ""


def _as_json(data: bytes) -> str | None:
    """None if the body is neither JSON nor XML."""
    if _JSON_START.match(data):
        return data.decode("utf-8-sig", "backslashreplace").strip()
    return xml_as_json(data.lstrip()) if _XML_START.match(data) else None


def document_of(page: Page, body: bytes) -> Document:
    return _parsed(page, _markup(body, page.encoding, page.xhtml))


def _parsed(page: Page, html: bytes) -> Document:
    check_markup(html)
    return Document(page.key, html, page.encoding)


def _check_size(reply: Reply) -> None:
    if reply.truncated or reply.status == 206:
        raise PastLimit(INCOMPLETE)
    if reply.encoding and len(reply.body) > limits.MAX_BODY_SIZE:
        raise PastLimit(f"HTML larger than {limits.MAX_BODY_SIZE >> 20} MiB")
    if reply.links.too_long:
        raise PastLimit(f"Link headers longer than {limits.MAX_HEADER_LENGTH >> 10} KiB")
    if len(reply.url) > limits.MAX_URL_LENGTH:
        raise PastLimit(f"a URL longer than {limits.MAX_URL_LENGTH >> 10} KiB")


def is_binary(body: bytes, encoding: str) -> bool:
    return b"\0" in body[:_SNIFFED] and not encoding.startswith(("utf-16", "utf-32"))


def _markup(body: bytes, encoding: str, xhtml: bool, trusting: bool = False) -> bytes:
    """The body in UTF-8. Bytes that its encoding forbids become escapes, so they still differ.

    With ``trusting``, a body that claims to be UTF-8 is not checked: nearly all are sound.
    """
    if not (trusting and encoding == "utf-8"):
        body = body.decode(encoding, "backslashreplace").encode("utf-8", "backslashreplace")
    html = body.removeprefix(codecs.BOM_UTF8)
    if xhtml:
        html = _CDATA.sub(lambda text: text[1].replace(b"&", b"&amp;").replace(b"<", b"&lt;"), html)
        html = _SELF_CLOSED.sub(rb"<\1\2></\1>", html)
    return html
