"""Comparing a page with its candidates, and writing the outcome into its match."""

from canonbot.core.compare.pagediff import DIFFERENT, SAME, Comparison, PageDiff
from canonbot.core.compare.ties import Tie, agree_in_scripts_and_title
from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Match
from canonbot.core.urls import url_key
from canonbot.matching.candidates import Candidate, identity_of, resemble, scope_of
from canonbot.matching.ports import Equates
from canonbot.matching.repository import PageRepository, page_id
from canonbot.stores.state import State


class Joiner:
    def __init__(self, state: State, pages: PageRepository, equates: Equates) -> None:
        self._state = state
        self._pages = pages
        self._equates = equates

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
            if await self._lead_to_the_same(match.page, diff.links_in_doubt()):
                diff.excuse_links()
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

    async def _lead_to_the_same(self, page: Page, links: list[tuple[str, str]]) -> bool:
        """Whether a rule equates each pair of URLs, or this run found one content at both.

        A link may act, as "Log out" does, so none is fetched to find out.
        """
        for link, other_link in links:
            key, other_key = url_key(link), url_key(other_link)
            if self._equates(key, other_key) is None:
                group = await self._group_at(key, page.rendered)
                if group is None or group != await self._group_at(other_key, page.rendered):
                    return False
        return bool(links)

    async def _group_at(self, key: str, rendered: bool) -> str | None:
        page = await self._pages.stored(page_id(key, rendered))
        if page is None or not page.comparable:
            return None
        identity = identity_of(page, scope_of(page, self._state.run.cross_site))
        match = await self._state.matches.get(identity)
        return match.group if match else None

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
