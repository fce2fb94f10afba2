"""Notices: one content that has taken the place of several, as a challenge or "Not found" does.

A page that is nothing like its own past may be one. Before its items are judged, other addresses of
its site are asked whether they now show the same. If they all lead to one address that the site
also links to, that is a page into which they were merged.
"""

import logging
from collections.abc import Sequence

from canonbot.core.pages import Page
from canonbot.core.urls import site_of, url_key
from canonbot.ledger.coverage import RUNS_TO_BE_SURE
from canonbot.ledger.evidence import Investigator
from canonbot.ledger.requests import request_id
from canonbot.matching.notices import Notices
from canonbot.matching.ports import Fetcher
from canonbot.stores.records import Outcome
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry

logger = logging.getLogger(__name__)

ADDRESSES_ASKED = 30
"""For each site and run."""


class NoticeWatch:
    def __init__(self, state: State, investigator: Investigator, workers: WorkerRegistry) -> None:
        self._state = state
        self._investigator = investigator
        self._count = workers.count
        self._is_dry = workers.me.is_dry
        self._notices = Notices()
        self._others: dict[str, list[Outcome]] = {}
        self._destinations: set[str] = set()
        """The keys of the addresses that replaced pages redirect to, or declare."""
        self._has_warned = False

    async def is_notice(
        self, page: Page, group: str, urls: Sequence[str], fetcher: Fetcher | None
    ) -> bool:
        """``urls`` are the page's own, and those that redirected to it."""
        if not page.encoding:
            return False
        own, *others = [await self._past_of(url) for url in (page.url, *urls)]
        if own is not None and not _replaces(page, own):
            return False
        is_linked = not urls and page.key in self._destinations
        if own is None and (is_linked or (urls and await self._state.linked.get(page.key))):
            return False
        replaced = [past for past in (own, *others) if past is not None and _replaces(page, past)]
        for past in replaced:
            self._add(page, group, past)
        if any(_is_known_notice(page, past) for past in replaced):
            await self._note(page)
            return True
        for past in await self._others_of(page.site) if replaced else ():
            if self._notices.is_notice(group):
                break
            other = await self._investigator.follow(past.url, page.rendered, fetcher)
            if other is not None and _replaces(other, past):
                judged = await self._investigator.cases.judge(other, fetcher)
                self._add(other, judged.case.match.group, past)
        self._notices.name_content(page, group)
        if self._notices.is_notice(group):
            await self._note(page)
        return self._notices.is_notice(group)

    async def note_link(self, url: str) -> None:
        """Scrapy filters a link to where a redirect has led already, so the next run is told."""
        if self._destinations and url_key(url) in self._destinations and not self._is_dry:
            await self._state.linked.put(url_key(url), True)

    def _add(self, page: Page, group: str, past: Outcome) -> None:
        self._destinations.update({page.key, page.target} - {past.url, ""})
        self._notices.name_content(page, group)
        self._notices.add(group, page.site, past.group)

    async def _note(self, page: Page) -> None:
        await self._state.notices.put(page.key, True)
        self._count("warnings/notice")
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "Several pages now show one notice, such as %r (titled %r). Their items are saved "
                "under dropped/, and their records stay as they were. If it is a challenge or a "
                "consent wall, get the spider past it.",
                page.url,
                page.title,
            )

    async def _past_of(self, url: str) -> Outcome | None:
        past = await self._state.past_outcomes.get(request_id("GET", url_key(url)))
        return past if past is not None and past.content is not None else None

    async def _others_of(self, site: str) -> list[Outcome]:
        """Known addresses, with those first that had a notice in the last run."""
        if site not in self._others:
            found: list[Outcome] = []
            async for batch in self._state.past_outcomes.batches():
                found += (p for _, p in batch if p.content and site_of(p.url) == site)
                found = sorted(found, key=lambda past: not past.notice_in)[:ADDRESSES_ASKED]
            self._others[site] = found
        return self._others[site]

    async def runs_in_place_of(self, url: str, page: Page) -> int:
        """For how many runs in a row an address has led to a notice; 0 if this page is none.

        Call this at the end, and only if the rest of the site was read.
        """
        past = await self._past_of(url)
        if past is None:
            return 0
        if _replaces(page, past):
            group = (await self._investigator.cases.judge(page, None)).case.match.group
            self._add(page, group, past)
            is_notice = self._notices.is_notice(group) or _is_known_notice(page, past)
        else:
            is_notice = False
        runs = list(dict.fromkeys([*past.notice_in, self._state.id])) if is_notice else []
        if runs != past.notice_in and not self._is_dry:
            past.notice_in, past.notice_headings = runs[-RUNS_TO_BE_SURE:], page.headings[:2]
            await self._state.past_outcomes.put(past.id, past)
        return min(len(runs), RUNS_TO_BE_SURE)


def _replaces(page: Page, past: Outcome) -> bool:
    """Whether a page has another heading or title than its past, or next to none of its text."""
    if page.content is None or past.content is None or not page.encoding:
        return False
    return page.headings[:2] != past.headings or not page.content.resembles(past.content)


def _is_known_notice(page: Page, past: Outcome) -> bool:
    """Whether the page has the title and heading of the notice that the last run saw here."""
    return bool(past.notice_in) and past.headings != past.notice_headings == page.headings[:2]
