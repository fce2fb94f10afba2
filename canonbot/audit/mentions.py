"""Noting where each URL is linked and listed. Only a spider that audits a site does so."""

from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.matching.repository import PageRepository
from canonbot.stores.records import Mentions
from canonbot.stores.state import Table

_MAX_LINKS = 3


class MentionLog:
    def __init__(self, table: Table[Mentions], pages: PageRepository) -> None:
        self._table = table
        self._pages = pages
        self._unsaved: dict[str, Mentions] = {}
        self._sitemaps: list[Page] = []

    def _of(self, url: str) -> Mentions:
        return self._unsaved.setdefault(url_key(url), Mentions())

    def linked(self, url: str, source: str) -> None:
        sources = self._of(url).linked_from
        if len(sources) < _MAX_LINKS and source not in sources and url_key(url) != url_key(source):
            sources.append(source)

    def listed(self, url: str, sitemap: str) -> None:
        self._of(url).sitemap = sitemap

    def sitemap_failed(self, url: str, status: int, problem: str) -> None:
        self._of(url).problem = problem
        self._sitemaps.append(Page(url, url_key(url), status))

    async def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        while self._sitemaps:
            await self._pages.record(self._sitemaps.pop())
        if not unsaved:
            return
        for new, old in zip(unsaved.values(), await self._table.get_many([*unsaved]), strict=True):
            if old is not None:
                new.linked_from = [*dict.fromkeys(old.linked_from + new.linked_from)][:_MAX_LINKS]
                new.sitemap, new.problem = old.sitemap or new.sitemap, old.problem or new.problem
        await self._table.put_many(unsaved)
