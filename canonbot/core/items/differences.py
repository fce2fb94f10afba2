"""The fields in which an item differs from a delivered one, for no reason that excuses it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from canonbot.core.items.fields import (
    FieldDigests,
    FieldReader,
    ItemDigests,
    ItemFields,
    Value,
    text_digest,
)
from canonbot.core.items.generated import Spellings
from canonbot.core.items.origin import Origin, count_in
from canonbot.core.items.rewriting import Pair, Rewriter
from canonbot.core.pages import Page

CLASS = "(class)"
"""Stands among the names of fields when two items are of different classes."""

# Many pages print the time at which they were served, somewhere.
_CLOCK_FIELD = re.compile(r"scrap|crawl|fetch|download|retriev|extract|visit|seen", re.IGNORECASE)


class CloseReading(NamedTuple):
    """What reading two pages of one content side by side has shown."""

    pairs: Sequence[Pair]
    content: Sequence[str]
    """The texts of this page's content."""
    other_text: str
    """The other page's URL and markup."""


class ItemDiff:
    """Compares the items of one response with those of one other page."""

    def __init__(
        self, origin: Origin, other: Page, same_content: bool, reader: FieldReader
    ) -> None:
        self._origin = origin
        self._other = other
        self._same_content = same_content
        self._reader = reader
        self._content: Sequence[str] = ()
        self._whole: dict[int, bool] = {}
        self.wants_close_reading = same_content and origin.page.body != other.body

    @cached_property
    def _rewriter(self) -> Rewriter:
        return Rewriter(self._origin.page.url, self._other.url)

    def add(self, reading: CloseReading | None) -> None:
        """None if the other page can no longer be read. Its noise then excuses nothing."""
        self.wants_close_reading = False
        if reading is None:
            return
        other_text = reading.other_text.lower()
        self._content, self._whole = reading.content, {}
        self._rewriter.excuse(
            reading.pairs, lambda text: self._origin.count(text) - count_in(other_text, text)
        )

    def differing(self, item: ItemFields, other: ItemDigests) -> list[str]:
        mine, theirs = item.digests.fields, other.fields
        names = [
            name
            for name in {**mine, **theirs}
            if name not in mine or name not in theirs or mine[name].exact != theirs[name].exact
            if not self._reader.ignores(name)
        ]
        if any("." in name for name in names):
            maps = self._origin.header_maps(item.values)
            names = [name for name in names if name.rpartition(".")[0] not in maps]
        left = [name for name in names if not self._is_excused(name, item, theirs.get(name))]
        return left if item.digests.kind == other.kind else [CLASS, *left]

    def _is_excused(self, name: str, item: ItemFields, theirs: FieldDigests | None) -> bool:
        origin, values = self._origin, item.values.get(name, [])
        if theirs is not None and self._rewrites_to(name, values, theirs):
            return True
        if not values:
            return False
        if origin.is_address(values) or origin.is_request(name, values):
            return True
        if origin.page.body == self._other.body and origin.is_random_token(values):
            return True
        if not self._same_content:
            return False
        if len(values) > 1 and all(self._rewriter.is_excused(value.text) for value in values):
            return True  # a list of rotating links, which may be longer on one side
        return (
            origin.measures(name, values, ())
            or self._is_whole_page(name, item)
            or origin.measures(name, values, list(self._whole_texts(item)))
        )

    def _rewrites_to(self, name: str, values: Sequence[Value], theirs: FieldDigests) -> bool:
        if any(value.kind.startswith("opaque") for value in values):
            return False
        texts = [value.text for value in values]
        if not any(texts):
            return any(text_digest([t]) == theirs.text for t in self._rewriter.only_on_other())
        if theirs.masked != theirs.text:
            masked = "\n".join([self._mask(name, text) for text in texts])
            if "\0" in masked and self._matches(masked, theirs.masked, as_it_is=True):
                return True
        return self._matches("\n".join(texts), theirs.text, as_it_is=False)

    def _matches(self, text: str, digest: int, as_it_is: bool) -> bool:
        if as_it_is and text_digest([text]) == digest:
            return True
        return any(text_digest([version]) == digest for version in self._rewriter.versions(text))

    def _mask(self, name: str, text: str) -> str:
        def is_on_page(spellings: Spellings) -> bool:
            origin, rewriter = self._origin, self._rewriter
            return any(origin.count(s) > rewriter.excused_count(s) for s in spellings)

        check = None if _CLOCK_FIELD.search(name) else is_on_page
        return self._reader.generated.mask(name, text, self._origin.received_at, check)

    def _is_whole_page(self, name: str, item: ItemFields) -> bool:
        key = item.digests.fields[name].exact
        if key not in self._whole:
            self._whole[key] = self._origin.is_whole_page(item.values[name], self._content)
        return self._whole[key]

    def _whole_texts(self, item: ItemFields) -> Iterator[str]:
        for name, values in item.values.items():
            if len(values) == 1 and self._is_whole_page(name, item):
                yield values[0].text
