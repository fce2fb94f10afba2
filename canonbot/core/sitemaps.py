"""Reading one sitemap, within the limits of sitemaps.org: XML, RSS, Atom or text."""

import gzip
import re
import zlib
from dataclasses import dataclass, field
from io import BytesIO, StringIO
from typing import NamedTuple
from xml.parsers import expat

MAX_SIZE = 50 * 2**20
MAX_ENTRIES = 50_000
TOO_LARGE = "it is larger than 50 MiB"
NOT_A_SITEMAP = "it is not a sitemap"

_ENTRY_PATHS = {
    "urlset": ["urlset", "url"],
    "sitemapindex": ["sitemapindex", "sitemap"],
    "rss": ["rss", "channel", "item"],
    "feed": ["feed", "entry"],
}
_SNIFFED = 4_096
_CUT_SHORT = (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN)
_CDATA_OR_BARE_AMPERSAND = re.compile(rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!#?\w+;)", re.DOTALL)


class Listed(NamedTuple):
    url: str
    alternates: list[tuple[str, str]]
    """Each ``hreflang``, with its URL."""
    lastmod: str = ""


@dataclass
class Listing:
    entries: list[Listed] = field(default_factory=list)
    is_index: bool = False
    problem: str = ""

    def add(self, entry: Listed) -> None:
        if len(self.entries) < MAX_ENTRIES:
            self.entries.append(entry)
        else:
            self.problem = f"it has more than {MAX_ENTRIES:,} entries"


def unpack(body: bytes, most: int) -> bytes | None:
    """The first bytes of a body that may be gzipped. None if it is damaged."""
    if not body.startswith(b"\x1f\x8b"):
        return body[:most]
    try:
        return gzip.GzipFile(fileobj=BytesIO(body)).read(most)
    except (OSError, EOFError, zlib.error):
        return None


def may_list_pages(body: bytes) -> bool:
    return b"urlset" in (unpack(body, _SNIFFED) or b"")


def read_sitemap(body: bytes) -> Listing:
    """What can be read of a broken one still counts.

    >>> listing = read_sitemap(b"<urlset><url><loc>http://h/?a&b</loc></url></urlset>")
    >>> listing.entries[0].url, listing.problem
    ('http://h/?a&b', 'its XML is broken at line 1, column 32: write each & as &amp;')
    """
    unpacked = unpack(body, MAX_SIZE + 1)
    if unpacked is None:
        return Listing(problem="its gzip data is damaged")
    if len(unpacked) > MAX_SIZE:
        return Listing(problem=TOO_LARGE)
    body = unpacked.removeprefix(b"\xef\xbb\xbf")
    if body.lstrip().startswith(b"http"):
        return _read_text(body)
    listing = _XmlReader().read(body)
    if "is broken" in listing.problem:
        escaped = _CDATA_OR_BARE_AMPERSAND.sub(lambda m: b"&amp;" if m[0] == b"&" else m[0], body)
        mended = _XmlReader().read(escaped)
        if len(mended.entries) > len(listing.entries):
            mended.problem = f"{listing.problem}: write each & as &amp;"
            return mended
    return listing


def _read_text(body: bytes) -> Listing:
    listing = Listing()
    for number, line in enumerate(StringIO(body.decode("utf-8", "replace"), None), start=1):
        if line.strip().lower().startswith(("http://", "https://")):
            listing.add(Listed(line.strip(), []))
        elif line.strip():
            listing.problem = listing.problem or f"line {number:,} is not a URL"
    return listing


class _XmlReader:
    """Scrapy's own reader guesses its way past broken XML, and so invents URLs."""

    def __init__(self) -> None:
        self._listing = Listing(problem=NOT_A_SITEMAP)
        self._path: list[str] = []
        self._entry_path: list[str] = []
        self._text: list[str] = []
        self._fields: dict[str, str] = {}
        """By the name of a child of the entry, the first one's text or ``href``."""
        self._alternates: list[tuple[str, str]] = []

    def read(self, body: bytes) -> Listing:
        parser, xml = expat.ParserCreate(), body.lstrip()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._text.append, self._refuse
        try:
            parser.Parse(xml, True)
        except (ValueError, LookupError):  # also for an encoding that expat lacks
            return Listing(problem=NOT_A_SITEMAP)
        except expat.ExpatError as error:
            line = error.lineno + body.count(b"\n", 0, len(body) - len(xml))
            is_cut = expat.ErrorString(error.code) in _CUT_SHORT
            how = "it is cut short" if is_cut else "its XML is broken"
            where = f"at line {line:,}, column {error.offset + 1:,}"
            self._listing.problem = self._listing.problem or f"{how} {where}"
        return self._listing

    def _refuse(self, *declaration: object) -> None:
        raise ValueError("an entity may expand without bound")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name, href = name.rpartition(":")[2], attributes.get("href")
        if not self._path:
            self._entry_path = _ENTRY_PATHS[name]
            self._listing = Listing(is_index=name == "sitemapindex")
        is_link = href is not None and attributes.get("rel", "alternate") == "alternate"
        if is_link and self._path == self._entry_path:
            self._fields.setdefault(name, attributes["href"].strip())
            self._alternates.append((attributes.get("hreflang", ""), attributes["href"]))
        self._path.append(name)
        self._text.clear()

    def _end(self, name: str) -> None:
        fields, is_entry = self._fields, self._path == self._entry_path
        name = self._path.pop()
        if is_entry:
            if url := fields.get("loc", fields.get("link")):
                self._listing.add(Listed(url, self._alternates, fields.get("lastmod", "")))
            self._fields, self._alternates = {}, []
        elif self._path == self._entry_path and (text := "".join(self._text).strip()):
            fields.setdefault(name, text)
