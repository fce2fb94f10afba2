"""Comparing a page with its candidates, and writing the outcome into its match."""

from collections.abc import Sequence

from msgspec import structs

from canonbot.core.compare.pagediff import DIFFERENT, SAME, Comparison, Difference, PageDiff
from canonbot.core.compare.ties import Tie, agree_in_scripts_and_title
from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Match
from canonbot.core.urls import split
from canonbot.matching.candidates import Candidate, resemble
from canonbot.matching.known_noise import KnownNoise
from canonbot.matching.repository import PageRepository

Closest = tuple[Candidate, PageDiff]


class Joiner:
    """Each way joins the first candidate that is the same. The cheapest come first here."""

    def __init__(self, pages: PageRepository) -> None:
        self._pages = pages
        self.known_noise = KnownNoise()

    def by_fingerprint(self, match: Match, candidates: Sequence[Candidate]) -> bool:
        page = match.page
        for candidate in candidates:
            other = candidate.page
            is_alike = agree_in_scripts_and_title(page, other, candidate.tie)
            if is_alike and page.has_fingerprint_of(other):
                match.group = candidate.group
                match.merged = Comparison(other.url, SAME)
                return True
        return False

    async def by_bytes(self, match: Match, candidates: Sequence[Candidate]) -> bool:
        """Only the likeliest is tried. Neither page need be read, if they ``answer_one_path``."""
        if not candidates:
            return False
        page, other = match.page, candidates[0].page
        ignored = await self._noise_between(page, other)
        if ignored is None:
            return False
        if not answer_one_path(page, other):
            # The same bytes may mean another thing here, if they hold relative links.
            moved = structs.replace(page, body=other.body)
            self._pages.reader.complete(moved, *await self._bodies_of(other))
            if not (other.comparable and moved.has_fingerprint_of(other)):
                return False
        match.group = candidates[0].group
        match.merged = Comparison(other.url, SAME, ignored=tuple(ignored))
        return True

    async def _noise_between(self, page: Page, other: Page) -> list[Difference] | None:
        """None unless two bodies are known to differ in nothing else."""
        if not page.encoding or (page.encoding, page.xhtml) != (other.encoding, other.xhtml):
            return None
        if page.body == other.body:
            return []
        if not self.known_noise.may_help(page.site):
            return None
        body, other_body = await self._bodies_of(page, other)
        return self.known_noise.between(page.site, body, other_body) if body else None

    async def _bodies_of(self, *pages: Page) -> list[bytes]:
        """Empty for one that has left the spool."""
        return [await self._pages.body_of(page) or b"" for page in pages]

    async def by_blocks(
        self,
        match: Match,
        block_list: BlockList,
        candidates: list[Candidate],
        noise: list[NoiseRule],
        closest: Closest | None = None,
    ) -> Closest | None:
        """If none is the same, return the closest so far."""
        page, differing = match.page, [closest] if closest else []
        seen = {candidate.version for candidate, _ in differing}
        for candidate in candidates:
            if candidate.version in seen:
                continue
            seen.add(candidate.version)
            other = await self._pages.block_list(candidate.page)
            diff = None
            if other is not None:
                diff = candidate.diff(page, block_list, other, noise)
                if diff.same:
                    await self._join(match, candidate, diff)
                    return None
                differing.append((candidate, diff))
            if candidate.tie is Tie.DECLARES and match.refused is None:
                match.refused = _refusal(page, candidate.page, diff)
        return min(differing, key=lambda pair: len(pair[1].pairs), default=None)

    async def _join(self, match: Match, candidate: Candidate, diff: PageDiff) -> None:
        match.group, match.merged = candidate.group, diff.evidence(candidate.page.url)
        if not self._pages.reader.selectors:  # with them, a span's place decides
            bodies = await self._bodies_of(match.page, candidate.page)
            self.known_noise.learn(match.page.site, diff, *bodies)


def answer_one_path(page: Page, other: Page) -> bool:
    """Then relative links lead to the same places. An empty shell is equal at any address."""
    may_be_empty = other.content is None or other.content.thin or other.content.empty
    return not may_be_empty and split(page.key)[:2] == split(other.key)[:2]


def _refusal(page: Page, target: Page, diff: PageDiff | None) -> Comparison:
    """There is no diff if the target is a file, or has left the spool."""
    if diff is not None:
        return diff.evidence(target.url)
    return Comparison(
        target.url, DIFFERENT, unverified=resemble(page, target) and target.has_blocks
    )
