"""Markup that would be dear to read is refused by name, and large ordinary pages are read."""

import random

import pytest

from canonbot.core import limits
from canonbot.core.content.parse_guard import check_markup
from canonbot.core.limits import PastLimit
from tests.pages import read

MANY = 40_000
BOLD = "".join(f"<b id={number}>" for number in range(900))

UNSAFE_TO_PARSE = {
    "blocks": ("<div>" * MANY, limits.TOO_DEEP),
    "shapes in SVG": ("<svg>" + "<path>" * MANY, limits.TOO_DEEP),
    "links in SVG": ("<svg>" + "<a>" * MANY, limits.TOO_DEEP),
    "shapes outside SVG": ("<path/>" * MANY, limits.TOO_DEEP),
    "stray end tags": ("<span>" * 9_000 + "</x>" * 100_000, limits.TOO_DEEP),
    "end tags alone": ("</br>" * 200_000, limits.TOO_MANY),
    "open formatting": (f"<p>{BOLD}" + "<p>x" * 9_000, limits.TOO_OPEN),
    "formatting closed late": (f"<p>{BOLD}" + "<P>x" * 9_000 + "</b>" * 900, limits.TOO_OPEN),
    "names": ("".join(f"<p a{n}>" for n in range(100_000)), limits.TOO_VARIED),
    "names in long tags": (
        "".join(f"<p {' '.join(f'a{n}-{m}' for m in range(1000))}>" for n in range(100)),
        limits.TOO_VARIED,
    ),
    "bodies": ("".join(f"<body a{n}>" for n in range(20_000)), limits.TOO_WIDE),
    "text between rows": ("<table>" + "<tr><td>a</td>some text</tr>" * 20_000, limits.TOO_STRAY),
    "text between comments": ("<TABLE>" + f"{'text ' * 40}<!---->" * 3_000, limits.TOO_STRAY),
    "attributes": (f"<p {' '.join(f'a{n}' for n in range(MANY))}>", limits.TOO_WIDE),
}
ORDINARY = {
    "a map": "<svg>" + '<path d="M0 0"/>' * MANY + "</svg>",
    "icons": '<svg><use href="#a"/></svg><svg/>' * 15_000,
    "rows without end tags": "<table>" + "<tr><td>a<td><input>" * 10_000,
    "items without end tags": "<ul>" + '<li><a href="/a">a<br>' * 12_000,
    "closed formatting": "".join(f"<p><i id={n}>x</I>" for n in range(9_000)),
    "the same formatting left open": '<p><font color="red">x' * 9_000,
    "many code samples": "<section><pre> a</pre></section>" * 500,
    "many menus": "<nav><nav><a href='/a'>a</a></nav></nav>" * 500,
    "comments in cells": "<table>" + "<tr><td>Price: <!-- -->5<!-- --> each</td></tr>" * 9_000,
    "a long script": f"<script>if (a<b {'&& c ' * MANY}) go()</script>",
}


def test_the_guard_leaves_the_global_random_alone():
    before = random.getstate()
    check_markup(ORDINARY["a map"].encode())
    assert random.getstate() == before


@pytest.mark.parametrize("shape", UNSAFE_TO_PARSE)
def test_it_is_refused_before_the_parser_sees_it(shape):
    markup, limit = UNSAFE_TO_PARSE[shape]
    for padding in range(5):  # which moves the sample
        with pytest.raises(PastLimit, match=limit):
            check_markup(markup.encode() + b" " * padding)


@pytest.mark.parametrize(
    "level",
    [
        "<pre>",
        "<h1><div>",
        "<nav>",
        "<aside>",
        '<div role="navigation">',
        '<div class="breadcrumb">',
        "<form><div><textarea></textarea></form>",
    ],
)
def test_elements_that_are_read_whole_may_nest_only_so_far(level):
    assert read(level * limits.MAX_STACKED + "Text").limit == ""
    page = read(level * (limits.MAX_STACKED + 1) + "Text")
    assert (page.limit, page.comparable) == (limits.TOO_STACKED, False)


@pytest.mark.parametrize("shape", ORDINARY)
def test_a_large_ordinary_page_is_read(shape):
    page = read(f"<h1>A heading that is long enough to be content</h1>{ORDINARY[shape]}")
    assert (page.limit, page.comparable) == ("", True)
