"""Noting what became of each request, and which request led to it."""

from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from canonbot.core.digests import digest, digest_bytes
from canonbot.core.urls import url_key
from canonbot.crawling.callbacks import HEADERS
from canonbot.records.coverage import list_of
from canonbot.records.outcomes import BARRED, FAILED, REDIRECTED, OutcomeLog, is_ok
from canonbot.stores.records import Outcome

_PARENT = "canonbot_parent"
"""The meta key with the id of the request that led to this one. No callback sees it."""
_MAX_HELD = 1_000


class RequestTracker:
    """There is one only if the user keeps the state across runs."""

    def __init__(self, crawler: Crawler, log: OutcomeLog) -> None:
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

    @staticmethod
    def note_link(outcome: Outcome, request: Request) -> None:
        outcome.links += 1
        request.meta[_PARENT] = outcome.id

    def _spider_error(self, response: object) -> None:
        if isinstance(response, Response) and response.request and response.status < 300:
            outcome = self.outcome_of(response)
            outcome.status = FAILED
            self.log.add(outcome)

    async def close(self) -> None:
        """Scrapy's stats end with this process, so what they say of limits is stored."""
        stats, limit = self._crawler.stats, self._crawler.settings.getint("DEPTH_LIMIT")
        assert stats is not None
        is_at_depth_limit = 0 < limit <= stats.get_value("request_depth_max", 0)
        if is_at_depth_limit or stats.get_value("urllength/request_ignored_count"):
            self.log.add_cut_short()
        for outcome in (*self._failed.values(), *(held for _, held in self._downloaded.values())):
            self.log.add(outcome)
        await self.log.save()


def _outcome(request: Request, status: int) -> Outcome:
    """The id leaves out headers and carried data, which may be different each night."""
    key, meta = url_key(request.url), request.meta
    request_id = digest(request.method, key, digest_bytes(request.body))
    callback = str(getattr(request.callback, "__name__", "parse"))
    depth = meta.get("depth")
    return Outcome(
        request_id, key, status, callback, meta.get(_PARENT, ""), depth if type(depth) is int else 0
    )


def _attempt(request: Request, outcome: Outcome) -> tuple[str, str]:
    return outcome.id, str(request.meta.get(HEADERS))
