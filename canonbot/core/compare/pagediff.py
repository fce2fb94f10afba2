"""Comparing two pages exactly, after removing only what there is a reason to remove."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

from msgspec import Struct

from canonbot.core.compare.addresses import AddressPair
from canonbot.core.compare.datadiff import BOOKKEEPING, ECHO, DataDiff
from canonbot.core.compare.diffs import focus
from canonbot.core.compare.markupdiff import NEAR_SHARE, MarkupDiff, is_a_copy, text_share
from canonbot.core.compare.pagination import are_different_parts
from canonbot.core.compare.selecting import selector_for
from canonbot.core.compare.sides import Side
from canonbot.core.compare.ties import Tie, is_vouched_for
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.elements import FIELD, LINK, TEXT
from canonbot.core.data.datum import LINKED_DATA, MINOR, is_prose
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.urls import Address

SAME = "same"
NEAR = "near"
SUPERSET = "superset"
SUBSET = "subset"
DIFFERENT = "different"

_MAX_SHOWN = 8
_MAX_DATA_SHOWN = 40
_MAX_PATHS = 2
_NEAR_BLOCKS = 2
_LOCAL_SHARE = 0.5


class Difference(Struct, frozen=True):
    kind: str
    place: str
    this: str
    other: str
    why: str = ""
    """The reason, for one that was ignored: noise, echo, your setting, and so on."""


class Comparison(Struct, frozen=True, omit_defaults=True):
    """The evidence for a verdict, small enough to store."""

    url: str
    """The other page."""
    relation: str
    """How the other stands to this one: same, near, superset, subset or different."""
    differing: int = 0
    differences: tuple[Difference, ...] = ()
    ignored: tuple[Difference, ...] = ()
    selector: str = ""
    """A selector that holds every difference and nothing of another kind."""
    json_paths: tuple[str, ...] = ()
    """The few paths in JSON that hold every difference."""
    unverified: bool = False
    """The pages are kept apart, but what differs may be noise or bookkeeping."""


class PageDiff:
    """Everything that differs between two pages."""

    def __init__(
        self,
        this: BlockList,
        other: BlockList,
        noise: Sequence[NoiseRule] = (),
        tie: Tie = Tie.NONE,
        excuse_scripts: bool = False,
    ) -> None:
        """With ``excuse_scripts``, a framework's bookkeeping in scripts is no difference."""
        scripts = this.code != other.code
        is_vouched = is_vouched_for(this.url, other.url, tie)
        self._are_parts = are_different_parts(Address.of(this.url), Address.of(other.url))
        if self._are_parts:
            # A list that is often updated looks like noise, yet is all that tells its pages apart.
            noise = [rule for rule in noise if not rule.hides_a_list]
        self.this, self.other = Side(this, noise, scripts), Side(other, noise, scripts)
        self.addresses = AddressPair(
            self.this.echoes, self.other.echoes, tie is not Tie.NONE, is_vouched
        )
        markup = MarkupDiff(self.this, self.other, self.addresses, tie, self._are_parts)
        self.pairs, self._excused = markup.pairs, markup.excused
        """Indexes of the blocks that differ, on this side and the other; None if one has none."""
        if self.this.data() != self.other.data():
            is_copy = is_vouched and is_a_copy(this) != is_a_copy(other)
            data = DataDiff(self.this, self.other, self.addresses, tie, excuse_scripts, is_copy)
            self.pairs += data.pairs
            self._excused += data.excused

    @property
    def same(self) -> bool:
        return not self.pairs

    def links_in_doubt(self) -> list[tuple[str, str]]:
        """The URLs of the links that hand on a parameter, if nothing else differs."""
        links = []
        for a, b in self.blocks():
            link, other_link = self.this.url_in(a), self.other.url_in(b)
            if not (
                link and other_link and self.addresses.differ_as_the_pages_do(link, other_link)
            ):
                return []
            links.append((link, other_link))
        return links

    def excuse_links(self) -> None:
        """Call this once each pair of ``links_in_doubt`` is known to lead to one content."""
        self._excused += ((pair, ECHO) for pair in self.pairs)
        self.pairs = []

    def blocks(self) -> Iterator[tuple[Block | None, Block | None]]:
        for i, j in self.pairs:
            yield self.this.at(i), self.other.at(j)

    def is_money(self, i: int | None, j: int | None) -> bool:
        return any(
            index is not None and side.block_list.is_money(index, side.blocks[index])
            for side, index in ((self.this, i), (self.other, j))
        )

    def text_share(self) -> float:
        """How much of the two pages' text differs."""
        return text_share(self.this, self.other, self.pairs)

    def relation(self) -> str:
        if self.same:
            return SAME
        if not self.this.block_list.text_size and not self.other.block_list.text_size:
            values = max(len(self.this.blocks), len(self.other.blocks))
            return NEAR if len(self.pairs) <= max(1, values * NEAR_SHARE) else DIFFERENT
        texts = [(a, b) for a, b in self.blocks() if any(x and x.kind == TEXT for x in (a, b))]
        share = self.text_share()
        if texts and all(a is None for a, _ in self.blocks()):
            return SUPERSET
        if share <= NEAR_SHARE:
            return NEAR
        if all(a is None for a, _ in texts):
            return SUPERSET
        if all(b is None for _, b in texts):
            return SUBSET
        same_heading = self.this.block_list.heading == self.other.block_list.heading
        is_local = len(texts) <= _NEAR_BLOCKS and share <= _LOCAL_SHARE
        return NEAR if same_heading and is_local else DIFFERENT

    def excused_as_clocks(self, url: str) -> Comparison:
        """The evidence for a merge, once a second fetch has shown each difference to be a clock."""
        clocks = (_describe(a, b, "noise") for a, b in self.blocks())
        return Comparison(url, SAME, ignored=(*clocks, *self._ignored())[:_MAX_SHOWN])

    def is_telling(self) -> bool:
        """Whether a difference is one that a visitor would see.

        Where only a link to a page, a hidden field or a name in a script differs, both pages are
        kept, but they were not shown to have different contents.
        """
        return any(_is_telling(block) for pair in self.blocks() for block in pair if block)

    def evidence(self, url: str) -> Comparison:
        relation = self.relation()
        # Text first: it is what a person looks for.
        ranked = sorted(self.blocks(), key=lambda pair: all(not b or b.kind != TEXT for b in pair))
        data = [pair for pair in ranked[_MAX_SHOWN:] if any(b and b.datum for b in pair)]
        shown = ranked[:_MAX_SHOWN]
        if relation != DIFFERENT:
            shown += data[:_MAX_DATA_SHOWN]
        may_be_ignored = relation not in (SAME, DIFFERENT) and not self._are_parts
        return Comparison(
            url,
            relation,
            len(self.pairs),
            tuple(_describe(a, b) for a, b in shown),
            tuple(self._ignored()) if relation != DIFFERENT else (),
            self._selector() if may_be_ignored else "",
            self._json_paths() if may_be_ignored else (),
            unverified=not self.same and not self.is_telling(),
        )

    def _ignored(self) -> Iterator[Difference]:
        noisy: dict[tuple[str, str], tuple[list[Block], list[Block]]] = defaultdict(
            lambda: ([], [])
        )
        for number, side in enumerate((self.this, self.other)):
            for block, value in zip(side.blocks, side.masks, strict=True):
                if value != block.value:
                    noisy[block.kind, block.place.selector][number].append(block)
        facing = (pair for at_place in noisy.values() for pair in zip_longest(*at_place))
        changed = [(a, b) for a, b in facing if not (a and b and a.value == b.value)]
        for a, b in changed[:_MAX_SHOWN]:
            yield _describe(a, b, "your setting" if (a or b).is_ignored else "noise")
        for reason in dict.fromkeys(why for _, why in self._excused):
            most = _MAX_DATA_SHOWN if reason == BOOKKEEPING else _MAX_SHOWN
            for i, j in islice((pair for pair, why in self._excused if why == reason), most):
                yield _describe(self.this.at(i), self.other.at(j), reason)

    def _selector(self) -> str:
        differing = [block for pair in self.blocks() for block in pair if block]
        has_links = any(b.kind == LINK for b in differing)
        if not has_links and any(self.is_money(i, j) for i, j in self.pairs):
            return ""  # a price is the page's own, unless it comes and goes with a link
        own_path = self.this.echoes.address.path
        if any(Address.of(link).path != own_path for link, _ in self.links_in_doubt()):
            return ""  # the parameter that they hand on may choose what they lead to
        return selector_for((self.this.block_list, self.other.block_list), differing)

    def _json_paths(self) -> tuple[str, ...]:
        paths = set()
        for (i, j), (a, b) in zip(self.pairs, self.blocks(), strict=True):
            block = a or b
            if not block or not block.datum or not block.datum.keys or self.is_money(i, j):
                return ()
            paths.add(".".join(block.datum.keys))
        return tuple(sorted(paths)) if len(paths) <= _MAX_PATHS else ()


def _is_telling(block: Block) -> bool:
    if block.datum is None:
        return block.is_download if block.kind == LINK else block.kind != FIELD
    datum = block.datum
    return datum.role == LINKED_DATA or (datum.role != MINOR and is_prose(datum.text))


def _describe(a: Block | None, b: Block | None, why: str = "") -> Difference:
    block = a or b
    assert block is not None
    this, other = a.value if a else "", b.value if b else ""
    if this == other and not why and a and a.datum and b and b.datum:
        this, other = a.datum.spelled_out(), b.datum.spelled_out()
    return Difference(block.kind, block.place.selector, *focus(this, other), why)
