"""Learning URL rules from the pages of a run, and testing those in force on every later page."""

from cachetools import LRUCache

from canonbot.config import Config
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.extras.skipping.induction import Induction, ItemClass
from canonbot.extras.skipping.rules import UrlRules
from canonbot.extras.skipping.toolpages import ToolPages
from canonbot.matching.cases import Judgement
from canonbot.matching.measurer import NoiseMeasurer
from canonbot.matching.ports import PageItems
from canonbot.matching.repository import PageRepository
from canonbot.stores.records import FetchedPage

_GROUPS = 5_000
_ITEM_CLASSES = 4


class RuleLearner:
    def __init__(
        self, rules: UrlRules, pages: PageRepository, noise: NoiseMeasurer, config: Config
    ) -> None:
        self._rules = rules
        self._config = config
        self._induction = Induction(rules)
        self._tool_pages = ToolPages(pages, noise, self._induction)
        self._firsts: LRUCache[tuple[str, str], list[Page]] = LRUCache(_GROUPS)

    async def learn(self, judgement: Judgement, items: PageItems | None) -> None:
        """Learn from a judged page. With its items, it may stand in for others from now on."""
        page, group = judgement.case.page, judgement.case.match.group
        item_class = await self._class_of(page, group, items)
        for target in judgement.targets:
            if not target.page.for_spider:
                presumed = item_class if target.page.body == page.body else None
                await self._learn(target.page, target.match.group, None, presumed)
        await self._learn(page, group, items, item_class)

    async def _learn(
        self, page: Page, group: str, items: PageItems | None, item_class: ItemClass | None
    ) -> None:
        if not page.comparable:
            return
        self._rules.notices.name_content(page, group)
        partners = await self._tool_pages.agreeing_with(page, group, items) if page.noindex else ()
        if partners is None:
            return
        if items is not None:
            await self._test_rules(page, FetchedPage(page.url, group, not items.has_items), items)
        if not self._config.learns_url_rules:
            return
        was_read = items is not None
        if not self._config.compares_items:
            item_class, was_read = ItemClass(), True
        for record in self._induction.observe(page.key, group, item_class, partners, was_read):
            await self._rules.add(record)

    async def _class_of(self, page: Page, group: str, items: PageItems | None) -> ItemClass | None:
        if items is None or not self._config.compares_items:
            return None
        if not items.has_items:
            return ItemClass(items.callback)
        firsts = self._firsts.setdefault((group, items.callback), [])
        for first in firsts:  # another page may add to the list while this one is compared
            agree = first.key == page.key or await items.has_the_items_of(first, same_content=True)
            if agree is None:
                return None
            if agree:
                return ItemClass(items.callback, first.key)
        if len(firsts) < _ITEM_CLASSES:
            firsts.append(Page(page.url, page.key, rendered=page.rendered))
        return ItemClass(items.callback, page.key)

    async def _test_rules(self, page: Page, own: FetchedPage, items: PageItems) -> None:
        match = await self._rules.note_fetched(page, own, items.callback)
        if match is None:
            return
        if await self._differs(page, own, items, match.fetched):
            await self._rules.revoke(match.rules, (match.fetched.url, page.url))
        elif not self._config.drop and self._rules.still_holds(match):
            self._rules.count("downloads/avoidable")

    async def _differs(
        self, page: Page, own: FetchedPage, items: PageItems, other: FetchedPage
    ) -> bool:
        if self._config.compares_items:
            address = Page(other.url, url_key(other.url), rendered=page.rendered)
            agree = await items.has_the_items_of(address, own.group == other.group)
            if agree is False or (other.no_items and items.has_items):
                return True
        return await self._tool_pages.disagree(page, own.group, other)
