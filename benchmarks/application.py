"""Contents lost and duplicates left on an application that you serve, by its own account of them.

    python -m benchmarks.application URL TRUTH [-s NAME=VALUE ...] [--max-pages N] [--seed N]

TRUTH is a JSON object that maps a path with its query to the name of its true content, or to null
if it is not scored. A content is lost if stock Scrapy delivered it and this crawl did not; without
a stock crawl, if TRUTH names it. Delivered URLs that TRUTH lacks are counted as unlisted.

Under --max-pages the crawls may reach different URLs, so a lost content may never have been asked
for. With -s CONCURRENT_REQUESTS=1 their order varies less.
"""

import argparse
import json
import random
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from scrapy import Request
from scrapy.http import HtmlResponse, Response
from w3lib.url import canonicalize_url

from benchmarks.crawling import CANONBOT, SKIPPING, STOCK, LinkSpider, crawl
from benchmarks.processes import in_new_process
from canonbot.reports.text import printable, table

METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "stock": ("stock Scrapy", STOCK),
    "canonbot": ("canonbot", CANONBOT),
    "skipping": ("canonbot, skipping", SKIPPING),
}
_BREADTH_FIRST = {"DEPTH_PRIORITY": 1, "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue"}


class HeadingSpider(LinkSpider):
    """Asks for at most ``MAX_PAGES`` URLs, and shuffles each page's links by ``LINK_SEED``."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._asked = set(map(canonicalize_url, self.urls))

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        results = list(super().parse(response))
        yield from (result for result in results if not isinstance(result, Request))
        requests = [result for result in results if isinstance(result, Request)]
        if (seed := self.settings.get("LINK_SEED")) is not None:
            # Seeded for each page, so that its order does not depend on the pages before it.
            random.Random(f"{seed} {response.url}").shuffle(requests)
        cap = self.settings.getint("MAX_PAGES") or sys.maxsize
        for request in requests:
            url = canonicalize_url(request.url)
            if url in self._asked or len(self._asked) < cap:
                self._asked.add(url)
                yield request

    def item(self, response: HtmlResponse) -> dict[str, Any]:
        return {"url": response.url, "h1": response.xpath("normalize-space(//h1)").get()}


class Score(NamedTuple):
    requests: int
    delivered: dict[str, list[str]]
    """The paths under which each content was delivered."""
    unlisted: list[str]


def score(start: str, truth: Mapping[str, str | None], settings: Mapping[str, Any]) -> Score:
    try:
        crawled = in_new_process(crawl, HeadingSpider, [start], settings)
    except ValueError:  # the spider never opened, and Scrapy has logged why
        sys.exit("The crawl did not start. Check the settings.")
    if not crawled.items:
        sys.exit(f"The crawl delivered nothing. Is an HTML page served at {start}?")
    delivered: dict[str, list[str]] = {}
    unlisted = []
    for path in (path_of(item["url"]) for item in crawled.items):
        if path not in truth:
            unlisted.append(path)
        elif (content := truth[path]) is not None:
            delivered.setdefault(content, []).append(path)
    return Score(crawled.requests, delivered, unlisted)


def path_of(url: str) -> str:
    parts = urlsplit(url)
    return unquote(f"{parts.path}?{parts.query}" if parts.query else parts.path)


def summary(scores: Mapping[str, Score], expected: set[str]) -> list[str]:
    rows = [["", "requests", "delivered", "lost", "duplicates left", "unlisted"]]
    for method, result in scores.items():
        figures = [
            result.requests,
            len(result.delivered),
            len(expected - result.delivered.keys()),
            sum(len(paths) - 1 for paths in result.delivered.values()),
            len(result.unlisted),
        ]
        rows.append([METHODS[method][0], *(f"{n:,}" for n in figures)])
    return table(rows)


def details(result: Score, expected: set[str]) -> Iterator[str]:
    for content in sorted(expected - result.delivered.keys()):
        yield f"lost {content}"
    for content, (first, *others) in sorted(result.delivered.items()):
        for path in others:
            yield f"left {path} ({content}, first delivered as {first})"
    for path in sorted(result.unlisted):
        yield f"unlisted {path}"


def local_url(text: str) -> str:
    try:
        url = urlsplit(text)
        netloc = "127.0.0.1" if url.port is None else f"127.0.0.1:{url.port}"
        if url.scheme in ("http", "https") and url.netloc == netloc:
            return url._replace(path=url.path or "/", fragment="").geturl()
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not of the form http://127.0.0.1:PORT/PATH")


def truth_file(name: str) -> dict[str, str | None]:
    def refusal(reason: str) -> argparse.ArgumentTypeError:
        return argparse.ArgumentTypeError(f"{name}: {reason}")

    try:
        entries = json.loads(Path(name).read_bytes())
    except OSError as error:
        raise refusal(f"cannot be read ({error.strerror})") from None
    except ValueError as error:
        raise refusal(f"not JSON ({error})") from None
    if not isinstance(entries, dict):
        raise refusal('not an object, such as {"/a?b=1": "name", "/login": null}')
    truth: dict[str, str | None] = {}
    for path, content in entries.items():
        if not path.startswith("/"):
            raise refusal(f"the path {path!r} does not start with /")
        if not isinstance(content, str | None):
            raise refusal(f"the content of {path!r} is neither a string nor null")
        if truth.setdefault(unquote(path), content) != content:
            raise refusal(f"{path!r} has two contents once escapes are decoded")
    if all(content is None for content in truth.values()):
        raise refusal("names no content")
    return truth


def setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("url", type=local_url, metavar="URL", help="a start page that you serve on 127.0.0.1")
    add("truth", type=truth_file, metavar="TRUTH", help="the JSON file of true contents")
    add("-s", "--set", type=setting, action="append", metavar="NAME=VALUE", help="for each crawl")
    add("--max-pages", type=positive, metavar="N", help="ask for at most N distinct URLs")
    add("--seed", type=int, metavar="N", help="shuffle each page's links")
    add("--only", nargs="+", action="extend", choices=METHODS, help="run only these crawls")
    add("--output", type=Path, metavar="DIR", help="keep the results, in a folder for each crawl")
    add("--verbose", action="store_true", help="list the contents lost and the URLs left")
    return parser.parse_args()


def main() -> None:
    args = arguments()
    common = {"MAX_PAGES": args.max_pages or 0, "LINK_SEED": args.seed, **dict(args.set or ())}
    scores = {}
    with TemporaryDirectory() as scratch:
        for method, (_, own) in METHODS.items():
            if method in (args.only or METHODS):
                folder = str(Path(args.output or scratch, method))
                settings = {**_BREADTH_FIRST, **common, **own, "CANONBOT_OUTPUT": folder}
                scores[method] = score(args.url, args.truth, settings)
    expected = set(scores["stock"].delivered if "stock" in scores else args.truth.values()) - {None}
    print("\n".join(summary(scores, expected)))
    for method, result in scores.items() if args.verbose else ():
        if lines := list(map(printable, details(result, expected))):
            print(f"\n{METHODS[method][0]}:", *lines, sep="\n  ")


if __name__ == "__main__":
    main()
