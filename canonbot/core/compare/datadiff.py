"""Comparing the data of two pages: every value under its keys, with counts, in any order of keys.

Values are paired off in stages, from the strictest. What is left differs, unless it has a reason.
The values that were paired must also stand in the same records, and at the same places in lists.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, zip_longest

from canonbot.core.compare import routes
from canonbot.core.compare.addresses import AddressPair
from canonbot.core.compare.positions import positions_of
from canonbot.core.compare.reasons import ECHO, ROUTE
from canonbot.core.compare.sides import Pair, Side
from canonbot.core.compare.ties import is_a_print_view
from canonbot.core.content.elements import SCRIPT
from canonbot.core.content.money import names_a_price
from canonbot.core.data.datum import LINKED_DATA, MINOR, REFERENCE, Datum

_MAX_EXAMINED = 3_000

Label = tuple[str, str, bool]
"""What two values are paired by: the path, the text and whether it is a string."""
Unit = dict[tuple[str, str], int]
"""The values of one script or row: the index of each, by its label and its position."""


class _Data:
    """The values of one side, and those of them that are not yet accounted for."""

    def __init__(self, side: Side, words: set[str]) -> None:
        self.side = side
        self.words = words
        """Those of its address that it may repeat."""
        self.values = {
            index: block.datum
            for index, block in enumerate(side.blocks)
            if block.datum is not None and side.masks[index] is not None
        }
        self.left = set(self.values)
        self.paired: dict[int, Label] = {}
        self.opposed: set[str] = set()
        """The places at which the other side has values left."""
        self.echoing: set[object] = set()
        """The containers that hold an echo."""

    def place(self, index: int) -> str:
        return self.side.blocks[index].place.step

    def label(self, index: int) -> Label:
        return self.place(index), self.side.mask_of(index), self.values[index].is_string

    def keys_of_its_route(self, other: "_Data") -> set[str]:
        """The key under which only this page keeps its record. ``prices.GBP`` is none."""
        names = {self.side.block_list.heading, *self.side.echoes.segments} - {""}
        shared = {d.keys[:n] for d in other.values.values() for n in range(len(d.keys) + 1)}
        paths = (
            d.keys[:n] for d in self.values.values() if d.text in names for n in range(len(d.keys))
        )
        return {path[-1] for path in paths if path not in shared and path[:-1] in shared}

    def units_by_paths(self, left_out: set[Label]) -> dict[tuple[str, ...], list[Unit]]:
        """The paired values of each script or row, by the paths that it has and then by value."""
        labels: dict[int, str] = {}
        by_unit: dict[int, dict[int, Datum]] = defaultdict(dict)
        for index, label in sorted(self.paired.items()):
            datum = self.values[index]
            if label not in left_out and datum.role not in (MINOR, REFERENCE):
                labels[index], by_unit[datum.unit][index] = str(label), datum
        units: dict[tuple[str, ...], list[Unit]] = defaultdict(list)
        for values in by_unit.values():
            positions = positions_of(values, labels, self.side.shuffled)
            paths = tuple(sorted(self.paired[index][0] for index in values))
            units[paths].append({(labels[index], at): index for index, at in positions.items()})
        return units

    def in_documents(self, units: list[Unit]) -> list[int]:
        """The values in JSON. Code and payloads may be cut into scripts and rows in any way."""
        indexes = chain.from_iterable(map(dict.values, units))
        blocks = self.side.blocks
        return [i for i in indexes if blocks[i].kind != SCRIPT and not self.values[i].in_row]


class DataDiff:
    def __init__(self, this: Side, other: Side, addresses: AddressPair, is_lenient: bool) -> None:
        """If it ``is_lenient``, what a route fixes is excused."""
        self._addresses = addresses
        self._is_lenient = is_lenient
        self._is_copy = addresses.is_vouched and _is_a_copy(this) != _is_a_copy(other)
        """One page is an AMP or print copy, which has scripts of its own."""
        self._this = _Data(this, addresses.words_of(this.echoes, is_lenient))
        self._other = _Data(other, addresses.words_of(other.echoes, is_lenient))
        self.excused: list[tuple[Pair, str]] = []
        """What differs for a reason, with the reason."""
        self._uneven: set[Label] = set()
        """One page has more of these values, so it is not known which of them were paired."""
        self._renamed: set[str] = set()
        self._pair_off(_Data.label)
        if 0 < len(self._this.left) + len(self._other.left) <= _MAX_EXAMINED:
            self._excuse()
        self.pairs = [*self._facing(self._this.left, self._other.left), *self._rearranged()]

    def _excuse(self) -> None:
        """The table of reasons for data. Each step sees only what those before it have left."""
        self._note(self._pair_off(self._unechoed), ECHO)
        if self._is_lenient:
            self._renamed = self._keys_of_the_routes()
            self._note(self._pair_off(self._unrouted), ROUTE)
        self._leave_out(self._is_an_echo, ECHO)
        if self._is_lenient or self.excused:
            self._leave_out(_is_a_blank, ECHO)
        if self._is_lenient:
            self._leave_out(_names_a_part_of_the_route, ROUTE)
            self._leave_out(_is_of_the_route, ROUTE)
            self._leave_out(self._is_unopposed_code, ROUTE)

    def _note(self, pairs: Iterable[Pair], why: str) -> None:
        self.excused += ((pair, why) for pair in pairs)

    def _pair_off(self, label_of: Callable[[_Data, int], Label]) -> list[Pair]:
        this, other = self._this, self._other
        waiting: dict[Label, deque[int]] = defaultdict(deque)
        for j in sorted(other.left):
            waiting[label_of(other, j)].append(j)
        pairs: list[Pair] = []
        for i in sorted(this.left):
            label = label_of(this, i)
            if waiting[label]:
                j = waiting[label].popleft()
                pairs.append((i, j))
                this.paired[i] = other.paired[j] = label
                this.left.remove(i)
                other.left.remove(j)
            else:
                self._uneven.add(label)
        self._uneven.update(filter(waiting.get, waiting))
        return pairs

    def _leave_out(self, applies: Callable[[_Data, int, _Data], bool], why: str) -> None:
        this, other = self._this, self._other
        this.opposed, other.opposed = (
            set(map(other.place, other.left)),
            set(map(this.place, this.left)),
        )
        mine = {index for index in this.left if applies(this, index, other)}
        theirs = {index for index in other.left if applies(other, index, this)}
        self._note(self._facing(mine, theirs), why)
        this.left -= mine
        other.left -= theirs

    def _unechoed(self, data: _Data, index: int) -> Label:
        """Without its key, its noise, the page's address and any idle parameter."""
        datum, idle = data.values[index], self._addresses.idle
        text = data.side.unechoed(index).removeprefix(f"{datum.key}: ")
        if idle:
            text = repr(self._addresses.bare(text, data.side.echoes, set(), idle))
        return data.place(index), text, datum.is_string

    def _keys_of_the_routes(self) -> set[str]:
        this, other = self._this, self._other
        if self._addresses.is_choice or this.side.echoes.path == other.side.echoes.path:
            return set()
        return this.keys_of_its_route(other) | other.keys_of_its_route(this)

    def _unrouted(self, data: _Data, index: int) -> Label:
        """Also without the keys that were generated, or named for the route."""
        keys = (key for key in data.values[index].keys if key not in self._renamed)
        path = ".".join("*" if routes.is_a_route(key, data.words) else key for key in keys)
        return path, *self._unechoed(data, index)[1:]

    def _is_an_echo(self, data: _Data, index: int, opposite: _Data) -> bool:
        """Words of the page's address, or the other page's address."""
        datum = data.values[index]
        # Where the addresses are a choice, a word that faces another may be what was chosen.
        is_chosen = self._addresses.is_choice and data.place(index) in data.opposed
        is_free = self._is_lenient and not is_chosen
        is_fact = datum.role == LINKED_DATA or names_a_price(datum.key)
        if is_fact or not (is_free or routes.is_about_routing(datum)):
            return False
        if routes.is_made_of(datum.text, data.words):
            data.echoing.add((datum.unit, datum.container))
            return True
        return is_free and opposite.side.echoes.is_address(data.side.blocks[index], datum.text)

    def _is_unopposed_code(self, data: _Data, index: int, opposite: _Data) -> bool:
        """Program code that only one page has, as when one was streamed and the other was not."""
        role = data.values[index].role
        is_minor = role == MINOR or (self._is_copy and role != LINKED_DATA)
        return is_minor and data.place(index) not in data.opposed

    def _facing(self, mine: Iterable[int], theirs: Iterable[int]) -> Iterator[Pair]:
        places: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for i in sorted(mine):
            places[self._this.place(i)][0].append(i)
        for j in sorted(theirs):
            places[self._other.place(j)][1].append(j)
        for at_place in places.values():
            yield from zip_longest(*at_place)

    def _rearranged(self) -> Iterator[Pair]:
        """Values that both pages have, but in another record or at another place in a list.

        Two prices that change places leave the counts as they were. Whole scripts and the rows of
        a payload may come in any order.
        """
        this, other = self._this, self._other
        mine, theirs = this.units_by_paths(self._uneven), other.units_by_paths(self._uneven)
        for paths in {**mine, **theirs}:
            units, facing = sorted(mine[paths], key=sorted), sorted(theirs[paths], key=sorted)
            if len(units) != len(facing):
                yield from self._facing(this.in_documents(units), other.in_documents(facing))
                continue
            for a, b in zip(units, facing, strict=True):
                yield from self._facing(_misplaced(a, b), _misplaced(b, a))


