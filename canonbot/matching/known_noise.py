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
from canonbot.core.content.blocks import BlockList, Place
from canonbot.core.content.elements import TEXT
from canonbot.core.words import letters_of

_SITES = 10_000
_MAX_KNOWN = 100
_MAX_SPANS = 200
_TOKENS_END = 8
_MAY_HOLD_A_NONCE = (b"meta ", b"input ", b"script ", b"style ", b"link ", b"!--")
_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_TOKEN = re.compile(rb"(?<![\w+/-])(?=[a-zA-Z_+/-]*\d)[\w+/-]{16,}")
# What stands in one of these is not read as ordinary markup.
_READ_APART = re.compile(rb"<(/?)(?=[hnstHNST])((?i:h1|script|noscript|template|textarea))\b")


class _Known:
    """What the comparisons on one site have shown."""

    def __init__(self) -> None:
        self.counters: LRUCache[bytes, tuple[int, int, str]] = LRUCache(_MAX_KNOWN)
        """By a span with its digits zeroed: where its noise starts and ends, and its place."""
        self.unread: LRUCache[bytes, None] = LRUCache(_MAX_KNOWN)
        """The tags whose tokens do not count, without those tokens."""

    def differs_in_unread_tokens(self, span: bytes, other: bytes) -> bool:
        (tag, _, text), (other_tag, _, other_text) = span.partition(b">"), other.partition(b">")
        bare = _TOKEN.sub(b"\0", tag)
        return bare in self.unread and (bare, text) == (_TOKEN.sub(b"\0", other_tag), other_text)

    def counter_in(self, span: bytes, other: bytes) -> Difference | None:
        start, end, place = self.counters.get(span.translate(_TO_ZEROS), (0, 0, ""))
        as_in_other = span[:start] + other[start:end] + span[end:]
        if as_in_other != other or other.translate(_TO_ZEROS) not in self.counters:
            return None
        return Difference(TEXT, place, _text_of(span), _text_of(other), NOISE)


class KnownNoise:
    def __init__(self) -> None:
        self._sites: LRUCache[str, _Known] = LRUCache(_SITES)

    def may_help(self, site: str) -> bool:
        return site in self._sites

    def between(self, site: str, body: bytes, other: bytes) -> list[Difference] | None:
        """The noise in which two bodies differ; None if they may differ in more."""
        known, ignored, starts = self._sites[site], [], []
        for start, span, facing in islice(_spans(body, other), _MAX_SPANS):
            starts.append(start)
            counter = known.counter_in(span, facing)
            if counter and _stands_alone(span, body):
                ignored.append(counter)
            elif not known.differs_in_unread_tokens(span, facing):
                return None
        return ignored if len(starts) < _MAX_SPANS and _are_in_markup(starts, body) else None

    def learn(self, site: str, diff: PageDiff, body: bytes, other: bytes) -> None:
        """From two bodies that the full comparison found to be the same."""
        known, page = self._sites.get(site, _Known()), diff.this.block_list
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
                known.counters[span.translate(_TO_ZEROS)] = start, end, place
                self._sites[site] = known
            elif tag.startswith(_MAY_HOLD_A_NONCE) and not _is_read(_TOKEN.findall(tag), page):
                known.unread[_TOKEN.sub(b"\0", tag)] = None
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
        if same + step <= len(view) and other.startswith(view[same : same + step], at + same):
            same += step
        step //= 2
    return same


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


def _stands_alone(span: bytes, body: bytes) -> bool:
    """A rule allows only so many counters on a page."""
    return body.count(b"<" + span.translate(_TO_ZEROS).partition(b"0")[0]) == 1


def _is_read(tokens: list[bytes], page: BlockList) -> bool:
    """Boilerplate counts here, since the same tag may be content where it stands elsewhere."""
    values = (block.value for block in page.blocks)
    read = "\0".join([*values, *(script.text for script in page.scripts), page.boilerplate])
    # A link loses its origin as it is read, so only a token's end is sought.
    return any(token.decode().strip("/")[-_TOKENS_END:] in read for token in tokens)
