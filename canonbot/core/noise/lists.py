"""Telling a page's own list from recommendations. The rows of its own list are never noise."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice

from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.body import LITTLE_TEXT
from canonbot.core.content.elements import TEXT
from canonbot.core.noise.cards import MAX_CARD_DEPTH, MAX_CARD_TEXT


def own_list(block_list: BlockList, blocks: Sequence[Block], replaced: Collection[int]) -> set[int]:
    """The blocks of each list whose ``replaced`` rows are most of the page.

    A page is weighed by its text; or by all its values if it has next to none, as a JSON reply.
    """
    columns: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index in sorted(replaced):
        columns[blocks[index].kind, blocks[index].place.selector].append(index)
    lists = [column for column in columns.values() if len(column) > 1]
    if not lists:
        return set()
    has_text = block_list.text_size >= LITTLE_TEXT
    weights = [len(block.value) if block.kind == TEXT or not has_text else 0 for block in blocks]
    half = sum(weights) / 2
    found: set[int] = set()
    for column in lists:
        rows = _records(blocks, column) if blocks[column[0]].datum else _rows(block_list, column)
        if sum(weights[index] for index in rows) > half:
            found |= rows
    return found


def _rows(block_list: BlockList, column: list[int]) -> set[int]:
    """Each block of the column, with the largest small element round it that holds no other."""
    rows = set(column)
    bounds = [-1, *column, len(block_list.blocks)]
    for previous, index, following in zip(bounds, column, bounds[2:], strict=False):
        for place in islice(block_list.blocks[index].place.outward(), MAX_CARD_DEPTH):
            is_shared = place.start <= previous or place.end > following
            if is_shared or block_list.text_in(place) > MAX_CARD_TEXT:
                break
            rows.update(range(place.start, place.end))
    return rows


def _records(blocks: Sequence[Block], column: list[int]) -> set[int]:
    data = {index: block.datum for index, block in enumerate(blocks) if block.datum}
    records = {(data[index].unit, data[index].container) for index in column if index in data}
    return {index for index, datum in data.items() if (datum.unit, datum.container) in records}
