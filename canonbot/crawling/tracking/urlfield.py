"""Finding the verified canonical that belongs in an item's ``CANONBOT_URL_FIELD``."""

from scrapy.http import Response

from canonbot.core.items.fields import flatten
from canonbot.core.urls import resolve, url_key
from canonbot.crawling.visits import Visit
from canonbot.stores.state import Table


class CanonicalUrls:
    def __init__(self, table: Table[str]) -> None:
        self._table = table

    async def remember(self, visit: Visit) -> None:
        """For an item that this page begins, and a later page completes."""
        url = visit.delivery.judgement.verified_url if visit.delivery else ""
        if url and url != visit.response.url:
            await self._table.put(url_key(visit.response.url), url)

    async def of_earlier_page(self, value: object, visit: Visit) -> str:
        """Empty unless the value is an alias that came with the request, as in ``cb_kwargs``."""
        if not isinstance(value, str) or not visit.callback_key.carried:
            return ""
        request = visit.response.request
        assert request is not None
        carried = flatten([request.cb_kwargs, request.meta]).values()
        is_carried = any(one.text == value for values in carried for one in values)
        if not is_carried and request.headers.get(b"Referer") != value.encode(errors="replace"):
            return ""
        return await self._table.get(url_key(value)) or ""


def is_own_address(value: object, response: Response) -> bool:
    """A row of a list holds the address of the page that it links to, which must stay."""
    if not value:
        return True
    assert response.request is not None
    own = (response.url, response.request.url, *response.meta.get("redirect_urls", ()))
    return url_key(resolve(response.url, str(value)) or "") in map(url_key, own)
