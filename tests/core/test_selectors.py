"""Selectors pasted from a spider select what they do in parsel."""

import pytest
from parsel import Selector
from selectolax.lexbor import LexborHTMLParser

from canonbot.core.content.document import Selectors
from canonbot.core.reader import Reader
from canonbot.core.selectors import find_elements, find_nodes
from tests.pages import read

PAGE = """<title>T</title><table id=t><tr id=r1><td id=d1><table id=u><tr id=r2><td id=d2>In
</td></tr></table></td></tr><tr id=r3 class=x><td id=d3>a, b > tr</td></tr></table>
<p id=p1 class=x>Up<i id=i>dated</i> "now"</p><p id=p2 title="::text, :contains(x)">updated</p>"""


def ids(css):
    return [node.id for node in find_elements(LexborHTMLParser(PAGE), css)]


@pytest.mark.parametrize(
    "css",
    [
        "#t > tr",
        "#t>TR.x>td, p",
        "#t > tr > td > table > tr:first-child",
        'p:contains("Updated")',
        "p:contains(dated)",
        r'p:contains("\"now\"") > i',
        "p:not(:contains('Up'))",
        "#t > tr:contains('a, b > tr')",
        "p:contains('Up'):contains('now'), td:contains('In')",
        "p[title='::text, :contains(x)']:contains(up)",
        "p[class!=x]",
        "p:matches(.x)",
    ],
)
def test_the_elements_are_those_of_parsel(css):
    assert ids(css) == Selector(PAGE).css(css).xpath("@id").getall() != []


@pytest.mark.parametrize(
    "css",
    [
        "#t > tbody > tr",
        "tbody > tr",
        "#t > *",
        "p:is(:contains(up), .x)",
        "tr:not(#t > tr)",
        "p:not(.x, i",
    ],
)
def test_a_released_selector_matches_what_it_did(css):
    tree = LexborHTMLParser(PAGE)
    assert set(find_elements(tree, css)) == set(find_nodes(tree, css)) == set(tree.css(css))


@pytest.mark.parametrize(
    ("setting", "css", "counts"),
    [
        ("content", "p::text", {"own", "inner", "link"}),
        ("content", "h1::text, a ::text", {"inner", "link"}),
        ("content", "h1::attr(data-sku)", {"sku"}),
        ("ignore", "p::text", {"inner", "link", "other"}),
        ("ignore", "p ::text", {"link", "other"}),
        ("ignore", "a::attr(href)", {"own", "inner", "other"}),
        ("ignore", "p:contains('Seen')", {"other"}),
    ],
)
def test_which_changes_count(setting, css, counts):
    def content(changed=""):
        v = {name: name + "x" * (name == changed) for name in ("own", "inner", "link", "other")}
        sku = 2 if changed == "sku" and setting == "content" else 1
        page = (
            "<h1 data-sku={sku}>A</h1><p>Seen {own} <a href=/{link}>{inner}</a></p><b>{other}</b>"
        )
        return read(page.format(**v, sku=sku), reader=Reader(Selectors(**{setting: css}))).content

    names = ("own", "inner", "link", "other", "sku")
    assert not content().empty
    assert {name for name in names if content(name).digest != content().digest} == counts


def test_an_item_is_excused_only_the_ignored_text_or_attribute():
    page = b"<p>Seen <a href=/x>here</a></p>"
    reader = Reader(Selectors(ignore="p::text, a::attr(href)"))
    texts = reader.selected_texts(read(page, reader=reader), page)
    assert sorted(texts) == [("/x", True), ("Seen", True), ("here", False)]
