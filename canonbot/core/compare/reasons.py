"""Why two pages that differ may still be one content. There are four reasons.

- ``noise`` changes by itself. ``core.noise`` first masks what second fetches have seen change.
- ``boilerplate`` surrounds the content. ``core.content`` leaves most of it out as a page is read.
- An ``echo`` repeats the address that the page was asked for.
- ``route`` is data that the address's shape fixes, such as a route's name. See ``routes``.

The tables at the end hold each way in which a reason shows in markup; ``datadiff`` has those for
data. A reason that is missing leaves a duplicate, and never loses a page.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from operator import attrgetter

from canonbot.core.addresses import decoded
from canonbot.core.compare.addresses import AddressPair, growth
from canonbot.core.compare.sides import Side
from canonbot.core.compare.ties import PRINT, Tie, is_a_print_view
from canonbot.core.content.blocks import Block, BlockList
from canonbot.core.content.body import REAL_TEXT_UNDER_A_HEADING
from canonbot.core.content.boilerplate import MAX_PROSE
from canonbot.core.content.elements import CHOSEN, FIELD, LINK, TEXT
from canonbot.core.content.money import holds_money
from canonbot.core.content.places import Place
from canonbot.core.urls import Address, unescaped
from canonbot.core.words import DIGITS, has_digit, letters_of, words_in

NOISE = "noise"
BOILERPLATE = "boilerplate"
ECHO = "echo"
ROUTE = "route"

NEAR_SHARE = 0.2
"""Of the text, up to which two pages are nearly the same."""

_PRINTED = ("Printed", "Gedruckt", "Imprimé", "Impreso")
_MAX_LABEL = 40
_MAX_NOTE = 120


def repeats_the_address(this: Side, i: int, other: Side, j: int, pair: AddressPair) -> bool:
    """``/login?next=/tea`` at ``/tea``, against ``/login?next=/p/7`` at ``/p/7``."""
    return this.unechoed(i) == other.unechoed(j)


def shortens_an_id(this: Side, i: int, other: Side, j: int, pair: AddressPair) -> bool:
    """``Ticket 86c2de823f`` at that id, against the heading and address that spell it in full."""
    return pair.shortened(this.mask_of(i)) == pair.shortened(other.mask_of(j))


def is_written_alike(this: Side, i: int, other: Side, j: int, pair: AddressPair) -> bool:
    """``href="install.html"`` under ``/3.1/``, against the same under ``/3.2/``.

    From two folders ``src="photo.jpg"`` is two pictures, unless one page declares the other, or the
    deeper folder comes of a link that lacks its ``https://``.
    """
    a, b = this.blocks[i], other.blocks[j]
    written = this.echoes.without_session(a.written)
    if not written or written != other.echoes.without_session(b.written):
        return False
    paths = (this.echoes.address.path, other.echoes.address.path)
    is_one_folder = len({path.partition("/index.")[0].rstrip("/") for path in paths}) == 1
    step = growth(*paths)
    is_a_mistake = "." in step and any(block.written.startswith(step) for block in this.blocks)
    return a.kind == LINK or pair.is_vouched or is_one_folder or is_a_mistake


def hands_on_a_parameter(this: Side, i: int, other: Side, j: int, pair: AddressPair) -> bool:
    """``/comments?ref=mail`` at ``/tea?ref=mail``, against ``/comments`` at ``/tea``.

    Idle elsewhere, it may still choose the entries of a folder whose names stay the same.
    """
    a, b = this.blocks[i], other.blocks[j]
    is_an_entry = pair.tie is Tie.NONE and pair.idle and this.echoes.is_below(a.value)
    if a.kind not in (LINK, FIELD) or is_an_entry:
        return False
    handed_on = pair.handed_on_to_downloads if a.is_download or b.is_download else pair.handed_on
    mine = this.echoes.without_session(this.mask_of(i))
    theirs = other.echoes.without_session(other.mask_of(j))
    return pair.bare(mine, this.echoes, handed_on) == pair.bare(theirs, other.echoes, handed_on)


def names_a_print_view(this: Side, i: int, other: Side, j: int, pair: AddressPair) -> bool:
    """The title ``Print: Tea`` against ``Tea``."""
    a, b = this.blocks[i], other.blocks[j]
    return a.is_title and PRINT.sub("", a.value) == PRINT.sub("", b.value)


def has_only_aged(this: Side, i: int, other: Side, j: int, pair: AddressPair) -> bool:
    """``3 days ago`` against ``2 days ago``, in a ``time`` element whose ``datetime`` stayed."""
    new, old = this.blocks[i], other.blocks[j]
    if not new.place.moment or (new.kind, new.place.moment) != (TEXT, old.place.moment):
        return False
    now, then = DIGITS.findall(new.value), DIGITS.findall(old.value)
    if (len(now), len(then)) != (1, 1) or holds_money(new.value):
        return False
    (unit, words), (old_unit, old_words) = _unit_and_words(new.value), _unit_and_words(old.value)
    has_risen = (len(now[0]), now) > (len(then[0]), then)
    return words == old_words and (has_risen if unit == old_unit else bool(words))


def _unit_and_words(age: str) -> tuple[str, list[str]]:
    """A unit is known by its start, so that "day" and "days" are one.

    >>> _unit_and_words("Edited 2 days ago")
    ('day', ['Edited', 'ago'])
    """
    before, after = map(str.split, DIGITS.split(age))
    return "".join(after[:1])[:3], before + after[1:]


def menu_links(side: Side, opposite: Side, pair: AddressPair) -> list[int]:
    """The entry "Storing" that only one page has in a ``nav`` inside its ``main``.

    Menus that differ in much of the text, or between two pages of a list, are the pages' own lists.
    """
    mine, theirs = list(_menu_links(side)), list(_menu_links(opposite))
    size = side.block_list.text_size_of(mine) + opposite.block_list.text_size_of(theirs)
    is_little = size <= NEAR_SHARE * (side.block_list.text_size + opposite.block_list.text_size)
    return mine if is_little and not pair.are_parts else []


def _menu_links(side: Side) -> Iterator[int]:
    """Not a download, a picture, a price, a variant of the page, or a page below it."""
    is_only_a_menu = cache(partial(_is_only_a_menu, side.block_list))
    for index, link in side.differing_links():
        is_own = side.echoes.is_below(link.value) or side.echoes.params_of_own_link(link)
        if is_only_a_menu(link.place.menu) and not is_own and not link.is_download:
            yield index
            yield from (i for i in link.place.indexes if _is_a_label(side, i))


def _is_only_a_menu(page: BlockList, menu: Place | None) -> bool:
    """A ``nav`` that was never closed holds the heading or prose."""
    if menu is None or page.is_frame(menu):
        return False
    prose = page.text_size_of(i for i in menu.indexes if not page.blocks[i].place.in_link)
    return prose <= MAX_PROSE and page.text_size - page.text_in(menu) >= REAL_TEXT_UNDER_A_HEADING


def _is_a_label(side: Side, index: int) -> bool:
    block = side.blocks[index]
    return block.is_detail or (block.kind == TEXT and not side.block_list.is_money(index, block))


def details_that_a_copy_lacks(side: Side, opposite: Side, pair: AddressPair) -> list[int]:
    """An image's ``alt`` that the page has, and the print or AMP copy which declares it has not."""
    return [] if pair.tie is Tie.NONE or _details(opposite) else _details(side)


