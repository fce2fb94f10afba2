"""Noting what became of each request, and which request led to it."""

from weakref import WeakKeyDictionary

from cachetools import LRUCache
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import BodyFileResponse, HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK

from canonbot.core.sitemaps import MAX_SIZE, unpack
from canonbot.core.urls import url_key
from canonbot.crawling.callbacks import HEADERS
from canonbot.crawling.faults import Faults
from canonbot.ledger.coverage import list_of
from canonbot.ledger.requests import BARRED, FAILED, REDIRECTED, RequestLog, is_ok, request_id
from canonbot.ledger.sources import Source
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import PageRepository
from canonbot.stores.records import Outcome

_PARENT = "canonbot_parent"
"""The meta key with the id of the request that led to this one. No callback sees it."""
_MAX_HELD = 1_000


class RequestTracker:
    """There is one only if the user keeps the state across runs."""

    def __init__(
        self, crawler: Crawler, log: RequestLog, pages: PageRepository, faults: Faults
    ) -> None:
        self._pages = pages
        self._faults = faults
        self.fetchers: LRUCache[str, Fetcher] = LRUCache(_MAX_HELD)
        """For asking an address at the end: by ``Outcome.terms``, and by site."""
        self._crawler = crawler
        self.log = log
        self._failed: dict[tuple[str, str], Outcome] = {}
        """Downloads that a retry may yet make good."""
        self._downloaded: dict[int, tuple[Request, Outcome]] = {}
        """Replies that have not reached the spider. Those that never do were redirected."""
        self._received: WeakKeyDictionary[Response, Outcome] = WeakKeyDictionary()
        crawler.signals.connect(self._response_received, signals.response_received)
        crawler.signals.connect(self._spider_error, signals.spider_error)

    def download_failed(self, request: Request, error: Exception) -> None:
        if request.callback is not NO_CALLBACK:
            outcome = _outcome(request, BARRED if isinstance(error, IgnoreRequest) else FAILED)
            self._failed[_attempt(request, outcome)] = outcome
            if len(self._failed) > _MAX_HELD:
                self.log.add(self._failed.pop(next(iter(self._failed))))

    async def downloaded(self, request: Request, response: Response) -> None:
        """Call this before the reply is retried or redirected."""
        if request.callback is NO_CALLBACK:
            return
        outcome = _outcome(request, REDIRECTED)
        if "retry_times" in request.meta:
            self._failed.pop(_attempt(request, outcome), None)
        if response.status < 400:
            location = response.headers.get(b"Location") if response.status >= 300 else None
            outcome.title = list_of(location.decode("latin-1")) if location else ""
            outcome.links = 1
            request.meta[_PARENT] = outcome.id  # a redirect copies it
            self._downloaded[id(request)] = (request, outcome)
            if len(self._downloaded) > _MAX_HELD:
                self.log.add(self._downloaded.pop(next(iter(self._downloaded)))[1])
        await self.log.save_if_full()

    def _response_received(self, response: Response, request: Request) -> None:
        if request.callback is NO_CALLBACK:
            return
        held = self._downloaded.pop(id(request), None)
        outcome = held[1] if held else _outcome(request, response.status)
        outcome.status, outcome.title, outcome.links = response.status, "", 0
        outcome.is_cached = "cached" in response.flags
        request.meta.pop(_PARENT, None)
        if request.url in request.meta.get("redirect_urls", ()):
            self._forget_detour(request, outcome)
        self._received[response] = outcome
        if not is_ok(outcome):
            self.log.add(outcome)

    def _forget_detour(self, request: Request, outcome: Outcome) -> None:
        """Redirects that come back to their URL, as to set a cookie, are no outcome of it."""
        for key, (earlier, held) in reversed(list(self._downloaded.items())):
            if _attempt(earlier, held) == _attempt(request, outcome):
                outcome.parent = held.parent
                del self._downloaded[key]

    def outcome_of(self, response: Response) -> Outcome:
        """Fill it in while the callback runs, and then add it to the log."""
        outcome = self._received.get(response)
        if outcome is None:
            assert response.request is not None
            outcome = self._received[response] = _outcome(response.request, response.status)
        return outcome

    async def finish(self, response: Response, source: Source | None, records: int) -> None:
        """The callback has ended, and its items have left the pipelines."""
        outcome = self.outcome_of(response)
        if source is not None:
            page = source.page
            outcome.title, outcome.is_notice = page.title, source.is_notice
            outcome.items = 0 if source.is_notice else records
            outcome.group, outcome.spooled = source.group, page.spooled
            if page.encoding and not page.tiny:
                outcome.content, outcome.headings = page.content, page.headings[:2]
            outcome.terms = f"{page.site} {page.rendered} {sorted(response.meta.get(HEADERS, ()))}"
            if source.fetcher is not None:
                self.fetchers[outcome.terms] = self.fetchers[page.site] = source.fetcher
        if isinstance(response, HtmlResponse):
            outcome.encoding = response.encoding
        # A sitemap, whose links may be needed at the end.
        if outcome.links and not outcome.spooled and not isinstance(response, BodyFileResponse):
            with self._faults.guard(response.url):
                outcome.spooled = await self._pages.spool(unpack(response.body, MAX_SIZE) or b"")
        self.log.add(outcome)

    def callback_raised(self, response: Response) -> None:
        if response.request is not None and response.status < 300:
            self.outcome_of(response).status = FAILED

    @staticmethod
    def note_link(outcome: Outcome, request: Request) -> None:
        outcome.links += 1
        request.meta[_PARENT] = outcome.id

    def _spider_error(self, response: object) -> None:
        if isinstance(response, Response) and response.request is not None:
            self.callback_raised(response)
            self.log.add(self.outcome_of(response))

    async def close(self) -> None:
        """Scrapy's stats end with this process, so what they say of limits is stored."""
        stats, limit = self._crawler.stats, self._crawler.settings.getint("DEPTH_LIMIT")
        assert stats is not None
        is_at_depth_limit = 0 < limit <= stats.get_value("request_depth_max", 0)
        if is_at_depth_limit or stats.get_value("urllength/request_ignored_count"):
            self.log.add_cut_short()
        for outcome in (*self._failed.values(), *(held for _, held in self._downloaded.values())):
            self.log.add(outcome)
        self._failed, self._downloaded = {}, {}
        await self.log.save()


def _outcome(request: Request, status: int) -> Outcome:
    key, meta = url_key(request.url), request.meta
    own_id = request_id(request.method, key, request.body)
    callback = str(getattr(request.callback, "__name__", "parse"))
    depth = meta.get("depth")
    return Outcome(
        own_id, key, status, callback, meta.get(_PARENT, ""), depth if type(depth) is int else 0
    )


def _attempt(request: Request, outcome: Outcome) -> tuple[str, str]:
    return outcome.id, str(request.meta.get(HEADERS))
