"""A page's content as a list of values with places. Made only for pages that are compared."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

from cachetools import LRUCache, cached
from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser, LexborNode

from canonbot.core.content.body import Body
from canonbot.core.content.elements import DATA, DETAILS, LINK, MEDIA, META, SCRIPT, TEXT, is_a_file
from canonbot.core.content.locator import Locator
from canonbot.core.content.money import holds_money, is_currency, names_a_price
from canonbot.core.content.places import Place, new_place
from canonbot.core.content.scripts import CODE, JSON, MARKUP, NOTE, Script, pieces_of
from canonbot.core.data.datum import Datum, Keys
from canonbot.core.data.paths import is_ignored
from canonbot.core.data.reading import values_in_json, values_in_scripts
from canonbot.core.urls import unescaped
from canonbot.core.words import has_digit

_MAX_LABEL = 20
_MAX_CALL = 40
_UNITS_PER_SCRIPT = 2**32
_SHARED_BLOCKS = 30_000
_SCRIPT_ID = "(id)"

TITLE = "title"


class Block(Struct, frozen=True, gc=False):
    kind: str
    value: str
    place: Place
    written: str = ""
    """A relative reference as it stands in the markup."""
    datum: Datum | None = None
    """Set for a value in JSON or in a script."""
    is_ignored: bool = False
    """The user named its path."""
    has_download_attribute: bool = False

    @property
    def spot(self) -> tuple[str, str]:
        return self.kind, self.place.selector

    @property
    def plain(self) -> str:
        """The value with its escapes read, as in a URL that is a parameter of another."""
        return unescaped(unescaped(self.value))

    @property
    def is_title(self) -> bool:
        return self.spot == (META, TITLE)

    @property
    def is_download(self) -> bool:
        return self.kind == LINK and (self.has_download_attribute or is_a_file(self.value))

    @property
    def is_detail(self) -> bool:
        """An image's ``alt``, a drawing's line or a form's action."""
        return self.kind != TEXT and self.value.startswith(DETAILS)


