"""Measuring noise by fetching a page again.

A rule for the site needs two URLs that change at the same place, and one that keeps changing there.
Nothing is learned from a cached reply, from fetches far apart in time, or from a reply that is no
longer the page. A rule that masks more than a number, a time or a token holds only in a run that
has seen that noise; once a run has proved it, one change is enough for a later run.
"""

from asyncio import Event
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from cachetools import LRUCache
from msgspec import structs

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.changes import changes_between, is_same_page
from canonbot.core.noise.evidence import Change, NoiseEvidence, ValuesSeen
from canonbot.core.noise.refetch_policy import Spot, only_clocks_differ, plan_refetch
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.noise.slots import advanced_by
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
_MAX_EXAMINED = 40
_FAILURES_IN_A_ROW = 6
_LONGEST_PAUSE = 16
_RESERVED = 2  # fetches of the budget, for each measurement under way
_CREDIT_FOR_CLOCKS = 2  # or a page whose clock alone has moved would be delivered as changed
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


@dataclass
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
    spots: list[Spot]
    likely: bool
    credit: int
    """How many fetches it may make beyond the budget."""
    done: Event = field(default_factory=Event)
    owed: int = 1
    """The fetches that the budget gets back if it succeeds."""
    has_helped: bool = False
    """It has explained the difference, or taught a rule."""
    has_seen_a_change: bool = False
    quiet: int = 0
    """How many fetches in a row have shown nothing new."""
    unusable: set[str] = field(default_factory=set)
    """The keys of the pages that a fetch did not bring."""

    @property
    def patience(self) -> int:
        """How many quiet fetches end it."""
        if self.has_seen_a_change:
            return _QUIET_AFTER_A_CHANGE
        return 2 if self.likely and all(spot.tries > 2 for spot in self.spots) else 1


