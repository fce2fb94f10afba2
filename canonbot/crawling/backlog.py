"""The pages that wait for their verdict."""

from collections.abc import Callable

_HELD_BY_A_PAGE = 30_000
"""Bytes: the request, the tasks and frames that wait, and the page's record."""


class Backlog:
    """Counts the pages that are being matched. Enter it for each.

    Scrapy stops downloading while too many bytes of responses are in the scraper. A page that waits
    holds far more than its body, so that is added.
    """

    def __init__(self, add_to_scraper_size: Callable[[int], None]) -> None:
        self._add_size = add_to_scraper_size
        self.pages = 0

    def __enter__(self) -> None:
        self.pages += 1
        self._add_size(_HELD_BY_A_PAGE)

    def __exit__(self, *error: object) -> None:
        self.pages -= 1
        self._add_size(-_HELD_BY_A_PAGE)
