"""Finding the page, if any, that a new page duplicates.

An exact fingerprint finds most. Otherwise a few candidates come from the page's chain and from an
index, and only then is anything read closely. One page of a site is matched at a time, so that two
copies which arrive together cannot miss each other. That claim is never held across a fetch.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec import structs

from canonbot.core.chains import Chain
from canonbot.core.compare.pagediff import Comparison, PageDiff
from canonbot.core.compare.ties import Tie
from canonbot.core.noise.refetch_policy import only_clocks_differ
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Case, Match
from canonbot.core.urls import Ignored
from canonbot.matching.candidates import (
    Candidate,
    CandidateFinder,
    awaiting_key,
    declares_another_site,
    identity_of,
    resemble,
)
from canonbot.matching.deferral import Deferral, headings_are_nested
from canonbot.matching.joining import Joiner
from canonbot.matching.measurer import MAX_WAITS, FetchSeries, Measurement, NoiseMeasurer
from canonbot.matching.ports import Fetcher
from canonbot.matching.regrouping import Regrouper
from canonbot.matching.repository import PageRepository, page_id
from canonbot.matching.variants import Variants
from canonbot.stores.claims import Claims
from canonbot.stores.state import State

_MAX_ROUNDS = 3


@dataclass
class _Search:
    """One page's way to its match. It starts again after each measurement and each wait."""

    page: Page
    identity: str
    group: str
    """The group that the page begins, if it joins none."""
    targets: Sequence[tuple[Page, Match]]
    fetcher: Fetcher | None
    rounds_left: int = _MAX_ROUNDS
    waits_left: int = MAX_WAITS
    slow_clock: tuple[str, Comparison, bool] | None = None
    """The group to join, the evidence, and whether the other page is the target."""


