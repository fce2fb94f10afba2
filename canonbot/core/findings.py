"""Findings: what is wrong with a site's declarations. The codes are stable.

To add one, give its code a row in ``finding_kinds.py``, and produce it in ``findings_of`` (one
page), ``findings_of_group`` or ``reports/checks.py`` (several). A fault in how a declaration is
written is a flaw in ``declarations``, and becomes ``declaration-<flaw>``. Every report picks it up.
The tests then ask for a row in ``docs/findings.md``, and for a page at ``/<code>`` in
``testsite/sites/audit.py`` that provokes it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from canonbot.core import chains
from canonbot.core.chains import Chain
from canonbot.core.compare.addresses import growth
from canonbot.core.compare.pagediff import (
    DIFFERENT,
    NEAR,
    NOT_COMPARED,
    SUBSET,
    SUPERSET,
)
from canonbot.core.compare.pagination import is_a_later_part, is_sorted_otherwise
from canonbot.core.declarations import Declaration
from canonbot.core.finding_kinds import KINDS as KINDS
from canonbot.core.pages import Page
from canonbot.core.strategies import Case, Match
from canonbot.core.urls import Address, site_of, url_key

SEVERITIES = ("info", "warning", "error")
REFUSALS = (401, 403, 408, 429, 503)
"""These statuses turn this visitor away, and say nothing of the page."""
WRONG_TARGET = {
    "target-differs",
    "target-first-page",
    "target-home",
    "target-dead",
    "target-other-language",
    "loop",
    "chain-too-long",
    "og-url-wrong",
}
"""With one of these findings, the declared URL is not the one to use."""


_BAD_ENDS = {chains.BARRED: "target-barred", chains.LOOP: "loop", chains.TOO_LONG: "chain-too-long"}


def by_severity(pages: Mapping[str, int]) -> Counter[str]:
    """
    >>> by_severity({"loop": 2, "target-dead": 1, "chain": 4})
    Counter({'warning': 4, 'error': 3})
    """
    totals: Counter[str] = Counter()
    for code, count in pages.items():
        totals[KINDS[code].severity] += count
    return totals


def by_urgency(pages: Mapping[str, int]) -> list[str]:
    """Codes in the order of every report: by severity, then what can hide a page, then by pages.

    >>> by_urgency({"chain": 9, "declaration-conflict": 7, "loop": 2, "site-unreadable": 1})
    ['site-unreadable', 'loop', 'declaration-conflict', 'chain']
    """

    def rank(code: str) -> tuple[object, ...]:
        severity = SEVERITIES.index(KINDS[code].severity)
        return code != "site-unreadable", -severity, code not in WRONG_TARGET, -pages[code], code

    return sorted(pages, key=rank)


class Finding(NamedTuple):
    code: str
    detail: str = ""


def findings_of(case: Case, target_agrees: bool) -> list[Finding]:
    """The findings on one page. Of two with one code, the reports take the first.

    ``target_agrees``: the target has the page's own content.
    """
    page, near = case.page, case.match.near
    findings = list(_of_declarations(page))
    if page.declaration is not None and page.target != page.key:
        findings += _of_way(page, page.declaration.url, case.chain)
        if case.chain.steps:
            findings += _of_target(case, page.declaration.url, target_agrees)
    if _followed_source(page) == "og":
        findings = _blaming_og(findings)
    if near is not None and near.relation in (NEAR, SUPERSET, SUBSET):
        findings.append(Finding("near-duplicate", near.url))
    link = repeating_link(case.match)
    if link:
        findings.append(Finding("path-repeats", link))
    if page.limit:
        findings.append(Finding("limit-exceeded", page.limit))
    return findings


def _blaming_og(findings: list[Finding]) -> list[Finding]:
    """Search engines do not obey og:url, so a wrong one is a single warning and no error."""
    by_code = {finding.code: finding for finding in findings}
    for code in sorted(WRONG_TARGET.intersection(by_code)):
        by_code["og-url-wrong"] = Finding("og-url-wrong", by_code.pop(code).detail)
        by_code.pop("declaration-missing", None)
    return list(by_code.values())


def repeating_link(match: Match) -> str:
    """The link that leads one step deeper, if the page repeats one at a shorter path."""
    if match.merged is None or len(match.page.url) <= len(match.merged.url):
        return ""
    path = Address.of(match.page.key).path
    step = growth(path, Address.of(match.merged.url).path)
    deeper = path[: path.rfind("/") + 1] + step
    return next((d.this for d in match.merged.ignored if step and d.this.startswith(deeper)), "")


def findings_of_group(pages: int, targets: Iterable[str]) -> list[Finding]:
    """The findings on a group of several pages. One that declares nothing has the target ``""``.

    >>> findings_of_group(2, ["", ""])
    [Finding(code='group-undeclared', detail='2 pages')]
    >>> findings_of_group(2, ["https://a.test/y", "https://a.test/x"])
    [Finding(code='group-disagrees', detail='https://a.test/x, https://a.test/y')]
    >>> findings_of_group(2, ["https://a.test/x", ""])
    []
    """
    declared = sorted(set(filter(None, targets)))
    if not declared:
        return [Finding("group-undeclared", f"{pages} pages")]
    if len(declared) > 1:
        return [Finding("group-disagrees", ", ".join(declared[:5]))]
    return []


def is_alias(page: Page) -> bool:
    """Whether its rel=canonical names another URL. Search engines do not take og:url for one."""
    return _followed_source(page) in ("html", "header") and page.target != page.key


def is_dead(page: Page) -> bool:
    return page.status >= 400 and page.status not in REFUSALS


def _followed_source(page: Page) -> str:
    return page.declaration.source if page.declaration else ""


def _of_declarations(page: Page) -> Iterator[Finding]:
    sources = [declaration.source for declaration in page.declarations]
    if page.noindex:
        if is_alias(page):
            assert page.declaration is not None
            yield Finding("declaration-with-noindex", page.declaration.url)
    elif page.encoding and set(sources) <= {"og"}:
        yield Finding("declaration-missing")
    for declaration in page.declarations:
        for flaw in declaration.flaws:
            yield Finding(f"declaration-{flaw}", _quoted(declaration))
    if len(page.declarations) < 2:
        return
    usable = [declaration for declaration in page.declarations if declaration.usable]
    if len({url_key(declaration.url) for declaration in usable}) > 1:
        yield Finding("declaration-conflict", ", ".join(dict.fromkeys(map(_quoted, usable))))
    elif repeated := Counter(sources) - Counter(set(sources)):
        yield Finding("declaration-repeated", ", ".join(repeated))


def _quoted(declaration: Declaration) -> str:
    return f"{declaration.source}: {declaration.as_written}"


def _of_way(page: Page, url: str, chain: Chain) -> Iterator[Finding]:
    """On the declared ``url``, and on how its chain ends."""
    way = " -> ".join(chain.urls)
    if site_of(page.target) != page.site:
        yield Finding("target-offsite", url)
    if page.key.startswith("https:") and url.startswith("http:"):
        yield Finding("target-http", url)
    if chain.redirected:
        yield Finding("target-redirects", way)
    if chain.end in _BAD_ENDS:
        yield Finding(_BAD_ENDS[chain.end], way)
    elif chain.end == chains.DEAD and chain.cause not in map(str, REFUSALS):
        yield Finding("target-dead", f"{way} ({chain.cause})")
    elif chain.cause:  # we were turned away, or the reply says nothing
        yield Finding("target-unverified", f"{way} ({chain.cause})")


def _of_target(case: Case, url: str, agrees: bool) -> Iterator[Finding]:
    """On the page that the declared ``url`` led to."""
    page, chain = case.page, case.chain
    target = chain.steps[0]
    if chain.end not in (chains.LOOP, chains.TOO_LONG) and target.target not in ("", target.key):
        yield Finding("chain", " -> ".join(chain.urls))
    if target.noindex and not page.noindex:
        yield Finding("target-noindex", url)
    if not agrees and page.comparable and not target.limit:
        yield Finding(_mismatch(case, target), url)


def _mismatch(case: Case, target: Page) -> str:
    """The code for a target whose content is not the page's."""
    page, refused = case.page, case.match.refused or NOT_COMPARED
    own, other = Address.of(page.key), Address.of(target.key)
    if own.path.rstrip("/") != other.path.rstrip("/"):  # its parameters page another list
        own = own._replace(params=())
    if is_a_later_part(own, other):
        return "target-superset" if refused.relation == SUPERSET else "target-first-page"
    # A copy from a cache may be an older version of the page, with any price or text.
    is_alike = refused.relation != DIFFERENT or page.headings == target.headings
    may_be_older = is_alike and (page.cached or target.cached)
    if refused.unverified or may_be_older or is_sorted_otherwise(own, other):
        return "target-unverified"
    if refused.relation == SUPERSET:
        return "target-superset"
    return "target-home" if other.is_home else "target-differs"
