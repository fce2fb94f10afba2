"""From a response for the spider to the verdict on its page."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.http import Response

from canonbot.crawling.backlog import Backlog
from canonbot.crawling.fetcher import TargetFetcher
from canonbot.crawling.replies import reply_of
from canonbot.dedupe.sources import CallbackKey, Source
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
    _arrivals: WeakKeyDictionary[Response, Arrival] = field(default_factory=WeakKeyDictionary)

    def expect(self, request: Request, response: Response, arrival: Arrival) -> None:
        """Call this from the downloader, before the callback can change the request."""
        self._fetcher.remember(arrival.reply, request, response)
        self._pages.expect(arrival)
        self._arrivals[response] = arrival

    async def judge(self, response: Response, key: CallbackKey, steady: CallbackKey) -> Source:
        """Read the page, follow its chain of declarations, and find its group."""
        assert response.request is not None
        arrival = self._arrivals.pop(response, None)
        if arrival is None:  # a downloader middleware has replaced the response
            arrival = Arrival(reply_of(response, response.request))
        self._count("pages")
        with self._backlog:
            async with self._pages.giving_up_on_error(arrival.reply):
                page = await self._pages.read(arrival)
                fetcher = self._fetcher.for_page(response, page)
                judgement = await self._cases.judge(page, fetcher)
        return Source(page, judgement, key, steady, fetcher)
