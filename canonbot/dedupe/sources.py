"""An item on its way, and the page that it comes from."""

from asyncio import Lock
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from canonbot.core.carried import CallbackKey
from canonbot.core.compare.pagediff import NOT_COMPARED, Comparison
from canonbot.core.digests import digest
from canonbot.core.items.fields import ItemDigests, ItemFields
from canonbot.core.items.longtext import CloseReading
from canonbot.core.items.reading import Likeness
from canonbot.core.pages import Page
from canonbot.matching.cases import Judgement
from canonbot.matching.ports import Fetcher
from canonbot.matching.repository import page_id

DUPLICATE = "duplicate"
EQUAL_ITEM = "equal-item"
EARLIER_RUN = "earlier-run"
NOTICE = "notice"
UNRECORDED = "unrecorded"


@dataclass(eq=False)
class PagePair:
    """What is known of a source's page beside another. It is found out only if it matters."""

    other: Page
    same_content: bool | None = None
    change: Comparison = NOT_COMPARED
    reading: CloseReading | None = None
    comparing: Lock = field(default_factory=Lock)


@dataclass(eq=False)
class Source:
    page: Page
    judgement: Judgement
    full_key: CallbackKey
    key: CallbackKey
    """Without the unsteady pieces, where whole items are compared."""
    fetcher: Fetcher | None = None
    is_notice: bool = False
    _pairs: dict[tuple[str, str], PagePair] = field(default_factory=dict)

    @property
    def is_a_post(self) -> bool:
        """Only its items with a key are compared."""
        return self.page.content is None

    @property
    def group(self) -> str:
        """By content, which may be narrower than its group by the strategy."""
        return self.judgement.case.match.group

    @cached_property
    def verified_url(self) -> str:
        return self.judgement.verified_url

    @property
    def canonical_url(self) -> str:
        return self.verified_url or self.page.url

    @cached_property
    def request_id(self) -> str:
        return self._request_id_at(self.page)

    def was_asked_like(self, page: Page, request_id: str) -> bool:
        """Whether another page's request had this one's callback and carried data."""
        return request_id == self._request_id_at(page)

    def _request_id_at(self, page: Page) -> str:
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
