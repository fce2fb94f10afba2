"""The fingerprints of a page's content, and keys that similar pages share.

Pages with equal fingerprints have equal blocks, since both are made of the same values.
"""

import re
from zlib import crc32

from msgspec import Struct

from canonbot.core.content.body import LITTLE_TEXT, Body
from canonbot.core.content.scripts import JSON, names_a_record
from canonbot.core.digests import digest_long, short_digest
from canonbot.core.tokens import with_short_ids

_SKETCHED = 64
_SKETCH_SIZE = 12
_WORD = re.compile(rb"[\w\x80-\xff+/=-]+")
_DIGITS = b"0123456789"


class Content(Struct, frozen=True, array_like=True):
    digest: str
    """Of text, media, link targets and data; on a page with little text, of its scripts too."""
    scripts: str = ""
    """Digest of the executable scripts."""
    empty: bool = False
    """Nothing was found that could tell this page from another. Such pages never match."""
    thin: bool = False
    """It has so little text that its scripts count as content."""
    keys: tuple[str, ...] = ()
    """Pages that may be near-duplicates share one of these."""
    sketch: tuple[int, ...] = ()
    format: int = 1
    """How ``digest`` was worked out. It is stored with it, and so keeps its place."""
    title: str = ""
    """Digest of the title, which counts unless a declaration excuses it."""
    props: str = ""
    """Digest of the data in attributes, which is compared as that in scripts is."""

    def resembles(self, other: "Content") -> bool:
        """A rough test that spares a close comparison of pages that share only a template."""
        shared = len(set(self.sketch) & set(other.sketch))
        return shared * 4 >= min(len(self.sketch), len(other.sketch))


def fingerprint_of(body: Body) -> Content:
    scripts = digest_long(body.scripts, b"\n")
    meta = [f"{name}={value}" for name, value in body.meta]
    # Without their digits, most blocks stay the same when a clock or a counter moves.
    blocks = body.text.encode("utf-8", "replace").translate(None, _DIGITS).split(b"\0")
    marks = list(map(crc32, sorted(blocks, key=len, reverse=True)[:_SKETCHED]))
    title = body.document.title
    names = [script.name for script in body.all_scripts if script.kind == JSON]
    meta += names if any(names) else ()
    name = with_short_ids(body.heading or title)
    counted_scripts = scripts if body.thin else ""
    return Content(
        digest_long((body.values_text, *body.data, *meta, counted_scripts)),
        scripts,
        empty=_is_empty(body),
        thin=body.thin,
        keys=tuple([short_digest(name, str(k)) for k in (with_short_ids(title), *marks[:2])]),
        sketch=tuple(sorted(set(marks))[:_SKETCH_SIZE]),
        format=2,
        title=short_digest(title) if title and body.is_whole else "",
        props=digest_long(body.found.props) if body.found.props else "",
    )


def fingerprint_of_json(digest: str, text: bytes) -> Content:
    """``digest`` is that of the bytes. The keys leave out any word with a digit, such as an id."""
    words = {word for word in set(_WORD.findall(text)) if word.translate(None, _DIGITS) == word}
    marks = sorted(map(crc32, words))
    # One word that changes, such as a server's name, spoils only one of the halves.
    halves = (str([mark for mark in marks if mark % 2 == half]) for half in (0, 1))
    keys = tuple(short_digest("json", half) for half in halves)
    return Content(digest, keys=keys, sketch=tuple(marks[:_SKETCH_SIZE]))


def _is_empty(body: Body) -> bool:
    if not body.is_whole:
        return not (body.found.values or body.code or body.data)
    if body.text and (len(body.text) >= LITTLE_TEXT or not body.code):
        return False
    # A word or two beside a script is a shell that says "Loading", unless its data came too.
    return not (body.data or names_a_record(body.code))
