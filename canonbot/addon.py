"""The one line of set-up."""

from scrapy.settings import BaseSettings

from canonbot.config import Config
from canonbot.crawling.exports import watch_exports, write_as_json_in_csv
from canonbot.crawling.startup import plain_errors
from canonbot.middlewares import (
    CallbackWatchMiddleware,
    CanonicalChainMiddleware,
    CanonicalHeaderMiddleware,
    SharedDownloadMiddleware,
    SkipDownloadMiddleware,
)
from canonbot.pipelines import DedupePipeline, GroupStatsPipeline

_COMPONENTS: list[tuple[str, type, int]] = [
    # After offsite, and before anything adds credentials to a request that may have to be stored.
    ("DOWNLOADER_MIDDLEWARES", SkipDownloadMiddleware, 60),
    # Sees responses after retries, redirects and decompression.
    ("DOWNLOADER_MIDDLEWARES", CanonicalHeaderMiddleware, 540),
    # After cookies and proxies are set, and before the downloader's statistics count a request.
    ("DOWNLOADER_MIDDLEWARES", SharedDownloadMiddleware, 840),
    # Last to see an item, so that the object it sees is the one that the first pipeline gets.
    ("SPIDER_MIDDLEWARES", CanonicalChainMiddleware, 10),
    # Next to the spider, so that no other middleware can hide an exception from it.
    ("SPIDER_MIDDLEWARES", CallbackWatchMiddleware, 9000),
    ("ITEM_PIPELINES", DedupePipeline, 0),
    ("ITEM_PIPELINES", GroupStatsPipeline, 1),
]


class Addon:
    def update_settings(self, settings: BaseSettings) -> None:
        with plain_errors():
            config = Config.from_settings(settings)
        if not config.enabled:
            return
        for setting, component, priority in _COMPONENTS:
            settings.setdefault_in_component_priority_dict(setting, component, priority)
        if config.state:
            from canonbot.extras.history import HistoryMiddleware

            # It sees what is left of a request after retries and redirects.
            settings.setdefault_in_component_priority_dict(
                "DOWNLOADER_MIDDLEWARES", HistoryMiddleware, 530
            )
        if config.item_field:
            write_as_json_in_csv(settings, config.item_field)
        if config.state or settings["JOBDIR"]:
            watch_exports(settings)
