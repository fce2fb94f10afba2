import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canonbot.core.compare.ties import Tie
from canonbot.core.data.reading import values_in_json, values_in_scripts
from tests.core.scripts import WRITERS, as_code, flattened, streamed, with_scripts
from tests.pages import contrast, read
from testsite.sites.template import article, page

keys = st.text("mnopqr", min_size=3, max_size=5)
scalars = (
    st.integers(-99, 999)
    | st.booleans()
    | st.text("mno '\"\\/茶é,:;(){}", max_size=8).map(lambda text: f"v{text}")
)
trees = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3)
        | st.dictionaries(keys, inner, min_size=1, max_size=3)
    ),
    max_leaves=12,
)
records = st.dictionaries(keys, trees, min_size=1, max_size=3)


def leaves(tree, path=()):
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield from leaves(value, path if path[-1:] == (key,) else (*path, key))
    elif isinstance(tree, list):
        for value in tree:
            yield from leaves(value, path)
    else:
        yield path, tree if isinstance(tree, str) else json.dumps(tree)


def found(data, skipped=0):
    return sorted((datum.keys[skipped:], datum.text) for datum in data if datum.keys[skipped:])


@given(records, st.integers(8, 40))
def test_one_record_reads_alike_in_every_syntax(record, size):
    record = {"first": "one", **record}
    expected, text = sorted(leaves(record)), json.dumps(record)
    assert found(values_in_json(text)) == expected
    assert found(values_in_json(flattened(record))) == expected
    for scripts in (
        [f"state = {text}"],
        [f"start({as_code(record)});"],
        [f"JSON.parse({json.dumps(text)})"],
        streamed([(26, record)], size),
    ):
        assert found(values_in_scripts(scripts), 1) == expected


@given(records, records, st.sampled_from(WRITERS), st.sampled_from(list(Tie)))
def test_records_match_only_if_they_have_the_same_values(a, b, write, tie):
    a, b = ({"first": "one", **record} for record in (a, b))
    assert contrast(write(a), write(dict(reversed(a.items()))), tie=tie).same
    if sorted(leaves(a)) != sorted(leaves(b)):
        assert not contrast(write(a), write(b), tie=tie).same


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"buy": {"price": 5}}, {"rent": {"price": 5}}),
        ({"seats": ["free", "free"]}, {"seats": ["free"]}),
        ({"rows": [{"cost": 5}, {"cost": 6}]}, {"rows": [{"cost": 6}, {"cost": 5}]}),
        ({"lamp": {"name": "Lamp"}}, {"lamp": {"name": "Lamp", "soldOut": True}}),
        ({"priceWithTaxes": 5, "tax": 1}, {"priceWithoutTaxes": 5, "tax": 1}),
        ({"bucket": "1 litre", "stars": 1}, {"bucket": "2 litres", "stars": 1}),
        ({"ship": {"manifest": {"crates": 4}}}, {"ship": {"manifest": {"crates": 9}}}),
        ({"model": {"params": "7B"}}, {"model": {"params": "70B"}}),
        ({"pullRequestSha": "9f8a7b6c5d"}, {"pullRequestSha": "1f2a3b4c5d"}),
        ({"method": "__init__"}, {"method": "__call__"}),
        ({"track": {"node": "Side A"}}, {"track": {"node": "Side B"}}),
        ({"responseTime": "1 day", "stars": 1}, {"responseTime": "2 days", "stars": 1}),
        ({"src/a.js": {"lines": 5}}, {"src/b.js": {"lines": 5}}),
        ({"tool": "Node.js", "stars": 1}, {"tool": "Vue.js", "stars": 1}),
        ({"video": "dQw4w9WgXcQ7abcd1", "at": 1}, {"video": "x7Gh2LkP0aZ9efgh2", "at": 1}),
    ],
)
def test_data_that_a_false_declaration_does_not_excuse(write, a, b):
    assert not contrast(write(a), write(b), ("/map?x=7", "/map"), tie=Tie.DECLARES).same


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("showSoldOut()", "showInStock()"),
        ("start(); showSoldOut()", "start()"),
        ("on(() => { level(5) })", "on(() => { level(6) })"),
        ('s.replace(/"/g, ""); call("Bath")', 's.replace(/"/g, ""); call("York")'),
        ("var stock = NONE", "var stock = SOME"),
    ],
)
def test_code_that_a_false_declaration_does_not_excuse(a, b):
    assert not contrast(with_scripts(a), with_scripts(b), tie=Tie.DECLARES).same


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"page": "/[shelf]/item/[name]"}, {"page": "/item/[name]"}),
        ({"query": {"shelf": "garden", "name": "rake"}}, {"query": {"name": "rake"}}),
        ({"shelf": "garden"}, {"shelf": None}),
        ({"$f9kQ2mXv7LpRa4Tz": {"stock": 4}}, {"$fB3nW8cYh1sKd6Ju": {"stock": 4}}),
        ({"load": ["/js/a81.js", "/js/b2.js"]}, {"load": ["/js/c77.js"]}),
        ({"bucket": "b", "renderTime": 15}, {"bucket": "a", "renderTime": 12}),
        ({"analytics": {"bucket": "New menu"}}, {"analytics": {"bucket": "Old menu"}}),
        ({"nonce": "a8F3kd92LmQ0"}, {"nonce": "Zp01xxT7aa9B"}),
    ],
)
def test_bookkeeping_is_excused_only_under_a_tie(write, a, b):
    pages = [write({"title": "Rake", **record}) for record in (a, b)]
    paths = ("/garden/item/rake", "/item/rake")
    assert contrast(*pages, paths, tie=Tie.DECLARES).same
    assert not contrast(*pages, paths).same


