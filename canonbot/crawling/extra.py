"""The moments of a crawl at which an extra can act, beside those that Scrapy gives its hook."""

from scrapy import Request
from scrapy.http import Response

from canonbot.crawling.itemflow import Visit


class Extra:
    """An extra's hook subclasses this, and adds itself to ``CrawlParts.extras``."""

    async def open(self) -> None:
        """This worker has joined its run, and no request has been made."""

    async def catch_up(self) -> None:
        """Called each second if the state is shared: take in what other workers have stored."""

    async def response_decoded(self, request: Request, response: Response) -> None:
        """A response has come through retries, redirects and decompression."""

    async def page_finished(self, visit: Visit) -> None:
        """A page's callback has ended, and its items have left the pipelines."""

    async def request_finished(self, request: Request) -> None:
        """Nothing more is done with its response, whether that was a page of ours or not."""

    async def ask_again(self) -> bool:
        """History is about to look for missed records. True if this has scheduled requests."""
        return False

    async def finish(self) -> None:
        """No more requests are made."""

    async def commit(self) -> None:
        """The feeds are written, and this worker has closed cleanly."""
