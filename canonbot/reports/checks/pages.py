"""The findings that take a second page, or a page and its mentions."""

from collections.abc import Awaitable, Callable, Iterator
from html import escape

from canonbot.core import chains
from canonbot.core.findings import REFUSALS, Finding
from canonbot.core.pages import Page
from canonbot.core.urls import split, url_key
from canonbot.stores.records import Mentions

Find = Callable[[str], Awaitable[Page | None]]
"""From a key to the page that was downloaded for it, unless that is a notice."""

_SHOWN = 3
_MAILTO_STAND_IN = "/cdn-cgi/l/email-protection"
"""Cloudflare writes this in place of ``mailto:``, and its script turns it back in the browser."""


async def findings_of_mentions(
    page: Page, mentions: Mentions, canonical: str, find: Find
) -> list[Finding]:
    findings = list(_of_listing(page, mentions.sitemap)) if mentions.sitemap else []
    if mentions.links and page.status in (301, 308):
        way, end = await _way_of(page, find)
        canonical = way[-1] if end is None or (end.ok and not is_alias(end)) else ""
    if mentions.links and canonical:
        findings.append(Finding("link-to-alias", canonical, (f'<a href="{escape(canonical)}">',)))
    return findings


def _of_listing(page: Page, sitemap: str) -> Iterator[Finding]:
    if page.location:
        yield Finding("sitemap-lists-redirect", f"{sitemap}; it leads to {page.location}")
    elif _is_dead(page):
        yield Finding("sitemap-lists-dead", f"{sitemap} ({page.status})")
    if is_alias(page):
        yield Finding("sitemap-lists-alias", f"{sitemap}; it declares {page.target}")
    if page.noindex:
        yield Finding("sitemap-lists-noindex", sitemap)


def findings_of_failure(page: Page, mentions: Mentions, is_only_named: bool) -> Iterator[Finding]:
    if not page.for_spider or page.status == 304 or (is_only_named and _is_dead(page)):
        return
    if split(page.key)[1] == _MAILTO_STAND_IN:
        return
    if page.status not in chains.REMOVED:
        error = page.error.removeprefix(f"{chains.UNFETCHED}: ")
        yield Finding("page-unreadable", error or f"it answers {page.status}")
    elif mentions.links or page.referer:
        yield Finding("link-broken", f"it answers {page.status}")


async def findings_of_redirect(page: Page, find: Find) -> list[Finding]:
    """Only the first URL of a chain gets a finding, and each URL of a circle."""
    way, end = await _way_of(page, find)
    is_first = not page.is_redirected_to or way[-1] == page.url
    if end is not None and end.location and page.for_spider and is_first:
        return [Finding("page-unreadable", f"its redirects never end: {' -> '.join(way)}")]
    is_chain = len(way) > 2 and not page.is_redirected_to
    return [Finding("redirect-chain", " -> ".join(way))] if is_chain else []


async def _way_of(page: Page, find: Find) -> tuple[list[str], Page | None]:
    """The page's URL and each that its redirects lead to, and the page at the last of them."""
    way = [page.url]
    step: Page | None = page
    while step and step.location and way.count(way[-1]) == 1 and len(way) <= chains.MAX_REDIRECTS:
        way.append(step.location)
        step = await find(url_key(step.location))
    return way, step


async def _end_of(key: str, find: Find) -> Page | None:
    page = await find(key)
    return page and (await _way_of(page, find))[1]


async def findings_of_alternates(page: Page, find: Find) -> list[Finding]:
    """An alias repeats its canonical's links, so its own are not checked."""
    if is_alias(page):
        target = await find(page.target)
        return await _of_target(page, target, find) if target and target.encoding else []
    found: dict[str, dict[str, str]] = {}
    for language, key in page.alternates:
        other = await find(key) if key != page.key else None
        code = _of_alternate(page, other, language) if other else ""
        if other and code:
            line = await _right_alternate(code, page, other, language, find)
            found.setdefault(code, {})[f"{language}: {key}"] = line
    findings = [
        Finding(code, ", ".join([*links][:_SHOWN]), (*dict.fromkeys(filter(None, links.values())),))
        for code, links in found.items()
    ]
    copy = await _end_of(page.amp_copy, find) if page.amp_copy else None
    if copy is not None and copy.encoding and page.key not in (copy.key, copy.target):
        line = f'<link rel="canonical" href="{escape(page.url)}">'
        findings.append(Finding("amp-unpaired", f"{copy.url} does not declare this page", (line,)))
    elif copy is not None and _is_dead(copy):
        findings.append(Finding("amp-unpaired", f"{copy.url} answers {copy.status}"))
    return findings


def _of_alternate(page: Page, other: Page, language: str) -> str:
    if other.location and language == "x-default":  # it may send each visitor to their language
        return ""
    if other.location or is_alias(other):
        return "hreflang-to-alias"
    if _is_dead(other):
        return "hreflang-to-dead"
    is_read = (other.encoding or other.alternates) and not other.has_unread_alternates
    returns = any(key == page.key for _, key in other.alternates)
    return "hreflang-no-return" if is_read and not returns else ""


async def _right_alternate(code: str, page: Page, other: Page, language: str, find: Find) -> str:
    """The link that is missing or should be there instead, if it is known."""
    right = await _end_of(other.key, find)
    if code == "hreflang-no-return":
        right, language = page, _language_of(page)
    elif right is not None and is_alias(right):
        target = await find(right.target)
        right = target if target is not None and target.headings == right.headings else None
    if right is None or not right.ok or is_alias(right) or not language:
        return ""
    return f'<link rel="alternate" hreflang="{escape(language)}" href="{escape(right.url)}">'


async def _of_target(page: Page, target: Page, find: Find) -> list[Finding]:
    findings = []
    own, other = (_language_of(each).partition("-")[0] for each in (page, target))
    if own and other and own != other:
        findings.append(Finding("target-other-language", f"{own} declares {other}: {target.url}"))
    if page.is_amp and not is_alias(target) and not target.is_amp:
        named = await _end_of(target.amp_copy, find) if target.amp_copy else None
        is_named = named.key in (page.key, page.key.partition("?")[0]) if named else target.amp_copy
        if not is_named:  # a named URL that was not fetched may redirect here
            line = f'<link rel="amphtml" href="{escape(page.url)}">'
            findings.append(
                Finding("amp-unpaired", f"{target.url} does not name this copy", (line,))
            )
    return findings


def _language_of(page: Page) -> str:
    """By its own ``hreflang`` link if it has one, since templates often fix ``lang``."""
    own = (language for language, key in page.alternates if key == page.key)
    language = next((name for name in own if name != "x-default"), page.language)
    return language.replace("_", "-")


def is_alias(page: Page) -> bool:
    """Search engines do not take og:url for a canonical."""
    is_canonical = page.declaration is not None and page.declaration.source != "og"
    return is_canonical and page.target != page.key


def _is_dead(page: Page) -> bool:
    return page.status >= 400 and page.status not in REFUSALS
