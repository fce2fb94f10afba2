"""Finding the page, if any, that a new page duplicates.

An exact fingerprint finds most. Otherwise a few candidates come from the page's chain and from an
index, and only then is anything read closely. One page of a site is matched at a time, so that two
copies which arrive together cannot miss each other. That claim is never held across a fetch.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec import structs

from canonbot.core.chains import Chain
from canonbot.core.compare.pagediff import DIFFERENT, Comparison, PageDiff
from canonbot.core.compare.reasons import NOISE
from canonbot.core.compare.ties import Tie, is_a_print_view
from canonbot.core.noise.refetch_policy import only_clocks_differ
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Case, Match
from canonbot.core.urls import Ignored, url_key
from canonbot.matching.candidates import (
    Candidate,
    CandidateFinder,
    awaiting_key,
    declares_another_site,
    free_keys,
    identity_of,
)
from canonbot.matching.deferral import Deferral
from canonbot.matching.joining import Closest, Joiner
from canonbot.matching.measurer import MAX_WAITS, FetchSeries, Measurement, NoiseMeasurer
from canonbot.matching.ports import Fetcher
from canonbot.matching.regrouping import Regrouper
from canonbot.matching.repository import PageRepository, page_id
from canonbot.matching.variants import Addition, Variants
from canonbot.stores.claims import Claims
from canonbot.stores.state import State

Targets = Sequence[tuple[Page, Match]]
"""The steps of a page's chain."""
_Step = Callable[[], Awaitable[object]]


