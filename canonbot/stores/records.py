"""What is stored beside the core's own values. All of it is MessagePack, checked when read."""

from enum import Enum

from msgspec import Struct

from canonbot.core.content.fingerprint import Content
from canonbot.core.items.fields import ItemDigests
from canonbot.core.pages import Page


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


class Fate(Enum):
    """What became of a version. The numbers are stored."""

    DELIVERED = 0
    HELD = 1
    """It was dropped, as the user has it."""
    PENDING = 2
    """It went into the pipelines, and was not seen to come out."""
    REFUSED = 3
    """A pipeline dropped it."""
    MERGED = 4
    """Its page is now a copy, and the user has it under ``address``."""
    GONE = 5


class Version(Struct, array_like=True):
    """What one page gave for one subject in one run."""

    fate: Fate
    run: str
    worker: str
    place: str
    """Its page, callback and carried data."""
    page: Page
    address: str
    """The URL under which the user has it."""
    items: list[ItemDigests] = []
    values: str = ""
    """As JSON. Empty unless the user keeps the state across runs."""
    request: str = ""
    """The id of its request among the outcomes. Without one, it is never reported gone."""
    group: str = ""
    """Its page's group by content, in its run."""
    signature: str = ""
    canonical: Page | None = None
    """Its page's verified canonical, if that is another page."""
    old_keys: list[str] = []
    """Set if it comes from format 1 or 2: a digest of the named fields of each item."""


class Subject(Struct, array_like=True):
    """A record, or the content at one address."""

    key: str = ""
    """The user's key, as JSON. Empty for a content."""
    versions: list[Version] = []
    varies: bool = False
    has_extra_rows: bool = False


class Holders(Struct, array_like=True):
    """The first few rows of the ledger that hold one group's items in this run."""

    rows: list[str]
    url: str
    carried: dict[str, str]
    """Those of the first page."""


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


class Doubt(Struct, array_like=True):
    """A row of ``doubts.jsonl``."""

    key: str
    url: str
    why: str


class Outcome(Struct, array_like=True):
    """What became of a request of the spider's."""

    id: str
    """Equal for requests with one method, URL and body."""
    url: str
    status: int
    callback: str = ""
    parent: str = ""
    """The id of the request that led to it. Empty for a start request."""
    depth: int = 0
    title: str = ""
    """For a redirect, the list that it leads to."""
    items: int = 0
    """Where the user gave a key, only those that have it."""
    links: int = 0
    leads: bool = False
    """Some request behind it gave items. This is known when the run ends."""
    is_notice: bool = False
    group: str = ""
    """Its page's content. This and the rest are known only for a page that was compared."""
    content: Content | None = None
    headings: tuple[str, ...] = ()
    spooled: str = ""
    encoding: str = ""
    """Set if it is HTML."""
    terms: str = ""
    """Equal for requests that can stand for each other when an address is asked."""
    unread_in: list[str] = []
    """The last few runs that did not read it, if they came one after another."""
    notice_in: list[str] = []
    """Likewise, the runs in which a notice stood in its place."""
    notice_headings: tuple[str, ...] = ()
    is_cached: bool = False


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
    request: str
    """As JSON."""