async def noise_of(state: State, site: str) -> list[NoiseRule]:
    """The rules that hold in this run. The list only grows, at its end."""
    in_force = await state.noise_in_force.get(site)
    return in_force or [rule for rule in await state.noise.get(site) or () if rule.is_narrow]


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
        self._failures: LRUCache[str, int] = LRUCache(10_000)
        self._running: list[Measurement] = []
        self._fetched_again: LRUCache[str, int] = LRUCache(10_000)
        self._unanswered: LRUCache[tuple[str, str], int] = LRUCache(10_000)
        """How often a spot has come up since the fetches for it last failed to bring the page."""

    def in_order_of_use(self, diff: PageDiff, *pages: Page) -> list[Page]:
        """A URL that was not fetched again can teach more. A clock has moved most on the older."""
        by_age = sorted(pages, key=lambda page: page.fetched_at)
        if only_clocks_differ(diff):
            return by_age
        return sorted(by_age, key=lambda page: self._fetched_again.get(page.key, 0))

    async def may_be_noise(self, site: str, diff: PageDiff, can_fetch: bool) -> bool:
        """Whether every difference looks like noise, and no fetch has shown one to be steady."""
        spots, likely = plan_refetch(diff)
        if spots and not can_fetch:  # any text may be an advert, and no fetch can tell
            likely = True
        if not likely or any(diff.is_money(i, j) for i, j in diff.pairs[:_MAX_EXAMINED]):
            return False
        return not any(await self._state.stable.get_many([f"{site} {s.name}" for s in spots]))

    async def noise_of(self, site: str) -> list[NoiseRule]:
        return await noise_of(self._state, site)

    async def plan(self, diff: PageDiff, pages: Sequence[Page]) -> Measurement | Event | None:
        """A measurement, which the caller must ``run``; or an event after which to ask again."""
        site = pages[0].site
        is_own_past = diff.this.block_list.url == diff.other.block_list.url
        credit = _CREDIT_FOR_CLOCKS if is_own_past and only_clocks_differ(diff) else 0
        # Where measurements tend to succeed, the budget comes back, so it is worth waiting for.
        is_hopeful = self._failures.get(site, 0) < _FAILURES_IN_A_ROW
        if not self._running_on(site) and not self._budget.allows(site, True, -credit):
            return None
        spots, likely = plan_refetch(diff, await self._state.noise.get(site) or [])
        likely &= not all(page.noindex for page in pages)
        expected = self._owed(site) if is_hopeful else 0
        # A page that only waits uses up no turn, so ``_is_due`` is not asked for it.
        is_wanted = (
            not self._measuring(site, spots)
            and self._budget.allows(site, likely, -expected - credit)
            and await self._is_due(site, spots)
        )
        under_way = self._measuring(site, spots)  # one may have begun during that wait
        if under_way or not is_wanted:
            return under_way
        running = self._running_on(site)
        reserved = _RESERVED * len(running) if is_hopeful else 0
        if not self._budget.allows(site, likely, reserved - credit):
            return running[0].done if running else None
        self._running.append(Measurement(site, spots, likely, credit))
        self._budget.spend(site)  # at once, so that the next plan counts it
        return self._running[-1]

    def _running_on(self, site: str) -> list[Measurement]:
        return [measurement for measurement in self._running if measurement.site == site]

    def _measuring(self, site: str, spots: list[Spot]) -> Event | None:
        """The end of a measurement that is under way at one of these spots."""
        alike = (m for m in self._running_on(site) if not set(spots).isdisjoint(m.spots))
        return next((measurement.done for measurement in alike), None)

    def _owed(self, site: str) -> int:
        return sum(other.owed for other in self._running_on(site))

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
        try:
            await self._fetch_in_turn(measurement, series, fetcher, is_explained)
            await self._settle(measurement)
            has_helped = measurement.has_helped
            failures = 0 if has_helped else self._failures.get(measurement.site, 0) + 1
            self._failures[measurement.site] = failures
            return has_helped
        finally:
            self._running.remove(measurement)
            measurement.done.set()

    async def _fetch_in_turn(
        self,
        measurement: Measurement,
        series: Sequence[FetchSeries],
        fetcher: Fetcher,
        is_explained: Callable[[list[NoiseRule]], bool],
    ) -> None:
        for turn in range(_MAX_FETCHES):
            one = _next_to_fetch(
                [s for s in series if s.page.key not in measurement.unusable], turn
            )
            if one is None or (turn and not self._pay_for_another(measurement)):
                return
            self._fetched_again[one.page.key] = self._fetched_again.get(one.page.key, 0) + 1
            had_changed, reply = bool(one.changing), await fetcher.again(one.page)
            noise = await self.noise_of(measurement.site)
            known = len(noise)
            outcome = await self.advance(one, reply, noise) if reply else FetchOutcome.UNUSABLE
            measurement.has_helped |= len(noise) > known
            if outcome is FetchOutcome.UNUSABLE:
                measurement.unusable.add(one.page.key)
                continue
            self._note_outcome(measurement, outcome, had_changed)
            if is_explained(noise):
                measurement.has_helped = True
                return
            if measurement.quiet >= measurement.patience:
                return

    def _pay_for_another(self, measurement: Measurement) -> bool:
        """Once a page has changed, what other measurements have spent does not cut this one off."""
        site = measurement.site
        others = self._owed(site) - measurement.owed if measurement.has_seen_a_change else 0
        if not self._budget.allows(site, True, -others - measurement.credit):
            return False
        self._budget.spend(site)
        measurement.owed += 1
        return True

    def _note_outcome(
        self, measurement: Measurement, outcome: FetchOutcome, had_changed: bool
    ) -> None:
        if outcome is not FetchOutcome.CHANGED:
            measurement.quiet += outcome is not FetchOutcome.FIRST
            return
        measurement.quiet, measurement.has_seen_a_change = 0, True
        if not had_changed:  # a rule takes several fetches, and a spent budget comes back slowly
            self._budget.refund(measurement.site, 1)
            measurement.owed -= 1

    async def _settle(self, measurement: Measurement) -> None:
        """Only fetches that showed the spots to be steady are charged."""
        site, key = measurement.site, (measurement.site, measurement.spots[0].name)
        has_failed = bool(measurement.unusable) and not (
            measurement.quiet or measurement.has_helped
        )
        if has_failed:  # that settles nothing, so it is tried again
            self._unanswered.setdefault(key, 0)
        else:
            self._unanswered.pop(key, None)
        if measurement.has_helped or has_failed:
            self._budget.refund(site, measurement.owed)
        else:
            await self.note_stable(site, {spot.name for spot in measurement.spots})

    async def note_stable(self, site: str, names: set[str]) -> None:
        keys = [f"{site} {name}" for name in names]
        counts = await self._state.stable.get_many(keys)
        await self._state.stable.put_many(
            {k: (n or 0) + 1 for k, n in zip(keys, counts, strict=True)}
        )

    async def _is_due(self, site: str, spots: list[Spot]) -> bool:
        """Whether a fetch could merge the pair, or could at least find a counter or a clock."""
        if not spots:
            return False
        key = (site, spots[0].name)
        if key in self._unanswered:  # a server that refuses is asked less and less often
            self._unanswered[key] += 1
            turn = self._unanswered[key]
            is_a_power_of_two = turn.bit_count() == 1
            if not is_a_power_of_two and turn % _LONGEST_PAUSE:
                return False
        counts = await self._state.stable.get_many([f"{site} {spot.name}" for spot in spots])
        unproven = [spot for spot, n in zip(spots, counts, strict=True) if (n or 0) < spot.tries]
        if len(unproven) == len(spots) or any(spot.in_slot for spot in unproven):
            return True
        # Chance may have hidden the noise, so what keeps many pages apart is tried again, rarely.
        self._refusals[key] = self._refusals.get(key, 0) + 1
        return (
            all(spot.tries > 1 or spot.in_slot for spot in spots)
            and self._refusals[key] in _RETRIES
        )

    async def advance(
        self, series: FetchSeries, reply: Reply, noise: list[NoiseRule], can_fetch: bool = True
    ) -> FetchOutcome:
        """Take in a later fetch, and add to ``noise`` the rules that it confirms."""
        last, (page, body) = series.page, self._pages.reader.reading(reply)
        if (
            not page.has_blocks
            or page.cached
            or (page.target, page.json) != (last.target, last.json)
        ):
            return FetchOutcome.UNUSABLE
        old = series.block_list
        new = BlockList.of_html(body) if body else self._pages.reader.block_list(page, reply.body)
        if not is_same_page(old, new):
            return FetchOutcome.UNUSABLE
        series.page, series.block_list = page, new
        if last.cached or abs(page.fetched_at - last.fetched_at) > MAX_GAP:
            return FetchOutcome.FIRST
        changes = changes_between(old, new, noise)
        if not changes:
            return FetchOutcome.UNCHANGED
        is_new = [series.changing.setdefault(c.rule.id, ValuesSeen()).add(c) for c in changes]
        elapsed = page.fetched_at - last.fetched_at
        async with self._claims.holding(f"noise {page.site}"):
            noise[:] = await self.noise_of(page.site)  # another measurement may have added to it
            stored = await self._state.noise.get(page.site) or []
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
            keeps_time = rule.is_clock and advanced_by(change.old[0], change.new[0], elapsed)
            seen.add(series.page.key, change, repeated or keeps_time)
            if repeated and not seen.has_few_rows:
                series.repeated.append(rule)
            if seen.confirms(change, can_fetch) or (rule.id in proven and not seen.refuted):
                most = max(seen.most, proven.get(rule.id, 0))
                confirmed.append(structs.replace(rule, most=most, is_proven=not rule.is_narrow))
        await self._state.noise_evidence.put_many(witnesses)
        return confirmed

    async def adopt(self, site: str, confirmed: list[NoiseRule], noise: list[NoiseRule]) -> None:
        for rule in confirmed:
            # With every position masked, the rules for single positions would add nothing.
            whole = structs.replace(rule, position=None).id
            if rule not in noise and not (rule.position and whole in {r.id for r in confirmed}):
                noise.append(rule)
                self._count("noise/rules")
        if confirmed:
            stored = await self._state.noise.get(site) or []
            await self._state.noise_in_force.put(site, noise)
            await self._state.noise.put(site, list(dict.fromkeys([*stored, *noise])))


def _next_to_fetch(series: list[FetchSeries], turn: int) -> FetchSeries | None:
    """Each in turn. But once both have changed at the same places, only the first need go on."""
    if not series:
        return None
    first, one = series[0], series[turn % len(series)]
    return first if first.changing and first.changing.keys() <= one.changing.keys() else one
