"""Scoring groups against a site's true contents."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from canonbot.reports.text import table


class Score(NamedTuple):
    groups: int
    wrong_merges: int
    """Groups with several true contents."""
    split: int
    """Contents spread over several groups."""
    lost: int
    """Contents that keeping one page of each group, the first by URL, would discard."""


def score(groups: Mapping[str, str], truth: Mapping[str, str]) -> Score:
    """Both map an address to a name: of its group, and of its true content."""
    contents_of: dict[str, list[str]] = defaultdict(list)
    groups_of: dict[str, set[str]] = defaultdict(set)
    for path in sorted(groups.keys() & truth.keys()):
        contents_of[groups[path]].append(truth[path])
        groups_of[truth[path]].add(groups[path])
    return Score(
        len(contents_of),
        sum(len(set(contents)) > 1 for contents in contents_of.values()),
        sum(len(found) > 1 for found in groups_of.values()),
        len(groups_of.keys() - {contents[0] for contents in contents_of.values()}),
    )


def score_table(scores: Mapping[str, Score]) -> str:
    heading = ["strategy", "groups", "wrong merges", "split", "lost"]
    return "\n".join(table([heading, *([name, *map(str, s)] for name, s in scores.items())]))
