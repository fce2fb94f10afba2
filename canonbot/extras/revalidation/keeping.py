"""Storing each page's reply for the next run, and checking it against the last run's."""

import time
from dataclasses import dataclass
from itertools import count

from scrapy.http import Headers, Response

from canonbot.core.compare.pagediff import NOT_COMPARED
from canonbot.core.limits import MAX_BODY_SIZE
from canonbot.core.pages import Page
from canonbot.crawling.itemflow import Visit
from canonbot.crawling.meta import joined
from canonbot.crawling.replies import is_a_plugins
from canonbot.extras.revalidation.exchange import (
    LASTMOD,
    NOTHING,
    OF_THE_TRANSFER,
    VALIDATORS,
    Exchange,
)
from canonbot.extras.revalidation.trust import RUNS_BETWEEN_CHECKS, Trust
from canonbot.matching.investigator import Investigator
from canonbot.matching.repository import PageRepository
from canonbot.stores.records import StoredReply
from canonbot.stores.state import State


@dataclass(eq=False)
class ReplyKeeper:
    _state: State
    _pages: PageRepository
    _investigator: Investigator
    _trust: Trust

    def __post_init__(self) -> None:
        self._turns = count()

    async def keep(self, exchange: Exchange, visit: Visit) -> None:
        response, page = visit.response, visit.source.page
        is_from_http_cache = page.cached and not exchange.spared_by
        if visit.source.is_notice or is_a_plugins(response) or is_from_http_cache:
            return
        if page.body != exchange.stored.page.body:
            await self._check(exchange, visit)
        if _may_store(response, page):
            await self._store(exchange, response, page)
        else:
            await self._state.replies.delete(page.key)

    async def _check(self, exchange: Exchange, visit: Visit) -> None:
        """A page has other bytes than before. Did what would have spared it tell the truth?"""
        page, old = visit.source.page, exchange.stored
        if _has_new_validator(visit.response, old):
            exchange.vouchers.discard(VALIDATORS)
        for kind in sorted(exchange.vouchers):
            evidence = await self._investigator.compare(page, old.page, visit.source.fetcher)
            if visit.has_changed or evidence.change is not NOT_COMPARED:
                await self._trust.withdraw(page, kind)

    async def _store(self, exchange: Exchange, response: Response, page: Page) -> None:
        page.spooled = page.spooled or await self._pages.spool(response.body)
        headers = Headers(response.headers)
        for name in (*OF_THE_TRANSFER, b"Set-Cookie", b"Age"):
            headers.pop(name, None)
        new = StoredReply(page, dict(headers.items()), exchange.terms(headers), exchange.size)
        new.lastmod, new.checked_at = exchange.lastmod, time.time()
        old = exchange.stored
        if old is NOTHING:
            new.turn = next(self._turns) % RUNS_BETWEEN_CHECKS
        else:
            new.turn = (old.turn + 1) % RUNS_BETWEEN_CHECKS
            if old.page.title != page.title:
                new.lastmod = ""  # it may be a challenge, so the next run downloads it again
            if exchange.spared_by == LASTMOD:
                new.checked_at = old.checked_at
        await self._state.replies.put(page.key, new)

    async def note_outdated(self, old: Page) -> None:
        """If the stored page stood in earlier in this run, its items no longer count."""
        if old.stand_in:
            await self._state.outdated.put(old.stand_in, True)

    async def forget(self, exchange: Exchange) -> None:
        """The page has moved or is gone."""
        old = exchange.stored
        await self._state.replies.delete(old.page.key)
        await self.note_outdated(old.page)
        if LASTMOD in exchange.vouchers:
            await self._trust.withdraw(old.page, LASTMOD)


def _may_store(response: Response, page: Page) -> bool:
    directives = joined(response.headers, b"Cache-Control") + joined(response.headers, b"Vary")
    if b"no-store" in directives.lower() or b"*" in directives:
        return False
    return response.status == 200 and not page.limit and len(response.body) <= MAX_BODY_SIZE


def _has_new_validator(response: Response, old: StoredReply) -> bool:
    """A server that is given an ETag pays no heed to the date."""
    stored = Headers(old.headers)
    name = b"Etag" if b"Etag" in stored else b"Last-Modified"
    return stored.getlist(name) != response.headers.getlist(name)
