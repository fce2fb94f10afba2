"""``canonbot resolve``: which rows stay, and what they bear."""

import csv
import hashlib
import json
import time
from datetime import UTC, datetime
from uuid import UUID, uuid4

import pytest

from tests.feeds.conftest import OTHER, A, B, C, page, read_lines, write_lines
from tests.harness import Follower
from testsite.site import Site, prose
from testsite.sites import template
from testsite.sites.shops import shop


@pytest.fixture
def resolve(folder, tmp_path, command):
    def run(rows, *options):
        feed, new = write_lines(tmp_path / "items.jsonl", rows), tmp_path / "new.jsonl"
        status, _, err = command("resolve", folder, feed, "-o", new, *options)
        assert (status, err) == (0, "")
        return read_lines(new)

    return run


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


def test_rows_bear_their_group_and_unknown_rows_pass_and_are_counted(folder, tmp_path, command):
    unknown = [{"url": "http://h/x\ud800"}, {"url": None}, {"price": 5}]
    rows = [{"url": url, "price": 5} for url in (B, A, OTHER)] + unknown
    feed, new = write_lines(tmp_path / "items.jl", rows), tmp_path / "new.jsonl"
    before = feed.read_bytes()
    status, out, _ = command("resolve", folder, feed, "-o", new)
    assert read_lines(new) == [
        {"url": A, "price": 5, "aliases": [B, C]},
        {"url": OTHER, "price": 5, "aliases": []},
        *unknown,
    ]
    assert status == 0 and feed.read_bytes() == before
    assert "Read 6 rows, and wrote 5" in out
    assert [line.rpartition(": ")[2] for line in out.splitlines()[1:]] == ["1", "1", "3"]


@pytest.mark.parametrize(
    "value",
    [
        lambda url: url,
        lambda url: A,
        lambda url: f"{url}#price",
        md5,
        lambda url: md5(url)[:12],
        lambda url: time.time() - 1 - len(url) / 10,
        lambda url: datetime.fromtimestamp(time.time() - len(url) / 3, UTC).isoformat(),
        lambda url: {"group": md5(url + "x"), "url": url, "verdict": url[-1], "duplicate": False},
    ],
)
def test_a_value_that_comes_from_the_address_or_the_crawl_is_excused(resolve, value):
    rows = [
        {"url": url, "x": value(url), "position": n, "debug": {"n": n}}
        for n, url in enumerate((A, B, C))
    ]
    assert resolve(rows) == [{**rows[0], "aliases": [B, C]}]


@pytest.mark.parametrize(
    "one, other",
    [
        (5, 6),
        (5, "5"),
        (None, ""),
        ([1, 2], [2, 1]),
        ("a b", "ab"),
        ("2020-01-01 10:00:00", "2020-01-01 10:00:01"),
        (2_100_000_000.5, 2_100_000_001.5),
        (md5("one"), md5("two")),
        ("a", "1"),
        (str(UUID(int=1, version=4)), str(UUID(int=2, version=4))),
    ],
)
def test_rows_that_differ_in_data_both_stay(resolve, one, other):
    rows = resolve([{"url": A, "x": one}, {"url": C, "x": other}])
    assert [(row["url"], row["x"]) for row in rows] == [(A, one), (A, other)]


def test_a_field_that_kept_a_duplicate_in_the_crawl_gets_no_excuse(resolve, folder):
    kept = {"items": 1, "fields": ["offer"], "compared_with": A}
    write_lines(folder / "pages.jsonl", [page(A), page(B, kept=kept)])
    assert len(resolve([{"url": url, "offer": str(uuid4())} for url in (A, B)])) == 2


@pytest.mark.parametrize("urls, left", [("AA", 2), ("ABAB", 2), ("ABBBC", 3), ("ABC", 1)])
def test_equal_rows_stay_as_often_as_one_page_gave_them(resolve, urls, left):
    assert len(resolve([{"url": {"A": A, "B": B, "C": C}[u], "x": 1} for u in urls])) == left


def test_a_row_whose_url_was_overwritten_with_the_canonical_still_agrees(resolve):
    overwritten = {"url": A, "source": B, "id": md5(B)}
    rows = resolve([overwritten, {"url": C, "source": C, "id": md5(C)}])
    assert rows == [{**overwritten, "aliases": [B, C]}]


