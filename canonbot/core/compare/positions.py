"""Where values stand among the records and lists of their data.

Only the values given are counted, so an entry that was excused does not shift the others.
"""

from collections import Counter
from collections.abc import Collection, Mapping

from canonbot.core.data.datum import Container, Datum, Keys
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
    entries = _entries(values)
    unordered = _lists_round([values[index] for index in values if index in shuffled])
    contents = _contents(entries, labels) if unordered else {}
    positions: dict[Entry | None, str] = {None: ""}
    seen: Counter[tuple[Container | None, Keys]] = Counter()
    for entry, (parent, keys) in entries.items():
        siblings = (parent, () if parent is not None and parent.is_list else keys)
        seen[siblings] += 1
        position = (
            f"{positions[parent]} {contents[entry] if parent in unordered else seen[siblings]}"
        )
        positions[entry] = (
            position if isinstance(entry, int) else short_digest(position, entry.opening)
        )
    return {index: positions[index] for index in values}


def _entries(values: Mapping[int, Datum]) -> dict[Entry, tuple[Container | None, Keys]]:
    """Each value and container with its parent and keys. A parent comes before what it holds."""
    entries: dict[Entry, tuple[Container | None, Keys]] = {}
    for index, datum in values.items():
        new: list[Container] = []
        container = datum.container
        while container is not None and container not in entries:
            new.append(container)
            container = container.parent
        entries.update((outer, (outer.parent, outer.keys)) for outer in reversed(new))
        entries[index] = (datum.container, datum.keys)
    return entries


def _lists_round(data: list[Datum]) -> set[Container]:
    """The nearest list round each value, and the lists of lists that hold it."""
    lists: set[Container] = set()
    visited: set[Container] = set()
    for datum in data:
        container, has_found = datum.container, False
        while container and container not in visited and (container.is_list or not has_found):
            visited.add(container)
            if container.is_list:
                lists.add(container)
                has_found = True
            container = container.parent
    return lists


def _contents(
    entries: dict[Entry, tuple[Container | None, Keys]], labels: Mapping[int, str]
) -> Counter[Entry | None]:
    """A checksum of all the labels in each entry, whatever their order."""
    sums: Counter[Entry | None] = Counter()
    for entry, (parent, _) in reversed(entries.items()):
        if isinstance(entry, int):
            sums[entry] = int(short_digest(labels[entry]), 16)
        sums[parent] += sums[entry]
    return sums
