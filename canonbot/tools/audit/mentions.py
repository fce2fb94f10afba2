"""Noting where each URL is linked and listed. Only a spider that audits a site does so."""

from collections.abc import Iterable

from canonbot.core.indexing import Alternates
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.matching.repository import PageRepository
from canonbot.reports.checks import number_of
from canonbot.stores.records import Mentions
from canonbot.stores.state import Table

_MAX_LINKS = 3


class MentionLog:
    def __init__(self, table: Table[Mentions], pages: PageRepository) -> None:
        self._table = table
        self._pages = pages
        self._unsaved: dict[str, Mentions] = {}
        self._unread: list[Page] = []

    def _of(self, key: str) -> Mentions:
        return self._unsaved.setdefault(key, Mentions())

    def linked(self, urls: Iterable[str], source: str) -> None:
        keys = set(map(url_key, urls)) - {url_key(source)}
        # Kept by page: a list kept by link would be written again for each page that has it.
        self._of(f"links on {source}").links_on = {source: sorted(map(number_of, keys))}
        for mentions in map(self._of, keys):
            if source not in mentions.linked_from:
                mentions.linked_from = [*mentions.linked_from, source][:_MAX_LINKS]
                mentions.links += 1

    def listed(self, url: str, sitemap: str, alternates: Alternates) -> None:
        mentions = self._of(url_key(url))
        mentions.sitemap, mentions.alternates = sitemap, mentions.alternates or alternates

    def gave_no_page(self, url: str, status: int, location: str = "") -> None:
        """Give a row to a URL that may have none, such as a sitemap."""
        self._unread.append(Page(url, url_key(url), status, location=location))

    def sitemap_failed(self, url: str, status: int, problem: str) -> None:
        self._of(url_key(url)).problem = problem
        self.gave_no_page(url, status)

    def sitemap_left_out(self, url: str, status: int, what: str) -> None:
        self._of(url_key(url)).left_out = what
        self.gave_no_page(url, status)

    async def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        while self._unread:
            page = self._unread.pop()
            if await self._pages.find(page.key, rendered=False) is None:
                await self._pages.record(page)
        for new, old in zip(unsaved.values(), await self._table.get_many([*unsaved]), strict=True):
            if old is not None:
                sources = [*dict.fromkeys(old.linked_from + new.linked_from)]
                new.links += old.links - len(set(old.linked_from) & set(new.linked_from))
                new.linked_from = sources[:_MAX_LINKS]
                for name in ("sitemap", "problem", "left_out", "alternates"):
                    setattr(new, name, getattr(old, name) or getattr(new, name))
        await self._table.put_many(unsaved)