def _details(side: Side) -> list[int]:
    return [index for index in side.differing if side.blocks[index].is_detail]


def reordered_icons(side: Side, opposite: Side, pair: AddressPair) -> Iterable[int]:
    """Different stored icons that stand side by side, as in a sprite, have no order."""
    mine, theirs = _sprite(side), _sprite(opposite)
    icons = set(map(side.mask_of, mine))
    is_a_sprite = len(icons) == len(mine) > 1 and not side.block_list.text_size_of(mine)
    is_reordered = is_a_sprite and icons == set(map(opposite.mask_of, theirs))
    return set(mine).intersection(_details(side)) if is_reordered else ()


def _sprite(side: Side) -> range:
    """What holds the first stored icon that differs."""
    for index in _details(side):
        place = side.blocks[index].place
        icon = next(filter(attrgetter("named"), place.outward()), place)
        if icon.is_stored_icon:
            return (icon.parent or icon).indexes
    return range(0)


def controls(side: Side, opposite: Side, pair: AddressPair) -> list[int]:
    """The link ``?sort=date``, between two addresses that differ in ``sort``.

    Labels count unless one of them restates the parameter, as "By date" does.
    """
    links, labels = _controls(side, opposite, pair)
    texts = [*map(side.mask_of, labels), *map(opposite.mask_of, _controls(opposite, side, pair)[1])]
    is_restated = words_in(" ".join(texts)) & words_in(" ".join(map(" ".join, pair.differing)))
    return links + labels if is_restated else links


def _controls(side: Side, opposite: Side, pair: AddressPair) -> tuple[list[int], list[int]]:
    """A link to the very address, as "oak" is at ``?q=oak``, has no label that may differ."""
    links: list[int] = []
    labels: list[int] = []
    known = {*side.echoes.params, *opposite.echoes.params}
    for index, link in side.differing_links():
        params = side.echoes.params_of_own_link(link)
        if params is None or not pair.toggled:
            continue
        has_new_number = has_digit("".join(dict(params - known).values()))
        if dict(params ^ pair.shared).keys() <= pair.toggled and not has_new_number:
            links.append(index)
            labels += _short_labels(side, link) if params != set(side.echoes.params) else ()
    return links, labels


