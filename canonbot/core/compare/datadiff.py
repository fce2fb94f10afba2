"""Comparing the data of two pages: every value under its keys, with counts, in any order of keys.

Values are paired off in stages, from the strictest. What is left differs, unless it has a reason.
The values that were paired must also stand in the same records, and at the same places in lists.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import zip_longest

from canonbot.core.compare import routes
from canonbot.core.compare.addresses import AddressPair
from canonbot.core.compare.reasons import ECHO, PRINT, ROUTE
from canonbot.core.compare.sides import Pair, Side, Unit
from canonbot.core.content.elements import SCRIPT
from canonbot.core.content.money import names_a_price
from canonbot.core.data.datum import LINKED_DATA, MINOR, REFERENCE, Container, Datum, Keys, below

_MAX_EXAMINED = 3_000
_MAX_SEARCHED = 100
_MAX_MOVES_TRIED = 20

Label = tuple[str, str, bool]
"""What two values are paired by: the path, the text and whether it is a string."""


class _Data:
    """The values of one side, and those of them that are not yet accounted for."""

    def __init__(self, side: Side, words: set[str]) -> None:
        self.side = side
        self.words = words
        self.values = {
            index: block.datum
            for index, block in enumerate(side.blocks)
            if block.datum is not None and side.masks[index] is not None
        }
        self.left = list(self.values)
        self.paired: dict[int, Label] = {}

    def place(self, index: int) -> str:
        return self.side.blocks[index].place.step

    def text(self, index: int) -> str:
        """The value without its key, its noise and the page's address."""
        return self.side.unechoed(index).removeprefix(f"{self.values[index].key}: ")

    def steady_path(self, index: int) -> str:
        return ".".join(routes.steady_keys(self.values[index].keys, self.words))

    def own_objects(self, other: "_Data") -> list[Keys]:
        """The first few objects that hold values left over, and that the other side lacks."""
        shared = {d.keys[:n] for d in other.values.values() for n in range(1, len(d.keys) + 1)}
        found: dict[Keys | None, None] = {}
        for keys in (self.values[index].keys for index in self.left):
            paths = (keys[:n] for n in range(1, len(keys)))
            found[next((path for path in paths if path not in shared), None)] = None
        paths_found = [path for path in found if path][:_MAX_MOVES_TRIED]
        return [path for path in paths_found if self._names_the_page(path)]

    def _names_the_page(self, path: Keys) -> bool:
        """Whether an object is the page's record. ``prices.GBP`` and ``prices.USD`` are not."""
        names = {self.side.block_list.heading, *self.side.echoes.segments} - {""}
        return any(d.text in names and d.keys[: len(path)] == path for d in self.values.values())

    def names_in(self, records: set[tuple[int, Container | None]]) -> Iterator[int]:
        """The bare names that are left in some records, such as those of a route's parts."""
        for index in self.left:
            datum = self.values[index]
            is_a_name = datum.role == MINOR and datum.text.isidentifier()
            if is_a_name and (datum.unit, datum.container) in records:
                yield index

    def units_by_paths(self, left_out: set[Label]) -> dict[tuple[str, ...], list[Unit]]:
        """The paired values of each script or row, by the paths that it has and then by value."""
        labels = {
            index: "{} {} {:d}".format(*label)
            for index, label in sorted(self.paired.items())
            if label not in left_out and self.values[index].role not in (MINOR, REFERENCE)
        }
        units: dict[tuple[str, ...], list[Unit]] = defaultdict(list)
        for unit in sorted(self.side.units(labels), key=lambda unit: [v[:2] for v in unit]):
            units[tuple(sorted(self.paired[index][0] for _, _, index in unit))].append(unit)
        return units

    def in_documents(self, units: list[Unit]) -> list[int]:
        """The values in JSON. Code and payloads may be cut into scripts and rows in any way."""
        indexes = (index for unit in units for _, _, index in unit)
        blocks = self.side.blocks
        return [i for i in indexes if blocks[i].kind != SCRIPT and not self.values[i].in_row]