class BlockList:
    """The blocks of one version of a page, in document order. Its scripts are read on demand."""

    def __init__(self, url: str, ignored_paths: tuple[str, ...] = ()) -> None:
        self.url = url
        self.blocks: list[Block] = []
        self.scripts: list[Script] = []
        self.heading = self.title = ""
        self.boilerplate = ""
        """The markup that was left out, since a script may repeat it."""
        self.base = url
        self.is_amp = False
        self.needs_title = False
        """It has so little else that its title counts under any declaration."""
        self._ignored_paths = ignored_paths

    @classmethod
    def of_html(cls, body: Body) -> "BlockList":
        self = cls(body.document.url, body.ignored_paths)
        self.heading, self.title = body.heading, body.document.title
        self.is_amp = body.document.is_amp
        self.blocks = _placed_values(body)
        for script in body.all_scripts:
            if script.kind == MARKUP:
                self.blocks += (
                    Block(DATA, one, Place(JSON, JSON)) for one in pieces_of(script.text)
                )
            else:
                self.scripts.append(script)
        meta = dict(body.meta)
        self.needs_title = TITLE in meta
        if self.title and body.is_whole:
            meta[TITLE] = self.title
        self.blocks += (Block(META, value, Place(name, name)) for name, value in meta.items())
        self.boilerplate = "".join(str(node.html) for node in body.boilerplate)
        self.base = body.document.base
        return self

    @classmethod
    def of_json(cls, url: str, text: str, ignored_paths: tuple[str, ...]) -> "BlockList":
        self = cls(url, ignored_paths)
        self.blocks += _blocks_of(DATA, JSON, values_in_json(text), ignored_paths)
        return self

    @property
    def weight(self) -> int:
        """Roughly how many blocks it takes up in memory."""
        text = len(self.boilerplate) + sum(len(script.text) for script in self.scripts)
        return len(self.blocks) + text // 300

    def indexes_of(self, kind: str) -> list[int]:
        return self._by_kind[kind]

    @cached_property
    def _by_kind(self) -> dict[str, list[int]]:
        indexes = defaultdict(list)
        for index, block in enumerate(self.blocks):
            indexes[block.kind].append(index)
        return indexes

    @cached_property
    def own_links(self) -> set[str]:
        """The content's links within the site."""
        return _on_site(self.blocks[index].value for index in self.indexes_of(LINK))

    @cached_property
    def menu_links(self) -> set[str]:
        """The boilerplate's links within the site."""
        locate = Locator(self.url, self.base).locate
        anchors = LexborHTMLParser(self.boilerplate).css("a[href]")
        return _on_site(locate(anchor.attrs.sget("href")) for anchor in anchors)

    @cached_property
    def in_boilerplate(self) -> Counter[str]:
        """How often the boilerplate holds each text, and each value of an attribute."""
        return Counter(self.boilerplate.replace(">", "<").replace('"', "<").split("<"))

    @property
    def texts(self) -> list[str]:
        return [self.blocks[index].value for index in self.indexes_of(TEXT)]

    @property
    def with_scripts(self) -> list[Block]:
        return self.with_data_of(self.scripts)

    def with_data_of(self, scripts: Sequence[Script]) -> list[Block]:
        blocks, code = self.blocks.copy(), []
        for number, script in enumerate(scripts):
            if script.kind == JSON:
                blocks += _blocks_of_json(script, number, self._ignored_paths)
            else:
                code.append(script)
        return blocks + _blocks_of_code(tuple(code), self._ignored_paths)

    def scripts_beside(self, other: "BlockList", noisy: Collection[str]) -> list[Script]:
        """Those that must be read to compare the two pages: not the ones that both have.

        A payload may be cut into scripts that make one call, and those are read together. Noise is
        counted over all the scripts of a kind, so ``noisy`` names the kinds of block that have any.
        """
        mine, theirs = Counter(self.scripts), Counter(other.scripts)
        differing = [*(mine - theirs), *(theirs - mine)]

        def family(script: Script) -> object:
            if script.kind == JSON:
                return DATA if DATA in noisy else script
            return SCRIPT if SCRIPT in noisy else script.text[:_MAX_CALL].partition("(")[0]

        families = set(map(family, differing))
        return [script for script in self.scripts if family(script) in families]

    @cached_property
    def _text_before(self) -> list[int]:
        sizes = (len(block.value) if block.kind == TEXT else 0 for block in self.blocks)
        return list(accumulate(sizes, initial=0))

    def text_before(self, count: int) -> list[int]:
        """The size of the text before each of ``count`` blocks, and after the last."""
        return self._text_before + [self.text_size] * (count - len(self.blocks))

    @property
    def text_size(self) -> int:
        return self._text_before[-1]

    def text_in(self, place: Place) -> int:
        return self._text_before[place.end] - self._text_before[place.start]

    def text_size_of(self, indexes: Iterable[int]) -> int:
        before = self._text_before
        return sum(before[i + 1] - before[i] for i in indexes if i < len(self.blocks))

    @cached_property
    def _heading_start(self) -> int:
        return next((i for i, block in enumerate(self.blocks) if block.place.in_heading), -1)

    @property
    def template(self) -> str:
        """Where its heading stands. That mostly tells a site's lists from its products or posts."""
        return self.blocks[self._heading_start].place.selector if self._heading_start >= 0 else ""

    def is_frame(self, place: Place) -> bool:
        """Whether an element is the whole page, or holds its heading."""
        return place.parent is None or self._heading_start in place.indexes

    def is_outside_main(self, block: Block) -> bool:
        """Whether the page says where its content is, and the block is markup outside that."""
        return self._has_main and block.place.end > 0 and not block.place.in_main

    @cached_property
    def _has_main(self) -> bool:
        """Not if the heading stands outside it, since the price may then stand there too."""
        if self._heading_start >= 0:
            return self.blocks[self._heading_start].place.in_main
        return any(block.place.in_main for block in self.blocks)

    def is_money(self, index: int, block: Block) -> bool:
        if not has_digit(block.value):
            return False
        if block.kind == TEXT:
            return holds_money(block.value) or stands_for_money(self.blocks, index)
        name = f"{block.value.partition(':')[0]} {block.place.step}"
        return block.kind in (DATA, META, SCRIPT) and names_a_price(name)


