"""Canonical URLs on items, keyed records, and what changes from run to run."""

import csv
import json
import time

import pytest
from scrapy import Request
from scrapy.exceptions import DropItem

from canonbot.reports.summary import summarise
from tests.forking import Forked
from tests.harness import IN_ORDER, Follower, options, wait_until
from tests.records.nightly import AT_ONCE, Lister, Nightly, listing
from tests.stores.released import crawl_shop, restore
from testsite.site import Answer, Site, html, links
from testsite.sites import shop
from testsite.sites.template import article, page


@pytest.mark.parametrize("seed", [1, 2])
def test_every_item_bears_its_verified_canonical(web, seed):
    site = shop(12).shuffle(seed)
    site.add("/offer?v=2", page(article("Offer", "<p>$6.00</p>"), "/offer"))
    site.add("/offer", page(article("Offer", "<p>$5.00</p>"), "/offer"))
    result = web.crawl(site, CANONBOT_URL_FIELD="url")
    assert result.paths == sorted(
        g["representative"] for g in result.groups if g["members"] != ["/"]
    )
    assert "/offer?v=2" in result.paths


def test_a_url_field_that_names_another_page_is_left(web):
    class Rows(Follower):
        def items(self, response):
            yield {"url": response.urljoin("/row/1")}

    site = Site()
    site.add("/list?from=a", page(article("List"), "/list"))
    site.add("/list", page(article("List")), linked=False)
    result = web.crawl(site, Rows, CANONBOT_URL_FIELD="url")
    assert result.paths == ["/row/1"]
    assert "names another page" in summarise(result.summary)


def test_a_loaders_list_gets_the_canonical_and_stays_a_list(web):
    class Loaded(Lister):
        def items(self, response):
            yield {"url": [response.url]}

    site = Site()
    site.add("/tea?from=a", page(article("Tea"), "/tea"))
    site.add("/tea", page(article("Tea")), linked=False)
    result = web.crawl(site, Loaded, CANONBOT_URL_FIELD="url")
    assert result.items == [{"url": [f"{site.origin}/tea"]}]


def test_an_item_begun_on_an_earlier_page_gets_that_pages_canonical(web):
    class Reviewed(Lister):
        def items(self, response):
            item = {"sku": "tea", "url": response.url}
            yield response.follow("/reviews", self.end, cb_kwargs={"item": item}, dont_filter=True)

        def end(self, response, item):
            yield item

    site = Site()
    for path in ("/tea?from=a", "/tea?from=b", "/tea"):
        site.add(path, page(article("Tea"), "/tea"))
    site.add("/reviews", page(article("Reviews")), linked=False)
    result = web.crawl(
        site, Reviewed, CANONBOT_URL_FIELD="url", CANONBOT_ITEM_KEY="sku", **IN_ORDER
    )
    assert result.paths == ["/tea"]


def test_the_verdict_is_json_in_a_csv_feed(web, tmp_path):
    feed = tmp_path / "items.csv"
    web.crawl(shop(1), CANONBOT_ITEM_FIELD="verdict", FEEDS={feed.as_uri(): {"format": "csv"}})
    with feed.open(newline="") as file:
        assert {json.loads(row["verdict"])["duplicate"] for row in csv.DictReader(file)} == {False}


DAY_1 = {f"s{number}": number for number in range(40)}
DAY_2 = {**{s: p for s, p in DAY_1.items() if s != "s7"}, "s3": 99, "s30": 98, "s40": 40}
DAY_3 = {**DAY_2, "s7": 7}


def skus(items):
    return sorted((item["sku"], item["verdict"]["change"]) for item in items)


@pytest.mark.parametrize("per_page", [100, 10])
def test_a_list_from_day_to_day(web, state, per_page):
    nightly = Nightly(web, state, CANONBOT_ITEM_KEY="sku", **AT_ONCE)
    assert len(nightly.crawl(listing(DAY_1, per_page))) == 40
    assert not (nightly.result.folder / "changes.jsonl").exists()

    items = nightly.crawl(listing(DAY_2, per_page))
    assert skus(items) == [("s3", "changed"), ("s30", "changed"), ("s40", "new")]
    expected = [("changed", "s3"), ("changed", "s30"), ("gone", "s7"), ("new", "s40")]
    assert nightly.changes == expected
    repriced = next(row for row in nightly.rows if row["key"] == {"sku": "s3"})
    assert repriced["fields"] == {"price": {"old": 3, "new": 99}}
    assert "1 new, 2 changed, 1 gone" in summarise(nightly.result.summary)
    assert ">gone</em>" in (nightly.result.folder / "report.html").read_text("utf-8")

    down = Site(fallback=lambda _: Answer(status=503), routes={"/": lambda _: Answer(status=503)})
    assert (nightly.crawl(down), nightly.rows) == ([], [])
    assert skus(nightly.crawl(listing(DAY_3, per_page))) == [("s7", "back")]
    assert nightly.changes == [("back", "s7")]
    assert (nightly.crawl(listing(DAY_3, per_page)), nightly.rows) == ([], [])


