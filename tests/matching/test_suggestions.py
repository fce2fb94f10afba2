"""A suggested selector is narrow, and hides nothing but what its sample shows."""

import json

import pytest

from tests.harness import Follower
from tests.pages import contrast
from tests.records.nightly import Nightly
from testsite.site import Answer, Site, prose
from testsite.sites.template import article, page


class Listed(Follower):
    """Follows only the index."""

    allowed_domains = ["127.0.0.1"]

    def parse(self, response):
        if response.url == f"{self.origin}/":
            yield from super().parse(response)
        else:
            yield from self.items(response)


def suggested(result):
    found = result.summary["suggestions"] + result.summary["json_suggestions"]
    return [(suggestion["selector"], suggestion["pages"]) for suggestion in found]


@pytest.mark.parametrize(
    ("markup", "selector"),
    [
        ('<div class="node"><b>%s</b></div>', "div.node"),
        ('<div class="box"><h2>Server</h2><b>%s</b></div>', "div.box > b"),
        ('<div class="box">%s <b>Oak</b></div>', "div.box::text"),
        ('<a class="back" href="/%s">Back</a>', "a.back::attr(href)"),
        ('<i class="a">%s</i><p>Oak</p><i class="b">%s</i>', "i.a, i.b"),
        ('<table class="facts"><tr><td>%s<td>Oak</table>', ""),
        ("<p>%s</p>", ""),
        ('<b class="now">$%s</b>', ""),
        ('<b class="now">$%s</b><a class="buy" href="/%s"></a>', ""),
    ],
)
def test_the_selector_is_the_narrowest_or_there_is_none(markup, selector):
    pages = (page(article("Desk", markup.replace("%s", value))) for value in ("11", "12"))
    assert contrast(*pages).evidence("url").selector == selector


def test_there_is_none_for_links_that_hand_on_a_parameter():
    queries = ("", "?version=1.0")
    pages = (page(article("Release", f'<a class="get" href="/get{q}">Get</a>')) for q in queries)
    assert not contrast(*pages, [f"/rel{query}" for query in queries]).evidence("url").selector


@pytest.mark.parametrize(
    "markup",
    [
        '<div class="box"><h2>Server</h2><p><span><b>%s</b></span></p></div>',
        "<table><tr><th><a href='?o=%s'>Name</a></table>",
        "<script>ready(function () { load({node: %s}) })</script>",
    ],
)
def test_no_chain_of_elements_and_no_piece_of_script_is_suggested(markup):
    pages = (page(article("Desk", markup.replace("%s", value))) for value in ("11", "12"))
    evidence = contrast(*pages).evidence("url")
    assert evidence.differences and (evidence.selector, evidence.json_paths) == ("", ())


def wiki(elsewhere=""):
    site = Site()
    for number in range(4):
        site.add(f"/{number}", page(article(f"T{number}")))
        notice = f'<div class="note"><b>Revision {number}07</b></div>'
        site.add(f"/{number}?old", page(article(f"T{number}", notice), f"/{number}"))
    site.add("/other", page(article("Other", f'<div class="note">{elsewhere}</div>')))
    return site


@pytest.mark.parametrize(
    ("elsewhere", "is_suggested"),
    [
        ("<b>Revision 9</b>", True),
        ("<b>Sold out</b>", False),
        ("<b>Revision at $9.00</b>", False),
        ('<img src="/plan.png">', False),
        (f"<b>Revision {prose(0, 20)}</b>", False),
    ],
)
def test_a_selector_that_hides_another_kind_of_thing_is_withheld(web, elsewhere, is_suggested):
    expected = [("div.note", 4)] if is_suggested else []
    assert suggested(web.crawl(wiki(elsewhere), Listed)) == expected


def test_a_selector_that_cannot_be_tried_is_withheld(web):
    assert suggested(web.crawl(wiki(), Listed, CANONBOT_SPOOL_MB=0)) == []


@pytest.mark.parametrize(("css", "is_suggested"), [(".note b::text", False), ("main", True)])
def test_a_selector_for_what_the_spider_aims_at_is_withheld(web, state, css, is_suggested):
    class Reader(Listed):
        def items(self, response):
            yield {"url": response.url, "value": response.css(css).get()}

    assert bool(suggested(web.crawl(wiki(), Reader, CANONBOT_STATE=state))) is is_suggested


def cards(shelf, extra):
    prices = {f"{shelf}{n}": 10 * n + extra for n in range(1, 4)}
    card = '<li class="card"><a href="/p/{0}?v={1}">Lamp {0}</a><b>{1} coins</b></li>'
    found = "".join(card.format(*entry) for entry in prices.items())
    return page(article(f"Shelf {shelf}", f"<ul>{found}</ul>"))


def in_json(shelf, extra):
    data = {"shelf": prose(shelf), "lamps": [{"sku": f"{shelf}1", "coins": 10 + extra}]}
    return Answer(json.dumps(data), content_type="application/json")


class Pricer(Listed):
    """Its values are converted, so none of them stands on the page."""

    def items(self, response):
        if response.text.startswith("{"):
            found = [lamp["coins"] for lamp in response.json()["lamps"]]
        else:
            found = response.css(".card b::text").re(r"\d+")
        for number, coins in enumerate(found):
            yield {"sku": f"{response.url}#{number}", "cents": int(coins) * 100}


@pytest.mark.parametrize("key", ["", "sku"])
@pytest.mark.parametrize("shelf", [cards, in_json])
def test_nothing_is_suggested_for_the_runs_news(web, tmp_path, shelf, key):
    def shop(extra):
        site = Site()
        for name in "abcd":
            site.add(f"/shelf/{name}", shelf(name, extra))
        return site

    def second_night(spider, state, key):
        nightly = Nightly(web, str(tmp_path / state), spider, CANONBOT_ITEM_KEY=key)
        assert len(nightly.crawl(shop(0))) == len(nightly.crawl(shop(1)))
        return nightly.result

    assert suggested(second_night(Listed, "of-urls", ""))
    assert suggested(second_night(Pricer, "of-prices", key)) == []
