"""Spiders with fuller items. A stock crawl imports this module, so it must not import canonbot."""

import hashlib
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from scrapy.http import Response, TextResponse

from benchmarks.crawling import TitleSpider

# Each field of a record: where the spider reads it, and the markup that holds it.
FIELDS = {
    "title": ("title::text", "<title>{}</title>"),
    "description": (
        "meta[name=description]::attr(content)",
        '<meta name="description" content="{}">',
    ),
    "aside": ("#delivery::text", '<aside id="delivery">{}</aside>'),
    "attribute": ("#offer::attr(data-stock)", '<div id="offer" data-stock="{}"></div>'),
    "script": ("#seats::text", '<script id="seats">var seats = {}</script>'),
}


class ArticleSpider(TitleSpider):
    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        yield {
            "url": response.url,
            "title": response.css("title::text").get(),
            "paragraphs": response.css("p::text").getall(),
        }


class RecordSpider(TitleSpider):
    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        yield {
            **{name: response.css(css).get() for name, (css, _) in FIELDS.items()},
            "url": response.url,
            "url_hash": hashlib.sha1(response.url.encode()).hexdigest(),
            "timestamp": time.time(),
            **stamps(),
        }


class ApiSpider(TitleSpider):
    """Yields each entry of a JSON list."""

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        assert isinstance(response, TextResponse)
        for entry in response.json():
            yield {**entry, **stamps()}


def stamps() -> dict[str, str]:
    return {"scraped_at": datetime.now(UTC).isoformat(), "id": str(uuid.uuid4())}
