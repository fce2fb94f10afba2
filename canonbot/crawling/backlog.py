"""The pages that wait for their verdict."""

from asyncio import Event, timeout
from contextlib import suppress


class Backlog:
    """Counts the pages that are being matched. Enter it for each.

    Scrapy limits the bytes of the responses in memory. A page that waits holds far more than its
    body, so the spider's downloads also wait for this count to fall.
    """

    def __init__(self) -> None:
        self._pages = 0
        self._shrunk = Event()

    def __enter__(self) -> None:
        self._pages += 1

    def __exit__(self, *error: object) -> None:
        self._pages -= 1
        shrunk, self._shrunk = self._shrunk, Event()
        shrunk.set()

    async def wait_until(self, pages: int, seconds: float) -> None:
        """Wait until no more than this many are left, or the time is up."""
        if self._pages <= pages:
            return
        with suppress(TimeoutError):
            async with timeout(seconds):
                while self._pages > pages:
                    await self._shrunk.wait()
