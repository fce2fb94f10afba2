"""Joins URL rules to a crawl: they are learned from its pages, and spare its requests."""

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response

from canonbot.core.urls import url_key
from canonbot.crawling.extra import Extra
from canonbot.crawling.itemflow import Visit
from canonbot.crawling.replies import is_for_the_spider, is_rendered
from canonbot.extras.skipping.items import PageItems
from canonbot.extras.skipping.learning import RuleLearner
from canonbot.extras.skipping.pacing import Pacer
from canonbot.extras.skipping.rules import UrlRules
from canonbot.extras.skipping.skips import SKIPPED, Skips
from canonbot.extras.skipping.toolpages import ToolPages
from canonbot.wiring import CrawlParts, parts_of

_DEFERRED = "canonbot_deferred"
_WAIT_FOR_LEADER = 3.0


class SkipDownloadMiddleware(Extra):
    """It skips only with ``CANONBOT_SKIP_DOWNLOADS``. A dry run counts what it would skip."""

    def __init__(self, crawler: Crawler, parts: CrawlParts) -> None:
        state, tool_pages = parts.state, ToolPages(parts.pages, parts.measurer)
        self._parts = parts
        self._rules = UrlRules(state, parts.config.ignored, parts.workers.count)
        self._learner = RuleLearner(self._rules, tool_pages, parts.config)
        self._pacer = Pacer(parts.backlog, crawler.settings.getint("CONCURRENT_REQUESTS"))
        self._skips = Skips(crawler, state.skips, self._rules, parts.pages)
        crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        crawler.signals.connect(self._skips.spared.make_the_last, signals.spider_idle)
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
                return await self._consider(request)
        return None

    async def _consider(self, request: Request) -> Request | None:
        """None to download the request; or one to send back to the scheduler in its place."""
        pacer, key = self._pacer, url_key(request.url)
        pacer.done_with(request)
        may_defer = not request.meta.pop(_DEFERRED, False)
        is_sent_again = request.meta.keys() & {"redirect_urls", "retry_times"}
        if await self._skips.take_back(request) or is_sent_again:
            return None
        if may_defer:
            # With a scheduler that lacks skip_dupefilter_once, a deferred request has this too.
            if request.dont_filter:
                return None
            await pacer.join_batch(request, key)
        await pacer.wait_for_verdicts()
        if may_defer and pacer.is_likely_a_copy(key):
            return self._defer(request)
        if not self._rules.covers(key):
            return None
        callback = self._parts.callback_keys.of(request).id
        form = self._rules.form_of(key, callback, is_rendered(request))
        if leader := pacer.leader_of(request, form):
            if may_defer:  # waiting would hold a place in the downloader
                return self._defer(request)
            await leader.comes_within(_WAIT_FOR_LEADER)
        return await self._skip_if_a_copy(request, key, form)

    def _defer(self, request: Request) -> Request:
        self._pacer.done_with(request)
        marked = {**request.meta, _DEFERRED: True, "skip_dupefilter_once": True}
        return request.replace(meta=marked, priority=request.priority - 1)

    async def _skip_if_a_copy(self, request: Request, key: str, form: str) -> Request | None:
        match = await self._rules.match(key, form)
        if match is None or not self._rules.still_holds(match):
            return None
        self._pacer.done_with(request)
        if self._parts.downloads.has_kept(request):
            return None  # it costs nothing, and tests the rule
        if self._rules.wants_sample(match.rules):
            self._rules.count("downloads/sampled")
            return None
        return await self._skips.add(request, match, form)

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
        await self._skips.undo_withdrawn()

    async def catch_up(self) -> None:
        await self._rules.refresh()
        await self._skips.undo_withdrawn()

    async def page_finished(self, visit: Visit) -> None:
        if visit.source.is_a_post:
            return
        judgement, items = visit.source.judgement, PageItems(self._parts.dedupe, visit)
        await items.save()
        if visit.source.is_notice:
            return
        self._pacer.note_judged(judgement.case.page, judgement.canonical)
        # A page whose items did not arrive must not stand in for its copies.
        is_lost = visit.has_failed or (visit.has_passed and not visit.any_arrived)
        await self._learner.learn(judgement, None if is_lost else items)

    async def request_finished(self, request: Request) -> None:
        try:
            await self._skips.undo_withdrawn()
        finally:
            self._pacer.done_with(request)
