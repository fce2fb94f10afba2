"""Answering a crawl's requests from memory, for sites on many hosts and with no server's CPU."""

from collections.abc import Callable

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from scrapy.utils.asyncio import sleep

from testsite.site import Answer


class FromMemory(BaseDownloadHandler):
    answer: Callable[[str], Answer]
    """From a URL. Set it before the crawl."""

    async def download_request(self, request: Request) -> Response:
        await sleep(0)
        answer = FromMemory.answer(request.url)
        headers, body = Headers(), answer.payload
        for name, value in answer.headers:
            headers.appendlist(name, value)
        headers.setdefault("Content-Type", answer.content_type)
        kind = responsetypes.from_args(headers, request.url, body=body)
        return kind(request.url, answer.status, headers, body)


FROM_MEMORY = {"DOWNLOAD_HANDLERS": {"http": FromMemory, "https": FromMemory}}
