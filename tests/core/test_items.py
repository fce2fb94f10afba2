"""Comparing two items without a crawl."""

import time
import uuid
from copy import deepcopy
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from canonbot.core.items.differences import ItemDiff
from canonbot.core.items.fields import FieldReader
from canonbot.core.items.generated import Generated
from canonbot.core.items.origin import Origin
from tests.pages import ORIGIN, read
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


def differing(first, second):
    """Each is a function from a URL to the item of the page at it. The two pages are one."""
    reader, now, body = FieldReader((), Generated(time.time())), time.time(), page(article("Tea"))
    other, this = read(body, "/a"), read(body + " ", "/b?ref=mail")
    delivered = reader.read(first(other.url), now).digests
    origin = Origin(this, f"{body} ".encode(), f"{body} ", now, [this.url], {"depth": ["9"]})
    return ItemDiff(origin, other, True, reader).differing(
        reader.read(second(this.url), now), delivered
    )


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
