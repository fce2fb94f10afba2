"""The memory of keyed records over two runs, with no network: ``python -m benchmarks.keyed``."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from scrapy import Request
from scrapy.http import JsonResponse

from benchmarks.crawling import CANONBOT, crawl
from benchmarks.processes import in_new_process
from benchmarks.spiders import ApiSpider

_PER_PAGE = 100


class _Catalogue:
    """Answers from memory. On the second day, each page has one new price and lacks one record."""

    def process_request(self, request: Request) -> JsonResponse:
        first, day = int(request.url.rpartition("/")[2]), int(request.headers.get("Day") or 0)
        rows = [
            {"sku": f"s{n}", "name": f"Product {n}", "price": n + day * (n == first + 1)}
            for n in range(first + day, first + _PER_PAGE)
        ]
        return JsonResponse(request.url, body=json.dumps(rows).encode())


def measure(records: int) -> tuple[float, int]:
    """The memory that the second day adds to a stock crawl, in MB, and its rows of changes."""
    urls = [f"http://127.0.0.1/list/{first}" for first in range(0, records, _PER_PAGE)]
    stock = {"DOWNLOADER_MIDDLEWARES": {_Catalogue: 950}}
    before = in_new_process(crawl, ApiSpider, urls, stock, False, False).peak_mb
    with TemporaryDirectory() as folder:
        settings = {**stock, **CANONBOT, "CANONBOT_ITEM_KEY": "sku", "CANONBOT_ONLY_NEW": True}
        settings |= {"CANONBOT_STATE": f"{folder}/state", "CANONBOT_OUTPUT": folder}
        for day in (0, 1):
            settings |= {"CANONBOT_GONE_AFTER": 1, "DEFAULT_REQUEST_HEADERS": {"Day": day}}
            peak = in_new_process(crawl, ApiSpider, urls, settings, False, False).peak_mb
        with Path(folder, "changes.jsonl").open("rb") as changes:
            return peak - before, sum(1 for _ in changes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    most = parser.parse_args().records
    for records in (most // 10, most):
        added, changes = measure(records)
        print(f"{records:>10,} records: {added:.0f} MB added, {changes:,} changes", flush=True)


if __name__ == "__main__":
    main()
