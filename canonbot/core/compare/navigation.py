"""The ways round a site that stand inside the content: menus, and controls for the page itself."""

from collections.abc import Iterable
from itertools import islice

from canonbot.core.addresses import decoded
from canonbot.core.compare.sides import Side
from canonbot.core.content.blocks import Block, BlockList, Place
from canonbot.core.content.body import REAL_TEXT_UNDER_A_HEADING
from canonbot.core.content.boilerplate import MAX_PROSE
from canonbot.core.content.elements import CHOSEN, DATA, LINK, TEXT
from canonbot.core.urls import Address, split
from canonbot.core.words import has_digit, words_in

_MAX_LABEL = 40
_MAX_DEPTH = 4


def menu_entries(side: Side) -> set[int]:
    """The links of the menus, with their labels and icons; none if the page has little else.

    A download, a picture or a price is content even there. So is a ``nav`` that holds the heading
    or prose, as an unclosed tag does, or that lists only pages below this one. A link to the page's
    own path with other parameters picks a variant, and is no entry.
    """
    page, folder = side.block_list, f"{side.echoes.address.path.rstrip('/')}/"
    menus: dict[Place, list[int]] = {}
    for index, block in enumerate(page.blocks):
        if block.place.in_menu and block.place.in_link:
            *_, outermost = (place for place in block.place.outward() if place.in_menu)
            menus.setdefault(outermost, []).append(index)
    entries: set[int] = set()
    for menu, linked in menus.items():
        unlinked = page.text_in(menu) - _text_size(page, linked)
        links = (page.blocks[index].value for index in linked if page.blocks[index].kind == LINK)
        is_own_list = all(link.startswith(folder) and link != folder for link in links)
        if unlinked <= MAX_PROSE and not page.is_frame(menu) and not is_own_list:
            entries.update(linked)
    if not entries or page.text_size - _text_size(page, list(entries)) < REAL_TEXT_UNDER_A_HEADING:
        return set()
    for link in (page.blocks[index] for index in sorted(entries)):
        if link.kind == LINK and link.value.startswith(f"{side.echoes.address.path}?"):
            entries.difference_update(range(link.place.start, link.place.end))
    return {index for index in entries if _is_entry(page, index, page.blocks[index])}


def _is_entry(page: BlockList, index: int, block: Block) -> bool:
    if block.kind == TEXT:
        return not page.is_money(index, block)
    return block.is_detail or (block.kind == LINK and not block.is_download)


def _text_size(page: BlockList, indexes: list[int]) -> int:
    return sum(len(page.blocks[i].value) for i in indexes if page.blocks[i].kind == TEXT)


class Controls:
    """Links to the page itself that restate or toggle a parameter in which two addresses differ.

    Two numbers in one parameter, as in ``?photo=1`` and ``?photo=2``, are no toggle.
    """

    def __init__(self, this: Side, other: Side) -> None:
        self._sides = (this, other)
        self._path = this.echoes.path
        mine, theirs = (set(side.echoes.params) for side in (this, other))
        self._params, self._shared = mine | theirs, mine & theirs
        numbered = [{name for name, v in side if has_digit(v)} for side in (mine, theirs)]
        self._toggled = {name for name, _ in mine ^ theirs} - (numbered[0] & numbered[1])
        if self._path != other.echoes.path:
            self._toggled = set()

    def blocks(self) -> list[set[int]]:
        """For each page: the controls' links, their marks of being chosen, and their labels.

        Labels count unless one restates the parameter, as "By date" does for ``sort=date``.
        """
        found = [self._blocks_of(side) for side in self._sides]
        texts = (
            side.blocks[index].value.lower()
            for side, (_, labels) in zip(self._sides, found, strict=True)
            for index in labels
        )
        words = words_in(" ".join(f"{n} {v}" for n, v in self._params if n in self._toggled))
        is_restated = any(word in text for text in texts for word in words if len(word) > 2)
        return [marks | labels if is_restated else marks for marks, labels in found]

    def _blocks_of(self, side: Side) -> tuple[set[int], set[int]]:
        """A link to the very address, as "oak" is at ``?q=oak``, has no label that may differ."""
        marks: set[int] = set()
        labels: set[int] = set()
        page = side.block_list
        for index, link in enumerate(page.blocks if self._toggled else ()):
            if link.kind == LINK and self._is_control(link):
                inside = _range_of_control(page, link)
                marks.update([index], (i for i in inside if _is_mark(page.blocks[i])))
                if set(_params_of(link)) != set(side.echoes.params):
                    labels.update(i for i in inside if _is_label(page.blocks[i]))
        return marks, labels

    def flips_a_direction(self, link: Block, other: Block) -> bool:
        """Whether one is a control, and the other the same but for a word: ``asc`` and ``desc``."""
        if not self._toggled or not (self._is_control(link) or self._is_control(other)):
            return False
        differing = set(_params_of(link)) ^ set(_params_of(other))
        return (
            self._stays(link)
            and self._stays(other)
            and len(differing) == 2
            and len({name for name, _ in differing}) == 1
            and not any(has_digit(value) for _, value in differing)
        )

    def _stays(self, link: Block) -> bool:
        target = Address.of(link.value)
        is_here = (target.origin, decoded(target.path), target.route) == ("", self._path, "")
        return is_here and not link.has_download_attribute

    def _is_control(self, link: Block) -> bool:
        if not self._stays(link):
            return False
        params = set(_params_of(link))
        return self._shared <= params and all(
            name in self._toggled and ((name, value) in self._params or not has_digit(value))
            for name, value in params - self._shared
        )


def _params_of(link: Block) -> list[tuple[str, str]]:
    return [(decoded(name), decoded(value)) for name, value in Address.of(link.value).params]


def _range_of_control(page: BlockList, link: Block) -> range:
    """The blocks of the largest element round a link that holds no other text."""
    size = page.text_in(link.place)
    around = islice(link.place.outward(), _MAX_DEPTH)
    *_, outermost = link.place, *(place for place in around if size == page.text_in(place) > 0)
    return range(outermost.start, outermost.end)


def _is_mark(block: Block) -> bool:
    return block.kind == DATA and block.value in CHOSEN


def _is_label(block: Block) -> bool:
    is_short = len(block.value) <= _MAX_LABEL and not has_digit(block.value)
    return block.kind == TEXT and is_short and not block.place.in_heading


def stem_of(path: str, references: Iterable[str]) -> str:
    """A path without the ending that following some relative links again and again has added.

    >>> stem_of("/legal/partner.test/terms/partner.test/terms/", ["partner.test/terms/"])
    '/legal'
    """
    relative = (url for url in references if not url.startswith((".", "/")) and ":" not in url)
    added = {segment for url in relative for segment in split(url)[1].split("/")}
    segments = path.split("/")
    while segments and added and (segments[-1] in added or not segments[-1]):
        segments.pop()
    return "/".join(segments)
