"""Memory and CPU time of ``canonbot resolve``: ``python -m benchmarks.resolve [ROWS ...]``.

Each row has a page of its own, and every tenth page is an alias of a much earlier one.
"""

import argparse
import csv
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import in_new_process, peak_mb
from canonbot.reports.text import table
from canonbot.tools.feeds.resolve import resolve_feed


def write_crawl(folder: Path, feed: Path, rows: int) -> None:
    with (folder / "pages.jsonl").open("w") as pages, feed.open("w", newline="") as items:
        writer = csv.writer(items)
        if feed.suffix == ".csv":
            writer.writerow(("url", "name", "price"))
        for number in range(rows):
            product = number // 20 * 10 if number % 10 == 9 else number
            representative = f"http://127.0.0.1/product/{product}"
            url = representative if product == number else f"{representative}?from={number}"
            page = {"url": url, "group": f"{product:016x}", "representative": representative}
            print(json.dumps({**page, "status": 200, "reason": "content"}), file=pages)
            item = {"url": url, "name": f"Product {product}", "price": product % 997}
            if feed.suffix == ".csv":
                writer.writerow(item.values())
            else:
                print(json.dumps(item), file=items)


def measure(folder: Path, feed: Path) -> list[str]:
    before, start = peak_mb(), time.process_time()
    counts = resolve_feed(folder, [feed], feed.with_stem("resolved"))
    cpu, added = time.process_time() - start, peak_mb() - before
    return [feed.suffix, f"{counts.read:,}", f"{counts.removed:,}", f"{added:.0f}", f"{cpu:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--format", choices=("jsonl", "csv"), default="jsonl")
    args = parser.parse_args()
    lines = [["Feed", "Rows", "Removed", "Added MB", "CPU s"]]
    for rows in args.rows:
        with TemporaryDirectory() as name:
            folder, feed = Path(name), Path(name, f"items.{args.format}")
            write_crawl(folder, feed, rows)
            lines.append(in_new_process(measure, folder, feed))
    print("\n".join(table(lines)))


if __name__ == "__main__":
    main()
