"""Which repeats of the address are echoes, and which choose the content."""

from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote

import pytest

from canonbot.core.compare.ties import Tie
from tests.pages import ORIGIN, contrast
from testsite.sites.template import article, page

IDS = ("4f1c9a7be2d84c0b", "90ab37e1c5f2d6a8")


def links(query, count):
    return "".join(f'<a href="/tool/{n}{query}">Tool {n}</a>' for n in range(count))


def match(name, content, head="", menu="", ids=IDS):
    """Whether two undeclared pages match, each of which repeats its own value of a parameter."""
    queries = [f"?{name}={value}" for value in ids]
    markup = page(article("Story", content), head=head).replace("<nav>", f"<nav>{menu}")
    pages = [markup.replace("?Q", query) for query in queries]
    return contrast(*pages, [f"/story{query}" for query in queries]).same


@pytest.mark.parametrize("name", ["sid", "session_id", "doc"])
@pytest.mark.parametrize("ids", [IDS, ("1", "2")])
@pytest.mark.parametrize("content", ['<img src="/scan?Q">', '<a href="/scan?Q">Scan</a>'])
def test_a_parameter_is_no_session_id_by_its_name_alone(name, ids, content):
    assert not match(name, content, ids=ids)
    assert not match(name, content, menu='<a href="/fr/story?Q">French</a>', ids=ids)


@pytest.mark.parametrize("name", ["sid", "shopId"])
def test_a_session_id_is_known_by_what_carries_it(name):
    image = '<img src="/logo.png?Q">'
    assert not match(name, image + links("?Q", 5))
    assert match(name, image + links("?Q", 3), head='<script src="/app.js?Q"></script>')
    assert match(name, image, menu=links("?Q", 3) + '<a href="/?Q">Home</a>')
    assert not match(name, image + links("?Q", 3))


@pytest.mark.parametrize("content", ['<img src="/scan?Q">', '<a href="/scan.pdf?Q">Scan</a>'])
def test_an_id_that_the_tabs_of_a_record_carry_is_no_session_id(content):
    assert not match("doc", content, menu=links("?Q", 4))


@pytest.mark.parametrize(
    "link", ['<a href="/setup.zip?Q">Get</a>', '<a download href="/latest?Q">Get</a>']
)
def test_a_parameter_that_only_downloads_carry_chooses_the_file(link):
    def is_same(query, content):
        pages = [page(article("Setup", content.replace("?Q", q))) for q in (query, "")]
        return contrast(*pages, (f"/get{query}", "/get"), tie=Tie.DECLARES).same

    assert not is_same("?os=mac", link)
    assert is_same("?utm_source=mail", link)
    assert is_same("?via=mail", link + links("?Q", 3))


SPELLINGS = {
    "escaped twice": lambda url: quote(quote(url, safe=""), safe=""),
    "base64": lambda url: quote(b64encode(url.encode()).decode(), safe=""),
    "base64 before more": lambda url: (
        urlsafe_b64encode(url.encode()).decode().replace("=", "%2C") + "/item/5/"
    ),
    "base64 of the path": lambda url: b64encode(url.removeprefix(ORIGIN).encode()).decode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_address_is_an_echo_in_any_spelling(spelling):
    def returning_to(path):
        target = SPELLINGS[spelling](ORIGIN + path)
        return page(article("Tea", f'<a href="/login?to={target}">Log in</a>'))

    paths = ("/tea?via=a%20b~~&from=z", "/tea")
    assert contrast(*map(returning_to, paths), paths).same
    assert not contrast(returning_to("/tea/1"), returning_to("/tea/2"), paths).same
