"""Keep or drop, and what has changed. Values in, values out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from canonbot.core.compare.pagediff import Comparison
from canonbot.core.items.differences import PagePair, differing
from canonbot.core.items.fields import FieldChoice, ItemDigests, ItemFields
from canonbot.core.items.longtext import CloseReading
from canonbot.core.pages import Page
from canonbot.stores.records import Fate, Version

NEW = "new"
CHANGED = "changed"
GONE = "gone"
BACK = "back"
UNCHANGED = "unchanged"
CHANGES = (NEW, CHANGED, GONE, BACK)

_MAX_CANDIDATES = 8


class Item(NamedTuple):
    fields: ItemFields
    page: Page
    key: dict[str, Any] | None = None
    position: int = 0
    """Among the items of its page that have no key."""
    old_key: str = ""
    """How formats 1 and 2 stored the fields in ``CANONBOT_COMPARE_FIELDS``."""
    likeness: str = ""
    """Set if it has no key, and enough of its own to be dropped for an equal item."""


@dataclass(eq=False)
class PageEvidence:
    """What is known of an item's page beside another. It starts empty, and is asked for."""

    same_content: bool | None = None
    change: Comparison | None = None
    """How the two differ, if that is known."""
    reading: CloseReading | None = None
    was_read: bool = False


@dataclass(eq=False)
class Witness:
    """A version that the user has, as one page sees it."""

    version: Version
    is_earlier: bool
    """An earlier run delivered it."""
    is_own: bool
    """It came from this very page, with the same callback and carried data."""
    is_alike: bool
    """It came with the same callback and carried data, and under the same settings."""
    evidence: PageEvidence = field(default_factory=PageEvidence)

    @property
    def is_of_earlier_run(self) -> bool:
        """A page of this run may itself have been dropped for an earlier run's items."""
        return self.is_earlier or self.version.fate is Fate.HELD

    @property
    def delivered_by(self) -> str:
        return self.version.address if self.version.fate is Fate.HELD else self.version.page.url

    @cached_property
    def _by_field(self) -> dict[tuple[str, int], list[ItemDigests]]:
        index: dict[tuple[str, int], list[ItemDigests]] = {}
        for item in self.version.items:
            for name, digests in item.fields.items():
                index.setdefault((name, digests.exact), []).append(item)
        return index

    def candidates(self, item: Item) -> Sequence[ItemDigests]:
        """Of its items, the one at the same position, and those with this one's rarest value."""
        items = self.version.items
        if len(items) < 2:
            return items
        keys = ((name, digests.exact) for name, digests in item.fields.digests.fields.items())
        sharing = min(filter(None, map(self._by_field.get, keys)), key=len, default=items)
        return [*items[item.position : item.position + 1], *islice(sharing, _MAX_CANDIDATES)]


class FormerAddress(NamedTuple):
    address: str
    serves: bool
    """It was seen to serve this content still. Otherwise it could not be asked."""
    can_be_kept: bool
    """False if the item bears its page's URL, and canonbot may not rewrite that."""


@dataclass
class Versions:
    """What the user has of one subject."""

    now: list[Witness] = field(default_factory=list)
    """From this run. With no key, those of every page in the item's group."""
    before: list[Witness] = field(default_factory=list)
    """From the last run that had the subject and ended cleanly."""
    unsure: list[Witness] = field(default_factory=list)
    """From a run since then that failed. The user may have one of these instead."""
    is_gone: bool = False
    varies: bool = False
    """Its pages have given different values in one run, so each has a past of its own."""
    has_moved: bool = False
    """The address that the user has no longer serves it."""
    is_notice: bool = False
    """The page is a notice, which stands in place of the subject."""
    is_borrowed: bool = False
    """The key is new, so ``before`` has all that the page gave without it."""
    former: FormerAddress | None = None
    """Set if ``before`` was delivered under another address than the item's own."""
    equal: list[Witness] = field(default_factory=list)
    """Of any subject: those that may hold an item equal to the one in hand."""


class DropSettings(NamedTuple):
    choice: FieldChoice
    compares_items: bool = True
    """False if the strategy's group alone decides on an item that has no key."""
    only_new: bool = False
    drops_equal: bool = False


class ClosestItem(NamedTuple):
    """The delivered item that is most like another, and the fields in which the two differ."""

    witness: Witness
    item: ItemDigests
    differing: list[str]


class Decision(NamedTuple):
    keep: bool
    change: str
    why: str
    copy: ClosestItem | None = None
    """The closest item of this run."""
    past: ClosestItem | None = None
    """The closest item of an earlier run."""
    equal: ClosestItem | None = None
    """The item that it equals, though their pages differ."""

    @property
    def proof(self) -> ClosestItem | None:
        """For a dropped item: the one that the user has."""
        return self.copy if self.why == DUPLICATE else self.equal or self.past


