"""Joins ``History`` to a crawl: to its requests, its items and its end."""

import json
from collections import Counter

from cachetools import LRUCache
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.defer import deferred_from_coro

from canonbot.core.items.fields import key_of
from canonbot.core.pages import Page
from canonbot.core.sitemaps import may_list_pages
from canonbot.core.urls import site_of, url_key
from canonbot.crawling.callbacks import HEADERS
from canonbot.crawling.extra import Extra
from canonbot.crawling.idle import BeforeClosing
from canonbot.crawling.itemflow import History
from canonbot.crawling.meta import OWN
from canonbot.crawling.replies import is_exempt
from canonbot.dedupe.sources import Source
from canonbot.extras.history.addresses import Addresses
from canonbot.extras.history.book import Book, key_text
from canonbot.extras.history.deleting import Deleter
from canonbot.extras.history.delivering import Decider
from canonbot.extras.history.misses import FAILURES
from canonbot.extras.history.notices import NoticeWatch
from canonbot.extras.history.page import RecordsOfPage
from canonbot.extras.history.watch import ItemWatch
from canonbot.matching.ports import Fetcher
from canonbot.signals import record_changed
from canonbot.stores.records import ChangeRow
from canonbot.wiring import CrawlParts, parts_of

_FETCHERS = 1_000


class HistoryMiddleware(Extra, History):
    """As a downloader middleware, it notes the requests that fail and the sitemaps that come."""

    def __init__(self, crawler: Crawler, parts: CrawlParts) -> None:
        self._crawler = crawler
        self._parts = parts
        self._book = Book(parts.state, parts.workers, parts.config, self._announce)
        self._notices = NoticeWatch(self._book, parts.investigator)
        self._watch = ItemWatch(parts.samples, parts.reader.id_fields)
        self._idle = BeforeClosing(crawler, self._before_closing)
        self._fetchers: LRUCache[str, Fetcher] = LRUCache(_FETCHERS)
        self._failures: dict[str, str] = {}
        self._requests: Counter[str] = Counter()
        """The spider's, by site."""
        parts.extras.append(self)
        parts.flow.history = self
        parts.faults.on_store_failure = self.stop

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "HistoryMiddleware":
        parts = parts_of(crawler)
        if not parts.config.state:
            raise NotConfigured
        return cls(crawler, parts)

    async def process_response(self, request: Request, response: Response) -> Response:
        self._note_answer(request, response.status, f"Its page answers {response.status}.")
        if (
            request.callback is not NO_CALLBACK
            and not is_exempt(request)
            and may_list_pages(response.body)
        ):
            with self._parts.faults.guard(response.url):
                ticket = await self._parts.pages.spool(response.body)
                await self._parts.state.sitemaps.put(response.url, ticket)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if not isinstance(exception, IgnoreRequest):
            self._note_answer(request, 0, f"Its page gave no answer: {type(exception).__name__}.")

    def _note_answer(self, request: Request, status: int, how: str) -> None:
        urls = (request.url, *request.meta.get("redirect_urls", ()))
        if request.callback is not NO_CALLBACK:
            self._requests[site_of(url_key(urls[-1]))] += 1
            if status in FAILURES and not is_exempt(request):
                self.note_failure(request.url, how)
        elif status != 200 and not request.meta.keys() & {OWN, "is_robotstxt_request"}:
            self._watch.failed_files.update(map(url_key, urls))

    def note_failure(self, url: str, how: str) -> None:
        self._failures[url_key(url)] = how

    def note_unjudged(self, item: object) -> None:
        key = key_of(item, self._parts.config.item_key)
        self._book.overwritten.add(key_text(key) or str(self._parts.url_field.value_in(item)))

    def for_page(self, response: Response, source: Source) -> RecordsOfPage:
        parts, book = self._parts, self._book
        terms = "" if source.is_a_post else self._remember_terms(response, source)
        assert response.request is not None
        addresses = Addresses(book, parts.investigator, source, response.request)
        decider = Decider(book, parts.dedupe, addresses, terms)
        return RecordsOfPage(book, decider, self._notices, self._watch, source)

    def _remember_terms(self, response: Response, source: Source) -> str:
        """A missed page is asked for as one of this run was, with the same kinds of header."""
        page, headers = source.page, sorted(response.meta.get(HEADERS, ()))
        for url in (*response.meta.get("redirect_urls", ())[:1], page.url):  # a site may have moved
            asked = Page(url, url_key(url), rendered=page.rendered)
            terms = f"{asked.site} {page.rendered} {headers}"
            if source.fetcher is not None:
                self._fetchers[terms] = source.fetcher.on_site_of(asked)
                self._fetchers[terms.partition(" ")[2]] = source.fetcher
        return terms

    async def _announce(self, row: ChangeRow) -> None:
        crawler = self._crawler
        change = row.as_dict()
        await crawler.signals.send_catch_log_async(
            record_changed, change=change, spider=crawler.spider
        )

    async def open(self) -> None:
        await self._book.open()
        self._watch.id_fields.from_site.update(json.loads(await self._book.note("id fields", "[]")))

    def stop(self) -> None:
        closing = self._crawler.engine.close_spider_async(
            reason="canonbot_state_failed", error=True
        )
        deferred_from_coro(closing)

    async def _before_closing(self) -> None:
        """Of workers that end together, the last to run out of requests settles the misses."""
        parts = self._parts
        with parts.faults.guard_step("looking for records that are gone"):
            for extra in parts.extras:
                if await extra.ask_again():
                    return
            if not parts.config.gone_after:
                return
            await parts.matcher.catch_up()
            await parts.state.failed.put_many(self._failures)
            parts.workers.me.drained = True
            await parts.workers.save()
            async with parts.claims.holding("records"):
                if await parts.workers.is_last_of_a_whole_run():
                    await Deleter(
                        self._book,
                        parts.investigator,
                        self._fetchers,
                        self._requests,
                        self._is_running,
                    ).settle()

    def _is_running(self) -> bool:
        return self._crawler.engine.running

    async def finish(self) -> None:
        workers = self._parts.workers
        self._fetchers.clear()
        await self._idle.wait()
        await self._parts.state.failed.put_many(self._failures)
        if len(self._failures) * 2 > self._requests.total():
            workers.count("warnings/most_requests_failed")
        for name in self._watch.emptied_fields():
            workers.count(f"warnings/field_emptied/{name}")

    async def commit(self) -> None:
        if self._parts.config.drop and not self._parts.faults.has_stopped_the_crawl:
            id_fields = json.dumps(sorted(self._watch.id_fields.from_site))
            async with self._parts.claims.holding("records"):
                await self._book.commit(id_fields)
