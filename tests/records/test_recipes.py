"""The code and the commands of docs/recipes.md, as they stand there."""

import json
import re
import shlex
import sqlite3
from contextlib import closing

import pytest

from tests.harness import ROOT, options, run
from testsite.site import Answer, Site, redirect
from testsite.sites.template import article, page

QUIET = options(TELNETCONSOLE_ENABLED=False, REMOTE_CONTROL_ENABLED=False, LOG_LEVEL="ERROR")


@pytest.fixture
def cook(web, tmp_path):
    def follow(title, site):
        section = (ROOT / "docs" / "recipes.md").read_text("utf-8").partition(f"## {title}")[2]
        code, commands = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
        (tmp_path / "recipe.py").write_text(code)
        for line in commands.replace("https://shop.example", web.serve(site).origin).splitlines():
            words = shlex.split(line)
            done = run(*words, *QUIET * (words[0] == "scrapy"), cwd=tmp_path)
            assert done.returncode == 0, done.stderr

        def rows(name):
            text = (tmp_path / name).read_text("utf-8").replace(site.origin, "")
            return list(map(json.loads, text.splitlines()))

        return rows

    return follow


def table(path, name):
    with closing(sqlite3.connect(path)) as db:
        return dict(db.execute(f"SELECT * FROM {name}"))


def test_a_price_monitor(cook, tmp_path):
    prices, row = {}, '<p class="product" data-sku="{}"><b class="price">{}</b></p>'
    site = Site()
    site.add("/", lambda _: page("".join(row.format(*entry) for entry in prices.items())))
    nights = [({"a": "1", "b": "2", "c": "3"}, "abc"), ({"a": "1.5", "b": "2"}, "a")]
    for prices, delivered in [*nights, ({"a": "1", "b": "2", "c": "3"}, "ac")]:
        rows = cook("A price monitor", site)
        assert sorted(item["sku"] for item in rows("items.jsonl")) == list(delivered)
        assert table(tmp_path / "shop.db", "prices") == prices


def test_a_search_index(cook, tmp_path):
    def night():
        cook("A search index", site)
        found = table(tmp_path / "index.db", "pages")
        return {url.removeprefix(site.origin): text.split()[:1] for url, text in found.items()}

    site = Site()
    for version in ("1.2", "stable"):
        site.add(f"/{version}/tea", page(article("Tea"), "/stable/tea"))
    site.add("/faq", page(article("Questions")))
    assert night() == {"/": [], "/stable/tea": ["Tea"], "/faq": ["Questions"]}
    site.add("/stable/tea", page(article("Teas")), linked=False)
    site.add("/faq", redirect("/help"), linked=False)
    site.add("/help", page(article("Questions")), linked=False)
    assert night() == {
        "/": [],
        "/1.2/tea": ["Tea"],
        "/stable/tea": ["Teas"],
        "/help": ["Questions"],
    }
    site.add("/1.2/tea", Answer(status=404), linked=False)
    assert night() == {"/": [], "/stable/tea": ["Teas"], "/help": ["Questions"]}


def test_a_json_api(cook):
    site = Site()
    for order, numbers in (("newest", range(9, 2, -1)), ("oldest", range(7))):
        body = json.dumps({"results": [{"id": number} for number in numbers]})
        site.add(f"/search?order={order}", Answer(body, content_type="application/json"))
    assert sorted(item["id"] for item in cook("A JSON API", site)("items.jsonl")) == list(range(10))
