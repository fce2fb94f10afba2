"""What canonbot costs, against stock Scrapy: ``python -m benchmarks``.

A new process imports any other main module again, and a stock crawl would pay for its imports.
"""

import argparse
import compileall
from pathlib import Path

from benchmarks import duplicates, growth, speed

MEASURES = {
    measure.__name__: measure
    for measure in (
        *(speed.reading, speed.large, speed.small, speed.redis, speed.heading, speed.noisy),
        *(duplicates.copies, duplicates.changing, duplicates.near, duplicates.distinct),
        *(duplicates.keyed, duplicates.unchanged, duplicates.downloads),
        *(growth.endless, growth.hosts, growth.crowded),
        *(speed.memory, speed.waiting, speed.skipping, speed.scaling),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description="What canonbot costs, against stock Scrapy.")
    parser.add_argument("--pages", type=Path, help="a folder of saved .html or .html.gz pages")
    parser.add_argument("--every", type=int, default=2, help="copies are made of every nth page")
    parser.add_argument("--rounds", type=int, default=5, help="the median is shown")
    parser.add_argument("--scale", type=int, default=1_000_000, help="pages in the largest run")
    parser.add_argument(
        "--beside",
        nargs="*",
        choices=("hashing", "trafilatura"),
        default=["hashing", "trafilatura"],
    )
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    args = parser.parse_args()
    # pip does this as it installs. In a checkout, each process might compile canonbot anew.
    compileall.compile_dir(Path(__file__).parent.parent / "canonbot", quiet=1)
    for name in args.only:
        for label, figure in MEASURES[name](args):
            print(f"{label:<82}{figure}", flush=True)


if __name__ == "__main__":
    main()
