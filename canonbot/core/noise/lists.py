"""Lists in a page. The rows of its own list are never noise; a card for another page may be."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice, pairwise

from canonbot.core.content.blocks import Block, BlockList, Place
from canonbot.core.content.body import LITTLE_TEXT
from canonbot.core.content.elements import LINK, TEXT
from canonbot.core.content.money import is_currency
from canonbot.core.noise.slots import Slot

_MAX_ROW_TEXT = 300
_MAX_CARD_DEPTH = 4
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


def prices_of_cards(page: BlockList, noise: set[int], rotating: set[int]) -> list[int]:
    """The one case in which money is noise: it comes and goes with a link and a name.

    A card is the link itself, or one of several alike. A lone box that holds an advert and a price
    is neither: that price may be the page's own. ``rotating`` is the ``noise`` and what was
    spared as money, as the name "Sprout 20" is if a currency sign follows it.
    """
    links = {page.blocks[i].place for i in noise.intersection(page.indexes_of(LINK))}
    cards = dict(filter(None, (_card_round(link, page, rotating) for link in links)))
    in_list = Counter(card.parent for card in cards)
    return [i for card in cards if card in links or in_list[card.parent] > 1 for i in cards[card]]


def _card_round(link: Place, page: BlockList, rotating: set[int]) -> tuple[Place, list[int]] | None:
    """The smallest element that holds the link, a price and a text that rotates as a whole."""
    blocks = page.blocks
    for place in islice(link.outward(), _MAX_CARD_DEPTH):
        if page.is_frame(place) or page.text_in(place) > _MAX_ROW_TEXT:
            break
        texts = [index for index in place.indexes if blocks[index].kind == TEXT]
        prices = [i for i in texts if page.is_money(i, blocks[i]) or is_currency(blocks[i].value)]
        if prices and rotating.intersection(texts):
            return place, prices
    return None
