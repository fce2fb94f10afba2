"""Measuring noise by fetching a page again.

A rule for the site needs two URLs that change at the same place, and (clocks aside) one of them
must change there twice. Nothing is learned from a cached reply, from fetches far apart
in time, or from a reply that is no longer the page.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import cycle, islice

from cachetools import LRUCache
from msgspec import structs

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.changes import Change, NoiseEvidence, changes_between, is_same_page
from canonbot.core.noise.refetch_policy import Spot, plan_refetch, spots_in
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page, Reply
from canonbot.matching.budget import Budget
from canonbot.matching.ports import Count, Fetcher
from canonbot.matching.repository import PageRepository
from canonbot.stores.state import State

MAX_GAP = 600.0
"""Seconds between two fetches, beyond which a change may be a real one."""

_MAX_FETCHES = 8
# An advert that is drawn from a few often comes up again.
_QUIET_AFTER_A_CHANGE = 4
_RETRIES = frozenset(4**power for power in range(1, 16))


class FetchOutcome(Enum):
    UNUSABLE = auto()
    FIRST = auto()
    """There was no recent fetch to compare it with."""
    UNCHANGED = auto()
    CHANGED = auto()


@dataclass
class FetchSeries:
    """The fetches of one URL."""

    page: Page
    block_list: BlockList
    changing: set[str] = field(default_factory=set)
    """The ids of the rules that its changes have suggested."""
    repeated: list[NoiseRule] = field(default_factory=list)
    """The rules that it suggested twice."""


class NoiseMeasurer:
    def __init__(self, state: State, pages: PageRepository, budget: Budget, count: Count) -> None:
        self._state = state
        self._pages = pages
        self._budget = budget
        self._count = count
        self._refusals: LRUCache[tuple[str, str], int] = LRUCache(10_000)

    async def noise_of(self, site: str) -> list[NoiseRule]:
        return await self._state.noise.get(site) or []

    async def measure(
        self,
        diff: PageDiff,
        series: Sequence[FetchSeries],
        fetcher: Fetcher,
        is_explained: Callable[[list[NoiseRule]], bool],
    ) -> bool:
        """Fetch the pages in turn until the diff is explained, or nothing more changes.

        Return whether anything came of it.
        """
        site = series[0].page.site
        if not self._budget.allows(site, likely=True):
            return False
        spots, likely = plan_refetch(diff)
        likely &= not all(one.page.noindex for one in series)
        if not self._budget.allows(site, likely) or not await self._is_due(site, spots):
            return False
        stable = {spot.name for spot in spots}
        noise = await self.noise_of(site)
        known, owed, quiet, explained = len(noise), 0, 0, False
        patience = 2 if likely and all(spot.tries > 2 for spot in spots) else 1
        for one in islice(cycle(series), _MAX_FETCHES):
            if not self._budget.allows(site, likely=True):
                break
            self._budget.spend(site)
            had_changed, reply = bool(one.changing), await fetcher.again(one.page)
            outcome = await self.advance(one, reply, noise) if reply else FetchOutcome.UNUSABLE
            if outcome is FetchOutcome.CHANGED and not had_changed:
                # A rule takes three fetches, and a spent budget comes back one at a time.
                self._budget.refund(site, 1)
            else:
                owed += 1
            explained = outcome is not FetchOutcome.UNUSABLE and is_explained(noise)
            if explained or outcome is FetchOutcome.UNUSABLE:
                break
            if outcome is FetchOutcome.UNCHANGED:
                quiet += 1
                stable |= spots_in(one.block_list)
            if quiet >= (_QUIET_AFTER_A_CHANGE if any(s.changing for s in series) else patience):
                break
        if explained or len(noise) > known:
            self._budget.refund(site, owed)
            return True
        await self._note_stable(site, stable)
        return False

    async def _note_stable(self, site: str, names: set[str]) -> None:
        keys = [f"{site} {name}" for name in names]
        counts = await self._state.stable.get_many(keys)
        await self._state.stable.put_many(
            {k: (n or 0) + 1 for k, n in zip(keys, counts, strict=True)}
        )

    async def _is_due(self, site: str, spots: list[Spot]) -> bool:
        """Whether a fetch could merge the pair, or could at least find a counter or a clock."""
        if not spots:
            return False
        counts = await self._state.stable.get_many([f"{site} {spot.name}" for spot in spots])
        unproven = [spot for spot, n in zip(spots, counts, strict=True) if (n or 0) < spot.tries]
        if len(unproven) == len(spots) or any(spot.in_slot for spot in unproven):
            return True
        # Chance may have hidden the noise, so what keeps many pages apart is tried again, rarely.
        key = (site, spots[0].name)
        self._refusals[key] = self._refusals.get(key, 0) + 1
        return (
            all(spot.tries > 1 or spot.in_slot for spot in spots)
            and self._refusals[key] in _RETRIES
        )

    async def advance(
        self, series: FetchSeries, reply: Reply, noise: list[NoiseRule], can_fetch: bool = True
    ) -> FetchOutcome:
        """Take in a later fetch, and add to ``noise`` the rules that it confirms."""
        last, page = series.page, self._pages.reader.read(reply)
        if not page.encoding or page.limit or page.cached or page.target != last.target:
            return FetchOutcome.UNUSABLE
        old, new = series.block_list, self._pages.reader.block_list(page, reply.body)
        if not is_same_page(old, new):
            return FetchOutcome.UNUSABLE
        series.page, series.block_list = page, new
        if last.cached or abs(page.fetched_at - last.fetched_at) > MAX_GAP:
            return FetchOutcome.FIRST
        changes = changes_between(old, new, noise)
        if not changes:
            return FetchOutcome.UNCHANGED
        await self._witness(series, changes, noise, can_fetch)
        return FetchOutcome.CHANGED

    async def _witness(
        self, series: FetchSeries, changes: list[Change], noise: list[NoiseRule], can_fetch: bool
    ) -> None:
        site = series.page.site
        keys = [f"{site} {change.rule.id}" for change in changes]
        found = await self._state.witnesses.get_many(keys)
        witnesses = {key: seen or NoiseEvidence() for key, seen in zip(keys, found, strict=True)}
        confirmed = []
        for change, seen in zip(changes, witnesses.values(), strict=True):
            repeated = change.rule.id in series.changing
            if repeated:
                series.repeated.append(change.rule)
            seen.add(series.page.key, change, repeated)
            if seen.confirm(change.rule, can_fetch):
                confirmed.append(structs.replace(change.rule, most=seen.most))
        series.changing |= {change.rule.id for change in changes}
        await self._state.witnesses.put_many(witnesses)
        for rule in confirmed:
            # With every position masked, the rules for single positions would add nothing.
            whole = structs.replace(rule, position=None).id
            if rule not in noise and not (rule.position and whole in {r.id for r in confirmed}):
                noise.append(rule)
                self._count("noise/rules")
        if confirmed:
            await self._state.noise.put(site, noise)
