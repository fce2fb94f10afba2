"""What canonbot costs where there are duplicates, within a crawl or from one night to the next."""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Spider
from selectolax.lexbor import LexborHTMLParser

from benchmarks.corpus import large_pages
from benchmarks.crawling import CANONBOT, SKIPPING, STOCK, LinkSpider, crawl
from benchmarks.figures import Line, spread
from benchmarks.processes import in_new_process, in_turns, with_process_cpu
from benchmarks.records import ORIGIN, versions_of
from benchmarks.serving import serving
from benchmarks.spiders import ApiSpider, ArticleSpider, RecordSpider
from testsite.site import Answer, Site, Visit, prose
from testsite.sites.shops import shop

Versions = list[tuple[str, str]]
"""Each a path and its markup."""

_CLOCK = "@@clock@@"
_ONLY_NEW = {**CANONBOT, "CANONBOT_ONLY_NEW": True}


def _saved(args: argparse.Namespace) -> Iterator[tuple[int, bytes]]:
    return enumerate(large_pages(args.pages)[:: args.every])


def _at_addresses(number: int, saved: bytes, *queries: str) -> Versions:
    """A saved page that declares the first of its addresses."""
    tree = LexborHTMLParser(saved.decode("utf-8", "replace"), scripting=True)
    own = 'link[rel~=canonical i], meta[property="og:url"], meta[http-equiv=refresh i]'
    for node in tree.css(own):
        node.decompose()
    declaration = f'<link rel="canonical" href="{ORIGIN}/page/{number}"></head>'
    markup = (tree.html or "").replace("</head>", declaration, 1)
    return [(f"/page/{number}{query}", markup) for query in ("", *queries)]


def _with_clocks(versions: Versions) -> Versions:
    line = f'<div class="served">Served at {_CLOCK}</div></body>'
    return [(path, line.join(markup.rsplit("</body>", 1))) for path, markup in versions]


def _answer(markup: str, visit: Visit) -> str:
    return markup.replace(ORIGIN, visit.origin).replace(_CLOCK, f"{time.time():.3f}")


def _site(versions: Versions) -> Site:
    site = Site()
    for path, markup in versions:
        site.add(path, partial(_answer, markup))
    return site.shuffle(0)


def _cost(
    site: Callable[[], Site],
    spider: type[Spider],
    rounds: int,
    settings: Mapping[str, Any] = CANONBOT,
) -> str:
    """The CPU of the whole process, then of the crawl alone. Under only-new, of a second night."""
    whole, alone = [], []
    with serving(site) as origin:
        urls = [origin + path for path in site().linked]
        for _ in range(rounds):
            with TemporaryDirectory() as folder:
                if "CANONBOT_ONLY_NEW" in settings:
                    settings = {**settings, "CANONBOT_STATE": f"{folder}/state"}
                    in_new_process(crawl, spider, urls, settings)
                run = partial(with_process_cpu, crawl, spider, urls)
                (stock, stock_cpu), (ours, cpu) = in_turns(
                    partial(run, STOCK), partial(run, settings)
                )
            whole.append(cpu / stock_cpu)
            alone.append(ours.cpu / stock.cpu)
    items = f"{len(ours.items):,} of {len(stock.items):,} items"
    return f"{spread(whole)}; {median(alone):.2f} without start-up; {items}"


def _copies(args: argparse.Namespace) -> Versions:
    return [v for page in _saved(args) for v in _at_addresses(*page, "?ref=mail", "?from=home")]


def copies(args: argparse.Namespace) -> Iterator[Line]:
    cost = _cost(partial(_site, _copies(args)), ArticleSpider, args.rounds)
    yield "CPU of large pages at three addresses each, with equal bytes", cost


def changing(args: argparse.Namespace) -> Iterator[Line]:
    cost = _cost(partial(_site, _with_clocks(_copies(args))), ArticleSpider, args.rounds)
    yield "CPU of large pages at three addresses each, with a clock", cost


def near(args: argparse.Namespace) -> Iterator[Line]:
    versions = [version for page in _saved(args) for version in versions_of(*page, ["?ref=mail"])]
    cost = _cost(partial(_site, _with_clocks(versions)), RecordSpider, args.rounds)
    yield "CPU of large pages with an alias and five near-copies each, and a clock", cost


def catalogue(records: int, sentences: int = 62) -> Answer:
    """A JSON list. By default each record takes 5 KB."""
    entries = [
        {"sku": f"s{n}", "name": f"Product {n}", "price": n % 97, "text": prose(n, sentences)}
        for n in range(records)
    ]
    return Answer(json.dumps(entries), content_type="application/json")


def _one_reply() -> Site:
    site = Site()
    site.add("/products", catalogue(1_000))
    return site


def keyed(args: argparse.Namespace) -> Iterator[Line]:
    cost = _cost(_one_reply, ApiSpider, args.rounds, {**_ONLY_NEW, "CANONBOT_ITEM_KEY": "sku"})
    yield "CPU of a second night of 1,000 keyed records in one 5 MB reply", cost


def unchanged(args: argparse.Namespace) -> Iterator[Line]:
    pages = enumerate(large_pages(args.pages))
    versions = [version for page in pages for version in _at_addresses(*page)]
    cost = _cost(partial(_site, versions), ArticleSpider, args.rounds, _ONLY_NEW)
    yield "CPU of a second night of unchanged large pages, under only-new", cost


def _shuffled_shop(seed: int) -> Site:
    site = shop()
    site.linked = [path for path in site.linked if not path.startswith("/manual/")]
    return site.shuffle(seed)


def downloads(args: argparse.Namespace) -> Iterator[Line]:
    shares = []
    for seed in range(args.rounds):
        with serving(_shuffled_shop, seed) as origin:
            crawled = in_new_process(crawl, LinkSpider, [f"{origin}/"], SKIPPING)
        shares.append(crawled.requests / (len(_shuffled_shop(seed).linked) + 1))
    yield "Downloads with skipping: 300 products at five addresses, shuffled", spread(shares)