DUPLICATE = "duplicate"
EARLIER_RUN = "earlier-run"
EQUAL_ITEM = "equal-item"
NOTICE = "notice"
NOT_DELIVERED = "not-delivered"


def decide(item: Item, versions: Versions, settings: DropSettings) -> Decision:
    """The one place that says whether an item is dropped."""
    decision = _decide_by_subject(item, versions, settings)
    if decision.keep and settings.drops_equal and item.likeness:
        for witness in versions.equal:
            for other in witness.version.items:
                if other.likeness == item.likeness and not other.rejected:
                    equal = ClosestItem(witness, other, [])
                    return decision._replace(keep=False, why=EQUAL_ITEM, equal=equal)
    return decision


def _decide_by_subject(item: Item, versions: Versions, settings: DropSettings) -> Decision:
    if versions.is_notice:
        return Decision(False, UNCHANGED, NOTICE)
    is_keyed = item.key is not None
    copy = closest(item, [w for w in versions.now if is_keyed or w.is_alike], settings.choice)
    own = [w for w in versions.before if w.is_own]
    alike = [w for w in versions.before if w.is_alike]
    past = closest(item, own or (alike if not is_keyed else []) or versions.before, settings.choice)
    # If a record differs from page to page, a page's item is compared with that page's own past.
    is_new_here = versions.varies and is_keyed and past is not None and not own
    is_changed_here = versions.varies and bool(own) and past is not None and bool(past.differing)

    stands_alone = (is_new_here or is_changed_here) and not (copy and copy.witness.is_own)
    if copy is not None and _agrees(item, copy, settings) and not stands_alone:
        return Decision(False, UNCHANGED, DUPLICATE, copy, past)
    if past is None:
        return Decision(True, BACK if versions.is_gone else NEW, NOT_DELIVERED, copy)

    page = past.witness.evidence
    is_in_doubt = bool(versions.unsure) or versions.has_moved or is_new_here
    is_same_page = is_keyed or (past.witness.is_alike and bool(page.same_content))
    is_enough = is_same_page or (settings.drops_equal and bool(own) and _is_equal(item, past))
    if settings.only_new and is_enough and not is_in_doubt and _agrees(item, past, settings):
        return Decision(False, UNCHANGED, EARLIER_RUN, copy, past)

    if versions.is_borrowed:
        return Decision(True, UNCHANGED, NOT_DELIVERED, copy)
    other = closest(item, versions.unsure, settings.choice)
    if other is not None and other.differing and not past.differing:
        past = other
    has_new_page = not is_keyed and settings.only_new and page.change is not None
    is_changed = bool(past.differing) or has_new_page or versions.has_moved
    if versions.former is not None and item.position == 0:
        # If this run has had another item from the group, this one is a variant beside it.
        if not versions.former.serves or copy is not None:
            return Decision(True, NEW, NOT_DELIVERED, copy)
        if not (is_changed or versions.former.can_be_kept):
            return Decision(True, NEW, NOT_DELIVERED, copy, past)
    return Decision(True, CHANGED if is_changed else UNCHANGED, NOT_DELIVERED, copy, past)


def closest(item: Item, witnesses: Sequence[Witness], choice: FieldChoice) -> ClosestItem | None:
    best = None
    for witness in witnesses:
        version, evidence = witness.version, witness.evidence
        if version.old_keys and not version.items:
            return ClosestItem(witness, ItemDigests("", {}), [])
        pages = PagePair(
            item.page.url,
            version.page.url,
            bool(evidence.same_content),
            item.page.body == version.page.body,
            evidence.reading,
        )
        for other in witness.candidates(item):
            names = differing(item.fields, other, pages, choice)
            if not names and not other.rejected:
                return ClosestItem(witness, other, names)
            if best is None or len(names) < len(best.differing):
                best = ClosestItem(witness, other, names)
    return best


def _is_equal(item: Item, other: ClosestItem) -> bool:
    """Whether the items alone show that the user has this one."""
    is_proof = bool(other.item.fields) and not other.item.rejected
    return bool(item.likeness) and is_proof and not other.differing


def _agrees(item: Item, other: ClosestItem, settings: DropSettings) -> bool:
    version = other.witness.version
    if not version.items:  # an old format stored no digests of items, so compare the pages
        is_same_page = item.key is None or item.page.body == version.page.body
        return is_same_page and (item.old_key in version.old_keys or item.key is not None)
    if other.item.rejected:
        return False
    return not other.differing or (item.key is None and not settings.compares_items)
