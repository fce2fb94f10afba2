"""Applying noise that was learned late to the pages that were matched before it."""

from dataclasses import dataclass, field

from cachetools import LRUCache

from canonbot.core.compare.ties import may_match, tie_between
from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Match
from canonbot.matching.candidates import Candidate, CandidateFinder
from canonbot.matching.joining import Joiner
from canonbot.matching.repository import PageRepository
from canonbot.stores.state import State

_FAMILIES = 2_000
_FAMILY_SIZE = 5_000


@dataclass
class _Family:
    """Pages that resemble one first page, indexed by their content with noise masked."""

    rules_known: int
    members: LRUCache[str, None] = field(default_factory=lambda: LRUCache(_FAMILY_SIZE))


class Regrouper:
    def __init__(
        self, state: State, pages: PageRepository, finder: CandidateFinder, joiner: Joiner
    ) -> None:
        self._state = state
        self._pages = pages
        self._finder = finder
        self._joiner = joiner
        self._families: LRUCache[str, _Family] = LRUCache(_FAMILIES)

    async def reindex(
        self, root: str, newest: str, block_list: BlockList, page: Page, noise: list[NoiseRule]
    ) -> None:
        """Add a page to a family. Apply new rules to its members, and join any now equal."""
        family = self._families.setdefault(root, _Family(len(noise)))
        known, family.rules_known = family.rules_known, len(noise)
        family.members[newest] = None
        if known == len(noise) or (
            self._finder.masked_keys(page, block_list, noise[:known])
            == self._finder.masked_keys(page, block_list, noise)
        ):
            return
        first: dict[str, tuple[str, Match]] = {}
        for identity in (root, *family.members):
            member = await self._state.matches.get(identity)
            read = member and await self._pages.block_list(member.page)
            if not read:
                continue
            assert member is not None
            keys = self._finder.masked_keys(member.page, read, noise)
            if keys[0] in first:
                await self._regroup(identity, member, read, first[keys[0]][1], noise)
            else:
                first[keys[0]] = (identity, member)
                await self._state.index.put_many(dict.fromkeys(keys, identity))

    async def _regroup(
        self,
        identity: str,
        member: Match,
        block_list: BlockList,
        twin: Match,
        noise: list[NoiseRule],
    ) -> None:
        old = member.group
        tie = tie_between(member.page, twin.page, self._finder.ignored)
        if member.merged is None and old != twin.group and may_match(member.page, twin.page, tie):
            trial = Match(old, member.page)
            await self._joiner.by_blocks(
                trial, block_list, [Candidate(twin.page, twin.group, tie)], noise
            )
            if trial.merged is not None:
                await self._state.matches.put(identity, trial)
                await self._state.regrouped.put(old, twin.group)
