"""Comparing a page with its candidates, and writing the outcome into its match."""

from collections.abc import Sequence

from msgspec import structs

from canonbot.core.compare.pagediff import DIFFERENT, SAME, Comparison, Difference, PageDiff
from canonbot.core.compare.ties import Tie, agree_in_scripts_and_title, may_match
from canonbot.core.content.blocks import BlockList
from canonbot.core.digests import digest_bytes
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Match
from canonbot.matching.candidates import Candidate, resemble
from canonbot.matching.known_noise import KnownNoise
from canonbot.matching.repository import PageRepository

Closest = tuple[Candidate, PageDiff]


class Joiner:
    """Each way joins the first candidate that is the same. The cheapest come first here."""

    def __init__(self, pages: PageRepository) -> None:
        self._pages = pages
        self.known_noise = KnownNoise()

    def by_fingerprint(
        self, match: Match, candidates: Sequence[Candidate], ignored: Sequence[Difference] = ()
    ) -> bool:
        page = match.page
        for candidate in candidates:
            other = candidate.page
            is_alike = agree_in_scripts_and_title(page, other, candidate.tie)
            if is_alike and page.has_fingerprint_of(other):
                match.group = candidate.group
                match.merged = Comparison(other.url, SAME, ignored=tuple(ignored))
                return True
        return False

    async def by_bytes(self, match: Match, candidates: Sequence[Candidate]) -> bool:
        """The page need not have been read. Only the likeliest candidate is tried."""
        page = match.page
        if not (candidates and page.encoding and self.known_noise.may_help(page.site)):
            return False
        other = candidates[0].page
        bodies = await self._pages.body_of(page), await self._pages.body_of(other)
        if bodies[0] is None or bodies[1] is None or not may_match(page, other, candidates[0].tie):
            return False
        body, ignored = self.known_noise.aligned(page.site, bodies[0], bodies[1])
        if not ignored:
            return False
        trial = Match(match.group, structs.replace(page, body=digest_bytes(body)))
        self._pages.reader.complete(trial.page, body)
        is_settled = self.by_fingerprint(trial, candidates[:1], ignored)
        match.group, match.merged = trial.group, trial.merged
        self.known_noise.note_outcome(page.site, is_settled)
        return is_settled

    async def by_blocks(
        self,
        match: Match,
        block_list: BlockList,
        candidates: list[Candidate],
        noise: list[NoiseRule],
        closest: Closest | None = None,
    ) -> Closest | None:
        """If none is the same, return the closest so far."""
        seen = {closest[0].version} if closest else set()
        for candidate in candidates:
            if candidate.version in seen:
                continue
            seen.add(candidate.version)
            other = await self._pages.block_list(candidate.page)
            diff = candidate.diff(match.page, block_list, other, noise) if other else None
            if diff and diff.same:
                match.group, match.merged = candidate.group, diff.evidence(candidate.page.url)
                if noise:
                    await self._learn(match.page, diff)
                return None
            if candidate.tie is Tie.DECLARES and match.refused is None:
                match.refused = _refusal(match.page, candidate.page, diff)
            if diff and (closest is None or len(diff.pairs) < len(closest[1].pairs)):
                closest = (candidate, diff)
        return closest

    async def _learn(self, page: Page, diff: PageDiff) -> None:
        self.known_noise.learn(page.site, diff, await self._pages.body_of(page) or b"")


def _refusal(page: Page, target: Page, diff: PageDiff | None) -> Comparison:
    """There is no diff if the target is a file, or has left the spool."""
    if diff is not None:
        return diff.evidence(target.url)
    return Comparison(
        target.url, DIFFERENT, unverified=resemble(page, target) and target.has_blocks
    )
