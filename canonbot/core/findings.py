"""Findings: what is wrong with a site's declarations. The codes are stable.

To add one, give its code a row in ``KINDS`` and produce it in ``findings_of`` (one page),
``findings_of_group`` or ``audit/checks.py`` (two pages). A fault in how a declaration is written is
a flaw in ``declarations``, and becomes ``declaration-<flaw>``. Every report picks it up from there.
The tests then ask for a row in ``docs/findings.md``, and for a page at ``/<code>`` in
``testsite/sites/audit.py`` that provokes it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from canonbot.core import chains
from canonbot.core.compare.pagediff import DIFFERENT, NEAR, SUBSET, SUPERSET
from canonbot.core.compare.pagination import is_a_later_part
from canonbot.core.strategies import Case
from canonbot.core.urls import Address, site_of, url_key

SEVERITIES = ("info", "warning", "error")
REFUSALS = (401, 403, 408, 429, 503)
"""These statuses turn this visitor away, and say nothing of the page."""


def is_as_severe(severity: str, least: str | None) -> bool:
    """
    >>> is_as_severe("error", "warning"), is_as_severe("info", "warning")
    (True, False)
    """
    return least is not None and SEVERITIES.index(severity) >= SEVERITIES.index(least)


class Kind(NamedTuple):
    severity: str
    cause: str
    fix: str


KINDS = {
    "target-differs": Kind(
        "error",
        "The target has different content.",
        "Let the page declare itself. canonbot explain shows what differs.",
    ),
    "target-unverified": Kind(
        "info",
        "The target was not shown to be the same, nor to differ.",
        "Often none. canonbot explain shows what differs.",
    ),
    "target-first-page": Kind(
        "error",
        "A later page of a series declares page 1.",
        "Let each page of the series declare itself.",
    ),
    "target-home": Kind(
        "error",
        "The target is the home page, which has different content.",
        "Replace the template's fixed URL with each page's own.",
    ),
    "target-superset": Kind(
        "info",
        "The target holds this page and more.",
        "None, if it is a view-all page: RFC 6596 allows that.",
    ),
    "target-redirects": Kind(
        "warning", "The target redirects.", "Declare where the redirect ends."
    ),
    "target-dead": Kind(
        "error",
        "The target answers 4xx or 5xx, or does not answer.",
        "Restore the target, or declare a live URL.",
    ),
    "target-noindex": Kind(
        "warning",
        "The target is marked noindex.",
        "Remove the mark, or declare a page that may be indexed.",
    ),
    "target-barred": Kind(
        "warning", "robots.txt bars the target.", "Allow the target, or declare another."
    ),
    "target-offsite": Kind(
        "info",
        "The target is on another site.",
        "None for syndicated content. Otherwise correct the host.",
    ),
    "target-http": Kind(
        "warning", "An https page declares an http target.", "Declare the https URL."
    ),
    "chain": Kind(
        "warning", "The target declares yet another page.", "Declare the end of the chain."
    ),
    "chain-too-long": Kind(
        "error",
        "The chain goes on past the limit on hops.",
        "Look for a relative URL that grows at each step.",
    ),
    "loop": Kind(
        "error",
        "The declarations lead round in a circle.",
        "Choose one page, and let all of them declare it.",
    ),
    "declaration-malformed": Kind(
        "error",
        "The declaration is not an http or https URL.",
        "Write a whole URL, with its scheme.",
    ),
    "declaration-empty": Kind("warning", "The declaration is empty.", "Fill it in, or remove it."),
    "declaration-relative": Kind(
        "info",
        "The declaration is a relative URL.",
        "Make it absolute, so that a mirror does not declare itself.",
    ),
    "declaration-fragment": Kind(
        "info", "The declaration has a fragment.", "Remove the # and what follows."
    ),
    "declaration-outside-head": Kind(
        "warning",
        "The declaration stands outside the head.",
        "Move it, or remove the element that ends the head early.",
    ),
    "declaration-qualified": Kind(
        "warning",
        "The declaration carries hreflang, lang, media or type.",
        'Put those on a rel="alternate" link.',
    ),
    "declaration-repeated": Kind(
        "warning",
        "One source holds several declarations.",
        "Keep one. Often a theme and a plug-in both write it.",
    ),
    "declaration-conflict": Kind(
        "error",
        "The page's declarations name different URLs.",
        "Make the HTML, the Link header and og:url agree.",
    ),
    "group-undeclared": Kind(
        "warning",
        "No page of this group of duplicates declares a URL.",
        "Declare one URL on all of them, or redirect to it.",
    ),
    "group-disagrees": Kind(
        "warning",
        "The duplicates in this group declare different URLs.",
        "Declare the same URL on all of them.",
    ),
    "near-duplicate": Kind(
        "info",
        "Another page has nearly the same content.",
        "None if the difference matters. If not, see the suggested selector.",
    ),
    "limit-exceeded": Kind(
        "warning",
        "The page is past a limit, so it was kept unread.",
        "Bring the page within the limit that the detail names.",
    ),
    "validator-lies": Kind(
        "warning",
        "The page has changed, and its ETag, Last-Modified or lastmod has not.",
        "Derive what the detail names from the page's content, or leave it out.",
    ),
    "target-other-language": Kind(
        "warning",
        "The target is in another language.",
        "Let each translation declare itself, and link them with hreflang.",
    ),
    "declaration-missing": Kind(
        "info",
        "The HTML page declares no URL.",
        "Let the page declare itself, so that copies with parameters name it too.",
    ),
    "declaration-with-noindex": Kind(
        "warning",
        "The page declares another and is noindex.",
        "Remove the noindex, which may be passed on to the target.",
    ),
    "sitemap-lists-alias": Kind(
        "warning",
        "A sitemap lists this URL, which declares another.",
        "List the declared URL instead.",
    ),
    "sitemap-lists-dead": Kind(
        "error",
        "A sitemap lists this URL, which answers 4xx or 5xx.",
        "Restore the page, or take it off the sitemap.",
    ),
    "sitemap-lists-redirect": Kind(
        "warning", "A sitemap lists this URL, which redirects.", "List where the redirect ends."
    ),
    "sitemap-lists-noindex": Kind(
        "warning",
        "A sitemap lists this URL, which is noindex.",
        "Remove the mark, or take it off the sitemap.",
    ),
    "sitemap-unreadable": Kind(
        "warning",
        "The sitemap is dead, broken, too large or includes itself.",
        "Mend what the detail names. Split a large sitemap under an index.",
    ),
    "hreflang-to-alias": Kind(
        "warning",
        "An hreflang link leads to an alias or a redirect.",
        "Link to the translation's own canonical URL.",
    ),
    "hreflang-to-dead": Kind(
        "warning",
        "An hreflang link leads to a page that answers 4xx or 5xx.",
        "Restore the translation, or remove the link.",
    ),
    "hreflang-no-return": Kind(
        "warning",
        "A translation does not link back with hreflang.",
        "Give every translation the same set of hreflang links.",
    ),
    "amp-unpaired": Kind(
        "warning",
        "An AMP copy and its page do not name each other.",
        "Let the copy declare the page, and the page link to it as amphtml.",
    ),
    "redirect-chain": Kind(
        "warning",
        "The URL redirects to another redirect.",
        "Redirect straight to the end of the chain.",
    ),
    "link-to-alias": Kind(
        "info",
        "Pages of the site link to this alias or permanent redirect.",
        "Link to the URL that the detail names.",
    ),
}


class Finding(NamedTuple):
    code: str
    detail: str = ""


def findings_of(case: Case, target_agrees: bool) -> list[Finding]:
    """The findings on one page. ``target_agrees``: the target has the page's own content."""
    page, near = case.page, case.match.near
    findings = [*_of_declarations(case), *_of_target(case, target_agrees)]
    if near is not None and near.relation in (NEAR, SUPERSET, SUBSET):
        findings.append(Finding("near-duplicate", near.url))
    if page.limit:
        findings.append(Finding("limit-exceeded", page.limit))
    return findings


