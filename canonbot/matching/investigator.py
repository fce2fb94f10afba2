"""How a page compares with one of an earlier run, and what an address serves now."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from canonbot.config import Config
from canonbot.core.chains import OFFSITE, UNFETCHED, follow
from canonbot.core.compare.pagediff import DIFFERENT, NOT_COMPARED, Comparison, Difference, PageDiff
from canonbot.core.compare.ties import (
    Tie,
    agree_in_scripts_and_title,
    excuses_scripts,
    may_match,
    tie_between,
)
from canonbot.core.content.blocks import BlockList
from canonbot.core.items.longtext import CloseReading, PageText
from canonbot.core.noise.refetch_policy import only_clocks_differ
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import INCOMPLETE, Page
from canonbot.core.urls import url_key
from canonbot.matching.cases import CaseBuilder
from canonbot.matching.measurer import MAX_WAITS, FetchSeries, Measurement, NoiseMeasurer
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import PageRepository, page_id
from canonbot.stores.state import State

CANNOT_ASK = "it lies on another site, or no request can stand for its own"

_WHY_UNASKED = {OFFSITE: CANNOT_ASK, UNFETCHED: "it could not be asked within canonbot's limits"}


class PageEvidence(NamedTuple):
    same_content: bool
    change: Comparison = NOT_COMPARED
    may_be_noise: bool = False
    """Each difference is at a place that was seen to change between two fetches."""


@dataclass(eq=False)
class Investigator:
    _state: State
    _config: Config
    _pages: PageRepository
    _measurer: NoiseMeasurer
    cases: CaseBuilder

    async def ask(self, url: str, rendered: bool, fetcher: Fetcher | None) -> Page:
        """What an address answers in this run. If it was not fetched, the ``error`` says why."""
        found = await self.cases.ask(url, rendered, fetcher)
        if isinstance(found, Page):
            return found
        why = _WHY_UNASKED.get(found, found) if fetcher else CANNOT_ASK
        return Page(url, url_key(url), for_spider=False, error=why)

    async def follow(self, url: str, rendered: bool, fetcher: Fetcher | None) -> Page:
        """As ``ask``, at the end of any redirects. A skipped page leads to its stand-in."""
        _, page = await follow(url, partial(self.ask, rendered=rendered, fetcher=fetcher))
        assert isinstance(page, Page)
        return page

    async def read(self, page: Page) -> None:
        """Give it its fingerprint, if it has had only a glance."""
        await self._pages.read_if_unread(page_id(page.key, page.rendered))
        await self._pages.complete(page)

    async def block_list(self, page: Page) -> BlockList | None:
        return await self._pages.block_list(page)

    async def compare(self, page: Page, old: Page, fetcher: Fetcher | None) -> PageEvidence:
        """With a page of an earlier run. With a fetcher, what looks like noise is measured."""
        same_url = page.key == old.key
        if page.content is None or old.content is None:
            return PageEvidence(False)
        if same_url and page.body == old.body:
            return PageEvidence(page.limit != INCOMPLETE)
        page, old = await self._pages.in_full(page), await self._pages.in_full(old)
        tie = Tie.ADDRESS if same_url else tie_between(page, old, self._config.ignored)
        if not same_url and not (page.comparable and may_match(page, old, tie)):
            return PageEvidence(False)
        if agree_in_scripts_and_title(page, old, tie) and page.has_fingerprint_of(old):
            return PageEvidence(page.limit != INCOMPLETE)
        if not page.has_blocks:
            bytes_differ = Difference("bytes", "the whole reply", page.body, old.body)
            return PageEvidence(False, Comparison(old.url, DIFFERENT, 1, (bytes_differ,)))
        return await self._compare_values(page, old, tie, fetcher)

    async def _compare_values(
        self, page: Page, old: Page, tie: Tie, fetcher: Fetcher | None
    ) -> PageEvidence:
        now, then = await self._pages.block_list(page), await self._pages.block_list(old)
        if now is None or then is None:
            return PageEvidence(False)
        same_url, excused = page.key == old.key, excuses_scripts(page, old, tie)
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
            if is_explained(noise):
                return PageEvidence(True)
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
        left = diff(noise)
        change = left.evidence(old.url)
        if same_url:
            await self._state.changed.put(page_id(page.url, page.rendered), change)
        return PageEvidence(False, change, self._measurer.has_seen_change(page.site, left))

    async def compare_with_past(
        self, page: Page, group: str, old: Page, fetcher: Fetcher | None
    ) -> PageEvidence:
        """If the old page's URL is now a copy, that is compared too: less has to be excused."""
        evidence = await self.compare(page, old, fetcher)
        if evidence.same_content or old.key == page.key:
            return evidence
        copy = await self.ask(old.url, old.rendered, fetcher)
        if copy.content is None:
            return evidence
        is_a_copy = (await self.cases.judge(copy, fetcher)).case.match.group == group
        return await self.compare(copy, old, fetcher) if is_a_copy else evidence

    async def has_kept_its_text(self, page: Page, old: Page, fetcher: Fetcher | None) -> bool:
        """A new theme leaves the text as it is. Noise leaves the content, learned yet or not."""
        if page.body == old.body:
            return True
        now, then = await self._pages.block_list(page), await self._pages.block_list(old)
        if now and then and not page.json and now.texts == then.texts:
            return True
        evidence = await self.compare(page, old, fetcher)
        return evidence.same_content or evidence.may_be_noise

    async def read_closely(self, page: Page, other: Page) -> CloseReading | None:
        """None if either body has left the spool."""
        this, that = await self._text_of(page), await self._text_of(other)
        if this is None or that is None:
            return None
        return CloseReading(this, that, await self._measurer.noise_of(page.site))

    async def _text_of(self, page: Page) -> PageText | None:
        blocks, body = await self._pages.block_list(page), await self._pages.body_of(page)
        if blocks is None or body is None:
            return None
        reader, markup = self._pages.reader, body.decode(page.encoding or "utf-8", "replace")
        if reader.selectors and not page.json:
            return PageText(page.url, markup, blocks, partial(reader.selected_texts, page, body))
        return PageText(page.url, markup, blocks, list)
