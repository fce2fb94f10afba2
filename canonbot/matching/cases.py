"""The way of a page: its chain, its match, and the chosen strategy's verdict."""

from msgspec import Struct

from canonbot.config import Config, load_strategy
from canonbot.core import chains
from canonbot.core.chains import Chain
from canonbot.core.pages import Page
from canonbot.core.strategies import Auto, Case, Match, Verdict
from canonbot.matching.budget import Budget
from canonbot.matching.matcher import Matcher, scope_of
from canonbot.matching.measurer import NoiseMeasurer
from canonbot.matching.ports import Count, Fetcher
from canonbot.matching.repository import PageRepository
from canonbot.stores.claims import Claims
from canonbot.stores.state import State


class Judgement(Struct):
    case: Case
    verdict: Verdict
    canonical: Page
    """The furthest page of the chain that is in the same group; else the page itself."""
    targets: list[tuple[Page, Match]]
    """The steps of the chain, each with its match."""


class Judge:
    def __init__(self, state: State, config: Config, claims: Claims, count: Count) -> None:
        self._config = config
        self._ignored = config.ignored
        self._strategy = load_strategy(config.strategy)
        self.pages = PageRepository(state, config.reader)
        self.budget = Budget(config.noise_budget, config.noise_share)
        self.measurer = NoiseMeasurer(state, self.pages, self.budget, count)
        self._matcher = Matcher(state, self.pages, self.measurer, claims, self._ignored)

    async def judge(self, page: Page, fetcher: Fetcher | None) -> Judgement:
        """Only the chosen strategy may cause a fetch; with no fetcher, nothing does."""
        self.budget.earn(page.site)
        follows = getattr(self._strategy, "follows_chains", False)
        chain = await self._walk(page, fetcher if follows else None)
        for_noise = fetcher if isinstance(self._strategy, Auto) else None
        targets: list[tuple[Page, Match]] = []
        for step in reversed(chain.steps):
            targets.insert(0, (step, await self._matcher.match(step, targets, for_noise)))
        case = self._case(page, chain, await self._matcher.match(page, targets, for_noise))
        verdict = self._strategy.judge(case)
        if not isinstance(verdict, Verdict):
            raise TypeError(f"{self._config.strategy} returned {verdict!r}, not a canonbot.Verdict")
        for step, match in reversed(targets):
            rest = self._case(step, await self._walk(step, None), match)
            if self._strategy.judge(rest).group == verdict.group:
                return Judgement(case, verdict, step, targets)
        return Judgement(case, verdict, page, targets)

    def _case(self, page: Page, chain: Chain, match: Match) -> Case:
        return Case(page, chain, match, self._ignored, scope_of(page, self._config.cross_site))

    async def _walk(self, page: Page, fetcher: Fetcher | None) -> Chain:
        async def lookup(url: str, key: str) -> Page | str:
            if (known := await self.pages.find(key, page.rendered)) is not None:
                return known
            return await fetcher.target(url, key) if fetcher else chains.UNFETCHED

        return await chains.walk(page, lookup, self._config.max_hops)
