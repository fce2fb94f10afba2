"""What canonbot costs, against stock Scrapy, on generated sites and on sites with no duplicates."""

import argparse
import gc
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Request
from scrapy.http import HtmlResponse

from benchmarks import scale
from benchmarks.corpus import large_pages, small_page
from benchmarks.crawling import CANONBOT, SKIPPING, STOCK, LinkSpider, Measured, TitleSpider, crawl
from benchmarks.figures import Line, spread
from benchmarks.processes import in_new_process, in_turns
from benchmarks.serving import redis_server, serving
from canonbot.core.reader import Reader
from canonbot.crawling.replies import reply_of
from testsite.site import Answer, Site, Visit, prose
from testsite.sites.hard_aliases import view_counter
from testsite.sites.shops import shop
from testsite.sites.template import article, page

_ONLY_NEW = {**CANONBOT, "CANONBOT_ONLY_NEW": True}
_SMALL_PAGES = 5_000
_PAGES_PER_TURN = 20


def reading(args: argparse.Namespace) -> Iterator[Line]:
    pages, request = large_pages(args.pages), Request("http://127.0.0.1/page")
    headers = {"Content-Type": "text/html; charset=utf-8"}

    def cost(read: Callable[[HtmlResponse], object], bodies: Sequence[bytes]) -> float:
        start = time.process_time()
        for body in bodies:
            read(HtmlResponse(request.url, body=body, headers=headers))
        gc.collect()  # each side frees its own trees
        return time.process_time() - start

    def ratio() -> float:
        ours = stock = 0.0
        reader = Reader()  # it would not parse the bytes that it read in an earlier round
        for start in range(0, len(pages), _PAGES_PER_TURN):
            bodies = pages[start : start + _PAGES_PER_TURN]
            ours += cost(lambda response: reader.read(reply_of(response, request)), bodies)
            stock += cost(lambda response: response.selector, bodies)
        return ours / stock

    gc.collect()
    gc.freeze()  # so that a collection has nothing else to look at
    ratios = [ratio() for _ in range(args.rounds)]
    yield "Reading a page, against Scrapy's decode and parse", spread(ratios)


def _site_of(pages: Sequence[bytes]) -> Site:
    site = Site()
    for number, body in enumerate(pages):
        site.add(f"/page/{number}", Answer(body))
    return site


def _in_turns(
    site: Callable[[], Site], contents: int, rounds: int, *modes: Mapping[str, Any]
) -> list[list[Measured]]:
    """For each round, a stock crawl of every address of a site, and then one in each mode."""
    runs = []
    with serving(site) as origin:
        urls = [origin + path for path in site().linked]
        for _ in range(rounds):
            with TemporaryDirectory() as folder:
                state = {"CANONBOT_STATE": f"{folder}/state"}
                sides = [{**m, **state} if "CANONBOT_ONLY_NEW" in m else m for m in (STOCK, *modes)]
                runs.append(in_turns(*(partial(crawl, TitleSpider, urls, s) for s in sides)))
    for side in (side for run in runs for side in run[1:]):
        if not 0.9 <= len(side.items) / contents <= 1.1:
            raise SystemExit(f"A crawl of {contents:,} contents gave {len(side.items):,} items.")
    return runs


def _cpu(runs: list[list[Measured]], mode: int = 1) -> str:
    return spread([run[mode].cpu / run[0].cpu for run in runs])


def large(args: argparse.Namespace) -> Iterator[Line]:
    pages = large_pages(args.pages)
    runs = _in_turns(partial(_site_of, pages), len(pages), args.rounds, CANONBOT, _ONLY_NEW)
    yield "CPU of a crawl of large pages", _cpu(runs)
    yield "The same under only-new", _cpu(runs, 2)
    yield "Lasting state per large page", f"{runs[0][1].state_size / len(pages) / 1000:.1f} KB"


def small(args: argparse.Namespace) -> Iterator[Line]:
    pages = [small_page(n, f"/page/{n}") for n in range(_SMALL_PAGES)]
    runs = _in_turns(partial(_site_of, pages), len(pages), args.rounds, CANONBOT, _ONLY_NEW)
    yield "CPU of a crawl of 2 KB pages", _cpu(runs)
    yield "The same under only-new", _cpu(runs, 2)