def _short_labels(side: Side, link: Block) -> Iterator[int]:
    for index in link.place.indexes:
        block = side.blocks[index]
        if block.kind == TEXT and len(block.value) <= _MAX_LABEL and not has_digit(block.value):
            yield index


def link_to_the_other(side: Side, opposite: Side, pair: AddressPair) -> Iterator[int]:
    """The link "Print" at ``/tea``, against nothing at ``/tea/print``; or "Back" on that view."""
    if opposite.differing_links() and not is_a_print_view(side.echoes.url):
        return
    for index, link in side.differing_links():
        if opposite.echoes.params_of_own_link(link) == set(opposite.echoes.params):
            yield from (index, *_short_labels(side, link))


def print_note(side: Side, opposite: Side, pair: AddressPair) -> Iterator[int]:
    """A short line on a print view that says when it was printed, or from which site.

    The view must declare the other page, or be the one that it links to.
    """
    is_tied = side.declares or opposite.is_printed_at(side)
    for index in side.differing if is_tied and side.may_be_a_print_of(opposite) else ():
        value = side.blocks[index].value
        is_a_note = value.startswith(_PRINTED) or _names_the_site(value, opposite)
        if is_a_note and len(value) <= _MAX_NOTE and _is_a_label(side, index):
            yield index


def _names_the_site(text: str, side: Side) -> bool:
    """It holds an address on the site, or ends as the title "Tea | Our Shop" does."""
    page = side.block_list
    name = _letters(page.title).removeprefix(_letters(page.heading))
    has_address = f"{side.echoes.address.origin}/" in text
    return has_address or (name != "" and _letters(text).endswith(name))


def returned_fields(side: Side, opposite: Side, pair: AddressPair) -> Iterator[int]:
    """The hidden field ``next=/tea`` at ``/tea``, or one that holds a parameter which is an echo.

    So is an option that is chosen only until an idle parameter is added.
    """
    echoes = {value for _, value in pair.handed_on.intersection(side.echoes.params)}
    has_lost_its_default = _chosen(opposite) == [] and set(side.echoes.params) == pair.shared
    if pair.idle and has_lost_its_default:
        yield from _chosen(side)
    for index in set(side.block_list.indexes_of(FIELD)).intersection(side.differing):
        value = side.blocks[index].value.partition("=")[2]
        if decoded(value) in echoes or side.echoes.is_address(side.blocks[index], value):
            yield index


def _chosen(side: Side) -> list[int]:
    return [i for i in side.differing if side.blocks[i].value.startswith(CHOSEN)]


def redirect_note(side: Side, opposite: Side, pair: AddressPair) -> Iterator[int]:
    """A short "Redirected from Old name" that links to the address, which declares the other.

    The note is a whole element that the other page lacks, with no picture and no price.
    """
    if not side.declares or side.echoes.path == opposite.echoes.path:
        return
    labels = {index for index in side.differing if _is_a_label(side, index)}
    for index, link in side.differing_links():
        note = link.place.parent or link.place
        is_short = side.block_list.text_in(note) <= _MAX_NOTE
        if is_short and _names_its_page(side, link) and set(note.indexes) - labels == {index}:
            yield from note.indexes


def _names_its_page(side: Side, link: Block) -> bool:
    """It leads there; or its label is the last step of the path, and its target has that too."""
    name = _letters("".join(side.echoes.segments[-1:]))
    label = _letters("".join(side.blocks[index].value for index in link.place.indexes[1:]))
    is_named = name == label != "" and name in _letters(link.value)
    return is_named or Address.of(link.value).path == side.echoes.address.path


def _letters(text: str) -> str:
    return letters_of(unescaped(text)).casefold()


FACING: tuple[tuple[str, Callable[[Side, int, Side, int, AddressPair], bool]], ...] = (
    (ECHO, repeats_the_address),
    (ECHO, shortens_an_id),
    (ECHO, is_written_alike),
    (ECHO, hands_on_a_parameter),
    (ECHO, names_a_print_view),
    (NOISE, has_only_aged),
)
"""Each says whether two values of one kind, which face each other, may differ."""

LEFT_OUT: tuple[tuple[str, Callable[[Side, Side, AddressPair], Iterable[int]]], ...] = (
    (BOILERPLATE, menu_links),
    (BOILERPLATE, details_that_a_copy_lacks),
    (BOILERPLATE, reordered_icons),
    (ECHO, controls),
    (ECHO, link_to_the_other),
    (ECHO, print_note),
    (ECHO, returned_fields),
    (ECHO, redirect_note),
)
"""Each gives the values of one page that need nothing to face them."""
