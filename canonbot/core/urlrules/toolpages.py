"""Evidence for URL rules from pages such as a login form, which says where it was opened from.

Two such pages are distinct contents and never merge. But when both are noindex, and all that sets
them apart is already on the pages they were opened from, the second need not be downloaded.
"""

from collections.abc import Collection, Sequence

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import Tie
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import FIELD, LINK, SCRIPT, TEXT
from canonbot.core.content.scripts import names_a_record
from canonbot.core.data.datum import is_prose
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.urls import Address

_MAX_LABEL_TEXT = 200


def unexplained(
    this: BlockList, other: BlockList, names: Collection[str], noise: Sequence[NoiseRule]
) -> tuple[list[Block], list[Block]]:
    """The blocks of each page that differ other than by repeating the parameters ``names``."""
    diff = PageDiff(this, other, noise, Tie.ADDRESS, excuse_scripts=True)
    sides = [
        [block for block in blocks if block and not (_is_field(block, names) or _is_setting(block))]
        for blocks in zip(*diff.blocks(), strict=True)
    ] or [[], []]
    links = [{_link(block, names) for block in side} - {None} for side in sides]
    shared = links[0] & links[1]
    mine, theirs = ([b for b in side if _link(b, names) not in shared] for side in sides)
    return mine, theirs


def are_labels(blocks: Sequence[Block]) -> bool:
    """Whether these are no more than a few labels."""
    return sum(len(block.value) for block in blocks) <= _MAX_LABEL_TEXT and all(
        block.kind == TEXT and not block.place.in_heading for block in blocks
    )


def stand_on(blocks: Sequence[Block], pages: Sequence[BlockList]) -> bool:
    """Whether each block stands, at the same place, on a page that this was opened from."""
    known = {(b.place.selector, b.value) for page in pages for b in page.blocks}
    return all((block.place.selector, block.value) in known for block in blocks)


def _is_field(block: Block, names: Collection[str]) -> bool:
    return block.kind == FIELD and block.value.partition("=")[0] in names


def _is_setting(block: Block) -> bool:
    """A tool's script is told the name of the page that it was opened from."""
    datum = block.datum
    if block.kind != SCRIPT or datum is None:
        return False
    return not is_prose(datum.text) and not names_a_record(block.value)


def _link(block: Block, names: Collection[str]) -> Address | None:
    return Address.of(block.value).without(names) if block.kind == LINK else None
