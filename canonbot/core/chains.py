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

Lookup = Callable[[str, str], Awaitable[Page | str]]
"""Given a URL and its key, finds the page, or says why not: OFFSITE, SPARED or UNFETCHED."""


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


async def walk(page: Page, lookup: Lookup, max_hops: int) -> Chain:
    if page.declaration is None:
        return Chain(UNDECLARED)
    steps: list[Page] = []
    urls = [page.url]
    visited = {page.key}
    current, redirected = page, False

    def ending(end: str, cause: str = "") -> Chain:
        return Chain(end, tuple(steps), tuple(urls), cause, redirected)

    while current.declaration is not None and current.target != current.key:
        if len(steps) == max_hops:
            return ending(TOO_LONG)
        url, key = current.declaration.url, current.target
        for _ in range(MAX_REDIRECTS):
            urls.append(url)
            if key == current.key:  # the target redirects back to the page that declares it
                return ending(RESOLVED)
            if key in visited:
                return ending(LOOP)
            found = await lookup(url, key)
            if isinstance(found, str):
                return ending(found)
            if found.skipped_by:
                return ending(SPARED)
            if not found.location:
                break
            redirected |= not steps
            url, key = found.location, url_key(found.location)
        else:
            return ending(DEAD, "too many redirects")
        if found.error == FAILED or not found.ok:
            return ending(*_end_at_failure(found))
        current = found
        steps.append(found)
        visited.add(found.key)
    return ending(RESOLVED)


def _end_at_failure(target: Page) -> tuple[str, str]:
    """The end of a chain whose target gave no page, and the cause."""
    if target.error == FAILED:
        return UNFETCHED, ""
    cause = target.error or str(target.status)
    if target.status in _SAYS_NOTHING or cause.startswith(UNFETCHED):
        return UNFETCHED, cause
    return BARRED if cause == BARRED else DEAD, cause
