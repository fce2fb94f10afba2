"""Not downloading what has not changed: conditional requests, and a sitemap's ``lastmod``.

The stored response stands in only for a request like the one that it answered. Some pages are
downloaded all the same, and ``trust`` hears whether their validators told the truth.
"""

import time
from dataclasses import dataclass
from itertools import count
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import BodyFileResponse, Headers, Response
from scrapy.utils.response import response_from_dict

from canonbot.config import Config
from canonbot.core.chains import REMOVED
from canonbot.core.digests import digest, digest_bytes
from canonbot.core.limits import MAX_BODY_SIZE
from canonbot.core.urls import site_of, url_key
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.faults import Faults
from canonbot.crawling.headers import titled
from canonbot.crawling.lastmod import has_passed, lastmods_in, latest_moment
from canonbot.crawling.own_requests.sent import OWN
from canonbot.crawling.replies import REDIRECTS, is_compared, is_rendered
from canonbot.crawling.trust import IN_FULL, LASTMOD, RUNS_BETWEEN_CHECKS, VALIDATORS, Trust
from canonbot.dedupe.sources import Source
from canonbot.matching.investigator import Investigator
from canonbot.matching.repository import PageRepository
from canonbot.stores.records import StoredReply

_CONDITIONS = {b"If-None-Match": b"Etag", b"If-Modified-Since": b"Last-Modified"}
_OF_THE_TRANSFER = (b"Content-Encoding", b"Content-Length", b"Transfer-Encoding")
# These may differ from night to night and leave the reply as it is, unless it says otherwise.
_INCIDENTAL = (b"Cookie", b"Referer", b"User-Agent", b"Proxy-Authorization")


@dataclass(eq=False)
class _Exchange:
    """One request, from the downloader to the end of its callback."""

    headers: dict[bytes, list[bytes]]
    """Of the request, before any condition is added."""
    carried: str
    lastmod: str
    stored: StoredReply | None = None
    """Set if it answered a request like this one."""
    body: bytes | None = None
    """The stored one, while a conditional request is under way."""
    spared_by: str = ""
    size: int = 0

    def terms(self, reply: Headers) -> str:
        """Of all that may have shaped a reply: credentials, carried data, and what it varies by."""
        vary = b",".join(reply.getlist(b"Vary")).title().replace(b" ", b"").split(b",")
        if b"private" in b",".join(reply.getlist(b"Cache-Control")).lower():
            vary.append(b"Cookie")
        named = (
            item for item in self.headers.items() if item[0] not in _INCIDENTAL or item[0] in vary
        )
        return digest(self.carried, repr(sorted(named)))

    @property
    def is_vouched_by_sitemap(self) -> bool:
        stored = self.stored
        if stored is None or not self.lastmod or stored.lastmod != self.lastmod:
            return False
        return has_passed(self.lastmod, stored.checked_at)