def findings_of_group(pages: int, targets: Iterable[str]) -> list[Finding]:
    """The findings on a group. A member that declares nothing has the target ``""``.

    >>> findings_of_group(2, ["", ""])
    [Finding(code='group-undeclared', detail='2 pages')]
    >>> findings_of_group(2, ["https://a.test/y", "https://a.test/x"])
    [Finding(code='group-disagrees', detail='https://a.test/x, https://a.test/y')]
    >>> findings_of_group(2, ["https://a.test/x", ""])
    []
    """
    if pages < 2:
        return []
    declared = sorted({target for target in targets if target})
    if not declared:
        return [Finding("group-undeclared", f"{pages} pages")]
    if len(declared) > 1:
        return [Finding("group-disagrees", ", ".join(declared[:5]))]
    return []


def _of_declarations(case: Case) -> Iterator[Finding]:
    page, declarations = case.page, case.page.declarations
    if page.encoding and not page.noindex and all(d.source == "og" for d in declarations):
        yield Finding("declaration-missing")
    followed = page.declaration
    if page.noindex and followed and followed.source != "og" and page.target != page.key:
        yield Finding("declaration-with-noindex", followed.url)
    flawed = {flaw: d for d in reversed(declarations) for flaw in d.flaws}
    for flaw, declaration in flawed.items():
        yield Finding(f"declaration-{flaw}", f"{declaration.source}: {declaration.url}")
    if len(declarations) > 1:
        counts = Counter(declaration.source for declaration in declarations)
        repeated = [source for source, count in counts.items() if count > 1]
        if repeated:
            yield Finding("declaration-repeated", ", ".join(repeated))
        usable = [declaration for declaration in declarations if declaration.usable]
        if len({url_key(url) for url in {declaration.url for declaration in usable}}) > 1:
            said = dict.fromkeys(f"{d.source}: {d.url}" for d in usable)
            yield Finding("declaration-conflict", ", ".join(said))


