"""The findings that take a second page, or a page and its mentions."""

from collections.abc import Awaitable, Callable, Iterator

from canonbot.core import chains
from canonbot.core.findings import Finding
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.stores.records import Mentions

Find = Callable[[str], Awaitable[Page | None]]
"""From a key to the page that was recorded for it."""

_NOT_DEAD = (401, 403, 408, 429)  # these refuse this visitor, and say nothing of the page
_SHOWN = 3


async def findings_of_mentions(
    page: Page, mentions: Mentions, canonical: str, find: Find
) -> list[Finding]:
    """``canonical`` is set if the page is a verified alias."""
    findings = [Finding("sitemap-unreadable", mentions.problem)] if mentions.problem else []
    if mentions.sitemap and not page.skipped_by:
        findings += _of_listing(page, mentions.sitemap)
    if mentions.linked_from and page.status in (301, 308):
        canonical = (await _way_of(page, find))[-1]
        end = await find(url_key(canonical))
        canonical = "" if end is not None and (_is_dead(end) or end.location) else canonical
    if mentions.linked_from and canonical:
        findings.append(Finding("link-to-alias", canonical))
    return findings


def _of_listing(page: Page, sitemap: str) -> Iterator[Finding]:
    if page.location:
        yield Finding("sitemap-lists-redirect", f"{sitemap}; it leads to {page.location}")
    elif _is_dead(page):
        yield Finding("sitemap-lists-dead", f"{sitemap} ({page.status})")
    if _is_alias(page):
        yield Finding("sitemap-lists-alias", f"{sitemap}; it declares {page.target}")
    if page.noindex:
        yield Finding("sitemap-lists-noindex", sitemap)


async def findings_of_redirect(page: Page, find: Find) -> list[Finding]:
    """Only the first URL of a chain gets the finding."""
    way = [] if page.skipped_by or page.is_redirected_to else await _way_of(page, find)
    return [Finding("redirect-chain", " -> ".join(way))] if len(way) > 2 else []


async def _way_of(page: Page, find: Find) -> list[str]:
    """The page's URL, and each that its redirects lead to."""
    way = [page.url]
    step: Page | None = page
    while step is not None and step.location and len(way) <= chains.MAX_REDIRECTS:
        way.append(step.location)
        step = await find(url_key(step.location)) if way.count(step.location) == 1 else None
        step = None if step is None or step.skipped_by else step
    return way


async def findings_of_alternates(page: Page, find: Find) -> list[Finding]:
    """An alias repeats its canonical's links, so its own are not checked."""
    if _is_alias(page):
        target = await find(page.target)
        return list(_of_target(page, target)) if target is not None and target.encoding else []
    found: dict[str, list[str]] = {}
    for language, key in page.alternates:
        other = await find(key) if key != page.key else None
        if other is None or other.skipped_by:
            continue
        code = _of_alternate(page, other, language)
        if code:
            found.setdefault(code, []).append(f"{language}: {key}")
    findings = [Finding(code, ", ".join(links[:_SHOWN])) for code, links in found.items()]
    copy = await find(page.amp_copy) if page.amp_copy not in ("", page.key) else None
    if copy is not None and copy.encoding and copy.target != page.key:
        findings.append(Finding("amp-unpaired", f"{copy.url} does not declare this page"))
    elif copy is not None and _is_dead(copy):
        findings.append(Finding("amp-unpaired", f"{copy.url} answers {copy.status}"))
    return findings


def _of_alternate(page: Page, other: Page, language: str) -> str:
    if other.location and language == "x-default":  # it may send each visitor to their language
        return ""
    if other.location or _is_alias(other):
        return "hreflang-to-alias"
    if _is_dead(other):
        return "hreflang-to-dead"
    is_read = other.encoding and not other.has_unread_alternates
    returns = any(key == page.key for _, key in other.alternates)
    return "hreflang-no-return" if is_read and not returns else ""


def _of_target(page: Page, target: Page) -> Iterator[Finding]:
    own, other = _language_of(page), _language_of(target)
    if own and other and own != other:
        yield Finding("target-other-language", f"{own} declares {other}: {target.url}")
    if page.is_amp and target.amp_copy != page.key and not _is_alias(target):
        is_its_alias = page.key.partition("?")[0] == target.amp_copy
        if not is_its_alias and not target.is_amp:
            yield Finding("amp-unpaired", f"{target.url} does not name this copy")


def _language_of(page: Page) -> str:
    """By its own ``hreflang`` link if it has one, since templates often fix ``lang``."""
    own = (language for language, key in page.alternates if key == page.key)
    language = next((name for name in own if name != "x-default"), page.language)
    return language.replace("_", "-").partition("-")[0]


def _is_alias(page: Page) -> bool:
    return page.target not in ("", page.key)


def _is_dead(page: Page) -> bool:
    return page.status >= 400 and page.status not in _NOT_DEAD
