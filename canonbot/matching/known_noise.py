"""Bytes first: the spans in which two bodies differ, and those that a comparison has excused.

A span is a tag and the text after it. This is only a cache: the full comparison says what does not
count, and it judges every pair that this does not settle. An answer is kept only if it holds
wherever the span stands:

- a text with words and one number that is noise, as in ``<i>Read 52 times``;
- a tag with a token that is no part of the content, as in ``<script nonce="...">``.
"""

import re
from collections.abc import Iterator
from itertools import islice

from cachetools import LRUCache

from canonbot.core.compare.pagediff import Difference, PageDiff
from canonbot.core.compare.reasons import NOISE
from canonbot.core.content.blocks import BlockList
from canonbot.core.content.elements import TEXT
from canonbot.core.content.places import Place
from canonbot.core.words import letters_of

_SITES = 10_000
_MAX_KNOWN = 100
_MAX_OPENINGS = 8
_MAX_SPANS = 200
_FREE_TRIES = 60
_TRIES_PER_SUCCESS = 5
_TOKENS_END = 8
_MAY_HOLD_A_NONCE = (b"meta ", b"input ", b"script ", b"style ", b"link ", b"!--")
_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_TOKEN = re.compile(rb"(?<![\w+/-])(?=[a-zA-Z_+/-]*\d)[\w+/-]{16,}")
# What stands in one of these is not read as ordinary markup.
_READ_APART = re.compile(rb"<(/?)(?=[hnstHNST])((?i:h1|script|noscript|template|textarea))\b")


class _Known:
    """What the comparisons on one site have shown."""

    def __init__(self, tries_left: int = 0) -> None:
        self.tries_left = tries_left
        self.openings: LRUCache[bytes, None] = LRUCache(_MAX_OPENINGS)
        """What stands before the first digit of each counter, from its tag on."""
        self.counters: LRUCache[bytes, tuple[int, int, str]] = LRUCache(_MAX_KNOWN)
        """By a span with its digits zeroed: where its noise starts and ends, and its place."""
        self.unread: LRUCache[bytes, None] = LRUCache(_MAX_KNOWN)
        """The tags whose tokens do not count, without those tokens."""

    def are_apart_by_tokens(self, body: bytes, other: bytes) -> bool:
        """Whether two bodies differ in nothing but tokens that do not count."""
        starts = []
        for start, span, facing in islice(_spans(body, other), _MAX_SPANS):
            starts.append(start)
            bare = _without_tokens(span)
            if bare[0] not in self.unread or bare != _without_tokens(facing):
                return False
        return len(starts) < _MAX_SPANS and _are_in_markup(starts, body)

    def counter_in(self, span: bytes, other: bytes) -> Difference | None:
        start, end, place = self.counters.get(span.translate(_TO_ZEROS), (0, 0, ""))
        as_in_other = span[:start] + other[start:end] + span[end:]
        if span == other or as_in_other != other or other.translate(_TO_ZEROS) not in self.counters:
            return None
        return Difference(TEXT, place, _text_of(span), _text_of(other), NOISE)