def _of_target(case: Case, agrees: bool) -> Iterator[Finding]:
    page, chain = case.page, case.chain
    if page.declaration is None or page.target == page.key:
        return
    url, way = page.declaration.url, " -> ".join(chain.urls)
    if site_of(page.target) != page.site:
        yield Finding("target-offsite", url)
    if page.key.startswith("https:") and url.startswith("http:"):
        yield Finding("target-http", url)
    if chain.redirected:
        yield Finding("target-redirects", way)
    if chain.cause in map(str, REFUSALS) or (chain.end == chains.UNFETCHED and chain.cause):
        yield Finding("target-unverified", f"{way} ({chain.cause})")
    elif chain.end == chains.DEAD:
        yield Finding("target-dead", f"{way} ({chain.cause})")
    elif chain.end == chains.BARRED:
        yield Finding("target-barred", way)
    elif chain.end == chains.LOOP:
        yield Finding("loop", way)
    elif chain.end == chains.TOO_LONG:
        yield Finding("chain-too-long", way)
    if not chain.steps:
        return
    target = chain.steps[0]
    if chain.end not in (chains.LOOP, chains.TOO_LONG) and target.target not in ("", target.key):
        yield Finding("chain", way)
    if target.noindex and not page.noindex:
        yield Finding("target-noindex", url)
    if not agrees and page.comparable and not target.limit:
        yield Finding(_mismatch(case, Address.of(page.key), Address.of(target.key)), url)


def _mismatch(case: Case, page: Address, target: Address) -> str:
    """The code for a target whose content is not the page's."""
    refused = case.match.refused
    if _is_unverified(case) and not is_a_later_part(page, target):
        return "target-unverified"
    if refused is not None and refused.relation == SUPERSET:
        return "target-superset"
    if is_a_later_part(page, target):
        return "target-first-page"
    if target.is_home:
        return "target-home"
    return "target-differs"


def _is_unverified(case: Case) -> bool:
    """A copy from a cache may be an older version of the page, with any price or text."""
    page, target, refused = case.page, case.chain.steps[0], case.match.refused
    if refused is None:
        return False
    is_alike = refused.relation != DIFFERENT or page.headings == target.headings
    return refused.unverified or (is_alike and (page.cached or target.cached))
