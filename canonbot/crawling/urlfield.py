"""Writing the verified canonical into an item's ``CANONBOT_URL_FIELD``."""

from dataclasses import dataclass
from typing import Any

from itemadapter import ItemAdapter
from scrapy.http import Response

from canonbot.core.items.fields import flatten
from canonbot.core.urls import resolve, url_key, without_anchor
from canonbot.crawling.actions import ItemActions
from canonbot.dedupe.sources import Source
from canonbot.matching.ports import Count
from canonbot.stores.state import Table


@dataclass(eq=False)
class UrlField:
    _name: str
    _canonicals: Table[str]
    _actions: ItemActions
    _count: Count

    async def set(self, item: Any, response: Response, source: Source) -> tuple[bool, bool]:
        """Return whether the field names this page, and whether it got an earlier page's URL."""
        if not self._name or not ItemAdapter.is_item(item):
            return False, False
        value = self.value_in(item)
        own = source.judgement.verified_url if source.judgement else ""
        is_own = _is_own_address(value, response)
        url = own if is_own else await self._of_earlier_page(value, response, source)
        if url:
            self.write(item, url)
        elif own:
            self._count("items/other_url")
        return is_own, bool(url) and not is_own

    def value_in(self, item: Any) -> object:
        """An item loader with no output processor puts each value in a list."""
        if not self._name or not ItemAdapter.is_item(item):
            return None
        value = ItemAdapter(item).get(self._name)
        return next(iter(value), "") if isinstance(value, list) and len(value) <= 1 else value

    def write(self, item: Any, url: str) -> None:
        old = self.value_in(item)
        if isinstance(old, str) and old != without_anchor(old):
            url = without_anchor(url) + old.removeprefix(without_anchor(old))
        is_listed = isinstance(ItemAdapter(item).get(self._name), list)
        self._actions.set(item, "CANONBOT_URL_FIELD", self._name, [url] if is_listed else url)

    async def remember(self, source: Source) -> None:
        """For an item that this page begins, and a later page completes."""
        if self._name and source.canonical_url != source.page.url:
            await self._canonicals.put(source.page.key, source.canonical_url)

    async def _of_earlier_page(self, value: object, response: Response, source: Source) -> str:
        """Empty unless the value is an alias that came with the request, as in ``cb_kwargs``."""
        request = response.request
        if not isinstance(value, str) or request is None or not source.full_key.carried:
            return ""
        carried = flatten([request.cb_kwargs, request.meta]).values()
        is_carried = any(one.text == value for values in carried for one in values)
        if not is_carried and request.headers.get(b"Referer") != value.encode(errors="replace"):
            return ""
        return await self._canonicals.get(url_key(value)) or ""


def _is_own_address(value: object, response: Response) -> bool:
    """A row of a list holds the address of the page that it links to, which must stay."""
    if not value:
        return True
    assert response.request is not None
    own = (response.url, response.request.url, *response.meta.get("redirect_urls", ()))
    return url_key(resolve(response.url, str(value)) or "") in map(url_key, own)
