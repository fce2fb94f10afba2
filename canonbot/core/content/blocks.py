"""A page's content as a list of values with places. Made only for pages that are compared."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, islice, takewhile
from operator import attrgetter

from cachetools import LRUCache, cached
from msgspec import Struct
from selectolax.lexbor import LexborNode

from canonbot.core.content.body import Body
from canonbot.core.content.document import select
from canonbot.core.content.elements import (
    DATA,
    DETAILS,
    LINE,
    LINK,
    MEDIA,
    META,
    SCRIPT,
    TEXT,
    is_a_file,
)
from canonbot.core.content.money import holds_money, is_currency, names_a_price
from canonbot.core.content.scripts import CODE, JSON, MARKUP, NOTE, Script, pieces_of
from canonbot.core.data.datum import Datum, Keys
from canonbot.core.data.paths import is_ignored
from canonbot.core.data.reading import values_in_json, values_in_scripts
from canonbot.core.words import has_digit

# A name with a digit tends to be made per page or per build, so it cannot scope anything.
_NAME = re.compile(r"[A-Za-z_][A-Za-z_-]*")
_LONG_VALUE = re.compile(r"=[\w.!%+-]{16}")
_MAX_CLASSES = 3
_MAX_STEPS = 5
_MAX_LABEL = 20
_MAX_CALL = 40
_UNITS_PER_SCRIPT = 2**32
_SHARED_BLOCKS = 30_000
_SCRIPT_ID = "(id)"

TITLE = "title"


# A page has thousands of places and blocks. They form no cycles, so the garbage collector, which
# would take a quarter of a comparison's time, need not look at them.
class Place(Struct, eq=False, gc=False):
    """An element."""

    step: str
    selector: str
    """It starts at the nearest ancestor with an id or a class."""
    parent: "Place | None" = None
    start: int = 0
    end: int = 0
    """The range of blocks that the element holds."""
    in_heading: bool = False
    in_menu: bool = False
    moment: str = ""
    """The ``datetime`` of the time element that it stands in."""

    @property
    def indexes(self) -> range:
        return range(self.start, self.end)

    @property
    def menu(self) -> "Place | None":
        """The outermost ``nav`` round it."""
        return [None, *takewhile(attrgetter("in_menu"), self.outward())][-1]

    @property
    def named(self) -> bool:
        return "." in self.step or "#" in self.step

    @property
    def in_link(self) -> bool:
        return any(
            place.step[:2] in ("a", "a.", "a#") for place in islice(self.outward(), _MAX_STEPS)
        )

    def outward(self) -> Iterator["Place"]:
        place: Place | None = self
        while place is not None:
            yield place
            place = place.parent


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
    def is_download(self) -> bool:
        return self.kind == LINK and (self.has_download_attribute or is_a_file(self.value))

    @property
    def is_detail(self) -> bool:
        """An image's ``alt``, a drawing's line or a form's action."""
        return self.kind != TEXT and self.datum is None and self.value.startswith(DETAILS)


class BlockList:
    """The blocks of one version of a page, in document order. Its scripts are read on demand."""

    def __init__(self, url: str, ignored_paths: tuple[str, ...] = ()) -> None:
        self.url = url
        self.blocks: list[Block] = []
        self.scripts: list[Script] = []
        self.heading = self.title = ""
        self.boilerplate = ""
        """The markup that was left out, since a script may repeat it."""
        self.menu_links: set[str] = set()
        """The boilerplate's links within the site, if the content may hold a session id."""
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
        self.boilerplate = "".join(node.html or "" for node in body.boilerplate)
        if _LONG_VALUE.search("\0".join(body.found.values)):
            anchors = (a for node in body.boilerplate for a in select(node, "a[href]"))
            self.menu_links = _on_site(body.document.locate(a.attrs.sget("href")) for a in anchors)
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
        return len(self.blocks) + text // 300 + len(self.menu_links) // 4

    @cached_property
    def own_links(self) -> set[str]:
        """The content's links within the site."""
        return _on_site(block.value for block in self.blocks if block.kind == LINK)

    def texts_of(self, *kinds: str) -> list[str]:
        return [script.text for script in self.scripts if script.kind in kinds]

    @property
    def with_scripts(self) -> list[Block]:
        return self.with_data_of(self.scripts)

    def with_data_of(self, scripts: Sequence[Script]) -> list[Block]:
        blocks, ignored = self.blocks.copy(), self._ignored_paths
        for number, (kind, text, name) in enumerate(scripts):
            blocks += _blocks_of_json(text, name, number, ignored) if kind == JSON else ()
        code = tuple(script for script in scripts if script.kind != JSON)
        return blocks + _blocks_of_scripts(code, ignored)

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

    @property
    def text_size(self) -> int:
        return self._text_before[-1]

    def text_in(self, place: Place) -> int:
        return self._text_before[place.end] - self._text_before[place.start]

    @cached_property
    def _heading_start(self) -> int:
        return next((i for i, block in enumerate(self.blocks) if block.place.in_heading), -1)

    def is_frame(self, place: Place) -> bool:
        """Whether an element is the whole page, or holds its heading."""
        return place.parent is None or place.start <= self._heading_start < place.end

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
    if any(block.kind == TEXT and is_currency(block.value) for block in around):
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
def _blocks_of_json(text: str, name: str, number: int, ignored: tuple[str, ...]) -> list[Block]:
    first = number * _UNITS_PER_SCRIPT
    values = values_in_json(text, first) + (
        [Datum((_SCRIPT_ID,), name, unit=first)] if name else []
    )
    return list(_blocks_of(DATA, JSON, _without_breadcrumbs(values), ignored))


