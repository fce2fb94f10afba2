"""Joins URL rules to a crawl: they are learned from its pages, and spare its requests."""

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response

from canonbot.crawling.extra import Extra
from canonbot.crawling.itemflow import Visit
from canonbot.crawling.replies import is_for_the_spider
from canonbot.extras.skipping.learning import RuleLearner
from canonbot.extras.skipping.pacing import Pacer
from canonbot.extras.skipping.rules import UrlRules
from canonbot.extras.skipping.skipper import Skipper
from canonbot.extras.skipping.skips import SKIPPED, Skips
from canonbot.wiring import CrawlParts, parts_of


class SkipDownloadMiddleware(Extra):
    """It skips only with ``CANONBOT_SKIP_DOWNLOADS``. A dry run counts what it would skip."""

    def __init__(self, crawler: Crawler, parts: CrawlParts) -> None:
        state, count = parts.state, parts.workers.count
        self._parts = parts
        self._rules = UrlRules(state, parts.config.ignored, count)
        self._learner = RuleLearner(self._rules, parts.pages, parts.measurer, parts.config)
        self._pacer = Pacer(parts.backlog, crawler.settings.getint("CONCURRENT_REQUESTS"))
        self._skips = Skips(crawler, state.skips, self._rules, parts.pages, count)
        self._skipper = Skipper(
            self._rules, self._pacer, self._skips, parts.callback_keys, parts.downloads
        )
        crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        crawler.signals.connect(self._skips.probe, signals.spider_idle)
        parts.extras.append(self)
        if state.run.skipping:
            parts.fetcher.equates = self._rules.equates

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "SkipDownloadMiddleware":
        parts = parts_of(crawler)
        if not parts.config.has_url_rules:
            raise NotConfigured
        return cls(crawler, parts)

    async def process_request(self, request: Request) -> Request | None:
        if self._parts.state.run.skipping and is_for_the_spider(request):
            with self._parts.faults.guard(request.url):
                return await self._skipper.consider(request)
        return None

    def process_response(self, request: Request, response: Response) -> Response:
        if not 200 <= response.status < 300:
            self._pacer.done_with(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._pacer.done_with(request)

    def _request_scheduled(self, request: Request) -> None:
        if SKIPPED in request.meta:
            raise IgnoreRequest  # from here, unlike from a downloader hook, it calls no errback
        self._pacer.note_scheduled(request)

    async def open(self) -> None:
        await self._rules.load(self._parts.users_rules)
        await self._skips.restore_withdrawn()

    async def catch_up(self) -> None:
        await self._rules.refresh()
        await self._skips.restore_withdrawn()

    async def page_finished(self, visit: Visit) -> None:
        judgement = visit.source.judgement
        if judgement is None:
            return
        await visit.notes.save_digests()
        if visit.source.is_notice:
            return
        self._pacer.note_judged(judgement.case.page, judgement.canonical)
        # A page whose items did not arrive must not stand in for its copies.
        is_lost = visit.has_failed or (visit.has_passed and not visit.any_arrived)
        await self._learner.learn(judgement, None if is_lost else visit.notes)

    async def request_finished(self, request: Request) -> None:
        try:
            await self._skips.restore_withdrawn()
        finally:
            self._pacer.done_with(request)
