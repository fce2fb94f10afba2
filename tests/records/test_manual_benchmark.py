"""The search guide's two recipes keep the index of a small manual in step."""

from functools import cache

import pytest

from benchmarks.manual import WAYS, measure
from benchmarks.processes import in_new_process

# Enough records for the brake, which holds no fewer than ten.
PAGES = 12
BAD_NIGHTS = ("all 404", "cut-off list", "challenge", "login")
RECIPES = ("by page, canonbot", "by section, canonbot")


@cache
def nights_of(way):
    return in_new_process(measure, WAYS[way], PAGES)


def nonzero(way, count):
    counts = {name: getattr(night, count) for name, night in nights_of(way).items()}
    return {name: number for name, number in counts.items() if number}


@pytest.mark.parametrize("way", RECIPES)
def test_a_text_that_the_index_has_bears_was_at_and_no_row_is_stale_or_lost(way):
    assert nonzero(way, "held") == nonzero(way, "stale") == nonzero(way, "lost") == {}
    assert nonzero(way, "sent")["move"] == nonzero(way, "was_at")["move"]
    assert nonzero(way, "sent").keys().isdisjoint({"quiet", "new menu", "deletion", *BAD_NIGHTS})


def test_by_section_no_text_is_missing_and_only_new_texts_or_addresses_cost_anything():
    assert nonzero("by section, canonbot", "missing") == {}
    assert nonzero("by section, canonbot", "sent").keys().isdisjoint({"theme upgrade"})


def test_by_page_no_text_is_missing():
    assert nonzero("by page, canonbot", "missing") == {}


def test_each_bad_night_costs_the_hashing_pipeline_most_of_its_rows():
    assert nonzero("by page, hashing", "held") == nonzero("by page, hashing", "missing") == {}
    lost = nonzero("by page, hashing", "lost")
    assert all(lost[name] > PAGES / 2 for name in BAD_NIGHTS)
