"""Warnings about settings that turn out to have had no effect on a crawl."""

import logging

from scrapy import signals
from scrapy.http import Response
from scrapy.signalmanager import SignalManager

from canonbot.config import Config
from canonbot.core.content.document import Selectors
from canonbot.core.selectors import queries_of

logger = logging.getLogger(__name__)


class IdleSettings:
    def __init__(self, manager: SignalManager, config: Config, selectors: Selectors) -> None:
        self._selectors = selectors
        self._methods: set[str] = set()
        """Of the requests that gave items."""
        manager.connect(self._warn, signals.spider_closed)
        if config.only_new and not config.item_key:
            manager.connect(self._note_item, signals.item_scraped)
            manager.connect(self._note_item, signals.item_dropped)

    def _note_item(self, response: object) -> None:
        if isinstance(response, Response) and response.request is not None:
            self._methods.add(response.request.method)

    def _warn(self) -> None:
        selectors = self._selectors
        for name, css in (("CONTENT", selectors.content), ("IGNORE", selectors.ignore)):
            for query in queries_of(css):
                if selectors.has_matched.get(query.typed) is False:
                    logger.warning(
                        "CANONBOT_%s_SELECTOR: %r matched nothing on any page. Check the spelling.",
                        name,
                        query.typed,
                    )
        if self._methods and "GET" not in self._methods:
            logger.warning(
                "CANONBOT_ONLY_NEW had no effect: every item came from a %s request, and only "
                "the replies to GET requests are compared. Name each record with "
                "CANONBOT_ITEM_KEY.",
                " or ".join(sorted(self._methods)),
            )
