"""Gathering what a strategy needs to know of a page: its chain, and its match by content."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec import Struct

from canonbot.core import chains
from canonbot.core.chains import Chain
from canonbot.core.pages import Page
from canonbot.core.strategies import Auto, Case, Match, Strategy, Verdict
from canonbot.core.urls import Ignored, url_key
from canonbot.matching.budget import Budget
from canonbot.matching.matcher import Matcher
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import PageRepository


class Judgement(Struct):
    case: Case
    verdict: Verdict
    canonical: Page
    """The furthest page of the chain that is in the same group; else the page itself."""
    targets: Sequence[Case]
    """The steps of the chain."""

    @classmethod
    def of_a_post(cls, page: Page) -> "Judgement":
        """It is not read, so only its bytes can show it to be a copy."""
        match = Match(page.body, page)
        case = Case(page, Chain(chains.UNDECLARED), match, Ignored(), page.site)
        return cls(case, Verdict(match.group, "record"), page, ())

    @property
    def first_copy_url(self) -> str:
        """That of the page which it was found to equal; or else its own."""
        return (self.case.match.merged or self.case.match.page).url

    @property
    def verified_url(self) -> str:
        """The furthest declared URL that has the page's content, whatever the strategy; or none."""
        case = self.case
        if case.match.is_partial:  # its item, if it is kept, must not overwrite the page's
            return ""
        same = [t.page.url for t in self.targets if t.match.group == case.match.group]
        if case.chain.end == chains.SPARED and len(same) == len(self.targets):
            return case.chain.urls[-1]  # the user lets a rule stand in for the fetch
        if same:
            return same[-1]
        return case.page.url if case.page.target == case.page.key else ""


@dataclass(eq=False)
class CaseBuilder:
    _pages: PageRepository
    _matcher: Matcher
    _budget: Budget
    _strategy: Strategy
    _max_hops: int

    async def judge(self, page: Page, fetcher: Fetcher | None) -> Judgement:
        """Only the chosen strategy may cause a fetch; with no fetcher, nothing does."""
        strategy = self._strategy
        self._budget.earn(page.site)
        follows_chains = getattr(strategy, "follows_chains", False)
        chain = await self._walk(page, fetcher if follows_chains else None)
        found = [chain, *[await self._walk(step, None) for step in chain.steps]]
        measures_noise = isinstance(strategy, Auto)
        case, *targets = await self._compare(page, found, fetcher if measures_noise else None)
        verdict = strategy.judge(case)
        if not isinstance(verdict, Verdict):
            name = type(strategy).__name__
            raise TypeError(f"{name} returned {verdict!r}, not a canonbot.Verdict")
        same = (t.page for t in reversed(targets) if strategy.judge(t).group == verdict.group)
        return Judgement(case, verdict, next(same, case.page), targets)

    async def _compare(self, page: Page, found: list[Chain], fetcher: Fetcher | None) -> list[Case]:
        """The case of the page and of each step. The end of the chain is matched first."""
        matched: list[tuple[Page, Match]] = []
        for step in (*reversed(found[0].steps), page):
            match = await self._matcher.match(step, matched, fetcher)
            matched.insert(0, (step, match))
        return [
            self._matcher.case(step, chain, match)
            for (step, match), chain in zip(matched, found, strict=True)
        ]

    async def _walk(self, page: Page, fetcher: Fetcher | None) -> Chain:
        lookup = partial(self.ask, rendered=page.rendered, fetcher=fetcher)
        return await chains.walk(page, lookup, self._max_hops)

    async def ask(self, url: str, rendered: bool, fetcher: Fetcher | None) -> Page | str:
        """What an address answers in this run; or why it was not fetched, as a chain's ending.

        A download is handed on if the spider wants it.
        """
        key = url_key(url)
        known = await self._pages.find(key, rendered)
        return known or (await fetcher.target(url, key) if fetcher else chains.UNFETCHED)
