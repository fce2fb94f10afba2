"""The one case in which money is not compared: the price on a rotating card for another page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from canonbot.core.content.blocks import Block, BlockList, Place
from canonbot.core.content.elements import LINK, TEXT
from canonbot.core.content.money import is_currency, names_a_price
from canonbot.core.data.datum import Container, Keys
from canonbot.core.noise.slots import NUMBER, Slot
from canonbot.core.urls import split
from canonbot.core.words import DIGITS

MAX_CARD_TEXT = 300
MAX_CARD_DEPTH = 4
_REACH = 4  # blocks between a link and its name
_MAX_DIGITS = 9
_ID_ENDINGS = ("id", "sku", "slug", "handle", "url", "href", "link", "path")
_NAME = re.compile(r"name|title|slug|handle|label", re.IGNORECASE)


def numbered_names(blocks: Sequence[Block], noise: Mapping[int, set[Slot]]) -> set[int]:
    """The links and names of cards that rotate by a number alone, as "Model 7" at ``/m/7`` does.

    A counter beside a signed link is none. The name's number must stand in the link too, or in
    its record's id; or the name is the text of a link whose path ends in another.
    """
    numbers = {index: _numbers(blocks[index], slots) for index, slots in noise.items()}
    found: set[int] = set()
    in_records: dict[tuple[int, Container | None, str], list[int]] = defaultdict(list)
    for index in (index for index in numbers if numbers[index]):
        block = blocks[index]
        if block.datum is not None:
            for number in numbers[index]:
                in_records[block.datum.unit, block.datum.container, number].append(index)
        elif block.kind == LINK:
            last_segment = split(block.value)[1].rstrip("/").rpartition("/")[2]
            has_new_path = not numbers[index].isdisjoint(DIGITS.findall(last_segment))
            for near in range(max(0, index - _REACH), index + _REACH):
                is_its_text = index < near < block.place.end
                is_name = bool(numbers.get(near)) and blocks[near].kind == TEXT
                if is_name and (numbers[near] & numbers[index] or (is_its_text and has_new_path)):
                    found |= {index, near}
    for indexes in in_records.values():
        steps = (blocks[index].place.step.lower() for index in indexes)
        if len(indexes) > 1 and any(step.endswith(_ID_ENDINGS) for step in steps):
            found.update(indexes)
    return found


def _numbers(block: Block, slots: set[Slot]) -> set[str]:
    texts = (block.value[slot.start : slot.end] for slot in slots if slot.form == NUMBER)
    return {text for text in texts if text.isdecimal() and len(text) <= _MAX_DIGITS}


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


def prices_of_records(blocks: Sequence[Block], noise: set[int]) -> Iterator[int]:
    """The same cards in a page's data: a list in which the name of every record is in ``noise``."""
    rotating: dict[Keys, set[tuple[int, Container | None]]] = defaultdict(set)
    for datum in (blocks[index].datum for index in noise):
        if datum is not None and len(datum.keys) > 1 and _NAME.search(datum.key):
            rotating[datum.keys[:-1]].add((datum.unit, datum.container))
    data = [(index, b.datum) for index, b in enumerate(blocks) if b.datum] if rotating else []
    for keys, records in rotating.items():
        named = {
            (d.unit, d.container) for _, d in data if d.keys[:-1] == keys and _NAME.search(d.key)
        }
        if len(records) > 1 and named == records:
            yield from (
                index
                for index, datum in data
                if datum.keys[: len(keys)] == keys
                if any(map(names_a_price, datum.keys[len(keys) :]))
            )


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
