"""An item on its way, and the page that it comes from."""

import time
from asyncio import Lock
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from cachetools import LRUCache

from canonbot.core.carried import key_id
from canonbot.core.compare.pagediff import Comparison
from canonbot.core.digests import digest
from canonbot.core.items.fields import FieldChoice, ItemDigests, ItemFields
from canonbot.core.items.longtext import CloseReading
from canonbot.core.items.origin import Origin
from canonbot.core.items.reading import IdFields, Likeness, read_item
from canonbot.core.pages import Page
from canonbot.core.tokens import RANDOM_UUID
from canonbot.matching.cases import Judgement
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import page_id

DUPLICATE = "duplicate"
EQUAL_ITEM = "equal-item"
EARLIER_RUN = "earlier-run"
NOTICE = "notice"
UNRECORDED = "unrecorded"

_IDS_REMEMBERED = 20_000
_MAX_ID_FIELDS = 1_000


@dataclass(frozen=True)
class CallbackKey:
    """The callback and carried data of a request. Only pages with equal keys replace each other."""

    callback: str
    carried: dict[str, str]
    """A digest of each piece of carried data, by its key."""
    text: str | None = ""
    """All that came with the request, in lower case. None if some of it cannot be read."""
    unsteady: frozenset[str] = frozenset()
    """The pieces that equal nothing: an item loader, or one that holds the time now."""

    @cached_property
    def id(self) -> str:
        return key_id(self.callback, self.carried)

    def steady(self) -> "CallbackKey":
        """Where whole items are compared, they show whether the unsteady pieces mattered."""
        if not self.unsteady:
            return self
        carried = {key: v for key, v in self.carried.items() if key not in self.unsteady}
        return CallbackKey(self.callback, carried, self.text)


@dataclass(eq=False)
class PagePair:
    """What is known of a source's page beside another. It is found out only if it matters."""

    other: Page
    same_content: bool | None = None
    change: Comparison | None = None
    reading: CloseReading | None = None
    comparing: Lock = field(default_factory=Lock)


@dataclass(eq=False)
class Source:
    page: Page
    judgement: Judgement | None
    """None for the reply to a POST."""
    full_key: CallbackKey
    key: CallbackKey
    """Without the unsteady pieces, where whole items are compared."""
    fetcher: Fetcher | None = None
    is_notice: bool = False
    _pairs: dict[tuple[str, str], PagePair] = field(default_factory=dict)

    @property
    def group(self) -> str:
        """By content, which may be narrower than its group by the strategy."""
        return self.judgement.case.match.group if self.judgement else ""

    @property
    def first_copy_url(self) -> str:
        """That of the page which it was found to equal; or else its own."""
        if self.judgement is None:
            return self.page.url
        return (self.judgement.case.match.merged or self.judgement.case.match.page).url

    @cached_property
    def verified_url(self) -> str:
        return self.judgement.verified_url if self.judgement else ""

    @property
    def canonical_url(self) -> str:
        return self.verified_url or self.page.url

    @cached_property
    def place(self) -> str:
        return self.place_at(self.page)

    def place_at(self, page: Page) -> str:
        """A digest of a page's address, with this source's callback and carried data."""
        return digest(page_id(page.key, self.page.rendered), self.key.id)

    def beside(self, other: Page, same_content: bool | None = None) -> PagePair:
        return self._pairs.setdefault((other.url, other.body), PagePair(other, same_content))


class Closest(NamedTuple):
    """Of another page's items, the one that is most like an item, and how the two differ."""

    page: Page
    position: int
    digests: ItemDigests
    differing: list[str]

    def distance(self) -> int:
        return len(self.differing)


class Dropped(NamedTuple):
    """Why an item goes, and where the user has it."""

    reason: str
    delivered_by: str = ""
    address: str = ""
    is_earlier: bool = False


class Outcome(Enum):
    """What the user's pipelines did with an item."""

    ARRIVED = "arrived"
    REFUSED = "refused"
    FAILED = "failed"


@dataclass(eq=False, slots=True)
class Entry:
    """One item."""

    source: Source
    fields: ItemFields
    position: int
    key: dict[str, Any] | None = None
    likeness: Likeness = Likeness()  # noqa: RUF009
    """Known unless it has a key other than its URL."""
    url: str = ""
    """The URL under which the user gets it, if the state is kept."""
    is_readdressed: bool = False
    """The user has it under the address of a copy, which is to be written into it."""
    copy: Closest | None = None
    """The closest item that a copy of its page, or another page with its key, has delivered."""
    other_copy: tuple[str, dict[str, str]] | None = None
    """The URL and the carried data of a copy that was asked for with other data."""
    dropped: Dropped | None = None
    change: str = ""
    outcome: Outcome | None = None

    @property
    def address(self) -> str:
        """As ``url``; but for an item that is dropped, that of the one which stands for it."""
        return self.dropped.address if self.dropped else self.url

    @property
    def is_delivered(self) -> bool:
        """The user has it by this page: it has arrived, or it is unchanged."""
        if self.dropped is None:
            return self.outcome is Outcome.ARRIVED
        return self.dropped.reason == EARLIER_RUN


class ItemReader:
    """Reads the items of a run, and learns from them which fields hold the site's own ids."""

    def __init__(self, choice: FieldChoice) -> None:
        self._choice = choice
        self.id_fields = IdFields()
        self._seen: LRUCache[tuple[str, str], bool] = LRUCache(_IDS_REMEMBERED)

    def read(self, item: object, origin: Origin) -> ItemFields:
        known, fields = self.id_fields, self.reread(item, origin)
        if len(known.from_site) + len(known.hashes) > _MAX_ID_FIELDS:
            return fields
        known.from_site.update(fields.site_ids)
        for name, ids in fields.made_ids.items():
            for one in set(ids):
                if (name, one) in self._seen:
                    known.from_site.add(name)
                if not RANDOM_UUID.fullmatch(one):
                    known.hashes.add(name)
                self._seen[name, one] = True
        return fields if known.from_site.isdisjoint(fields.made_ids) else self.reread(item, origin)

    def reread(self, item: object, origin: Origin) -> ItemFields:
        """Without noting its ids, which would then seem to have come twice."""
        return read_item(item, self._choice, origin, self.id_fields, time.time())
