"""Downloading each URL once, whether canonbot or the spider wants it first.

canonbot waits for a download of the spider's that is under way, and then reads its record. The
spider waits for one of canonbot's, and is then handed the same response.
"""

from typing import NamedTuple

from scrapy import Request
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from w3lib.http import headers_raw_to_dict

from canonbot.core.digests import digest
from canonbot.core.recent import Recent
from canonbot.stores import Store
from canonbot.waiting import Event

REPLAYED = "canonbot-replayed"

_REPLAYS = 20_000


class Download(NamedTuple):
    request: Request | None
    """The spider's; None for a fetch of canonbot's own."""
    finished: Event


class _KeptResponse(NamedTuple):
    terms: str
    status: int
    headers: bytes
    ticket: str
    latency: float


class SharedDownloads:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.under_way: dict[str, Download] = {}
        self._kept: Recent[str, _KeptResponse] = Recent(_REPLAYS)

    def start(self, page_id: str, request: Request | None) -> None:
        self.under_way.setdefault(page_id, Download(request, Event()))

    def finish(self, page_id: str, request: Request | None) -> None:
        download = self.under_way.get(page_id)
        if download is not None and download.request is request:
            del self.under_way[page_id]
            download.finished.set()

    async def keep(self, page_id: str, request: Request, response: Response) -> None:
        """Hold a response of canonbot's own, as it came off the wire, for the spider."""
        headers = response.headers.copy()
        headers.pop(b"Set-Cookie", None)  # they are in the jar already, and may be stale by then
        self._kept[page_id] = _KeptResponse(
            _terms(request),
            response.status,
            headers.to_string(),
            await self._store.spool(response.body) if response.body else "",
            request.meta.get("download_latency", 0.0),
        )
        if response.body and not self._kept[page_id].ticket:
            del self._kept[page_id]

    def has_kept(self, page_id: str) -> bool:
        return page_id in self._kept

    async def replay(self, page_id: str, request: Request) -> Response | None:
        """Hand a kept response over, once, to a request that would have been answered the same."""
        kept = self._kept.pop(page_id, None)
        if kept is None or kept.terms != _terms(request):
            return None
        body = await self._store.unspool(kept.ticket) if kept.ticket else b""
        if body is None:
            return None
        headers = Headers(headers_raw_to_dict(kept.headers))
        request.meta["download_latency"] = kept.latency
        kind = responsetypes.from_args(headers=headers, url=request.url, body=body)
        return kind(request.url, status=kept.status, headers=headers, body=body, flags=[REPLAYED])


def browser_terms(request: Request) -> dict[str, object]:
    """The meta keys that decide what a browser or a rendering service sends back."""
    return {
        key: value
        for key, value in request.meta.items()
        if str(key).startswith(("playwright", "zyte_api", "impersonate"))
        and key not in ("playwright_page", "playwright_security_details")
        and (key, value) != ("playwright_context", "default")
    }


def _terms(request: Request) -> str:
    """Cookies, credentials, the proxy and the rendering must all agree."""
    headers = sorted(entry for entry in request.headers.items() if entry[0] != b"Referer")
    meta = request.meta
    route = (meta.get("proxy"), meta.get("cookiejar"), sorted(browser_terms(request).items()))
    return digest(request.url.partition("#")[0], repr(headers), repr(route))
