"""A reply, and what is recorded of its URL."""

from msgspec import Struct, structs

from canonbot.core.content.fingerprint import Content
from canonbot.core.declarations import Declaration, LinkHeaders
from canonbot.core.urls import site_of

INCOMPLETE = "an incomplete body"
FAILED = "canonbot failed on this page"
"""The ``error`` of a page that gets no finding, and is no evidence about another."""

MIN_ADDRESSES = 3
"""One content in the place of this many others is a notice, and no page."""

_NO_LINKS = LinkHeaders()


class Page(Struct, omit_defaults=True):
    url: str
    key: str
    """The URL with only its meaningless differences folded."""
    status: int = 0
    """0 if no reply came; ``error`` or ``skipped_by`` then says why."""
    fetched_at: float = 0.0
    rendered: bool = False
    cached: bool = False
    for_spider: bool = True
    """False if only canonbot asked for it."""
    location: str = ""
    """Where it redirects."""
    error: str = ""
    skipped_by: tuple[str, ...] = ()
    """The rules that spared its download; ``location`` is then the page they equate it with."""
    declarations: tuple[Declaration, ...] = ()
    declaration: Declaration | None = None
    """The one that is followed."""
    target: str = ""
    """The key of that declaration's URL."""
    title: str = ""
    noindex: bool = False
    limit: str = ""
    """The limit that stopped it being read."""
    body: str = ""
    """Digest of the bytes."""
    content: Content | None = None
    encoding: str = ""
    """Set if the body was read as HTML."""
    xhtml: bool = False
    spooled: str = ""
    tiny: bool = False
    """A short body with no heading, such as ``{"in_stock": true}``: an answer to its address."""
    unread: bool = False
    """It has not been parsed, so ``content`` stands only for its URL and its bytes. That is
    ``thin`` unless a glance has shown the page not to be empty."""
    headings: tuple[str, ...] = ()
    """Keys for its title and its own headings."""
    json: bool = False
    """The body was read as data: JSON or XML."""
    referer: str = ""
    is_redirected_to: bool = False
    """Set on a redirect that another redirect led to."""
    language: str = ""
    alternates: tuple[tuple[str, str], ...] = ()
    """Each ``hreflang``, with the key of its URL."""
    has_unread_alternates: bool = False
    """It has too many."""
    amp_copy: str = ""
    is_amp: bool = False
    xml: bool = False
    """Set beside ``json`` if the data was XML."""
    terms: str = ""
    """In a state that lasts: a digest of what else than the bytes shaped this record."""
    name: str = ""
    """One key for its title and its own headings, the same whether or not it was parsed."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def site(self) -> str:
        return site_of(self.key)

    @property
    def has_blocks(self) -> bool:
        """Whether it can be compared value by value, and not only as bytes."""
        return bool(self.encoding or self.json) and not self.limit

    @property
    def comparable(self) -> bool:
        return self.content is not None and not self.content.empty

    @property
    def fingerprint(self) -> str:
        """Of its content; or of its bytes, if it has none."""
        return self.content.digest if self.content else self.body

    @property
    def stand_in(self) -> str:
        """If a stored reply stood in for its download, a name for that reply."""
        return self.key + self.body if self.cached else ""

    def has_fingerprint_of(self, other: "Page") -> bool:
        if self.content is None or other.content is None:
            return False
        # Of two runs, only one may have looked inside a file.
        is_one_file = self.body == other.body and not (self.encoding or other.encoding)
        return is_one_file or self.content.digest == other.content.digest

    def brief(self) -> "Page":
        """Only as much as it takes to find its body and compare it."""
        return structs.replace(
            self,
            declarations=(),
            declaration=None,
            title="",
            referer="",
            alternates=(),
            headings=(),
        )


class Reply(Struct):
    """A response, whichever way it was obtained."""

    url: str
    status: int
    body: bytes
    encoding: str = ""
    """Set for HTML; other bodies are compared as data, by what they contain, or as bytes."""
    links: LinkHeaders = _NO_LINKS
    robots: bytes = b""
    """The ``X-Robots-Tag`` headers, one to a line."""
    fetched_at: float = 0.0
    rendered: bool = False
    cached: bool = False
    truncated: bool = False
    xhtml: bool = False
    referer: str = ""