def redis(args: argparse.Namespace) -> Iterator[Line]:
    if not shutil.which("redis-server"):
        yield "CPU with a state in Redis", "needs redis-server"
        return
    small = [small_page(n, f"/page/{n}") for n in range(_SMALL_PAGES)]
    for name, pages in (("2 KB", small), ("large", large_pages(args.pages))):
        runs = []
        for _ in range(args.rounds):
            with TemporaryDirectory() as folder, redis_server(Path(folder)) as url:
                modes = ({**CANONBOT, "CANONBOT_STATE": at} for at in (f"{folder}/state", url))
                runs += _in_turns(partial(_site_of, pages), len(pages), 1, *modes)
        yield f"CPU of a crawl of {name} pages, with a state in SQLite", _cpu(runs)
        yield "The same in Redis", _cpu(runs, 2)


def heading(args: argparse.Namespace) -> Iterator[Line]:
    pages = [
        small_page(n, f"/page/{n}").replace(b">Story %d<" % n, b">Story<")
        for n in range(_SMALL_PAGES)
    ]
    runs = _in_turns(partial(_site_of, pages), len(pages), args.rounds, CANONBOT)
    yield "CPU of a crawl of 2 KB pages that share one heading", _cpu(runs)


def _noisy_page(number: int, slow: float, visit: Visit) -> Answer:
    advert = f'<div class="promo"><a href="/ad/{visit.number}">{prose(visit.number, 1)}</a></div>'
    noise = f"<p>Served at {time.time():.3f}</p>{view_counter(visit)}{advert}"
    body = page(article(f"Story {number}", noise), f"/story/{number}")
    return Answer(body, delay=slow * bool(visit.repeat))


def _noisy_site(contents: int, addresses: int, slow: float = 0.0) -> Site:
    """A second fetch of an address takes ``slow`` seconds, and other pages arrive meanwhile."""
    site = Site()
    for number, alias in product(range(contents), range(addresses)):
        query = f"?from={alias}" if alias else ""
        site.add(f"/story/{number}{query}", partial(_noisy_page, number, slow))
    return site


def noisy(args: argparse.Namespace) -> Iterator[Line]:
    runs = _in_turns(partial(_noisy_site, 300, 4), 300, args.rounds, CANONBOT)
    yield "CPU of a crawl of 300 noisy pages at four addresses each", _cpu(runs)


def memory(args: argparse.Namespace) -> Iterator[Line]:
    def peak(settings: Mapping[str, Any]) -> float:
        with serving(_noisy_site, 1, 5_000, 2.0) as origin:
            urls = [origin + path for path in _noisy_site(1, 5_000).linked]
            return in_new_process(crawl, TitleSpider, urls, settings).peak_mb

    yield (
        "Memory added by 5,000 noisy aliases of one page",
        f"{peak(CANONBOT) - peak(STOCK):.0f} MB",
    )


def _near_duplicates() -> Site:
    """Each pair differs at a place of its own, so the whole budget of second fetches is spent."""
    site = Site(latency=0.6)
    for number, size in product(range(300), (1, 2)):
        place = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        content = article(f"Part {number}", f'<b class="{place}">Size {size}</b>')
        site.add(f"/{number}/{size}", page(content))
    return site


def waiting(args: argparse.Namespace) -> Iterator[Line]:
    at_once = {"CONCURRENT_REQUESTS": 32, "CONCURRENT_REQUESTS_PER_DOMAIN": 32}
    with serving(_near_duplicates) as origin:
        urls = [origin + path for path in _near_duplicates().linked]
        run = partial(in_new_process, crawl, TitleSpider, urls)
        ratios = [
            run(CANONBOT | at_once).seconds / run(at_once).seconds for _ in range(args.rounds)
        ]
    yield "Time to crawl 600 near-duplicates, at 600 ms and 32 at once", spread(ratios)


def _slow_shop() -> Site:
    site = shop()
    site.latency = 0.05
    return site


def skipping(args: argparse.Namespace) -> Iterator[Line]:
    with serving(_slow_shop) as origin:
        run = partial(in_new_process, crawl, LinkSpider, [f"{origin}/"])
        ratios = [run(SKIPPING).seconds / run(STOCK).seconds for _ in range(args.rounds)]
    yield "Time to crawl the shop with skipping, at 50 ms", spread(ratios)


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
