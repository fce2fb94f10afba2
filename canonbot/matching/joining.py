"""Comparing a page with its candidates, and writing the outcome into its match."""

from collections.abc import Sequence

from msgspec import structs

from canonbot.core.compare.pagediff import DIFFERENT, SAME, Comparison, Difference, PageDiff
from canonbot.core.compare.reasons import BOILERPLATE
from canonbot.core.compare.ties import Tie, agree_in_scripts_and_title
from canonbot.core.content.blocks import BlockList
from canonbot.core.digests import digest_bytes
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Match
from canonbot.core.urls import split, url_key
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
            is_alike = page.has_fingerprint_of(other)
            if is_alike and agree_in_scripts_and_title(page, other, candidate.tie):
                match.group = candidate.group
                match.merged = Comparison(other.url, SAME)
                return True
        return False

    async def by_bytes(self, match: Match, candidates: Sequence[Candidate]) -> bool:
        """Only the likeliest is tried. Neither page need be read, if one is a plain copy."""
        ignored = await self._noise_between(match.page, candidates[0]) if candidates else None
        if ignored is None:
            return False
        self.known_noise.note_success(match.page.site)
        match.group = candidates[0].group
        match.merged = Comparison(candidates[0].page.url, SAME, ignored=tuple(ignored))
        return True

    async def _noise_between(self, page: Page, candidate: Candidate) -> list[Difference] | None:
        """None unless the pages have one content, once the page has the other's known noise."""
        other = candidate.page
        if not page.encoding or (page.encoding, page.xhtml) != (other.encoding, other.xhtml):
            return None
        if _is_a_plain_copy(page, other):
            return []
        if page.body != other.body and not self.known_noise.may_help(page.site):
            return None
        data, ignored = self.known_noise.aligned(page.site, *await self._bodies_of(page, other))
        aligned = structs.replace(page, body=digest_bytes(data))
        if _is_a_plain_copy(aligned, other):
            return ignored
        has_gained_nothing = aligned.body == page.body != other.body
        if has_gained_nothing or other.unread or not other.comparable:
            return None
        self._pages.reader.complete(aligned, data)
        return ignored if self.by_fingerprint(Match("", aligned), [candidate]) else None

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
        # A page must deliver its items before its shorter print view, or the view would replace it.
        came_from = {one.group for one in candidates if one.page.key == url_key(page.referer)}
        for candidate in candidates:
            if candidate.version in seen:
                continue
            seen.add(candidate.version)
            other = await self._pages.block_list(candidate.page)
            diff = None
            if other is not None:
                diff = candidate.diff(page, block_list, other, noise)
                if diff.same or (candidate.group in came_from and diff.is_a_shorter_print):
                    await self._join(match, candidate, diff)
                    return None
                differing.append((candidate, diff))
            if candidate.tie is Tie.DECLARES and match.refused is None:
                match.refused = _refusal(page, candidate.page, diff)
        return min(differing, key=lambda pair: len(pair[1].pairs), default=None)

    async def _join(self, match: Match, candidate: Candidate, diff: PageDiff) -> None:
        match.group = candidate.group
        if not diff.same:  # what a page's print view leaves out is not its content
            match.merged, match.is_partial = diff.excused_as(BOILERPLATE, candidate.page.url), True
            return
        match.merged = diff.evidence(candidate.page.url)
        if not self._pages.reader.selectors:  # with them, a span's place decides
            bodies = await self._bodies_of(match.page, candidate.page)
            self.known_noise.learn(match.page.site, diff, *bodies)


def _is_a_plain_copy(page: Page, other: Page) -> bool:
    """The same bytes at one path, so that relative links lead to the same places.

    An empty shell has the same bytes at any address.
    """
    assert other.content is not None
    may_be_empty = other.content.thin or other.content.empty
    mine, theirs = (page.body, split(page.key)[:2]), (other.body, split(other.key)[:2])
    return mine == theirs and not may_be_empty


def _refusal(page: Page, target: Page, diff: PageDiff | None) -> Comparison:
    """There is no diff if the target is a file, or has left the spool."""
    if diff is not None:
        return diff.evidence(target.url)
    return Comparison(
        target.url, DIFFERENT, unverified=resemble(page, target) and target.has_blocks
    )
