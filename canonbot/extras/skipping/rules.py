"""The URL rules in force, and the fetched pages that they equate other addresses with."""

import logging
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from cachetools import LRUCache
from msgspec import structs

from canonbot.core.digests import digest
from canonbot.core.pages import Page
from canonbot.core.urlrules import ACTIVE, ANY, REVOKED, Rule, RuleRecord, is_implied, normal_form
from canonbot.core.urls import Address, Ignored, site_of, url_key
from canonbot.extras.notices import Notices
from canonbot.matching.ports import Count
from canonbot.stores.records import FetchedPage
from canonbot.stores.state import State

logger = logging.getLogger(__name__)

SAMPLE_ONE_IN = 20
RECENT_PAGES = 20_000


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
        self._revoked: set[Rule] = set()
        self._of_site: dict[str, list[Rule]] = {}
        """But for those from the settings, which are made for each address."""
        self._recent: deque[_Recent] = deque(maxlen=RECENT_PAGES)
        self._unchecked: dict[Rule, int] = {}
        self.notices = Notices()
        self._stand_ins: LRUCache[str, bool] = LRUCache(RECENT_PAGES)
        """The contents that have stood in for a request."""
        self.withdrawn: set[str] = set()
        """The grounds whose skips must be undone: ids of revoked rules, and notices."""

    async def load(self, records: Collection[RuleRecord]) -> None:
        """Take in the user's file, and then the stored rules."""
        await self._publish(records)
        await self.refresh()

    async def refresh(self) -> None:
        """Take in what other workers have learned or revoked."""
        stored = await self._state.rules.everything()
        await self._adopt(stored.values())

    async def _publish(self, records: Collection[RuleRecord]) -> None:
        try:
            await self._state.rules.put_many({record.rule.id: record for record in records})
        finally:
            await self._adopt(records)

    async def _adopt(self, records: Collection[RuleRecord]) -> None:
        changed = set()
        for record in records:
            rule = record.rule
            if record.status == REVOKED and rule not in self._revoked:
                self._revoked.add(rule)
                self.withdrawn.add(rule.id)
                changed.add(rule.site)
            elif rule not in self._records and record.origin != "settings":
                self._of_site.setdefault(rule.site, []).append(rule)
                changed.add(rule.site)
            self._records[rule] = record
        if changed:
            await self._file_again([page for page in self._recent if site_of(page.key) in changed])

    async def _file_again(self, pages: list[_Recent]) -> None:
        """Other rules give other normal forms. The earliest page of each form stands for it."""
        for page in pages:
            self.notices.forget(page.fetched.group)
        earliest: dict[str, FetchedPage] = {}
        for key, fetched, callback_key, rendered in pages:
            self._shows_a_notice(key, fetched.group)
            earliest.setdefault(self.form_of(key, callback_key, rendered), fetched)
        await self._state.fetched.put_many(earliest)

    def _shows_a_notice(self, key: str, group: str) -> bool:
        """A content replaces each address that the rules keep apart from its others."""
        address = Address.of(self._rewritten(key)[0])
        shape = (address.path.count("/"), *dict(address.params))
        return self.notices.add(group, shape, address)

    def _in_force(self, site: str, added: Collection[Rule] = ()) -> tuple[Rule, ...]:
        rules = (*added, *self._of_site.get(site, ()))
        return tuple(rule for rule in rules if rule not in self._revoked)

    def _rewritten(self, key: str) -> tuple[str, tuple[Rule, ...]]:
        return normal_form(key, self._in_force(site_of(key), _from_settings(key, self._ignored)))

    def is_idle_elsewhere(self, rule: Rule) -> bool:
        """Whether a rule in force removes the same parameters, beside the same others."""
        terms = {(other.idle, other.beside) for other in self._in_force(rule.site)}
        return bool(rule.idle) and (rule.idle, rule.beside) in terms

    def covers(self, key: str) -> bool:
        return bool(self._ignored) or site_of(key) in self._of_site

    def equates(self, key: str, other: str) -> list[Rule]:
        """The rules by which two addresses are one. Empty if they are not."""
        (form, used), (other_form, more) = self._rewritten(key), self._rewritten(other)
        return list(dict.fromkeys((*used, *more))) if form == other_form else []

    def form_of(self, key: str, callback_key: str, rendered: bool) -> str:
        return digest(self._rewritten(key)[0], callback_key, str(rendered))

    async def match(self, key: str, form: str) -> RuleMatch | None:
        fetched = await self._state.fetched.get(form)
        if fetched is None or url_key(fetched.url) == key:
            return None
        # The entry may date from before a rule was revoked, so the rules are asked again.
        rules = self.equates(key, url_key(fetched.url))
        return RuleMatch(fetched, rules) if rules else None

    def still_holds(self, match: RuleMatch) -> bool:
        """No rule of it has been revoked, and the fetched page has not proved to be a notice."""
        is_a_notice = self.notices.is_notice(match.fetched.group)
        return self._revoked.isdisjoint(match.rules) and not is_a_notice

    def wants_sample(self, rules: list[Rule]) -> bool:
        """Count a match of these rules, and say whether it should be fetched as a check."""
        # A new rule starts half way to its first check.
        unchecked = {rule: self._unchecked.get(rule, SAMPLE_ONE_IN // 2) + 1 for rule in rules}
        is_due = max(unchecked.values()) >= SAMPLE_ONE_IN
        self._unchecked |= dict.fromkeys(rules, 0) if is_due else unchecked
        return is_due

    async def note_fetched(
        self, page: Page, fetched: FetchedPage, callback: str
    ) -> RuleMatch | None:
        """Let a page stand in for others; or return the page that would have stood in for it."""
        self._recent.append(_Recent(page.key, fetched, callback, page.rendered))
        if not self.covers(page.key):
            return None
        content = self.notices.content_of(fetched.group)
        if self._shows_a_notice(page.key, fetched.group) and content in self._stand_ins:
            self.withdrawn.add(content)
        form = self.form_of(page.key, callback, page.rendered)
        match = await self.match(page.key, form)
        if match is None:
            await self._state.fetched.put(form, fetched)
        return match

    async def note_use(self, match: RuleMatch) -> list[str]:
        """Return the grounds of a skip. Rules from the settings are written down once used."""
        unknown = set(match.rules) - self._records.keys()
        await self._publish([RuleRecord(rule, ACTIVE, "settings") for rule in unknown])
        content = self.notices.content_of(match.fetched.group)
        self._stand_ins[content] = True
        return [*(rule.id for rule in match.rules), content]

    async def add(self, record: RuleRecord) -> None:
        """The record is left out if the rules in force imply it."""
        rule, others = record.rule, self._in_force(record.rule.site)
        # If the others rewrite an alias's path first, it would never apply, so it is turned round.
        if rule.same_as and ANY not in rule.path and normal_form(str(rule.example), others)[1]:
            record.rule = structs.replace(rule, path=rule.same_as, same_as=rule.path)
        if not is_implied(rule, others) and record.rule not in self._records:
            self.count("rules/learned")
            logger.debug("Learned a rule: %s", record.rule)
            await self._publish([record])

    async def revoke(self, rules: list[Rule], counter_example: tuple[str, str]) -> None:
        records = []
        for rule in set(rules) - self._revoked:
            was = self._records.get(rule, RuleRecord(rule, ACTIVE, "settings"))
            records.append(structs.replace(was, status=REVOKED, counter_example=counter_example))
            self.count("rules/revoked")
            logger.info("Revoked the rule that %s: %s and %s differ.", rule, *counter_example)
        await self._publish(records)


def _from_settings(key: str, ignored: Ignored) -> list[Rule]:
    """The user's URL settings as rules for one address, so that each can be revoked by site."""
    address, site = Address.of(key), site_of(key)
    rules = [Rule(site, "/**", ((n, ANY),)) for n, _ in address.params if ignored.ignores(n)]
    depth = address.path.count("/") - 1
    if ignored.trailing_slash and depth and address.path.endswith("/"):
        path = "".join(f"/{{x{index}}}" for index in range(depth))
        rules.append(Rule(site, f"{path}/", same_as=path))
    return rules
