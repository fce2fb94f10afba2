"""Where a record stands. It keeps its URL while that serves it, whichever copy comes first."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from scrapy import Request

from canonbot.core.chains import LOOP, REMOVED, SPARED
from canonbot.core.items.fields import flatten
from canonbot.core.pages import Page
from canonbot.core.urls import resolve, without_anchor
from canonbot.dedupe.sources import Entry, Source
from canonbot.extras.history.book import Book
from canonbot.matching.investigator import Investigator
from canonbot.stores.records import Record, Standing
from canonbot.stores.state import aliases_of


class Whereabouts(NamedTuple):
    url: str
    page: str
    """The URL of the page on which the item was begun."""
    is_own: bool = False
    """The URL is that of the page in hand, so a copy of the page would give another."""
    can_change: bool = False
    """The item bears no URL, or canonbot may write it."""


def place_of(entry: Entry, url_value: object, has_own_url: bool, request: Request) -> Whereabouts:
    """``url_value`` is that of ``CANONBOT_URL_FIELD``, with the canonical written into it."""
    source, page_url = entry.source, entry.source.page.url
    if isinstance(url_value, str) and url_value:
        page = without_anchor(resolve(page_url, url_value) or page_url)
        if has_own_url:
            return Whereabouts(url_value, page, is_own=True, can_change=True)
        return Whereabouts(
            url_value, page if _is_begun_at(url_value, request) else source.canonical_url
        )
    texts = [values[0].text for values in entry.fields.values.values()]
    for text in texts:
        if text == page_url or text.startswith(f"{page_url}#"):
            return Whereabouts(text, page_url, is_own=True)
    referer = (request.headers.get(b"Referer") or b"").decode(errors="replace")
    if referer in texts and _is_begun_at(referer, request):
        return Whereabouts(referer, referer)
    return Whereabouts(source.canonical_url, source.canonical_url, is_own=True, can_change=True)


def _is_begun_at(url: str, request: Request) -> bool:
    """Whether the request brought an item that holds this URL."""
    carried = flatten([request.cb_kwargs, request.meta])
    return any("." in name and values[0].text == url for name, values in carried.items())


class Answer(Enum):
    """What an old address serves now."""

    COPY = "this very content"
    OWN_PAGE = "the page that it was, which is no copy of this one"
    OTHER = "something else, or nothing"
    UNKNOWN = "it could not be read"


@dataclass(eq=False)
class OldAddresses:
    """Asks them on behalf of one page."""

    _book: Book
    _investigator: Investigator
    _source: Source

    def __post_init__(self) -> None:
        self._answers: dict[str, Answer] = {}
        self._candidates: list[str] | None = None

    async def candidates(self) -> list[str]:
        """The addresses under which the user may have this page's content."""
        if self._candidates is None:
            book, judgement = self._book, self._source.judgement
            assert judgement is not None
            own, *by_content = aliases_of(book.state.scope, self._source.page)
            others = (judgement.canonical, judgement.case.match.page)
            names = [own, *(aliases_of(book.state.scope, page)[0] for page in others), *by_content]
            found = await book.state.aliases.get_many(names)
            self._candidates = list(dict.fromkeys(filter(None, found)))
        return self._candidates

    async def answer(self, address: str, follows_canonical: bool) -> Answer:
        if address not in self._answers:
            self._answers[address] = await self._ask(address, follows_canonical)
        return self._answers[address]

    async def _ask(self, address: str, follows_canonical: bool) -> Answer:
        source = self._source
        page = await self._investigator.ask(address, source.page.rendered, source.fetcher)
        if isinstance(page, str):
            return Answer.COPY if page == SPARED else Answer.UNKNOWN
        if page.skipped_by:
            return Answer.COPY
        if page.content is None:
            return Answer.OTHER if _is_not_there(page) else Answer.UNKNOWN
        judged = await self._investigator.cases.judge(page, source.fetcher)
        names_another = judged.verified_url not in ("", address) and judged.case.chain.end != LOOP
        if names_another and follows_canonical:
            return Answer.OTHER
        if source.judgement and judged.verdict.group == source.judgement.verdict.group:
            return Answer.COPY
        before = await self._book.state.past_pages.get(page.key)
        return Answer.OWN_PAGE if before and before.headings == page.headings[:2] else Answer.OTHER

    async def holder_of(self, entry: Entry, likeness: str) -> str:
        """The URL of another record under which the user has an equal item, if it still stands."""
        url = await self._book.state.aliases.get(likeness) or entry.url
        record = await self._book.get(self._book.id_of(entry, url)) if url != entry.url else None
        if record is None or record.standing is not Standing.PRESENT:
            return ""
        items = (item for version in record.versions for item in version.items)
        is_held = any(item.likeness == likeness and not item.is_withheld for item in items)
        if not is_held or record.unsure_by or record.misses:
            return ""
        if self._answers.get(record.page) is Answer.OTHER:  # it is about to move, perhaps to here
            return ""
        return url if await self._is_as_it_was(record) else ""

    async def _is_as_it_was(self, record: Record) -> bool:
        """Whether its page has kept its text. If that cannot be read, the record stays as it is."""
        old, fetcher = record.versions[0].page, self._source.fetcher
        page = await self._investigator.ask(old.url, old.rendered, fetcher)
        if isinstance(page, str):
            return True
        if page.content is None:
            return not _is_not_there(page)
        return await self._investigator.has_kept_its_text(page, old, fetcher)


def _is_not_there(page: Page) -> bool:
    return page.status in REMOVED or bool(page.location and not page.skipped_by)
