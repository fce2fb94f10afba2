"""Strategies: each says which group a page belongs to, and why."""

from typing import Protocol, runtime_checkable

from msgspec import Struct

from canonbot.core import chains
from canonbot.core.chains import Chain
from canonbot.core.compare.pagediff import Comparison
from canonbot.core.pages import Page
from canonbot.core.urls import Ignored, url_key


class Match(Struct, omit_defaults=True):
    """What comparing contents showed. Pages with the very same content share one."""

    group: str
    page: Page
    """The first page seen with this content."""
    merged: Comparison | None = None
    """With the page whose group it joined."""
    refused: Comparison | None = None
    """With its target, if that differs."""
    near: Comparison | None = None
    """With the closest other page."""
    unlike: Comparison | None = None
    """With that page, if it has this one's heading and yet is not close."""
    is_partial: bool = False
    """It is a print view that lacks parts of the page it joined, so it cannot stand for that."""


class Case(Struct, frozen=True):
    """All that is known of a page when its strategy is asked."""

    page: Page
    chain: Chain
    match: Match
    ignored: Ignored
    """The user's URL rules: ``ignored.normalise(page.key)`` is the page's normalised URL."""
    scope: str
    """The page's site; empty if the user lets pages on different sites merge."""


class Verdict(Struct, frozen=True):
    group: str
    """Pages for which this is equal are one group."""
    reason: str


@runtime_checkable
class Strategy(Protocol):
    """Made with no arguments. ``judge`` may be asked about a page more than once.

    A strategy with a true attribute ``follows_chains`` has targets fetched for it.
    """

    def judge(self, case: Case) -> Verdict: ...


class SameUrl:
    def judge(self, case: Case) -> Verdict:
        return Verdict(case.page.url, "url")


class NormalisedUrl:
    def judge(self, case: Case) -> Verdict:
        return _by_url(case)


class Canonical:
    follows_chains = True

    def judge(self, case: Case) -> Verdict:
        chain = case.chain
        if chain.end in (chains.UNDECLARED, chains.LOOP, chains.TOO_LONG):
            return _by_url(case)
        keys = [step.key for step in chain.steps]
        if chain.end in (chains.OFFSITE, chains.BARRED, chains.SPARED, chains.UNFETCHED):
            keys.append(url_key(chain.urls[-1]))
        key = None
        for declarer, target in zip((case.page, *chain.steps), keys, strict=False):
            if declarer.declaration is None or declarer.declaration.hint:
                break
            key = target
        return Verdict(case.ignored.normalise(key), "declared") if key else _by_url(case)


class Verified:
    follows_chains = True

    def judge(self, case: Case) -> Verdict:
        page, chain = case.page, case.chain
        if page.comparable and chain.end not in (chains.LOOP, chains.TOO_LONG):
            for step in reversed(chain.steps):
                if step.has_fingerprint_of(page):
                    return Verdict(case.ignored.normalise(step.key), "verified")
        return _by_url(case)


class SameContent:
    def judge(self, case: Case) -> Verdict:
        content = case.page.content
        if content is None or content.empty:
            return Verdict(case.page.key, "no-content")
        if case.page.tiny:
            return Verdict(case.match.group, "content")
        return Verdict(f"{case.scope} {content.digest}", "content")


class SameBytes:
    def judge(self, case: Case) -> Verdict:
        if case.page.limit:
            return Verdict(case.page.key, "no-content")
        scope = case.match.group if case.page.tiny else case.scope
        return Verdict(f"{scope} {case.page.body}", "bytes")


class Auto:
    follows_chains = True

    def judge(self, case: Case) -> Verdict:
        page, match = case.page, case.match
        if not page.comparable:
            reason = "no-content"
        elif match.merged is not None:
            noisy = any(difference.why == "noise" for difference in match.merged.ignored)
            reason = "content-but-for-noise" if noisy else "content"
        elif match.page.url != page.url:
            reason = "content"
        elif match.refused is not None:
            reason = "declaration-refused"
        else:
            reason = "near-duplicate" if match.near is not None else "distinct"
        return Verdict(match.group, reason)


def _by_url(case: Case) -> Verdict:
    return Verdict(case.ignored.normalise(case.page.key), "url")


def claims_equal_content(strategy: Strategy) -> bool:
    """Whether its groups have equal content, so items are compared too. Not for a subclass."""
    return type(strategy) in (Auto, Verified, SameContent, SameBytes)


STRATEGIES: dict[str, type[Strategy]] = {
    "none": SameUrl,
    "url": NormalisedUrl,
    "canonical": Canonical,
    "verified": Verified,
    "content": SameContent,
    "bytes": SameBytes,
    "auto": Auto,
}
