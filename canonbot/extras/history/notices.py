"""Notices: one content that has replaced the pages of three or more records, as a challenge does.

A page that has lost its title or its heading may be one. Before its item is decided, pages of its
site that this run has yet to read are asked whether they show the same.
"""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

from canonbot.core.pages import Page
from canonbot.core.urls import site_of, url_key
from canonbot.dedupe.sources import Source
from canonbot.extras.history.book import Book
from canonbot.matching.investigator import Investigator
from canonbot.matching.notices import MIN_ADDRESSES, Notices
from canonbot.stores.records import Standing

PAGES_ASKED = 30
"""For each site and run."""
_PAGES_TO_CHOOSE_FROM = 300


@dataclass(eq=False)
class NoticeWatch:
    _book: Book
    _investigator: Investigator

    def __post_init__(self) -> None:
        self._state = self._book.state
        self._notices = Notices()
        self._read_sites: set[str] = set()
        self._samples: dict[str, list[str]] | None = None
        self._asked: dict[str, list[str]] = {}

    async def note_read(self, page: Page, gave_known_record: bool) -> None:
        """A site was read if a page of it gave a known record, or is the page that it was."""
        if page.site not in self._read_sites and (
            gave_known_record or not await self._is_changed(page)
        ):
            self._read_sites.add(page.site)
            await self._state.read_sites.put(page.site, True)

    async def _is_changed(self, page: Page) -> bool:
        before = await self._state.past_pages.get(page.key)
        return before.headings != page.headings[:2] if before else self._book.has_past

    async def is_notice(self, source: Source, redirects: Sequence[str]) -> bool:
        """``redirects`` are the URLs that led to the page."""
        page = source.page
        if not (self._book.has_past and page.encoding and await self._is_changed(page)):
            return False
        first = source.judgement.case.match.page if source.judgement else page
        urls = dict.fromkeys((page.url, first.url, *redirects))
        if not any([await self._count(page, source.group, url) for url in urls]):
            return False
        for url in await self._pages_to_ask(page):
            if self._notices.is_notice(source.group):
                break
            other = await self._investigator.follow(url, page.rendered, source.fetcher)
            if isinstance(other, Page) and other.encoding:
                judged = await self._investigator.cases.judge(other, source.fetcher)
                await self._count(other, judged.case.match.group, url)
        if self._notices.is_notice(source.group):
            await self._state.notices.put(page.key, True)
            self._book.workers.count("warnings/notice")
        return self._notices.is_notice(source.group)

    async def _count(self, page: Page, group: str, url: str) -> bool:
        """Return whether the page has replaced another at this URL."""
        before = await self._state.past_pages.get(url_key(url))
        if before is None or before.headings == page.headings[:2]:
            return False
        self._notices.name_content(page, group)
        record = await self._book.get(before.record_id)
        if record is not None and record.standing is Standing.PRESENT:
            self._notices.add(group, "", before.record_id)
        return True

    async def _pages_to_ask(self, page: Page) -> list[str]:
        """A wall may go up in the middle of a run, so those that it has read tell nothing."""
        if page.site not in self._asked and self._book.config.gone_after:
            samples = await self._sample()
            urls = samples.get(page.site, [])
            if len(urls) < MIN_ADDRESSES:  # too few to tell, and one wall may cover several sites
                urls = list(islice(chain(urls, *samples.values()), _PAGES_TO_CHOOSE_FROM))
            visited = await self._state.visited.get_many(list(map(url_key, urls)))
            unread = [url for url, found in zip(urls, visited, strict=True) if found is None]
            self._asked.setdefault(page.site, unread[:PAGES_ASKED])
        return self._asked.get(page.site, [])

    async def _sample(self) -> dict[str, list[str]]:
        """For each site, some pages of its records: those that were missed, and then any."""
        if self._samples is None:
            ranked: dict[str, list[tuple[int, str, str]]] = {}
            async for batch in self._state.records.batches():
                for record_id, record in batch:
                    if record.standing is Standing.PRESENT and record.terms:
                        pages = ranked.setdefault(site_of(url_key(record.page)), [])
                        insort(pages, (-record.misses, record_id, record.page))
                        del pages[_PAGES_TO_CHOOSE_FROM:]
            self._samples = {
                site: list(dict.fromkeys(url for *_, url in pages))
                for site, pages in ranked.items()
            }
        return self._samples
