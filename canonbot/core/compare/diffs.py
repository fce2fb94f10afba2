"""Where two lists differ, in O(n log n) whatever they hold (difflib's worst case is cubic)."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

Hunk = tuple[range, range]

_Run = tuple[int, int, "_Run"] | None
_MAX_PASSES = 3
_MAX_VALUE = 160


def hunks(left: Sequence[Hashable], right: Sequence[Hashable]) -> list[Hunk]:
    """The ranges of ``left`` and ``right`` that remain when their common values are paired off.

    >>> hunks("abcd", "aXcde")
    [(range(1, 2), range(1, 2)), (range(4, 4), range(4, 5))]
    """
    return list(_hunks(left, right, range(len(left)), range(len(right)), _MAX_PASSES))


def _hunks(
    left: Sequence[Hashable], right: Sequence[Hashable], a: range, b: range, passes: int
) -> Iterator[Hunk]:
    start, end = common_ends(left[a.start : a.stop], right[b.start : b.stop])
    a, b = a[start : len(a) - end], b[start : len(b) - end]
    anchors = _anchors(left, right, a, b) if passes else []
    if anchors:
        i, j = a.start, b.start
        for next_i, next_j in (*anchors, (a.stop, b.stop)):
            if (i, j) != (next_i, next_j):
                yield from _hunks(left, right, range(i, next_i), range(j, next_j), passes - 1)
            i, j = next_i + 1, next_j + 1
    elif len(a) == len(b):
        pairs = zip(a, b, strict=True)
        yield from ((range(i, i + 1), range(j, j + 1)) for i, j in pairs if left[i] != right[j])
    else:
        yield a, b


def _anchors(
    left: Sequence[Hashable], right: Sequence[Hashable], a: range, b: range
) -> list[tuple[int, int]]:
    """The longest ordered run of values that stand once on each side, as in patience diff."""
    in_left, in_right = Counter(left[a.start : a.stop]), Counter(right[b.start : b.stop])
    position = dict(zip(right[b.start : b.stop], b, strict=True))
    # For each length, the run that ends earliest in ``right``: its end, and its pairs as a chain.
    ends: list[int] = [-1]
    runs: list[_Run] = [None]
    for i in a:
        if in_left[left[i]] == in_right[left[i]] == 1:
            j = position[left[i]]
            length = bisect_left(ends, j)
            ends[length : length + 1] = [j]
            runs[length : length + 1] = [(i, j, runs[length - 1])]
    pairs, run = [], runs[-1]
    while run is not None:
        i, j, run = run
        pairs.append((i, j))
    return pairs[::-1]


def common_start(a: Sequence[Hashable], b: Sequence[Hashable]) -> int:
    """How many characters or words two sequences begin with alike."""
    return next(
        (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )


def common_ends(a: Sequence[Hashable], b: Sequence[Hashable]) -> tuple[int, int]:
    """How many they begin with alike, and how many of the rest they end with alike."""
    start = common_start(a, b)
    return start, common_start(a[start:][::-1], b[start:][::-1])


def focus(a: str, b: str) -> tuple[str, str]:
    """Cut two long values down to the text around their first difference."""
    if max(len(a), len(b)) <= _MAX_VALUE:
        return a, b
    start = max(0, common_start(a, b) - _MAX_VALUE // 3)

    def cut(value: str) -> str:
        end = start + _MAX_VALUE
        return ("…" if start else "") + value[start:end] + ("…" if len(value) > end else "")

    return cut(a), cut(b)
