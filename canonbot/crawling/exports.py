"""Whether the items that were scraped have reached the user. Pipelines and feeds buffer them."""

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter

from canonbot.crawling import compat


class ExportWatch:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._failure = ""
        compat.watch_signals(crawler, self._receiver_failed)
        crawler.signals.connect(self._spider_opened, signals.spider_opened)

    def _spider_opened(self) -> None:
        compat.watch_closing(self._crawler, self._fail)

    def _fail(self, what: str) -> None:
        self._failure = self._failure or what

    def _receiver_failed(self, signal: object, receiver: object) -> None:
        if isinstance(getattr(receiver, "__self__", None), FeedExporter):
            self._fail("A feed")
        elif signal is signals.item_scraped or signal is signals.spider_closed:
            self._fail(f"The signal handler {getattr(receiver, '__qualname__', receiver)}")

    @property
    def failure(self) -> str:
        """What failed, as the subject of a sentence; empty if nothing did."""
        assert self._crawler.stats is not None
        stats = self._crawler.stats.get_stats()
        if any(name.startswith("feedexport/failed_count") for name in stats):
            self._fail("A feed")
        return self._failure
