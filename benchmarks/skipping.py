"""Requests made and contents lost by each way of sparing downloads.

    python -m benchmarks.skipping [URL ...]

A test site's contents are known. For a URL, they are the groups that a whole crawl with ``auto``
finds, in which a login form that names the page it was opened from counts once for each page.
"""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.crawling import CANONBOT, SKIPPING, STOCK, LinkSpider, crawl
from benchmarks.processes import in_new_process
from benchmarks.serving import serving
from canonbot.reports.text import table
from testsite.sites import SITES

METHODS: dict[str, dict[str, Any]] = {
    "stock Scrapy": STOCK,
    "canonbot, skipping": SKIPPING,
    "duplicate-url-discarder": {"ADDONS": {"duplicate_url_discarder.Addon": 600}},
    "no nofollow links": {"OBEY_NOFOLLOW": True},
}
_BREADTH_FIRST = {"DEPTH_PRIORITY": 1, "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue"}


def compare(name: str, start: str, truth: Mapping[str, str]) -> Iterator[list[str]]:
    for method, settings in METHODS.items():
        crawled = in_new_process(crawl, LinkSpider, [start], {**_BREADTH_FIRST, **settings})
        lost = set(truth.values()) - {truth.get(item["url"]) for item in crawled.items}
        yield [f"{name}: {method}", f"{crawled.requests:,}", str(len(lost))]


def contents_of(start: str) -> dict[str, str]:
    with TemporaryDirectory() as folder:
        in_new_process(crawl, LinkSpider, [start], {**CANONBOT, "CANONBOT_OUTPUT": folder})
        with Path(folder, "pages.jsonl").open(encoding="utf-8") as file:
            rows = [row for row in map(json.loads, file) if row["fetched_by"] == "spider"]
    return {row["url"]: row["group"] for row in rows if row["strategies"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "urls", nargs="*", metavar="URL", help="a finite site that you serve on 127.0.0.1"
    )
    rows = [["", "requests", "lost"]]
    if urls := parser.parse_args().urls:
        for url in urls:
            rows += compare(url, url, contents_of(url))
    for name in () if urls else ("shop", "blog", "turncoat"):
        with serving(SITES[name]) as origin:
            truth = {origin + path: content for path, content in SITES[name]().truth.items()}
            rows += compare(name, f"{origin}/", truth)
    print("\n".join(table(rows)))


if __name__ == "__main__":
    main()
