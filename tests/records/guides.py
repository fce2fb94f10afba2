"""The guides' own spiders and pipelines, run night after night on small sites."""

import json
import logging
import re
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partialmethod
from logging.handlers import BufferingHandler

import pytest

from tests.harness import ROOT
from tests.manual import blocks
from testsite.site import Answer, Site, html, prose
from testsite.sites.template import article, page


def _load(guide, file, *names):
    """A block's source and classes. Its lines keep their numbers, as Scrapy reads the callbacks."""
    path = ROOT / "docs" / "guides" / guide
    source = next(code for code in blocks(path, "python") if code.startswith(f"# {file}\n"))
    above = "\n" * path.read_text("utf-8").partition(source)[0].count("\n")
    module = {"__name__": __name__}
    exec(compile(above + source, str(path), "exec"), module)
    return source, *(module[name] for name in names)


PRICES_PY, Prices, Table = _load("prices.md", "prices.py", "Prices", "Table")
_, Pages = _load("search.md", "pages.py", "Pages")


class Rows(Prices):
    """Takes its items from the list, and opens no product's page."""

    def parse(self, response):
        for row in response.css("li.row"):
            yield from self.parse_product(row)
        yield from response.follow_all(css="a[rel=next]")


class WithUrl(Prices):
    def parse_product(self, response):
        for item in super().parse_product(response):
            yield item | {"url": response.url}


class Sections(Pages):
    def parse(self, response):
        for section in response.css("section"):
            text = " ".join(section.css("p::text").getall())
            yield {"url": f"{response.url}#{section.attrib['id']}", "text": text}
        yield from response.follow_all(css="nav.menu a")


@dataclass
class Night:
    """What a user can see after one crawl. URLs on the first site are given as paths."""

    items: list
    rows: list
    doubts: list
    table: dict
    hits: dict
    stats: dict
    log: list

    @property
    def delivered(self):
        return sorted((item.get("sku") or item.get("url") for item in self.items), key=str)

    @property
    def changes(self):
        return sorted((row["change"], _name(row)) for row in self.rows)

    @property
    def gone(self):
        return [name for change, name in self.changes if change == "gone"]

    @property
    def doubted(self):
        return sorted(map(_name, self.doubts))

    @property
    def is_quiet(self):
        return not (self.items or self.rows or self.warnings)

    @property
    def held(self):
        return self.stats.get("canonbot/warnings/many_missing", 0)

    @property
    def summary(self):
        """Each of its lines, with the level at which it was logged."""
        found = (record for record in self.log if record.getMessage().startswith("Summary:"))
        return [(r.levelname, line) for r in found for line in r.getMessage().splitlines()[1:]]

    @property
    def warnings(self):
        return [line for _, line in self.summary if line.startswith("Warning:")]

    def row(self, change):
        (row,) = (row for row in self.rows if row["change"] == change)
        return row


def _name(row):
    return (row["key"] or {}).get("sku") or row["url"]


class Guide:
    """One folder, one state and one table, for every night of a test."""

    paths = ()
    database = query = ""

    def __init__(self, web, spider, **settings):
        self.web, self.spider, self.site = web, spider, web.serve(Site())
        self.origin = self.site.origin
        self.settings = {"RETRY_ENABLED": False, **settings}

    def serve(self, answers, site=None):
        """Any other path answers 404."""
        site = site or self.site
        site.routes.clear()
        site.hits.clear()
        for path, answer in answers.items():
            site.add(path, answer, linked=False)

    def crawl(self, answers, start=(), arguments=(), on_item=None, may_fail=False, **settings):
        """Unless it ``may_fail``, a crawl must log no error, such as one in the guide's handler."""
        self.serve(answers)
        urls = [self.origin + url if url.startswith("/") else url for url in start or self.paths]

        class Tonight(self.spider):
            custom_settings = {**self.spider.custom_settings, **self.settings, **settings}
            __init__ = partialmethod(self.spider.__init__, start_urls=urls, **dict(arguments))

        with pytest.MonkeyPatch.context() as patch, _log() as log:
            patch.chdir(self.web.folder)
            result = self.web.crawl(self.site, Tonight, on_item=on_item)
        errors = [record.getMessage() for record in log if record.levelno >= logging.ERROR]
        assert may_fail or not errors, errors
        return Night(
            items=[{name: self._local(value) for name, value in i.items()} for i in result.items],
            rows=self._read(result.folder / "changes.jsonl"),
            doubts=self._read(result.folder / "doubts.jsonl"),
            table=self.table(),
            hits=self.site.hits.copy(),
            stats=result.stats,
            log=log,
        )

    def table(self, query=None):
        with closing(sqlite3.connect(self.web.folder / self.database)) as db:
            return {self._local(key): value for key, value in db.execute(query or self.query)}

    def _local(self, value):
        return value.replace(f"{self.origin}/", "/") if isinstance(value, str) else value

    def _read(self, path):
        text = path.read_text("utf-8") if path.exists() else ""
        return [json.loads(line) for line in self._local(text).splitlines()]


