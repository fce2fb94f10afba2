"""The code and the commands of docs/recipes.md, as they stand there."""

import json
import re
import shlex

import pytest

from tests.harness import ROOT, options, run
from testsite.site import Answer, Site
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


def test_a_price_monitor(cook):
    prices = {"a": "1.00", "b": "2.00", "c": "3.00"}
    row = '<p class="product" data-sku="{}"><b class="price">{}</b></p>'
    site = Site()
    site.add("/", lambda _: page("".join(row.format(*entry) for entry in prices.items())))
    assert len(cook("A price monitor", site)("items.jsonl")) == 3
    prices["a"] = "1.50"
    del prices["c"]
    rows = cook("A price monitor", site)
    assert [(item["sku"], item["price"]) for item in rows("items.jsonl")] == [("a", "1.50")]
    changes = {
        row["key"]["sku"]: row["change"] for row in rows("canonbot-out/prices/changes.jsonl")
    }
    assert changes == {"a": "changed", "c": "gone"}


def test_a_search_index(cook):
    site = Site()
    for version in ("1.2", "stable"):
        site.add(f"/{version}/tea", page(article("Tea"), "/stable/tea"))
    for path in ("/faq", "/help/faq"):
        site.add(path, page(article("Questions")))
    index = {row["url"]: row["aliases"] for row in cook("A search index", site)("index.jsonl")}
    assert index == {"/": [], "/stable/tea": ["/1.2/tea"], "/faq": ["/help/faq"]}


def test_a_json_api(cook):
    site = Site()
    for order, numbers in (("newest", range(9, 2, -1)), ("oldest", range(7))):
        body = json.dumps({"results": [{"id": number} for number in numbers]})
        site.add(f"/search?order={order}", Answer(body, content_type="application/json"))
    assert sorted(item["id"] for item in cook("A JSON API", site)("items.jsonl")) == list(range(10))
