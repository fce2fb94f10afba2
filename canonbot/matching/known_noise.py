"""Bytes first: the clocks and counters that a full comparison has excused, as patterns of bytes.

A page whose digits there are set to another page's may then have that page's very bytes, or its
fingerprint. Neither page's values need be listed. This is only a cache: the full comparison says
what is noise, and it judges every pair that this does not settle.
"""

import re
from typing import NamedTuple

from cachetools import LRUCache

from canonbot.core.compare.pagediff import Difference, PageDiff
from canonbot.core.compare.reasons import NOISE
from canonbot.core.content.blocks import Block
from canonbot.core.content.elements import TEXT
from canonbot.core.words import letters_of

_SITES = 10_000
_MAX_PATTERNS = 8
_FREE_TRIES = 40
_TRIES_PER_SUCCESS = 3
_MAX_CONTEXT = 300
_LONGEST_HEADING = 2**14
_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class _Pattern(NamedTuple):
    """A start tag and the text after it, with any digits in the part that is noise."""

    start: bytes
    """All that stands before the digits."""
    regex: re.Pattern[bytes]
    place: str

    def find(self, body: bytes) -> re.Match[bytes] | None:
        """None unless it stands once, and outside the heading."""
        found = self.regex.match(body, body.find(self.start))
        if found is None or body.find(self.start, found.end()) >= 0:
            return None
        before = body[max(0, found.start() - _LONGEST_HEADING) : found.start(1)].lower()
        return None if before.rfind(b"<h1") > before.rfind(b"</h1") else found


class KnownNoise:
    def __init__(self) -> None:
        self._patterns: LRUCache[str, set[_Pattern]] = LRUCache(_SITES)
        self._tries_left: LRUCache[str, int] = LRUCache(_SITES)

    def may_help(self, site: str) -> bool:
        """Not where the bytes seldom settle a pair, as when an advert changes too."""
        return bool(self._patterns.get(site)) and self._tries_left.get(site, _FREE_TRIES) > 0

    def note_outcome(self, site: str, is_settled: bool) -> None:
        earned = _TRIES_PER_SUCCESS if is_settled else -1
        self._tries_left[site] = self._tries_left.get(site, _FREE_TRIES) + earned

    def learn(self, site: str, diff: PageDiff, body: bytes) -> None:
        """``body`` is that of the diff's first page."""
        patterns = self._patterns.setdefault(site, set())
        for block, masked in zip(diff.this.blocks, diff.this.masks, strict=True):
            if masked and masked != block.value and len(patterns) < _MAX_PATTERNS:
                patterns.update(_patterns_for(block, masked, body))

    def aligned(self, site: str, body: bytes, other: bytes) -> tuple[bytes, list[Difference]]:
        """The body with the other's digits in its noise, and the noise that differed."""
        ignored = []
        for pattern in self._patterns.get(site, ()):
            mine, theirs = pattern.find(body), pattern.find(other)
            if mine and theirs and mine[0] != theirs[0]:
                body = b"".join((body[: mine.start()], theirs[0], body[mine.end() :]))
                texts = (found[1].decode() for found in (mine, theirs))
                ignored.append(Difference(TEXT, pattern.place, next(texts), next(texts), NOISE))
        return body, ignored


def _patterns_for(block: Block, masked: str, body: bytes) -> list[_Pattern]:
    """Only a text with words and one number names its noise well enough to need no place."""
    if block.kind != TEXT or masked.count("\0") != 1 or not letters_of(masked):
        return []
    text = block.value.encode()
    start = body.find(text)
    opening = body.rfind(b"<", max(0, start - _MAX_CONTEXT), start)
    end = body.find(b"<", start)
    if min(start, opening, end) < 0 or body[start + len(text) : end].strip():
        return []
    tag, _, space = body[opening:start].rpartition(b">")
    if space.strip() or not tag[1:2].isalpha():
        return []
    before, after = (part.encode() for part in masked.split("\0"))
    number = text[len(before) : len(text) - len(after)].translate(_TO_ZEROS)
    digits = re.escape(number).replace(b"0", rb"\d")
    parts = (re.escape(body[opening:start]), re.escape(before), digits, re.escape(after))
    regex = re.compile(rb"%s(%s%s%s)\s*<" % parts)
    return [_Pattern(body[opening:start] + before, regex, block.place.selector)]
