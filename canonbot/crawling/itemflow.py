"""The way of a page's items: read as they are yielded, decided in the pipeline, then committed."""

from dataclasses import dataclass, field
from typing import NamedTuple

from scrapy.http import Response

from canonbot.core.items.fields import ItemFields
from canonbot.core.items.origin import Origin
from canonbot.crawling.actions import ItemActions
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.faults import Faults
from canonbot.crawling.urlfield import UrlField
from canonbot.ledger.changes import key_of
from canonbot.ledger.decision import CHANGED, Item
from canonbot.ledger.delivery import DecidedItem, Delivery
from canonbot.ledger.drafts import LedgerParts
from canonbot.ledger.notes import PageNotes
from canonbot.ledger.reader import ItemReader
from canonbot.ledger.sources import Source
from canonbot.skipping.learning import RuleLearner


@dataclass(eq=False)
class Visit:
    """A page whose callback is running, or whose items are in the pipelines."""

    response: Response
    origin: Origin
    source: Source
    delivery: Delivery
    notes: PageNotes
    passed: dict[int, list[DecidedItem]] = field(default_factory=dict)
    """The items that canonbot let through and that no pipeline has dropped, by ``id``."""
    item_ids: list[int] = field(default_factory=list)
    in_pipelines: int = 0
    undecided: int = 0
    """Of those, the ones that canonbot's own pipeline has yet to let through or drop."""
    records: int = 0
    """The items that have the user's key; all of them if there is none."""
    has_changed: bool = False
    any_arrived: bool = False
    has_failed: bool = False
    """The callback has raised, or a pipeline has."""
    callback_ended: bool = False


class ReadItem(NamedTuple):
    item: object
    """Held so that its id cannot be reused."""
    visit: Visit
    fields: ItemFields | None
    """None if the item could not be read."""


@dataclass(eq=False)
class ItemFlow:
    _parts: LedgerParts
    _reader: ItemReader
    _callback_keys: CallbackKeys
    _url_field: UrlField
    _actions: ItemActions
    _learner: RuleLearner
    _faults: Faults

    def begin(self, response: Response, origin: Origin, source: Source) -> Visit:
        parts = self._parts
        return Visit(response, origin, source, Delivery(parts, source), PageNotes(parts, source))

    def read(self, item: object, visit: Visit) -> ReadItem:
        """Call this as the item is yielded, since the spider or a pipeline may change it later."""
        with self._faults.guard(visit.response.url):
            return ReadItem(item, visit, self._reader.read(item, visit.origin))
        return ReadItem(item, visit, None)

    async def decide(self, read: ReadItem) -> str:
        """Say why the item is dropped. Empty if it is kept."""
        item, visit, fields = read
        entry, has_failed = None, True
        with self._faults.guard(visit.response.url):
            if fields is not None:
                entry, has_failed = await self._decide(item, visit, fields), False
        visit.undecided -= 1
        visit.has_failed |= has_failed
        if entry is not None and not entry.decision.keep:
            is_record = entry.item.key is not None
            message = self._actions.drop(item, visit.source, entry.decision, is_record)
            if message:
                return message
        elif entry is not None:
            visit.passed.setdefault(id(item), []).append(entry)
        self._actions.keep(item, visit.source, entry.decision if entry else None)
        return ""

    async def _decide(self, item: object, visit: Visit, fields: ItemFields) -> DecidedItem | None:
        """None for an item of a POST that has no key."""
        source, names = visit.source, self._parts.config.item_key
        is_own_url, is_rewritten = await self._url_field.set(item, visit.response, source)
        if is_rewritten:  # only the address of an item's own page is excused
            fields = self._reader.read(item, visit.origin, is_reread=True)
        key = key_of(item, names) if names else None
        if names:
            self._parts.ledger.workers.count("records/keyed" if key else "records/without_key")
        if key is None and source.judgement is None:
            return None
        if key is not None or not names:
            visit.records += 1
        old_key = self._callback_keys.old_key_of(item)
        entry = await visit.delivery.decide(Item(fields, source.page, key, old_key=old_key))
        visit.notes.add(entry)
        visit.has_changed |= entry.decision.change == CHANGED
        if is_own_url and entry.draft.address != source.canonical_url:
            self._url_field.write(item, entry.draft.address)
        return entry

    async def settle(self, visit: Visit) -> None:
        """All the items that were let through have left the pipelines."""
        with self._faults.guard(visit.response.url):
            await visit.delivery.settle(visit.any_arrived)

    async def finish(self, visit: Visit) -> None:
        """The page's callback has ended too."""
        source = visit.source
        with self._faults.guard(visit.response.url):
            await visit.delivery.finish(visit.has_failed, visit.any_arrived)
            await visit.notes.save()
            await self._url_field.remember(source)
            if source.judgement is not None and not source.is_notice:
                # A page whose items did not arrive must not stand in for its copies.
                is_lost = visit.has_failed or (bool(visit.passed) and not visit.any_arrived)
                await self._learner.learn(source.judgement, None if is_lost else visit.notes)