def _misplaced(unit: Unit, other: Unit) -> list[int]:
    return [unit[key] for key in unit.keys() - other.keys()]


def _is_a_copy(side: Side) -> bool:
    return side.block_list.is_amp or is_a_print_view(side.echoes.url)


def _is_a_blank(data: _Data, index: int, opposite: _Data) -> bool:
    """What an echo stands in place of: ``null``, or an empty query."""
    return routes.is_blank(data.values[index])


def _names_a_part_of_the_route(data: _Data, index: int, opposite: _Data) -> bool:
    """A bare name beside an echo, as in ``["shelf", "garden"]`` at ``/garden``."""
    datum = data.values[index]
    is_a_name = datum.role == MINOR and datum.text.isidentifier()
    return is_a_name and (datum.unit, datum.container) in data.echoing


def _is_of_the_route(data: _Data, index: int, opposite: _Data) -> bool:
    """Also a text or a link target by which the pages' breadcrumbs or menus differ."""
    datum = data.values[index]
    if datum.role == LINKED_DATA or names_a_price(datum.key):
        return False
    this, other, text = data.side.block_list, opposite.side.block_list, datum.text
    if routes.is_of_the_route(datum):
        return True
    return not text[:1].isdigit() and this.in_boilerplate[text] > other.in_boilerplate[text]
