"""The URL rules in force, and the fetched pages that they equate other addresses with."""

import logging
from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

from canonbot.core.digests import digest
from canonbot.core.pages import Page
from canonbot.core.urlrules.records import ACTIVE, REVOKED, RuleRecord
from canonbot.core.urlrules.rules import (
    ANY,
    Rule,
    beside_others,
    is_implied,
    normal_form,
    user_rules,
)
from canonbot.core.urls import Address, Ignored, site_of, url_key
from canonbot.matching.notices import MIN_ADDRESSES, Notices
from canonbot.matching.ports import Count
from canonbot.stores.records import FetchedPage
from canonbot.stores.state import State

logger = logging.getLogger(__name__)

SAMPLE_ONE_IN = 20

_RECENT_PAGES = 20_000


class RuleMatch(NamedTuple):
    """The rules say that an address has the content of a page that was fetched."""

    fetched: FetchedPage
    rules: list[Rule]


class _Recent(NamedTuple):
    key: str
    fetched: FetchedPage
    callback_key: str
    rendered: bool


class UrlRules:
    def __init__(self, state: State, ignored: Ignored, count: Count) -> None:
        self._state = state
        self._ignored = ignored
        self.count = count
        self._records: dict[Rule, RuleRecord] = {}
        self._active: dict[str, list[Rule]] = {}
        self._lately: deque[_Recent] = deque(maxlen=_RECENT_PAGES)
        self._unchecked: dict[Rule, int] = {}
        self.notices = Notices()
        self.withdrawn: deque[Rule | str] = deque()
        """Revoked rules, and contents that proved to be notices, whose skips must be undone."""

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
            rule = record.rule
            self._records[rule] = record
            if record.status == REVOKED:
                self.withdrawn.append(rule)
                if rule in self._active.get(rule.site, ()):
                    self._active[rule.site].remove(rule)
                    changed.add(rule.site)
            elif record.origin != "settings":  # ``rules_for`` makes those for each address
                self._active.setdefault(rule.site, []).append(rule)
                changed.add(rule.site)
        if changed:
            await self._file_again([page for page in self._lately if site_of(page.key) in changed])

    async def _file_again(self, pages: list[_Recent]) -> None:
        """Other rules give other normal forms. The earliest page of each form stands for it."""
        self._recount_notices(pages)
        await self._state.fetched.put_many(
            {self.form_of(p.key, p.callback_key, p.rendered): p.fetched for p in reversed(pages)}
        )

    def _recount_notices(self, pages: list[_Recent]) -> None:
        """Other rules keep other addresses apart."""
        sizes = Counter(self.notices.content_of(page.fetched.group) for page in pages)
        for page in pages:
            self.notices.forget(page.fetched.group)
        for page in pages:
            group = page.fetched.group
            if sizes[self.notices.content_of(group)] >= MIN_ADDRESSES:
                self._shows_a_notice(page.key, group)

    def _shows_a_notice(self, key: str, group: str) -> bool:
        """Addresses are distinct if the rules keep them apart, whatever parameter one removes."""
        rules = self.rules_for(key)
        idle = {
            name for rule in rules for name, value in rule.idle if value == ANY and not rule.beside
        }
        address = Address.of(normal_form(key, rules)[0]).without(idle)
        shape = (address.path.count("/"), tuple(name for name, _ in address.params))
        return self.notices.add(group, shape, address)

    def rules_for(self, key: str) -> tuple[Rule, ...]:
        rules = self._active.get(site_of(key), [])
        own = user_rules(key, self._ignored) if self._ignored else []
        return (*filter(self.is_active, own), *rules)

    def is_active(self, rule: Rule) -> bool:
        return rule not in self._records or self._records[rule].status == ACTIVE

    def knows(self, rule: Rule) -> bool:
        """It needs no more evidence, whether it holds or not."""
        return rule in self._records

    def is_idle_elsewhere(self, rule: Rule) -> bool:
        """Whether a rule in force removes the same parameters, beside the same others."""
        terms = {(other.idle, other.beside) for other in self._active.get(rule.site, ())}
        return bool(rule.idle) and (rule.idle, rule.beside) in terms

    def covers(self, key: str) -> bool:
        return bool(self._ignored) or site_of(key) in self._active

    def equates(self, key: str, other: str) -> list[Rule] | None:
        """The rules by which two addresses are one, if they are."""
        (form, used), (other_form, more) = (normal_form(k, self.rules_for(k)) for k in (key, other))
        return list(dict.fromkeys((*used, *more))) if form == other_form else None

    def form_of(self, key: str, callback_key: str, rendered: bool) -> str:
        return digest(normal_form(key, self.rules_for(key))[0], callback_key, str(rendered))

    async def match(self, key: str, form: str) -> RuleMatch | None:
        fetched = await self._state.fetched.get(form)
        if fetched is None or url_key(fetched.url) == key:
            return None
        # The entry may date from before a rule was revoked, so the rules are asked again.
        rules = self.equates(key, url_key(fetched.url))
        return RuleMatch(fetched, rules) if rules else None

    def still_holds(self, match: RuleMatch) -> bool:
        """No rule of it has been revoked, and the fetched page has not proved to be a notice."""
        if self.notices.is_notice(match.fetched.group):
            return False
        return all(map(self.is_active, match.rules))

    def wants_sample(self, rules: list[Rule]) -> bool:
        """Count a match of these rules, and say whether it should be fetched as a check."""
        for rule in rules:  # a new rule starts half way to its first check
            self._unchecked[rule] = self._unchecked.get(rule, SAMPLE_ONE_IN // 2) + 1
        wanted = any(self._unchecked[rule] >= SAMPLE_ONE_IN for rule in rules)
        if wanted:
            self._unchecked |= dict.fromkeys(rules, 0)
        return wanted

    async def note_fetched(
        self, page: Page, fetched: FetchedPage, callback: str
    ) -> RuleMatch | None:
        """Let a page stand in for others; or return the page that would have stood in for it."""
        self._lately.append(_Recent(page.key, fetched, callback, page.rendered))
        if not self.covers(page.key):
            return None
        if self._shows_a_notice(page.key, fetched.group):
            self.withdrawn.append(self.notices.content_of(fetched.group))
        form = self.form_of(page.key, callback, page.rendered)
        match = await self.match(page.key, form)
        if match is None:
            await self._state.fetched.put(form, fetched)
        return match

    async def add(self, record: RuleRecord) -> None:
        """The record's rule may be turned round, or left out if those in force imply it."""
        others = tuple(self._active.get(record.rule.site, ()))
        if is_implied(record.rule, others):
            return
        record.rule = beside_others(record.rule, others)
        if record.rule not in self._records:  # its other way round may have been revoked
            self.count("rules/learned")
            logger.debug("Learned a rule: %s", record.rule)
            await self._publish([record])

    async def revoke(self, rules: list[Rule], counter_example: tuple[str, str]) -> None:
        records = []
        for rule in filter(self.is_active, rules):
            was = self._records.get(rule) or RuleRecord(rule, ACTIVE, "settings")
            records.append(
                RuleRecord(rule, REVOKED, was.origin, was.pairs, was.examples, counter_example)
            )
            self.count("rules/revoked")
            logger.info("Revoked the rule that %s: %s and %s differ.", rule, *counter_example)
        await self._publish(records)

    async def note_use(self, rules: list[Rule]) -> None:
        """Rules from the settings are written down once they spare a download."""
        await self._publish(
            [RuleRecord(r, ACTIVE, "settings") for r in rules if r not in self._records]
        )

    async def _publish(self, records: list[RuleRecord]) -> None:
        try:
            await self._state.rules.put_many({record.rule.id: record for record in records})
        finally:
            await self._adopt(records)
