"""A page's content as a list of values with places. Made only for pages that are compared."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, islice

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
    Attributes,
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
_UNITS_PER_SCRIPT = 2**32
_SCRIPT_ID = "(id)"

TITLE = "title"


class Place:
    """An element, as a CSS selector that starts at the nearest ancestor with an id or a class."""

    __slots__ = (
        *("end", "in_heading", "menu", "moment", "named"),
        *("parent", "selector", "start", "step"),
    )

    def __init__(self, step: str, parent: "Place | None" = None, start: int = 0) -> None:
        self.step = step
        self.parent = parent
        self.named = "." in step or "#" in step
        self.start = self.end = start
        """The range of blocks that the element holds."""
        self.selector = step
        if parent is not None and not self.named:
            self.selector = " > ".join((*parent.selector.split(" > ")[1 - _MAX_STEPS :], step))
        self.in_heading: bool = step.startswith("h1") or (parent is not None and parent.in_heading)
        self.menu: Place | None = parent.menu if parent else None
        """The outermost navigation that it stands in."""
        self.moment: str = parent.moment if parent else ""
        """The ``datetime`` of the time element that it stands in."""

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


class Block(Struct, frozen=True):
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
    """The blocks of one version of a page, in document order."""

    def __init__(self, url: str, ignored_paths: tuple[str, ...] = ()) -> None:
        self.url = url
        self.blocks: list[Block] = []
        self.heading = self.title = self.code = ""
        self.boilerplate = ""
        """The markup that was left out, if a script may repeat it."""
        self.menu_links: set[str] = set()
        """The boilerplate's links within the site, if the content may hold a session id."""
        self.is_amp = False
        self.needs_title = False
        """It has so little else that its title counts under any declaration."""
        self._ignored_paths = ignored_paths
        self._scripts: Sequence[Script] = ()

    @classmethod
    def of_html(cls, body: Body) -> "BlockList":
        self = cls(body.document.url, body.ignored_paths)
        self.heading, self.title, self.code = body.heading, body.document.title, body.code
        self.is_amp = body.document.is_amp
        self._scripts = [script for script in body.all_scripts if script.kind in (CODE, NOTE)]
        self._place_values(body)
        for number, (kind, text, name) in enumerate(body.all_scripts):
            if kind == JSON:
                self._add_json(text, name, number)
            elif kind == MARKUP:
                self.blocks += (Block(DATA, piece, Place(JSON)) for piece in pieces_of(text))
        meta = dict(body.meta)
        self.needs_title = TITLE in meta
        if self.title and body.is_whole:
            meta[TITLE] = self.title
        self.blocks += (Block(META, value, Place(name)) for name, value in meta.items())
        if any(kind in (CODE, JSON) for kind, _, _ in body.all_scripts):
            self.boilerplate = "".join(node.html or "" for node in body.boilerplate)
        if any(block.kind != TEXT and _LONG_VALUE.search(block.value) for block in self.blocks):
            anchors = (a for node in body.boilerplate for a in select(node, "a[href]"))
            self.menu_links = _on_site(body.document.locate(a.attrs.sget("href")) for a in anchors)
        return self

    @classmethod
    def of_json(cls, url: str, text: str, ignored_paths: tuple[str, ...]) -> "BlockList":
        self = cls(url, ignored_paths)
        self.blocks += self._blocks_of(DATA, JSON, values_in_json(text))
        return self

    @property
    def weight(self) -> int:
        """Roughly how many blocks it takes up in memory."""
        outside = len(self.boilerplate) // 300 + len(self.menu_links) // 4
        return len(self.blocks) + len(self.code) // 20 + outside

    @cached_property
    def own_links(self) -> set[str]:
        """The content's links within the site."""
        return _on_site(block.value for block in self.blocks if block.kind == LINK)

    @property
    def script_sources(self) -> list[str]:
        return [script.text for script in self._scripts if script.kind == NOTE]

    def _add_json(self, text: str, name: str, number: int) -> None:
        first = number * _UNITS_PER_SCRIPT
        values = [*values_in_json(text), *([Datum((_SCRIPT_ID,), name)] if name else [])]
        data = (datum._replace(unit=first + datum.unit) for datum in values)
        self.blocks += self._blocks_of(DATA, JSON, _without_breadcrumbs(data))

    def _place_values(self, body: Body) -> None:
        blocks, found = self.blocks, body.found
        places = {
            root.mem_id: Place(_step(root.tag or "", root.attributes), None, -1)
            for root in body.roots
        }
        nodes = found.nodes()
        values = _with_sprites_sorted(nodes, found.values)
        for node, kind, value in zip(nodes, found.kinds, values, strict=True):
            element, written = node.parent if kind is TEXT else node, ""
            assert element is not None
            place = places.get(element.mem_id) or _new_place(element, places, len(blocks), body)
            if kind is LINK or kind is MEDIA:
                written = node.attrs.sget("href" if kind is LINK else "src")
                if written == value or body.document.locate(written) != value:
                    written = ""
            if place.start < 0:
                place.start = len(blocks)
            is_marked = kind is LINK and "download" in node.attrs
            blocks.append(Block(kind, value, place, written, has_download_attribute=is_marked))
            place.end = len(blocks)
        for place in reversed(places.values()):  # each was made after its parent
            parent = place.parent
            if parent is not None:
                parent.start = place.start if parent.start < 0 else min(parent.start, place.start)
                parent.end = max(parent.end, place.end)

    @cached_property
    def with_scripts(self) -> list[Block]:
        code = values_in_scripts([text for kind, text, _ in self._scripts if kind == CODE])
        notes = (Datum((), text) for kind, text, _ in self._scripts if kind == NOTE and text)
        return [
            *self.blocks,
            *self._blocks_of(SCRIPT, SCRIPT, (*notes, *_without_breadcrumbs(code))),
        ]

    def _blocks_of(self, kind: str, root: str, data: Iterable[Datum]) -> Iterator[Block]:
        places: dict[Keys, Place] = {}
        for datum in data:
            place = places.get(datum.keys)
            if place is None:
                place = places[datum.keys] = Place(".".join((root, *datum.keys)))
            value = f"{datum.key}: {datum.text}" if datum.keys else datum.text
            ignored = bool(self._ignored_paths) and is_ignored(datum.keys, self._ignored_paths)
            yield Block(kind, value, place, "", datum, ignored)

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

    def stands_for_money(self, index: int, worded: bool = False) -> bool:
        """Whether a number is an amount, by its place or, unless ``worded``, its neighbours."""
        blocks = self.blocks if index < len(self.blocks) else self.with_scripts
        place = blocks[index].place
        # "60 views" may stand anywhere in a box that is named for the price that it also holds.
        if names_a_price(place.step if worded else place.selector):
            return True
        if worded:
            return False
        around = (blocks[i] for i in (index - 1, index + 1) if 0 <= i < len(self.blocks))
        if any(block.kind == TEXT and is_currency(block.value) for block in around):
            return True
        label = blocks[index - 1].value if 0 < index < len(self.blocks) else ""
        return len(label) <= 20 and not has_digit(label) and names_a_price(label)

    def is_money(self, index: int, block: Block) -> bool:
        if not has_digit(block.value):
            return False
        if block.kind == TEXT:
            return holds_money(block.value) or self.stands_for_money(index)
        return block.kind in (DATA, META, SCRIPT) and (
            names_a_price(block.value.partition(":")[0]) or names_a_price(block.place.step)
        )


