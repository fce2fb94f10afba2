"""The stored subjects: reading what the user has, and adding to it."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from canonbot.config import Config
from canonbot.core.digests import digest
from canonbot.core.items.reading import IdFields
from canonbot.ledger.decision import CHANGED, GONE
from canonbot.stores.migrations.deliveries import import_deliveries
from canonbot.stores.records import ChangeRow, Fate, Subject, Version
from canonbot.stores.state import State
from canonbot.stores.workers import WorkerRegistry

_VERSIONS_IN_A_ROW = 8
_MAY_HAVE_ARRIVED = (Fate.PENDING, Fate.DELIVERED, Fate.GONE)

Announce = Callable[[ChangeRow], Awaitable[None]]


@dataclass
class History:
    """The versions of a subject, sorted by whether the user has them."""

    id: str
    subject: Subject
    run: str = ""
    """The run that is under way."""
    now: list[Version] = field(default_factory=list)
    """All that this run noted, whatever their fate."""
    before: list[Version] = field(default_factory=list)
    unsure: list[Version] = field(default_factory=list)
    extra: "History | None" = None
    """Once a subject's row is full, each further page gets a row of its own: this page's."""

    @property
    def is_gone(self) -> bool:
        return any(version.fate is Fate.GONE for version in self.now or self.before)

    @property
    def delivered_now(self) -> list[Version]:
        return _held([*self.now, *(self.extra.now if self.extra else ())])

    @property
    def delivered_before(self) -> list[Version]:
        if any(version.fate is Fate.GONE for version in (*self.now, *self.before)):
            return []
        extra = self.extra.before if self.extra else ()
        # A row that the subject's last run did not write is out of date.
        return _held(
            [*self.before, *(v for v in extra if self.before and v.run == self.before[0].run)]
        )


def _held(versions: list[Version]) -> list[Version]:
    return [version for version in versions if version.fate in (Fate.DELIVERED, Fate.HELD)]


class Ledger:
    def __init__(
        self, state: State, workers: WorkerRegistry, config: Config, announce: Announce | None
    ) -> None:
        self.state = state
        self.workers = workers
        self._config = config
        self._announce = announce
        self.keeps_state = bool(config.state)
        """The user keeps the state across runs."""
        self.has_history = False
        """An earlier run has used this ledger with this key."""
        self.id_fields = IdFields()

    async def open(self) -> None:
        state = self.state
        await import_deliveries(state, bool(self._config.url_field))
        self.id_fields.from_site.update(json.loads(await self._note("id fields") or "[]"))
        if self.keeps_state:
            self.has_history = await self._note("first run") not in (None, state.id)
            state.run.lists_changes = self.has_history or await self.workers.follows_a_clean_run()

    async def close(self) -> None:
        """Call this once the feeds are written."""
        if self.keeps_state and not self.workers.me.is_dry:
            notes = {"id fields": json.dumps(sorted(self.id_fields.from_site))}
            notes["first run"] = await self._note("first run") or self.state.id
            await self.state.aliases.put_many({self.state.scope + n: v for n, v in notes.items()})

    async def _note(self, name: str) -> str | None:
        return await self.state.aliases.get(self.state.scope + name)

    def id_of_record(self, site: str, key: dict[str, object]) -> str:
        texts = json.dumps(list(map(str, key.values())))
        return self.state.scope + digest("" if self._config.cross_site else site, texts)

    async def load(self, subject_id: str, place: str = "") -> History:
        history = await self.sort(subject_id, await self.state.subjects.get(subject_id))
        if place and history.subject.has_extra_rows:
            history.extra = await self.load(f"{subject_id} {place}")
        return history

    async def sort(self, subject_id: str, subject: Subject | None) -> History:
        history, last_run = History(subject_id, subject or Subject(), self.state.id), ""
        for version in history.subject.versions:
            is_durable = await self.workers.deliveries_are_durable(version.worker)
            if version.fate is Fate.PENDING or not is_durable:
                if version.fate in _MAY_HAVE_ARRIVED and not self.workers.is_dry(version.worker):
                    history.unsure.append(version)
            elif version.run == self.state.id:
                page = version.page
                if not (page.cached and await self.state.outdated.get(page.key + page.body)):
                    history.now.append(version)
            elif version.fate is not Fate.REFUSED:
                if version.run != last_run:  # a clean run replaces all earlier versions
                    history.before, history.unsure, last_run = [], [], version.run
                history.before.append(version)
        return history

    async def add(self, history: History, version: Version) -> str:
        """Store a version, and return the id of its row. The caller holds the subject's claim."""
        subject, row = history.subject, history
        if any(one.fate is Fate.GONE for one in history.now):
            # Undo a "gone" that an earlier worker of this run set.
            history.now = []
            if await self.state.changes.delete(f"{history.id} {GONE}"):
                self.workers.take_back(f"changes/{GONE}")
        history.unsure = [
            one
            for one in history.unsure
            if (one.fate, one.worker, one.place) != (Fate.PENDING, version.worker, version.place)
        ]
        if len(history.now) >= _VERSIONS_IN_A_ROW and version.fate is not Fate.PENDING:
            row = history.extra or await self.load(f"{history.id} {version.place}")
            row.subject.versions = [*row.before, *row.now, version]
            await self.state.subjects.put(row.id, row.subject)
            subject.has_extra_rows = True
        kept = set(map(id, (*history.before, *history.unsure[-1:], *history.now)))
        subject.versions = [one for one in subject.versions if id(one) in kept]
        if row is history:
            subject.versions.append(version)
        # After a kill, the state must know of every item that a pipeline may have stored.
        at_once = version.fate in (Fate.PENDING, Fate.GONE)
        await self.state.subjects.put(history.id, subject, at_once)
        (history.unsure if version.fate is Fate.PENDING else row.now).append(version)
        return row.id

    async def note_change(self, subject_id: str, change: ChangeRow, place: str = "") -> None:
        """A subject has one row. If its pages differ, each ``place`` that changed has one."""
        state, name = self.state, f"{subject_id} {change.change}"
        first = await state.changes.get(name)
        if first is not None:
            is_another = change.change == CHANGED and change.fields != first.fields
            if not (place and is_another):
                return
            name += place
        await state.changes.put(name, change)
        self.workers.count(f"changes/{change.change}")
        if self._announce is not None:
            await self._announce(change)
