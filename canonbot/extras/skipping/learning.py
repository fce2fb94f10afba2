"""Learning URL rules from the pages of a run, and testing those in force on every later page.

Two pages *agree* if they have one content, or are ``toolpages``, and gave the same items. A rule
needs enough ``evidence`` from pages that agree, and no counter-example among the recent ones.
"""

from itertools import chain
from typing import NamedTuple

from cachetools import FIFOCache, LRUCache

from canonbot.config import Config
from canonbot.core.pages import Page
from canonbot.core.urlrules import ACTIVE, Rule, RuleRecord
from canonbot.core.urls import Address, url_key
from canonbot.extras.skipping.evidence import Evidence, Occasion
from canonbot.extras.skipping.items import PageItems
from canonbot.extras.skipping.proposals import Proposal, proposals
from canonbot.extras.skipping.rules import RECENT_PAGES, UrlRules
from canonbot.extras.skipping.toolpages import ToolPages, tools_of
from canonbot.matching.cases import Judgement
from canonbot.stores.records import FetchedPage

_MAX_KINDS = 4
"""Of pages that might have agreed and did not. Later ones are compared with none of them."""
_PARTNERS = 5


class _Seen(NamedTuple):
    site: str
    rendered: bool
    group: str
    callback: str = ""
    first: str = ""
    """The URL of the first page that it agrees with. Empty if its items are not known."""


class Induction:
    """Turns pages that agree into rules."""

    def __init__(self, rules: UrlRules, tools: ToolPages) -> None:
        self._rules = rules
        self._tools = tools
        self.recent: FIFOCache[str, _Seen] = FIFOCache(RECENT_PAGES)
        self._partners: LRUCache[tuple[str, str], list[str]] = LRUCache(RECENT_PAGES)
        """The first few of the pages that agree with each other, and the latest."""
        self._evidence: LRUCache[Rule, Evidence] = LRUCache(5_000)
        self._settled: set[Rule] = set()
        """The proposals that were accepted or refuted, and so need no more evidence."""

    async def observe(self, key: str, seen: _Seen, occasion: Occasion) -> None:
        self.recent[key] = seen
        partners = self._partners.get((seen.first, seen.callback), [])
        self._partners[seen.first, seen.callback] = [*partners[:_PARTNERS], key]
        for other in partners:
            for proposal in proposals(key, other):
                await self._add_pair(proposal, key, other, occasion)

    async def _add_pair(self, proposal: Proposal, key: str, other: str, occasion: Occasion) -> None:
        rule = proposal.rule
        if rule in self._settled:
            return
        evidence = self._evidence.setdefault(rule, Evidence(proposal.any_value))
        if not evidence.add(proposal, key, other, occasion):
            return
        # Two pages are too few to speak for all the named pages of a folder.
        is_known = self._rules.is_idle_elsewhere(rule) and not proposal.opens_a_name
        if evidence.suffices() or (is_known and evidence.suffices_for_a_known_parameter()):
            self._settled.add(rule)
            if not await self._has_counter_example(rule):
                record = RuleRecord(rule, ACTIVE, "learned", evidence.pages, evidence.examples)
                await self._rules.add(record)

    async def _has_counter_example(self, rule: Rule) -> bool:
        """Whether it equates two recent pages with different contents, or with different items."""
        contents: dict[tuple[Address, bool], tuple[str, str]] = {}
        items: dict[tuple[Address, str, str], str] = {}
        for key, (site, rendered, group, callback, first) in list(self.recent.items()):
            if site != rule.site:
                continue
            address = Address.of(key)
            form = rule.apply(address) or address
            if items.setdefault((form, group, callback), first) != first:
                return True
            other, its_group = contents.setdefault((form, rendered), (key, group))
            if its_group != group and await self._tools.are_alike(key, other, rendered) is False:
                return True
        return False


class RuleLearner:
    def __init__(self, rules: UrlRules, tool_pages: ToolPages, config: Config) -> None:
        self._rules = rules
        self._tool_pages = tool_pages
        self._config = config
        self._induction = Induction(rules, tool_pages)
        self._firsts: LRUCache[tuple[str, str], list[FetchedPage]] = LRUCache(RECENT_PAGES)
        """For a group or a tool, and a callback: the pages that agreed with no earlier one."""
        self._served: LRUCache[str, int] = LRUCache(RECENT_PAGES)
        """How many such pages each path has served."""

    async def learn(self, judgement: Judgement, items: PageItems | None) -> None:
        """Learn from a judged page. With its items, it may stand in for others from now on."""
        # A page whose items are not known can refute a rule, but cannot support one.
        for case in (*judgement.targets, judgement.case):
            if case.page.comparable:
                seen = _Seen(case.page.site, case.page.rendered, case.match.group)
                self._induction.recent.setdefault(case.page.key, seen)
        page, group = judgement.case.page, judgement.case.match.group
        if items is None or not page.comparable:
            return
        own = FetchedPage(page.url, group, not items.entries)
        self._rules.notices.name_content(page, group)
        await self._test_rules(page, own, items)
        if self._config.learns_url_rules:
            await self._gather_evidence(page, own, items)

    async def _test_rules(self, page: Page, own: FetchedPage, items: PageItems) -> None:
        match = await self._rules.note_fetched(page, own, items.callback)
        if match is None:
            return
        if await self._agree(page, own, items, match.fetched) is False:
            await self._rules.revoke(match.rules, (match.fetched.url, page.url))
        elif not self._config.drop and self._rules.still_holds(match):
            self._rules.count("downloads/avoidable")

    async def _gather_evidence(self, page: Page, own: FetchedPage, items: PageItems) -> None:
        first = await self._first_to_agree(page, own, items)
        if first is None:
            return
        path = page.key.partition("?")[0]
        served = self._served.get(path, 0)
        if first is own:
            self._served[path] = served + 1
        content = self._rules.notices.content_of(first.group)
        seen = _Seen(page.site, page.rendered, own.group, items.callback, first.url)
        await self._induction.observe(
            page.key, seen, Occasion(content, served if page.noindex else 0)
        )

    async def _first_to_agree(
        self, page: Page, own: FetchedPage, items: PageItems
    ) -> FetchedPage | None:
        """``own`` if no earlier page does. None if that cannot be told."""
        lists = []
        for name in (own.group, *tools_of(page)):
            firsts = self._firsts.setdefault((name, items.callback), [])
            if len(firsts) < _MAX_KINDS:
                lists.append(firsts)
        for first in chain(*lists):  # another page may add to a list while this one is compared
            agree = await self._agree(page, own, items, first)
            if agree is not False:
                return first if agree else None
        for firsts in lists:
            firsts.append(own)
        return own

    async def _agree(
        self, page: Page, own: FetchedPage, items: PageItems, other: FetchedPage
    ) -> bool | None:
        """None if that cannot be told."""
        key, is_a_copy = url_key(other.url), own.group == other.group
        in_content = is_a_copy or await self._tool_pages.are_alike(page.key, key, page.rendered)
        if in_content is False or own.no_items != other.no_items:
            return False
        address = Page(other.url, key, rendered=page.rendered)
        in_items = own.no_items or await items.equal_those_of(address, is_a_copy)
        return in_items and in_content
