"""What judging needs from the outside."""

from typing import Protocol

from canonbot.core.pages import Page, Reply


class Count(Protocol):
    """Adds to a named counter."""

    def __call__(self, name: str, amount: int = 1, /) -> None: ...


class Fetcher(Protocol):
    """Fetches on behalf of one page, the way that page was fetched."""

    async def target(self, url: str, key: str) -> Page | str:
        """Fetch and record a target; or say why not, as a chain's ending."""
        ...

    def on_site_of(self, page: Page) -> "Fetcher":
        """One that may ask the site of another page, which redirected to this one."""
        ...

    async def again(self, page: Page) -> Reply | None:
        """A fresh reply for a page, which is not recorded."""
        ...
