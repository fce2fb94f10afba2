"""Which URLs the replies of a run link to, whether or not the spider followed."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html import unescape

from canonbot.core.limits import PastLimit
from canonbot.core.pages import Page
from canonbot.core.reader import document_of
from canonbot.core.sitemaps import read_sitemap
from canonbot.core.urls import resolve, split, url_key
from canonbot.stores.state import State

_WORD = re.compile(r"""[^\s"'<>\[\]{},]+""")


class Links:
    def __init__(self, state: State, wanted: set[str]) -> None:
        """``wanted`` are the keys of the URLs that matter."""
        self._state = state
        self._wanted = wanted
        self.sources: dict[str, str] = {}
        """From each that is linked to a page that links to it."""
        self.are_whole = True
        """False if a body is not in the spool."""

    async def find(self) -> None:
        for url, ticket in (await self._state.sitemaps.everything()).items():
            self._note(url, (entry.url for entry in read_sitemap(await self._body(ticket)).entries))
        async for _, page in self._state.pages.items():
            if page.for_spider and page.has_blocks:
                read = _in_html if page.encoding else self._in_data
                with suppress(PastLimit):  # a glance does not show that a page is past a limit
                    self._note(page.url, read(await self._body(page.spooled), page))

    def _note(self, source: str, links: Iterable[str | None]) -> None:
        keys = self._wanted.intersection(map(url_key, filter(None, links)))
        self.sources |= dict.fromkeys(keys - {url_key(source)}, source)

    async def _body(self, ticket: str) -> bytes:
        body = await self._state.store.unspool(ticket)
        self.are_whole &= body is not None
        return body or b""

    def _in_data(self, body: bytes, page: Page) -> Iterator[str | None]:
        text = unescape(body.decode(errors="replace")).replace("\\/", "/")
        words = set(_WORD.findall(text))
        yield from (resolve(page.url, word) for word in words if "/" in word)
        # An API may give only the id or slug from which the spider builds a URL.
        for key in self._wanted:
            if split(key)[1].rstrip("/").rpartition("/")[2] in words:
                yield key


def _in_html(body: bytes, page: Page) -> Iterator[str | None]:
    document = document_of(page, body)
    for node in document.tree.css("a[href], area[href], link[rel~=next]"):
        yield resolve(document.base, node.attrs.sget("href").strip(), page.encoding)
