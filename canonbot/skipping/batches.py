"""The first requests for each shape of URL go in batches, so that a rule can be learned between."""

from cachetools import LRUCache

from canonbot.core.pages import Page
from canonbot.core.urlrules.rules import ANY
from canonbot.core.urls import Address
from canonbot.core.words import has_digit
from canonbot.skipping.evidence import MIN_PAIRS
from canonbot.skipping.induction import scopes

BATCH = 10
BATCHED = 3 * BATCH
"""The requests for one shape that go in batches. Later ones do not wait."""


def shape_of(key: str) -> str:
    """What the addresses have in common that one rule could cover.

    >>> shape_of("http://h/product/kettle?ref=mail&reply=17")
    'http://h/product/*?ref=mail&reply=*'
    """
    address = Address.of(key)
    query = "&".join(
        f"{name}={ANY if has_digit(value) else value}" for name, value in address.params
    )
    return f"{address.origin}{scopes(address.path)[-1]}?{query}"


class CopyShapes:
    """The shapes of URL whose pages keep proving to be copies of pages that wait in the queue.

    A rule needs pairs of which the spider has read both pages. More copies would bring none, so
    the pages in the queue should go first.
    """

    def __init__(self) -> None:
        self.scheduled: LRUCache[str, bool] = LRUCache(20_000)
        self._in_a_row: LRUCache[str, int] = LRUCache(10_000)

    def note(self, page: Page, canonical: Page) -> None:
        shape = shape_of(page.key)
        if canonical.key == page.key or canonical.url not in self.scheduled:
            self._in_a_row.pop(shape, None)
        elif not canonical.for_spider:
            self._in_a_row[shape] = self._in_a_row.get(shape, 0) + 1

    def __contains__(self, shape: str) -> bool:
        return self._in_a_row.get(shape, 0) > MIN_PAIRS
