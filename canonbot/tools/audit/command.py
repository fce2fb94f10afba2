"""``canonbot crawl``: one site, with no project."""

import logging
from argparse import Namespace
from collections.abc import Mapping
from math import inf
from typing import Any

from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.settings import Settings

from canonbot.config import Config
from canonbot.core.urls import is_web, resolve, site_of
from canonbot.crawling.meta import without
from canonbot.dedupe.copies import WOULD_DROP
from canonbot.errors import CanonbotError
from canonbot.output import safe_name
from canonbot.reports.summary import summarise
from canonbot.reports.text import plural
from canonbot.signals import results_ready
from canonbot.tools.audit.spider import SiteSpider
from canonbot.tools.terminal import EXIT_INTERRUPTED, Progress, conclude

SETTINGS = {
    "ADDONS": {"canonbot.Addon": 100},
    "USER_AGENT": "canonbot",
    "ROBOTSTXT_OBEY": True,
    "AUTOTHROTTLE_ENABLED": True,
    "AUTOTHROTTLE_START_DELAY": 1.0,
    "CONCURRENT_REQUESTS": 4,
    "DOWNLOAD_TIMEOUT": 60,
    "DOWNLOAD_MAXSIZE": 64 * 2**20,
    # Breadth first, so that a page limit leaves out the far corners of a site.
    "DEPTH_PRIORITY": 1,
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
    "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": True,
    "LOG_LEVEL": "WARNING",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}
# An item that holds only its address is judged by its page, so any change in the content is listed.
_WITH_A_STATE = {
    "CANONBOT_ONLY_NEW": True,
    "CANONBOT_URL_FIELD": "url",
    "CANONBOT_IGNORE_FIELDS": ["title"],
}


def crawl(args: Namespace) -> int:
    written = args.url.strip()
    start = written if "://" in written else f"https://{written}"
    url = resolve(start, start)
    if url is None or not is_web(url):
        raise CanonbotError(f"{written} is not an http or https URL.")
    settings = Settings(SETTINGS)
    settings.set("CLOSESPIDER_PAGECOUNT", args.max_pages)
    settings.set("CANONBOT_OUTPUT", args.output)
    settings.setdict(dict(args.settings), priority="cmdline")
    if settings["CANONBOT_STATE"]:
        settings.setdict(_WITH_A_STATE, "default")
    if not Config.from_settings(settings).enabled:
        raise CanonbotError("CANONBOT_ENABLED is false, so there is nothing to do.")

    process = AsyncCrawlerProcess(settings)
    if settings["LOG_LEVEL"] != "DEBUG":
        for name in ("scrapy.downloadermiddlewares.robotstxt", "scrapy.core.scraper"):
            logging.getLogger(name).addFilter(_without_traceback)
    crawler = process.create_crawler(SiteSpider)
    watch = _Watch(crawler)
    process.crawl(crawler, url=url, name=safe_name(site_of(url)))
    process.start()

    if watch.stats is None:
        raise CanonbotError("The crawl ended without writing its results; see the log above.")
    assert isinstance(crawler.spider, SiteSpider)
    if crawler.spider.failure:
        hint = "" if "://" in written else f" (for a site without TLS, give http://{written})"
        raise CanonbotError(f"Cannot crawl {url}: {crawler.spider.failure}{hint}")
    if watch.reason == "shutdown":
        print(f"Interrupted: these results cover a part of the site.\n{summarise(watch.stats)}")
        return EXIT_INTERRUPTED
    if watch.reason == "closespider_pagecount":
        print(f"Stopped at the limit of {watch.limit:,} responses; --max-pages sets it.")
    return conclude(watch.stats, args.fail_on)


def _without_traceback(record: logging.LogRecord) -> bool:
    """A site that does not answer is news, but not a bug."""
    if str(record.msg).startswith("Error downloading"):
        record.exc_info = None
    return True


class _Watch:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._progress = Progress()
        self.limit = crawler.settings.getint("CLOSESPIDER_PAGECOUNT")
        self.stats: Mapping[str, Any] | None = None
        self.reason = ""
        crawler.signals.connect(self._response_received, signals.response_received)
        crawler.signals.connect(self._results_ready, results_ready)
        crawler.signals.connect(self._spider_closed, signals.spider_closed)

    def _response_received(self) -> None:
        assert self._crawler.stats is not None
        value = self._crawler.stats.get_value
        done, dropped = value("canonbot/pages", 0), value("canonbot/items/dropped", 0)
        queued = value("scheduler/enqueued", 0) - value("scheduler/dequeued", 0)
        expected = min(done + queued, self.limit or inf)
        text = f"{plural(done, 'page')}, {plural(dropped, 'duplicate')}, {queued:,} queued"
        self._progress.show(done / max(expected, 1), text)

    def _results_ready(self, stats: Mapping[str, Any]) -> None:
        """The spider's items hold only a title, so advice on equal ones would mislead."""
        self.stats = {**stats, "counts": without(stats["counts"], [WOULD_DROP])}

    def _spider_closed(self, reason: str) -> None:
        self.reason = reason
        self._progress.clear()
