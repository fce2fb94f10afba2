"""All that canonbot uses of Scrapy and its plug-ins beyond their documented API.

Each name has a test in ``tests/crawling/test_undocumented.py`` that fails if the library changes.
"""

from typing import Any

from scrapy import Spider
from scrapy.utils.serialize import ScrapyJSONEncoder

PROXY_BY_SCHEME = "_scheme_proxy"
"""The meta key of a request whose proxy came from the environment, and so depends on its URL."""
SLOT_STAMP = "_download_slot_stamp"
"""The meta key that says that Scrapy chose ``download_slot``, so a redirect may get another."""


def is_a_crawl(spider: Spider | None) -> bool:
    """False under Scrapy's tools for debugging, which must not touch a crawl's state or results.

    ``shell`` starts with no spider. ``fetch``, ``view``, ``parse`` and ``check`` replace ``start``.
    """
    return spider is not None and not spider.start.__module__.startswith("scrapy.commands.")


class FeedEncoder(ScrapyJSONEncoder):
    """Writes a value as a JSON feed does. What a feed would refuse is written as its ``repr``."""

    def default(self, o: Any) -> Any:
        try:
            return super().default(o)
        except TypeError:
            return repr(o)
