"""What became of a record that a finished run did not give. Its page says so."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from canonbot.core import chains
from canonbot.core.pages import FAILED, Page
from canonbot.core.urls import site_of, url_key, without_anchor
from canonbot.dedupe.copies import name_of_key
from canonbot.extras.history.book import Book
from canonbot.extras.history.links import Links
from canonbot.matching.investigator import Investigator
from canonbot.matching.ports import Fetcher
from canonbot.stores.records import Record, VisitedPage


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


def has_failed(status: int) -> bool:
    """0 stands for no answer."""
    return status in (0, 408, 429) or status >= 500


@dataclass(eq=False)
class Inquiry:
    _book: Book
    _investigator: Investigator
    _links: Links
    _fetchers: Mapping[str, Fetcher]
    """By ``Record.terms``; and without their site, for one that the spider has left."""

    async def miss_of(self, record_id: str, record: Record) -> Miss:
        key = url_key(record.page)
        # An item may be finished on another page than it was begun on.
        keys = [key, *(version.page.key for version in record.versions)]
        if failure := next(filter(None, await self._book.state.failed.get_many(keys)), ""):
            return Miss(Absence.FAILED, failure)
        if not record.terms:
            return Miss(Absence.ABSENT, "No request gave it.")
        known = await self._investigator.ask(record.page, record.rendered, None)
        was_requested = isinstance(known, Page) and known.for_spider
        if key in self._links.sources and not was_requested:
            why = f"{self._links.sources[key]} links to it, and the spider did not follow."
            return Miss(Absence.UNFOLLOWED, why)
        if now_at := await self._book.state.moved.get(record_id):
            return Miss(Absence.MOVED, f"Its address is now a copy of {now_at}.", now_at)
        fetcher = self._fetchers.get(record.terms) or self._fetchers.get(
            record.terms.partition(" ")[2]
        )
        page = await self._investigator.follow(record.page, record.rendered, fetcher)
        if isinstance(page, Page):
            is_linked = key in self._links.sources or (
                isinstance(known, Page) and bool(known.referer)
            )
            return await self._by_its_page(record, page, is_linked)
        if fetcher is not None and page != chains.OFFSITE:
            return Miss(Absence.FAILED, "Its page could not be asked within canonbot's limits.")
        return Miss(Absence.ABSENT, "No page gave it.")

    async def _by_its_page(self, record: Record, page: Page, is_linked: bool) -> Miss:
        if page.error == FAILED:  # its item may have passed unseen
            self._book.overwritten.add(record.key or record.url)
        if page.error or has_failed(page.status) or await self._book.state.failed.get(page.key):
            return Miss(Absence.FAILED, f"Its page failed: {page.error or page.status}.")
        if page.status in chains.REMOVED:
            kind = Absence.ABSENT if is_linked else Absence.REMOVED
            return Miss(kind, f"Its address answers {page.status}.")
        visited = await self._visit_to(page)
        if visited is not None:
            return await self._by_what_was_given(record, page, visited)
        if page.ok and not page.for_spider and not self._links.are_whole:
            return Miss(Absence.FAILED, "A page that may link to it has left the spool.")
        why = "Nothing lists it or links to it." if page.ok else f"Its page answers {page.status}."
        return Miss(Absence.ABSENT, why)

    async def _visit_to(self, page: Page) -> VisitedPage | None:
        """The spider's visit to a page; or if it made none, to its verified canonical."""
        visited = await self._book.state.visited.get(page.key)
        if visited is None and page.content is not None:
            judged = await self._investigator.cases.judge(page, None)
            return await self._book.state.visited.get(judged.canonical.key)
        return visited

    async def _by_what_was_given(self, record: Record, page: Page, visited: VisitedPage) -> Miss:
        book, anchor = self._book, record.url.removeprefix(without_anchor(record.url))
        if record.key and page.site != site_of(url_key(record.page)):
            moved = name_of_key(json.loads(record.key), page.site, book.config.cross_site)
            if await book.state.seen.get(moved) is not None:
                await book.doubt_unless_sent(moved)  # the user's row has this site's values
                return Miss(Absence.KEY_MOVED, Absence.KEY_MOVED.value)
        is_redirected = page.key != url_key(record.page)
        address = visited.address or (page.url if is_redirected else record.page)
        if url_key(address) != url_key(record.page):
            why = (
                f"Its address {'redirects to' if is_redirected else 'is now a copy of'} {address}."
            )
            is_moved = any(version.likeness in visited.likenesses for version in record.versions)
            return Miss(Absence.MOVED if is_moved else Absence.ABSENT, why, address + anchor)
        if anchor and visited.records and url_key(record.url) == page.key:
            return Miss(Absence.CUT, "Its page gave other sections, and not this one.")
        return Miss(Absence.ABSENT, "Its page no longer gives it.")
