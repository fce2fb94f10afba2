"""A cookie jar for one request, with copies of the spider's cookies."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.utils.httpobj import urlparse_cached

from canonbot.crawling import compat

_numbers = count()


@contextmanager
def own_jar(crawler: Crawler, request: Request) -> Iterator[None]:
    """Whatever the reply sets is thrown away with the jar."""
    middlewares = compat.downloader_middlewares(crawler)
    cookies = next((m for m in middlewares if isinstance(m, CookiesMiddleware)), None)
    if cookies is None:
        yield
        return
    spiders = cookies.jars.get(request.meta.get("cookiejar"))
    name = request.meta["cookiejar"] = f"canonbot-{next(_numbers)}"
    if spiders is not None:
        for cookie in compat.cookies_for(spiders, urlparse_cached(request).hostname or ""):
            cookies.jars[name].set_cookie(cookie)
    try:
        yield
    finally:
        cookies.jars.pop(name, None)
