"""Not downloading what the rules show to be a duplicate, in a way that can be undone.

A request is skipped only once it is safely stored, and is crawled after all if a rule that
skipped it is revoked, or if the page that stood in for it turns out to be a notice. The last
request that each rule skipped is fetched as a final check.
"""

import logging
import time
from dataclasses import dataclass, field

from cachetools import LRUCache
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from canonbot.core.pages import Page
from canonbot.core.urlrules.rules import Rule
from canonbot.core.urls import url_key
from canonbot.crawling.backlog import Backlog
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.downloads import SharedDownloads
from canonbot.crawling.replies import is_rendered
from canonbot.crawling.storedrequests import restored_request, stored_request
from canonbot.matching.ports import Count
from canonbot.matching.repository import PageRepository
from canonbot.skipping.batches import BATCH, BATCHED, shape_of
from canonbot.skipping.rules import RuleMatch, UrlRules
from canonbot.stores.records import Skip
from canonbot.stores.state import Table
from canonbot.waiting import Event

logger = logging.getLogger(__name__)

SKIPPED = "canonbot_skipped"
DEFERRED = "canonbot_deferred"
RESTORED = "canonbot_restored"
LEADS = "canonbot_leads"
IN_BATCH = "canonbot_in_batch"

_WAIT_FOR_BATCH = 3.0
_WAIT_FOR_LEADER = 3.0
_LEADER_GIVEN_UP = 60.0
_WAIT_FOR_VERDICTS = 2.0


@dataclass(eq=False)
class _Batches:
    """The first requests for one shape of URL."""

    sent: int = 0
    finished: int = 0
    progress: Event = field(default_factory=Event)

    async def join(self) -> bool:
        """Wait until the earlier batches are judged. False if the batches are over."""
        while self.sent < BATCHED and self.finished < self.sent - self.sent % BATCH:
            if not await self.progress.wait(_WAIT_FOR_BATCH):
                self.sent = BATCHED  # the end of a request whose callback raised is never heard of
        self.sent += 1
        return self.sent <= BATCHED

    def finish_one(self) -> None:
        self.finished += 1
        self.progress.set()
        self.progress = Event()


