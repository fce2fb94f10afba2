"""Writing the verified canonical into an item's ``CANONBOT_URL_FIELD``."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from itemadapter import ItemAdapter
from scrapy import Request
from scrapy.http import Response

from canonbot.core.items.fields import flatten
from canonbot.core.urls import resolve, url_key, without_anchor
from canonbot.crawling.actions import ItemActions
from canonbot.dedupe.sources import Source
from canonbot.matching.ports import Count
from canonbot.stores.state import Table


class ItemUrl(NamedTuple):
    """What the field holds, once the canonical is written into it."""

    value: object = None
    is_own: bool = False
    """It names the page in hand, or is empty."""
    is_earlier: bool = False
    """It got the canonical of an earlier page."""


@dataclass(eq=False)
class UrlField:
    _name: str
    _canonicals: Table[str]
    _actions: ItemActions
    _count: Count

    async def set(self, item: Any, response: Response, source: Source) -> ItemUrl:
        if not self._applies_to(item):
            return ItemUrl()
        assert response.request is not None
        value = self.value_in(item)
        if not value or _is_own_address(str(value), response, response.request):
            if source.verified_url:
                self.write(item, source.verified_url)
            return ItemUrl(self.value_in(item), is_own=True)
        if url := await self._of_earlier_page(str(value), response.request, source):
            self.write(item, url)
        elif source.verified_url:
            self._count("items/other_url")
        return ItemUrl(self.value_in(item), is_earlier=bool(url))

    def _applies_to(self, item: Any) -> bool:
        return bool(self._name) and ItemAdapter.is_item(item)

    def value_in(self, item: Any) -> object:
        """An item loader with no output processor puts each value in a list."""
        value = ItemAdapter(item).get(self._name) if self._applies_to(item) else None
        return next(iter(value), "") if isinstance(value, list) and len(value) <= 1 else value

    def write(self, item: Any, url: str) -> None:
        url = without_anchor(url) + anchor_of(str(self.value_in(item)))
        is_listed = isinstance(ItemAdapter(item).get(self._name), list)
        self._actions.set(item, "CANONBOT_URL_FIELD", self._name, [url] if is_listed else url)

    async def remember(self, source: Source) -> None:
        """For an item that this page begins, and a later page completes."""
        if self._name and source.canonical_url != source.page.url:
            await self._canonicals.put(source.page.key, source.canonical_url)

    async def _of_earlier_page(self, url: str, request: Request, source: Source) -> str:
        """Empty unless the URL is an alias that came with the request, as in ``cb_kwargs``."""
        if not source.full_key.carried:
            return ""
        carried = flatten([request.cb_kwargs, request.meta]).values()
        if url != referer_of(request) and not any(url in field.texts for field in carried):
            return ""
        return await self._canonicals.get(url_key(url)) or ""


def anchor_of(url: str) -> str:
    return url.removeprefix(without_anchor(url))


def referer_of(request: Request) -> str:
    return b"".join(request.headers.getlist(b"Referer")).decode(errors="replace")


def _is_own_address(url: str, response: Response, request: Request) -> bool:
    """A row of a list holds the address of the page that it links to, which must stay."""
    own = (response.url, request.url, *request.meta.get("redirect_urls", ()))
    return url_key(resolve(response.url, url) or "") in map(url_key, own)
