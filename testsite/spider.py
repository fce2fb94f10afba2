"""``scrapy crawl testsite``: serve a site, crawl it, and print how each strategy did."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from canonbot.crawling.startup import plain_errors
from canonbot.errors import SettingError
from canonbot.output import replacing
from canonbot.reports.summary import summarise
from canonbot.signals import results_ready
from testsite.scoring import score, score_table
from testsite.server import HOST, Server
from testsite.sites import SITES

_SHOWN = {
    "chain": "Chain",
    "loop": "Loop",
    "target-dead": "Dead target",
    "declaration-conflict": "Conflict",
}


class TestsiteSpider(Spider):
    """Arguments: ``site``; ``seed`` for link order and noise; ``port`` for stable URLs."""

    name = "testsite"
    allowed_domains = [HOST]

    def __init__(self, site: str = "basic", seed: str = "", port: str = "0", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with plain_errors():
            if site not in SITES:
                raise SettingError(f"Unknown site {site!r}; choose from {', '.join(SITES)}.")
            if not (port + seed).isdecimal():
                raise SettingError("port and seed take whole numbers.")
        self._site = SITES[site]().shuffle(int(seed)) if seed else SITES[site]()
        self._port = int(port or 0)
        self._server: Server | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> "TestsiteSpider":
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider._print_results, results_ready)
        return spider

    async def start(self) -> AsyncIterator[Request]:
        self._server = Server(self._site, self._port)
        yield Request(f"{self._server.origin}/")

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        if not isinstance(response, HtmlResponse):
            yield {"url": response.url, "title": None}
            return
        yield {"url": response.url, "title": response.css("title::text").get()}
        for href in response.css("a::attr(href)").getall():
            if href.startswith(("/", f"https://{HOST}")):
                yield response.follow(href)

    def closed(self, reason: str) -> None:
        if self._server is not None:
            self._server.stop()

    def _print_results(self, stats: Mapping[str, Any]) -> None:
        if not stats["output"]:
            print(f"{summarise(stats)}\nThe table of scores needs a CANONBOT_OUTPUT folder.")
            return
        folder, origin, truth = Path(stats["output"]), self._site.origin, self._site.truth
        lines = (folder / "pages.jsonl").read_text("utf-8").replace(origin, "").split("\n")
        rows = [json.loads(line) for line in lines if line]
        scored = [row for row in rows if row["url"] in truth and row["strategies"]]
        scores = {
            name: score({row["url"]: row["strategies"][name] for row in scored}, truth)
            for name in stats["strategies"]
        }
        with replacing(folder / "scores.json") as file:
            json.dump({name: found._asdict() for name, found in scores.items()}, file, indent=2)

        sources = Counter(d["source"] for row in scored for d in row["declarations"])
        contents = len({truth[row["url"]] for row in scored})
        counts = Counter(stats["counts"])
        extra = counts["fetches/target"] - counts["fetches/replayed"] + counts["fetches/again"]
        print(f"Scored: {len(scored)} URLs with {contents} true contents")
        print("Declarations:", ", ".join(f"{n} {source}" for source, n in sources.most_common()))
        print(f"Extra fetches: {extra}")
        for code, label in _SHOWN.items():
            found = sorted(
                (r["url"], r["finding_details"][code]) for r in rows if code in r["findings"]
            )
            if found:
                url, detail = found[0]
                print(
                    f"{label}: {detail if detail.startswith(url) else f'{url} declares {detail}'}"
                )
        print(f"\n{score_table(scores)}\n\nWith the pages that are not scored: {summarise(stats)}")
