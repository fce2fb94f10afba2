"""The requests that were skipped, kept so that each skip can be undone.

A request is skipped only once it is safely stored. It is crawled after all if a rule that skipped
it is revoked, or if the page that stood in for it turns out to be a notice. The last request that
each rule skipped is fetched as a final check.
"""

import logging
from dataclasses import dataclass

from cachetools import LRUCache
from scrapy import Request
from scrapy.crawler import Crawler

from canonbot.core.pages import Page
from canonbot.core.urlrules.rules import Rule
from canonbot.core.urls import url_key
from canonbot.crawling.replies import is_rendered
from canonbot.extras.skipping.rules import RuleMatch, UrlRules
from canonbot.extras.storedrequests import restored_request, stored_request
from canonbot.matching.ports import Count
from canonbot.matching.repository import PageRepository
from canonbot.stores.records import Skip
from canonbot.stores.state import Table

logger = logging.getLogger(__name__)

SKIPPED = "canonbot_skipped"
_RESTORED = "canonbot_restored"


@dataclass(eq=False)
class Skips:
    _crawler: Crawler
    _table: Table[Skip]
    _rules: UrlRules
    _pages: PageRepository
    _count: Count

    def __post_init__(self) -> None:
        self._stood_in_for: LRUCache[str, list[str]] = LRUCache(10_000)
        """For each group, the entries of the skips that it stood in for."""
        self._last_skipped: dict[Rule, tuple[str, Skip]] = {}
        self._probed: set[str] = set()
        self._has_warned = False

    async def add(self, request: Request, why: RuleMatch, form: str) -> Request | None:
        """The request marked as skipped; or None if it must be downloaded."""
        stored = stored_request(request, self._crawler.spider)
        if stored is None:
            self._note_unskippable(request)
            return None
        entry, skip = f"{form} {request.url}", Skip(request.url, [r.id for r in why.rules], stored)
        await self._rules.note_use(why.rules)
        await self._table.put(entry, skip)
        page = Page(request.url, url_key(request.url), rendered=is_rendered(request))
        if await self._pages.find(page.key, page.rendered) is None:
            page.skipped_by, page.location = tuple(map(str, why.rules)), why.fetched.url
            await self._pages.record(page)
        if self._rules.still_holds(why):  # a rule may have been revoked during those waits
            self._last_skipped.update(dict.fromkeys(why.rules, (entry, skip)))
            self._stood_in_for.setdefault(why.fetched.group, []).append(entry)
        elif await self._table.delete(entry):  # otherwise it has been restored already
            return None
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

    async def take_back(self, request: Request) -> bool:
        """True for a skipped request that has reached the downloader after all.

        It was restored; or it never passed the scheduler, because someone awaits its response.
        """
        entry = request.meta.pop(SKIPPED, None) or request.meta.pop(_RESTORED, None)
        if entry:
            await self._table.delete(entry)
        return bool(entry)

    async def restore_withdrawn(self) -> None:
        """Call this after the rules have learned from a page, or from the state."""
        while self._rules.withdrawn:
            cause = self._rules.withdrawn.popleft()
            if isinstance(cause, Rule):
                await self._restore_for_rule(cause)
            else:
                await self._restore_for_notice(cause)

    async def _restore_for_rule(self, rule: Rule) -> None:
        self._last_skipped.pop(rule, None)
        async for batch in self._table.batches():
            for entry, skip in batch:
                if rule.id in skip.rules:
                    await self._undo(entry, skip)

    async def _restore_for_notice(self, content: str) -> None:
        groups = [g for g in self._stood_in_for if self._rules.notices.content_of(g) == content]
        for entry in [entry for group in groups for entry in self._stood_in_for.pop(group)]:
            skip = await self._table.get(entry)
            if skip is not None:
                await self._undo(entry, skip)

    async def _undo(self, entry: str, skip: Skip) -> None:
        # Of several workers, only one succeeds in deleting the entry.
        if not await self._table.delete(entry) or entry in self._probed:
            return
        self._last_skipped = {r: s for r, s in self._last_skipped.items() if s[0] != entry}
        self._crawl(entry, skip)
        page = await self._pages.find(url_key(skip.url), rendered=False)
        if page is not None and page.skipped_by:
            await self._pages.forget(page)

    def probe(self) -> None:
        """When the spider is idle. A rule may have stopped holding since its last sample."""
        last, self._last_skipped = dict(self._last_skipped.values()), {}
        for entry in last.keys() - self._probed:
            self._probed.add(entry)
            self._crawl(entry, last[entry])

    def _crawl(self, entry: str, skip: Skip) -> None:
        self._count("downloads/restored")
        request = restored_request(skip.request, self._crawler.spider)
        request.meta[_RESTORED] = entry
        self._crawler.engine.crawl(request)
