"""The states that released versions wrote, and the crawl that wrote most of them."""

import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

from redis import Redis
from scrapy import Request, Spider

from testsite.site import Site
from testsite.sites.template import article, page

FIXTURES = Path(__file__).parents[1] / "fixtures"


def parse_odd(response):
    return {"url": response.url, "note": response.css("aside::text").get()}


class Shopper(Spider):
    """Format 1 knew neither the module of a function, nor headers, nor the key ``splash_image``."""

    name = "shopper"

    async def start(self):
        for url in self.paths:
            meta = {"proxy": self.origin}
            if int(url.rpartition("/")[2].partition("?")[0]) % 2:
                headers = {"X-Country": "GB"}
                yield Request(url, parse_odd, headers=headers, meta={**meta, "splash_image": 1})
            else:
                yield Request(url, meta=meta)

    def parse(self, response):
        return parse_odd(response)


def crawl_shop(web, numbers, ending="", repriced=(), noted=(), spider=Shopper, **settings):
    """Through a proxy, so that the URLs do not depend on a port. Returns the numbers delivered."""
    site = Site()
    for n in numbers:
        content = article(f"Lot {n}", f"<b>${n + (n in repriced)}</b>")
        aside = f"<aside>{'Low stock' if n in noted else 'In stock'}</aside>"
        site.add(f"http://shop.test/{n}{ending}", page(content, around=aside))
    result = web.crawl(site, spider, list(site.routes), **settings)
    return sorted(int(i["url"].rpartition("/")[2].partition("?")[0]) for i in result.items)


def restore(name, state):
    """Both stores hold the same tables, so one fixture serves both."""
    data = lzma.decompress((FIXTURES / f"{name}.sqlite3.xz").read_bytes())
    if not state.startswith("redis"):
        Path(state).write_bytes(data)
        return
    Path("fixture").write_bytes(data)
    with closing(sqlite3.connect("fixture")) as db, Redis.from_url(state) as redis:
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            if entries := dict(db.execute(f'SELECT * FROM "{table}"')):
                redis.hset(f"canonbot:{table}", mapping=entries)
        redis.set("canonbot:format", name.split("-")[1])