def _on_site(links: Iterable[str]) -> set[str]:
    return {link for link in links if link.startswith("/") and not link.startswith("//")}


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


def _new_place(element: LexborNode, places: dict[int, Place], start: int, body: Body) -> Place:
    """Make a place for an element, and for each ancestor that has none yet."""
    missing: list[LexborNode] = []
    while element.mem_id not in places:
        missing.append(element)
        assert element.parent is not None
        element = element.parent
    place = places[element.mem_id]
    for element in reversed(missing):
        tag, attrs = element.tag or "", element.attributes
        place = places[element.mem_id] = Place(_step(tag, attrs), place, start)
        if body.is_whole and (tag == "nav" or attrs.get("role") == "navigation"):
            place.menu = place.menu or place
        if "time" in tag:
            place.moment = attrs.get("datetime") or ""
    return place


def _step(tag: str, attrs: Attributes) -> str:
    if tag == "body":  # its classes describe the page, not a place
        return tag
    return _named(tag, attrs.get("id") or "", attrs.get("class") or "")


@lru_cache(maxsize=4096)
def _named(tag: str, id_: str, classes: str) -> str:
    if _NAME.fullmatch(id_):
        return f"{tag}#{id_}"
    return ".".join([tag, *filter(_NAME.fullmatch, classes.split())][: _MAX_CLASSES + 1])