@cached(LRUCache(_SHARED_BLOCKS, _weight))
def _blocks_of_scripts(scripts: tuple[Script, ...], ignored: tuple[str, ...]) -> list[Block]:
    code = values_in_scripts([text for kind, text, _ in scripts if kind == CODE])
    notes = (Datum((), text) for kind, text, _ in scripts if kind == NOTE and text)
    return list(_blocks_of(SCRIPT, SCRIPT, (*notes, *_without_breadcrumbs(code)), ignored))


def _blocks_of(
    kind: str, root: str, data: Iterable[Datum], ignored: tuple[str, ...]
) -> Iterator[Block]:
    places: dict[Keys, Place] = {}
    for datum in data:
        keys = datum.keys
        place = places.get(keys)
        if place is None:
            path = ".".join((root, *keys))
            place = places[keys] = Place(path, path)
        value = f"{keys[-1]}: {datum.text}" if keys else datum.text
        yield Block(kind, value, place, "", datum, bool(ignored) and is_ignored(keys, ignored))


def _without_breadcrumbs(data: Iterable[Datum]) -> Iterator[Datum]:
    """In a page's scripts they are boilerplate, as in its markup."""
    return (datum for datum in data if not (datum.container and datum.container.in_breadcrumbs))


def _with_sprites_sorted(nodes: list[LexborNode], values: list[str]) -> list[str]:
    """Icons that are hidden from readers and stand side by side, as in a sprite, have no order.

    Which icons they are still counts: a tick and a cross are hidden in the same way.
    """
    lines = (index for index, value in enumerate(values) if value.startswith(LINE))
    values = values.copy()
    for sprite, run in groupby(enumerate(lines), lambda n: _sprite_of(nodes[n[1]], n[1] - n[0])):
        indexes = [index for _, index in run] if sprite else []
        for index, value in zip(indexes, sorted(values[i] for i in indexes), strict=True):
            values[index] = value
    return values


def _sprite_of(line: LexborNode, run: int) -> tuple[int, int] | None:
    """``run`` is equal for lines with no other value between them."""
    node, is_hidden = line.parent, False
    for _ in range(_MAX_STEPS):
        if node is None or node.parent is None:
            break
        is_hidden |= "true" in (n.attrs.get("aria-hidden") for n in (node, node.parent))
        if node.tag == "svg":
            return (node.parent.mem_id, run) if is_hidden else None
        node = node.parent
    return None


def _placed_values(body: Body) -> list[Block]:
    blocks, found = list[Block](), body.found
    places: dict[int, Place] = {}
    for root in body.roots:
        step = _step(root.tag or "", root.id, root.attributes.get("class"))
        places[root.mem_id] = Place(step, step, None, -1, -1, step.startswith("h1"))
    nodes = found.nodes()
    values = _with_sprites_sorted(nodes, found.values)
    for index, (node, kind, value) in enumerate(zip(nodes, found.kinds, values, strict=True)):
        element = node.parent if kind is TEXT else node
        assert element is not None
        place = places.get(element.mem_id) or _new_place(element, places, index, body.is_whole)
        if place.start < 0:
            place.start = index
        place.end = index + 1
        if kind is not LINK and kind is not MEDIA:
            blocks.append(Block(kind, value, place))
            continue
        attrs = node.attrs
        written = attrs.sget("href" if kind is LINK else "src")
        if written == value or body.document.locate(written) != value:
            written = ""
        is_marked = kind is LINK and "download" in attrs
        blocks.append(Block(kind, value, place, written, has_download_attribute=is_marked))
    for place in reversed(places.values()):  # each was made after its parent
        parent = place.parent
        if parent is not None and not 0 <= parent.start <= place.start:
            parent.start = place.start
        if parent is not None and parent.end < place.end:
            parent.end = place.end
    return blocks


def _new_place(element: LexborNode, places: dict[int, Place], start: int, has_menus: bool) -> Place:
    """Make a place for an element, and for each ancestor that has none yet."""
    missing, above = [element], element.parent
    while above is not None and (parent := places.get(above.mem_id)) is None:
        missing.append(above)
        above = above.parent
    assert parent is not None
    for element in reversed(missing):
        tag, attrs = element.tag or "", element.attributes
        step = _step(tag, attrs.get("id"), attrs.get("class"))
        selector = step if "." in step or "#" in step else _below(parent.selector, step)
        in_heading = parent.in_heading or step.startswith("h1")
        is_menu = has_menus and (tag == "nav" or attrs.get("role") == "navigation")
        moment = (attrs.get("datetime") or "") if "time" in tag else parent.moment
        parent = places[element.mem_id] = Place(
            step, selector, parent, start, start, in_heading, parent.in_menu or is_menu, moment
        )
    return parent


@lru_cache(maxsize=4096)
def _below(selector: str, step: str) -> str:
    return " > ".join((*selector.split(" > ")[1 - _MAX_STEPS :], step))


@lru_cache(maxsize=4096)
def _step(tag: str, id_: str | None, classes: str | None) -> str:
    if tag == "body":  # its classes describe the page, not a place
        return tag
    if id_ and _NAME.fullmatch(id_):
        return f"{tag}#{id_}"
    return ".".join([tag, *filter(_NAME.fullmatch, (classes or "").split())][: _MAX_CLASSES + 1])
