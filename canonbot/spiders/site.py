"""Crawls one site from one URL, and yields the address and title of each page."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor
from scrapy.spidermiddlewares.httperror import HttpError
from twisted.python.failure import Failure

from canonbot.core.urls import is_web, site_of, url_key


class SiteSpider(Spider):
    """Follows the links that stay on the site of ``url``, or on the one that it redirects to."""

    name = "site"

    def __init__(self, url: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.url = url
        self.failure = ""
        """Why the first page could not be had."""
        self._sites = {site_of(url_key(url))}
        self._links = LinkExtractor()

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self.url, errback=self._failed)

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        site = site_of(url_key(response.url))
        if not response.meta.get("depth"):
            self._sites.add(site)
        if site not in self._sites:
            return
        if not isinstance(response, HtmlResponse):
            yield {"url": response.url, "title": None}
            return
        yield {"url": response.url, "title": response.css("title::text").get()}
        for link in self._links.extract_links(response):
            if is_web(link.url) and site_of(url_key(link.url)) in self._sites:
                yield Request(link.url)

    def _failed(self, failure: Failure) -> None:
        error = failure.value
        if isinstance(error, HttpError):
            self.failure = f"status {error.response.status}"
            return
        nested = getattr(error and error.__cause__, "reasons", None)  # as Twisted reports them
        self.failure = nested[0].getErrorMessage() if nested else str(error)
