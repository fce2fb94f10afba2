"""What canonbot costs where there are duplicates, within a crawl or from one night to the next."""

import argparse
import json
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from scrapy import Spider
from selectolax.lexbor import LexborHTMLParser

from benchmarks.corpus import large_pages
from benchmarks.crawling import CANONBOT, SKIPPING, STOCK, LinkSpider, Measured, crawl
from benchmarks.figures import Line, spread
from benchmarks.hashing import ExtractedText, HeadingsAndParagraphs
from benchmarks.memory import FROM_MEMORY, FromMemory
from benchmarks.processes import in_new_process, in_turns, with_process_cpu
from benchmarks.records import ORIGIN, versions_of
from benchmarks.serving import serving
from benchmarks.spiders import ApiSpider, ArticleSpider, RecordSpider
from testsite.site import Answer, Site, Visit, prose
from testsite.sites.shops import shop

Versions = list[tuple[str, str]]
"""Each a path and its markup."""

Settings = Mapping[str, Any]

_CLOCK = "@@clock@@"
_HASHING = {"hashing": HeadingsAndParagraphs, "trafilatura": ExtractedText}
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
    return _filled(markup, visit.origin)


def _filled(markup: str, origin: str) -> str:
    return markup.replace(ORIGIN, origin).replace(_CLOCK, f"{time.time():.3f}")


def _site(versions: Versions) -> Site:
    site = Site()
    for path, markup in versions:
        site.add(path, partial(_answer, markup))
    return site.shuffle(0)


def _in_memory(
    versions: Versions, spider: type[Spider], urls: list[str], settings: Mapping[str, Any]
) -> Measured:
    markup = dict(zip(urls, (markup for _, markup in versions), strict=True))
    FromMemory.answer = lambda url: Answer(_filled(markup[url], url[: url.index("/page/")]))
    return crawl(spider, urls, {**settings, **FROM_MEMORY})


def _cost(run: Callable[..., Measured], args: argparse.Namespace, settings: Settings) -> str:
    """The CPU of the whole process, and of the crawl alone. Under only-new, of a second night."""
    others = {name: {"SPIDER_MIDDLEWARES": {_HASHING[name]: 500}} for name in args.beside}
    ratios: dict[str, list[float]] = defaultdict(list)
    for _ in range(args.rounds):
        with TemporaryDirectory() as folder:
            if "CANONBOT_ONLY_NEW" in settings:
                settings = {**settings, "CANONBOT_STATE": f"{folder}/state"}
                in_new_process(run, settings)
            sides = (STOCK, settings, *others.values())
            results = in_turns(*(partial(with_process_cpu, run, side) for side in sides))
        (stock, stock_cpu), (ours, _) = results[:2]
        ratios["without start-up"].append(ours.cpu / stock.cpu)
        for name, (_, cpu) in zip(("canonbot", *others), results[1:], strict=True):
            ratios[name].append(cpu / stock_cpu)
    figures = [spread(ratios.pop("canonbot"))]
    figures += (f"{median(found):.2f} {name}" for name, found in ratios.items())
    return "; ".join([*figures, f"{len(ours.items):,} of {len(stock.items):,} items"])


def _served_cost(
    site: Callable[[], Site],
    spider: type[Spider],
    args: argparse.Namespace,
    settings: Settings = CANONBOT,
) -> str:
    with serving(site) as origin:
        urls = [origin + path for path in site().linked]
        return _cost(partial(crawl, spider, urls), args, settings)


def _copies(args: argparse.Namespace) -> Versions:
    return [v for page in _saved(args) for v in _at_addresses(*page, "?ref=mail", "?from=home")]


def copies(args: argparse.Namespace) -> Iterator[Line]:
    cost = _served_cost(partial(_site, _copies(args)), ArticleSpider, args)
    yield "CPU of large pages at three addresses each, with equal bytes", cost


def changing(args: argparse.Namespace) -> Iterator[Line]:
    cost = _served_cost(partial(_site, _with_clocks(_copies(args))), ArticleSpider, args)
    yield "CPU of large pages at three addresses each, with a clock", cost


def distinct(args: argparse.Namespace) -> Iterator[Line]:
    yield "CPU of distinct large pages", _served_cost(_each_once(args), ArticleSpider, args)


def _each_once(args: argparse.Namespace) -> Callable[[], Site]:
    pages = enumerate(large_pages(args.pages))
    return partial(_site, [version for page in pages for version in _at_addresses(*page)])


def near(args: argparse.Namespace) -> Iterator[Line]:
    """Each page has a host of its own, so nothing that is learned on one serves another."""
    pages = enumerate(large_pages(args.pages)[:: args.every * 2])
    versions = _with_clocks([v for page in pages for v in versions_of(*page, ["?ref=mail"])])
    random.Random(0).shuffle(versions)
    urls = [f"http://{urlsplit(p).path.replace('/', '')}.bench.test{p}" for p, _ in versions]
    cost = _cost(partial(_in_memory, versions, RecordSpider, urls), args, CANONBOT)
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
    cost = _served_cost(_one_reply, ApiSpider, args, {**_ONLY_NEW, "CANONBOT_ITEM_KEY": "sku"})
    yield "CPU of a second night of 1,000 keyed records in one 5 MB reply", cost


def unchanged(args: argparse.Namespace) -> Iterator[Line]:
    cost = _served_cost(_each_once(args), ArticleSpider, args, _ONLY_NEW)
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
