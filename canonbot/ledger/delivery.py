"""The items of one page: deciding on each, and committing what came through the pipelines.

A subject is claimed before an item of it passes. Copies wait for the commit, and if the item failed
the next one passes in its place.
"""

import json
from contextlib import nullcontext
from dataclasses import dataclass

from msgspec import structs

from canonbot.core.items.fields import ItemDigests, ItemFields
from canonbot.core.items.reading import ADDRESS
from canonbot.core.pages import Page
from canonbot.ledger.changes import changes_on_page, describe, values_of
from canonbot.ledger.decision import (
    CHANGED,
    DUPLICATE,
    EQUAL_ITEM,
    NOTICE,
    UNCHANGED,
    Decision,
    Item,
)
from canonbot.ledger.drafts import HOLDERS_IN_A_ROW, Draft, LedgerParts, is_of_the_page
from canonbot.ledger.equals import EqualItems
from canonbot.ledger.sources import Source, stored
from canonbot.matching.repository import page_id
from canonbot.stores.records import Fate, Holders, Version
from canonbot.stores.state import aliases_of, subject_id
from canonbot.waiting import Event


@dataclass(eq=False)
class DecidedItem:
    """An item, with what was decided and what the pipelines then did."""

    item: Item
    decision: Decision
    draft: Draft
    is_refused: bool = False
    has_failed: bool = False


