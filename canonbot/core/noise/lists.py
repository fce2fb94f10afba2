"""The rows and columns of lists. The rows of a page's own list are never noise."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice, takewhile

from canonbot.core.content.blocks import Block, BlockList, Place
from canonbot.core.content.body import LITTLE_TEXT
from canonbot.core.content.elements import LINK, TEXT
from canonbot.core.noise.cards import MAX_CARD_DEPTH, MAX_CARD_TEXT
from canonbot.core.noise.slots import Slot

_MAX_ROW = 100
_MAX_DIGITS = 9
_ID_ENDINGS = ("id", "sku", "slug", "handle", "url", "href", "link", "path")


def row_of(blocks: Sequence[Block], index: int) -> Place | None:
    """The record that a block stands in: it holds a link, or stands under the heads of a table."""
    for row in islice(blocks[index].place.outward(), MAX_CARD_DEPTH + 1):
        if row.end - row.start > _MAX_ROW or row.parent is None:
            break
        if any(blocks[i].kind == LINK for i in range(row.start, row.end)):
            return row
        if _tag(row) == "tr" and len(_heads_over(blocks, row)) > 1:
            return row
    return None


def name_of_row(blocks: Sequence[Block], index: int) -> str:
    """The first other text of a block's row."""
    row = row_of(blocks, index)
    others = (blocks[i] for i in range(row.start, row.end) if i != index) if row else ()
    return next((block.value[:_MAX_ROW] for block in others if block.kind == TEXT), "")


def column_of(blocks: Sequence[Block], index: int) -> str:
    """A name for a block's column that is equal in all rows, and in all tables of one template."""
    row, selector = row_of(blocks, index), blocks[index].place.selector
    if row is None:
        return ""
    alike = [i for i in range(row.start, row.end) if blocks[i].place.selector == selector]
    name = f"column {alike.index(index) + 1} of {len(alike)} in {_tag(row)}"
    heads = _heads_over(blocks, row) if _tag(row) == "tr" else []
    return f"{name} under {', '.join(heads)}" if heads else name


def _heads_over(blocks: Sequence[Block], row: Place) -> list[str]:
    table = next((place for place in islice(row.outward(), 3) if _tag(place) == "table"), row)
    above = (blocks[i] for i in range(table.start, min(row.start, table.start + _MAX_ROW)))
    heads = takewhile(lambda block: "th" in map(_tag, islice(block.place.outward(), 3)), above)
    return [block.value for block in heads if block.kind == TEXT]


def _tag(place: Place) -> str:
    return place.step.partition(".")[0].partition("#")[0]


def names_another_record(block: Block, slot: Slot) -> bool:
    """Whether a changing number makes its row another one, as in ``/model/7`` or ``sku: 7``."""
    is_an_id = block.kind == LINK or block.place.step.lower().endswith(_ID_ENDINGS)
    number = block.value[slot.start : slot.end]
    return is_an_id and number.isdecimal() and len(number) <= _MAX_DIGITS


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
