"""The middlewares that the add-on installs in every crawl."""

from scrapy.utils.misc import load_object

from canonbot.components import SKIPPING
from canonbot.middlewares.downloader import CanonicalHeaderMiddleware, SharedDownloadMiddleware
from canonbot.middlewares.spider import CallbackWatchMiddleware, CanonicalChainMiddleware

__all__ = [
    "CallbackWatchMiddleware",
    "CanonicalChainMiddleware",
    "CanonicalHeaderMiddleware",
    "SharedDownloadMiddleware",
]


def __getattr__(name: str) -> object:
    """Settings may name ``SkipDownloadMiddleware`` here too. Its extra is then imported."""
    if name == "SkipDownloadMiddleware":
        return load_object(SKIPPING.path)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