@pytest.mark.parametrize(
    ("answer", "settings"),
    [
        (Answer(status=503), {}),
        (Answer(raw=lambda transport: transport.abortConnection()), {}),
        (html("<h1>Back soon</h1>", title="Maintenance"), {}),
        (page('<h1>Prices</h1><li class="row">unreadable</li>'), {}),
        (None, {"CLOSESPIDER_PAGECOUNT": 2, **IN_ORDER}),
    ],
)
def test_what_a_run_did_not_see_is_not_gone(web, tmp_path, answer, settings):
    nightly = Nightly(web, str(tmp_path / "state"), CANONBOT_ITEM_KEY="sku")
    nightly.crawl(listing(DAY_1, 5))
    nightly.crawl(listing(DAY_1, 5, {7: answer} if answer else None), **settings)
    assert nightly.rows == []


def test_what_lies_beyond_the_depth_limit_is_not_gone(web, tmp_path):
    def site():
        made = listing(DAY_1, 38)
        first = made.routes["/list/0"]
        made.routes["/list/0"] = lambda visit: first(visit).replace("</main>", links(["/list/1"]))
        del made.linked[1:]
        return made

    nightly = Nightly(web, str(tmp_path / "state"), CANONBOT_ITEM_KEY="sku")
    assert len(nightly.crawl(site())) == 40
    nightly.crawl(site(), DEPTH_LIMIT=1)
    assert nightly.rows == []


def test_a_run_that_is_killed_leaves_its_changes_for_the_next(web, state, tmp_path):
    nightly = Nightly(web, state, CANONBOT_ITEM_KEY="sku", **AT_ONCE)
    nightly.crawl(listing(DAY_1, 10))
    slow = nightly.site = web.replace(nightly.site, listing(DAY_2, 10, {3: Answer(delay=600)}))
    (tmp_path / "spider.py").write_text(
        "from tests.records import nightly\nclass Killed(nightly.Lister): pass"
    )
    settings = options(
        ADDONS='{"canonbot.Addon": 100}',
        TELNETCONSOLE_ENABLED=False,
        REMOTE_CONTROL_ENABLED=False,
        LOG_ENABLED=False,
        **nightly.settings,
    )
    arguments = ("runspider", "spider.py", f"-aorigin={slow.origin}", *settings)
    process = Forked("scrapy", *arguments, cwd=tmp_path)
    try:
        wait_until(lambda: len(slow.hits) == 5)
        time.sleep(1.5)  # the state is saved each second
    finally:
        process.kill()
    assert not (tmp_path / "out" / "changes.jsonl").exists()
    assert len(nightly.crawl(listing(DAY_2, 10))) == 3
    assert len(nightly.rows) == 4


def test_changes_are_whole_across_a_pause(web, state, tmp_path):
    nightly = Nightly(web, state, CANONBOT_ITEM_KEY="sku", **AT_ONCE)
    nightly.crawl(listing(DAY_1, 4))
    job = {"JOBDIR": str(tmp_path / "job"), "CONCURRENT_REQUESTS": 1}
    items = nightly.crawl(listing(DAY_2, 4), CLOSESPIDER_PAGECOUNT=4, **job)
    assert "gone" not in dict(nightly.changes)
    items += nightly.crawl(listing(DAY_2, 4), **job)
    assert (len(items), len(nightly.rows)) == (3, 4)


class Api(Follower):
    async def start(self):
        for order in ("up", "down"):
            yield Request(f"{self.origin}/api?{order}", method=self.settings["METHOD"])

    def parse(self, response):
        yield from response.json()


def api(rows):
    site = Site()
    for order, step in (("up", 1), ("down", -1)):
        site.add(f"/api?{order}", Answer(json.dumps(rows[::step]), content_type="application/json"))
    return site


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_an_api_in_two_orders_gives_each_record_once(web, state, method):
    rows = [{"sku": sku, "price": price} for sku, price in DAY_1.items()]
    nightly = Nightly(web, state, Api, CANONBOT_ITEM_KEY="sku", METHOD=method, **AT_ONCE)
    assert len(nightly.crawl(api(rows))) == 40
    assert {row["reason"] for row in nightly.result.dropped} == {"record"}
    assert skus(nightly.crawl(api([{"sku": "s0", "price": 5}, *rows[2:]]))) == [("s0", "changed")]
    assert nightly.changes == [("changed", "s0"), ("gone", "s1")]