@dataclass
class _Search:
    """One page's way to its match. It starts again after each measurement and each wait."""

    page: Page
    identity: str
    group: str
    """The group that the page begins, if it joins none."""
    targets: Targets
    fetcher: Fetcher | None
    root: str = ""
    """The identity of its likeliest candidate."""
    entries: list[str] = field(default_factory=list)
    """Its new keys for the index."""
    tries_left: int = MAX_WAITS
    """For waits, and for measurements of its own while they help."""
    settled: tuple[str, Comparison, bool] | None = None
    """Set once fetches have explained a pair, even if they taught no rule: the group to join, the
    evidence, and whether the other page is the target."""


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

    async def match(self, page: Page, targets: Targets, fetcher: Fetcher | None) -> Match:
        """With no fetcher, noise is not measured."""
        self._variants.note(page)
        deferral, group = self._pages.deferral, self._identity(page)
        if deferral is not None:
            peers = await self._list(deferral, page, targets)
            may_wait = page.unread and deferral.has_room
            match = await self._match_unread(page, peers) if may_wait else None
            if match is not None:
                deferral.note_outcome(page.key, must_be_read=False)
                return match
            bytes_may_settle = self._joiner.known_noise.may_help(page.site)
            deferral.note_outcome(page.key, must_be_read=bool(peers) and not bytes_may_settle)
            await self._read(peers, [target for target, _ in targets])
            await self._pages.complete(page)
        return await self._match(page, group, targets, fetcher)

    def _identity(self, page: Page) -> str:
        return identity_of(page, self._finder.scope(page))

    async def _list(self, deferral: Deferral, page: Page, targets: Targets) -> list[str]:
        """List the page. Return the entries of those that it may repeat, the likeliest first."""
        self._pages.note_matched(page)
        keys = [self._finder.scope(page) + key for key in page.headings]
        if declares_another_site(page, targets):
            keys.append(awaiting_key(page.target, page))
        own = page_id(page.key, page.rendered)
        holders = await deferral.add(own if page.unread else "", keys, awaiting_key(page.key, page))
        await self._match_those_read_late()
        peers = [page_id(target.key, target.rendered) for target, _ in targets]
        return peers + [peer for peer in holders if peer not in (None, own)]

    async def _match_unread(self, page: Page, peers: list[str]) -> Match | None:
        """None if the page must be read: it has a candidate, and their bytes do not settle it."""
        match = Match(self._identity(page), page)
        if not peers:
            return match
        other = await self._pages.stored(peers[0])
        if other is None:
            return None
        if not await self._join_by_bytes(match, other):
            await self._read(peers, [other])  # then its fingerprint may settle it
            if not await self._join_by_bytes(match, other):
                return None
        await self._state.matches.put(self._identity(page), match)
        return match

    async def _join_by_bytes(self, match: Match, other: Page) -> bool:
        group = await self._group_of(other, default=self._identity(other))
        return await self._joiner.by_bytes(
            match, [self._finder.candidate(match.page, other, group)]
        )

    async def _read(self, peers: list[str], in_hand: list[Page]) -> None:
        """The end of a chain comes first, so that the steps before it find it."""
        for peer in dict.fromkeys(reversed(peers)):
            await self._pages.read_if_unread(peer)
        for page in in_hand:  # it may be a copy of the stored record
            await self._pages.complete(page)
        await self._match_those_read_late()

    async def _group_of(self, page: Page, default: str) -> str:
        match = await self._state.matches.get(self._identity(page))
        return match.group if match and not match.is_partial else default

    async def catch_up(self) -> None:
        """Record the replies that no callback took, and match the pages that were read late."""
        await self._pages.read_the_rest()
        await self._match_those_read_late()

    async def _match_those_read_late(self) -> None:
        """Each keeps the group under which its items may have been delivered."""
        while self._pages.read_late:
            glanced, page = self._pages.read_late.popleft()
            await self._match(
                page, await self._group_of(glanced, self._identity(glanced)), (), None
            )

    async def _match(
        self, page: Page, group: str, targets: Targets, fetcher: Fetcher | None
    ) -> Match:
        scope, identity = self._finder.scope(page), self._identity(page)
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

    async def _search(self, search: _Search) -> Match | _Step:
        """Store the page's match; or return what must be waited for before the next search."""
        page, match, joiner = search.page, Match(search.group, search.page), self._joiner
        candidates, search.root, search.entries = await self._finder.find(page, search.targets)
        is_settled = joiner.by_fingerprint(match, candidates[:1])
        if not is_settled and not await joiner.by_bytes(match, candidates):
            closest = await self._compare(search, match, candidates)
            step = closest and await self._settle_near(search, match, *closest)
            if step:
                return step
        await self._state.matches.put(search.identity, match)
        await self._state.index.put_many(dict.fromkeys(search.entries, search.identity))
        return match

    async def _compare(
        self, search: _Search, match: Match, candidates: list[Candidate]
    ) -> Closest | None:
        """With the candidates, then those with its masked values, then its idle variants."""
        page, joiner = search.page, self._joiner
        if not page.comparable:
            return None
        variants = await self._variants.of(page)
        candidates = [*candidates, *await self._printed_by(page)]
        block_list = await self._pages.block_list(page) if candidates or variants else None
        if block_list is None:
            joiner.by_fingerprint(match, candidates + await self._idle(page, variants))
            return None
        noise = await self._measurer.noise_of(page.site)
        if search.root:
            await self._regrouper.reindex(search.root, search.identity, block_list, page, noise)
        closest = await joiner.by_blocks(match, block_list, candidates, noise)
        if match.merged is None:
            keys = self._finder.masked_keys(page, block_list, noise)
            hits = await self._state.index.get_many(keys)
            search.entries += free_keys(keys, hits)
            twins = list((await self._finder.indexed(page, hits)).values())
            closest = await joiner.by_blocks(match, block_list, twins, noise, closest)
        if match.merged is None:
            await joiner.by_blocks(match, block_list, await self._idle(page, variants), noise)
        return None if match.merged else closest

    async def _printed_by(self, page: Page) -> list[Candidate]:
        """For a print view: the page from which the spider came to it."""
        referer = page_id(url_key(page.referer), page.rendered)
        other = await self._pages.stored(referer) if is_a_print_view(page.key) else None
        if other is None or not other.comparable:
            return []
        group = await self._group_of(other, default="")
        return [self._finder.candidate(page, other, group)] if group else []

    async def _idle(self, page: Page, variants: list[tuple[Page, Addition]]) -> list[Candidate]:
        """The pages whose addresses differ from this one's by a parameter that is idle."""
        found = []
        for other, addition in variants:
            noise = await self._measurer.noise_of(page.site)
            is_idle = await self._variants.is_idle(addition, noise)
            if is_idle and (group := await self._group_of(other, default="")):
                found.append(self._finder.candidate(page, other, group, addition.name))
        return found

    async def _settle_near(
        self, search: _Search, match: Match, candidate: Candidate, diff: PageDiff
    ) -> _Step | None:
        """Write down how the closest page differs, unless a measurement comes first."""
        if search.settled is not None:
            match.group, match.merged, is_target = search.settled
            match.refused = None if is_target else match.refused
            return None
        step = await self._next_step(search, candidate, diff)
        if step is not None:
            return step
        near = match.refused
        if near is None or near.url != candidate.page.url:
            near = diff.evidence(candidate.page.url)
        elif await self._measurer.may_be_noise(match.page.site, diff, search.fetcher is not None):
            near = match.refused = structs.replace(near, unverified=True)
        if near.relation != DIFFERENT:
            match.near = near
        elif diff.has_one_heading:
            match.unlike = near
        return None

    async def _next_step(
        self, search: _Search, candidate: Candidate, diff: PageDiff
    ) -> _Step | None:
        """A measurement of the pair, or a wait for one. It runs while the site's claim is free."""
        if search.fetcher is None or not search.tries_left:
            return None
        if candidate.page.cached and candidate.page.key == search.page.key:
            return None  # History compares a URL with its own past
        pages = self._measurer.in_order_of_use(diff, candidate.page, search.page)
        if search.page.site != candidate.page.site:  # noise is learned for the site that shows it
            pages = [search.page]
        plan = await self._measurer.plan(diff, pages)
        search.tries_left -= 1
        if isinstance(plan, Measurement):
            return partial(self._measure, search, plan, candidate, diff, pages)
        return plan.wait if plan else None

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

        def is_a_slow_clock(left: PageDiff, noise: list[NoiseRule]) -> bool:
            """The times lie as far apart as their fetches, and by now the two pages agree."""
            if not only_clocks_differ(left, elapsed):
                return False
            return candidate.diff(page, mine.block_list, theirs.block_list, noise).same

        def is_explained(noise: list[NoiseRule]) -> bool:
            # A rule needs two URLs. For two replies of one, what it keeps changing is noise enough.
            own = [*mine.repeated, *theirs.repeated] if page.key == candidate.page.key else []
            left = candidate.diff(page, this, other, [*noise, *own])
            if left.same or is_a_slow_clock(left, noise):
                evidence = left.excused_as(NOISE, candidate.page.url)
                search.settled = (candidate.group, evidence, candidate.tie is Tie.DECLARES)
            return search.settled is not None

        assert search.fetcher is not None
        series = [mine if one is page else theirs for one in pages]
        if not await self._measurer.run(measurement, series, search.fetcher, is_explained):
            search.tries_left = 0
