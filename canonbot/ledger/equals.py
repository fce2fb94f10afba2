"""Finding a delivered item that equals another, whatever their pages: CANONBOT_DROP_EQUAL_ITEMS.

An item that is dropped for this reason is never stored as one that the user has. So each run asks
again, and the item arrives once the other has changed or gone. While only noise changes in an item,
it keeps its likeness from run to run.
"""

from dataclasses import dataclass, field, replace

from msgspec import structs

from canonbot.core.digests import digest
from canonbot.core.items.likeness import likeness_of
from canonbot.core.pages import Page
from canonbot.ledger.decision import EARLIER_RUN, Decision, Item, Witness, closest, decide
from canonbot.ledger.drafts import Draft, LedgerParts
from canonbot.ledger.requests import REMOVED
from canonbot.ledger.sources import Source, stored
from canonbot.matching.candidates import scope_of
from canonbot.matching.ports import Fetcher
from canonbot.stores.records import Fate, Version
from canonbot.stores.state import subject_id

WOULD_DROP = "items/equal"


@dataclass(eq=False)
class EqualItems:
    """For the items of one page that have no key."""

    _parts: LedgerParts
    _source: Source
    _claims: set[str] = field(default_factory=set)
    _withheld: list[Witness] | None = None

    def likeness(self, item: Item) -> str:
        """Equal for the equal items of a site and callback. Empty if it is never dropped so."""
        parts, page = self._parts, self._source.page
        own = likeness_of(item.fields, page.url) if parts.config.compares_whole_items else ""
        scope = scope_of(page, parts.config.cross_site)
        return own and parts.ledger.state.scope + digest(scope, self._source.key.callback, own)

    async def with_old_likeness(self, draft: Draft, item: Item, decision: Decision) -> Item:
        """The item with the likeness that it had in an earlier run, if it is still the same."""
        state, settings = self._parts.ledger.state, self._parts.settings
        if not (item.likeness and settings.drops_equal and settings.only_new):
            return item
        past = decision.proof
        if decision.keep:
            if self._withheld is None:
                versions = filter(None, [await state.withheld.get(draft.place)])
                self._withheld = self._source.witnesses(versions, False, state.id)
            past = closest(item, self._withheld, settings.choice)
            while past and past.differing and await draft.compare_pages(item, self._withheld):
                past = closest(item, self._withheld, settings.choice)
        if past is None or past.differing or not past.item.likeness:
            return item
        return item._replace(likeness=past.item.likeness)

    async def note_withheld(self, draft: Draft, items: list[Item]) -> None:
        """These items of the page were dropped for equal ones."""
        ledger = self._parts.ledger
        if items and ledger.keeps_state and not ledger.workers.me.is_dry:
            version = self._version(draft, items, Fate.REFUSED, stored(self._source.page))
            await ledger.state.withheld.put(draft.place, version)

    async def of_earlier_run(self, item: Item, fetcher: Fetcher | None) -> list[Witness]:
        """The versions that may hold an equal item, unless their page is seen to have changed."""
        ledger, settings = self._parts.ledger, self._parts.settings
        if not (item.likeness and settings.drops_equal and settings.only_new):
            return []
        address = await ledger.state.aliases.get(item.likeness)
        if address is None:
            return []
        history = await ledger.load(subject_id(ledger.state.scope, address))
        superseded = {version.place for version in history.now}
        if history.unsure or any(version.fate is Fate.MERGED for version in history.now):
            return []
        return [
            Witness(version, is_earlier=True, is_own=False, is_alike=False)
            for version in history.delivered_before
            if version.place not in superseded and version.page.key != item.page.key
            if not await self._has_changed(version.page, fetcher)
        ]

    async def _has_changed(self, old: Page, fetcher: Fetcher | None) -> bool:
        """False if it cannot be read, since the user's item then stays as it is."""
        investigator = self._parts.investigator
        page = await investigator.ask(old.url, old.rendered, fetcher)
        if page is None or page.skipped_by:
            return False
        if page.content is None:
            return bool(page.location) or page.status in REMOVED
        return not (await investigator.compare(page, old, fetcher)).same_content

    async def weigh(
        self, draft: Draft, item: Item, decision: Decision, earlier: list[Witness]
    ) -> Decision:
        """Decide again, beside any equal item. If it passes, others wait for ``settle``."""
        parts = self._parts
        if item.likeness and decision.why == EARLIER_RUN:
            await self._note(draft, item, Fate.HELD)
        if not (item.likeness and decision.keep):
            return decision
        if not parts.settings.drops_equal:
            await self._only_count(draft, item)
            return decision
        if await parts.claims.take(item.likeness):
            self._claims.add(item.likeness)
        versions = replace(draft.versions, equal=await self._of_this_run(item) or earlier)
        decision = decide(item, versions, parts.settings)
        if not decision.keep:
            await self._release(item.likeness)
        return decision

    async def _of_this_run(self, item: Item) -> list[Witness]:
        ledger = self._parts.ledger
        version = await ledger.state.equal_items.get(item.likeness)
        if version is None or not await ledger.workers.deliveries_are_durable(version.worker):
            return []
        return [Witness(version, is_earlier=False, is_own=False, is_alike=False)]

    async def _only_count(self, draft: Draft, item: Item) -> None:
        ledger, found = self._parts.ledger, await self._of_this_run(item)
        if not found:
            await self._note(draft, item, Fate.DELIVERED)
            return
        if WOULD_DROP not in ledger.workers.me.counts:
            await ledger.state.examples.put(WOULD_DROP, (item.page.url, found[0].delivered_by))
        ledger.workers.count(WOULD_DROP)

    async def settle(self, draft: Draft, item: Item, has_arrived: bool) -> None:
        """An item that passed has left the pipelines."""
        if has_arrived:
            await self._note(draft, item, Fate.DELIVERED)
        await self._release(item.likeness)

    async def _note(self, draft: Draft, item: Item, fate: Fate) -> None:
        ledger = self._parts.ledger
        version = self._version(draft, [item], fate, Page(item.page.url, ""))
        await ledger.state.equal_items.put(item.likeness, version)
        if self._parts.settings.drops_equal and ledger.keeps_state and not ledger.workers.me.is_dry:
            await ledger.state.aliases.put(item.likeness, draft.address)

    def _version(self, draft: Draft, items: list[Item], fate: Fate, page: Page) -> Version:
        run, worker = self._parts.ledger.state.id, self._parts.ledger.workers.me.id
        version = Version(fate, run, worker, draft.place, page, draft.address)
        version.items = [structs.replace(i.fields.digests, likeness=i.likeness) for i in items]
        version.signature = self._source.signature
        return version

    async def _release(self, likeness: str) -> None:
        if likeness in self._claims:
            self._claims.remove(likeness)
            await self._parts.claims.release(likeness)

    async def close(self) -> None:
        """Release any claim that an error has left."""
        for likeness in list(self._claims):
            await self._release(likeness)
