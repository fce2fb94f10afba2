"""Whether a site's validators and sitemap are believed, and making good what a lie has hidden."""

import logging
import time
from collections import Counter

from scrapy import Request
from scrapy.crawler import Crawler

from canonbot.core.pages import Page
from canonbot.core.urls import site_of, url_key
from canonbot.crawling.callbacks import HEADERS
from canonbot.extras.revalidation.lastmod import latest_moment
from canonbot.extras.storedrequests import restored_request, stored_request
from canonbot.matching.ports import Count
from canonbot.stores.state import State

logger = logging.getLogger(__name__)

VALIDATORS = "validators"
LASTMOD = "lastmod"
IN_FULL = "canonbot_in_full"
"""The meta key of a request that nothing may spare. No callback sees it."""
RUNS_BETWEEN_CHECKS = 20

_CHECKED_AT_FIRST = 3
_MAX_HELD = 20_000
_DISTRUST_SECONDS = 30 * 86_400
_NAMES = {VALIDATORS: "ETag or Last-Modified", LASTMOD: "lastmod in the sitemap"}
_ADDED_ON_THE_WAY = ("download_slot", "download_latency", "download_timeout", "retry_times")


class Trust:
    def __init__(self, crawler: Crawler, state: State, count: Count) -> None:
        self._crawler = crawler
        self._state = state
        self._count = count
        self._checked: Counter[str] = Counter()
        self._held: dict[str, Request] = {}
        """The spared requests that cannot be stored."""
        self._last: dict[str, str] = {}
        """For each site, the entry of the last request that was spared."""
        self._has_probed = False
        self._redated: set[str] = set()
        """The keys of the pages to which a second sitemap has given a later date."""

    async def holds(self, site: str, kind: str) -> bool:
        lied_at = await self._state.distrust.get(f"{site} {kind}")
        return lied_at is None or time.time() - lied_at > _DISTRUST_SECONDS

    def wants_check(self, site: str, turn: int) -> bool:
        """A site's first few pages are downloaded in full, and then each when its turn comes."""
        if self._checked[site] >= _CHECKED_AT_FIRST and turn and len(self._held) < _MAX_HELD:
            return False
        self._checked[site] += 1
        self._count("revalidation/checked")
        return True

    async def note_lastmods(self, lastmods: dict[str, str]) -> None:
        """Of a page that two sitemaps list, the later date counts."""
        keys, later = list(lastmods), {}
        for key, known in zip(keys, await self._state.lastmods.get_many(keys), strict=True):
            if known is None:
                later[key] = lastmods[key]
            elif latest_moment(lastmods[key]) > latest_moment(known):
                later[key] = lastmods[key]
                self._redated.add(key)
        await self._state.lastmods.put_many(later)

    async def note_spared(self, request: Request, kind: str) -> None:
        """Keep the request as the spider made it, without what downloader middlewares added."""
        own = (*request.meta.get(HEADERS, ()), "Referer")
        headers = {name: request.headers.getlist(name) for name in own if name in request.headers}
        meta = {key: value for key, value in request.meta.items() if key not in _ADDED_ON_THE_WAY}
        again = request.replace(headers=headers, meta={**meta, IN_FULL: True}, dont_filter=True)
        site = site_of(url_key(request.url))
        entry = self._last[site] = f"{site} {kind} {request.url}"
        stored = stored_request(again, self._crawler.spider)
        if stored is None:
            self._held[entry] = again
        await self._state.spared.put(entry, stored or "")

    async def withdraw(self, page: Page, kind: str) -> None:
        if await self.holds(page.site, kind):
            logger.warning(
                "%r has changed and its %s has not. What that spared on this site is fetched "
                "after all, and it is not trusted until it has been right for 30 days.",
                page.url,
                _NAMES[kind],
            )
        self._count("revalidation/lies")
        await self._state.distrust.put(f"{page.site} {kind}", time.time())
        await self._state.lies.put(page.key, _NAMES[kind])

    async def fetch_after_all(self) -> bool:
        """When the spider is idle: ask again for what a lie spared. Return whether there is any.

        The last page that was spared on each site is checked too, since the first may all be true.
        """
        last = set() if self._has_probed else set(self._last.values())
        self._has_probed, has_asked = True, False
        holding: dict[tuple[str, str], bool] = {}
        async for batch in self._state.spared.batches():
            for entry, stored in batch:
                site, kind, url = entry.split(" ", 2)
                if (site, kind) not in holding:
                    holding[site, kind] = await self.holds(site, kind)
                if entry in last or url_key(url) in self._redated or not holding[site, kind]:
                    has_asked |= await self._ask_again(entry, stored)
        return has_asked

    async def _ask_again(self, entry: str, stored: str) -> bool:
        request = self._held.pop(entry, None)
        if stored:
            request = restored_request(stored, self._crawler.spider)
        # Of several workers, only one succeeds in deleting the entry.
        if request is None or not await self._state.spared.delete(entry):
            return False
        self._crawler.engine.crawl(request)
        self._count("revalidation/fetched_after_all")
        return True
