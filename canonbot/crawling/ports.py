"""What the core asks of ``History``, which is there only if the user keeps a state."""

from collections.abc import Sequence
from typing import Protocol

from scrapy.http import Response

from canonbot.dedupe.sources import Entry, Source


class PageHistory(Protocol):
    """For one page, in this order."""

    def place(self, entry: Entry, item: object, has_own_url: bool) -> None:
        """Set the entry's ``url``."""
        ...

    async def look_for_notice(self, named_by_url: Sequence[Entry], has_failed: bool) -> None:
        """The callback has ended, and no item that only its URL names is decided yet."""
        ...

    async def decide(self, entries: Sequence[Entry]) -> None:
        """On the items of one record, after ``Dedupe``."""
        ...

    async def settle(self, entries: Sequence[Entry]) -> None:
        """They have left the pipelines."""
        ...

    async def finish(self) -> None: ...


class History(Protocol):
    def for_page(self, response: Response, source: Source) -> PageHistory: ...

    def note_unjudged(self, item: object) -> None:
        """An item passes unseen, and may overwrite a record."""
        ...

    def note_failure(self, url: str, how: str) -> None: ...
