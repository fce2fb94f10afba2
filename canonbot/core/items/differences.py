"""The fields in which an item differs from a delivered one, for no reason that excuses it."""

from typing import NamedTuple

from canonbot.core.addresses import is_hash_of_a_part, readdressed
from canonbot.core.items.fields import (
    FieldChoice,
    FieldDigests,
    ItemDigests,
    ItemFields,
    exact_digest,
    text_digest,
)
from canonbot.core.items.longtext import CloseReading
from canonbot.core.items.reading import FACT, NO_FACT, PAGE, REQUEST, TOKEN, UNKNOWN

CLASS = "(class)"
"""Stands among the names of fields when two items are of different classes."""


class PageFacts(NamedTuple):
    """What is known of the pages of two items."""

    url: str
    other_url: str
    same_content: bool = False
    same_bytes: bool = False
    reading: CloseReading | None = None
    """Without it, nothing is excused in a longer text but the address."""


def differing(
    item: ItemFields, other: ItemDigests, pages: PageFacts, choice: FieldChoice
) -> list[str]:
    mine, theirs = item.digests.fields, other.fields
    names = [
        name
        for name in {**mine, **theirs}
        if name not in mine or name not in theirs or mine[name].exact != theirs[name].exact
        if choice.includes(name)
        if not (choice.excuses(name) and _is_excused(name, item, other, pages))
    ]
    return [CLASS, *names] if choice.is_whole and item.digests.kind != other.kind else names


def _is_excused(name: str, item: ItemFields, other: ItemDigests, pages: PageFacts) -> bool:
    mine, theirs = item.digests.fields.get(name), other.fields.get(name)
    if mine is None or theirs is None:
        return False
    marks = {mine.masked, theirs.masked}
    if NO_FACT in marks:
        return FACT in marks
    values = item.values[name]
    if mine.masked == theirs.masked or _is_alike_on_this_side(name, item, theirs):
        if mine.masked == TOKEN:
            return pages.same_bytes and not is_hash_of_a_part(values[0].text, pages.url)
        return pages.same_content or mine.masked != PAGE
    if any(value.is_opaque for value in values):
        return False
    texts = [value.text for value in values]
    if pages.url != pages.other_url:
        moved = [readdressed(t, pages.url, pages.other_url) for t in item.masked.get(name, texts)]
        if exact_digest(values, moved) in (theirs.exact, theirs.masked):
            return True
    return pages.reading is not None and pages.reading.explains(texts, theirs.text)


def _is_alike_on_this_side(name: str, item: ItemFields, theirs: FieldDigests) -> bool:
    """If the other's mark is unknown, a short value such as 0 or None gets no excuse."""
    if theirs.masked != UNKNOWN:
        return False
    if name in item.masked:
        return text_digest(item.masked[name]) == theirs.text
    is_marked = item.digests.fields[name].masked in (REQUEST, FACT, TOKEN, PAGE)
    return is_marked and len(item.values[name][0].text) > 3
