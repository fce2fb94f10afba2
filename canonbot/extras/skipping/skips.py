"""The requests that were skipped. A request is skipped only once it is safely stored."""

import logging
from functools import partial
from operator import attrgetter

from scrapy import Request
from scrapy.crawler import Crawler

from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.crawling.judging import record_if_unknown
from canonbot.crawling.replies import is_rendered
from canonbot.extras.skipping.rules import RuleMatch, UrlRules
from canonbot.extras.storedrequests import SparedRequests, stored_request
from canonbot.matching.repository import PageRepository
from canonbot.stores.records import Skip
from canonbot.stores.state import Table

logger = logging.getLogger(__name__)

SKIPPED = "canonbot_skipped"
_RESTORED = "canonbot_restored"


class Skips:
    def __init__(
        self, crawler: Crawler, table: Table[Skip], rules: UrlRules, pages: PageRepository
    ) -> None:
        self._crawler = crawler
        self._rules = rules
        self._pages = pages
        on_request = partial(rules.count, "downloads/restored")
        self.spared = SparedRequests(crawler, table, attrgetter("request"), _RESTORED, on_request)
        self._log_level = logging.WARNING

    async def add(self, request: Request, why: RuleMatch, form: str) -> Request | None:
        """The request marked as skipped; or None if it must be downloaded."""
        stored = stored_request(request, self._crawler.spider)
        if not stored:
            self._note_unskippable(request)
            return None
        entry, grounds = f"{form} {request.url}", await self._rules.note_use(why)
        await self.spared.add(entry, Skip(request.url, grounds, stored), request, why.rules)
        page = Page(request.url, url_key(request.url), rendered=is_rendered(request))
        page.skipped_by, page.location = tuple(map(str, why.rules)), why.fetched.url
        await record_if_unknown(self._pages, page)
        # It may have been withdrawn during those waits, and may even have been restored.
        if not self._rules.still_holds(why) and await self.spared.forget(entry):
            return None
        self._rules.count("downloads/skipped")
        return request.replace(meta={**request.meta, SKIPPED: entry})

    def _note_unskippable(self, request: Request) -> None:
        self._rules.count("downloads/unskippable")
        logger.log(
            self._log_level,
            "CANONBOT_SKIP_DOWNLOADS: %s is downloaded although a rule covers it. A request is "
            "skipped only if it can be stored: it is a plain Request to a spider method, "
            "with plain data in meta and cb_kwargs, and no cookies, credentials or proxy.",
            request,
        )
        self._log_level = logging.NOTSET

    async def take_back(self, request: Request) -> bool:
        """True for a skipped request that has reached the downloader after all.

        It was restored; or it never passed the scheduler, because someone awaits its response.
        """
        entry = request.meta.pop(SKIPPED, None) or request.meta.pop(_RESTORED, None)
        if entry:
            await self.spared.forget(entry)
        return bool(entry)

    async def undo_withdrawn(self) -> None:
        """Call this after the rules have learned from a page, or from the state."""
        withdrawn, self._rules.withdrawn = self._rules.withdrawn, set()
        if not withdrawn:
            return

        def is_due(entry: str, skip: Skip) -> bool:
            return not withdrawn.isdisjoint(skip.rules)

        for skip in await self.spared.make_each(is_due):
            page = await self._pages.find(url_key(skip.url), rendered=False)
            if page is not None and page.skipped_by:
                await self._pages.forget(page)
