import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canonbot.core.declarations import parse_links
from canonbot.core.reader import Reader
from tests.pages import ORIGIN, read

LINK = '<link rel="canonical" href="/tea">'


def declared(page):
    return [(d.source, d.url.removeprefix(ORIGIN)) for d in page.declarations]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (['</i.png>; rel="image_src",</team>; rel="canonical"'], ["/team"]),
        (['</team>; rel="canonical"', '</i.png>; rel="image_src"'], ["/team"]),
        (['</w_9,h_9.png>; rel=preload; title="a, b", </map/1,2>; rel=canonical'], ["/map/1,2"]),
        (['</doc>; title="k=v"; crossorigin; rel="Canonical alternate"'], ["/doc"]),
        (['</doc>; rel=canonical; anchor="/other"'], []),
        (['</doc>; rel=canonical; anchor="#part"'], []),
        (['</doc>; rel=canonical; anchor="/page"'], ["/doc"]),
        (["</doc>; rel=next; rel=canonical"], []),
        (['</a>; title="\\", </b>; rel=canonical"'], []),
        (["rubbish, <unclosed, </doc> ; REL = canonical"], ["/doc"]),
    ],
)
def test_link_headers(headers, expected):
    assert declared(read("<p>x", links=headers)) == [("header", path) for path in expected]


@given(st.text(alphabet='<>;,="\\ \tarel/') | st.text())
def test_any_header_can_be_parsed(header):
    assert all(link.target in header for link in parse_links(header))


@given(st.lists(st.tuples(st.text('/ab,;="'), st.text(max_size=12)), max_size=5))
def test_links_survive_being_written_and_parsed(links):
    def quoted(text):
        return text.replace("\\", "\\\\").replace('"', '\\"')

    header = ", ".join(f'<{target}>; title="{quoted(title)}"' for target, title in links)
    assert [(link.target, link.params["title"]) for link in parse_links(header)] == links


def test_html_resolves_against_the_base_and_a_header_does_not():
    page = read('<base href="/v2/"><link rel=canonical href="a">', "/v1/x", ["<a>; rel=canonical"])
    assert declared(page) == [("html", "/v2/a"), ("header", "/v1/a")]


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("<LINK REL=Canonical HREF=/茶?a=1&b=2>", {}),
        ("<link rel='canonical' href=' \n/茶?a=1&amp;b=2\r\n '>", {}),
        ('<link rel="canonical" href="/茶?a=1&b=2#comments">', {}),
        (codecs.BOM_UTF8 + '<link rel="canonical" href="/茶?a=1&b=2">'.encode(), {}),
        ('<link rel="canonical" href="/茶?a=1&b=2">', {"encoding": "gb18030"}),
        ('\ufeff<link rel="canonical" href="/茶?a=1&b=2">', {"encoding": "utf-16-le"}),
        ('<noscript><img src="p"></noscript><link rel="canonical" href="/茶?a=1&b=2">', {}),
        (
            '<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head>'
            '<script src="a.js"/><link rel="canonical" href="/茶?a=1&amp;b=2"/></head></html>',
            {"xhtml": True},
        ),
    ],
)
def test_every_spelling_reads_as_the_clean_form(body, options):
    page = read(body, **options)
    assert declared(page) == [("html", "/%E8%8C%B6?a=1&b=2")]
    assert not page.declaration.hint


@pytest.mark.parametrize(
    "wrapper", ["<!-- %s -->", "<template>%s</template>", "<script>write('%s')</script>"]
)
def test_inert_markup_declares_nothing(wrapper):
    assert declared(read(f"<head>{wrapper % LINK}</head>")) == []


@pytest.mark.parametrize("body", [f"<body><p>x</p>{LINK}", f"<head><div></div>{LINK}</head>"])
def test_outside_the_head_it_is_a_hint_and_yields_to_any_other(body):
    assert read(body).declaration.hint
    assert read(body, links=["</other>; rel=canonical"]).target == f"{ORIGIN}/other"


@pytest.mark.parametrize(
    ("sources", "target"),
    [(("html", "header", "og"), "/tea"), (("header", "html"), "/h"), (("og",), "/o"), ((), "")],
)
def test_the_order_of_sources_settles_a_conflict_and_all_are_recorded(sources, target):
    body = f'{LINK}<link rel=canonical href=/second><meta property="og:url" content="/o">'
    page = read(body, links=["</h>; rel=canonical"], reader=Reader(sources=sources))
    assert page.target.removeprefix(ORIGIN) == target
    assert declared(page) == [("html", "/tea"), ("html", "/second"), ("og", "/o"), ("header", "/h")]
