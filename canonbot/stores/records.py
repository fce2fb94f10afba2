"""What is stored beside the core's own values. All of it is MessagePack, checked when read."""

import json
from enum import Enum
from typing import Any

from msgspec import Struct

from canonbot.core.items.fields import ItemDigests
from canonbot.core.pages import Page

NEW, CHANGED, GONE, BACK = CHANGES = ("new", "changed", "gone", "back")
UNCHANGED = "unchanged"


class Run(Struct):
    """One crawl, with the settings that its results need."""

    name: str
    spider: str
    started_at: float
    signature: str
    reading_signature: str
    strategy: str
    max_hops: int
    ignore_params: tuple[str, ...]
    ignore_trailing_slash: bool
    cross_site: bool
    ignore_selector: str = ""
    skipping: bool = False
    resumable: bool = False
    """It has a JOBDIR, so it may go on after it has stopped."""
    ignore_fields: tuple[str, ...] = ()
    ignore_json: tuple[str, ...] = ()
    item_key: tuple[str, ...] = ()
    content_selector: str = ""
    lists_changes: bool = False
    """It follows a run that it can be compared with."""

    def is_paused(self, last: "Worker") -> bool:
        """Whether it may go on after its latest worker."""
        return self.resumable and last.ended != "finished"


class Worker(Struct):
    """One process, from its start to its end. A resumed crawl is a new worker in the same run."""

    id: str
    run: str
    seen_at: float
    ended: str = ""
    """Why it closed, once it has."""
    clean: bool = False
    """It closed, and its feeds were written."""
    counts: dict[str, int] = {}
    drained: bool = False
    """It had no request left as it closed. This is known before ``ended`` is."""
    is_dry: bool = False
    """It dropped nothing, so what it noted counts in no other run."""


class SentItem(Struct, array_like=True):
    digests: ItemDigests
    address: str = ""
    """The URL under which the user has it, if the state is kept."""
    is_earlier: bool = False
    """An earlier run delivered it, and it has not changed."""


class Delivered(Struct, array_like=True):
    """The items that one page delivered in this run: all that have no key, or one that has."""

    page: Page
    request_id: str
    """A digest of its URL, callback and carried data."""
    worker: str
    group: str
    """Its page's group by content."""
    items: list[SentItem]
    carried: dict[str, str] = {}


class KnownItem(Struct, array_like=True):
    digests: ItemDigests
    likeness: str = ""
    """Under ``CANONBOT_DROP_EQUAL_ITEMS``, that of the item as it was first seen."""
    is_withheld: bool = False
    """The user lacks it: it equals another's, a pipeline dropped it, or its file is missing."""


class Version(Struct, array_like=True):
    """The items that one request gave for a record. With none, nothing is known of them."""

    id: str
    request_id: str
    run: str
    page: Page
    items: list[KnownItem]
    values: str = ""
    """As JSON."""
    likeness: str = ""
    """Equal for equal items under any address."""


NO_VERSION = Version("", "", "", Page("", ""), [])


class Standing(Enum):
    """Whether the user's table has a record. The numbers are stored."""

    ABSENT = 0
    PRESENT = 1
    GONE = 2


class Record(Struct, array_like=True):
    """One row of the user's table."""

    key: str
    """The user's key, as JSON. Empty if the URL is all that names it."""
    url: str
    page: str
    """The URL of the page that gives it."""
    rendered: bool = False
    terms: str = ""
    """Equal for requests that can stand for each other. Empty if its own cannot be repeated."""
    standing: Standing = Standing.ABSENT
    versions: list[Version] = []
    """Several, if pages give it different values."""
    unsure_by: str = ""
    """The worker that sent a change which is not known to have arrived."""
    misses: int = 0
    doubts: int = 0
    """The runs in a row in which its page failed."""
    counted_in: str = ""
    """The run that last added to one of these two."""

    @property
    def is_present(self) -> bool:
        return self.standing is Standing.PRESENT

    @property
    def latest(self) -> Version:
        return (NO_VERSION, *self.versions)[-1]


class Given(Struct, array_like=True):
    """A record as this run found it. It replaces the stored one once its worker closes cleanly."""

    record_id: str
    worker: str
    record: Record
    matches: list[str] | None = None
    """The ids of the stored versions that it equals. None if it was delivered as a change."""
    stand_in: str = ""
    """Names the stored page that gave it, if that was not downloaded. It may prove outdated."""


