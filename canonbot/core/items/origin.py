"""Values that say where an item came from: its address, its request, or its page as a whole.

A value that the spider could just as well have read from the page is data, unless the name of its
field says otherwise. A depth of 2 cannot be told from a stock of 2 in any other way.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from canonbot.core.content.parse_guard import check_markup
from canonbot.core.items.addresses import HEX, is_hash_of, parts_of, spellings_of
from canonbot.core.items.fields import Value
from canonbot.core.items.wholetext import Piece, is_made_of, letters_of, pieces_of_markup
from canonbot.core.limits import PastLimit
from canonbot.core.pages import Page
from canonbot.core.urls import is_web, split

# A value shorter than this may equal a fact of the request by chance.
_MIN_TELLING = 8
_MIN_TOKEN = 16
_SIZE_FIELD = re.compile(r"size|len|byte|char|word", re.IGNORECASE)
_LATENCY_FIELD = re.compile(r"latenc|elapsed|duration|took|(?:download|response|load).?time", re.I)
_FIELDS_OF_FACTS = {
    "referer": "referr?er|^ref$|came.?from|from.?url|^via$",
    "redirect_urls": "redirect",
    "redirect_times": "redirect",
    "redirect_reasons": "redirect",
    "retry_times": "retry|retries",
    "depth": "depth",
}


@dataclass
class Origin:
    """One response, as far as an item may repeat it."""

    page: Page
    body: bytes
    text: str
    received_at: float
    urls: Sequence[str]
    """Its own URL, and those that redirected to it."""
    facts: Mapping[str, Sequence[str]]
    """The headers of the reply and the request, and Scrapy's own meta, by lower-case name."""
    latency: float = 0.0

    def is_address(self, values: Sequence[Value]) -> bool:
        spelled = (spelling.encode() for spelling in self._spellings)
        return len(values) == 1 and (
            values[0].text in self._spellings or is_hash_of(values[0].text, spelled)
        )

    def is_request(self, field: str, values: Sequence[Value]) -> bool:
        texts = [value.text for value in values if value.text]
        for name, facts in self.facts.items():
            is_fact = all(text in facts or text == ",".join(facts) for text in texts)
            if is_fact and texts and (_names(field, name) or all(map(self._is_telling, texts))):
                return True
        if not texts or texts == ["0"]:  # no referer, no redirect or no retry
            return any(_names(field, n) for n in _FIELDS_OF_FACTS if n not in self.facts)
        return len(texts) == 1 and self._is_latency(field, texts[0])

    def header_maps(self, fields: Mapping[str, Sequence[Value]]) -> set[str]:
        """The fields that hold headers by name. Another reply may have had others."""
        inside: dict[str, list[bool]] = {}
        for field, values in fields.items():
            holder, _, name = field.rpartition(".")
            is_header = name.lower() in self.facts and self.is_request(field, values)
            inside.setdefault(holder, []).append(is_header)
        return {name for name, found in inside.items() if name and len(found) > 1 and all(found)}

    def is_random_token(self, values: Sequence[Value]) -> bool:
        """For pages with equal bodies: a long hex string that is not from the page or its URL."""
        text = values[0].text
        if len(values) > 1 or len(text) < _MIN_TOKEN or text.isdigit() or not HEX.fullmatch(text):
            return False
        parts = (part.encode() for part in parts_of(self.page.url))
        return not self.count(text) and not is_hash_of(text, parts)

    def is_whole_page(self, values: Sequence[Value], content: Sequence[str]) -> bool:
        """Whether the values are the page's markup, all its text, or just all its ``content``."""
        text = "".join([value.text for value in values])
        if text == self.text or _bytes_of(text) == self.body:
            return True
        if not self.page.encoding or not text:
            return False
        letters = letters_of(text)
        if is_made_of(letters, self._pieces):
            return True
        if is_made_of(letters, (Piece(letters_of(block), True) for block in content)):
            return True
        is_serialised = text.lstrip()[:9].lower().startswith(("<!doctype", "<html", "<body"))
        return is_serialised and is_made_of(_letters_in_markup(text), self._pieces)

    def measures(self, field: str, values: Sequence[Value], texts: Sequence[str]) -> bool:
        """Whether the value is a size or a hash of the page, or of one of its whole ``texts``."""
        if len(values) > 1:
            return False
        value, wholes = values[0].text, (self.text, *texts)
        encoded = (self.body, *map(_bytes_of, wholes))
        if value.isdigit() and _SIZE_FIELD.search(field):
            words = (len(text.split()) for text in texts)
            if value in map(str, (*map(len, wholes), *map(len, encoded), *words)):
                return True
        return is_hash_of(value, encoded)

    def count(self, text: str) -> int:
        """How often the page and its URL hold a text, other than as part of a longer number."""
        return count_in(self._searched, text)

    @cached_property
    def _searched(self) -> str:
        return f"{self.page.url} {self.text}".lower()

    @cached_property
    def _spellings(self) -> set[str]:
        return {spelling for url in self.urls for spelling in spellings_of(url)} | {self.page.key}

    @cached_property
    def _pieces(self) -> list[Piece]:
        return pieces_of_markup(self.text)

    def _is_telling(self, text: str) -> bool:
        as_link = f'"{text.removeprefix(split(text)[0])}"' if is_web(text) else text
        return len(text) >= _MIN_TELLING and not self.count(text) and not self.count(as_link)

    def _is_latency(self, field: str, text: str) -> bool:
        if text == str(self.latency):
            return bool(self.latency)
        return _LATENCY_FIELD.search(field) is not None and text in self._rounded_latencies()

    def _rounded_latencies(self) -> Iterator[str]:
        for latency in (self.latency, self.latency * 1000):
            yield from map(str, (latency, int(latency), round(latency)))
            for digits in range(1, 7):
                yield from (str(round(latency, digits)), f"{latency:.{digits}f}")


def count_in(searched: str, text: str) -> int:
    """
    >>> count_in("7 of 17 cost 7.50", "7")
    2
    """
    text = text.lower()
    return len(re.findall(rf"(?<!\d){re.escape(text)}(?!\d)", searched)) if text in searched else 0


def _names(field: str, fact: str) -> bool:
    """Whether the name of a field says that it holds a fact of the request."""
    name = field.rpartition(".")[2].lower()
    if fact in _FIELDS_OF_FACTS:
        return re.search(_FIELDS_OF_FACTS[fact], name) is not None
    return letters_of(name).removeprefix("header") == letters_of(fact)


def _bytes_of(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeError:
        return b""


def _letters_in_markup(markup: str) -> str:
    try:
        check_markup(_bytes_of(markup))
    except PastLimit:
        return ""
    return "".join(piece.letters for piece in pieces_of_markup(markup))
