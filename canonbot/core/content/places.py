"""Where a value stands in a page, named by a selector that holds on the site's other pages."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from msgspec import Struct
from selectolax.lexbor import LexborNode

from canonbot.core.words import has_digit

_MAX_CLASSES = 3
_MAX_STEPS = 5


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
    is_menu: bool = False
    moment: str = ""
    """The ``datetime`` of the time element that it stands in."""
    is_stored_icon: bool = False
    """It has an id to be drawn by, and is a ``symbol``, or an ``svg`` hidden from readers."""
    in_main: bool = False

    @property
    def indexes(self) -> range:
        return range(self.start, self.end)

    @property
    def menu(self) -> "Place | None":
        """The outermost ``nav`` round it."""
        return [None, *(place for place in self.outward() if place.is_menu)][-1]

    @property
    def box(self) -> str:
        """The element at which its selector starts."""
        return self.selector.partition(" > ")[0]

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


def new_place(
    element: LexborNode, places: dict[int, Place], roots: set[int], start: int, has_menus: bool
) -> Place:
    """Make a place for an element, and for each ancestor that has none yet."""
    missing, place = [], None
    while place is None:
        missing.append(element)
        if element.mem_id in roots:
            break
        assert element.parent is not None
        element = element.parent
        place = places.get(element.mem_id)
    for element in reversed(missing):
        place = places[element.mem_id] = _place_in(place, element, start, has_menus)
    assert place is not None
    return place


def _place_in(parent: Place | None, element: LexborNode, start: int, has_menus: bool) -> Place:
    tag, attrs, outer = str(element.tag), element.attributes, parent or _NOWHERE
    step, selector = _names_of(tag, attrs.get("id"), attrs.get("class"), outer.selector)
    in_heading = outer.in_heading or tag == "h1"
    is_menu = has_menus and (tag == "nav" or attrs.get("role") == "navigation")
    moment = element.attrs.sget("datetime") if "time" in tag else outer.moment
    is_icon = step.startswith("svg#" if attrs.get("aria-hidden") == "true" else "symbol#")
    in_main = outer.in_main or "main" in (tag, attrs.get("role"))
    return Place(
        step, selector, parent, start, start, in_heading, is_menu, moment, is_icon, in_main
    )


_NOWHERE = Place("", "")


@lru_cache(maxsize=8192)
def _names_of(tag: str, id_: str | None, classes: str | None, above: str) -> tuple[str, str]:
    """An element's step, and its selector below that of its parent."""
    if tag == "body":  # its classes describe the page, not a place
        return tag, tag
    step = ".".join([tag, *filter(_is_a_name, (classes or "").split())][: _MAX_CLASSES + 1])
    if id_ and _is_a_name(id_):
        step = f"{tag}#{id_}"
    if step != tag or not above:
        return step, step
    return step, " > ".join((*above.split(" > ")[1 - _MAX_STEPS :], step))


@lru_cache(maxsize=8192)
def _is_a_name(name: str) -> bool:
    """One with a digit tends to be made for one page or one build, so it cannot scope anything."""
    return name.replace("-", "_").isidentifier() and not has_digit(name)
