"""The response that an item came from, and the values that only repeat its request."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from w3lib.encoding import html_to_unicode

from canonbot.core.addresses import hash_of
from canonbot.core.items.fields import Field
from canonbot.core.urls import is_web, split

# A value shorter than this may equal a fact of the request by chance.
_MIN_TELLING = 8
_SEARCHES_BEFORE_INDEXING = 16
_PIECE_SIZE = 6
_PIECE = re.compile(rb"[0-9a-f]{%d}" % _PIECE_SIZE)
_LATENCY_NAMES = ("latenc", "elapsed", "duration", "took", "time")
_REFERER_NAMES = re.compile("referr?er|from_url|came_from|^ref$|^via$")


@lru_cache(maxsize=1024)
def _fact_named_by(name: str) -> str:
    name = name.rpartition(".")[2].lower()
    if _REFERER_NAMES.search(name):
        return "referer"
    return "depth" if "depth" in name else ""


@dataclass
class Origin:
    urls: Sequence[str]
    """Its own URL, and those that redirected to it."""
    body: bytes
    encoding: str
    """Empty if the reply is binary, and so cannot be searched."""
    started_at: float
    """When the run began."""
    received_at: float
    facts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The request's headers and ``depth``, and the reply's ``date``, by lower-case name."""
    latency: float = 0.0
    carried: str | None = ""
    """The data that came with the request, as text. None if some of it cannot be read."""
    fingerprint: Callable[[], str] = str

    def __post_init__(self) -> None:
        self._searches: dict[str, bool] = {}
        self._numbers: dict[str, bool] = {}
        self._hashes: dict[int, str] = {}
        self._values = {name: {*values, ",".join(values)} for name, values in self.facts.items()}
        self._all_values = set[str]().union(*self._values.values())

    @cached_property
    def text(self) -> str:
        """As ``response.text``. Most items need no look at it, and it is slow to decode."""
        return html_to_unicode(f"charset={self.encoding}", self.body)[1] if self.encoding else ""

    def prints(self, text: str) -> bool:
        """Whether the reply or its URL holds a text, in any case."""
        if text not in self._searches:
            wanted = text.encode("utf-8", "replace").lower()
            # With thousands of items in one reply, a search for each would take minutes.
            is_many = len(self._searches) > _SEARCHES_BEFORE_INDEXING
            is_absent = is_many and not self._has_the_pieces_of(wanted)
            # A number has no case, and a whole reply is slow to put in lower case.
            searched = self._searched if wanted.islower() else self._as_written
            self._searches[text] = not is_absent and wanted in searched
        return self._searches[text]

    def _has_the_pieces_of(self, wanted: bytes) -> bool:
        """False only if the reply does not hold the text.

        The text may begin inside one of the reply's pieces, so it is cut from each such start.
        """
        cuts = (_PIECE.findall(wanted, start) for start in range(_PIECE_SIZE))
        return any(map(self._pieces.issuperset, cuts))

    @cached_property
    def _as_written(self) -> bytes:
        body = self.body if self.encoding == "utf-8" else self.text.encode("utf-8", "replace")
        return b" ".join((self.urls[0].encode("utf-8", "replace"), body))

    @cached_property
    def _searched(self) -> bytes:
        return self._as_written.lower()

    @cached_property
    def _pieces(self) -> set[bytes]:
        """Each run of hexadecimal digits in the reply, cut into pieces of one size."""
        return set(_PIECE.findall(self._searched))

    def hash_of_body(self, length: int) -> str:
        if length not in self._hashes:
            self._hashes[length] = hash_of(self.body, length)
        return self._hashes[length]

    def has_size(self, digits: str) -> bool:
        """In bytes or in characters. A character has at most four bytes."""
        is_long_enough = len(digits) >= len(str(len(self.body) // 4))
        return is_long_enough and digits in (str(len(self.body)), str(len(self.text)))

    def is_request(self, name: str, field: Field) -> bool:
        """Whether a field holds a header of the request, its latency or its fingerprint.

        A short value, or one that the page prints, needs a name that says so as well.
        """
        name, texts, text = name.rpartition(".")[2].lower(), field.texts, field.single
        if self._all_values.issuperset(texts):
            of_that_name = self._values.get(name.removeprefix("header_").replace("_", "-"), set())
            if of_that_name.issuperset(texts) or all(map(self._is_telling, texts)):
                return True
        return self._is_latency(name, text) or (len(text) == 40 and text == self.fingerprint())

    def has_fact(self, name: str, texts: Sequence[str]) -> bool:
        """Whether a field is named for the depth or the referer, and holds that."""
        return texts == self.facts.get(_fact_named_by(name))

    def lacks_fact(self, name: str, texts: Sequence[str]) -> bool:
        """Whether it says, by nothing, that there was no referer."""
        return texts == [""] and _fact_named_by(name) == "referer" and "referer" not in self.facts

    def _is_telling(self, text: str) -> bool:
        as_link = f'"{text.removeprefix(split(text)[0])}"' if is_web(text) else text
        return len(text) >= _MIN_TELLING and not self.prints(text) and not self.prints(as_link)

    def _is_latency(self, name: str, text: str) -> bool:
        if not self.latency or not text[:1].isdigit():
            return False
        if text == str(self.latency):
            return True
        if not any(map(name.__contains__, _LATENCY_NAMES)):
            return False
        digits, milliseconds = len(text.partition(".")[2]), self.latency * 1000
        rounded = (f"{self.latency:.{max(digits, 1)}f}", f"{milliseconds:.{digits}f}")
        cut = (str(milliseconds), str(int(milliseconds)))
        return text in (*rounded, *cut) and not self._prints_number(text)

    def _prints_number(self, text: str) -> bool:
        if text not in self._numbers:  # every item of the reply may hold the same latency
            number = rb"(?<![\w.])%s(?!\d)" % re.escape(text.encode())
            self._numbers[text] = re.search(number, self._searched) is not None
        return self._numbers[text]
