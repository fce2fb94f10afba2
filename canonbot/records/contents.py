"""Where items have no key, following each content from run to run, at whichever alias it comes.

A content is the same under any callback and carried data. Where its pages give different items, it
has a version for each.
"""

from contextlib import nullcontext
from dataclasses import dataclass, field

from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemFields
from canonbot.matching.cases import Judgement
from canonbot.matching.repository import page_id
from canonbot.records.ledger import BACK, CHANGED, NEW, UNCHANGED, Ledger, fields_between
from canonbot.records.sources import Source
from canonbot.stores.claims import Claims
from canonbot.stores.records import Receipt, Record, RecordChange, Version
from canonbot.stores.state import State


@dataclass(eq=False)
class TrackedContent:
    """The items of one page that have no key."""

    id: str
    source: Source
    url: str
    addresses: list[str]
    known: Record | None
    is_new: bool
    items: list[ItemFields] = field(default_factory=list)
    differing: dict[str, None] = field(default_factory=dict)
    change: str = UNCHANGED
    old: Version | None = None
    """The earlier version that is most like the page's first item."""
    is_copy: bool = True
    """This run has had all its items from other pages."""


class Contents:
    def __init__(self, state: State, ledger: Ledger, claims: Claims) -> None:
        self._state = state
        self._ledger = ledger
        self._claims = claims

    async def open(
        self, source: Source, judgement: Judgement, carries_data: bool, page_is_known: bool
    ) -> TrackedContent:
        """It is the content that its canonical, its own URL or its fingerprint stood for before."""
        ledger, case, canonical = self._ledger, judgement.case, judgement.canonical
        names = [canonical.key, case.page.key]
        if case.page.content is not None and case.page.comparable and not case.page.tiny:
            names.append(case.scope + case.page.content.digest)
        addresses = [digest(name) for name in dict.fromkeys(names)]
        # With a header for the country, one URL may be in several groups.
        names_today = [digest("group", judgement.verdict.group), *[source.id] * carries_data]
        content_id = await self._id_of(names_today, addresses)
        known = await ledger.known(content_id)
        if known is not None and known.is_gone and await ledger.seen(content_id) is None:
            known = await ledger.known(content_id)
        is_new = known is None and (await ledger.has_history() or not page_is_known)
        return TrackedContent(content_id, source, canonical.url, addresses, known, is_new)

    async def _id_of(self, names_today: list[str], addresses: list[str]) -> str:
        state = self._state
        found = [await state.content_ids.get(name) for name in names_today]
        content_id = next(filter(None, found), None)
        if content_id is None:
            content_id = digest(names_today[0], state.id)
            for earlier in filter(None, await state.addresses.get_many(addresses)):
                # An alias that has become a page of its own does not take its old group's past.
                if await state.content_ids.get(earlier) is None:
                    content_id = earlier
                    break
        if not all(found):
            await state.content_ids.put_many(dict.fromkeys([*names_today, content_id], content_id))
        return content_id

    async def add(self, content: TrackedContent, item: ItemFields, receipt: Receipt | None) -> str:
        """Return how the item has changed. ``receipt`` is its page's proof that the user has it."""
        source, known, position = content.source, content.known, len(content.items)
        content.items.append(item)
        content.is_copy &= receipt is not None and not receipt.earlier
        versions = [content.old] if content.old else _past_of(source, known)
        content.old, names = source.closest(item, versions, position)
        if known is not None and known.is_gone:
            change = BACK
        elif receipt is not None:
            return UNCHANGED
        elif content.is_new:
            change = NEW
        elif known is not None and names:
            change = CHANGED
        elif await self._state.changed.get(page_id(source.page.url, source.page.rendered)):
            change, names = CHANGED, []  # only the page is known to have changed
        else:
            return UNCHANGED if known is not None else ""
        content.differing |= dict.fromkeys(names)
        content.change = change
        return change

    async def close(self, content: TrackedContent, is_delivered: bool) -> None:
        state = self._state
        for earlier in set(await state.addresses.get_many(content.addresses[:2])) - {content.id}:
            if earlier and await state.sightings.get(earlier) is None:
                await self._ledger.note(earlier, Record(), None)  # it lives on in this one
        await state.addresses.put_many(dict.fromkeys(content.addresses, content.id))
        async with self._claims.holding(content.id) if state.store.shared else nullcontext():
            await self._note(content, is_delivered)

    async def _note(self, content: TrackedContent, is_delivered: bool) -> None:
        ledger, source, old = self._ledger, content.source, content.old
        record = await ledger.seen(content.id) or Record()
        record.varies |= content.known is not None and content.known.varies
        if record.versions and not record.varies:
            if content.is_copy or not _differs(content, record.versions[0]):
                return
            record.varies = True
        record.url = record.url or content.url
        version = source.version_of(content.items, ledger.worker)
        kind, names, change = content.change, list(content.differing), None
        if old is not None and len(old.items) > len(version.items):
            kind = CHANGED if kind == UNCHANGED else kind
            names = [name for item in old.items for name in item.fields]
        if kind != UNCHANGED:
            change = RecordChange(kind, content.url, fields_between(old, version, names))
        await ledger.note(content.id, record, version if is_delivered else None, change)


def _past_of(source: Source, known: Record | None) -> list[Version]:
    """The versions from this URL, if there are any; best of all, with the same carried data."""
    versions = known.versions if known else []
    here = [version for version in versions if version.source == source.id]
    return source.own(here) or here or versions


def _differs(content: TrackedContent, version: Version) -> bool:
    items = enumerate(content.items)
    return any(content.source.closest(item, [version], position)[1] for position, item in items)
