"""One subject on its way through a page: finding its versions, and the evidence for a decision."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from canonbot.config import Config
from canonbot.core.chains import LOOP
from canonbot.core.digests import digest, short_digest
from canonbot.core.items.fields import ItemFields
from canonbot.core.items.longtext import MIN_LONG_TEXT
from canonbot.core.items.reading import ADDRESS, PAGE
from canonbot.core.pages import Page
from canonbot.core.urls import url_key
from canonbot.ledger.book import History, Ledger
from canonbot.ledger.decision import (
    EARLIER_RUN,
    Decision,
    DropSettings,
    FormerAddress,
    Item,
    Versions,
    Witness,
    closest,
    decide,
)
from canonbot.ledger.evidence import Investigator
from canonbot.ledger.requests import REMOVED
from canonbot.ledger.samples import FieldSamples
from canonbot.ledger.sources import Source
from canonbot.matching.candidates import resemble
from canonbot.stores.claims import Claims
from canonbot.stores.records import Holders, Subject, Version
from canonbot.stores.state import aliases_of, subject_id

HOLDERS_IN_A_ROW = 8


class LedgerParts(NamedTuple):
    """What every page of a run shares."""

    ledger: Ledger
    claims: Claims
    investigator: Investigator
    samples: FieldSamples
    config: Config
    settings: DropSettings


@dataclass(eq=False)
class Draft:
    """A record's one item, or all the items of a page that have no key."""

    parts: LedgerParts
    source: Source
    first: Item
    address: str = ""
    """The URL that its items bear. If they bear none, the page's best."""
    bears_address: bool = False
    history: History = field(default_factory=lambda: History("", Subject()))
    versions: Versions = field(default_factory=Versions)
    holders: Holders | None = None
    is_claimed: bool = False
    holds_claim: bool = False
    """False if the wait for the claim timed out, and after its release."""
    is_pending: bool = False
    varies: bool = False
    superseded: list[str] = field(default_factory=list)
    """Addresses that the user may have this content under, and that it is leaving."""
    former: FormerAddress | None = None
    _now: dict[str, Page] = field(default_factory=dict)
    _has_searched = _has_moved = False

    def __post_init__(self) -> None:
        source, ledger, key = self.source, self.parts.ledger, self.first.key
        is_named = source.is_named_in(self.first.fields)
        self.bears_address = is_named or bool(self.parts.config.url_field)
        self.is_tied_to_page = is_named and not self.parts.config.url_field
        self.address = source.page.url if self.is_tied_to_page else source.canonical_url
        self.place = source.place(key is not None)
        if key is not None:
            self.id = self.claim = ledger.id_of_record(source.page.site, key)
        else:
            assert source.judgement is not None
            self.id = subject_id(ledger.state.scope, self.address)
            self.claim = digest(source.judgement.verdict.group, source.key.callback)

    @property
    def overflow(self) -> str:
        """Where a page's row is noted if its group has many, so that its copies find it."""
        fields = self.first.fields.digests.fields
        return digest(self.claim, self.source.key.id, *(str(f.masked) for f in fields.values()))

    async def load(self) -> bool:
        """Read what the user has. Return whether that differs from the last reading."""
        ledger, is_keyed = self.parts.ledger, self.first.key is not None
        former = subject_id(ledger.state.scope, self.former.address) if self.former else ""
        last, last_holders = self.history, self.holders
        self.history = history = await ledger.load(former or self.id, self.place)
        now = history.delivered_now if is_keyed else await self._of_the_group()
        was = (last.id, last.subject, last.extra, last_holders, len(self.versions.now))
        if was == (history.id, history.subject, history.extra, self.holders, len(now)):
            return False
        before, is_borrowed = history.delivered_before, False
        if is_keyed and not (before or ledger.has_history) and ledger.state.run.lists_changes:
            before = await self._delivered_with_no_key()
            is_borrowed = bool(before)
        witnesses = partial(self.source.witnesses, is_keyed=is_keyed, run=ledger.state.id)
        self.versions = Versions(
            witnesses(now),
            witnesses(before),
            witnesses(history.unsure),
            history.is_gone,
            history.subject.varies,
            self._has_moved,
            self.source.is_notice,
            is_borrowed,
            self.former,
        )
        return True

    async def _of_the_group(self) -> list[Version]:
        ledger = self.parts.ledger
        self.holders = await ledger.state.holders.get(self.claim)
        rows = list(self.holders.rows) if self.holders else []
        if len(rows) >= HOLDERS_IN_A_ROW:
            more = await ledger.state.holders.get(self.overflow)
            rows += more.rows if more else ()
        found = [version for row in rows for version in (await ledger.load(row)).delivered_now]
        # A job that an older canonbot paused has no holders.
        is_same = self.former is not None and self.former.serves
        old = (version for version in self.history.delivered_now if version.old_keys)
        return found + [v for v in old if is_same or v.page.body == self.source.page.body]

    async def _delivered_with_no_key(self) -> list[Version]:
        """On the first run with a key, what the page gave before it had one."""
        ledger = self.parts.ledger
        scope = short_digest(ledger.state.run.spider)
        address = await ledger.state.aliases.get(aliases_of(scope, self.source.page)[0])
        return (await ledger.load(subject_id(scope, address or ""))).delivered_before

    def choose_address(self, decision: Decision) -> None:
        """Keep the address that the user has, if the items can bear it. Call this once."""
        self.superseded = [self.address]
        if self.former is None or decision.past is None:
            return
        # If the pages agree and the items differ, it may be a variant, and needs its own address.
        may_be_variant = decision.past.differing and decision.past.witness.evidence.same_content
        if not decision.keep or (self.former.can_be_kept and not may_be_variant):
            self.address = self.former.address
        else:
            self.superseded.append(self.former.address)

    async def weigh(self, item: Item) -> Decision:
        """Decide, find out whatever could change that decision, and decide again."""
        while True:
            versions = self.versions
            decision = decide(item, versions, self.parts.settings)
            if decision.keep:
                before = [w for w in versions.before if w.is_own] or versions.before
                has_news = await self._find_former()
                has_news = has_news or await self.compare_pages(item, [*versions.now, *before])
            elif decision.why == EARLIER_RUN:
                has_news = await self.compare_pages(item, versions.now)
                has_news = has_news or await self._check_address(decision)
            else:
                return decision
            if not has_news:
                return decision

    async def compare_pages(self, item: Item, witnesses: list[Witness]) -> bool:
        """With the page of a witness that has not been compared, or whose long text differs."""
        source, settings = self.source, self.parts.settings
        for witness in witnesses:
            evidence = witness.evidence
            if evidence.was_read or evidence.same_content is False:
                continue
            found = closest(item, [witness], settings.choice)
            names = found.differing if found else []
            may_be_excused = bool(names) and all(is_of_the_page(item.fields, n) for n in names)
            is_wanted = witness.is_alike and (settings.only_new or bool(self.former and names))
            if evidence.same_content is None and (may_be_excused or is_wanted):
                await self._compare_with(witness)
                return True
            if evidence.same_content and may_be_excused:
                reading = await self.parts.investigator.read_closely(
                    source.page, witness.version.page
                )
                evidence.reading, evidence.was_read = reading, True
                return True
        return False

    async def _compare_with(self, witness: Witness) -> None:
        """A URL is best compared with its own past, where less has to be excused."""
        source, version = self.source, witness.version
        if source.judgement is not None:
            self._now.setdefault(source.judgement.canonical.key, source.judgement.canonical)
        now = {**self._now, source.page.key: source.page}
        old = next(
            (p for p in (version.page, version.canonical) if p and p.key in now), version.page
        )
        fetcher = source.fetcher if self.parts.settings.only_new and not self.is_claimed else None
        found = await self.parts.investigator.compare(now.get(old.key, source.page), old, fetcher)
        witness.evidence.same_content, witness.evidence.change = found.same_content, found.change

    async def _find_former(self) -> bool:
        """For a content that was never delivered under this address, find the one that it was."""
        ledger, source = self.parts.ledger, self.source
        is_stored = ledger.keeps_state or ledger.state.run.resumable
        if self._has_searched or self.first.key or self.versions.before or not is_stored:
            return False
        self._has_searched = True
        assert source.judgement is not None
        match, scope = source.judgement.case.match, ledger.state.scope
        others = [source.judgement.canonical, match.page]
        if match.merged is not None:
            others.append(Page(match.merged.url, url_key(match.merged.url)))
        own, *by_content = aliases_of(scope, source.page)
        names = [own, *(aliases_of(scope, page)[0] for page in others), *by_content]
        addresses = await ledger.state.aliases.get_many(names)
        for address in dict.fromkeys(filter(None, addresses)):
            history = await ledger.load(subject_id(scope, address), self.place)
            held = history.delivered_before or history.delivered_now
            is_by_url = address in addresses[: 1 + len(others)]
            if address == self.address or not held or history.subject.varies:
                continue
            if is_by_url or resemble(source.page, held[0].page):
                serves = await self._serves(address, held[0])
                if serves is not False:
                    self.former = FormerAddress(address, bool(serves), not self.is_tied_to_page)
                    return await self.load()
        return False

    async def _check_address(self, decision: Decision) -> bool:
        """A record that has a page of its own must stand under an address that serves it."""
        assert decision.past is not None
        version = decision.past.witness.version
        if self._has_searched or not (self.first.key and self.bears_address):
            return False
        self._has_searched = True
        if version.address == self.address or self.versions.is_borrowed or self.versions.varies:
            return False
        past = await self.parts.ledger.state.past_outcomes.get(version.request)
        if past is not None and past.items == 1:
            self._has_moved = await self._serves(version.address, version, past.title) is False
        self.versions.has_moved = self._has_moved
        return self._has_moved

    async def _serves(
        self, address: str, version: Version, title: str | None = None
    ) -> bool | None:
        """Whether an address still serves this subject; None if it cannot be read.

        A record's page need not match this one. It is enough that it has kept its ``title``.
        """
        source, investigator = self.source, self.parts.investigator
        fetcher = None if self.is_claimed else source.fetcher
        page = await investigator.ask(address, source.page.rendered, fetcher)
        if page is None or page.skipped_by or source.judgement is None:
            return None
        if page.content is None:
            return False if page.location or page.status in REMOVED else None
        if await self.parts.ledger.state.notices.get(page.key):
            return None
        judged = await investigator.cases.judge(page, fetcher)
        self._now[page.key] = page
        if judged.verified_url not in ("", address) and judged.case.chain.end != LOOP:
            is_new = page.target != version.page.target
            if self.parts.config.url_field or (is_new and judged.verified_url == self.address):
                return False
        return judged.verdict.group == source.judgement.verdict.group or page.title == title


def is_of_the_page(item: ItemFields, name: str) -> bool:
    """Whether a field could be excused by what the comparison of two pages shows."""
    digests = item.digests.fields.get(name)
    if digests is None or digests.masked == ADDRESS:
        return False
    size = sum(len(value.text) for value in item.values[name])
    return digests.masked == PAGE or size >= MIN_LONG_TEXT
