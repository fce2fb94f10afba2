"""Whether a site's validators and sitemap are believed, and making good what a lie has hidden."""

import logging
import time
from collections import Counter
from functools import partial

from scrapy import Request
from scrapy.crawler import Crawler

from canonbot.core.pages import Page
from canonbot.core.urls import site_of, url_key
from canonbot.crawling.callbacks import HEADERS
from canonbot.crawling.meta import only, titled, without
from canonbot.extras.revalidation.exchange import LASTMOD, VALIDATORS
from canonbot.extras.revalidation.lastmod import latest_moment
from canonbot.extras.storedrequests import SparedRequests, stored_request
from canonbot.matching.ports import Count
from canonbot.stores.state import State

logger = logging.getLogger(__name__)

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
        on_request = partial(count, "revalidation/fetched_after_all")
        self._spared = SparedRequests(crawler, state.spared, str, IN_FULL, on_request)
        self._redated: set[str] = set()
        """The keys of the pages to which a second sitemap has given a later date."""

    async def holds(self, site: str, kind: str) -> bool:
        return not _is_recent(await self._state.distrust.get(f"{site} {kind}"))

    def wants_check(self, site: str, turn: int) -> bool:
        """A site's first few pages are downloaded in full, and then each when its turn comes."""
        has_room = len(self._spared.held) < _MAX_HELD
        if self._checked[site] >= _CHECKED_AT_FIRST and turn and has_room:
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
        own = {name.encode("latin-1") for name in request.meta.get(HEADERS, ())}
        headers = only(titled(request.headers), {*own, b"Referer"})
        meta = without(request.meta, _ADDED_ON_THE_WAY)
        again = request.replace(headers=headers, meta=meta, dont_filter=True)
        site, stored = site_of(url_key(request.url)), stored_request(again, self._crawler.spider)
        await self._spared.add(f"{site} {kind} {request.url}", stored, again, by=[site])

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
        self._spared.make_the_last()
        lies = await self._state.distrust.everything()

        def is_due(entry: str, stored: str) -> bool:
            site, kind, url = entry.split(" ", 2)
            return url_key(url) in self._redated or _is_recent(lies.get(f"{site} {kind}"))

        await self._spared.make_each(is_due)
        return not self._crawler.engine.spider_is_idle()


def _is_recent(lied_at: float | None) -> bool:
    return lied_at is not None and time.time() - lied_at <= _DISTRUST_SECONDS
