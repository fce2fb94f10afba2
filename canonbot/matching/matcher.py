"""Finding the page, if any, that a new page duplicates.

An exact fingerprint finds most. Otherwise a few candidates come from the page's chain and from an
index, and only then is anything read closely. One page of a site is matched at a time, so that two
copies which arrive together cannot miss each other. That claim is never held across a fetch.
"""

from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from cachetools import LRUCache
from msgspec import structs

from canonbot.core.chains import Chain
from canonbot.core.compare.pagediff import DIFFERENT, SAME, Comparison, PageDiff
from canonbot.core.compare.sides import Side
from canonbot.core.compare.ties import (
    Tie,
    agree_in_scripts_and_title,
    excuses_scripts,
    may_match,
    tie_between,
)
from canonbot.core.content.blocks import BlockList
from canonbot.core.digests import digest, short_digest
from canonbot.core.noise.refetch_policy import only_clocks_differ
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Case, Match
from canonbot.core.urls import Ignored, site_of
from canonbot.matching.measurer import MAX_WAITS, FetchSeries, Measurement, NoiseMeasurer
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import PageRepository, page_id
from canonbot.stores.claims import Claims
from canonbot.stores.state import State

_MAX_ROUNDS = 3
_FAMILIES = 2_000
_FAMILY_SIZE = 5_000


def scope_of(page: Page, cross_site: bool) -> str:
    """Pages are candidates for each other only within one scope."""
    return ("rendered " if page.rendered else "") + ("" if cross_site else page.site)


def identity_of(page: Page, scope: str) -> str:
    """Equal for pages whose content is the same in every respect."""
    content = page.content
    assert content is not None
    is_its_own = content.empty or page.tiny
    rest = content.scripts + content.title + content.props
    return digest(scope, content.digest, rest, page.key * is_its_own)


@dataclass
class _Candidate:
    page: Page
    group: str
    tie: Tie
    same_but_for_noise: bool = False

    @property
    def version(self) -> tuple[str, str]:
        return self.page.key, self.page.body

    def diff(
        self, page: Page, this: BlockList, other: BlockList, noise: Sequence[NoiseRule]
    ) -> PageDiff:
        return PageDiff(this, other, noise, self.tie, excuses_scripts(page, self.page, self.tie))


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


