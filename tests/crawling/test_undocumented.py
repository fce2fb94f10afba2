"""What canonbot relies on beyond the documented API. If one fails, Scrapy has changed."""

import ast
import re
from datetime import date
from pathlib import Path

import pytest
import scrapy

import canonbot
from canonbot.crawling.meta import SCRAPY_KEYS
from canonbot.crawling.undocumented import PROXY_BY_SCHEME, SLOT_STAMP, FeedEncoder
from tests.forking import run_forked
from tests.harness import Follower, options
from testsite.site import Site, html

USES_OF_META = r"""(?x)
    meta(?:\.get|\.pop|\.setdefault)? [\[(] \s* "([a-z]\w+)"
    | "([a-z]\w+)" \s+ (?:not\s+)? in \s+ [\w.]*meta\b
    | :reqmeta:`(\w+)`
"""
SPIDER = """
from scrapy import Spider, signals
from canonbot.crawling.undocumented import is_a_crawl

class Asking:
    @classmethod
    def from_crawler(cls, crawler):
        print(f"is a crawl: {is_a_crawl(crawler.spider)}")
        return cls()

class One(Spider):
    name = "one"

    def parse(self, response):
        '@url {url}'
"""


def sources(package):
    return [path.read_text("utf-8") for path in Path(package.__file__).parent.rglob("*.py")]


def test_the_list_of_meta_keys_is_scrapys():
    texts = sources(scrapy)
    used = {name for text in texts for found in re.findall(USES_OF_META, text) for name in found}
    # "rule" is read with the spider's rules, and "site" is in an example of a docstring.
    assert used - SCRAPY_KEYS == {"", "rule", "site"}
    assert {key for key in SCRAPY_KEYS if not any(f'"{key}"' in text for text in texts)} == set()


class MetaTaker(Follower):
    def parse(self, response):
        yield dict(response.meta)


def test_a_proxy_from_the_environment_is_marked(web, monkeypatch):
    site = web.serve(Site(fallback=lambda visit: html("")))
    monkeypatch.setenv("http_proxy", site.origin)
    monkeypatch.setenv("no_proxy", "")
    (meta,) = web.crawl(site, MetaTaker).items
    assert (meta["proxy"], meta[PROXY_BY_SCHEME]) == (site.origin, True)


def test_a_slot_that_scrapy_chose_is_stamped(web):
    (meta,) = web.crawl(Site(), MetaTaker).items
    assert meta[SLOT_STAMP] == meta["download_slot"]


def test_the_encoder_writes_what_a_feed_does():
    item = {"day": date(2026, 3, 1), "sizes": {1}, "odd": Ellipsis}
    assert FeedEncoder().encode(item) == '{"day": "2026-03-01", "sizes": [1], "odd": "Ellipsis"}'


@pytest.mark.parametrize(
    "command", ["crawl one", "fetch {url}", "parse {url} --spider one", "check", "shell -c 1"]
)
def test_only_a_crawl_is_one(web, tmp_path, command):
    url = f"{web.serve(Site()).origin}/"
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = project\n")
    (tmp_path / "project.py").write_text(
        f"SPIDER_MODULES = ['project']\n{SPIDER}".replace("{url}", url)
    )
    settings = options(
        DOWNLOADER_MIDDLEWARES='{"project.Asking": 1}',
        TELNETCONSOLE_ENABLED=False,
        REMOTE_CONTROL_ENABLED=False,
    )
    done = run_forked("scrapy", *command.format(url=url).split(), *settings, cwd=tmp_path)
    assert f"is a crawl: {command == 'crawl one'}" in done.stdout, done.stderr


def test_no_private_attribute_of_a_library_is_touched():
    nodes = [node for text in sources(canonbot) for node in ast.walk(ast.parse(text))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    ours = {node.attr for node in attributes if ast.unparse(node.value) == "self"}
    ours |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    private = {node.attr for node in attributes if re.match("_[a-z]", node.attr)}
    assert private - ours <= {"_replace", "_make", "_asdict"}  # documented, for named tuples
