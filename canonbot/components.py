"""The components that a crawl needs. An extra's is named here, and imported only when it is on."""

from typing import NamedTuple

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from canonbot.config import Config
from canonbot.errors import SettingError

_DOWNLOADER = "DOWNLOADER_MIDDLEWARES"
_SPIDER = "SPIDER_MIDDLEWARES"
_PIPELINES = "ITEM_PIPELINES"


class Component(NamedTuple):
    setting: str
    path: str
    priority: int


_CORE = (
    # Sees responses after retries, redirects and decompression.
    Component(_DOWNLOADER, "canonbot.middlewares.CanonicalHeaderMiddleware", 540),
    # After cookies and proxies are set, and before the downloader's statistics count a request.
    Component(_DOWNLOADER, "canonbot.middlewares.SharedDownloadMiddleware", 840),
    # Last to see an item, so that the object it sees is the one that the first pipeline gets.
    Component(_SPIDER, "canonbot.middlewares.CanonicalChainMiddleware", 10),
    # Next to the spider, so that no other middleware can hide an exception from it.
    Component(_SPIDER, "canonbot.middlewares.CallbackWatchMiddleware", 9000),
    Component(_PIPELINES, "canonbot.pipelines.DedupePipeline", 0),
    Component(_PIPELINES, "canonbot.pipelines.GroupStatsPipeline", 1),
)
# After offsite, and before anything adds credentials to a request that may have to be stored.
SKIPPING = Component(_DOWNLOADER, "canonbot.extras.skipping.SkipDownloadMiddleware", 60)
# Sees what is left of a request after retries and redirects.
_HISTORY = Component(_DOWNLOADER, "canonbot.extras.history.HistoryMiddleware", 530)
# The statistics count a 304, and every other middleware sees the page that it stands for.
_REVALIDATION = Component(_DOWNLOADER, "canonbot.extras.revalidation.RevalidationMiddleware", 845)


def components_for(config: Config) -> list[Component]:
    components = list(_CORE)
    if config.has_url_rules:
        components.append(SKIPPING)
    if config.state:
        components.append(_HISTORY)
    if config.stores_replies:
        components.append(_REVALIDATION)
    return components


def check_components(settings: BaseSettings, config: Config) -> None:
    """Raise SettingError if one is not installed. A subclass may take its place."""
    for component in components_for(config):
        if not _is_installed(component, settings):
            raise SettingError(
                f'{component.setting} lacks {component.path}. Put "canonbot.Addon" in ADDONS, '
                "and do not set that component to None."
            )


def _is_installed(component: Component, settings: BaseSettings) -> bool:
    wanted = load_object(component.path)
    listed = settings.getdict(component.setting)
    classes = (load_object(name) for name, priority in listed.items() if priority is not None)
    return any(wanted in getattr(found, "__mro__", ()) for found in classes)