class KnownNoise:
    def __init__(self) -> None:
        self._sites: LRUCache[str, _Known] = LRUCache(_SITES)
        self._nothing = _Known()

    def may_help(self, site: str) -> bool:
        """Not where the bytes seldom settle a pair, as when an advert changes too."""
        return self._sites.get(site, self._nothing).tries_left > 0

    def note_success(self, site: str) -> None:
        self._sites.get(site, _Known()).tries_left += _TRIES_PER_SUCCESS

    def aligned(self, site: str, body: bytes, other: bytes) -> tuple[bytes, list[Difference]]:
        """The body with the other's noise in place of its own, and the counters that differed."""
        known, ignored = self._sites.get(site, _Known()), []
        known.tries_left -= 1
        for opening in known.openings:
            (start, span), (_, facing) = _only_span(opening, body), _only_span(opening, other)
            counter = known.counter_in(span, facing)
            if counter and _are_in_markup([start], body):
                body = b"".join((body[:start], facing, body[start + len(span) :]))
                ignored.append(counter)
        return other if known.are_apart_by_tokens(body, other) else body, ignored

    def learn(self, site: str, diff: PageDiff, body: bytes, other: bytes) -> None:
        """From two bodies that the full comparison found to be the same."""
        known, page = self._sites.get(site, _Known(_FREE_TRIES)), diff.this.block_list
        # After an end tag or a <br>, the span does not show which element its text stands in.
        texts = {
            (_tag_of(page.blocks[i].place), page.blocks[i].value.encode()): (
                diff.this.mask_of(i),
                page.blocks[i].place.selector,
            )
            for i in page.indexes_of(TEXT)
        }
        for _, span, _ in islice(_spans(body, other), _MAX_SPANS):
            tag, _, text = span.partition(b">")
            masked, place = texts.get((tag.partition(b" ")[0], text.strip()), ("", ""))
            if masked.count("\0") == 1 and letters_of(masked):
                before, after = map(len, masked.encode().split(b"\0"))
                start, end = len(span) - len(text.lstrip()) + before, len(span.rstrip()) - after
                zeroed = span.translate(_TO_ZEROS)
                known.counters[zeroed] = start, end, place
                known.openings[b"<" + zeroed.partition(b"0")[0]] = None
                self._sites[site] = known
            elif tag.startswith(_MAY_HOLD_A_NONCE) and not _is_read(_TOKEN.findall(tag), page):
                known.unread[_without_tokens(span)[0]] = None
                self._sites[site] = known


def _tag_of(place: Place) -> bytes:
    return place.step.partition(".")[0].partition("#")[0].encode()


def _text_of(span: bytes) -> str:
    return span.partition(b">")[2].decode().strip()


def _spans(body: bytes, other: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each that differs: where it starts in the first body, and both versions.

    >>> list(_spans(b"<p>Tea<i>9 views</i>", b"<p>Tea<i>10 views</i>"))
    [(7, b'i>9 views', b'i>10 views')]
    """
    i = j = 0
    while True:
        same = _common_start(memoryview(body)[i:], other, j)
        if (i + same, j + same) == (len(body), len(other)):
            return
        start, shift = body.rfind(b"<", 0, i + same) + 1, j - i
        i, j = _end_of_span(body, i + same), _end_of_span(other, j + same)
        yield start, body[start:i], other[start + shift : j]


def _common_start(view: memoryview, other: bytes, at: int) -> int:
    """How many bytes agree, found by halves."""
    same, step = 0, 1 << len(view).bit_length()
    while step:
        if other.startswith(view[same : same + step], at + same):
            same += step
        step //= 2
    return min(same, len(view))


def _end_of_span(body: bytes, at: int) -> int:
    end = body.find(b"<", at)
    return end if end >= 0 else len(body)


def _are_in_markup(starts: list[int], body: bytes) -> bool:
    """Whether none of these positions is inside a heading or a script."""
    opened, done = b"", 0
    for start in starts:
        for closing, name in _READ_APART.findall(body, done, start - 1):
            if opened in (b"", name):
                opened = b"" if closing else name
        if opened:
            return False
        done = start - 1
    return True


def _only_span(opening: bytes, body: bytes) -> tuple[int, bytes]:
    """Where it starts, and the span. Empty unless there is one: a rule allows only so many."""
    start = body.find(opening) + 1
    return start, body[start : _end_of_span(body, start)] if body.count(opening) == 1 else b""


def _without_tokens(span: bytes) -> tuple[bytes, bytes]:
    """Its tag, less any tokens, and its text."""
    tag, _, text = span.partition(b">")
    return _TOKEN.sub(b"\0", tag), text


def _is_read(tokens: list[bytes], page: BlockList) -> bool:
    """Boilerplate counts here, since the same tag may be content where it stands elsewhere."""
    values = (block.value for block in page.blocks)
    read = "\0".join([*values, *(script.text for script in page.scripts), page.boilerplate])
    # A link loses its origin as it is read, so only a token's end is sought.
    return any(token.decode().strip("/")[-_TOKENS_END:] in read for token in tokens)
