"""Comparing a page with its candidates, and writing the outcome into its match."""

from canonbot.core.compare.pagediff import DIFFERENT, SAME, Comparison, PageDiff
from canonbot.core.compare.ties import Tie, agree_in_scripts_and_title
from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.strategies import Match
from canonbot.matching.candidates import Candidate, resemble
from canonbot.matching.repository import PageRepository


class Joiner:
    def __init__(self, pages: PageRepository) -> None:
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
            if diff.same:
                match.group, match.merged = candidate.group, diff.evidence(candidate.page.url)
                match.near = None
                return None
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

    async def by_fingerprint(self, match: Match, candidates: list[Candidate]) -> bool:
        """For bodies that are not HTML, or that the spool no longer has."""
        page = match.page
        for candidate in candidates:
            other = candidate.page
            if agree_in_scripts_and_title(page, other, candidate.tie) and (
                candidate.same_but_for_noise or page.has_fingerprint_of(other)
            ):
                match.group, match.merged = candidate.group, Comparison(other.url, SAME)
                return True
        return False