@dataclass(eq=False)
class Revalidator:
    """There is one only if the user keeps the state across runs."""

    _crawler: Crawler
    _config: Config
    _investigator: Investigator
    _pages: PageRepository
    _callback_keys: CallbackKeys
    _trust: Trust
    _faults: Faults

    def __post_init__(self) -> None:
        self._state = self._trust.state
        self._count = self._trust.count
        self._fetches: WeakKeyDictionary[Request, _Exchange] = WeakKeyDictionary()
        self._turns = count()
        if self._config.revalidate:
            connect = self._crawler.signals.connect
            connect(self._add_conditions, signals.request_reached_downloader)
            connect(self._hide_from_cache, signals.response_downloaded)

    async def before_download(self, request: Request, may_spare: bool = True) -> Response | None:
        """The stored response, if the sitemap spares the request."""
        started, key, config = time.perf_counter(), url_key(request.url), self._config
        is_wanted_in_full = request.meta.pop(IN_FULL, False) or request.meta.get("dont_cache")
        is_own = any(name in request.headers for name in (*_CONDITIONS, b"Range"))
        if is_own or is_rendered(request) or not is_compared(request):
            return None
        carried = self._callback_keys.of(request).steady().carried
        lastmod = await self._state.lastmods.get(key) or ""
        fetch = _Exchange(titled(request.headers), repr(sorted(carried.items())), lastmod)
        self._fetches[request] = fetch
        stored = await self._state.replies.get(key)
        if stored is None or stored.terms != fetch.terms(Headers(stored.headers)):
            return None
        fetch.stored = stored
        kinds = []
        # A request of our own asks what the site answers now, so it is always made.
        if config.trust_lastmod and fetch.is_vouched_by_sitemap and OWN not in request.meta:
            kinds.append(LASTMOD)
        if config.revalidate and any(
            name in Headers(stored.headers) for name in _CONDITIONS.values()
        ):
            kinds.append(VALIDATORS)
        kinds = [kind for kind in kinds if await self._trust.holds(site_of(key), kind)]
        if not kinds or is_wanted_in_full or not may_spare:
            return None
        if OWN not in request.meta and self._trust.wants_check(site_of(key), stored.turn):
            return None
        body = await self._pages.unspool(stored.page.spooled) if stored.page.spooled else None
        if body is None or digest_bytes(body) != stored.page.body:
            return None
        if kinds[0] == VALIDATORS:
            fetch.body = body
            return None
        request.meta["download_latency"] = time.perf_counter() - started
        return await self._spare(request, fetch, LASTMOD, body, Headers())

    def _add_conditions(self, request: Request) -> None:
        """This comes after the HTTP cache, which may answer or add conditions of its own."""
        fetch = self._fetches.get(request)
        if fetch is None or fetch.stored is None or fetch.body is None:
            return
        if any(name in request.headers for name in _CONDITIONS):
            fetch.body = None
            return
        for condition, name in _CONDITIONS.items():
            for value in Headers(fetch.stored.headers).getlist(name)[:1]:
                # Apache adds "-gzip" to an ETag, and then does not know it again.
                spellings = dict.fromkeys((value, value.replace(b'-gzip"', b'"')))
                request.headers[condition] = b", ".join(spellings)

    def _hide_from_cache(self, response: Response, request: Request) -> None:
        """The HTTP cache would keep a 304 as the URL's response."""
        fetch = self._fetches.get(request)
        if fetch is not None and fetch.body is not None and response.status == 304:
            request.meta["dont_cache"] = True

    async def after_download(self, request: Request, response: Response | None) -> Response | None:
        """The stored response, if this one is a 304. None stands for a failed download."""
        fetch = self._fetches.get(request)
        if fetch is None or fetch.spared_by:
            return None
        body, fetch.body, fetch.size = fetch.body, None, len(response.body) if response else 0
        if body is not None:
            for condition in _CONDITIONS:  # a redirect or a retry would copy them
                request.headers.pop(condition, None)
            if response is not None and response.status == 304:
                request.meta.pop("dont_cache", None)
                return await self._spare(request, fetch, VALIDATORS, body, response.headers)
        if fetch.stored and response is not None and response.status in (*REDIRECTS, *REMOVED):
            with self._faults.guard(request.url):
                old = fetch.stored.page
                await self._state.replies.delete(old.key)
                if old.cached:
                    await self._state.outdated.put(old.key + old.body, True)
                if self._config.trust_lastmod and fetch.is_vouched_by_sitemap:
                    await self._trust.withdraw(old, LASTMOD)
        return None

    async def _spare(
        self, request: Request, fetch: _Exchange, kind: str, body: bytes, fresh: Headers
    ) -> Response:
        assert fetch.stored is not None
        fetch.spared_by, fetch.size = kind, fetch.stored.size
        headers = Headers(fetch.stored.headers)
        for name, values in fresh.items():
            if name.title() not in (*_OF_THE_TRANSFER, b"Content-Type"):
                headers[name] = values
        self._count(
            "revalidation/not_requested" if kind == LASTMOD else "revalidation/not_modified"
        )
        self._count("revalidation/bytes_saved", fetch.size)
        if OWN not in request.meta:
            with self._faults.guard(request.url):  # whatever fails, a 304 must become a page
                await self._trust.note_spared(request, kind)
        fields = {"url": request.url, "headers": headers, "body": body, "flags": ["cached"]}
        return response_from_dict(fields)

    async def before_callback(self, request: Request, response: Response) -> None:
        """Call this with the decoded response."""
        if response.status == 200 and not isinstance(response, BodyFileResponse):
            await self._note_lastmods(lastmods_in(response.body))
        fetch = self._fetches.get(request)
        old = fetch.stored.page if fetch and fetch.stored else None
        # If the stored page stood in earlier in this run, its items no longer count.
        if old is not None and old.cached and old.body != digest_bytes(response.body):
            await self._state.outdated.put(old.key + old.body, True)

    async def _note_lastmods(self, lastmods: dict[str, str]) -> None:
        """Of a page that two sitemaps list, the later date counts."""
        known = await self._state.lastmods.get_many(list(lastmods)) if lastmods else []
        for key, other in zip(list(lastmods), known, strict=True):
            if other and latest_moment(other) >= latest_moment(lastmods[key]):
                del lastmods[key]
            elif other:
                self._trust.redated.add(key)
        await self._state.lastmods.put_many(lastmods)

    async def finish(self, response: Response, source: Source, has_changed: bool) -> None:
        """Check the page against the stored one, and store it. ``has_changed``: an item has."""
        fetch, page = response.request and self._fetches.pop(response.request, None), source.page
        is_plain = type(response).__module__.startswith("scrapy.http.")
        if not fetch or source.is_notice or not is_plain or (page.cached and not fetch.spared_by):
            return
        old, headers = fetch.stored, Headers(response.headers)
        if old is not None and not fetch.spared_by:
            await self._check(fetch, old, headers, source, has_changed)
        directives = b",".join([*headers.getlist(b"Cache-Control"), *headers.getlist(b"Vary")])
        is_barred = b"no-store" in directives.lower() or b"*" in directives
        if is_barred or response.status != 200 or page.limit or len(response.body) > MAX_BODY_SIZE:
            await self._state.replies.delete(page.key)
            return
        config = self._config
        if not page.spooled and (config.revalidate or config.trust_lastmod):
            page.spooled = await self._pages.spool(response.body)
        for name in (*_OF_THE_TRANSFER, b"Set-Cookie", b"Age"):
            headers.pop(name, None)
        turn = next(self._turns) if old is None else old.turn + 1
        stored = StoredReply(page, dict(headers.items()), fetch.terms(headers), fetch.size)
        stored.lastmod, stored.turn = fetch.lastmod, turn % RUNS_BETWEEN_CHECKS
        if old is not None and old.page.title != page.title:
            stored.lastmod = ""  # it may be a challenge, so the next run downloads it again
        stored.checked_at = old.checked_at if old and fetch.spared_by == LASTMOD else time.time()
        await self._state.replies.put(page.key, stored)

    async def _check(
        self,
        fetch: _Exchange,
        old: StoredReply,
        headers: Headers,
        source: Source,
        has_changed: bool,
    ) -> None:
        """A page was downloaded in full. Did what would have spared that tell the truth?"""
        config, page = self._config, source.page
        # A server that is given an ETag pays no heed to the date.
        stored = Headers(old.headers)
        name = b"Etag" if b"Etag" in stored else b"Last-Modified"
        is_same = name in stored and stored.getlist(name) == headers.getlist(name)
        vouching = {VALIDATORS: is_same, LASTMOD: fetch.is_vouched_by_sitemap}
        in_use = {VALIDATORS: config.revalidate, LASTMOD: config.trust_lastmod}
        for kind in (kind for kind, vouches in vouching.items() if vouches):
            if not in_use[kind]:
                self._count(f"revalidation/avoidable/{kind}")
                self._count(f"revalidation/avoidable_bytes/{kind}", fetch.size)
            elif page.body != old.page.body:
                evidence = await self._investigator.compare(page, old.page, source.fetcher)
                if has_changed or evidence.change is not None:
                    await self._trust.withdraw(page, kind)
