"""The findings that take a second page, or a page and its mentions."""

from collections.abc import Awaitable, Callable, Iterator
from html import escape

from canonbot.core import chains
from canonbot.core.findings import REFUSALS, Finding, is_alias
from canonbot.core.pages import Page
from canonbot.core.urls import split, url_key
from canonbot.stores.records import Mentions

Find = Callable[[str], Awaitable[Page | None]]
"""From a key to the page that was downloaded for it, unless that is a notice."""

_SHOWN = 3
_MAILTO_STAND_IN = "/cdn-cgi/l/email-protection"
"""Cloudflare writes this in place of ``mailto:``, and its script turns it back in the browser."""


def findings_of_sitemap(mentions: Mentions) -> Iterator[Finding]:
    if mentions.problem:
        yield Finding("sitemap-unreadable", mentions.problem)
    if mentions.left_out:
        yield Finding("sitemap-left-out", mentions.left_out)


async def findings_of_mentions(
    page: Page, mentions: Mentions, canonical: str, find: Find
) -> list[Finding]:
    findings = list(_of_listing(page, mentions.sitemap)) if mentions.sitemap else []
    if not mentions.links:
        return findings
    if page.status in (301, 308):
        way, end = await _way_of(page, find)
        canonical = way[-1] if end is None or _is_canonical(end) else ""
    if canonical:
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
    if not page.for_spider or page.status == 304 or split(page.key)[1] == _MAILTO_STAND_IN:
        return
    if is_only_named and _is_dead(page):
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
    page = await find(key) if key else None
    return page and (await _way_of(page, find))[1]


async def findings_of_alternates(page: Page, find: Find) -> list[Finding]:
    """An alias repeats its canonical's links, so its own are not checked."""
    if not is_alias(page):
        return [*await _of_translations(page, find), *await _of_amp_copy(page, find)]
    target = await find(page.target)
    if target is None or not target.encoding:
        return []
    return [*_of_languages(page, target), *await _of_amp_original(page, target, find)]


async def _of_translations(page: Page, find: Find) -> list[Finding]:
    found: dict[str, dict[str, str]] = {}  # by code and link, the line to paste
    for language, key in page.alternates:
        other = await find(key)
        if other is None or key == page.key:
            continue
        link = f"{language}: {key}"
        if other.location and language == "x-default":  # it may send each visitor to their language
            continue
        if other.location or is_alias(other):
            right = await _canonical_of(other, find)
            found.setdefault("hreflang-to-alias", {})[link] = _hreflang(language, right)
        elif _is_dead(other):
            found.setdefault("hreflang-to-dead", {})[link] = ""
        elif _lacks_link_back(other, page):
            found.setdefault("hreflang-no-return", {})[link] = _hreflang(_language_of(page), page)
    return [
        Finding(code, ", ".join([*links][:_SHOWN]), (*dict.fromkeys(filter(None, links.values())),))
        for code, links in found.items()
    ]


def _lacks_link_back(other: Page, page: Page) -> bool:
    is_read = bool(other.encoding or other.alternates) and not other.has_unread_alternates
    return is_read and all(key != page.key for _, key in other.alternates)


async def _canonical_of(alias: Page, find: Find) -> Page | None:
    """Where its redirects end; or the page that that declares, if their headings agree."""
    end = await _end_of(alias.key, find)
    if end is None or not is_alias(end):
        return end
    target = await find(end.target)
    return target if target and target.headings == end.headings else None


def _hreflang(language: str, page: Page | None) -> str:
    """The line to paste; empty if it is not known."""
    if language and page and _is_canonical(page):
        return f'<link rel="alternate" hreflang="{escape(language)}" href="{escape(page.url)}">'
    return ""


async def _of_amp_copy(page: Page, find: Find) -> list[Finding]:
    copy = await _end_of(page.amp_copy, find)
    if copy is None:
        return []
    if copy.encoding and page.key not in (copy.key, copy.target):
        line = f'<link rel="canonical" href="{escape(page.url)}">'
        return [Finding("amp-unpaired", f"{copy.url} does not declare this page", (line,))]
    return [Finding("amp-unpaired", f"{copy.url} answers {copy.status}")] if _is_dead(copy) else []


async def _of_amp_original(page: Page, target: Page, find: Find) -> list[Finding]:
    if not page.is_amp or target.is_amp or is_alias(target):
        return []
    if target.amp_copy:
        named = await _end_of(target.amp_copy, find)
        # A named URL that was not fetched may redirect here.
        if named is None or named.key in (page.key, page.key.partition("?")[0]):
            return []
    line = f'<link rel="amphtml" href="{escape(page.url)}">'
    return [Finding("amp-unpaired", f"{target.url} does not name this copy", (line,))]


def _of_languages(page: Page, target: Page) -> Iterator[Finding]:
    own = _language_of(page).partition("-")[0]
    other = _language_of(target).partition("-")[0]
    if own and other and own != other:
        yield Finding("target-other-language", f"{own} declares {other}: {target.url}")


def _language_of(page: Page) -> str:
    """By its own ``hreflang`` link if it has one, since templates often fix ``lang``."""
    own = (language for language, key in page.alternates if key == page.key)
    language = next((name for name in own if name != "x-default"), page.language)
    return language.replace("_", "-")


def _is_canonical(page: Page) -> bool:
    return page.ok and not is_alias(page)


def _is_dead(page: Page) -> bool:
    return page.status >= 400 and page.status not in REFUSALS