def stands_for_money(blocks: Sequence[Block], index: int) -> bool:
    """Whether a bare number is an amount, by its place or its neighbours."""
    around = blocks[max(0, index - 1) : index + 2]
    if any(is_currency(block.value) for block in around):
        return True
    label = around[0].value
    is_a_label = len(label) <= _MAX_LABEL and not has_digit(label)
    return names_a_price(blocks[index].place.selector) or (is_a_label and names_a_price(label))


def _on_site(links: Iterable[str]) -> set[str]:
    return {link for link in links if link.startswith("/") and not link.startswith("//")}


def _weight(blocks: list[Block]) -> int:
    return 20 + len(blocks) + sum([len(block.value) for block in blocks]) // 100


# A page is compared several times, so the blocks of its scripts are kept.
@cached(LRUCache(_SHARED_BLOCKS, _weight))
def _blocks_of_json(script: Script, number: int, ignored: tuple[str, ...]) -> list[Block]:
    first = number * _UNITS_PER_SCRIPT
    values = values_in_json(script.text, first)
    if script.name:
        values.append(Datum((_SCRIPT_ID,), script.name, unit=first))
    return list(_blocks_of(DATA, JSON, _without_breadcrumbs(values), ignored))


@cached(LRUCache(_SHARED_BLOCKS, _weight))
def _blocks_of_code(scripts: tuple[Script, ...], ignored: tuple[str, ...]) -> list[Block]:
    code = values_in_scripts([text for kind, text, _ in scripts if kind == CODE])
    notes = (Datum((), text) for kind, text, _ in scripts if kind == NOTE and text)
    return list(_blocks_of(SCRIPT, SCRIPT, (*notes, *_without_breadcrumbs(code)), ignored))


def _blocks_of(
    kind: str, root: str, data: Iterable[Datum], ignored: tuple[str, ...]
) -> Iterator[Block]:
    for datum in data:
        place, label, is_left_out = _at_path(root, datum.keys, ignored)
        yield Block(kind, label + datum.text, place, "", datum, is_left_out)


@lru_cache(maxsize=4096)
def _at_path(root: str, keys: Keys, ignored: tuple[str, ...]) -> tuple[Place, str, bool]:
    """What the values under some keys share: a place, a label and whether they are ignored."""
    path = ".".join((root, *keys))
    return Place(path, path), f"{keys[-1]}: " if keys else "", is_ignored(keys, ignored)


def _without_breadcrumbs(data: Iterable[Datum]) -> Iterator[Datum]:
    """In a page's scripts they are boilerplate, as in its markup."""
    return (datum for datum in data if not (datum.container and datum.container.in_breadcrumbs))


def _placed_values(body: Body) -> list[Block]:
    blocks, found = list[Block](), body.found
    places: dict[int, Place] = {}
    roots = {root.mem_id for root in body.roots}
    for index, (kind, value, node) in enumerate(found):
        element = node.parent if kind is TEXT else node
        assert element is not None
        place = places.get(element.mem_id) or new_place(
            element, places, roots, index, body.is_whole
        )
        place.end = index + 1
        if kind is LINK or kind is MEDIA:
            blocks.append(_reference(kind, value, place, node, body))
        else:
            blocks.append(Block(kind, value, place))
    for place in reversed(places.values()):  # each was made after its parent
        if place.parent is not None:
            place.parent.end = max(place.parent.end, place.end)
    return blocks


def _reference(kind: str, value: str, place: Place, node: LexborNode, body: Body) -> Block:
    attrs = node.attrs
    written = attrs.sget("href" if kind is LINK else "src")
    if written == value or body.document.locate(written) != value:
        written = ""
    return Block(kind, value, place, written, has_download_attribute="download" in attrs)