def test_one_key_with_other_fields_is_kept_and_an_item_without_the_key_is_counted(web, tmp_path):
    rows = [{"sku": "a", "price": 1}, {"sku": "a", "price": 2}, {"price": 3}]
    result = web.crawl(api(rows), Api, CANONBOT_ITEM_KEY="sku", METHOD="GET")
    assert sorted(item["price"] for item in result.items) == [1, 2, 3, 3]
    summary = summarise(result.summary)
    assert "Kept 1 item whose key" in summary and "2 items had no CANONBOT_ITEM_KEY" in summary
    stored = b"".join(path.read_bytes() for path in result.folder.glob("state/*"))
    assert b"price" in stored and b'"price": ' not in stored


def test_half_a_surrogate_pair_in_a_value_does_not_cost_the_list_of_changes(web, tmp_path):
    nightly = Nightly(web, str(tmp_path / "state"), Api, CANONBOT_ITEM_KEY="sku", METHOD="GET")
    nightly.crawl(api([{"sku": "a", "name": "Tea"}]))
    nightly.crawl(api([{"sku": "a", "name": "Tea \ud83c"}]))
    assert [row["fields"] for row in nightly.rows] == [
        {"name": {"old": "Tea", "new": "Tea \ud83c"}}
    ]


class FailsOnce:
    def __init__(self):
        self.seen = set()

    def process_item(self, item):
        if item["sku"] not in self.seen:
            self.seen.add(item["sku"])
            raise DropItem if item["price"] % 2 else OSError
        return item


def test_a_record_that_a_pipeline_lost_is_delivered_by_its_copy(web):
    rows = [{"sku": sku, "price": price} for sku, price in DAY_1.items()]
    settings = {"CANONBOT_ITEM_KEY": "sku", "METHOD": "GET", "ITEM_PIPELINES": {FailsOnce: 100}}
    assert sorted(i["sku"] for i in web.crawl(api(rows), Api, **settings).items) == sorted(DAY_1)


class Priced(Follower):
    def items(self, response):
        yield {"url": response.url, "price": response.css("b::text").get()}


def products(prices, query, removed=()):
    site = Site()
    for name, price in prices.items():
        body = page(article(name, f"<b>{price}</b>"), f"/{name}")
        site.add(f"/{name}?{query}", Answer(status=404) if name in removed else body)
        site.add(f"/{name}", body, linked=False)
    return site


@pytest.mark.parametrize("only_new", [True, False])
def test_without_a_key_each_content_has_a_row(web, state, only_new):
    prices = dict.fromkeys("abcdefgh", "1.00")
    nightly = Nightly(
        web, state, Priced, CANONBOT_ONLY_NEW=only_new, CANONBOT_URL_FIELD="url", **AT_ONCE
    )
    nightly.crawl(products(prices, "mon"))
    later = {name: price for name, price in prices.items() if name != "b"} | {"a": "2.00", "z": "3"}
    items = nightly.crawl(products(later, "tue"))
    assert nightly.changes == [("changed", "/a"), ("gone", "/b"), ("new", "/z")]
    assert len(items) == (2 if only_new else 8)
    changed = next(row for row in nightly.rows if row["change"] == "changed")
    assert changed["fields"] == {"price": {"old": "1.00", "new": "2.00"}}
    items = nightly.crawl(products(later | {"b": "1.00"}, "tue", removed="c"))
    assert nightly.changes == [("back", "/b"), ("gone", "/c")]
    assert [i["url"][-2:] for i in items if i["verdict"]["change"] != "unchanged"] == ["/b"]


@pytest.mark.parametrize("key", ["", "url"])
def test_a_state_of_format_1_gives_only_true_changes(web, state, tmp_path, monkeypatch, key):
    monkeypatch.chdir(tmp_path)
    restore("format-1-finished", state)
    settings = {"CANONBOT_STATE": state, "CANONBOT_ONLY_NEW": True, "CANONBOT_OUTPUT": "out"}

    def crawl(numbers, **changes):
        delivered = crawl_shop(web, numbers, CANONBOT_ITEM_KEY=key, **changes, **settings)
        rows = map(json.loads, (tmp_path / "out" / "changes.jsonl").read_text().splitlines())
        return delivered, sorted((row["change"], row["url"][17:]) for row in rows)

    assert crawl([*range(10), 5000]) == ([*range(10), 5000], [("new", "5000")])
    assert crawl([*range(9), 5000], noted=[2], **AT_ONCE) == (
        [2],
        [("changed", "2"), ("gone", "9")],
    )
