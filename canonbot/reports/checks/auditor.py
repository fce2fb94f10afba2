"""Applying the checks to a run's stored pages. A notice is no page, so nothing is said of it."""

from functools import partial

from cachetools import LRUCache
from msgspec import structs

from canonbot.core.chains import BARRED
from canonbot.core.findings import Finding
from canonbot.core.pages import FAILED, Page
from canonbot.core.urls import split
from canonbot.matching.notices import MIN_ADDRESSES, Notices
from canonbot.matching.repository import PageRepository
from canonbot.reports.checks import pages as checks
from canonbot.stores.records import Mentions
from canonbot.stores.state import State

NOTICE = "it shows a notice, such as a challenge or a login form, in place of a page"


class SiteAuditor:
    def __init__(self, state: State, pages: PageRepository) -> None:
        self._state = state
        self._pages = pages
        self._notices = Notices()
        self._noted: dict[str, bool] = {}
        self._saw_links = self._saw_lies = False
        self._found: LRUCache[tuple[str, bool], Page | None] = LRUCache(1_000)

    async def prepare(self) -> None:
        """Find the notices: one content at several paths, noindex or declared by unlike pages.

        A challenge has no links, so a crawl may end before it has met one at several paths. If
        it read so few pages and all are noindex, they are notices too.
        """
        self._noted = await self._state.notices.everything()
        self._saw_links = await self._state.mentions.has_entries()
        self._saw_lies = await self._state.lies.has_entries()
        first: list[Page] = []
        async for batch in self._state.pages.batches():
            for _, page in batch:
                if page.ok and len(first) < MIN_ADDRESSES:
                    first.append(page)
                if suspect := await self._suspect(page):
                    for name in _names_of_content(suspect):
                        self._notices.add(name, suspect.site, split(suspect.key)[1])
        if len(first) < MIN_ADDRESSES and all(page.noindex for page in first):
            self._noted.update((page.key, True) for page in first if page.encoding)

    async def _suspect(self, page: Page) -> Page | None:
        """The page if it is noindex and declares nothing, or its target if that is unlike it."""
        if not page.target:
            return page if page.noindex else None
        if page.target == page.key:
            return None
        target = await self.stored(page.target, page.rendered)
        return target if target and set(page.headings).isdisjoint(target.headings) else None

    async def stored(self, key: str, rendered: bool) -> Page | None:
        """Many pages may name one target, so the last few are remembered."""
        if (key, rendered) not in self._found:
            self._found[key, rendered] = await self._pages.find(key, rendered)
        return self._found[key, rendered]

    def is_notice(self, page: Page) -> bool:
        return page.key in self._noted or any(map(self._notices.is_notice, _names_of_content(page)))

    async def findings_of(self, page: Page, mentions: Mentions, canonical: str) -> list[Finding]:
        """``canonical`` is set if the page is a verified alias."""
        find = partial(self._find, page.rendered)
        if on_sitemap := list(checks.findings_of_sitemap(mentions)):
            return on_sitemap
        if page.error == BARRED and mentions.sitemap:
            return [Finding("page-unreadable", f"robots.txt bars it; {mentions.sitemap} lists it")]
        if _was_not_read(page):
            return []
        findings = await checks.findings_of_mentions(page, mentions, canonical, find)
        if self._saw_lies and (lie := await self._state.lies.get(page.key)):
            findings.append(Finding("validator-lies", lie))
        page = _with_alternates(page, mentions)
        if page.location:
            findings += await checks.findings_of_redirect(page, find)
        elif not page.ok:
            # The finding on a sitemap or an alternate covers a dead URL that only it names.
            is_only_named = self._saw_links and not (mentions.links or page.is_redirected_to)
            findings += checks.findings_of_failure(page, mentions, is_only_named)
        elif page.alternates or page.amp_copy or page.is_amp or page.language:
            findings += await checks.findings_of_alternates(page, find)
        return findings

    async def _find(self, rendered: bool, key: str) -> Page | None:
        page = await self.stored(key, rendered)
        if page is None or _was_not_read(page) or self.is_notice(page):
            return None
        mentions = await self._state.mentions.get(key) if self._saw_links else None
        return _with_alternates(page, mentions) if mentions else page


def _was_not_read(page: Page) -> bool:
    return bool(page.skipped_by) or page.error in (FAILED, BARRED)


def _with_alternates(page: Page, mentions: Mentions) -> Page:
    if not mentions.alternates:
        return page
    return structs.replace(page, alternates=(*page.alternates, *mentions.alternates))


def _names_of_content(page: Page) -> tuple[str, ...]:
    """Its digest; and its title, heading and longest text, as a challenge has an id of its own."""
    content = page.content
    if content is None or not page.encoding or page.unread or content.empty:
        return ()
    return content.digest, " ".join(content.keys[:2])
