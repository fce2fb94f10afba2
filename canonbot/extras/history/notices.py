"""Notices: one content that has replaced the pages of three or more records, as a challenge does.

Records whose pages were equal before, as a product's variants are, count as one.

A page that has lost its title or its heading may be one. Before its item is decided, pages of its
site that this run has yet to read are asked whether they show the same.
"""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

from canonbot.core.pages import MIN_ADDRESSES, Page
from canonbot.core.urls import site_of, url_key
from canonbot.dedupe.sources import Source
from canonbot.extras.history.book import UNSEEN_PAGE, Book
from canonbot.extras.notices import Notices
from canonbot.matching.investigator import Investigator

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
        self._names: set[str] = set()
        """Of the notices. A copy that says a little more still has the name."""
        self._samples: dict[str, list[tuple[int, str, str]]] = {}
        self._asked: dict[str, list[str]] = {}

    async def is_notice(self, source: Source, redirects: Sequence[str]) -> bool:
        """``redirects`` are the URLs that led to the page."""
        page = source.page
        if not page.encoding or (await self._book.page_before(page.key)).is_named_as(page):
            return False
        has_replaced = False
        for url in {page.url, source.judgement.first_copy_url, *redirects}:
            has_replaced |= await self._count(page, source.group, url)
        if not (has_replaced and await self._do_others_show(source)):
            return False
        await self._state.notices.put(page.key, True)
        self._book.workers.count("warnings/notice")
        return True

    async def _do_others_show(self, source: Source) -> bool:
        for url in await self._pages_to_ask(source.page.site):
            if self._is_known(source):
                break
            other = await self._investigator.follow(url, source.page.rendered, source.fetcher)
            if other.encoding:
                judged = await self._investigator.cases.judge(other, source.fetcher)
                await self._count(other, judged.case.match.group, url)
        return self._is_known(source)

    def _is_known(self, source: Source) -> bool:
        return self._notices.is_notice(source.group) or source.page.name in self._names

    async def _count(self, page: Page, group: str, url: str) -> bool:
        """Return whether the page has replaced another at this URL."""
        before = await self._book.page_before(url_key(url))
        if before is UNSEEN_PAGE or before.is_named_as(page):
            return False
        await self._investigator.read(page)
        self._notices.name_but_for_ids(page, await self._investigator.block_list(page), group)
        if (await self._book.get(before.record_id)).is_present:
            self._notices.add(group, "", before.what_it_was)
        if self._notices.is_notice(group):
            self._names.add(page.name)
        return True

    async def _pages_to_ask(self, site: str) -> list[str]:
        """A wall may go up in the middle of a run, so those that it has read tell nothing."""
        if site not in self._asked and self._book.config.gone_after:
            self._samples = self._samples or await self._sample()
            own = self._samples.get(site, [])
            # One wall may cover several sites, and this one may have too few records to tell.
            ranked = chain(own, *self._samples.values()) if len(own) < MIN_ADDRESSES else own
            urls = dict.fromkeys(url for *_, url in islice(ranked, _PAGES_TO_CHOOSE_FROM))
            unread = [url for url in urls if not await self._state.visited.get(url_key(url))]
            self._asked.setdefault(site, unread[:PAGES_ASKED])
        return self._asked.get(site, [])

    async def _sample(self) -> dict[str, list[tuple[int, str, str]]]:
        """For each site, some pages of its records: those that were missed, and then any."""
        samples: dict[str, list[tuple[int, str, str]]] = {}
        async for record_id, record in self._state.records.items():
            if record.is_present and record.terms:
                ranked = samples.setdefault(site_of(url_key(record.page)), [])
                insort(ranked, (-record.misses, record_id, record.page))
                del ranked[_PAGES_TO_CHOOSE_FROM:]
        return samples
