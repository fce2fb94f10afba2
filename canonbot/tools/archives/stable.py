"""What two equal captures of one URL show. A live crawl instead fetches for the spots in doubt."""

from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.refetch_policy import name_of_slot, name_of_spot
from canonbot.core.noise.slots import TIME, figures_of

_MAX_BLOCKS = 2_000


def stable_spots(page: BlockList) -> set[str]:
    """All but its times, which may change later."""
    blocks, names = page.with_scripts, set()
    for index, block in enumerate(blocks[:_MAX_BLOCKS]):
        names.add(name_of_spot(page, blocks, index))
        for slot in figures_of(block.plain):
            if slot.form != TIME:
                names.add(name_of_slot(page, blocks, index, slot))
    return names