def test_a_pages_links_to_its_own_aliases_all_stay(resolve):
    assert [row["link"] for row in resolve([{"url": A, "link": url} for url in (B, C)])] == [B, C]


def test_anchors_are_kept_and_tell_rows_apart(resolve):
    rows = resolve([{"url": url} for url in (f"{B}#one", f"{C}#two", f"{C}#one")])
    assert [row["url"] for row in rows] == [f"{A}#one", f"{A}#two"]


def test_a_url_in_two_groups_is_left_alone(resolve, folder):
    write_lines(folder / "pages.jsonl", [page(A), page(B), page(B, "2", B, rendered=True)])
    assert resolve([{"url": B}]) == [{"url": B}]


def test_other_fields_can_be_named_and_a_loaders_list_stays_a_list(resolve):
    rows = resolve([{"link": [B], "aliases": "Al"}], "--field", "link", "--aliases-field", "also")
    assert rows == [{"link": [A], "aliases": "Al", "also": [B, C]}]


class Stamper(Follower):
    allowed_domains = ["127.0.0.1"]

    def items(self, response):
        yield {
            "url": response.url,
            "name": response.css("h1::text").get(),
            "id": md5(response.url),
            "token": str(uuid4()),
            "at": datetime.now(),
        }


@pytest.mark.parametrize("dry_run", [False, True])
def test_each_content_of_the_shop_is_left_once_with_its_addresses(web, tmp_path, command, dry_run):
    site = shop(products=4)
    for path in ("/gift", "/gift?ref=mail", "/shop/gift"):
        site.add(path, template.page(f"<h1>Gift</h1><p>{prose('gift')}</p>"), "gift")
    readers = {"jsonl": read_lines, "json": lambda path: json.loads(path.read_text())}
    readers["csv"] = lambda path: [
        {**row, "aliases": row["aliases"].split()}
        for row in csv.DictReader(path.read_text().splitlines())
    ]
    feeds = {str(tmp_path / f"items.{kind}"): {"format": kind} for kind in readers}
    settings = {"CANONBOT_DROP": not dry_run, "CANONBOT_ITEM_FIELD": "verdict", "FEEDS": feeds}
    url_field = "" if dry_run else "url"
    result = web.crawl(site.shuffle(3), Stamper, CANONBOT_URL_FIELD=url_field, **settings)
    addresses = {}
    for path, content in site.truth.items():
        addresses.setdefault(content, []).append(site.origin + path)
    expected = sorted((urls[0], sorted(urls[1:])) for urls in addresses.values())
    assert len(result.items) == len(site.truth if dry_run else expected)
    for kind, read in readers.items():
        new = tmp_path / f"new.{kind}"
        assert command("resolve", result.folder, tmp_path / f"items.{kind}", "-o", new)[0] == 0
        assert sorted((row["url"], row["aliases"]) for row in read(new)) == expected


class Jobs(Follower):
    allowed_domains = ["127.0.0.1"]

    def follow(self, response, href):
        return response.follow(href, self.employer, cb_kwargs={"job": str(uuid4())})

    def employer(self, response, job):
        yield {"url": response.url, **dict.fromkeys(self.settings.getlist("FIELDS"), job)}


@pytest.mark.parametrize(
    "settings",
    [
        {"FIELDS": "job"},
        {"FIELDS": "job", "CANONBOT_ITEM_KEY": "job", "CANONBOT_IGNORE_META": "job"},
        {"FIELDS": "job", "CANONBOT_DROP": False},
        {},
    ],
)
def test_rows_that_the_crawl_kept_apart_all_stay(web, tmp_path, command, settings):
    site, feed, new = Site(), tmp_path / "items.jsonl", tmp_path / "new.jsonl"
    for number in range(3):
        site.add(f"/employer?from={number}", template.page(template.article("Clinic")))
    result = web.crawl(site, Jobs, FEEDS={str(feed): {"format": "jsonl"}}, **settings)
    assert command("resolve", result.folder, feed, "-o", new)[0] == 0
    assert [len(row["aliases"]) for row in read_lines(new)] == [2, 2, 2]


def test_a_group_of_thousands_leaves_one_row_with_every_alias(resolve, folder):
    aliases = sorted(f"{A}?v={number}" for number in range(3000))
    write_lines(folder / "pages.jsonl", map(page, [A, *aliases]))
    rows = resolve([{"url": url, "source": url} for url in aliases])
    assert rows == [{"url": A, "source": aliases[0], "aliases": aliases}]
