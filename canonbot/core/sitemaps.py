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

_URL_PATHS = {
    "urlset": ["urlset", "url", "loc"],
    "sitemapindex": ["sitemapindex", "sitemap", "loc"],
    "rss": ["rss", "channel", "item", "link"],
    "feed": ["feed", "entry", "link"],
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
        self._listing = Listing()
        self._path: list[str] = []
        self._url_path: list[str] = []
        self._text: list[str] = []
        self._lastmod = ""
        self._alternates: list[tuple[str, str]] = []

    def read(self, body: bytes) -> Listing:
        parser, xml = expat.ParserCreate(), body.lstrip()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._characters, self._refuse
        try:
            parser.Parse(xml, True)
        except (ValueError, LookupError):  # also for an encoding that expat lacks
            return Listing(problem=NOT_A_SITEMAP)
        except expat.ExpatError as error:
            line = error.lineno + body.count(b"\n", 0, len(body) - len(xml))
            how = "it is cut short" if expat.ErrorString(error.code) in _CUT_SHORT else ""
            where = f"at line {line:,}, column {error.offset + 1:,}"
            self._listing.problem = f"{how or 'its XML is broken'} {where}"
        return self._listing if self._url_path else Listing(problem=NOT_A_SITEMAP)

    def _refuse(self, *declaration: object) -> None:
        raise ValueError("an entity may expand without bound")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._path.append(name.rpartition(":")[2])
        if len(self._path) == 1:
            self._url_path = _URL_PATHS[self._path[0]]
            self._listing.is_index = self._path == ["sitemapindex"]
        if attributes.get("rel", "alternate") != "alternate" or "href" not in attributes:
            return
        if self._path == _URL_PATHS["feed"]:
            self._text.append(attributes["href"])
        elif self._path == ["urlset", "url", "link"]:
            self._alternates.append((attributes.get("hreflang", ""), attributes["href"]))

    def _characters(self, text: str) -> None:
        if self._path == self._url_path:
            self._text.append(text)
        elif self._path == ["urlset", "url", "lastmod"]:
            self._lastmod += text

    def _end(self, name: str) -> None:
        if self._path == self._url_path:
            self._text.append("\0")  # an entry with two URLs counts for the first
        elif self._path == self._url_path[:-1]:
            url = next(filter(None, map(str.strip, "".join(self._text).split("\0"))), "")
            if url:
                self._listing.add(Listed(url, self._alternates, self._lastmod.strip()))
            self._text, self._alternates, self._lastmod = [], [], ""
        self._path.pop()
