"""What earlier runs delivered, for ``CANONBOT_ONLY_NEW``.

A page is compared with the last version that the user has, so a price that returns to an older
value is a change. That version is the one last seen at its own URL, or at any alias of its verified
canonical if that came in a later run. A URL with neither is compared with what other URLs held.
"""

import time
from typing import NamedTuple

from msgspec import structs

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import (
    Tie,
    agree_in_scripts_and_title,
    excuses_scripts,
    may_match,
    tie_between,
)
from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemDigests
from canonbot.core.noise.refetch_policy import only_clocks_differ
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import INCOMPLETE, Page
from canonbot.core.strategies import Case
from canonbot.core.urls import Ignored
from canonbot.matching.cases import Judgement
from canonbot.matching.measurer import MAX_WAITS, FetchSeries, Measurement, NoiseMeasurer
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import PageRepository, page_id
from canonbot.stores.records import Delivered
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry


class Recalled(NamedTuple):
    deliveries: list[Delivered]
    """Those whose page this one repeats."""
    is_known: bool
    """The page has a past of its own, so what other aliases held says nothing about it."""


class History:
    def __init__(
        self,
        state: State,
        pages: PageRepository,
        measurer: NoiseMeasurer,
        workers: WorkerRegistry,
        only_new: bool,
    ) -> None:
        self._state = state
        self._pages = pages
        self._measurer = measurer
        self._workers = workers
        self._only_new = only_new

    async def note(
        self,
        judgement: Judgement,
        callback_key: str,
        fields: list[str],
        items: list[ItemDigests] | None,
        workers: list[str],
    ) -> None:
        state, page, canonical = self._state, judgement.case.page, judgement.canonical
        entry = Delivered(page, state.run.signature, fields, workers, items, state.id, time.time())
        entry.canonical = canonical.key
        key = _key(page, callback_key)
        entries = {key: entry}
        if canonical.key != page.key:
            entries[_alias_key(canonical, callback_key)] = structs.replace(entry, target=canonical)
        await state.delivered.put_many(entries)
        content_keys = _content_keys(judgement.case, callback_key)
        await state.delivered_as.put_many(dict.fromkeys(content_keys, key))

    async def of_this_run(self, page: Page, callback_key: str) -> Delivered | None:
        entry = await self._state.delivered.get(_key(page, callback_key))
        return entry if entry is not None and entry.run == self._state.id else None

    async def has_past(self, page: Page, callback_keys: list[str]) -> bool:
        entries = await self._state.delivered.get_many([_key(page, key) for key in callback_keys])
        return any(entry is not None and entry.run != self._state.id for entry in entries)

    async def recall(
        self, judgement: Judgement, callback_keys: list[str], fetcher: Fetcher | None
    ) -> Recalled:
        """``callback_keys`` has the id of the page's key, and then any id of it in format 1."""
        if not self._only_new:
            return Recalled([], is_known=False)
        callback_key, *old_keys = callback_keys
        case, canonical = judgement.case, judgement.canonical
        keys = [
            _key(case.page, callback_key),
            _key(canonical, callback_key),
            _alias_key(canonical, callback_key),
        ]
        own, *others = await self._state.delivered.get_many(keys)
        latest = max(filter(None, others), key=lambda entry: entry.noted_at, default=None)
        if latest is None or not latest.run or (own and own.noted_at >= latest.noted_at):
            latest = None
        elif latest.run not in (self._state.id, own and own.run):
            is_same = await self._is_unchanged(
                canonical, latest.target or latest.page, case.ignored, fetcher
            )
            return Recalled([latest] if is_same and await self._counts(latest) else [], True)

        if own is None and old_keys:
            own = next(iter(await self._of_format_1([_key(case.page, old_keys[0])])), None)
        if own is None:
            return Recalled(await self._at_other_urls(case, callback_keys, fetcher), is_known=False)
        if await self._is_unchanged(case.page, own.page, case.ignored, fetcher):
            return Recalled([own] if await self._counts(own) else [], is_known=True)
        # An alias that a run left out is behind its canonical, which the user may have by now.
        is_behind = latest is not None and own.canonical == canonical.key != case.page.key
        return Recalled([], is_known=not (is_behind and latest and latest.run == self._state.id))

    async def _of_format_1(self, keys: list[str]) -> list[Delivered]:
        found = await self._state.delivered.get_many(keys)
        return [entry for entry in found if entry is not None and not entry.run]

    async def _at_other_urls(
        self, case: Case, callback_keys: list[str], fetcher: Fetcher | None
    ) -> list[Delivered]:
        entries: list[Delivered] = []
        for callback_key in callback_keys:
            keys = [_key(step, callback_key) for step in case.chain.steps]
            by_content = await self._state.delivered_as.get_many(_content_keys(case, callback_key))
            keys = list(dict.fromkeys([*keys, *filter(None, by_content)]))
            if callback_key == callback_keys[0]:
                entries += filter(None, await self._state.delivered.get_many(keys))
            else:
                entries += await self._of_format_1(keys)
        return [
            entry
            for entry in entries
            if await self._counts(entry)
            if await self._is_unchanged(case.page, entry.page, case.ignored, fetcher)
        ]

    async def _counts(self, entry: Delivered) -> bool:
        vouched = [await self._workers.deliveries_count(worker) for worker in entry.workers]
        return entry.signature == self._state.run.signature and all(vouched)

    async def _is_unchanged(
        self, page: Page, old: Page, ignored: Ignored, fetcher: Fetcher | None = None
    ) -> bool:
        same_url = page.key == old.key
        if page.content is None or old.content is None:
            return False
        tie = Tie.ADDRESS if same_url else tie_between(page, old, ignored)
        if not same_url and not (page.comparable and may_match(page, old, tie)):
            return False
        if (same_url and page.body == old.body) or (
            agree_in_scripts_and_title(page, old, tie)
            and await self._pages.has_fingerprint_of(page, old)
        ):
            return page.limit != INCOMPLETE
        excused = excuses_scripts(page, old, tie)
        now, then = await self._pages.block_list(page), await self._pages.block_list(old)
        if now is None or then is None:
            return False
        series = FetchSeries(page, now)
        elapsed = page.fetched_at - old.fetched_at

        def diff(noise: list[NoiseRule]) -> PageDiff:
            # For a URL against its own past, what it alone keeps changing is noise enough.
            own = series.repeated if same_url else []
            return PageDiff(now, then, [*noise, *own], tie, excused)

        def is_explained(noise: list[NoiseRule]) -> bool:
            left = diff(noise)
            return left.same or (same_url and only_clocks_differ(left, elapsed))

        for _ in range(MAX_WAITS):
            noise = await self._measurer.noise_of(page.site)
            explained = is_explained(noise)
            if explained:
                return True
            if fetcher is None:
                break
            plan = await self._measurer.plan(diff(noise), [page])
            if isinstance(plan, Measurement):
                await self._measurer.run(plan, [series], fetcher, is_explained)
                fetcher = None
            elif plan is None:
                break
            else:
                await plan.wait()
        if same_url:
            change = diff(noise).evidence(old.url)
            await self._state.changed.put(page_id(page.url, page.rendered), change)
        return False


def _key(page: Page, callback_key: str) -> str:
    return digest(page_id(page.key, page.rendered), callback_key)


def _alias_key(canonical: Page, callback_key: str) -> str:
    """Where the last delivery by any alias of a canonical stands."""
    return digest("alias of", page_id(canonical.key, canonical.rendered), callback_key)


def _content_keys(case: Case, callback_key: str) -> list[str]:
    content = case.page.content
    if content is None or content.empty or case.page.tiny or case.page.unread:
        return []
    return [
        digest(case.scope, callback_key, key)[:16] for key in (content.digest, *content.keys[:1])
    ]