class Delivery:
    """Call ``decide`` for each item, ``settle`` as they leave the pipelines, then ``finish``."""

    def __init__(self, parts: LedgerParts, source: Source) -> None:
        self._parts = parts
        self._ledger = parts.ledger
        self.source = source
        self._content: Draft | None = None
        self._entries: list[DecidedItem] = []
        """Of the items that have no key."""
        self._unsettled: list[DecidedItem] = []
        """Of the records that are in the pipelines, and the items that equal ones may wait for."""
        self._equals = EqualItems(parts, source)
        self._last_turn: Event | None = None

    async def decide(self, item: Item) -> DecidedItem:
        if item.key is not None:
            entry = await self._decide(Draft(self._parts, self.source, item), item)
            if entry.decision.keep:
                self._unsettled.append(entry)
            else:
                await self._commit([entry])
            return entry
        # Items may come at once. They are decided in the order they came.
        before, turn = self._last_turn, Event()
        self._last_turn = turn
        try:
            if before is not None:
                await before.wait()
            self._content = self._content or Draft(self._parts, self.source, item)
            item = item._replace(position=len(self._entries), likeness=self._equals.likeness(item))
            entry = await self._decide(self._content, item)
            self._entries.append(entry)
            if entry.decision.keep and item.likeness and self._parts.settings.drops_equal:
                self._unsettled.append(entry)
            return entry
        finally:
            turn.set()

    async def _decide(self, draft: Draft, item: Item) -> DecidedItem:
        """Evidence may need a fetch, so it is sought before the claim is taken."""
        if not draft.history.id:
            await draft.load()
        decision = await draft.weigh(item)
        item = await self._equals.with_old_likeness(draft, item, decision)
        fetcher = None if draft.is_claimed else self.source.fetcher
        earlier = await self._equals.of_earlier_run(item, fetcher) if decision.keep else []
        needs_no_claim = decision.why == NOTICE or (decision.why == DUPLICATE and not item.key)
        if not draft.is_claimed and not needs_no_claim:
            draft.is_claimed, draft.holds_claim = True, await self._parts.claims.take(draft.claim)
            try:
                if await draft.load():
                    decision = await draft.weigh(item)
            except BaseException:
                await self._release(draft)
                raise
        if not item.position:
            draft.choose_address(decision)
        decision = await self._equals.weigh(draft, item, decision, earlier)
        if decision.past is not None:  # an id that comes again was not generated
            old, new = decision.past.item.fields, item.fields.digests.fields
            repeated = (
                n for n in item.fields.made_ids if n in old and old[n].exact == new[n].exact
            )
            self._ledger.id_fields.from_site.update(repeated)
        entry = DecidedItem(item, decision, draft)
        if decision.keep and decision.change != UNCHANGED and not draft.is_pending:
            draft.is_pending = self._ledger.keeps_state and not self._ledger.workers.me.is_dry
            if draft.is_pending:
                await self._write(draft, self._version([entry], Fate.PENDING))
        return entry

    async def settle(self, any_arrived: bool) -> None:
        """Every item that was let through so far has left the pipelines."""
        entries, self._unsettled = self._unsettled, []
        for entry in entries:
            entry.is_refused |= not any_arrived and not entry.has_failed
        try:
            for entry in entries:
                if entry.item.key is None:  # it is committed with the rest of its page
                    has_arrived = not (entry.is_refused or entry.has_failed)
                    await self._equals.settle(entry.draft, entry.item, has_arrived)
                else:
                    await self._commit([entry])
        finally:
            for entry in entries:
                if entry.item.key is not None:
                    await self._release(entry.draft)

    async def finish(self, has_failed: bool, any_arrived: bool) -> None:
        """``has_failed``: the callback raised, or a pipeline did."""
        try:
            await self.settle(any_arrived)
            for entry in self._entries:
                entry.has_failed = has_failed
                entry.is_refused |= entry.decision.keep and not any_arrived
            if self._entries:
                await self._commit(self._entries)
                equal = [e.item for e in self._entries if e.decision.why == EQUAL_ITEM]
                await self._equals.note_withheld(self._entries[0].draft, equal)
        finally:
            await self._equals.close()
            if self._content is not None:
                await self._release(self._content)

    async def _release(self, draft: Draft) -> None:
        if draft.holds_claim:
            draft.holds_claim = False
            await self._parts.claims.release(draft.claim)

    async def _commit(self, entries: list[DecidedItem]) -> None:
        draft, first = entries[0].draft, entries[0].decision
        try:
            if first.why == NOTICE or entries[0].has_failed:
                return  # what may have reached the user stays pending
            passed = [entry for entry in entries if entry.decision.keep]
            reasons = {entry.decision.why for entry in entries} - {EQUAL_ITEM}
            if any(not entry.is_refused for entry in passed):
                await self._commit_version(entries, Fate.DELIVERED)
            elif len(passed) == len(entries):
                await self._write(draft, self._version(entries, Fate.REFUSED))
            elif not reasons:
                assert first.equal is not None
                await self._supersede(draft, first.equal.witness.version.address)
            elif reasons != {DUPLICATE}:
                await self._commit_version(entries, Fate.HELD)
            elif self._ledger.keeps_state:
                await self._commit_copy(entries)
        finally:
            await self._release(draft)

    async def _commit_version(self, entries: list[DecidedItem], fate: Fate) -> None:
        draft, version = entries[0].draft, self._version(entries, fate)
        copy = entries[0].decision.copy
        if copy is not None and copy.differing and not self._ledger.workers.me.is_dry:
            is_same_subject = (
                bool(draft.first.key) or copy.witness.version.address == version.address
            )
            is_same_shape = copy.item.fields.keys() == draft.first.fields.digests.fields.keys()
            draft.varies = (
                is_same_subject
                and is_same_shape
                and (bool(draft.first.key) or copy.witness.is_alike)
            )
        row = await self._write(draft, version)
        if draft.first.key is None:
            await self._add_holder(draft, row)
            await self._note_address(draft, version.address)
        if self._ledger.keeps_state:
            await self._note_change(entries, version)

    async def _commit_copy(self, entries: list[DecidedItem]) -> None:
        """Store a version for a copy of the same subject, so that a later change in it shows."""
        draft, copy = entries[0].draft, entries[0].decision.copy
        assert copy is not None
        address = copy.witness.version.address
        if (draft.first.key or address == draft.address) and not copy.witness.is_own:
            await self._write(draft, self._version(entries, Fate.HELD))
        if draft.first.key is None:
            await self._note_address(draft, address)

    async def _write(self, draft: Draft, version: Version) -> str:
        """Pages of several groups may have one address, so its row has a claim of its own."""
        ledger, key = self._ledger, draft.first.key
        if key is None:
            row_id = subject_id(ledger.state.scope, version.address)
            async with (
                self._parts.claims.holding(row_id) if ledger.state.store.shared else nullcontext()
            ):
                history = await ledger.load(row_id, draft.place)
                history.subject.varies |= draft.varies
                return await ledger.add(history, version)
        draft.history.subject.key = json.dumps(key)
        draft.history.subject.varies |= draft.varies
        return await ledger.add(draft.history, version)

    def _version(self, entries: list[DecidedItem], fate: Fate) -> Version:
        ledger, source, draft = self._ledger, self.source, entries[0].draft
        page, fields, proof = source.page, draft.first.fields, entries[0].decision.proof
        address = draft.address
        if draft.first.key and fate is Fate.HELD and draft.bears_address and proof is not None:
            address = proof.witness.version.address
        version = Version(fate, ledger.state.id, ledger.workers.me.id, draft.place, page, address)
        version.items = list(map(self._digests_of, entries))
        version.request, version.group = source.request, source.group
        version.signature = source.signature
        if draft.first.key and not any(is_of_the_page(fields, name) for name in fields.values):
            version.page = Page(page.url, page.key, rendered=page.rendered, body=page.body)
            version.page.target, version.page.cached = page.target, page.cached
        else:
            version.page = stored(page)
        if ledger.keeps_state:
            urls = _address_fields(fields) if len(entries) == 1 else []
            if fate is not Fate.HELD:  # only this field is rewritten before the user gets it
                urls = [name for name in urls if name == self._parts.config.url_field]
            items = (entry.item.fields for entry in entries)
            version.values = values_of(items, dict.fromkeys(urls, address))
            canonical = source.judgement.canonical if source.judgement else page
            if canonical.key != page.key and not draft.first.key:
                version.canonical = stored(canonical)
        return version

    def _digests_of(self, entry: DecidedItem) -> ItemDigests:
        """An excused id keeps the value that the user has, in case it proves to be data."""
        fields, proof = entry.item.fields, entry.decision.proof
        is_withheld = entry.is_refused or entry.decision.why == EQUAL_ITEM
        digests = structs.replace(fields.digests, rejected=is_withheld)
        if self._parts.settings.drops_equal:
            digests.likeness = entry.item.likeness
        if not entry.decision.keep and proof is not None and proof.item.has_marks:
            old = {n: proof.item.fields[n] for n in fields.made_ids if n in proof.item.fields}
            digests.fields = {**digests.fields, **old}
        return digests

    async def _add_holder(self, draft: Draft, row: str) -> None:
        table, source = self._ledger.state.holders, self.source
        holders = draft.holders or Holders([], source.page.url, source.key.carried)
        if len(holders.rows) >= HOLDERS_IN_A_ROW:
            await table.put(draft.overflow, structs.replace(holders, rows=[row]))
        elif row not in holders.rows:
            await table.put(draft.claim, structs.replace(holders, rows=[*holders.rows, row]))

    async def _note_address(self, draft: Draft, address: str) -> None:
        """The user has this page's items under an address. Its other addresses are superseded."""
        ledger, page = self._ledger, self.source.page
        if not ledger.keeps_state:
            return
        await ledger.state.addresses.put(page_id(page.url, page.rendered), address)
        if not ledger.workers.me.is_dry:
            names = aliases_of(ledger.state.scope, page)
            if self.source.judgement is not None:
                names += aliases_of(ledger.state.scope, self.source.judgement.canonical)[:1]
            await ledger.state.aliases.put_many(dict.fromkeys(names, address))
        await self._supersede(draft, address)

    async def _supersede(self, draft: Draft, address: str) -> None:
        """What earlier runs delivered under this page's other addresses now stands at this one."""
        ledger = self._ledger
        if not ledger.keeps_state:
            return
        for other in {self.source.page.url, *draft.superseded} - {address}:
            history = await ledger.load(subject_id(ledger.state.scope, other))
            may_have_it = history.unsure or (history.before and not history.is_gone)
            if may_have_it and not history.now:
                worker = ledger.workers.me.id
                merged = Version(Fate.MERGED, ledger.state.id, worker, "", Page(other, ""), address)
                merged.request = max(v.request for v in (*history.before, *history.unsure))
                await ledger.add(history, merged)

    async def _note_change(self, entries: list[DecidedItem], version: Version) -> None:
        draft = entries[0].draft
        changed = [entry.decision for entry in entries if entry.decision.change != UNCHANGED]
        past = (changed[0] if changed else entries[0].decision).past
        old = past.witness.version if past else None
        kind = changed[0].change if changed else UNCHANGED
        names = [name for decision in changed if decision.past for name in decision.past.differing]
        if old is not None and not draft.first.key and len(old.items) > len(version.items):
            kind, names = CHANGED, [name for item in old.items for name in item.fields]
        for entry in entries:
            self._parts.samples.compare_with_past(entry.item.fields, entry.decision.past)
        if kind == UNCHANGED or not self._ledger.state.run.lists_changes:
            return
        if draft.versions.has_moved:
            names += _address_fields(draft.first.fields)
        values = (old.values if old and kind == CHANGED else "", version.values)
        key, run = draft.history.subject.key, self._ledger.state.run
        change = describe(
            run, kind, key, version.address, values, names if kind == CHANGED else None
        )
        if past is not None and past.witness.evidence.change and not names:
            change.page = changes_on_page(past.witness.evidence.change)
        row = draft.id if draft.first.key else subject_id(self._ledger.state.scope, version.address)
        varies = draft.varies or draft.versions.varies
        await self._ledger.note_change(row, change, version.place if varies else "")


def _address_fields(item: ItemFields) -> list[str]:
    return [name for name, digests in item.digests.fields.items() if digests.masked == ADDRESS]
