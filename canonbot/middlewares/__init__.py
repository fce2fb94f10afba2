"""The middlewares that the add-on installs. Each can also be listed by hand."""

from canonbot.middlewares.downloader import (
    CanonicalHeaderMiddleware,
    SharedDownloadMiddleware,
    SkipDownloadMiddleware,
)
from canonbot.middlewares.spider import CallbackWatchMiddleware, CanonicalChainMiddleware

__all__ = [
    "CallbackWatchMiddleware",
    "CanonicalChainMiddleware",
    "CanonicalHeaderMiddleware",
    "SharedDownloadMiddleware",
    "SkipDownloadMiddleware",
]