def test_the_id_of_a_json_script_counts_unless_it_was_generated():
    def priced(*ids):
        tag = '<script type="application/json" id="{1}">{{"price": {0}}}</script>'
        return page(article("Tea"), head="".join(tag.format(*one) for one in enumerate(ids)))

    for a, b, same in (
        (priced("buy"), priced("rent"), False),
        (priced("buy", "rent"), priced("rent", "buy"), False),
        (priced("state-4f1c"), priced("state-90ab"), True),
        (priced("xKqPzRwa"), priced(":r:"), True),
    ):
        assert contrast(a, b, tie=Tie.DECLARES).same is same
        assert (read(a).content.digest == read(b).content.digest) is same


def test_an_id_from_the_address_is_data_when_it_is_all_that_chooses_the_page():
    a, b = (with_scripts(f"play({{film: {number}}})") for number in (11, 12))
    assert not contrast(a, b, ("/watch/11", "/watch/12"), tie=Tie.DECLARES).same
    assert not contrast(a, b, ("/watch?id=11", "/watch?id=12"), tie=Tie.SIBLINGS).same


def test_a_page_may_say_in_its_data_where_it_was_redirected_from_and_to():
    a, b = (
        with_scripts(f"info = {{id: 4{more}}}") for more in (', from: "Old_name", to: "/w/Tea"', "")
    )
    assert contrast(a, b, ("/w/Old_name", "/w/Tea"), tie=Tie.DECLARES).same


def test_the_rows_of_a_payload_may_be_numbered_cut_and_ordered_in_any_way():
    store, map_ = {"town": "Bath", "next": "$L7"}, {"zoom": 3}
    mover = 'move=function(a,b){if(8===a.type)b.data="$";a.length=0};move("B:0","S:0")'
    a = with_scripts(*streamed([(4, store), (7, map_)], 9), mover)
    b = with_scripts(*streamed([(2, map_), (31, store | {"next": "$L2"})]))
    assert contrast(a, b, tie=Tie.DECLARES).same


def test_every_differing_value_of_a_script_is_in_the_evidence():
    a, b = (with_scripts(f"show({as_code({f'key{k}': n for k in range(20)})})") for n in (1, 2))
    evidence = contrast(a, b, tie=Tie.DECLARES).evidence("url")
    assert {d.this for d in evidence.differences} == {f"key{k}: 1" for k in range(20)}


def steps_to_read(text):
    steps = 0

    def count(frame, event, argument):
        nonlocal steps
        steps += 1

    sys.setprofile(count)
    try:
        values_in_scripts([text])
        values_in_json(text)
    finally:
        sys.setprofile(None)
    return steps


@pytest.mark.parametrize(
    "piece", ["{a:", "[", '"\\', "a.b=", "(/", 'f("1:[\\"a\\"]\\n");', "`", "1,"]
)
def test_the_steps_grow_in_line_with_the_text(piece):
    assert steps_to_read(piece * 8_000) < 4.5 * steps_to_read(piece * 2_000)


def test_shared_entries_of_a_flattened_array_are_not_multiplied():
    table = [{"left": n + 1, "right": n + 1} for n in range(200)] + ["end"]
    assert len(values_in_json(json.dumps(table))) == 201
