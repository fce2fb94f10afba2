"""Where items have no key, following each content from run to run, at whichever alias it comes."""

from dataclasses import dataclass, field

from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemFields
from canonbot.matching.cases import Judgement
from canonbot.records.ledger import BACK, CHANGED, GONE, NEW, UNCHANGED, Ledger, fields_between
from canonbot.records.sources import Source
from canonbot.stores.records import Record, Version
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

    @property
    def old(self) -> Version | None:
        return self.known.versions[0] if self.known else None


class Contents:
    def __init__(self, state: State, ledger: Ledger, only_new: bool) -> None:
        self._state = state
        self._ledger = ledger
        self._only_new = only_new

    async def open(
        self, source: Source, judgement: Judgement, callback_key: str, page_is_known: bool
    ) -> TrackedContent:
        """It is the content that its canonical, its own URL or its fingerprint stood for before."""
        state, case, canonical = self._state, judgement.case, judgement.canonical
        names = [canonical.key, case.page.key]
        if case.page.content is not None and case.page.comparable and not case.page.tiny:
            names.append(case.scope + case.page.content.digest)
        addresses = [digest(callback_key, name) for name in dict.fromkeys(names)]
        group = digest(callback_key, judgement.verdict.group)
        content_id = await state.content_ids.get(group)
        if content_id is None:
            content_id = digest(group, state.id)
            for earlier in filter(None, await state.addresses.get_many(addresses)):
                # An alias that has become a page of its own does not take its old group's past.
                if await state.content_ids.get(earlier) is None:
                    content_id = earlier
                    break
            await state.content_ids.put_many({group: content_id, content_id: group})
        known = await self._ledger.known(content_id)
        is_new = known is None and (await self._ledger.has_history() or not page_is_known)
        return TrackedContent(content_id, source, canonical.url, addresses, known, is_new)

    def add(self, content: TrackedContent, item: ItemFields, is_covered: bool) -> str:
        """Return how the item has changed. ``is_covered``: its page says that the user has it."""
        old, position = content.old, len(content.items)
        content.items.append(item)
        names = list(item.values)
        if old is not None and position < len(old.items):
            names = content.source.differing(item, old.items[position], old)
        if content.known is not None and content.known.change == GONE:
            change = BACK
        elif is_covered:
            return UNCHANGED
        elif content.is_new:
            change = NEW
        elif self._only_new or (old is not None and names):
            change = CHANGED
        else:
            return UNCHANGED
        content.differing |= dict.fromkeys(names)
        content.change = change
        return change

    async def close(self, content: TrackedContent, is_delivered: bool) -> None:
        state, ledger, old = self._state, self._ledger, content.old
        for earlier in set(await state.addresses.get_many(content.addresses[:2])) - {content.id}:
            if earlier and await state.sightings.get(earlier) is None:
                await ledger.note(earlier, Record(), None, UNCHANGED)  # it lives on in this one
        await state.addresses.put_many(dict.fromkeys(content.addresses, content.id))
        record = await ledger.seen(content.id) or Record()
        if record.versions:  # another alias came first
            return
        record.url = content.url
        version = content.source.version_of(content.items, ledger.worker)
        change, names = content.change, list(content.differing)
        if old is not None and len(old.items) > len(version.items):
            change = CHANGED if change == UNCHANGED else change
            names = [name for item in old.items for name in item.fields]
        fields = fields_between(old, version, names) if change != UNCHANGED else ""
        await ledger.note(content.id, record, version if is_delivered else None, change, fields)
