"""What users write in place of canonbot: dropping a page's items if a hash of it was seen."""

import hashlib
from collections.abc import AsyncIterator
from typing import Any

from scrapy.http import Response, TextResponse


class HeadingsAndParagraphs:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()

    def text_of(self, response: TextResponse) -> str:
        return " ".join(response.css("h1 ::text, p ::text").getall())

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        assert isinstance(response, TextResponse)
        digest = hashlib.sha1(self.text_of(response).encode()).digest()
        is_new = digest not in self._seen
        self._seen.add(digest)
        async for item in result:
            if is_new:
                yield item


class ExtractedText(HeadingsAndParagraphs):
    def text_of(self, response: TextResponse) -> str:
        import trafilatura

        return trafilatura.extract(response.text) or ""
