"""Crawling one site on several nights, and reading what changed."""

import json
from datetime import datetime

from tests.harness import Follower
from testsite.site import Site
from testsite.sites.template import page

AT_ONCE = {"CANONBOT_GONE_AFTER": 1}


class Lister(Follower):
    allowed_domains = ["127.0.0.1"]

    def items(self, response):
        for row in response.css("li.row"):
            sku, price = row.css("::text").get().split()
            yield {"sku": sku, "price": int(price), "url": response.url, "at": datetime.now()}


def listing(rows, per_page=100, broken=None):
    site, rows = Site(), list(rows.items())
    for number, first in enumerate(range(0, len(rows), per_page)):
        lines = "".join(f'<li class="row">{s} {p}</li>' for s, p in rows[first : first + per_page])
        answer = page(f"<h1>Prices</h1><ul>{lines}</ul>")
        site.add(f"/list/{number}", (broken or {}).get(number, answer))
    return site


class Nightly:
    def __init__(self, web, state, spider=Lister, **settings):
        self.web, self.spider, self.site = web, spider, None
        self.settings = {
            "CANONBOT_STATE": state,
            "CANONBOT_ONLY_NEW": True,
            "CANONBOT_OUTPUT": str(web.folder / "out"),
            "CANONBOT_ITEM_FIELD": "verdict",
            "RETRY_ENABLED": False,
            **settings,
        }

    def crawl(self, site, paths=("/",), **settings):
        self.site = self.web.replace(self.site, site) if self.site else site
        self.result = self.web.crawl(site, self.spider, paths, **{**self.settings, **settings})
        self.rows, self.doubts = map(self._read, ("changes.jsonl", "doubts.jsonl"))
        return self.result.items

    def _read(self, name):
        path = self.result.folder / name
        text = path.read_text("utf-8").replace(self.site.origin, "") if path.exists() else ""
        return list(map(json.loads, text.splitlines()))

    @property
    def changes(self):
        return sorted((r["change"], r["key"]["sku"] if r["key"] else r["url"]) for r in self.rows)


def rows(title, prices, more=""):
    lines = "".join(f'<li class="row">{sku} {price}</li>' for sku, price in prices.items())
    return page(f"<h1>{title}</h1><ul>{lines}</ul>{more}")


def site_of(answers):
    """Only ``/`` is linked, or asked for at the start."""
    site = Site()
    for path, answer in answers.items():
        site.add(path, answer, linked=False)
    return site


class Indexer(Follower):
    allowed_domains = ["127.0.0.1"]

    def items(self, response):
        text = " ".join(response.css("main ::text, body > p::text").getall())
        yield {"url": response.url, "name": response.css("h1::text").get(), "text": text}
