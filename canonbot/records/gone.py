"""Finding the records that a finished run should have seen, and did not."""

from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from canonbot.core.urls import site_of, url_key
from canonbot.matching.ports import Count
from canonbot.matching.repository import PageRepository
from canonbot.records.ledger import GONE, fields_between
from canonbot.stores.records import Outcome, Record, Version
from canonbot.stores.state import State

FAILED = 0
BARRED = 1
"""A request that a middleware refused, as for robots.txt."""
REMOVED = (404, 410)

_MAX_UNASKED_SHARE = 0.5
_FEW = 3


@dataclass
class _Coverage:
    """How much of each site the run has seen."""

    failed: set[tuple[str, str]] = field(default_factory=set)
    """Sites with a callback that missed a page; and with ``""`` for any callback."""
    seen: Counter[str] = field(default_factory=Counter)
    known: Counter[str] = field(default_factory=Counter)
    unasked: Counter[str] = field(default_factory=Counter)


async def note_gone(state: State, pages: PageRepository, is_cut_short: bool, count: Count) -> None:
    """``is_cut_short``: a limit on depth kept the run from some pages."""
    coverage = await _coverage_of(state)
    async for key, record in _unseen(state, None):
        outcomes = await state.outcomes.get_many([version.source for version in record.versions])
        for version, outcome in zip(record.versions, outcomes, strict=True):
            page = None if outcome else await pages.find(url_key(version.url), rendered=False)
            if (page and page.skipped_by) or not _is_gone(version, outcome, coverage, is_cut_short):
                break
        else:
            record.change, record.fields = GONE, fields_between(record.versions[0], None, None)
            await state.sightings.put(key, record)
            count(f"changes/{GONE}")


def _is_gone(
    version: Version, outcome: Outcome | None, coverage: _Coverage, is_cut_short: bool
) -> bool:
    site = _site(version)
    if not coverage.seen[site]:  # a site that gives no record at all is down
        return False
    if outcome is not None and outcome.status in REMOVED:
        return True
    if is_cut_short:
        return False
    if outcome is None:
        # No page led there. If that holds for most records, the run never reached their list.
        most = max(_FEW, coverage.known[site] * _MAX_UNASKED_SHARE)
        return (site, "") not in coverage.failed and coverage.unasked[site] <= most
    is_a_notice = not outcome.items and outcome.title != version.title
    has_moved_out_of_sight = (site, version.callback) in coverage.failed
    return 200 <= outcome.status < 300 and not is_a_notice and not has_moved_out_of_sight


async def _coverage_of(state: State) -> _Coverage:
    coverage = _Coverage()
    async for outcomes in state.outcomes.batches():
        for _, outcome in outcomes:
            coverage.seen[outcome.site] += outcome.items
            if outcome.status not in (BARRED, *REMOVED) and not 200 <= outcome.status < 400:
                coverage.failed |= {(outcome.site, ""), (outcome.site, outcome.callback)}
    async for _, record in _unseen(state, coverage.known):
        if await state.outcomes.get(record.versions[0].source) is None:
            coverage.unasked[_site(record.versions[0])] += 1
    return coverage


async def _unseen(state: State, known: Counter[str] | None) -> AsyncIterator[tuple[str, Record]]:
    """On the way, count in ``known`` the records of each site that are not gone."""
    async for batch in state.records.batches():
        live = [(key, record) for key, record in batch if record.change != GONE]
        sightings = await state.sightings.get_many([key for key, _ in live])
        for (key, record), sighting in zip(live, sightings, strict=True):
            if known is not None:
                known[_site(record.versions[0])] += 1
            if sighting is None:
                yield key, record


def _site(version: Version) -> str:
    return site_of(url_key(version.url))
