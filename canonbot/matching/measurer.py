"""Measuring noise by fetching a page again.

A rule for the site needs two URLs that change at the same place, and one that keeps changing there.
Nothing is learned from a cached reply, from fetches far apart in time, or from a reply that is no
longer the page. A rule that masks more than a number, a time or a token holds only in a run that
has seen that noise; once a run has proved it, one change is enough for a later run.
"""

from asyncio import Event
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from cachetools import LRUCache
from msgspec import structs

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.changes import changes_between, is_same_page, places_that_differ
from canonbot.core.noise.evidence import Change, NoiseEvidence, ValuesSeen
from canonbot.core.noise.refetch_policy import Spot, only_clocks_differ, plan_refetch, was_noisy
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.noise.slots import TIME, advanced_by
from canonbot.core.pages import Page, Reply
from canonbot.matching.budget import Budget
from canonbot.matching.ports import Count, Fetcher
from canonbot.matching.repository import PageRepository
from canonbot.stores.claims import Claims
from canonbot.stores.state import State

MAX_GAP = 600.0
"""Seconds between two fetches, beyond which a change may be a real one."""

MAX_WAITS = 20
"""How often one page may wait for the measurements of others."""

_MAX_FETCHES = 10
_RESERVED = 2  # fetches of the budget, for each measurement under way
# An advert that is drawn from a few often comes up again.
_QUIET_AFTER_A_CHANGE = 4
_RETRIES = frozenset(4**power for power in range(1, 16))


class FetchOutcome(Enum):
    UNUSABLE = auto()
    FIRST = auto()
    """There was no recent fetch to compare it with."""
    UNCHANGED = auto()
    CHANGED = auto()
    RETURNED = auto()
    """It changed, but only to values that it has had before."""


@dataclass(eq=False)
class FetchSeries:
    """The fetches of one URL."""

    page: Page
    block_list: BlockList
    changing: dict[str, ValuesSeen] = field(default_factory=dict)
    """By the ids of the rules that its changes have suggested."""
    repeated: list[NoiseRule] = field(default_factory=list)
    """The rules at whose places it keeps changing."""


@dataclass(eq=False)
class Measurement:
    """The second fetches for one pair of pages. Others that differ there wait for its end."""

    site: str
    spots: dict[str, Spot]
    done: Event = field(default_factory=Event)
    fetches: int = 0
    has_helped: bool = False
    """It has explained the difference, or taught a rule."""
    has_answers: bool = False
    """A fetch has brought the page."""


async def noise_of(state: State, site: str) -> list[NoiseRule]:
    """The rules that hold in this run. The list only grows, at its end."""
    in_force = await state.noise_in_force.get(site)
    return in_force or [rule for rule in await state.noise.get_or(site, []) if rule.is_narrow]


