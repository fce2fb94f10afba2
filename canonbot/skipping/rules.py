"""The URL rules in force, and the fetched pages that they equate other addresses with."""

import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from canonbot.core.digests import digest
from canonbot.core.pages import Page
from canonbot.core.recent import Recent
from canonbot.core.urlrules.induction import Induction, ItemClass
from canonbot.core.urlrules.rules import Rule, normal_form, user_rules
from canonbot.core.urls import Ignored, site_of, url_key
from canonbot.matching.cases import Judge, Judgement
from canonbot.matching.ports import Count, PageItems
from canonbot.skipping.toolpages import ToolPages
from canonbot.stores.records import ACTIVE, REVOKED, FetchedPage, RuleRecord
from canonbot.stores.state import State

logger = logging.getLogger(__name__)

SAMPLE_ONE_IN = 20

_GROUPS = 5_000
_ITEM_CLASSES = 4


class RuleMatch(NamedTuple):
    """The rules say that an address has the content of a page that was fetched."""

    twin: FetchedPage
    rules: list[Rule]


class _Fetched(NamedTuple):
    key: str
    twin: FetchedPage
    callback_key: str
    rendered: bool


class UrlRules:
    def __init__(
        self, state: State, judge: Judge, ignored: Ignored, compares_items: bool, count: Count
    ) -> None:
        self._state = state
        self._pages = judge.pages
        self._ignored = ignored
        self._compares_items = compares_items
        self._count = count
        self._firsts: Recent[tuple[str, str], list[Page]] = Recent(_GROUPS)
        self._induction = Induction()
        self._tool_pages = ToolPages(judge, self._induction)
        self._records: dict[Rule, RuleRecord] = {}
        self._active: dict[str, list[Rule]] = {}
        self._lately: deque[_Fetched] = deque(maxlen=self._induction.window.maxlen)
        self._unchecked: dict[Rule, int] = {}
        self.on_revoked: Callable[[Rule], Awaitable[None]] | None = None

    async def load(self, records: Iterable[RuleRecord]) -> None:
        """Take in the stored rules, and over them the user's file."""
        await self._state.rules.put_many({record.rule.id: record for record in records})
        await self.refresh()

    async def refresh(self) -> None:
        """Take in what other workers have learned or revoked."""
        stored = await self._state.rules.everything()
        await self._adopt([r for r in stored.values() if self._is_news(r)])

    def _is_news(self, record: RuleRecord) -> bool:
        known = self._records.get(record.rule)
        return known is None or (known.status == ACTIVE and record.status == REVOKED)

    async def _adopt(self, records: list[RuleRecord]) -> None:
        changed = set()
        for record in records:
            rule, was = record.rule, self._records.get(record.rule)
            self._records[rule] = record
            self._induction.settled.add(rule)
            if record.status == ACTIVE and record.origin != "settings":
                self._active.setdefault(rule.site, []).append(rule)
                changed.add(rule.site)
            elif was is not None and rule in self._active.get(rule.site, ()):
                self._active[rule.site].remove(rule)
                changed.add(rule.site)
        if changed:
            fetched = [one for one in self._lately if site_of(one.key) in changed]
            twins = {self.form_of(f.key, f.callback_key, f.rendered): f for f in reversed(fetched)}
            await self._state.twins.put_many({k: f.twin for k, f in twins.items()})
        for record in records:
            if record.status == REVOKED and self.on_revoked is not None:
                await self.on_revoked(record.rule)

    def rules_for(self, key: str) -> tuple[Rule, ...]:
        rules = self._active.get(site_of(key), []) if self._active else []
        if not self._ignored:
            return tuple(rules)
        own = user_rules(key, self._ignored)
        return (*filter(self.is_active, own), *rules)

    def is_active(self, rule: Rule) -> bool:
        return rule not in self._records or self._records[rule].status == ACTIVE

    def covers(self, key: str) -> bool:
        return bool(self._ignored) or (bool(self._active) and site_of(key) in self._active)

    def equates(self, key: str, other: str) -> list[Rule] | None:
        """The rules by which two addresses are one, if they are."""
        (form, used), (other_form, more) = (normal_form(k, self.rules_for(k)) for k in (key, other))
        return list(dict.fromkeys((*used, *more))) if form == other_form else None

    def form_of(self, key: str, callback_key: str, rendered: bool) -> str:
        return digest(normal_form(key, self.rules_for(key))[0], callback_key, str(rendered))

    async def equation(self, key: str, form: str) -> RuleMatch | None:
        twin = await self._state.twins.get(form)
        # The entry may date from before a rule was revoked, so the rules are asked again.
        rules = twin and url_key(twin.url) != key and self.equates(key, url_key(twin.url))
        return RuleMatch(twin, rules) if twin and rules else None

    def wants_sample(self, rules: list[Rule]) -> bool:
        """Count a match of these rules, and say whether it should be fetched as a check."""
        for rule in rules:  # a new rule starts half way to its first check
            self._unchecked[rule] = self._unchecked.get(rule, SAMPLE_ONE_IN // 2) + 1
        if wanted := any(self._unchecked[rule] >= SAMPLE_ONE_IN for rule in rules):
            self._unchecked |= dict.fromkeys(rules, 0)
        return wanted

    async def learn(self, judgement: Judgement, items: PageItems | None) -> None:
        """Learn from a judged page. With its items, it may stand in for others from now on."""
        page, group = judgement.case.page, judgement.case.match.group
        item_class = await self._class_of(page, group, items)
        for target, match in judgement.targets:
            if not target.for_spider:
                presumed = item_class if target.body == page.body else None
                await self._learn(target, match.group, None, presumed)
        await self._learn(page, group, items, item_class)

    async def _learn(
        self, page: Page, group: str, items: PageItems | None, item_class: ItemClass | None
    ) -> None:
        if not page.comparable:
            return
        partners = await self._tool_pages.agreeing_with(page, group, items) if page.noindex else ()
        if partners is None:
            return
        if items is not None:
            twin = FetchedPage(page.url, group, no_items=not items.has_items)
            self._lately.append(_Fetched(page.key, twin, items.callback, page.rendered))
            if self.covers(page.key):
                await self._check(page, twin, items)
        was_read = items is not None
        if not self._compares_items:
            item_class, was_read = ItemClass(), True
        outcomes = self._induction.observe(page.key, group, item_class, partners, was_read)
        records = [
            RuleRecord(o.rule, ACTIVE, "learned", len(o.tally.pairs), o.tally.examples)
            for o in outcomes
            if o.counter_example is None
        ]
        for record in records:
            self._count("rules/learned")
            logger.debug("Learned a rule: %s", record.rule)
        await self._publish(records)

    async def _class_of(self, page: Page, group: str, items: PageItems | None) -> ItemClass | None:
        if items is None or not self._compares_items:
            return None
        if not items.has_items:
            return ItemClass(items.callback)
        firsts = self._firsts[group, items.callback] = self._firsts.get((group, items.callback), [])
        for first in firsts:  # another page may add to the list while this one is compared
            agree = first.key == page.key or await items.has_the_items_of(first, same_content=True)
            if agree is None:
                return None
            if agree:
                return ItemClass(items.callback, first.key)
        if len(firsts) < _ITEM_CLASSES:
            firsts.append(Page(page.url, page.key, rendered=page.rendered))
        return ItemClass(items.callback, page.key)

    async def _check(self, page: Page, own: FetchedPage, items: PageItems) -> None:
        """Every page that the rules would have equated with another is a test of those rules."""
        form = self.form_of(page.key, items.callback, page.rendered)
        equation = await self.equation(page.key, form)
        if equation is None:
            await self._state.twins.put(form, own)
        elif not await self._disagree(page, own, items, equation.twin):
            if not self._state.run.skipping and not self.wants_sample(equation.rules):
                self._count("downloads/avoidable")
        else:
            await self.revoke(equation.rules, (equation.twin.url, page.url))

    async def _disagree(
        self, page: Page, own: FetchedPage, items: PageItems, twin: FetchedPage
    ) -> bool:
        if self._compares_items:
            address = Page(twin.url, url_key(twin.url), rendered=page.rendered)
            agree = await items.has_the_items_of(address, own.group == twin.group)
            if agree is False or (twin.no_items and items.has_items):
                return True
        return await self._tool_pages.disagree(page, own.group, twin)

    async def revoke(self, rules: list[Rule], counter_example: tuple[str, str]) -> None:
        records = []
        for rule in filter(self.is_active, rules):
            was = self._records.get(rule) or RuleRecord(rule, ACTIVE, "settings")
            records.append(
                RuleRecord(rule, REVOKED, was.origin, was.pairs, was.examples, counter_example)
            )
            self._count("rules/revoked")
            logger.info("Revoked the rule that %s: %s and %s differ.", rule, *counter_example)
        await self._publish(records)

    async def note_use(self, rules: list[Rule]) -> None:
        """Rules from the settings are written down once they spare a download."""
        await self._publish(
            [RuleRecord(r, ACTIVE, "settings") for r in rules if r not in self._records]
        )

    async def _publish(self, records: list[RuleRecord]) -> None:
        if records:
            try:
                await self._state.rules.put_many({record.rule.id: record for record in records})
            finally:
                await self._adopt(records)
