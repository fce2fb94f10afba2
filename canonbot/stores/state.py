"""The typed tables that make up the state."""

from collections.abc import AsyncIterator, Mapping, Sequence
from functools import cached_property
from typing import Generic, TypeVar

from msgspec import DecodeError, msgpack

from canonbot.core.compare.pagediff import Comparison
from canonbot.core.digests import digest, short_digest
from canonbot.core.noise.evidence import NoiseEvidence
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.pages import Page
from canonbot.core.strategies import Match
from canonbot.core.urlrules import RuleRecord
from canonbot.errors import StoreError
from canonbot.stores.base import Store
from canonbot.stores.records import (
    ChangeRow,
    Delivered,
    Doubt,
    Drop,
    FetchedPage,
    Given,
    Kept,
    Mentions,
    PageDigests,
    Record,
    Run,
    Skip,
    StoredReply,
    VisitedPage,
    Worker,
)

T = TypeVar("T")

_encode = msgpack.Encoder().encode


class Table(Generic[T]):
    def __init__(self, store: Store, name: str, kind: type[T]) -> None:
        self._store = store
        self._name = name
        self._kind = kind

    @cached_property
    def _decoder(self) -> "msgpack.Decoder[T]":
        """A crawl reads few of the tables."""
        return msgpack.Decoder(self._kind)

    def _decode(self, data: bytes) -> T:
        try:
            return self._decoder.decode(data)
        except (DecodeError, TypeError, UnicodeError) as error:
            raise StoreError(f"The state in {self._store.location} is damaged: {error}") from None

    async def get(self, key: str) -> T | None:
        data = await self._store.get(self._name, key)
        return None if data is None else self._decode(data)

    async def get_or(self, key: str, default: T) -> T:
        found = await self.get(key)
        return default if found is None else found

    async def get_many(self, keys: Sequence[str]) -> list[T | None]:
        found = await self._store.get_many(self._name, keys)
        return [None if data is None else self._decode(data) for data in found]

    async def put(self, key: str, value: T, at_once: bool = False) -> None:
        await self._store.put(self._name, {key: _encode(value)}, at_once)

    async def put_many(self, entries: Mapping[str, T]) -> None:
        if entries:
            encoded = {key: _encode(value) for key, value in entries.items()}
            await self._store.put(self._name, encoded)

    async def delete(self, key: str) -> bool:
        return await self._store.delete(self._name, key)

    async def batches(self) -> AsyncIterator[list[tuple[str, T]]]:
        async for batch in self._store.scan(self._name):
            yield [(key, self._decode(data)) for key, data in batch]

    async def items(self) -> AsyncIterator[tuple[str, T]]:
        async for batch in self._store.scan(self._name):
            for key, data in batch:
                yield key, self._decode(data)

    async def has_entries(self) -> bool:
        return await anext(self._store.scan(self._name), None) is not None

    async def everything(self) -> dict[str, T]:
        return {key: value async for key, value in self.items()}

    async def clear(self) -> None:
        await self._store.clear(self._name)


def runs_in(store: Store) -> Table[Run]:
    return Table(store, "runs", Run)