class NoiseMeasurer:
    def __init__(
        self, state: State, pages: PageRepository, budget: Budget, claims: Claims, count: Count
    ) -> None:
        self._state = state
        self._pages = pages
        self._budget = budget
        self._claims = claims
        self._count = count
        self._refusals: LRUCache[tuple[str, str], int] = LRUCache(10_000)
        self._running: list[Measurement] = []
        self._fetched_again: LRUCache[str, int] = LRUCache(10_000)
        self._came_or_went: LRUCache[Hashable, bool] = LRUCache(10_000)
        """The places at which one fetch of a URL had a value that the next had not."""

    def in_order_of_use(self, diff: PageDiff, *pages: Page) -> list[Page]:
        """A URL that was not fetched again can teach more. A clock has moved most on the older."""
        by_age = sorted(pages, key=lambda page: page.fetched_at)
        if only_clocks_differ(diff):
            return by_age
        return sorted(by_age, key=lambda page: self._fetched_again.get(page.key, 0))

    async def may_be_noise(self, site: str, diff: PageDiff, can_fetch: bool) -> bool:
        """Whether every difference looks like noise, and no fetch has shown one to be steady."""
        if self.has_seen_change(site, diff):
            return True
        spots, likely = plan_refetch(diff)
        if not can_fetch:  # any text may be an advert, and no fetch can tell
            likely = bool(spots)
        return likely and not diff.has_money and not any(await self._times_stable(site, spots))

    def has_seen_change(self, site: str, diff: PageDiff) -> bool:
        """Whether two fetches of one URL have differed at each place where these pages do."""
        mine = [block for block, _ in diff.blocks() if block]
        theirs = [block for _, block in diff.blocks() if block]
        # Values that only changed their order differ at no place, and were not seen to do that.
        places = places_that_differ(mine, theirs)
        template = diff.this.block_list.template
        seen = [(site, template, place) in self._came_or_went for place in places]
        return bool(seen) and all(seen)

    async def noise_of(self, site: str) -> list[NoiseRule]:
        return await noise_of(self._state, site)

    async def _stored_noise(self, site: str) -> list[NoiseRule]:
        """The rules of this run and of earlier ones."""
        return await self._state.noise.get_or(site, [])

    async def plan(self, diff: PageDiff, pages: Sequence[Page]) -> Measurement | Event | None:
        """A measurement, which the caller must ``run``; or an event after which to ask again."""
        site = pages[0].site
        is_known = was_noisy(diff, await self._stored_noise(site))
        spots, likely = plan_refetch(diff, is_known)
        is_due = await self._is_due(site, spots)
        running = [other for other in self._running if other.site == site]
        for other in running:
            if spots.keys() & other.spots:
                return other.done
        if not is_due:
            return None
        # A clock or known noise must not go unmeasured because other pages have spent the budget.
        is_free = is_known or only_clocks_differ(diff)
        likely &= not all(page.noindex for page in pages)
        if not is_free and not self._budget.allows(site, likely, _RESERVED * len(running)):
            return running[0].done if running and self._budget.may_come_back(site) else None
        self._running.append(Measurement(site, spots))
        return self._running[-1]

    async def _is_due(self, site: str, spots: dict[str, Spot]) -> bool:
        """Whether a fetch could merge the pair, or could at least find a counter or a clock."""
        if not spots:
            return False
        counts = zip(spots.values(), await self._times_stable(site, spots), strict=True)
        unproven = [spot for spot, count in counts if count < spot.tries]
        if len(unproven) == len(spots) or any(spot.in_slot for spot in unproven):
            return True
        # Chance may have hidden the noise, so what keeps many pages apart is tried again, rarely.
        key = (site, min(spots))
        self._refusals[key] = self._refusals.get(key, 0) + 1
        may_rotate = all(spot.tries > 1 or spot.in_slot for spot in spots.values())
        return may_rotate and self._refusals[key] in _RETRIES

    async def _times_stable(self, site: str, names: Collection[str]) -> list[int]:
        counts = await self._state.stable.get_many([f"{site} {name}" for name in names])
        return [count or 0 for count in counts]

    async def note_stable(self, site: str, names: Collection[str]) -> None:
        counts = zip(names, await self._times_stable(site, names), strict=True)
        await self._state.stable.put_many({f"{site} {name}": count + 1 for name, count in counts})

    async def run(
        self,
        measurement: Measurement,
        series: Sequence[FetchSeries],
        fetcher: Fetcher,
        is_explained: Callable[[list[NoiseRule]], bool],
    ) -> bool:
        """Fetch the pages in turn until their difference is explained, or nothing more changes.

        Return whether anything came of it.
        """
        site, spots = measurement.site, measurement.spots
        try:
            await self._fetch_in_turn(measurement, list(series), fetcher, is_explained)
            if measurement.has_helped:
                return True
            self._budget.charge(site, measurement.fetches)
            if measurement.has_answers:
                await self.note_stable(site, spots)
            return False
        finally:
            self._running.remove(measurement)
            measurement.done.set()

    async def _fetch_in_turn(
        self,
        measurement: Measurement,
        series: list[FetchSeries],
        fetcher: Fetcher,
        is_explained: Callable[[list[NoiseRule]], bool],
    ) -> None:
        site = measurement.site
        # How many more fetches may show nothing new.
        patience = 2 if all(spot.tries > 2 for spot in measurement.spots.values()) else 1
        while series and patience and measurement.fetches < _MAX_FETCHES:
            if not self._budget.spend_on_second_fetch(site):
                return
            one = _next_to_fetch(series, measurement.fetches)
            measurement.fetches += 1
            self._fetched_again[one.page.key] = self._fetched_again.get(one.page.key, 0) + 1
            reply, noise = await fetcher.again(one.page), await self.noise_of(site)
            known = len(noise)
            outcome = await self.advance(one, reply, noise) if reply else FetchOutcome.UNUSABLE
            if outcome is FetchOutcome.UNUSABLE:
                series.remove(one)
                continue
            measurement.has_answers = True
            measurement.has_helped |= len(noise) > known
            if is_explained(noise):
                measurement.has_helped = True
                return
            if outcome is FetchOutcome.CHANGED:
                patience = _QUIET_AFTER_A_CHANGE
            elif outcome is not FetchOutcome.FIRST:
                patience -= 1

    async def advance(
        self, series: FetchSeries, reply: Reply, noise: list[NoiseRule], can_fetch: bool = True
    ) -> FetchOutcome:
        """Take in a later fetch, and add to ``noise`` the rules that it confirms."""
        last, (page, body) = series.page, self._pages.reader.reading(reply)
        is_alike = (page.has_blocks, page.target, page.json) == (True, last.target, last.json)
        if page.cached or not is_alike:
            return FetchOutcome.UNUSABLE
        old = series.block_list
        new = BlockList.of_html(body) if body else self._pages.reader.block_list(page, reply.body)
        if not is_same_page(old, new):
            return FetchOutcome.UNUSABLE
        series.page, series.block_list = page, new
        if last.cached or abs(page.fetched_at - last.fetched_at) > MAX_GAP:
            return FetchOutcome.FIRST
        for place in places_that_differ(old.blocks, new.blocks):
            self._came_or_went[page.site, new.template, place] = True
        changes = changes_between(old, new, noise)
        if not changes:
            return FetchOutcome.UNCHANGED
        is_new = [series.changing.setdefault(c.rule.id, ValuesSeen()).add(c) for c in changes]
        elapsed = page.fetched_at - last.fetched_at
        async with self._claims.holding(f"noise {page.site}"):
            noise[:] = await self.noise_of(page.site)  # another measurement may have added to it
            stored = await self._stored_noise(page.site)
            confirmed = await self._witness(series, changes, stored, elapsed, can_fetch)
            await self.adopt(page.site, confirmed, noise)
        return FetchOutcome.CHANGED if any(is_new) else FetchOutcome.RETURNED

    async def _witness(
        self,
        series: FetchSeries,
        changes: list[Change],
        stored: list[NoiseRule],
        elapsed: float,
        can_fetch: bool,
    ) -> list[NoiseRule]:
        """Add the changes to the run's evidence, and return the rules that it now confirms."""
        keys = [f"{series.page.site} {change.rule.id}" for change in changes]
        found = await self._state.noise_evidence.get_many(keys)
        witnesses = {key: seen or NoiseEvidence() for key, seen in zip(keys, found, strict=True)}
        proven = {rule.id: rule.most for rule in stored if rule.is_proven}
        confirmed = []
        for change, seen in zip(changes, witnesses.values(), strict=True):
            rule = change.rule
            repeated = series.changing[rule.id].keeps_changing
            keeps_time = rule.form == TIME and advanced_by(change.old[0], change.new[0], elapsed)
            seen.add(series.page.key, change, repeated or keeps_time)
            if repeated:
                series.repeated.append(rule)
            if seen.confirms(change, can_fetch) or (rule.id in proven and not seen.refuted):
                most = max(seen.most, proven.get(rule.id, 0))
                confirmed.append(structs.replace(rule, most=most, is_proven=not rule.is_narrow))
        await self._state.noise_evidence.put_many(witnesses)
        return confirmed

    async def adopt(self, site: str, confirmed: list[NoiseRule], noise: list[NoiseRule]) -> None:
        # With every position masked, the rules for single positions would add nothing.
        for_all = {rule.id for rule in confirmed if not rule.position}
        for rule in confirmed:
            if any(old.id == rule.id and old.template != rule.template for old in noise):
                rule = structs.replace(rule, template="")
            is_covered = rule.position and structs.replace(rule, position=None).id in for_all
            if rule not in noise and not is_covered:
                noise.append(rule)
                self._count("noise/rules")
        stored = await self._stored_noise(site)
        await self._state.noise_in_force.put(site, noise)
        await self._state.noise.put(site, list(dict.fromkeys([*stored, *noise])))


def _next_to_fetch(series: list[FetchSeries], turn: int) -> FetchSeries:
    """Each in turn. But once both have changed at the same places, only the first need go on."""
    first, one = series[0], series[turn % len(series)]
    return first if first.changing and first.changing.keys() <= one.changing.keys() else one
