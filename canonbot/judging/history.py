"""What earlier runs delivered, for ``CANONBOT_ONLY_NEW``.

A URL is compared with the last version of it that the user has, so a price that returns to an
older value is a change. A URL that is new is compared with what other URLs last held.
"""

from canonbot.core.comparison import Contrast, Tie
from canonbot.core.digests import digest
from canonbot.core.noise import NoiseRule
from canonbot.core.pages import INCOMPLETE, Page
from canonbot.core.strategies import Case
from canonbot.core.suspicion import only_clocks_differ
from canonbot.core.ties import excuses_scripts, tie_between
from canonbot.judging.judge import Judge
from canonbot.judging.library import page_id
from canonbot.judging.measuring import Series
from canonbot.judging.ports import Fetcher
from canonbot.judging.roster import Roster
from canonbot.stores.records import Delivered
from canonbot.stores.state import State


class History:
    def __init__(self, state: State, judge: Judge, roster: Roster) -> None:
        self._state = state
        self._library = judge.library
        self._measurer = judge.measurer
        self._roster = roster

    async def note(self, case: Case, purpose: str, fields: list[str], workers: list[str]) -> None:
        key = _key(case.page, purpose)
        entry = Delivered(case.page, self._state.run.signature, fields, workers)
        await self._state.delivered.put(key, entry)
        await self._state.delivered_as.put_many(dict.fromkeys(_content_keys(case, purpose), key))

    async def recall(
        self, case: Case, purpose: str, fetcher: Fetcher | None
    ) -> tuple[Delivered | None, bool]:
        """The delivery that this page repeats, if any; and whether the URL itself has changed."""
        if own := await self._state.delivered.get(_key(case.page, purpose)):
            if not await self._is_unchanged(case, own.page, fetcher):
                return None, True
            if await self._counts(own):
                return own, False
        keys = [_key(step, purpose) for step in case.chain.steps]
        keys += filter(None, await self._state.delivered_as.get_many(_content_keys(case, purpose)))
        for entry in await self._state.delivered.get_many(list(dict.fromkeys(keys))):
            if entry and await self._counts(entry) and await self._is_unchanged(case, entry.page):
                return entry, False
        return None, False

    async def _counts(self, entry: Delivered) -> bool:
        vouched = [await self._roster.vouches_for(worker) for worker in entry.workers]
        return entry.signature == self._state.run.signature and all(vouched)

    async def _is_unchanged(self, case: Case, old: Page, fetcher: Fetcher | None = None) -> bool:
        page, same_url = case.page, case.page.key == old.key
        if page.content is None or old.content is None or not (same_url or page.comparable):
            return False
        if (page.content.digest, page.content.scripts) == (old.content.digest, old.content.scripts):
            return page.limit != INCOMPLETE
        tie = Tie.ADDRESS if same_url else tie_between(page, old, case.ignored)
        excused = excuses_scripts(page, old, tie)
        now, then = await self._library.outline(page), await self._library.outline(old)
        if now is None or then is None:
            return False
        series = Series(page, now)
        elapsed = page.fetched_at - old.fetched_at

        def contrast(noise: list[NoiseRule]) -> Contrast:
            # For a URL against its own past, what it alone keeps changing is noise enough.
            return Contrast(now, then, [*noise, *series.restless], tie, excused)

        def is_explained(noise: list[NoiseRule]) -> bool:
            left = contrast(noise)
            return left.same or (same_url and only_clocks_differ(left, elapsed))

        noise = await self._measurer.noise_of(page.site)
        if is_explained(noise) or fetcher is None:
            return is_explained(noise)
        await self._measurer.measure(contrast(noise), [series], fetcher, is_explained)
        return is_explained(await self._measurer.noise_of(page.site))


def _key(page: Page, purpose: str) -> str:
    return digest(page_id(page.key, page.rendered), purpose)


def _content_keys(case: Case, purpose: str) -> list[str]:
    content = case.page.content
    if content is None or content.empty:
        return []
    return [digest(case.scope, purpose, key)[:16] for key in (content.digest, *content.keys[:1])]
