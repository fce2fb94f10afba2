"""From a response for the spider to the verdict on its page."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.http import Response

from canonbot.core.carried import CallbackKey
from canonbot.core.pages import Page
from canonbot.crawling.fetcher import PageFetcher, TargetFetcher
from canonbot.crawling.own_requests import SentRequest
from canonbot.crawling.replies import reply_of
from canonbot.crawling.waiting import Backlog
from canonbot.dedupe.sources import Source
from canonbot.matching.cases import CaseBuilder
from canonbot.matching.ports import Count
from canonbot.matching.repository import Arrival, PageRepository


@dataclass(eq=False)
class PageJudge:
    _pages: PageRepository
    _cases: CaseBuilder
    _fetcher: TargetFetcher
    _backlog: Backlog
    _count: Count
    _expected: WeakKeyDictionary[Response, tuple[Arrival, SentRequest | None]] = field(
        default_factory=WeakKeyDictionary
    )

    def expect(self, request: Request, response: Response, is_replayed: bool = False) -> None:
        """Call this from the downloader, before the callback can change the request."""
        arrival = Arrival(reply_of(response, request), is_replayed)
        self._expected[response] = arrival, self._fetcher.remember(arrival.reply, request, response)
        self._pages.expect(arrival)

    async def judge(self, response: Response, key: CallbackKey, steady: CallbackKey) -> Source:
        """Read the page, follow its chain of declarations, and find its group."""
        assert response.request is not None
        if response not in self._expected:  # a downloader middleware has replaced the response
            self.expect(response.request, response)
        arrival, sent = self._expected.pop(response)
        self._count("pages")
        with self._backlog:
            async with self._pages.giving_up_on_error(arrival.reply):
                page = await self._pages.read(arrival)
                fetcher = sent and PageFetcher(self._fetcher, sent, page)
                judgement = await self._cases.judge(page, fetcher)
        return Source(page, judgement, key, steady, fetcher)


async def record_if_unknown(pages: PageRepository, page: Page) -> None:
    """For a URL that gave no page. What it has given before in this run stands."""
    if await pages.find(page.key, page.rendered) is None:
        await pages.record(page)