@dataclass
class _Family:
    """Pages that resemble one first page, indexed by their content with noise masked."""

    rules_known: int
    members: deque[str] = field(default_factory=lambda: deque(maxlen=_FAMILY_SIZE))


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
        self._ignored = ignored
        self._families: LRUCache[str, _Family] = LRUCache(_FAMILIES)
        pages.on_needed = self._read_and_match

    def _scope(self, page: Page) -> str:
        return scope_of(page, self._state.run.cross_site)

    def case(self, page: Page, chain: Chain, match: Match) -> Case:
        return Case(page, chain, match, self._ignored, self._scope(page))

    async def match(
        self,
        page: Page,
        targets: Sequence[tuple[Page, Match]],
        fetcher: Fetcher | None,
        is_target: bool = False,
    ) -> Match:
        """``targets`` are the steps of the page's chain. With no fetcher, noise is not measured."""
        scope, deferral = self._scope(page), self._pages.deferral
        if deferral is not None:
            keys = [scope + key for key in page.headings]
            keys += [_awaiting(page.target, page)] * _declares_another_site(page, targets)
            is_alone = page.unread and not (targets or is_target)
            own_id, wanted = page_id(page.key, page.rendered), _awaiting(page.key, page)
            met = await deferral.add(own_id, keys, wanted, is_alone, bool(targets))
            for other in filter(None, met):
                await self._pages.read_if_unread(other)
            if is_alone and not met:
                return Match(identity_of(page, scope), page)
        return await self._read_and_match(page, targets, fetcher)

    async def _read_and_match(
        self, page: Page, targets: Sequence[tuple[Page, Match]] = (), fetcher: Fetcher | None = None
    ) -> Match:
        scope = self._scope(page)
        identity = group = identity_of(page, scope)
        if page.unread:  # it keeps the group under which its items may have been delivered
            await self._pages.complete(page)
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
        candidates, root, entries = await self._find_candidates(page, search.targets)
        block_list = await self._pages.block_list(page) if candidates else None
        if block_list is None:
            await self._join_by_fingerprint(match, candidates)
        else:
            noise = await self._measurer.noise_of(page.site)
            await self._reindex(root, block_list, page, noise)
            closest = await self._diff(match, block_list, candidates, noise)
            keys = self._masked_keys(page, block_list, noise)
            hits = await self._state.index.get_many(keys)
            if match.merged is None and any(hits):
                twins = await self._candidates(page, [hit for hit in dict.fromkeys(hits) if hit])
                if hits[0] in twins:
                    twins[hits[0]].same_but_for_noise = True
                closest = await self._diff(match, block_list, list(twins.values()), noise, closest)
            if closest is not None and search.slow_clock is not None:
                match.group, match.merged, is_target = search.slow_clock
                match.near, match.refused = None, None if is_target else match.refused
            elif closest is not None:
                step = await self._next_step(search, *closest)
                if step is not None:
                    return step
                await self._mark_unverified(match, *closest)
            entries += [key for key, hit in zip(keys, hits, strict=True) if hit is None]
            if root:
                self._families[root].members.append(search.identity)
        await self._state.matches.put(search.identity, match)
        await self._state.index.put_many(dict.fromkeys(entries, search.identity))
        return match

    async def _find_candidates(
        self, page: Page, targets: Sequence[tuple[Page, Match]]
    ) -> tuple[list[_Candidate], str, list[str]]:
        """Also the identity of the likeliest from the index, and the page's own new index keys."""
        if page.content is None or not page.comparable:
            return [], "", []
        own_keys = () if page.tiny else dict.fromkeys(page.content.keys)
        keys = [short_digest(self._scope(page), key) for key in own_keys]
        *hits, declarer = await self._state.index.get_many([*keys, _awaiting(page.key, page)])
        entries = [key for key, hit in zip(keys, hits, strict=True) if hit is None]
        entries += [_awaiting(page.target, page)] * _declares_another_site(page, targets)
        if not (targets or declarer or any(hits)):
            return [], "", entries
        candidates = [_Candidate(p, m.group, Tie.DECLARES) for p, m in targets if p.comparable]
        likely = [hit for hit, _ in Counter(filter(None, (*hits, declarer))).most_common()]
        found = await self._candidates(page, likely)
        found = {key: c for key, c in found.items() if _resemble(page, c.page)}
        return [*candidates, *found.values()], next(iter(found), ""), entries

    async def _candidates(self, page: Page, identities: list[str]) -> dict[str, _Candidate]:
        matches = await self._state.matches.get_many(identities)
        found = {
            identity: _Candidate(m.page, m.group, tie_between(page, m.page, self._ignored))
            for identity, m in zip(identities, matches, strict=True)
            if m is not None
        }
        return {identity: c for identity, c in found.items() if may_match(page, c.page, c.tie)}

    async def _diff(
        self,
        match: Match,
        block_list: BlockList,
        candidates: list[_Candidate],
        noise: list[NoiseRule],
        closest: tuple[_Candidate, PageDiff] | None = None,
    ) -> tuple[_Candidate, PageDiff] | None:
        """Join the first candidate that is the same; failing that, return the closest so far."""
        seen = {closest[0].version} if closest else set()
        before = closest
        for candidate in candidates:
            if candidate.version in seen:
                continue
            other = await self._pages.block_list(candidate.page)
            if other is None:
                if await self._join_by_fingerprint(match, [candidate]):
                    match.near = None
                    return None
                if candidate.tie is Tie.DECLARES and match.refused is None:
                    unverified = _resemble(match.page, candidate.page) and candidate.page.has_blocks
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

    async def _next_step(
        self, search: _Search, candidate: _Candidate, diff: PageDiff
    ) -> Callable[[], Awaitable[object]] | None:
        """A measurement of the pair, or a wait for one. It runs while the site's claim is free."""
        if search.fetcher is None or not search.rounds_left or not search.waits_left:
            return None
        pages = self._measurer.in_order_of_use(diff, candidate.page, search.page)
        if search.page.site != candidate.page.site:  # noise is learned for the site that shows it
            pages = [search.page]
        plan = await self._measurer.plan(diff, pages)
        if isinstance(plan, Measurement):
            return partial(self._measure, search, plan, candidate, diff, pages)
        search.waits_left -= 1
        return plan.wait if plan else None

    async def _mark_unverified(self, match: Match, candidate: _Candidate, diff: PageDiff) -> None:
        refused = match.refused
        is_its_target = refused is not None and refused.url == candidate.page.url
        if refused and is_its_target and await self._measurer.may_be_noise(match.page.site, diff):
            is_near = match.near == refused
            match.refused = structs.replace(refused, unverified=True)
            match.near = match.refused if is_near else match.near

    async def _measure(
        self,
        search: _Search,
        measurement: Measurement,
        candidate: _Candidate,
        diff: PageDiff,
        pages: list[Page],
    ) -> None:
        page, this, other = search.page, diff.this.block_list, diff.other.block_list
        mine, theirs = FetchSeries(page, this), FetchSeries(candidate.page, other)

        def is_explained(noise: list[NoiseRule]) -> bool:
            left = candidate.diff(page, this, other, noise)
            if left.same or not only_clocks_differ(left):
                return left.same
            # A slow clock: fetched again, the two pages agree. That merges this pair only.
            if candidate.diff(page, mine.block_list, theirs.block_list, noise).same:
                evidence = left.excused_as_clocks(candidate.page.url)
                search.slow_clock = (candidate.group, evidence, candidate.tie is Tie.DECLARES)
            return search.slow_clock is not None

        assert search.fetcher is not None
        series = [mine if one is page else theirs for one in pages]
        has_helped = await self._measurer.run(measurement, series, search.fetcher, is_explained)
        search.rounds_left = search.rounds_left - 1 if has_helped else 0

    async def _join_by_fingerprint(self, match: Match, candidates: list[_Candidate]) -> bool:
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

    def _masked_keys(self, page: Page, block_list: BlockList, noise: list[NoiseRule]) -> list[str]:
        thin = page.content is not None and page.content.thin
        return [
            digest(self._scope(page), key) for key in Side(block_list, noise, thin).fingerprints()
        ]

    async def _reindex(
        self, root: str, block_list: BlockList, page: Page, noise: list[NoiseRule]
    ) -> None:
        """Apply rules that are new to a family to its earlier members, and join any now equal."""
        if not root:
            return
        family = self._families[root] = self._families.get(root) or _Family(len(noise))
        known, family.rules_known = family.rules_known, len(noise)
        if known == len(noise) or (
            self._masked_keys(page, block_list, noise[:known])
            == self._masked_keys(page, block_list, noise)
        ):
            return
        first: dict[str, tuple[str, Match]] = {}
        for identity in (root, *family.members):
            member = await self._state.matches.get(identity)
            read = await self._pages.block_list(member.page) if member else None
            if member is None or read is None:
                continue
            keys = self._masked_keys(member.page, read, noise)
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
        tie = tie_between(member.page, twin.page, self._ignored)
        if member.merged is None and old != twin.group and may_match(member.page, twin.page, tie):
            trial = Match(old, member.page)
            await self._diff(trial, block_list, [_Candidate(twin.page, twin.group, tie)], noise)
            if trial.merged is not None:
                await self._state.matches.put(identity, trial)
                await self._state.regrouped.put(old, twin.group)


def _awaiting(key: str, page: Page) -> str:
    """The index key by which a target on another site finds a page that declared it earlier."""
    return short_digest("declared", key, str(page.rendered))


def _resemble(page: Page, other: Page) -> bool:
    return (
        page.content is not None
        and other.content is not None
        and page.content.resembles(other.content)
    )


def _declares_another_site(page: Page, targets: Sequence[object]) -> bool:
    return bool(page.target) and not targets and site_of(page.target) != page.site