@dataclass(eq=False)
class Skipper:
    _crawler: Crawler
    _skips: Table[Skip]
    _rules: UrlRules
    _pages: PageRepository
    _downloads: SharedDownloads
    _callback_keys: CallbackKeys
    _backlog: Backlog
    _count: Count

    def __post_init__(self) -> None:
        self._stood_in_for: LRUCache[str, list[str]] = LRUCache(10_000)
        """For each group, the entries of the skips that it stood in for."""
        self._leaders: LRUCache[str, tuple[Event, float]] = LRUCache(10_000)
        """For each normal form, the first request for it that is being downloaded."""
        self._batches: LRUCache[str, _Batches] = LRUCache(10_000)
        self._last_skipped: dict[Rule, tuple[str, Skip]] = {}
        self._max_backlog = self._crawler.settings.getint("CONCURRENT_REQUESTS") // 2 + 1
        self._probed: set[str] = set()
        self._has_warned = False
        self._crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        self._crawler.signals.connect(self._probe, signals.spider_idle)

    async def consider(self, request: Request) -> Request | None:
        """None to download the request; or one to send back to the scheduler in its place."""
        meta = request.meta
        self.done_with(request)
        entry = meta.pop(SKIPPED, None) or meta.pop(RESTORED, None)
        if entry:
            # Restored; or it never passes the scheduler, because someone awaits its response.
            await self._skips.delete(entry)
            return None
        deferred = meta.pop(DEFERRED, False)
        key = url_key(request.url)
        retried = "redirect_urls" in meta or "retry_times" in meta
        # With a scheduler that lacks skip_dupefilter_once, a deferred request has dont_filter.
        if retried or (request.dont_filter and not deferred):
            return None
        shape = shape_of(key)
        if not deferred and await self._batches.setdefault(shape, _Batches()).join():
            meta[IN_BATCH] = shape
        # A download made before the verdicts on earlier ones is one that no rule could spare.
        await self._backlog.wait_until(self._max_backlog, _WAIT_FOR_VERDICTS)
        if not deferred and shape in self._rules.copy_shapes:
            return self._defer(request)
        if not self._rules.covers(key):
            return None

        callback_key, rendered = self._callback_keys.of(request).id, is_rendered(request)
        form = self._rules.form_of(key, callback_key, rendered)
        finished, since = self._leaders.get(form, (None, 0.0))
        if finished is not None and time.monotonic() - since < _LEADER_GIVEN_UP:
            if not deferred:  # waiting here would hold a place in the downloader
                return self._defer(request)
            await finished.wait(_WAIT_FOR_LEADER)
        else:
            self._leaders[meta.setdefault(LEADS, form)] = (Event(), time.monotonic())

        match = await self._rules.match(key, form)
        if match is None or self._rules.notices.is_notice(match.fetched.group):
            return None
        self.done_with(request)
        if self._downloads.has_kept(request):
            return None  # it costs nothing, and tests the rule
        if self._rules.wants_sample(match.rules):
            self._count("downloads/sampled")
            return None
        return await self._skip(request, Page(request.url, key, rendered=rendered), match, form)

    def _defer(self, request: Request) -> Request:
        self.done_with(request)
        marked = {**request.meta, DEFERRED: True, "skip_dupefilter_once": True}
        return request.replace(meta=marked, priority=request.priority - 1)

    def done_with(self, request: Request) -> None:
        """Let the requests that wait for this one's outcome go on."""
        leader = self._leaders.pop(request.meta.pop(LEADS, ""), None)
        if leader:
            leader[0].set()
        batches = self._batches.get(request.meta.pop(IN_BATCH, ""))
        if batches:
            batches.finish_one()

    async def _skip(
        self, request: Request, page: Page, why: RuleMatch, form: str
    ) -> Request | None:
        stored = stored_request(request, self._crawler.spider)
        if stored is None:
            self._note_unskippable(request)
            return None
        entry, skip = f"{form} {request.url}", Skip(request.url, [r.id for r in why.rules], stored)
        await self._rules.note_use(why.rules)
        await self._skips.put(entry, skip)
        if await self._pages.find(page.key, page.rendered) is None:
            page.skipped_by, page.location = tuple(map(str, why.rules)), why.fetched.url
            await self._pages.record(page)
        still_holds = all(map(self._rules.is_active, why.rules))  # it may have changed meanwhile
        if not still_holds or self._rules.notices.is_notice(why.fetched.group):
            if await self._skips.delete(entry):
                return None
        else:
            self._last_skipped.update(dict.fromkeys(why.rules, (entry, skip)))
            self._stood_in_for.setdefault(why.fetched.group, []).append(entry)
        self._count("downloads/skipped")
        return request.replace(meta={**request.meta, SKIPPED: entry})

    def _note_unskippable(self, request: Request) -> None:
        self._count("downloads/unskippable")
        if not self._has_warned:
            logger.warning(
                "CANONBOT_SKIP_DOWNLOADS: %s is downloaded although a rule covers it. A request is "
                "skipped only if it can be stored: it is a plain Request to a spider method, "
                "with plain data in meta and cb_kwargs, and no cookies, credentials or proxy.",
                request,
            )
        self._has_warned = True

    def _request_scheduled(self, request: Request) -> None:
        if SKIPPED in request.meta:
            raise IgnoreRequest  # from here, unlike from a downloader hook, it calls no errback
        self._rules.copy_shapes.scheduled[request.url] = True
        if LEADS in request.meta or IN_BATCH in request.meta:  # a redirect or a retry
            self.done_with(request)

    def _crawl(self, entry: str, skip: Skip) -> None:
        request = restored_request(skip.request, self._crawler.spider)
        request.meta[RESTORED] = entry
        assert self._crawler.engine is not None
        self._crawler.engine.crawl(request)

    async def restore_withdrawn(self) -> None:
        """Call this after the rules have learned from a page, or from the state."""
        while self._rules.withdrawn:
            cause = self._rules.withdrawn.popleft()
            if isinstance(cause, Rule):
                await self._restore(cause)
            else:
                await self._restore_for_notice(cause)

    async def _restore(self, rule: Rule) -> None:
        self._last_skipped.pop(rule, None)
        async for batch in self._skips.batches():
            for entry, skip in batch:
                if rule.id in skip.rules:
                    await self._undo(entry, skip)

    async def _restore_for_notice(self, content: str) -> None:
        groups = [g for g in self._stood_in_for if self._rules.notices.content_of(g) == content]
        for entry in [entry for group in groups for entry in self._stood_in_for.pop(group)]:
            skip = await self._skips.get(entry)
            if skip is not None:
                await self._undo(entry, skip)

    async def _undo(self, entry: str, skip: Skip) -> None:
        # Of several workers, only one succeeds in deleting the entry.
        if await self._skips.delete(entry) and entry not in self._probed:
            self._count("downloads/restored")
            self._last_skipped = {r: s for r, s in self._last_skipped.items() if s[0] != entry}
            self._crawl(entry, skip)
            await self._forget_row(skip)

    async def _forget_row(self, skip: Skip) -> None:
        page = await self._pages.find(url_key(skip.url), rendered=False)
        if page is not None and page.skipped_by:
            await self._pages.forget(page)

    def _probe(self) -> None:
        """A rule may have stopped holding since its last sample."""
        last, self._last_skipped = dict(self._last_skipped.values()), {}
        for entry in last.keys() - self._probed:
            self._probed.add(entry)
            self._count("downloads/restored")
            self._crawl(entry, last[entry])
