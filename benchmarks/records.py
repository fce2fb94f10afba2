"""Records lost and aliases left, on saved pages: ``python -m benchmarks.records FOLDER``.

Each page stands at its own address and at two aliases. Copies of it declare the original, and
differ in one thing that the spider extracts and that the comparison of pages leaves out. Items
also hold the URL, a hash of it, two clocks and a random UUID.
"""

import argparse
import hashlib
import random
import time
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

from scrapy.http import HtmlResponse, Response
from selectolax.lexbor import LexborHTMLParser

from benchmarks.corpus import large_pages
from benchmarks.crawling import CANONBOT, STOCK, TitleSpider, crawl
from benchmarks.processes import in_new_process
from benchmarks.serving import serving
from canonbot.reports.text import table
from testsite.site import Site, Visit

# Each field of the item: where the spider reads it, and the markup that holds it.
FIELDS = {
    "title": ("title::text", "<title>{}</title>"),
    "description": (
        "meta[name=description]::attr(content)",
        '<meta name="description" content="{}">',
    ),
    "aside": ("#delivery::text", '<aside id="delivery">{}</aside>'),
    "attribute": ("#offer::attr(data-stock)", '<div id="offer" data-stock="{}"></div>'),
    "script": ("#seats::text", '<script id="seats">var seats = {}</script>'),
}
_IN_HEAD = ("title", "description")
_ORIGIN = "@@origin@@"


class RecordSpider(TitleSpider):
    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        assert isinstance(response, HtmlResponse)
        yield {
            **{name: response.css(css).get() for name, (css, _) in FIELDS.items()},
            "url": response.url,
            "url_hash": hashlib.sha1(response.url.encode()).hexdigest(),
            "scraped_at": datetime.now(timezone.utc).isoformat(),
            "timestamp": time.time(),
            "id": str(uuid.uuid4()),
        }


def _versions(number: int, saved: bytes) -> Iterator[tuple[str, str]]:
    """Yield (path, markup)."""
    path = f"/page/{number}"
    tree = LexborHTMLParser(saved.decode("utf-8", "replace"), scripting=True)
    own = 'link[rel~=canonical i], meta[property="og:url"], meta[name=description], head > title'
    for node in tree.css(f"{own}, meta[http-equiv=refresh i]"):
        node.decompose()
    start, _, rest = (tree.html or "").partition("<head")
    head, _, rest = rest.partition(">")
    middle, _, end = rest.rpartition("</body>")
    for kind in ("", *FIELDS):
        parts = {
            name: markup.format(number * 10 + (name == kind))
            for name, (_, markup) in FIELDS.items()
        }
        in_head = "".join(parts.pop(name) for name in _IN_HEAD)
        markup = (
            f'{start}<head{head}>{in_head}<link rel="canonical" href="{_ORIGIN}{path}">'
            f"{middle}{''.join(parts.values())}</body>{end}"
        )
        queries = [f"?other={kind}"] if kind else ["", "?ref=mail", "?utm_source=x"]
        yield from ((path + query, markup) for query in queries)


def _answer(markup: str, visit: Visit) -> str:
    return markup.replace(_ORIGIN, visit.origin)


def _site(versions: list[tuple[str, str]]) -> Site:
    site = Site()
    for path, markup in versions:
        site.add(path, partial(_answer, markup))
    return site


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of saved .html or .html.gz pages")
    pages = large_pages(parser.parse_args().folder)
    versions = [found for number, saved in enumerate(pages) for found in _versions(number, saved)]
    random.Random(0).shuffle(versions)
    with serving(_site, versions) as origin:
        urls = [origin + path for path, _ in versions]
        sides = [in_new_process(crawl, RecordSpider, urls, s).items for s in (STOCK, CANONBOT)]

    rows = [["", "items", "distinct records", "duplicates"]]
    for name, items in zip(("stock Scrapy", "canonbot"), sides, strict=True):
        records = {(item["url"].partition("?")[0], *map(item.get, FIELDS)) for item in items}
        rows.append([name, *map(str, (len(items), len(records), len(items) - len(records)))])
    print("\n".join(table(rows)))


if __name__ == "__main__":
    main()
