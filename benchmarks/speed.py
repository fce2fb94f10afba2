"""What canonbot costs, against stock Scrapy: ``python -m benchmarks.speed``."""

import argparse
import gc
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import mean, median

from scrapy import Request
from scrapy.http import HtmlResponse

from benchmarks import scale
from benchmarks.corpus import large_pages, small_page
from benchmarks.crawling import CANONBOT, SKIPPING, STOCK, LinkSpider, Measured, TitleSpider, crawl
from benchmarks.processes import in_new_process, in_turns
from benchmarks.serving import serving
from canonbot.core.pages import Reader
from canonbot.crawling.replies import reply_of
from testsite.site import Answer, Site
from testsite.sites.shops import shop

Line = tuple[str, str]

_SMALL_PAGES = 5_000
_PAGES_PER_TURN = 20


def reading(args: argparse.Namespace) -> Iterator[Line]:
    pages, reader, request = large_pages(args.pages), Reader(), Request("http://127.0.0.1/page")
    headers = {"Content-Type": "text/html; charset=utf-8"}

    def cost(read: Callable[[HtmlResponse], object], bodies: Sequence[bytes]) -> float:
        start = time.process_time()
        for body in bodies:
            read(HtmlResponse(request.url, body=body, headers=headers))
        gc.collect()  # each side frees its own trees
        return time.process_time() - start

    def ratio() -> float:
        ours = stock = 0.0
        for start in range(0, len(pages), _PAGES_PER_TURN):
            bodies = pages[start : start + _PAGES_PER_TURN]
            ours += cost(lambda response: reader.read(reply_of(response, request)), bodies)
            stock += cost(lambda response: response.selector, bodies)
        return ours / stock

    gc.collect()
    gc.freeze()  # so that a collection has nothing else to look at
    ratios = [ratio() for _ in range(args.rounds)]
    yield "Reading a page, against Scrapy's decode and parse", _spread(ratios)


def _site_of(pages: Sequence[bytes]) -> Site:
    site = Site()
    for number, body in enumerate(pages):
        site.add(f"/page/{number}", Answer(body))
    return site


def _crawl_of(pages: Sequence[bytes], rounds: int) -> list[list[Measured]]:
    with serving(_site_of, pages) as origin:
        urls = [f"{origin}/page/{number}" for number in range(len(pages))]
        sides = [partial(crawl, TitleSpider, urls, settings) for settings in (STOCK, CANONBOT)]
        runs = [in_turns(*sides) for _ in range(rounds)]
    if (fewest := min(len(side.items) for run in runs for side in run)) < len(pages) * 0.9:
        raise SystemExit(f"A crawl of {len(pages):,} distinct pages gave only {fewest:,} items.")
    return runs


def large(args: argparse.Namespace) -> Iterator[Line]:
    pages = large_pages(args.pages)
    runs = _crawl_of(pages, args.rounds)
    yield "CPU of a crawl of large pages", _spread([ours.cpu / stock.cpu for stock, ours in runs])
    yield "Lasting state per large page", f"{runs[0][1].state_size / len(pages) / 1000:.1f} KB"


def small(args: argparse.Namespace) -> Iterator[Line]:
    runs = _crawl_of([small_page(n, f"/page/{n}") for n in range(_SMALL_PAGES)], args.rounds)
    yield "CPU of a crawl of 2 KB pages", _spread([ours.cpu / stock.cpu for stock, ours in runs])


def _slow_shop() -> Site:
    site = shop()
    site.latency = 0.05
    return site


def skipping(args: argparse.Namespace) -> Iterator[Line]:
    with serving(_slow_shop) as origin:
        run = partial(in_new_process, crawl, LinkSpider, [f"{origin}/"])
        ratios = [run(SKIPPING).seconds / run(STOCK).seconds for _ in range(args.rounds)]
    yield "Time to crawl the shop with skipping, at 50 ms", _spread(ratios)


def scaling(args: argparse.Namespace) -> Iterator[Line]:
    for shape in scale.SHAPES:
        pages = args.scale if shape == "mixed" else args.scale // 10
        smaller, (many,) = in_turns(
            partial(scale.repeat, shape, pages // 10, times=10), partial(scale.repeat, shape, pages)
        )
        few = mean(run.cpu_per_page for run in smaller)
        label = f"Time per page, {pages:,} against {pages // 10:,}: {shape}"
        yield label, f"{many.cpu_per_page / few:.2f} ({many.cpu_per_page * 1e6:.0f} µs)"
        if shape == "mixed":
            yield f"Memory added at {pages:,} pages", f"{many.added_mb:.0f} MB"


def _spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


MEASURES = {measure.__name__: measure for measure in (reading, large, small, skipping, scaling)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=Path, help="a folder of saved .html or .html.gz pages")
    parser.add_argument("--rounds", type=int, default=5, help="the median is shown")
    parser.add_argument("--scale", type=int, default=1_000_000, help="pages in the largest run")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    args = parser.parse_args()
    for name in args.only:
        for label, figure in MEASURES[name](args):
            print(f"{label:<82}{figure}", flush=True)


if __name__ == "__main__":
    main()
