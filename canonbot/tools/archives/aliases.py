"""Learning noise from aliases, since an archive may hold only one capture of each URL.

A token in a script changes by itself if no page shares it with the page that it declares, and it is
all that keeps several such pairs apart. A record's id would be equal at the record's aliases.
"""

from collections import defaultdict
from collections.abc import Sequence

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import Tie, excuses_scripts
from canonbot.core.content.blocks import BlockList
from canonbot.core.data.datum import LINKED_DATA
from canonbot.core.noise.changes import changes_between
from canonbot.core.noise.rules import NoiseRule, Places
from canonbot.core.pages import Page
from canonbot.core.tokens import is_token
from canonbot.matching.repository import PageRepository

MAX_ALIASES = 100
"""Of one site."""
_MIN_TARGETS = 3


async def noise_between_aliases(
    aliases: Sequence[Page], pages: PageRepository, known: list[NoiseRule]
) -> list[NoiseRule]:
    targets: dict[NoiseRule, set[str]] = defaultdict(set)
    pairs: list[tuple[BlockList, list[NoiseRule]]] = []
    for alias in aliases:
        blocks = await _blocks_beside_target(alias, pages)
        if blocks is None:
            continue
        this, other = blocks
        rules = [
            change.rule
            for change in changes_between(other, this, known)
            if change.new and is_token(change.new[0]) and _in_script(change.rule, this)
        ]
        pairs.append((this, rules))
        if rules and PageDiff(this, other, [*known, *rules], Tie.DECLARES, True).same:
            for rule in rules:
                targets[rule].add(alias.target)
    common = (rule for rule in targets if len(targets[rule]) >= _MIN_TARGETS)
    return [rule for rule in common if _is_never_shared(rule, pairs)]


async def _blocks_beside_target(
    alias: Page, pages: PageRepository
) -> tuple[BlockList, BlockList] | None:
    target = await pages.find(alias.target, rendered=False)
    if target is None or not target.has_blocks or not excuses_scripts(alias, target, Tie.DECLARES):
        return None
    this, other = await pages.block_list(alias), await pages.block_list(target)
    return None if this is None or other is None else (this, other)


def _is_never_shared(rule: NoiseRule, pairs: list[tuple[BlockList, list[NoiseRule]]]) -> bool:
    """Whether each alias that has this token has another than its target."""
    return all(rule in changed for page, changed in pairs if _in_script(rule, page))


def _in_script(rule: NoiseRule, page: BlockList) -> bool:
    blocks = page.with_scripts
    found = Places(blocks).masked_by(rule) if rule.is_narrow else []
    data = [blocks[index].datum for index, _ in found]
    return bool(data) and all(datum and datum.role != LINKED_DATA for datum in data)