class State:
    """The tables of one run, made by ``_own``, and those that outlast it."""

    def __init__(self, store: Store, run: Run, scope: str = "") -> None:
        self.store = store
        self.run = run
        self.id = short_digest(run.name, run.spider, run.signature)
        self._own_names: list[str] = []
        self.scope = scope or short_digest(run.spider, *run.item_key)
        """Each spider has its own records, and others for each ``CANONBOT_ITEM_KEY``."""
        self.runs = runs_in(store)
        self.workers = Table(store, "workers", Worker)

        # Pages and groups
        self.pages = self._own("pages", Page)
        self.spellings = self._own("spellings", str)
        """From a key to the URL that was fetched, where the two differ."""
        self.matches = self._own("matches", Match)
        self.index = self._own("index", str)
        """From what a page may have in common with its near-duplicates to a key in ``matches``."""
        self.unread = self._own("unread", str)
        """From the key of a heading to the first page that has it, if that page was unread then."""
        self.regrouped = self._own("regrouped", str)

        # Noise
        self.noise = Table(store, f"noise_{run.reading_signature}", list[NoiseRule])
        self.noise_in_force = self._own("noise_in_force", list[NoiseRule])
        """For each site of which this run has seen noise. See ``measurer.noise_of``."""
        self.noise_evidence = self._own("witnesses", NoiseEvidence)
        self.stable = self._own("stable", int)
        """How often a second fetch has found each spot unchanged."""

        # Items
        self.delivered = self._own("sent", list[Delivered])
        """By a group, a key or a likeness: the first few pages that delivered it."""
        self.canonicals = self._own("canonicals", str)
        """From the key of an alias to its verified canonical, for ``CANONBOT_URL_FIELD``."""
        self.drops = self._own("drops", Drop)
        self.kept = self._own("kept", Kept)
        self.first_equal = self._own("first_equal", str)
        """From the likeness of an item to the first page that gave it."""
        self.examples = self._own("examples", tuple[str, str])
        """Two URLs for the summary, by the name of a count."""

        # History: what outlasts a run
        self.records = Table(store, f"history_{self.scope}", Record)
        self.past_pages = Table(store, f"past_pages_{self.scope}", VisitedPage)
        self.aliases = Table(store, "aliases", str)
        """From a URL, a fingerprint or a likeness to where the user has it."""

        # History: what this run has found
        self.given = self._own("given", Given)
        self.seen = self._own("seen", str)
        """The records of this run. A value is empty, or a key of ``outdated``."""
        self.moved = self._own("moved", str)
        """From a record to the copy of its page under which the user now has it."""
        self.visited = self._own("visited", VisitedPage)
        self.read_sites = self._own("read_sites", bool)
        self.failed = self._own("failed", str)
        """By the key of a URL, how a request for it or its callback failed."""
        self.sitemaps = self._own("sitemaps", str)
        """From a URL to its body in the spool."""

        # History: for the results
        self.addresses = self._own("addresses", str)
        """From a page to the address under which the user has its items."""
        self.changed = self._own("changed", Comparison)
        """How each page differs from the version that an earlier run delivered."""
        self.changes = self._own("changes", ChangeRow)
        self.doubts = self._own("doubts", Doubt)
        self.notices = self._own("notices", bool)
        """The pages that stood in place of others."""
        self.warnings = self._own("warnings", str)

        # Revalidation
        self.replies = Table(store, "replies", StoredReply)
        self.distrust = Table(store, "distrust", float)
        """When a site's validators or its sitemap last lied."""
        self.lastmods = self._own("lastmods", str)
        self.spared = self._own("spared", str)
        """The requests that were answered from ``replies``, as JSON."""
        self.lies = self._own("lies", str)
        self.outdated = self._own("outdated", bool)
        """The stored pages that stood in, and were then found to have changed."""

        # Skipping
        self.rules = Table(store, f"rules_{run.reading_signature}", RuleRecord)
        self.fetched = self._own("twins", FetchedPage)
        self.page_digests = self._own("page_digests", PageDigests)
        self.skips = self._own("skips", Skip)

        # The audit
        self.mentions = self._own("mentions", Mentions)

    def _own(self, name: str, kind: type[T]) -> Table[T]:
        self._own_names.append(f"{name}_{self.id}")
        return Table(self.store, f"{name}_{self.id}", kind)

    async def forget_run(self) -> None:
        for name in self._own_names:
            await self.store.clear(name)
        await self.runs.delete(self.id)

    async def of_each_run(self) -> list["State"]:
        """Of every spider, the oldest first."""
        runs = sorted((await self.runs.everything()).values(), key=lambda run: run.started_at)
        return [State(self.store, run) for run in runs]

    async def latest_of_each_scope(self) -> list["State"]:
        return list({state.scope: state for state in await self.of_each_run()}.values())


def aliases_of(scope: str, page: Page) -> list[str]:
    """The keys in ``aliases`` of a page's URL, and then of its content."""
    names = [page.key]
    if page.content is not None and page.comparable and not page.tiny:
        # Of a page that was never parsed, only the last two stand for anything.
        by_content = (page.content.digest, *page.content.keys[:1], page.name, *page.headings[-1:])
        names += (page.site + name for name in filter(None, by_content))
    return [scope + digest(name) for name in names]
