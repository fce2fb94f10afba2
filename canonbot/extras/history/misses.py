"""What became of a record that a finished run did not give. Its page says so."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from canonbot.core import chains
from canonbot.core.pages import FAILED, Page
from canonbot.core.urls import site_of, url_key
from canonbot.crawling.urlfield import anchor_of
from canonbot.dedupe.copies import name_of_key
from canonbot.extras.history.book import Book, likenesses_of, row_name
from canonbot.extras.history.links import Links
from canonbot.matching.investigator import CANNOT_ASK, Investigator
from canonbot.matching.ports import Fetcher
from canonbot.stores.records import Record, VisitedPage

FAILURES = frozenset((0, 408, 429, *range(500, 1000)))
"""Statuses that say nothing of a page. 0 stands for no answer."""

_LEADS_TO = "Its address redirects to {}, or is a copy of that."


class Absence(Enum):
    UNFOLLOWED = "The spider chose not to follow a link to its page."
    KEY_MOVED = "Its page redirects to one that gave its key."
    MOVED = "Its page redirects to one that gave its items, or is a copy of that."
    REMOVED = "Its page is removed, and nothing links to it."
    CUT = "Its page gave other sections."
    FAILED = "Its page failed, or could not be asked within the budget."
    ABSENT = "Anything else."


class Miss(NamedTuple):
    kind: Absence
    why: str
    now_at: str = ""


def pages_of(record: Record) -> list[str]:
    """The key of its page, and of those that gave its items: a copy, or one that finished them."""
    return [url_key(record.page), *(version.page.key for version in record.versions)]


@dataclass(eq=False)
class Inquiry:
    _book: Book
    _investigator: Investigator
    _links: Links
    _fetchers: Mapping[str, Fetcher]
    """By ``Record.terms``; and without their site, for one that the spider has left."""

    async def miss_of(self, record_id: str, record: Record) -> Miss:
        keys, state = pages_of(record), self._book.state
        if failure := next(filter(None, await state.failed.get_many(keys)), ""):
            return Miss(Absence.FAILED, failure)
        if not record.terms:
            return Miss(Absence.ABSENT, "No request gave it.")
        for key in sorted(self._links.sources.keys() & keys):
            if not (await self._known(key, record)).for_spider:
                why = f"{self._links.sources[key]} links to it, and the spider did not follow."
                return Miss(Absence.UNFOLLOWED, why)
        if now_at := await state.moved.get(record_id):
            return Miss(Absence.MOVED, _LEADS_TO.format(now_at), now_at)
        of_any_site = self._fetchers.get(record.terms.partition(" ")[2])
        fetcher = self._fetchers.get(record.terms, of_any_site)
        page = await self._investigator.follow(record.page, record.rendered, fetcher)
        if page.error == CANNOT_ASK:
            return Miss(Absence.ABSENT, "No page gave it.")
        return await self._by_its_page(record, page)

    async def _known(self, key: str, record: Record) -> Page:
        """What this run has of a page, with no request."""
        return await self._investigator.ask(key, record.rendered, None)

    async def _by_its_page(self, record: Record, page: Page) -> Miss:
        state, key = self._book.state, url_key(record.page)
        if page.error == FAILED:  # its item may have passed unseen
            self._book.overwritten.add(row_name(record))
        if page.error or page.status in FAILURES or await state.failed.get(page.key):
            return Miss(Absence.FAILED, f"Its page failed: {page.error or page.status}.")
        if page.status in chains.REMOVED:
            is_linked = key in self._links.sources or (await self._known(key, record)).referer
            kind = Absence.ABSENT if is_linked else Absence.REMOVED
            return Miss(kind, f"Its address answers {page.status}.")
        if page.content is None:
            return Miss(Absence.ABSENT, f"Its page answers {page.status}.")
        if await state.notices.get(page.key):
            return Miss(Absence.ABSENT, "Its page shows a notice in place of its content.")
        visited = await state.visited.get(page.key) or await self._visit_to_canonical(page)
        if visited is not None:
            return await self._by_what_was_given(record, page, visited)
        if not (page.for_spider or self._links.are_whole):
            return Miss(Absence.FAILED, "A page that may link to it has left the spool.")
        return Miss(Absence.ABSENT, "Nothing lists it or links to it.")

    async def _visit_to_canonical(self, page: Page) -> VisitedPage | None:
        judged = await self._investigator.cases.judge(page, None)
        return await self._book.state.visited.get(judged.canonical.key)

    async def _by_what_was_given(self, record: Record, page: Page, visited: VisitedPage) -> Miss:
        book, key, anchor = self._book, url_key(record.page), anchor_of(record.url)
        if record.key and page.site != site_of(key):
            moved = name_of_key(json.loads(record.key), page.site, book.config.cross_site)
            if await book.state.seen.get(moved) is not None:
                # Unless that was sent in this run, the user's row has this site's values.
                await book.mark_unsure(moved, await book.get(moved))
                return Miss(Absence.KEY_MOVED, Absence.KEY_MOVED.value, page.url)
        address = visited.address or page.url
        if url_key(address) != key:
            why = _LEADS_TO.format(address)
            is_moved = not likenesses_of(record).isdisjoint(visited.likenesses)
            return Miss(Absence.MOVED if is_moved else Absence.ABSENT, why, address + anchor)
        if anchor and visited.records and url_key(record.url) == page.key:
            return Miss(Absence.CUT, "Its page gave other sections, and not this one.")
        return Miss(Absence.ABSENT, "Its page no longer gives it.")
