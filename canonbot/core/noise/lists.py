"""Lists in a page. The rows of its own list are never noise; a card for another page may be."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice, pairwise

from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.body import LITTLE_TEXT
from canonbot.core.content.elements import LINK, TEXT
from canonbot.core.content.places import Place
from canonbot.core.noise.slots import Slot

_MAX_ROW_TEXT = 300
_MAX_CARD_DEPTH = 8
_MIN_CARDS = 3  # two may be the columns of a page, each with an advert
_MAX_LABEL = 40
_MAX_DIGITS = 9
_ID_ENDINGS = ("id", "sku", "slug", "handle", "url", "href", "link", "path")

Occurrence = tuple[int, Slot | None]
"""The index of a block, and the slot in it unless the whole block is meant."""


def own_list(page: BlockList, blocks: Sequence[Block], changing: Iterable[Occurrence]) -> set[int]:
    """The blocks of each list whose rows are replaced, and are most of the page.

    A row reaches from one replaced block to the next at its place; if that is far, it is the block
    alone. A page is weighed by its text; or by all its values if it has next to none, as JSON.
    """
    columns: dict[tuple[str, str], set[int]] = defaultdict(set)
    for index, slot in changing:
        if slot is None or _names_another_record(blocks[index], slot):
            columns[blocks[index].spot].add(index)
    before = page.text_before(len(blocks))
    if page.text_size < LITTLE_TEXT:
        before = list(accumulate((len(block.value) for block in blocks), initial=0))
    found: set[int] = set()
    for column in columns.values():
        rows = [
            (a, b if before[b] - before[a] <= _MAX_ROW_TEXT else a + 1)
            for a, b in pairwise(sorted(column))
        ]
        size = sum(before[b] - before[a] for a, b in rows)
        if size * len(column) > before[-1] / 2 * len(rows):
            last_row = rows[-1][1] - rows[-1][0]
            found.update(range(min(column), max(column) + last_row))
    return found


def _names_another_record(block: Block, slot: Slot) -> bool:
    """Whether a changing number makes its row another one, as in ``/model/7`` or ``sku: 7``."""
    is_an_id = block.kind == LINK or block.place.step.lower().endswith(_ID_ENDINGS)
    number = slot.text_in(block.plain)
    return is_an_id and number.isdecimal() and len(number) <= _MAX_DIGITS


class Cards:
    """The small elements that hold a link and a name which both rotate."""

    def __init__(self, page: BlockList, rotating: Collection[int]) -> None:
        self._page = page
        self._alike: dict[tuple[Place | None, int, tuple[str, str]], set[Place]] = defaultdict(set)
        """By their parent, by their own step, and by where the link stands in them."""
        names = set(page.indexes_of(TEXT)).intersection(rotating)
        for index in set(page.indexes_of(LINK)).intersection(rotating):
            link = page.blocks[index].place
            for depth, place in enumerate(islice(link.outward(), _MAX_CARD_DEPTH)):
                if page.is_frame(place) or page.text_in(place) > _MAX_ROW_TEXT:
                    break
                if not names.isdisjoint(place.indexes):
                    self._alike[place.parent, depth, (place.step, link.step)].add(place)

    def indexes(self) -> set[int]:
        """All their blocks. One that stands alone may also hold the page's own price."""
        return {index for card in chain(*self._alike.values()) for index in card.indexes}

    def labels(self) -> Iterator[int]:
        """The prices, badges and pictures of each that is surely for another page.

        That is a link itself, or one of several alike in a box of their own.
        """
        page = self._page
        for (box, depth, _), cards in self._alike.items():
            assert box is not None
            if depth == 0 or (len(cards) >= _MIN_CARDS and not page.is_frame(box)):
                yield from (i for card in cards for i in card.indexes if self._is_a_label(i))

    def _is_a_label(self, index: int) -> bool:
        page = self._page
        return page.text_size_of([index]) <= _MAX_LABEL or page.is_money(index, page.blocks[index])
