"""The one case in which money is not compared: the price on a rotating card for another page."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from canonbot.core.content.blocks import BlockList, Place
from canonbot.core.content.elements import LINK, TEXT
from canonbot.core.content.money import is_currency

MAX_CARD_TEXT = 300
MAX_CARD_DEPTH = 4


def prices_of_cards(block_list: BlockList, noise: set[int]) -> Iterator[int]:
    """The amounts that come and go with a link and a name, both of which are in ``noise``.

    A card is the link itself, or one of several alike. A lone box that holds an advert and a price
    is neither: that price may be the page's own.
    """
    blocks = block_list.blocks
    alike: dict[tuple[Place | None, str], dict[Place, list[int]]] = defaultdict(dict)
    for link in (blocks[index] for index in noise if index < len(blocks)):
        card = _enclosing_card(link.place, block_list, noise) if link.kind == LINK else None
        if card:
            place, prices = card
            if place is link.place:
                yield from prices
            else:
                alike[place.parent, place.step.partition(".")[0]][place] = prices
    for cards in alike.values():
        if len(cards) > 1:
            yield from (index for prices in cards.values() for index in prices)


def _enclosing_card(
    link: Place, block_list: BlockList, noise: set[int]
) -> tuple[Place, list[int]] | None:
    blocks = block_list.blocks
    for place in islice(link.outward(), MAX_CARD_DEPTH):
        if block_list.is_frame(place) or block_list.text_in(place) > MAX_CARD_TEXT:
            break
        texts = [index for index in range(place.start, place.end) if blocks[index].kind == TEXT]
        prices = [
            i for i in texts if block_list.is_money(i, blocks[i]) or is_currency(blocks[i].value)
        ]
        if prices and noise.intersection(texts):
            return place, prices
    return None
