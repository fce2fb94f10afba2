"""What the way of an item asks of ``History``. These defaults stand for a crawl with no state."""

from collections.abc import Sequence

from scrapy.http import Response

from canonbot.dedupe.sources import Entry, Source


class PageHistory:
    """For one page, in this order."""

    def place(self, entry: Entry, item: object, has_own_url: bool) -> None:
        """Set the entry's ``url``."""

    def waits_for_its_record(self, entry: Entry) -> bool:
        """True if the item is decided only when the callback has ended, with its record."""
        return False

    async def look_for_notice(self, named_by_url: Sequence[Entry], has_failed: bool) -> None:
        """The callback has ended, and no item that only its URL names is decided yet."""

    async def decide(self, entries: Sequence[Entry]) -> None:
        """On the items of one record, after ``Dedupe``."""

    async def settle(self, entries: Sequence[Entry]) -> None:
        """They have left the pipelines."""

    async def finish(self) -> None:
        """All the page's items have."""


class History:
    def for_page(self, response: Response, source: Source) -> PageHistory:
        return PageHistory()

    def note_unjudged(self, item: object) -> None:
        """An item passes unseen, and may overwrite a record."""

    def note_failure(self, url: str, how: str) -> None:
        """A page's callback has raised."""
