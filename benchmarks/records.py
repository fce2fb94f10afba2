"""Records lost and aliases left, on saved pages: ``python -m benchmarks.records FOLDER``.

Each page stands at its own address and at two aliases. Copies of it declare the original, and
differ in one thing that the spider extracts and that the comparison of pages leaves out. Items
also hold the URL, a hash of it, two clocks and a random UUID.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from benchmarks.corpus import large_pages
from benchmarks.crawling import CANONBOT, STOCK, crawl
from benchmarks.processes import in_new_process
from benchmarks.serving import serving
from benchmarks.spiders import FIELDS, RecordSpider
from canonbot.reports.text import table
from testsite.site import Site, Visit

_IN_HEAD = ("title", "description")
ORIGIN = "@@origin@@"


def versions_of(
    number: int, saved: bytes, aliases: Sequence[str] = ("?ref=mail", "?utm_source=x")
) -> Iterator[tuple[str, str]]:
    """Yield (path, markup)."""
    path = f"/page/{number}"
    tree = LexborHTMLParser(saved.decode("utf-8", "replace"), scripting=True)
    own = 'link[rel~=canonical i], meta[property="og:url"], meta[name=description], head > title'
    for node in tree.css(f"{own}, meta[http-equiv=refresh i]"):
        node.decompose()
    start, _, rest = (tree.html or "").partition("<head")
    head, _, rest = rest.partition(">")
    middle, _, end = rest.rpartition("</body>")
    for kind in ("", *FIELDS):
        parts = {
            name: markup.format(number * 10 + (name == kind))
            for name, (_, markup) in FIELDS.items()
        }
        in_head = "".join(parts.pop(name) for name in _IN_HEAD)
        markup = (
            f'{start}<head{head}>{in_head}<link rel="canonical" href="{ORIGIN}{path}">'
            f"{middle}{''.join(parts.values())}</body>{end}"
        )
        queries = [f"?other={kind}"] if kind else ["", *aliases]
        yield from ((path + query, markup) for query in queries)


def _answer(markup: str, visit: Visit) -> str:
    return markup.replace(ORIGIN, visit.origin)


def _site(versions: list[tuple[str, str]]) -> Site:
    site = Site()
    for path, markup in versions:
        site.add(path, partial(_answer, markup))
    return site


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of saved .html or .html.gz pages")
    pages = large_pages(parser.parse_args().folder)
    versions = [found for number, saved in enumerate(pages) for found in versions_of(number, saved)]
    random.Random(0).shuffle(versions)
    with serving(_site, versions) as origin:
        urls = [origin + path for path, _ in versions]
        sides = [in_new_process(crawl, RecordSpider, urls, s).items for s in (STOCK, CANONBOT)]

    rows = [["", "items", "distinct records", "duplicates"]]
    for name, items in zip(("stock Scrapy", "canonbot"), sides, strict=True):
        records = {(item["url"].partition("?")[0], *map(item.get, FIELDS)) for item in items}
        rows.append([name, *map(str, (len(items), len(records), len(items) - len(records)))])
    print("\n".join(table(rows)))


if __name__ == "__main__":
    main()
