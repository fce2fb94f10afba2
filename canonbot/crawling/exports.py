"""Whether the items that were scraped have reached the user. Pipelines and feeds buffer them."""

import scrapy
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter

from canonbot.crawling import compat
from canonbot.signals import record_changed

_FEED_EXPORTER = "scrapy.extensions.feedexport.FeedExporter"


class ExportWatch:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._failure = ""
        self.patches = compat.Patches(crawler)
        self.patches.watch_signals(self._receiver_failed)
        crawler.signals.connect(self._spider_opened, signals.spider_opened)

    def _spider_opened(self) -> None:
        settings, extensions = self._crawler.settings, self._crawler.extensions
        assert extensions is not None
        self.patches.watch_pipelines(lambda: self._fail("A pipeline"))
        exporters = [e for e in extensions.middlewares if isinstance(e, FeedExporter)]
        for exporter in exporters:
            self.patches.watch_feed(exporter, lambda: self._fail("A feed"))
        priority = settings.get_component_priority_dict_with_base("EXTENSIONS").get(_FEED_EXPORTER)
        if settings.getdict("FEEDS") and priority is not None and not exporters:
            self._fail("A feed")  # it switches itself off for an unknown storage or format

    def _fail(self, what: str) -> None:
        self._failure = self._failure or what

    def _receiver_failed(self, signal: object, receiver: object) -> None:
        if isinstance(getattr(receiver, "__self__", None), FeedExporter):
            self._fail("A feed")
        elif signal in (signals.item_scraped, signals.spider_closed, record_changed):
            self._fail(f"The signal handler {getattr(receiver, '__qualname__', receiver)}")

    @property
    def failure(self) -> str:
        """Ask once the engine has stopped. What failed, as the subject of a sentence; or empty."""
        assert self._crawler.stats is not None
        stats = self._crawler.stats.get_stats()
        if any(name.startswith("feedexport/failed_count") for name in stats):
            self._fail("A feed")
        if self.patches.never_called:  # an export may have failed unseen
            methods = ", ".join(sorted(self.patches.never_called))
            self._fail(f"canonbot's patch for {methods} in Scrapy {scrapy.__version__}")
        return self._failure
