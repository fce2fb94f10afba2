"""``auto`` on saved pages, served with noise: ``python -m benchmarks.noisy FOLDER``.

Each page stands at its own address and at two aliases. Copies of it, with another price, sentence
or image, declare the original all the same. Every reply has a new clock, counter, advert and
sidebar.
"""

import argparse
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import dropwhile
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser, LexborNode

from benchmarks.corpus import large_pages
from benchmarks.crawling import CANONBOT, TitleSpider, crawl
from benchmarks.processes import in_new_process
from benchmarks.serving import serving
from canonbot.reports.text import table
from testsite.site import Site, Visit, prose

ORIGINAL, ALIAS = "original", "alias"

_ORIGIN, _INLINE, _SIDEBAR = "@@origin@@", "@@inline@@", "@@sidebar@@"
_AMOUNT = re.compile(r"(?<=[$£€¥])\s?\d|\d(?=\s?€)")
_UNSEEN = ("script", "style", "noscript", "template")


def _after_heading(tree: LexborHTMLParser) -> Iterator[LexborNode]:
    """Less the menus, sidebars and footers, where an amount or an image is not the page's own."""
    assert tree.body is not None
    beside = {n.mem_id for frame in tree.css("nav, aside, footer") for n in frame.traverse(True)}
    nodes = dropwhile(lambda node: node.tag != "h1", tree.body.traverse(include_text=True))
    return (node for node in nodes if node.mem_id not in beside)


def _texts(tree: LexborHTMLParser) -> list[LexborNode]:
    nodes = (node for node in _after_heading(tree) if node.is_text_node)
    return [node for node in nodes if node.parent is not None and node.parent.tag not in _UNSEEN]


def _other_price(tree: LexborHTMLParser) -> bool:
    """The first amount after the heading."""
    node = next((node for node in _texts(tree) if _AMOUNT.search(node.text())), None)
    if node is not None:
        node.replace_with(_AMOUNT.sub(lambda digit: f"{digit[0]}1", node.text(), count=1))
    return node is not None


def _other_sentence(tree: LexborHTMLParser) -> bool:
    """The first long text after the heading."""
    node = next((node for node in _texts(tree) if len(node.text(strip=True)) > 120), None)
    if node is not None:
        node.replace_with(f"{node.text()} That is no longer so.")
    return node is not None


def _other_image(tree: LexborHTMLParser) -> bool:
    """The first photograph after the heading."""
    images = (node for node in _after_heading(tree) if node.tag == "img")
    node = next((node for node in images if ".jp" in node.attrs.sget("src")), None)
    if node is not None:
        node.attrs["src"] = node.attrs.sget("src").replace(".jp", "-b.jp")
    return node is not None


EDITS: dict[str, Callable[[LexborHTMLParser], bool]] = {
    "other price": _other_price,
    "other sentence": _other_sentence,
    "other image": _other_image,
}


def _versions(number: int, saved: bytes) -> Iterator[tuple[str, str, str]]:
    """Yield (kind, path, markup), with the page's own declarations replaced."""
    path = f"/page/{number}"
    for kind in (ORIGINAL, *EDITS):
        tree = LexborHTMLParser(saved.decode("utf-8", "replace"), scripting=True)
        if kind != ORIGINAL and not EDITS[kind](tree):
            continue
        for node in tree.css('link[rel~=canonical i], meta[property="og:url"]'):
            node.decompose()
        assert tree.body is not None
        tree.body.insert_child(_SIDEBAR)
        if heading := tree.css_first("h1"):
            heading.insert_after(_INLINE)
        else:
            tree.body.insert_child(_INLINE)
        declaration = f'<link rel="canonical" href="{_ORIGIN}{path}"></head>'
        markup = (tree.html or "").replace("</head>", declaration, 1)
        if kind == ORIGINAL:
            yield ORIGINAL, path, markup
            yield from ((ALIAS, alias, markup) for alias in (f"{path}?ref=mail", f"/p/{number}"))
        else:
            yield kind, f"{path}?{kind.replace(' ', '=')}", markup


def _with_noise(markup: str, visit: Visit) -> str:
    advert, stories = random.randrange(1000), random.sample(range(1000), 5)
    inline = (
        f"<span>Served at {time.strftime('%H:%M:%S')}</span><span>{visit.number} views</span>"
        f'<div class="promo"><a href="/ad/{advert}"><img src="/ad/{advert}.png">'
        f"{prose(advert, 1)}</a></div>"
    )
    links = "".join(f'<li><a href="/story/{n}">{prose(n, 1)}</a></li>' for n in stories)
    markup = markup.replace(_ORIGIN, visit.origin).replace(_INLINE, inline)
    return markup.replace(_SIDEBAR, f'<ul class="popular">{links}</ul>')


def _site(versions: list[tuple[str, str, str]]) -> Site:
    site = Site()
    for _, path, markup in versions:
        site.add(path, partial(_with_noise, markup))
    return site


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of saved .html or .html.gz pages")
    pages = large_pages(parser.parse_args().folder)
    versions = [found for number, saved in enumerate(pages) for found in _versions(number, saved)]
    random.Random(0).shuffle(versions)
    with serving(_site, versions) as origin:
        kinds = {origin + path: kind for kind, path, _ in versions}
        crawled = in_new_process(crawl, TitleSpider, list(kinds), CANONBOT)

    urls = [item["url"] for item in crawled.items]
    served, delivered = Counter(kinds.values()), Counter(kinds[url] for url in urls)
    plain = [url.partition("?")[0] for url in urls if kinds[url] in (ORIGINAL, ALIAS)]
    distinct = len({url.rpartition("/")[2] for url in plain})
    delivered[ORIGINAL], delivered[ALIAS] = distinct, len(plain) - distinct
    rows = [[kind, str(served[kind]), str(delivered[kind])] for kind in (ORIGINAL, ALIAS, *EDITS)]
    print("\n".join(table([["", "served", "delivered"], *rows])))
    print(f"Extra requests: {crawled.requests - len(kinds)}")


if __name__ == "__main__":
    main()
