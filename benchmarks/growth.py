"""How a crawl's cost grows: with its pages, with its hosts, and with the items of one page."""

import argparse
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.http import Response

from benchmarks.corpus import small_page
from benchmarks.crawling import CANONBOT, STOCK, Measured, TitleSpider, crawl
from benchmarks.duplicates import catalogue
from benchmarks.figures import Line
from benchmarks.memory import FROM_MEMORY, FromMemory
from benchmarks.processes import in_new_process, in_turns, peak_mb
from benchmarks.serving import serving
from benchmarks.spiders import ApiSpider, stamps
from testsite.site import Answer, Site, Visit

_KEYED = {**CANONBOT, "CANONBOT_ONLY_NEW": True, "CANONBOT_ITEM_KEY": "sku"}
_AT_ONCE = 8


class EndlessSpider(TitleSpider):
    """Each page leads to one more. Scrapy's filter of requests would grow, so it is not used."""

    pages = 0
    peaks: list[float] = []

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        start, _, name = response.url.rpartition("/")
        yield {"sku": name, "url": response.url, "text": response.css("p::text").get(), **stamps()}
        if int(name) in (self.pages // 10, self.pages):
            self.peaks.append(peak_mb())
        if int(name) + _AT_ONCE <= self.pages:
            yield Request(f"{start}/{int(name) + _AT_ONCE}", dont_filter=True)


def _numbered_page(visit: Visit) -> Answer:
    return Answer(small_page(int(visit.path.rpartition("/")[2]), visit.path))


def _endless_site() -> Site:
    return Site(fallback=_numbered_page)


def _peaks(origin: str, pages: int) -> list[float]:
    EndlessSpider.pages, urls = pages, [f"{origin}/page/{number}" for number in range(_AT_ONCE)]
    with TemporaryDirectory() as folder:
        settings = {**_KEYED, "CANONBOT_STATE": f"{folder}/state", "CANONBOT_OUTPUT": ""}
        crawl(EndlessSpider, urls, settings, keeps_items=False)
    return EndlessSpider.peaks


def endless(args: argparse.Namespace) -> Iterator[Line]:
    pages = args.scale // 5
    with serving(_endless_site) as origin:
        early, late = in_new_process(_peaks, origin, pages)
    label = f"Memory of a keyed crawl after {pages // 10:,} pages, and after {pages:,}"
    yield label, f"{early:.0f} MB, {late:.0f} MB"


def _page_at(url: str) -> Answer:
    return Answer(small_page(int(url.rpartition("/")[2]), urlsplit(url).path))


def _three_pages_each(count: int, settings: dict[str, Any]) -> Measured:
    urls = [f"http://host{number // 3}.bench.test/page/{number}" for number in range(count * 3)]
    FromMemory.answer = _page_at
    return crawl(TitleSpider, urls, {**settings, **FROM_MEMORY}, keeps_items=False)


def hosts(args: argparse.Namespace) -> Iterator[Line]:
    for count in (200, 2_000):
        run = partial(_three_pages_each, count)
        stock, ours = in_turns(partial(run, STOCK), partial(run, CANONBOT))
        cpu, memory = (ours.cpu - stock.cpu) / count, ours.peak_mb - stock.peak_mb
        label = f"Added by {count:,} hosts with three 2 KB pages each"
        yield label, f"{cpu * 1000:.2f} ms a host, {memory:.0f} MB"


def _one_page(items: int) -> Site:
    site = Site()
    site.add("/products", catalogue(items, sentences=6))
    return site


def _second_night(items: int) -> list[Measured]:
    with serving(_one_page, items) as origin, TemporaryDirectory() as folder:
        run = partial(crawl, ApiSpider, [f"{origin}/products"], keeps_items=False)
        ours = partial(run, {**_KEYED, "CANONBOT_STATE": f"{folder}/state"})
        in_new_process(ours)
        return in_turns(partial(run, STOCK), ours)


def crowded(args: argparse.Namespace) -> Iterator[Line]:
    for items in (1_000, 10_000):
        stock, ours = _second_night(items)
        cpu, memory = (ours.cpu - stock.cpu) / items, ours.peak_mb - stock.peak_mb
        label = f"Added by a second night of one page with {items:,} keyed records"
        yield label, f"{cpu * 1000:.2f} ms a record, {memory:.0f} MB"
