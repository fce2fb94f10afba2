"""Where a value stands among records and lists, and whether it is a string, is content."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import Tie
from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.changes import changes_between
from tests.core.scripts import WRITERS, with_json
from tests.pages import ORIGIN, contrast


def reply(data, ignored=()):
    return BlockList.of_json(f"{ORIGIN}/api", json.dumps(data), ignored)


REARRANGED = [
    ([{"size": "S", "gone": True}, {"size": "M"}], [{"size": "S"}, {"size": "M", "gone": True}]),
    ([["Ann", "Bo"], ["Cy"]], [["Ann"], ["Bo", "Cy"]]),
    ([{"tags": ["x"]}, {"tags": ["y", "z"]}], [{"tags": ["x", "y"]}, {"tags": ["z"]}]),
    ([{"buy": 5}, {"rent": 6}], [{"rent": 6}, {"buy": 5}]),
    ([4], 4),
    ("4", 4),
    ("true", True),
]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(("a", "b"), REARRANGED)
def test_rearranged_values_differ_in_every_syntax(write, a, b):
    pages = [write({"first": "one", "stock": value}) for value in (a, b)]
    assert not contrast(*pages, tie=Tie.DECLARES).same


@pytest.mark.parametrize(("a", "b"), [*REARRANGED, ("null", None), ("[]", [])])
def test_rearranged_replies_differ_in_their_evidence(a, b):
    this, other = reply({"stock": a}), reply({"stock": b})
    differences = PageDiff(this, other).evidence("url").differences
    assert differences
    assert all(difference.this != difference.other for difference in differences)


small_trees = st.recursive(
    st.sampled_from([1, "1", None]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@settings(max_examples=150)
@given(small_trees, small_trees)
def test_replies_match_only_if_they_are_equal(a, b):
    assert PageDiff(reply({"data": a}), reply({"data": b})).same == (a == b)


def test_the_order_below_a_generated_key_counts():
    a = with_json('{"$f9kQ2mXv7LpRa4Tz": {"seats": [5, 6]}}')
    b = with_json('{"$fB3nW8cYh1sKd6Ju": {"seats": [6, 5]}}')
    assert not contrast(a, b, tie=Tie.DECLARES).same


def test_a_value_may_not_move_to_another_json_script():
    def scripts(*records):
        return with_json('</script><script type="application/json">'.join(map(json.dumps, records)))

    a = scripts({"lamp": 1, "gone": True}, {"desk": 1})
    assert contrast(a, scripts({"desk": 1}, {"lamp": 1, "gone": True})).same
    assert not contrast(a, scripts({"lamp": 1}, {"desk": 1, "gone": True}), tie=Tie.DECLARES).same


def test_an_excused_entry_does_not_shift_the_others():
    a = with_json('{"parts": ["/js/a81.js", null, {"stock": 4}, null]}')
    b = with_json('{"parts": [{"stock": 4}, null]}')
    assert contrast(a, b, tie=Tie.DECLARES).same


def test_a_shuffled_list_is_compared_by_its_whole_records():
    oak, elm, ash = {"name": "oak", "left": 1}, {"name": "elm", "left": 2}, {"name": "ash"}
    first, shuffled = reply([oak | {"new": True}, elm, ash]), reply([ash, elm, oak | {"new": True}])
    noise = [change.rule for change in changes_between(first, shuffled, [])]
    assert PageDiff(first, shuffled, noise).same
    assert not PageDiff(first, reply([ash, elm | {"new": True}, oak]), noise).same


def test_breadcrumbs_are_boilerplate_in_a_page_and_content_in_a_reply():
    a, b = ({"@type": "BreadcrumbList", "items": [{"name": name}]} for name in ("Tea", "Pots"))
    assert contrast(with_json(json.dumps(a)), with_json(json.dumps(b))).same
    assert not PageDiff(reply(a), reply(b)).same


def test_a_flattened_array_says_which_shared_record_it_points_at():
    def table(chosen):
        return [{"chosen": 1, "sizes": 2}, {"size": chosen}, [3, 4], {"id": 5}, {"id": 6}, "S", "M"]

    assert not PageDiff(reply(table(3)), reply(table(4))).same
