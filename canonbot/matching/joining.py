"""Comparing a page with its candidates, and writing the outcome into its match."""

from canonbot.core.compare.pagediff import DIFFERENT, SAME, Comparison, PageDiff
from canonbot.core.compare.ties import (
    Tie,
    agree_in_scripts_and_title,
)
from canonbot.core.content.blocks import BlockList
from canonbot.core.digests import short_digest
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.strategies import Match
from canonbot.matching.candidates import Candidate, resemble
from canonbot.matching.repository import PageRepository
from canonbot.stores.state import State


class Joiner:
    def __init__(self, state: State, pages: PageRepository) -> None:
        self._state = state
        self._pages = pages

    async def by_blocks(
        self,
        match: Match,
        block_list: BlockList,
        candidates: list[Candidate],
        noise: list[NoiseRule],
        closest: tuple[Candidate, PageDiff] | None = None,
    ) -> tuple[Candidate, PageDiff] | None:
        """Join the first candidate that is the same; failing that, return the closest so far."""
        seen = {closest[0].version} if closest else set()
        before = closest
        for candidate in candidates:
            if candidate.version in seen:
                continue
            other = await self._pages.block_list(candidate.page)
            if other is None:
                if await self.by_fingerprint(match, [candidate]):
                    match.near = None
                    return None
                if candidate.tie is Tie.DECLARES and match.refused is None:
                    unverified = resemble(match.page, candidate.page) and candidate.page.has_blocks
                    match.refused = Comparison(candidate.page.url, DIFFERENT, unverified=unverified)
                continue
            seen.add(candidate.version)
            diff = candidate.diff(match.page, block_list, other, noise)
            if diff.same and await self._is_no_choice(candidate.group, diff):
                match.group, match.merged = candidate.group, diff.evidence(candidate.page.url)
                match.near = None
                return None
            if diff.same:
                continue
            if candidate.tie is Tie.DECLARES and match.refused is None:
                match.refused = diff.evidence(candidate.page.url)
            if closest is None or len(diff.pairs) < len(closest[1].pairs):
                closest = (candidate, diff)
        if closest is not None and closest is not before:
            candidate, diff = closest
            near = match.refused
            if near is None or near.url != candidate.page.url:
                near = diff.evidence(candidate.page.url)
            match.near = near if near.relation != DIFFERENT else None
        return closest

    async def _is_no_choice(self, group: str, diff: PageDiff) -> bool:
        """With no tie, ``?rev=1`` and ``?rev=2`` must not both join the page without either."""
        params = diff.addresses.relied_on
        values = {short_digest("handed on", group, name): value for name, value in params}
        known = await self._state.index.get_many(list(values)) if values else []
        if any(seen not in (None, own) for seen, own in zip(known, values.values(), strict=True)):
            return False
        await self._state.index.put_many(values)
        return True

    async def by_fingerprint(self, match: Match, candidates: list[Candidate]) -> bool:
        """For bodies that are not HTML, or that the spool no longer has."""
        page = match.page
        for candidate in candidates:
            other = candidate.page
            if agree_in_scripts_and_title(page, other, candidate.tie) and (
                candidate.same_but_for_noise or await self._pages.has_fingerprint_of(page, other)
            ):
                match.group, match.merged = candidate.group, Comparison(other.url, SAME)
                return True
        return False
