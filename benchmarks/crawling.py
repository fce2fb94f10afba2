"""One measured crawl."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from scrapy import Request, Spider, signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor

from benchmarks.processes import peak_mb

STOCK: dict[str, Any] = {}
CANONBOT = {"ADDONS": {"canonbot.Addon": 100}}
SKIPPING = {**CANONBOT, "CANONBOT_SKIP_DOWNLOADS": True}

_SETTINGS = {
    "LOG_LEVEL": "ERROR",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}


class Measured(NamedTuple):
    cpu: float
    """From the spider's opening to the engine's stop: result files count, imports do not."""
    seconds: float
    requests: int
    items: list[dict[str, Any]]
    state_size: int
    peak_mb: float
    received: int
    """Bytes of headers and bodies, as they came from the server."""


class TitleSpider(Spider):
    name = "titles"
    allowed_domains = ["127.0.0.1", "bench.test"]  # saved pages name real hosts
    urls: Sequence[str] = ()

    async def start(self) -> AsyncIterator[Request]:
        for url in self.urls:
            yield Request(url)

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            yield {"url": response.url, "title": response.css("title::text").get()}


class LinkSpider(TitleSpider):
    """Follows the links on the server of its first URL."""

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            yield self.item(response)
            origin = "/".join(self.urls[0].split("/")[:3])
            obeys_nofollow = self.settings.getbool("OBEY_NOFOLLOW")
            for link in LinkExtractor().extract_links(response):
                if link.url.startswith(f"{origin}/") and not (obeys_nofollow and link.nofollow):
                    yield Request(link.url.partition("#")[0])

    def item(self, response: HtmlResponse) -> dict[str, Any]:
        return {"url": response.url, "title": response.css("title::text").get()}


def crawl(
    spider: type[Spider],
    urls: Sequence[str],
    settings: Mapping[str, Any],
    counts_bytes: bool = False,
    keeps_items: bool = True,
) -> Measured:
    items: list[dict[str, Any]] = []
    sizes: list[int] = []
    moments: list[tuple[float, float]] = []

    def collect(item: dict[str, Any]) -> None:
        items.append(item)

    def downloaded(response: Response) -> None:
        sizes.append(len(response.body) + len(response.headers.to_string()))

    def note_time() -> None:
        moments.append((time.process_time(), time.perf_counter()))

    with TemporaryDirectory() as folder:
        process = AsyncCrawlerProcess({**_SETTINGS, "CANONBOT_OUTPUT": folder, **settings})
        crawler = process.create_crawler(spider)
        if keeps_items:
            crawler.signals.connect(collect, signals.item_scraped)
        if counts_bytes:
            crawler.signals.connect(downloaded, signals.response_downloaded)
        crawler.signals.connect(note_time, signals.spider_opened)
        process.crawl(crawler, urls=urls)
        process.start()
        note_time()
        state_size = sum(path.stat().st_size for path in Path(folder).glob("state/*"))
    (cpu_then, then), (cpu_now, now) = moments
    assert crawler.stats is not None
    requests = len(sizes) if counts_bytes else crawler.stats.get_value("downloader/request_count")
    return Measured(
        cpu_now - cpu_then, now - then, requests, items, state_size, peak_mb(), sum(sizes)
    )
