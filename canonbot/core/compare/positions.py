"""Where values stand among the records and lists of their data.

Only the values given are counted, so an entry that was excused does not shift the others.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from canonbot.core.data.datum import Container, Datum
from canonbot.core.digests import short_digest

Entry = int | Container
"""The index of a value, or what holds several."""


def positions_of(
    values: Mapping[int, Datum], labels: Mapping[int, str], shuffled: Collection[int]
) -> dict[int, str]:
    """For the values of one unit, in order: a name that is equal where their places are.

    An entry of a list is known by its number. If the list holds a ``shuffled`` value, it is known
    by the ``labels`` of all its values instead.
    """
    entries: dict[Entry, Datum | Container] = {}  # a container comes before what it holds
    for index, datum in values.items():
        new = list(_containers_round(datum, but=entries))
        entries.update(zip(new[::-1], new[::-1], strict=True))
        entries[index] = datum
    unordered = {_list_round(values[index]) for index in values.keys() & shuffled} - {None}
    contents = _contents(entries, labels) if unordered else {}
    positions: dict[Entry | None, str] = {None: ""}
    seen: Counter[object] = Counter()
    for entry, found in entries.items():
        parent = found.container
        siblings = parent if parent is not None and parent.is_list else (parent, found.keys)
        seen[siblings] += 1
        number = contents[entry] if parent in unordered else seen[siblings]
        positions[entry] = short_digest(positions[parent], str(number), found.opening)
    return {index: positions[index] for index in values}


def _containers_round(datum: Datum, but: Collection[Entry] = ()) -> Iterator[Container]:
    container = datum.container
    while container is not None and container not in but:
        yield container
        container = container.container


def _list_round(datum: Datum) -> Container | None:
    return next((outer for outer in _containers_round(datum) if outer.is_list), None)


def _contents(
    entries: dict[Entry, Datum | Container], labels: Mapping[int, str]
) -> Counter[Entry | None]:
    """A checksum of all the labels in each entry, whatever their order."""
    sums: Counter[Entry | None] = Counter()
    for entry, found in reversed(entries.items()):
        if isinstance(entry, int):
            sums[entry] = int(short_digest(labels[entry]), 16)
        sums[found.container] += sums[entry]
    return sums