class DataDiff:
    def __init__(self, this: Side, other: Side, addresses: AddressPair, is_lenient: bool) -> None:
        """If it ``is_lenient``, what a route fixes is excused."""
        self._addresses = addresses
        self._is_lenient = is_lenient
        self._is_copy = addresses.is_vouched and _is_a_copy(this) != _is_a_copy(other)
        """One page is an AMP or print copy, which has scripts of its own."""
        self._sides = [_Data(s, addresses.words_of(s.echoes, is_lenient)) for s in (this, other)]
        self.excused: list[tuple[Pair, str]] = []
        """What differs for a reason, with the reason."""
        self._uneven: set[Label] = set()
        """One page has more of these values, so it is not known which of them were paired."""
        self._pair_off(_Data.place, lambda data, index: data.side.masks[index] or "")
        if sum(len(data.left) for data in self._sides) <= _MAX_EXAMINED:
            self._excuse()
        self.pairs = [*self._facing(*(data.left for data in self._sides)), *self._rearranged()]

    def _pair_off(
        self, path_of: Callable[[_Data, int], str], text_of: Callable[[_Data, int], str]
    ) -> list[tuple[int, int]]:
        this, other = self._sides
        if not this.left or not other.left:
            return []
        mine, theirs = (
            {i: (path_of(data, i), text_of(data, i), data.values[i].is_string) for i in data.left}
            for data in self._sides
        )
        waiting: dict[Label, deque[int]] = defaultdict(deque)
        for j, label in theirs.items():
            waiting[label].append(j)
        queues = ((i, waiting.get(label)) for i, label in mine.items())
        pairs = [(i, queue.popleft()) for i, queue in queues if queue]
        self._account_for({i for i, _ in pairs}, {j for _, j in pairs})
        for i, j in pairs:
            this.paired[i] = other.paired[j] = mine[i]
        self._uneven.update((mine[i] for i in this.left), (theirs[j] for j in other.left))
        return pairs

    def _account_for(self, *indexes: set[int]) -> None:
        for data, done in zip(self._sides, indexes, strict=True):
            data.left = [index for index in data.left if index not in done]

    def _excuse(self) -> None:
        echoed = self._pair_off(_Data.place, _Data.text)
        if self._addresses.idle:
            echoed += self._pair_off(_Data.place, self._handed_on)
        self.excused += ((pair, ECHO) for pair in echoed)
        if self._is_lenient:
            renamed = self._pair_off(_Data.steady_path, _Data.text)
            renamed += self._under_a_renamed_key()
            self.excused += ((pair, ROUTE) for pair in renamed)
        self._excuse_each(self._echoes, ECHO)
        if self._is_lenient or self.excused:
            self._excuse_each(self._blanks, ECHO)
        if self._is_lenient:
            self._excuse_each(self._of_the_route, ROUTE)
            self._excuse_each(self._unopposed, ROUTE)

    def _excuse_each(self, find: Callable[[_Data, _Data], Iterator[int]], why: str) -> None:
        this, other = self._sides
        mine, theirs = sorted(set(find(this, other))), sorted(set(find(other, this)))
        self.excused += ((pair, why) for pair in self._facing(mine, theirs))
        self._account_for(set(mine), set(theirs))

    def _handed_on(self, data: _Data, index: int) -> str:
        return repr(
            self._addresses.bare(data.text(index), data.side.echoes, set(), self._addresses.idle)
        )

    def _under_a_renamed_key(self) -> list[tuple[int, int]]:
        """Equal values in an object that each page keeps under the name of its own route."""
        this, other = self._sides
        if self._addresses.is_choice or this.side.echoes.path == other.side.echoes.path:
            return []
        mine, theirs = this.own_objects(other), other.own_objects(this)
        names = {old: new for old in mine for new in theirs if old[:-1] == new[:-1]}

        def path_of(data: _Data, index: int) -> str:
            keys = data.values[index].keys
            for old, new in names.items() if data is this else ():
                if keys[: len(old)] == old:
                    return ".".join(reduce(below, keys[len(old) :], new))
            return ".".join(keys)

        return self._pair_off(path_of, _Data.text) if names else []

    def _echoes(self, data: _Data, opposite: _Data) -> Iterator[int]:
        """Words of the page's address, the names of a route's parts, and the other's address."""
        # Where the addresses are a choice, a word that faces another may be what was chosen.
        opposed = set(map(opposite.place, opposite.left)) if self._addresses.is_choice else set()
        records = set()
        for index in data.left:
            datum = data.values[index]
            is_fact = datum.role == LINKED_DATA or names_a_price(datum.key)
            is_free = self._is_lenient and data.place(index) not in opposed
            if is_fact or not (is_free or routes.is_about_routing(datum)):
                continue
            if data.words and routes.is_made_of(datum.text, data.words):
                records.add((datum.unit, datum.container))
                yield index
            elif is_free and opposite.side.echoes.is_address(data.side.blocks[index], datum.text):
                yield index
        if self._is_lenient:
            yield from data.names_in(records)

    def _blanks(self, data: _Data, opposite: _Data) -> Iterator[int]:
        """What an echo stands in place of: ``null``, or an empty query."""
        return (index for index in data.left if routes.is_blank(data.values[index]))

    def _of_the_route(self, data: _Data, opposite: _Data) -> Iterator[int]:
        for number, index in enumerate(data.left):
            datum = data.values[index]
            if datum.role != LINKED_DATA and (
                routes.is_of_the_route(datum)
                or (number < _MAX_SEARCHED and _repeats_boilerplate(datum, data, opposite))
            ):
                yield index

    def _unopposed(self, data: _Data, opposite: _Data) -> Iterator[int]:
        """Program code that only one page has, as when one was streamed and the other was not."""
        opposed = {opposite.place(index) for index in opposite.left}
        for index in data.left:
            datum = data.values[index]
            is_minor = datum.role == MINOR or (self._is_copy and datum.role != LINKED_DATA)
            if is_minor and data.place(index) not in opposed:
                yield index

    def _facing(self, mine: list[int], theirs: list[int]) -> Iterator[Pair]:
        places: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for number, indexes in enumerate((mine, theirs)):
            for index in indexes:
                places[self._sides[number].place(index)][number].append(index)
        for at_place in places.values():
            yield from zip_longest(*at_place)

    def _rearranged(self) -> Iterator[Pair]:
        """Values that both pages have, but in another record or at another place in a list.

        Two prices that change places leave the counts as they were. Whole scripts and the rows of
        a payload may come in any order.
        """
        this, other = self._sides
        mine, theirs = (data.units_by_paths(self._uneven) for data in self._sides)
        for paths in {**mine, **theirs}:
            units, facing = mine.get(paths, []), theirs.get(paths, [])
            if len(units) == len(facing):
                for a, b in zip(units, facing, strict=True):
                    yield from self._facing(_misplaced(a, b), _misplaced(b, a))
            else:
                yield from self._facing(this.in_documents(units), other.in_documents(facing))


def _misplaced(unit: Unit, other: Unit) -> list[int]:
    placed = {(label, position) for label, position, _ in other}
    return sorted(index for label, position, index in unit if (label, position) not in placed)


def _is_a_copy(side: Side) -> bool:
    return side.block_list.is_amp or PRINT.search(side.echoes.url.split("/", 3)[-1]) is not None


def _repeats_boilerplate(datum: Datum, data: _Data, opposite: _Data) -> bool:
    """Whether it is a text or a link target by which the pages' breadcrumbs or menus differ."""
    if not datum.text or datum.text[0].isdigit() or names_a_price(datum.key):
        return False
    mine, theirs = (
        sum(map(side.side.block_list.boilerplate.count, (f">{datum.text}<", f'="{datum.text}"')))
        for side in (data, opposite)
    )
    return mine > theirs
