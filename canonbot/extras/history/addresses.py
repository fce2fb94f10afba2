"""Where a record stands. It keeps its URL while that serves it, whichever copy comes first."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from itemadapter import is_item
from scrapy import Request

from canonbot.core.chains import LOOP, REMOVED, SPARED
from canonbot.core.digests import digest
from canonbot.core.items.fields import flatten
from canonbot.core.pages import Page
from canonbot.core.urls import resolve, url_key, without_anchor
from canonbot.crawling.meta import own_meta
from canonbot.crawling.urlfield import ItemUrl, referer_of
from canonbot.dedupe.sources import EQUAL_ITEM, Dropped, Entry, Source
from canonbot.extras.history.book import UNSEEN_PAGE, Book, likenesses_of_items
from canonbot.matching.investigator import Investigator
from canonbot.stores.records import Record
from canonbot.stores.state import aliases_of


class Place(NamedTuple):
    url: str
    page: str
    """The URL of the page on which the item was begun."""
    is_own: bool = False
    """The URL is that of the page in hand, so a copy of the page would give another."""
    can_change: bool = False
    """The item bears no URL, or canonbot may write it."""


class Answer(Enum):
    """What an old address serves now."""

    COPY = "this very content"
    REDIRECT = "a redirect to this page, or to its canonical"
    OWN_PAGE = "the page that it was, which is no copy of this one"
    OTHER = "something else, or nothing"
    UNKNOWN = "it could not be read"


def items_in(request: Request) -> list[object]:
    """Those that it hands on to its callback."""
    return list(filter(is_item, (*request.cb_kwargs.values(), *own_meta(request.meta).values())))


@dataclass(eq=False)
class Addresses:
    """Finds those of one page's items, and asks the old ones on its behalf."""

    _book: Book
    _investigator: Investigator
    source: Source
    request: Request
    _answers: dict[str, Answer] = field(default_factory=dict)

    async def place_of(self, entry: Entry, item: object, url: ItemUrl) -> Place:
        page_url, canonical = self.source.page.url, self.source.canonical_url
        if isinstance(url.value, str) and url.value:
            page = without_anchor(resolve(page_url, url.value) or page_url)
            if url.is_own:
                return Place(url.value, page, is_own=True, can_change=True)
            return Place(url.value, page if self._came_in_an_item(url.value) else canonical)
        referer, place = referer_of(self.request), None
        for values in entry.fields.values.values():
            text = values[0].text
            if page_url in (text, text.rpartition("#")[0]):
                return Place(text, page_url, is_own=True)
            if text == referer and self._came_in_an_item(referer):
                place = Place(referer, referer)
        return place or await self._place_with_no_url(item)

    def _came_in_an_item(self, url: str) -> bool:
        carried = flatten([self.request.cb_kwargs, self.request.meta])
        return any("." in name and values[0].text == url for name, values in carried.items())

    async def _place_with_no_url(self, item: object) -> Place:
        """The page that began it, unless it is a record of this page already."""
        canonical = self.source.canonical_url
        page = await self.begun_at() if id(item) in map(id, items_in(self.request)) else ""
        if page and not (await self._book.get(digest(canonical))).versions:
            return Place(page, page)
        return Place(canonical, canonical, is_own=True, can_change=True)

    async def begun_at(self) -> str:
        """The page that began this request's item. Empty if it began several, as a list does."""
        referer = url_key(referer_of(self.request))
        return (await self._book.state.visited.get_or(referer, UNSEEN_PAGE)).begun_at

    async def read_page(self) -> None:
        await self._investigator.read(self.source.page)

    async def candidates(self) -> list[str]:
        """The addresses under which the user may have this page's content."""
        state, judgement = self._book.state, self.source.judgement
        await self.read_page()
        own, *by_content = aliases_of(state.scope, self.source.page)
        canonical = aliases_of(state.scope, judgement.canonical)[0]
        first_copy = aliases_of(state.scope, judgement.case.match.page)[0]
        found = await state.aliases.get_many([own, canonical, first_copy, *by_content])
        return list(dict.fromkeys(filter(None, found)))

    async def answer(self, address: str, follows_canonical: bool) -> Answer:
        if address not in self._answers:
            self._answers[address] = await self._ask(address, follows_canonical)
        return self._answers[address]

    async def _ask(self, address: str, follows_canonical: bool) -> Answer:
        page, source = await self._page_at(address), self.source
        if page.status and page.location in (source.page.url, source.canonical_url):
            return Answer.REDIRECT
        if page.content is None:
            return _answer_without_content(page)
        judged = await self._investigator.cases.judge(page, source.fetcher)
        names_another = judged.verified_url not in ("", address) and judged.case.chain.end != LOOP
        if names_another and follows_canonical:
            return Answer.OTHER
        if judged.verdict.group == source.judgement.verdict.group:
            return Answer.COPY
        before = await self._book.page_before(page.key)
        return Answer.OWN_PAGE if before.is_named_as(page) else Answer.OTHER

    async def _page_at(self, address: str) -> Page:
        return await self._investigator.ask(address, self.source.page.rendered, self.source.fetcher)

    async def held_elsewhere(self, entry: Entry, likeness: str) -> Dropped | None:
        """Whether the user has an equal item under another record, which still stands."""
        url = await self._book.state.aliases.get_or(likeness, entry.url)
        record = await self._book.get(digest(url))
        is_held = url != entry.url and likeness in likenesses_of_items(record)
        is_in_doubt = record.unsure_by or record.misses
        if is_held and not is_in_doubt and await self._is_as_it_was(record):
            return Dropped(EQUAL_ITEM, url, url, is_earlier=True)
        return None

    async def _is_as_it_was(self, record: Record) -> bool:
        """Whether its page has kept its text. If that cannot be read, the record stays as it is."""
        if self._answers.get(record.page) is Answer.OTHER:  # it is about to move, perhaps to here
            return False
        page = await self._page_at(record.page)
        if page.content is None:
            return _answer_without_content(page) is not Answer.OTHER
        # The stored page may be a copy, which need not change with the record's own.
        old, fetcher = record.latest.page, self.source.fetcher
        return await self._investigator.has_kept_its_text(page, old, fetcher)


def _answer_without_content(page: Page) -> Answer:
    if page.skipped_by or page.error == SPARED:  # a rule vouches for a copy
        return Answer.COPY
    return Answer.OTHER if page.location or page.status in REMOVED else Answer.UNKNOWN
