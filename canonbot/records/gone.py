"""Finding the records that a finished run should have seen, and did not.

Last time, a trail of requests led from a start request to the record. The last request of that
trail which this run made too must show that the record has left. If it made none, nothing is said,
unless the spider itself lists the records' pages and has left this one out.
"""

from collections import Counter
from collections.abc import AsyncIterator
from enum import Enum, auto

from cachetools import LRUCache

from canonbot.core.urls import site_of, url_key
from canonbot.matching.ports import Count
from canonbot.records.coverage import Coverage, Survey, list_of
from canonbot.records.ledger import GONE, fields_between
from canonbot.records.outcomes import REMOVED, is_ok
from canonbot.stores.records import Outcome, Record, RecordChange, Version
from canonbot.stores.state import State

_MAX_UNLINKED_SHARE = 0.5
_FEW = 3
_TRAILS_CACHED = 1_000


class _Absence(Enum):
    IN_DOUBT = auto()
    REMOVED = auto()
    """Its page answers 404 or 410, or gives other records."""
    UNLINKED = auto()


async def note_gone(state: State, survey: Survey, count: Count) -> None:
    trails = _Trails(state, survey, await survey.of_whole_run())
    known: Counter[str] = Counter()
    unlinked: Counter[str] = Counter()
    async for _, record in _unseen(state, known):
        unlinked[_site(record.versions[0])] += await trails.absence(record) is _Absence.UNLINKED
    async for key, record in _unseen(state, Counter()):
        absence, site = await trails.absence(record), _site(record.versions[0])
        # A spider or a middleware that leaves out known pages would make all of them unlinked.
        is_credible = unlinked[site] <= max(_FEW, known[site] * _MAX_UNLINKED_SHARE)
        if absence is _Absence.REMOVED or (absence is _Absence.UNLINKED and is_credible):
            fields = fields_between(record.versions[0], None, None)
            record.changes = [RecordChange(GONE, record.url or record.versions[-1].url, fields)]
            record.is_gone = True
            await state.sightings.put(key, record)
            count(f"changes/{GONE}")


class _Trails:
    def __init__(self, state: State, survey: Survey, coverage: Coverage) -> None:
        self._state = state
        self._survey = survey
        self._coverage = coverage
        self._last_made: LRUCache[str, Outcome | None] = LRUCache(_TRAILS_CACHED)

    async def absence(self, record: Record) -> _Absence:
        """Every page that had the record must agree."""
        found = {await self._absence_of(version, bool(record.name)) for version in record.versions}
        return next(
            a for a in (_Absence.IN_DOUBT, _Absence.UNLINKED, _Absence.REMOVED) if a in found
        )

    async def _absence_of(self, version: Version, has_key: bool) -> _Absence:
        coverage, site = self._coverage, _site(version)
        last = await self._last_request_made(version.source)
        if not coverage.items[site]:  # a site that gives no record is down
            return _Absence.IN_DOUBT
        if last is None:
            is_whole = not coverage.is_cut_short and (site, "") not in coverage.failed
            is_sure = is_whole and await self._was_left_off_the_start(version.source)
            return _Absence.UNLINKED if is_sure else _Absence.IN_DOUBT
        is_own_page, is_removed = last.id == version.source, last.status in REMOVED
        if is_own_page and is_removed:
            return _Absence.REMOVED
        if coverage.is_cut_short or list_of(last.url) in coverage.broken_lists:
            return _Absence.IN_DOUBT
        # The record may have moved to a page whose request failed.
        if is_own_page:
            has_others = has_key and is_ok(last) and last.items > 0
            is_sure = has_others and (site, last.callback) not in coverage.failed
            return _Absence.REMOVED if is_sure else _Absence.IN_DOUBT
        is_clean = coverage.failed.isdisjoint({(site, ""), (site_of(last.url), "")})
        is_sure = is_clean and (is_removed or await self._survey.was_read(last))
        return _Absence.UNLINKED if is_sure else _Absence.IN_DOUBT

    async def _was_left_off_the_start(self, key: str) -> bool:
        """A list that is no longer asked for may be another night's share, so it does not count."""
        past = await self._state.past_outcomes.get(key)
        if past is None or past.parent or past.leads or past.items > 1:
            return False
        return not await self._survey.was_skipped(past.url)

    async def _last_request_made(self, key: str) -> Outcome | None:
        """None also if the trail passes a page that a URL rule skipped."""
        passed: set[str] = set()
        found = None
        while key not in passed:
            if key in self._last_made:
                found = self._last_made[key]
                break
            passed.add(key)
            found = await self._state.outcomes.get(key)
            past = None if found else await self._state.past_outcomes.get(key)
            if past is None or await self._survey.was_skipped(past.url):
                break
            key = past.parent
        self._last_made.update(dict.fromkeys(passed, found))
        return found


async def _unseen(state: State, known: Counter[str]) -> AsyncIterator[tuple[str, Record]]:
    """On the way, count in ``known`` the records of each site that are not gone."""
    async for batch in state.records.batches():
        live = [(key, record) for key, record in batch if not record.is_gone]
        sightings = await state.sightings.get_many([key for key, _ in live])
        for (key, record), sighting in zip(live, sightings, strict=True):
            known[_site(record.versions[0])] += 1
            if sighting is None:
                yield key, record


def _site(version: Version) -> str:
    return site_of(url_key(version.url))
