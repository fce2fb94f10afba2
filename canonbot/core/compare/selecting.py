"""A setting that would hide what differs between two pages, if a person would paste it."""

from collections.abc import Sequence

from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import DATA, LINK, TEXT
from canonbot.core.content.places import Place
from canonbot.core.data.datum import is_generated

_MAX_SELECTORS = 3
_MAX_KEYS = 6
_ENDINGS = {TEXT: "::text", LINK: "::attr(href)"}


def selector_for(pages: Sequence[BlockList], differing: Sequence[Block]) -> str:
    """It names an element by its class or id, or a child of one. Empty if it would hide more."""
    spots, elements = {block.spot for block in differing}, {block.place for block in differing}
    if any(place.parent is None or place.in_heading for place in elements):
        return ""
    # In a list of links, entries come and go, so some may stand on both pages.
    is_a_list_of_links = {LINK, TEXT} <= dict(spots).keys()
    others: set[Place] = set()
    for block in (*pages[0].blocks, *pages[1].blocks):
        if block.spot not in spots:
            others.add(block.place)
        elif block.place not in elements and not is_a_list_of_links:
            return ""  # a like element holds what does not differ, as a table's other cells do
    too_wide = _selectors_round(others)
    found = {_narrowest(kind, selector, too_wide) for kind, selector in spots}
    return ", ".join(sorted(found)) if "" not in found and len(found) <= _MAX_SELECTORS else ""


def _selectors_round(places: set[Place]) -> set[str]:
    """Of these elements, and of all that hold them."""
    selectors: set[str] = set()
    while places:
        selectors.update(place.selector for place in places)
        places = {place.parent for place in places if place.parent}
    return selectors


def _narrowest(kind: str, selector: str, too_wide: set[str]) -> str:
    box, *steps = selector.split(" > ")
    if box.replace("-", "").isalnum():  # it is only a tag
        return ""
    if box not in too_wide:
        return box
    if len(steps) > 1:
        return ""
    if selector not in too_wide:
        return selector
    return selector + _ENDINGS[kind] if kind in _ENDINGS else ""


def json_path_for(block: Block) -> str:
    """Empty for a value in program code, whose path is made of the names of its functions."""
    keys = block.datum.keys if block.datum and block.kind == DATA else ()
    is_plain = len(keys) <= _MAX_KEYS and not any(map(is_generated, keys))
    return ".".join(keys) if is_plain else ""
