"""The narrowest selector that would hide what differs between two pages."""

from collections.abc import Sequence

from canonbot.core.content.blocks import Block, BlockList, Place
from canonbot.core.content.elements import LINK, TEXT

_MAX_SELECTORS = 3
_ENDINGS = {TEXT: "::text", LINK: "::attr(href)"}


def selector_for(pages: Sequence[BlockList], differing: Sequence[Block]) -> str:
    """Empty if any selector would also hide something else."""
    spots = {(block.kind, block.place.selector) for block in differing}
    if any(block.place.parent is None or block.place.in_heading for block in differing):
        return ""
    # In a list of links, entries come and go, so a few may stand on both pages.
    is_a_list_of_links = {LINK, TEXT} <= {kind for kind, _ in spots}
    for page in pages:
        peers = _steady_peers(page, differing, spots)
        is_little = sum(len(b.value) for b in peers if b.kind == TEXT) <= page.text_size / 4
        if peers and not (is_a_list_of_links and is_little):
            return ""
    others = (b for page in pages for b in page.blocks if (b.kind, b.place.selector) not in spots)
    too_wide = _selectors_round([block.place for block in others])
    found = set()
    for kind, selector in spots:
        named_box = selector.partition(" > ")[0]
        if ("." in named_box or "#" in named_box) and named_box not in too_wide:
            found.add(named_box)
        elif selector not in too_wide:
            found.add(selector)
        elif kind in _ENDINGS:
            found.add(selector + _ENDINGS[kind])
        else:
            return ""
    outermost = [s for s in found if not any(s.startswith(f"{other} > ") for other in found)]
    return ", ".join(sorted(outermost)) if len(outermost) <= _MAX_SELECTORS else ""


def _steady_peers(
    page: BlockList, differing: Sequence[Block], spots: set[tuple[str, str]]
) -> list[Block]:
    """What like elements hold that does not differ, as the other cells of a table do.

    Links to one path are of one kind, as the links that sort a table are.
    """
    elements = {block.place for block in differing}
    paths = {block.value.partition("?")[0] for block in differing if block.kind == LINK}
    return [
        block
        for block in page.blocks
        if (block.kind, block.place.selector) in spots and block.place not in elements
        if block.kind != LINK or block.value.partition("?")[0] not in paths
    ]


def _selectors_round(places: list[Place]) -> set[str]:
    """The selectors of these elements and of all that hold them."""
    seen: set[Place] = set()
    for place in places:
        for outer in place.outward():
            if outer in seen:
                break
            seen.add(outer)
    return {place.selector for place in seen}
