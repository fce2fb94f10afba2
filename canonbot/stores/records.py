"""What is stored beside the core's own values. All of it is MessagePack, checked when read."""

from msgspec import Struct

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


class Receipt(Struct, array_like=True):
    """A group's items were delivered."""

    url: str
    worker: str
    earlier: bool = False
    """By an earlier run."""
    page: Page | None = None
    content: str = ""
    """The page's group by content, which may be narrower than its group by the strategy."""
    items: list[ItemDigests] | None = None
    """None if items were not compared whole, as in format 1."""
    is_of_record: bool = False
    """It is for the item's key, on whatever page."""


class Delivered(Struct, array_like=True):
    """The last version of a URL that the user has, for ``CANONBOT_ONLY_NEW``."""

    page: Page
    signature: str
    fields: list[str]
    """Digests of the compared fields of its items."""
    workers: list[str]
    """It counts only if all of these stopped cleanly."""
    items: list[ItemDigests] | None = None
    run: str = ""
    """Empty in format 1."""
    noted_at: float = 0.0
    canonical: str = ""
    """The key of the page's verified canonical; else its own."""
    target: Page | None = None
    """That canonical as it was then, in the entry that stands for all its aliases."""


class Version(Struct, array_like=True):
    """The form in which one page gave a record."""

    url: str
    body: str
    source: str
    """The id of its request among the outcomes."""
    place: str
    """Equal for the aliases of a page, if they have one callback and carry the same data."""
    worker: str
    items: list[ItemDigests]
    values: str
    """As JSON. Empty unless the user keeps the state across runs."""


class RecordChange(Struct, array_like=True):
    """A row of ``changes.jsonl``."""

    kind: str
    url: str
    fields: str
    """The old and new values, as JSON."""


class Record(Struct, array_like=True):
    name: str = ""
    """The user's key, as JSON. Empty for a content."""
    url: str = ""
    """A content's best address."""
    versions: list[Version] = []
    changes: list[RecordChange] = []
    varies: bool = False
    """Its pages have given it different values in one run, so each has a past of its own."""
    is_gone: bool = False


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
    hides_records: bool = False
    """It is a page of a list, and was not read."""


class Mentions(Struct, array_like=True):
    """Where a site names a URL."""

    linked_from: list[str] = []
    sitemap: str = ""
    problem: str = ""
    """Why it could not be read, if it is a sitemap itself."""


class Drop(Struct):
    items: int
    delivered_by: str
    earlier: bool = False


class Kept(Struct):
    """Items of a duplicate page that were delivered, since they differ from all before them."""

    items: int
    fields: list[str]
    compared_with: str
    earlier: bool = False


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
