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
    names = []
    if choice.is_whole and item.digests.kind != other.kind:
        names.append(CLASS)
    for name, mine in item.digests.fields.items():
        theirs = other.fields.get(name)
        is_equal = theirs is not None and (
            mine.exact == theirs.exact
            or (choice.excuses(name) and _is_excused(name, item, theirs, pages))
        )
        if not is_equal:
            names.append(name)
    # The other item may have been stored before the user ignored a field.
    return [*names, *sorted(filter(choice.includes, other.fields.keys() - item.values.keys()))]


def _is_excused(name: str, item: ItemFields, theirs: FieldDigests, pages: PageFacts) -> bool:
    field, mark = item.values[name], item.digests.fields[name].masked
    if any(value.is_opaque for value in field):
        return False
    if NO_FACT in (mark, theirs.masked):  # an empty referer is excused only beside a real one
        return FACT in (mark, theirs.masked)
    if mark == theirs.masked or _is_alike_on_this_side(name, item, theirs):
        if mark == TOKEN:  # it may be a hash of what differs between the pages
            return pages.same_bytes and not is_hash_of_a_part(field.single, pages.url)
        return pages.same_content if mark == PAGE else True
    moved = [readdressed(t, pages.url, pages.other_url) for t in item.masked.get(name, field.texts)]
    if exact_digest(field, moved) in (theirs.exact, theirs.masked):
        return True
    return pages.reading is not None and pages.reading.explains(field.texts, theirs.text)


def _is_alike_on_this_side(name: str, item: ItemFields, theirs: FieldDigests) -> bool:
    """If the other's mark is unknown, a short value such as 0 or None gets no excuse."""
    if theirs.masked != UNKNOWN:
        return False
    if name in item.masked:
        return text_digest(item.masked[name]) == theirs.text
    is_marked = item.digests.fields[name].masked in (REQUEST, FACT, TOKEN, PAGE)
    return is_marked and len(item.values[name][0].text) > 3