class VisitedPage(Struct, array_like=True):
    """A page that the spider read."""

    names: tuple[str, ...]
    """The first is its ``Page.name``; or the key of its title, if no more is known."""
    address: str = ""
    """The URL under which the user has its items, if they bear its address or none."""
    record_id: str = ""
    """One of the records that it gave."""
    records: int = 0
    likenesses: list[str] = []
    """Of each record that its URL names."""
    aliases: list[str] = []
    """The keys in ``State.aliases`` that are to lead to ``address``, beside the page's own."""
    site: str = ""
    begun_at: str = ""
    """If it hands just one item on to a request: the URL of the page that began that."""
    page_id: str = ""
    """Its row in ``State.pages``, if it has an ``address``."""
    content: str = ""
    """Equal for the variants of one page, which differ only in their items."""

    def is_named_as(self, page: Page) -> bool:
        """Whether a page has the title and the headings that this one had."""
        return {page.name, *page.headings[:1]}.issuperset(self.names[:1])

    @property
    def what_it_was(self) -> str:
        """Its ``content``; or its record, if no more is known."""
        return self.content or self.record_id

    def brief(self) -> "VisitedPage":
        """All that a later run needs."""
        return VisitedPage(
            self.names, self.address, self.record_id, self.records, content=self.content
        )


class PageDigests(Struct, array_like=True):
    """What a page gave a callback in this run, for learning URL rules."""

    page: Page
    items: list[ItemDigests]


class ChangeRow(Struct, array_like=True):
    """A row of ``changes.jsonl``. The key and the fields are JSON."""

    change: str
    key: str
    url: str
    fields: str
    run: str
    at: str
    why: str = ""
    now_at: str = ""
    page: list[dict[str, str]] = []
    was_at: str = ""

    def as_dict(self) -> dict[str, Any]:
        row = {
            "change": self.change,
            "key": json.loads(self.key or "null"),
            "url": self.url,
            "fields": json.loads(self.fields or "{}"),
            "run": self.run,
            "at": self.at,
            "was_at": self.was_at or None,
            "why": self.why or None,
            "now_at": self.now_at or None,
        }
        return {**row, "page": self.page} if self.page else row


class Doubt(Struct, array_like=True):
    """A row of ``doubts.jsonl``."""

    key: str
    url: str
    why: str


class StoredReply(Struct, array_like=True):
    """The last reply of a URL. Its body is in the spool."""

    page: Page
    headers: dict[bytes, list[bytes]]
    terms: str
    """A digest of all that may have shaped it."""
    size: int
    """As it was transferred."""
    lastmod: str = ""
    """What that run's sitemap said."""
    checked_at: float = 0.0
    """When the server last gave it, or said that it had not changed."""
    turn: int = 0
    """At 0 it is downloaded in full."""


class Mentions(Struct, array_like=True):
    """Where a site names a URL."""

    linked_from: list[str] = []
    sitemap: str = ""
    problem: str = ""
    """Why it could not be read, if it is a sitemap itself."""
    left_out: str = ""
    """What of it lies on another site, if it is a sitemap itself."""
    links: int = 0
    """How many pages link to it. ``linked_from`` has the first few."""
    alternates: tuple[tuple[str, str], ...] = ()
    """Each ``hreflang`` that a sitemap gives it, with the key of its URL."""
    links_on: dict[str, list[int]] = {}
    """A page's URL, with ``number_of`` each of its links. Such an entry holds nothing else."""


class Drop(Struct):
    items: int
    delivered_by: str
    earlier: bool = False
    equal: int = 0
    """How many of them only ``CANONBOT_DROP_EQUAL_ITEMS`` dropped."""


class Kept(Struct):
    """Items of a duplicate page that were delivered, since they differ from all before them."""

    items: int
    fields: list[str]
    compared_with: str
    earlier: bool = False
    why: str = "fields"
    """Or ``carried-data``, or ``key``."""


class FetchedPage(Struct):
    """The fetched page that stands for every address with its normal form."""

    url: str
    group: str
    no_items: bool = False


class Skip(Struct):
    url: str
    rules: list[str]
    """The id of each, and the name of the content that stood in."""
    request: str
    """As JSON."""