class Matcher:
    def __init__(
        self,
        state: State,
        pages: PageRepository,
        measurer: NoiseMeasurer,
        claims: Claims,
        ignored: Ignored,
    ) -> None:
        self._state = state
        self._pages = pages
        self._measurer = measurer
        self._claims = claims
        self._finder = CandidateFinder(state, ignored)
        self._joiner = Joiner(pages)
        self._variants = Variants(pages)
        self._regrouper = Regrouper(state, pages, self._finder, self._joiner)

    def case(self, page: Page, chain: Chain, match: Match) -> Case:
        return Case(page, chain, match, self._finder.ignored, self._finder.scope(page))

    async def match(
        self,
        page: Page,
        targets: Sequence[tuple[Page, Match]],
        fetcher: Fetcher | None,
        is_target: bool = False,
    ) -> Match:
        """``targets`` are the steps of the page's chain. With no fetcher, noise is not measured."""
        deferral, scope = self._pages.deferral, self._finder.scope(page)
        self._variants.note(page)
        if deferral is not None:
            self._pages.note_matched(page)
            has_candidate = await self._read_its_peers(deferral, page, scope, targets)
            await self._match_those_read_late()
            deferral.note_outcome(has_candidate or bool(targets))
            if page.unread and deferral.has_room and not (has_candidate or targets or is_target):
                return Match(identity_of(page, scope), page)
        group = identity_of(page, scope)
        if page.unread:
            await self._pages.complete(page)
        return await self._match(page, group, targets, fetcher)

    async def catch_up(self) -> None:
        """Record the replies that no callback took, and match the pages that were read late."""
        await self._pages.read_the_rest()
        await self._match_those_read_late()

    async def _match_those_read_late(self) -> None:
        """Each keeps the group under which its items may have been delivered."""
        while self._pages.read_late:
            glanced, page = self._pages.read_late.popleft()
            await self._match(page, identity_of(glanced, self._finder.scope(page)), (), None)

    async def _read_its_peers(
        self, deferral: Deferral, page: Page, scope: str, targets: Sequence[object]
    ) -> bool:
        """List the page, and read the earlier ones that it may repeat. Return whether any exist."""
        keys = [scope + key for key in (*page.other_headings, *page.headings)]
        if declares_another_site(page, targets):
            keys.append(awaiting_key(page.target, page))
        entry = page_id(page.key, page.rendered) if page.unread else ""
        declarer, *holders = await deferral.add(entry, keys, awaiting_key(page.key, page))
        unsure = len(page.other_headings)
        peers = [peer for peer in (declarer, *holders[unsure:]) if peer is not None]
        for holder in dict.fromkeys(peer for peer in holders[:unsure] if peer is not None):
            other = await self._pages.stored(holder) if holder else None
            if other is None or headings_are_nested(page, other):
                peers.append(holder)
        for peer in peers:
            if peer and peer != entry:
                await self._pages.read_if_unread(peer)
        return bool(peers)

    async def _match(
        self, page: Page, group: str, targets: Sequence[tuple[Page, Match]], fetcher: Fetcher | None
    ) -> Match:
        scope = self._finder.scope(page)
        identity = identity_of(page, scope)
        match = await self._state.matches.get(identity)
        search = _Search(page, identity, group, targets, fetcher)
        while match is None:
            async with self._claims.holding(f"site {scope}"):
                step = await self._state.matches.get(identity) or await self._search(search)
            if isinstance(step, Match):
                match = step
            else:
                await step()
        return match

    async def _search(self, search: _Search) -> Match | Callable[[], Awaitable[object]]:
        """Store the page's match; or return what must be waited for before the next search."""
        page, match = search.page, Match(search.group, search.page)
        candidates, root, entries = await self._finder.find(page, search.targets)
        candidates[:0] = await self._idle_variants(page)
        block_list = await self._pages.block_list(page) if candidates else None
        if block_list is None:
            await self._joiner.by_fingerprint(match, candidates)
        else:
            noise = await self._measurer.noise_of(page.site)
            await self._regrouper.reindex(root, block_list, page, noise)
            closest = await self._joiner.by_blocks(match, block_list, candidates, noise)
            keys = self._finder.masked_keys(page, block_list, noise)
            hits = await self._state.index.get_many(keys)
            if match.merged is None and any(hits):
                twins = await self._finder.twins(page, hits)
                closest = await self._joiner.by_blocks(match, block_list, twins, noise, closest)
            if closest is not None and search.slow_clock is not None:
                match.group, match.merged, is_target = search.slow_clock
                match.near, match.refused = None, None if is_target else match.refused
            elif closest is not None:
                step = await self._next_step(search, *closest)
                if step is not None:
                    return step
                await self._mark_unverified(match, *closest, search.fetcher is not None)
            entries += [key for key, hit in zip(keys, hits, strict=True) if hit is None]
            self._regrouper.add_member(root, search.identity)
        await self._state.matches.put(search.identity, match)
        await self._state.index.put_many(dict.fromkeys(entries, search.identity))
        return match

    async def _idle_variants(self, page: Page) -> list[Candidate]:
        """The pages whose addresses differ from this one's by a parameter that is idle."""
        found = []
        for other, addition in await self._variants.of(page) if page.comparable else ():
            match = await self._state.matches.get(identity_of(other, self._finder.scope(other)))
            noise = await self._measurer.noise_of(page.site)
            if match and resemble(page, other) and await self._variants.is_idle(addition, noise):
                found.append(self._finder.candidate(page, other, match.group, addition.name))
        return found

    async def _next_step(
        self, search: _Search, candidate: Candidate, diff: PageDiff
    ) -> Callable[[], Awaitable[object]] | None:
        """A measurement of the pair, or a wait for one. It runs while the site's claim is free."""
        if search.fetcher is None or not search.rounds_left or not search.waits_left:
            return None
        if candidate.page.cached and candidate.page.key == search.page.key:
            return None  # a rule needs two URLs; History compares a URL with its own past
        pages = self._measurer.in_order_of_use(diff, candidate.page, search.page)
        if search.page.site != candidate.page.site:  # noise is learned for the site that shows it
            pages = [search.page]
        plan = await self._measurer.plan(diff, pages)
        if isinstance(plan, Measurement):
            return partial(self._measure, search, plan, candidate, diff, pages)
        search.waits_left -= 1
        return plan.wait if plan else None

    async def _mark_unverified(
        self, match: Match, candidate: Candidate, diff: PageDiff, can_fetch: bool
    ) -> None:
        refused, site = match.refused, match.page.site
        is_its_target = refused is not None and refused.url == candidate.page.url
        if refused and is_its_target and await self._measurer.may_be_noise(site, diff, can_fetch):
            is_near = match.near == refused
            match.refused = structs.replace(refused, unverified=True)
            match.near = match.refused if is_near else match.near

    async def _measure(
        self,
        search: _Search,
        measurement: Measurement,
        candidate: Candidate,
        diff: PageDiff,
        pages: list[Page],
    ) -> None:
        page, this, other = search.page, diff.this.block_list, diff.other.block_list
        mine, theirs = FetchSeries(page, this), FetchSeries(candidate.page, other)
        elapsed = page.fetched_at - candidate.page.fetched_at

        def is_explained(noise: list[NoiseRule]) -> bool:
            left = candidate.diff(page, this, other, noise)
            if left.same or not only_clocks_differ(left, elapsed):
                return left.same
            # The times lie as far apart as their fetches. If the pages now agree, this pair merges.
            if candidate.diff(page, mine.block_list, theirs.block_list, noise).same:
                evidence = left.excused_as_clocks(candidate.page.url)
                search.slow_clock = (candidate.group, evidence, candidate.tie is Tie.DECLARES)
            return search.slow_clock is not None

        assert search.fetcher is not None
        series = [mine if one is page else theirs for one in pages]
        has_helped = await self._measurer.run(measurement, series, search.fetcher, is_explained)
        search.rounds_left = search.rounds_left - 1 if has_helped else 0
