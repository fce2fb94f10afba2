"""Following declarations from page to page. A walk is iterative, and always ends."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from canonbot.core.pages import FAILED, Page
from canonbot.core.urls import url_key

UNDECLARED = "undeclared"
RESOLVED = "resolved"
"""It reached a page that declares itself, or nothing."""
LOOP = "loop"
DEAD = "dead"
BARRED = "barred"
"""robots.txt forbids the target."""
OFFSITE = "offsite"
UNFETCHED = "unfetched"
SPARED = "spared"
"""A rule equates the target with a page that was fetched."""
TOO_LONG = "too-long"

MAX_REDIRECTS = 10
REMOVED = (404, 410)
"""The statuses by which a site says that a page does not exist."""

_SAYS_NOTHING = (304, 429)  # Not Modified, Too Many Requests

Ask = Callable[[str], Awaitable[Page | str]]
"""Finds what a URL answers, or says why not: OFFSITE, SPARED or UNFETCHED."""


class Chain(Struct, frozen=True):
    end: str
    """undeclared, resolved, loop, dead, barred, offsite, spared, unfetched or too-long."""
    steps: tuple[Page, ...] = ()
    """The pages reached by declarations, in order, each after any redirects."""
    urls: tuple[str, ...] = ()
    """Every URL on the way from the page's own, with redirects and the one where it stopped."""
    cause: str = ""
    """Why a target is dead, or why the reply to a request for it says nothing."""
    redirected: bool = False
    """Whether the page's own target redirects."""


async def follow(url: str, ask: Ask) -> tuple[list[str], Page | str]:
    """The URLs on the way through any redirects, and what the last of them answered.

    If that is still a redirect, there are too many. A skipped page leads to its stand-in.
    """
    urls = [url]
    found = await ask(url)
    while isinstance(found, Page) and found.location and len(urls) <= MAX_REDIRECTS:
        urls.append(found.location)
        found = await ask(found.location)
    return urls, found


async def walk(page: Page, ask: Ask, max_hops: int) -> Chain:
    if page.declaration is None:
        return Chain(UNDECLARED)
    steps: list[Page] = []
    urls = [page.url]
    # A target may redirect back to the page that declares it. To an earlier one, that is a loop.
    endings = {page.key: RESOLVED}
    current, redirected = page, False

    def ending(end: str, cause: str = "") -> Chain:
        return Chain(end, tuple(steps), tuple(urls), cause, redirected)

    async def ask_if_new(url: str) -> Page | str:
        found = endings.get(url_key(url)) or await ask(url)
        return SPARED if isinstance(found, Page) and found.skipped_by else found

    while current.declaration is not None and current.target != current.key:
        if len(steps) == max_hops:
            return ending(TOO_LONG)
        way, found = await follow(current.declaration.url, ask_if_new)
        urls += way
        if not steps:
            redirected = len(way) > 1
        if isinstance(found, str):
            return ending(found)
        if found.location:
            return ending(DEAD, "too many redirects")
        if found.error == FAILED:
            return ending(UNFETCHED)
        if not found.ok:
            return ending(*_end_at_failure(found))
        endings |= {current.key: LOOP, found.key: RESOLVED}
        current = found
        steps.append(found)
    return ending(RESOLVED)


def _end_at_failure(target: Page) -> tuple[str, str]:
    """The end of a chain whose target gave no page, and the cause."""
    cause = target.error or str(target.status)
    if target.status in _SAYS_NOTHING or cause.startswith(UNFETCHED):
        return UNFETCHED, cause
    return BARRED if cause == BARRED else DEAD, cause
