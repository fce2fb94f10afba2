"""Comparing two items without a crawl."""

import time
import uuid
from copy import deepcopy
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from canonbot.core.items import differences
from canonbot.core.items.fields import FieldChoice
from canonbot.core.items.origin import Origin
from canonbot.core.items.reading import IdFields, read_item
from tests.core.fields import NAMES, NOW, PRINTED
from tests.pages import ORIGIN
from testsite.sites.template import article, page

scalars = (
    st.none()
    | st.booleans()
    | st.integers(-5, 5)
    | st.floats(-5, 5)
    | st.text("ab1 .\n茶\ud800", max_size=5)
    | st.binary(max_size=3)
    | st.datetimes(max_value=datetime(2020, 1, 1))
    | st.decimals(0, 9, places=2)
)
keys = st.sampled_from(["a", "b", "a.b", "", "1", 1, "depth_cm"])
nested = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


def differing(first, second, printed=("", ""), requests=({}, {})):
    """Each is a function from a URL to the item of the page at it. The two pages are one."""
    urls, items = (f"{ORIGIN}/a", f"{ORIGIN}/b?ref=mail"), []
    for url, make, extra, request in zip(urls, (first, second), printed, requests, strict=True):
        text = page(article("Tea", str(extra)))
        now = time.time()
        known = {"encoding": "utf-8", "facts": {"depth": ["9"]}, "started_at": now, **request}
        origin = Origin([url], text.encode(), received_at=now, **known)
        items.append(read_item(make(url), FieldChoice(), origin, IdFields(), time.time()))
    pages = differences.PageFacts(*urls[::-1], same_content=True)
    return differences.differing(items[1], items[0].digests, pages, FieldChoice())


def with_excused_fields(data):
    return lambda url: {"url": url, "at": datetime.now(), "id": uuid.uuid4(), "data": data}


@given(nested, nested)
def test_items_that_differ_in_an_unexcused_field_never_agree(a, b):
    assume(a != b)
    assert differing(with_excused_fields(a), with_excused_fields(b))


@given(st.lists(scalars, min_size=1, max_size=6), st.data())
def test_one_changed_value_among_equal_ones_is_found(values, data):
    changed, index = list(values), data.draw(st.integers(0, len(values) - 1))
    changed[index] = data.draw(scalars.filter(lambda value: value != values[index]))
    a, b = (
        with_excused_fields({"rows": [{"cell": v} for v in side]}) for side in (values, changed)
    )
    assert differing(a, b) == ["data.rows.cell"]


@given(nested)
def test_equal_items_agree_whatever_their_address_clock_and_id(data):
    assert differing(with_excused_fields(data), with_excused_fields(deepcopy(data))) == []


def test_a_value_that_holds_itself_equals_nothing():
    endless = []
    endless += (endless, endless)
    assert differing(lambda url: {"a": endless}, lambda url: {"a": endless}) == ["a"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (None, datetime.now()),
        (datetime.now() - timedelta(hours=3, minutes=7), datetime.now()),
        (f"{ORIGIN}/a/1", f"{ORIGIN}/b/1"),
        (f"7 at {ORIGIN}/a", f"8 at {ORIGIN}/b?ref=mail"),
        (uuid.uuid5(uuid.NAMESPACE_OID, "a"), uuid.uuid5(uuid.NAMESPACE_OID, "b")),
    ],
)
def test_what_only_resembles_an_excuse(first, second):
    assert differing(lambda url: {"a": first}, lambda url: {"a": second}) == ["a"]


@pytest.mark.parametrize(
    "spell",
    [
        lambda moment: moment.astimezone(timezone(timedelta(hours=9))),
        lambda moment: moment.ctime(),
        lambda moment: int(moment.timestamp()),
        *(
            lambda moment, form=form: moment.strftime(form)
            for form in ("%Y%m%d_%H%M%S", "%d/%m/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT")
        ),
    ],
)
def test_the_time_now_in_each_spelling(spell):
    earlier, now = datetime.now() - timedelta(seconds=5), datetime.now()
    assert differing(lambda url: {"a": spell(earlier)}, lambda url: {"a": spell(now)}) == []


@settings(max_examples=1000)
@given(NAMES, PRINTED, PRINTED)
def test_a_change_in_a_value_that_the_page_prints_is_found_under_any_name(name, old, new):
    assume(old != new)
    facts = {"depth": ["1"], "server": ["nginx"]}
    request = {"latency": 0.6, "facts": facts, "started_at": NOW.timestamp()}
    found = differing(lambda url: {name: old}, lambda url: {name: new}, (old, new), [request] * 2)
    assert found == [name]


@pytest.mark.parametrize(
    ("name", "values", "requests"),
    [
        ("depth", (1, 2), [{"facts": {"depth": [n]}} for n in "12"]),
        ("ref", (None, f"{ORIGIN}/"), [{}, {"facts": {"referer": [f"{ORIGIN}/"]}}]),
        ("took", (0.61, 0.25), [{"latency": 0.6123}, {"latency": 0.2512}]),
        ("x_trace", ("7", "8"), [{"facts": {"x-trace": [n]}} for n in "78"]),
    ],
)
def test_a_fact_of_the_request_must_hold_for_both_values(name, values, requests):
    first, second = (lambda url, value=value: {name: value} for value in values)
    assert differing(first, second, requests=requests) == []
    assert differing(first, second, requests=requests[::-1]) == [name]
    assert differing(lambda url: {name: 12}, second, requests=requests) == [name]


@pytest.mark.parametrize("source", [{"encoding": ""}, {"carried": None}, {"carried": "ID"}])
@pytest.mark.parametrize("side", [0, 1])
def test_an_id_is_generated_only_if_it_is_known_not_to_have_come_with_either_reply(source, side):
    ids, requests = [uuid.uuid4(), uuid.uuid4()], [{}, {}]
    requests[side] = {name: value and repr(ids[side]) for name, value in source.items()}
    first, second = (lambda url, value=value: {"id": value} for value in ids)
    assert differing(first, second, requests=requests) == ["id"]