class PriceGuide(Guide):
    paths = ("/teas",)
    database, query = "shop.db", "SELECT sku, price FROM prices"

    def __init__(self, web, spider=Prices, **settings):
        super().__init__(web, spider, **settings)


class SearchGuide(Guide):
    paths = ("/",)
    database, query = "index.db", "SELECT url, text FROM pages"

    def __init__(self, web, spider=Pages, **settings):
        super().__init__(web, spider, **settings)


@contextmanager
def _log():
    handler, ours = BufferingHandler(capacity=10**6), logging.getLogger("canonbot")
    level = ours.level
    ours.setLevel(logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.root.removeHandler(handler)
        ours.setLevel(level)


def mentions(line, number):
    return re.search(rf"(?<![\w.]){number}(?!\w)", line) is not None


def error(status):
    return Answer(html(f"<h1>Error {status}</h1>"), status, [("Retry-After", "0")])


def teas(count, first=0):
    return {f"T{n:02}": str(100 + n) for n in range(first, first + count)}


def without(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}


def offer(sku, price, stock="In stock"):
    return f'<b class="sku">{sku}</b> <b class="price">{price}</b> <b class="stock">{stock}</b>'


def product(sku, price, stock="In stock"):
    return page(article(f"Tea {sku}", f"<p>{offer(sku, price, stock)}</p>"))


def products(prices):
    return {f"/tea/{sku}": product(sku, price) for sku, price in prices.items()}


def shelf(paths, more=""):
    entries = "".join(f'<li><a class="product" href="{path}">{path}</a></li>' for path in paths)
    return page(f"<h1>Our teas</h1><ul>{entries}</ul>{more}")


def price_list(prices, more=""):
    entries = "".join(f'<li class="row">{offer(*pair)}</li>' for pair in prices.items())
    return page(f"<h1>Our teas</h1><ul>{entries}</ul>{more}")


def paged(prices, per_page, draw=price_list):
    """``/teas``, ``/teas?page=2`` and so on, each with a link to the next."""
    pairs, answers = list(prices.items()), {}
    for number, first in enumerate(range(0, len(pairs), per_page), start=1):
        is_last = first + per_page >= len(pairs)
        more = "" if is_last else f'<a rel="next" href="/teas?page={number + 1}">Next</a>'
        path = "/teas" if number == 1 else f"/teas?page={number}"
        answers[path] = draw(dict(pairs[first : first + per_page]), more)
    return answers


def shop(prices, per_page=1000):
    """A list that links to a page for each product."""
    lists = paged(prices, per_page, lambda part, more: shelf(products(part), more))
    return lists | products(prices)


def topics(*names):
    return {f"/{name}": page(article(name)) for name in names}


def sections(title, texts):
    parts = (f'<section id="{name}"><p>{text}</p></section>' for name, text in texts.items())
    return page(f"<h1>{title}</h1>{''.join(parts)}")


def manual(answers, linked=None):
    """The home page's links are in its menu, so its own text never changes."""
    paths = answers if linked is None else linked
    menu = "".join(f'<a href="{path}">{path}</a>' for path in paths)
    home = page(f"<h1>Welcome</h1><p>{prose('home')}</p>", around=f'<nav class="menu">{menu}</nav>')
    return {"/": home, **answers}
