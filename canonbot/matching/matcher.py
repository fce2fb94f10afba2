"""Finding the page, if any, that a new page duplicates.

An exact fingerprint finds most. Otherwise a few candidates come from the page's chain and from an
index, and only then is anything read closely. One page of a site is matched at a time, so that two
copies which arrive together cannot miss each other.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from cachetools import LRUCache

from canonbot.core.chains import Chain
from canonbot.core.compare.pagediff import DIFFERENT, SAME, Comparison, PageDiff, Side, Tie
from canonbot.core.compare.ties import excuses_scripts, may_match, tie_between
from canonbot.core.content.blocks import BlockList
from canonbot.core.digests import digest, short_digest
from canonbot.core.noise.refetch_policy import only_clocks_differ
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Case, Match
from canonbot.core.urls import Ignored, site_of
from canonbot.matching.measurer import FetchSeries, NoiseMeasurer
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import PageRepository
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
    return digest(scope, content.digest, content.scripts, page.key if is_its_own else "")


@dataclass
class _Candidate:
    page: Page
    group: str
    tie: Tie
    same_but_for_noise: bool = False

    def diff(
        self, page: Page, this: BlockList, other: BlockList, noise: Sequence[NoiseRule]
    ) -> PageDiff:
        return PageDiff(this, other, noise, self.tie, excuses_scripts(page, self.page, self.tie))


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

    def _scope(self, page: Page) -> str:
        return scope_of(page, self._state.run.cross_site)

    def case(self, page: Page, chain: Chain, match: Match) -> Case:
        return Case(page, chain, match, self._ignored, self._scope(page))

    async def match(
        self, page: Page, targets: Sequence[tuple[Page, Match]], fetcher: Fetcher | None
    ) -> Match:
        """``targets`` are the steps of the page's chain. With no fetcher, noise is not measured."""
        scope = self._scope(page)
        identity = identity_of(page, scope)
        match = await self._state.matches.get(identity)
        if match is not None:
            return match
        claimed = await self._claims.take(f"site {scope}")
        try:
            match = await self._state.matches.get(identity)
            if match is None:
                match = Match(identity, page)
                entries = (
                    await self._search(match, scope, targets, fetcher) if page.comparable else {}
                )
                await self._state.matches.put(identity, match)
                await self._state.index.put_many(dict.fromkeys(entries, identity))
        finally:
            if claimed:
                await self._claims.release(f"site {scope}")
        return match

    async def _search(
        self,
        match: Match,
        scope: str,
        targets: Sequence[tuple[Page, Match]],
        fetcher: Fetcher | None,
    ) -> list[str]:
        """Fill in the match, and return the keys under which later pages should find it."""
        page = match.page
        assert page.content is not None
        keys = [short_digest(scope, key) for key in dict.fromkeys(page.content.keys)]
        keys = [] if page.tiny else keys
        *hits, declarer = await self._state.index.get_many([*keys, _awaiting(page.key, page)])
        entries = [key for key, hit in zip(keys, hits, strict=True) if hit is None]
        if page.target and not targets and site_of(page.target) != page.site:
            entries.append(_awaiting(page.target, page))
        if not (targets or declarer or any(hits)):
            return entries

        candidates = [_Candidate(p, m.group, Tie.DECLARES) for p, m in targets if p.comparable]
        likely = [hit for hit, _ in Counter(filter(None, (*hits, declarer))).most_common()]
        found = await self._candidates(page, likely)
        found = {key: c for key, c in found.items() if _resemble(page, c.page)}
        candidates += found.values()
        if candidates:
            entries += await self._compare(match, candidates, next(iter(found), ""), fetcher)
        return entries

    async def _candidates(self, page: Page, identities: list[str]) -> dict[str, _Candidate]:
        matches = await self._state.matches.get_many(identities)
        found = {
            identity: _Candidate(m.page, m.group, tie_between(page, m.page, self._ignored))
            for identity, m in zip(identities, matches, strict=True)
            if m is not None
        }
        return {identity: c for identity, c in found.items() if may_match(page, c.page, c.tie)}

    async def _compare(
        self, match: Match, candidates: list[_Candidate], root: str, fetcher: Fetcher | None
    ) -> list[str]:
        page, identity = match.page, match.group
        block_list = await self._pages.block_list(page)
        if block_list is None:
            _join_unread(match, candidates)
            return []
        for _ in range(_MAX_ROUNDS):
            noise = await self._measurer.noise_of(page.site)
            await self._reindex(root, block_list, page, noise)
            keys = self._masked_keys(page, block_list, noise)
            hits = await self._state.index.get_many(keys)
            twins = await self._candidates(page, [hit for hit in dict.fromkeys(hits) if hit])
            if hits[0] in twins:
                twins[hits[0]].same_but_for_noise = True
            closest = await self._diff(match, block_list, [*candidates, *twins.values()], noise)
            if closest is None or fetcher is None:
                break
            if not await self._measure(match, block_list, *closest, fetcher) or match.merged:
                break
        if root:
            self._families[root].members.append(identity)
        return [key for key, hit in zip(keys, hits, strict=True) if hit is None]

    async def _diff(
        self,
        match: Match,
        block_list: BlockList,
        candidates: list[_Candidate],
        noise: list[NoiseRule],
    ) -> tuple[_Candidate, PageDiff] | None:
        """Join the first candidate that is the same; failing that, return the closest."""
        page = match.page
        match.refused = match.near = None
        diffs: dict[tuple[str, str], tuple[_Candidate, PageDiff]] = {}
        for candidate in candidates:
            version = (candidate.page.key, candidate.page.body)
            if version in diffs:
                continue
            other = await self._pages.block_list(candidate.page)
            if other is None:
                if _join_unread(match, [candidate]):
                    return None
                continue
            diff = candidate.diff(page, block_list, other, noise)
            if diff.same:
                match.group, match.merged = candidate.group, diff.evidence(candidate.page.url)
                return None
            if candidate.tie is Tie.DECLARES and match.refused is None:
                match.refused = diff.evidence(candidate.page.url)
            diffs[version] = (candidate, diff)
        if not diffs:
            return None
        candidate, diff = min(diffs.values(), key=lambda found: len(found[1].pairs))
        if match.refused is not None and match.refused.url == candidate.page.url:
            near = match.refused
        else:
            near = diff.evidence(candidate.page.url)
        match.near = near if near.relation != DIFFERENT else None
        return candidate, diff

    async def _measure(
        self,
        match: Match,
        block_list: BlockList,
        candidate: _Candidate,
        diff: PageDiff,
        fetcher: Fetcher,
    ) -> bool:
        page, other = match.page, diff.other.block_list
        mine, theirs = FetchSeries(page, block_list), FetchSeries(candidate.page, other)

        def is_explained(noise: list[NoiseRule]) -> bool:
            left = candidate.diff(page, block_list, other, noise)
            if left.same or not only_clocks_differ(left):
                return left.same
            # A slow clock: fetched again, the two pages agree. That merges this pair only.
            if not candidate.diff(page, mine.block_list, theirs.block_list, noise).same:
                return False
            match.group, match.merged = candidate.group, left.excused_as_clocks(candidate.page.url)
            match.near = None
            if candidate.tie is Tie.DECLARES:
                match.refused = None
            return True

        series = sorted((theirs, mine), key=lambda one: one.page.fetched_at)
        if page.site != candidate.page.site:  # noise is learned for the site that shows it
            series = [mine]
        return await self._measurer.measure(diff, series, fetcher, is_explained)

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
        if old == identity != twin.group and may_match(member.page, twin.page, tie):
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


def _join_unread(match: Match, candidates: list[_Candidate]) -> bool:
    """Match on fingerprints alone: for bodies that are not HTML, or that the spool has let go."""
    page = match.page
    for candidate in candidates:
        mine, theirs = page.content, candidate.page.content
        assert mine is not None and theirs is not None
        scripts = mine.scripts == theirs.scripts or excuses_scripts(
            page, candidate.page, candidate.tie
        )
        if scripts and (mine.digest == theirs.digest or candidate.same_but_for_noise):
            match.group, match.merged = candidate.group, Comparison(candidate.page.url, SAME)
            return True
    return False
