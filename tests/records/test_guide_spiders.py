"""The manual's spiders, as they stand there, on other sites and over several nights."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.forking import run_forked
from tests.manual import QUIET, save_files
from testsite.site import Answer, Site, redirect
from testsite.sites.template import article, page


@pytest.fixture
def follow(web, tmp_path):
    def crawl(manual, spider, site):
        save_files(manual, tmp_path, web.serve(site).origin)
        done = run_forked("scrapy", "runspider", spider, "-O", "items.json", *QUIET, cwd=tmp_path)
        assert done.returncode == 0 and "ERROR" not in done.stderr, done.stderr
        return json.loads((tmp_path / "items.json").read_text("utf-8"))

    return crawl


def table(path, query):
    with closing(sqlite3.connect(path)) as db:
        return dict(db.execute(query))


def test_a_price_monitor(follow, tmp_path):
    def product(visit):
        sku = visit.path[1:]
        if sku not in prices:
            return Answer(status=404)
        return page(article(sku, f'<b class="sku">{sku}</b><b class="price">{prices[sku]}</b>'))

    prices, row = {}, '<p><a class="product" href="/{0}">{0}</a></p>'
    site = Site(fallback=product)
    site.add("/teas", lambda _: page("".join(map(row.format, prices))))
    nights = [({"a": "1", "b": "2", "c": "3"}, "abc"), ({"a": "1.5", "b": "2"}, "a")]
    for prices, delivered in [*nights, ({"a": "1", "b": "2", "c": "3"}, "ac")]:
        items = follow("docs/guides/prices.md", "prices.py", site)
        assert sorted(item["sku"] for item in items) == list(delivered)
        assert table(tmp_path / "shop.db", "SELECT sku, price FROM prices") == prices


def test_a_search_index(follow, tmp_path):
    def night():
        follow("docs/guides/search.md", "pages.py", site)
        found = table(tmp_path / "index.db", "SELECT url, text FROM pages")
        return {url.removeprefix(site.origin): text.split()[:1] for url, text in found.items()}

    site = Site()
    for version in ("1.2", "stable"):
        site.add(f"/{version}/tea", page(article("Tea"), "/stable/tea"))
    site.add("/faq", page(article("Questions")))
    assert night() == {"/": ["Every"], "/stable/tea": ["Tea"], "/faq": ["Questions"]}
    site.add("/stable/tea", page(article("Teas")), linked=False)
    site.add("/faq", redirect("/help"), linked=False)
    site.add("/help", page(article("Questions")), linked=False)
    assert night() == {
        "/": ["Every"],
        "/1.2/tea": ["Tea"],
        "/stable/tea": ["Teas"],
        "/help": ["Questions"],
    }
    site.add("/1.2/tea", Answer(status=404), linked=False)
    site.linked.remove("/1.2/tea")
    assert night() == {"/": ["Every"], "/stable/tea": ["Teas"], "/help": ["Questions"]}


def test_a_json_api(follow):
    site = Site()
    for order, numbers in (("newest", range(9, 2, -1)), ("oldest", range(7))):
        body = json.dumps({"results": [{"id": number} for number in numbers]})
        site.add(f"/search?order={order}", Answer(body, content_type="application/json"))
    items = follow("docs/records.md", "catalogue.py", site)
    assert sorted(item["id"] for item in items) == list(range(10))
