"""Learning URL rules from the pages of a run, and testing those in force on every later page."""

from cachetools import LRUCache

from canonbot.core.pages import Page
from canonbot.core.urlrules.records import ACTIVE, RuleRecord
from canonbot.core.urls import url_key
from canonbot.matching.cases import Judgement
from canonbot.matching.measurer import NoiseMeasurer
from canonbot.matching.ports import PageItems
from canonbot.matching.repository import PageRepository
from canonbot.skipping.estimate import SavingEstimate
from canonbot.skipping.induction import Induction, ItemClass
from canonbot.skipping.rules import UrlRules
from canonbot.skipping.toolpages import ToolPages
from canonbot.stores.records import FetchedPage

_GROUPS = 5_000
_ITEM_CLASSES = 4


class RuleLearner:
    def __init__(
        self,
        rules: UrlRules,
        pages: PageRepository,
        noise: NoiseMeasurer,
        compares_items: bool,
        concurrency: int,
    ) -> None:
        self._rules = rules
        self._compares_items = compares_items
        self._induction = Induction(rules.notices.content_of)
        self._induction.settled = rules.known
        self._tool_pages = ToolPages(pages, noise, self._induction)
        self._estimate = None if rules.skipping else SavingEstimate(rules, rules.count, concurrency)
        self._firsts: LRUCache[tuple[str, str], list[Page]] = LRUCache(_GROUPS)

    async def learn(self, judgement: Judgement, items: PageItems | None) -> None:
        """Learn from a judged page. With its items, it may stand in for others from now on."""
        page, group = judgement.case.page, judgement.case.match.group
        if self._estimate is not None:
            self._estimate.note_page(
                page, (t.page for t in judgement.targets if not t.page.for_spider)
            )
        else:
            self._rules.copy_shapes.note(page, judgement.canonical)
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
        was_read = items is not None
        if not self._compares_items:
            item_class, was_read = ItemClass(), True
        for found in self._induction.observe(page.key, group, item_class, partners, was_read):
            if found.counter_example is None:
                tally = found.tally
                record = RuleRecord(found.rule, ACTIVE, "learned", tally.pairs, tally.examples)
                await self._rules.add(record)
                if self._estimate is not None:
                    self._estimate.note_rule(record.rule)

    async def _class_of(self, page: Page, group: str, items: PageItems | None) -> ItemClass | None:
        if items is None or not self._compares_items:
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
        elif self._estimate is not None:
            self._estimate.note_match(page, match)

    async def _differs(
        self, page: Page, own: FetchedPage, items: PageItems, other: FetchedPage
    ) -> bool:
        if self._compares_items:
            address = Page(other.url, url_key(other.url), rendered=page.rendered)
            agree = await items.has_the_items_of(address, own.group == other.group)
            if agree is False or (other.no_items and items.has_items):
                return True
        return await self._tool_pages.disagree(page, own.group, other)
