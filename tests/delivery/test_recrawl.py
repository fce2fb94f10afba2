"""State that lasts: pausing, and crawling again. Each test runs on both stores."""

import logging
import shutil
import time
from functools import partial
from itertools import product
from pathlib import Path

import pytest
from scrapy import Request
from scrapy.exporters import JsonLinesItemExporter
from scrapy.utils.defer import deferred_from_coro

from canonbot.reports.summary import summarise
from tests.harness import IN_ORDER, Follower, every_content
from testsite.site import Site, prose
from testsite.sites import hard, turncoat
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page


def priced(price, note=""):
    site = Site()
    for name, extra in (("lamp", f"<b>${price}</b>"), ("desk", f"<p>Oak. {note}</p>")):
        for path in (f"/{name}", f"/{name}?ref=mail"):
            site.add(path, page(article(name, extra), f"/{name}"), name)
    return site


@pytest.fixture
def recrawl(web, state):
    """Crawls with ``CANONBOT_ONLY_NEW``, each site in place of the last."""
    served = []

    def crawl(site, *args, **settings):
        if served and site is not served[-1]:
            web.replace(served[-1], site)
        served.append(site)
        return web.crawl(
            site, *args, **{"CANONBOT_STATE": state, "CANONBOT_ONLY_NEW": True, **settings}
        )

    return crawl


def pause_after(items):
    def on_item(count, crawler):
        if count == items:
            deferred_from_coro(crawler.engine.close_spider_async(reason="shutdown"))

    return on_item


@pytest.mark.parametrize(
    ("state", "make"), [("sqlite", hard), ("redis", partial(turncoat, 75, 50))], indirect=["state"]
)
def test_pausing_gives_the_same_items_and_results_for_the_whole_run(web, state, tmp_path, make):
    site, contents = make(), []
    settings = {"JOBDIR": str(tmp_path / "job"), "CANONBOT_STATE": state, "CONCURRENT_REQUESTS": 4}
    settings["RESPONSE_MAX_ACTIVE_SIZE"] = 5000  # or a pause could come too late to pause
    settings["CANONBOT_SKIP_DOWNLOADS"] = make is not hard
    for items in (3, 20, 25, None):
        result = web.crawl(site, on_item=pause_after(items), **settings)
        assert result.stats["finish_reason"] == ("shutdown" if items else "finished")
        contents += result.contents
    assert sorted(contents) == every_content(site)
    assert {path.partition("#")[0] for path in site.truth} <= {
        p.partition("#")[0] for p in result.pages
    }


def test_an_alias_and_its_target_are_remembered_across_a_pause(web, tmp_path):
    site = Site()
    for path in ("/i/5", "/item/5"):
        site.add(path, page(article("Five"), "/item/5"))
    first, second = (web.crawl(site, paths=[p], JOBDIR=str(tmp_path / "job")) for p in site.routes)
    assert (first.paths, second.paths) == (["/i/5"], [])
    assert second.groups[0]["members"] == ["/item/5", "/i/5"]


def test_a_new_run_delivers_everything_again_with_what_was_learned(recrawl):
    site = Site()
    for number in range(24):
        answer = partial(lambda n, visit: page(article(f"T{n}", view_counter(visit))), number // 2)
        site.add(f"/a/{number // 2}{'/' * (number % 2)}", answer, str(number // 2))
    settings = {"CANONBOT_ONLY_NEW": False, "CANONBOT_SKIP_DOWNLOADS": True, **IN_ORDER}
    assert recrawl(site, **settings).stats["canonbot/fetches/again"]
    again = recrawl(site, **settings)
    assert again.contents == every_content(site)
    assert "canonbot/fetches/again" not in again.stats
    assert again.stats["canonbot/downloads/skipped"] >= 10


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
def test_an_unchanged_hard_site_delivers_nothing_and_then_one_changed_price(recrawl):
    assert recrawl(hard()).contents == every_content(hard())
    assert recrawl(hard().shuffle(1)).paths == []
    changed = hard()
    changed.add(
        "/price?v=1", page(article("Price", "<p>Price: $22.49</p>"), "/price"), linked=False
    )
    assert recrawl(changed).paths == ["/price?v=1"]


def test_a_quiet_night_says_so(recrawl):
    summaries = [summarise(recrawl(priced(10)).summary) for _ in range(2)]
    assert ["since the last run: none" in summary for summary in summaries] == [False, True]


def test_a_price_that_returns_to_an_older_value_is_a_change(recrawl):
    delivered = [recrawl(priced(price)).contents for price in (10, 12, 10, 10, 10, 12)]
    assert delivered == [["desk", "lamp"], ["lamp"], ["lamp"], [], [], ["lamp"]]


def test_noise_on_a_page_with_no_duplicate_is_no_change(recrawl):
    site = Site()
    site.add("/only", lambda visit: page(article("Only", view_counter(visit))))
    assert [recrawl(site).paths for _ in range(3)] == [["/only"], [], []]


def test_a_new_address_for_an_old_content_is_not_new(recrawl):
    site = priced(10)
    recrawl(site)
    site.add("/fresh", site.routes["/lamp"])
    result = recrawl(site, paths=["/fresh"])
    assert result.paths == []
    assert result.pages["/fresh"]["dropped"]["earlier"]


def test_an_item_that_a_pipeline_failed_on_has_not_been_delivered(recrawl):
    class Failing:
        def process_item(self, item):
            if "lamp" in item["url"]:
                raise ValueError
            return item

    site = priced(10)
    assert recrawl(site, ITEM_PIPELINES={Failing: 300}).contents == ["desk"]
    assert recrawl(site).contents == ["lamp"]


def test_a_change_in_a_compared_field_is_delivered(recrawl):
    class Stocked(Follower):
        stock = 1

        def items(self, response):
            yield {"url": response.url, "stock": self.stock if "lamp" in response.url else 0}

    crawl = partial(recrawl, priced(10), Stocked, CANONBOT_COMPARE_FIELDS="stock")
    crawl()
    Stocked.stock = 2
    assert [crawl().contents for _ in range(2)] == [["lamp"], []]


@pytest.mark.parametrize(
    "loose", [{"CANONBOT_STRATEGY": "canonical"}, {"CANONBOT_CONTENT_SELECTOR": "h1"}]
)
def test_changing_the_settings_never_causes_a_wrong_drop(recrawl, loose):
    site = Site()
    for number in "12":
        site.add(f"/{number}", page(article("List", f"<p>{number}</p>"), "/1"))
    first = recrawl(site, **loose).paths
    assert (len(first), sorted(first + recrawl(site).paths)) == (1, ["/1", "/2"])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_what_went_to_a_feed_on_a_full_disk_comes_again(recrawl, caplog):
    site = priced(10)
    recrawl(site, FEEDS={"/dev/full": {"format": "jsonlines"}})
    assert "A feed failed" in caplog.text
    assert recrawl(site).contents == ["desk", "lamp"]


def test_a_run_name_that_is_used_again_gets_a_warning(recrawl, caplog):
    site = priced(10)
    for _ in range(2):
        recrawl(site, CANONBOT_RUN="nightly")
    assert caplog.text.count("'nightly' has finished before") == 1


def test_a_file_of_format_1_still_opens_whole(web, tmp_path):
    """Made by this same crawl, through the proxy so that its URLs do not depend on a port."""
    state = shutil.copy(Path(__file__).parents[1] / "fixtures" / "format-1.sqlite3", tmp_path)
    result = crawl_fixture_site(web, state, price=12)
    assert len(result.items) == 11  # it stored no items, so each content comes once more
    assert result.summary["noise"] == {"shop.test": ['"Read # times" at span.views']}
    assert [rule["says"] for rule in result.rules] == ["shop.test/a/{x}/ is /a/{x}"]


def crawl_fixture_site(web, state, price):
    site = Site()
    site.add("http://shop.test/lamp", page(article("Lamp", f"<b>${price}</b>")))
    for number in range(10):
        for ending in ("", "/"):
            site.add(f"http://shop.test/a/{number}{ending}", page(article(f"茶 {number}")))
    if price == 10:
        for copy in "ab":
            site.add(f"http://shop.test/{copy}", lambda v: page(article("N", view_counter(v))))

    class Proxied(Follower):
        async def start(self):
            for url in site.routes:
                yield Request(url, meta={"proxy": self.origin})

    return web.crawl(site, Proxied, CANONBOT_STATE=str(state), CANONBOT_ONLY_NEW=True, **IN_ORDER)


@pytest.mark.parametrize("aliases", ["abc", "aba"])
@pytest.mark.parametrize("markup", ["<main><b>$%s</b></main>", "<aside>%s left</aside>"])
def test_a_value_that_returns_is_a_change_by_whichever_alias(recrawl, aliases, markup):
    class Reading(Follower):
        def items(self, response):
            yield {"url": response.url, "value": response.css("b::text, aside::text").get()}

    delivered = []
    for alias, value in zip(aliases + "db", (10, 12, 10, 10, 10), strict=True):
        site = Site()
        site.fallback = partial(lambda v, _: page(article("Lamp"), "/p", around=markup % v), value)
        delivered.append(len(recrawl(site, Reading, [f"/p?c={alias}"]).items))
    assert delivered == [1, 1, 1, 0, 0]


def test_a_changed_item_is_delivered_though_its_page_is_unchanged(recrawl):
    class Stocked(Follower):
        stock = 1

        def items(self, response):
            yield {"url": response.url, "at": time.time(), "name": response.css("h1::text").get()}
            yield {"url": response.url, "stock": self.stock if "lamp" in response.url else 0}

    site, delivered, both = priced(10), [], ["lamp", "lamp"]
    for Stocked.stock in (1, 2, 2, 1):
        delivered.append(recrawl(site, Stocked).contents)
    assert delivered == [["desk", "desk", "lamp", "lamp"], both, [], both]


class Buffering:
    def close_spider(self):
        raise OSError


class BufferingAsynchronously:
    async def close_spider(self):
        raise OSError


class Unfinishable(JsonLinesItemExporter):
    def finish_exporting(self):
        raise OSError


class Choking(JsonLinesItemExporter):
    def export_item(self, item):
        raise OSError


@pytest.mark.parametrize(
    "settings",
    [
        {"ITEM_PIPELINES": {Buffering: 300}},
        {"ITEM_PIPELINES": {BufferingAsynchronously: 300}},
        {"FEEDS": {"feed": {"format": "x"}}, "FEED_EXPORTERS": {"x": Unfinishable}},
        {"FEEDS": {"feed": {"format": "x"}}, "FEED_EXPORTERS": {"x": Choking}},
        {"FEEDS": {"nowhere://feed": {"format": "json"}}},
    ],
)
def test_what_could_not_be_stored_comes_again_with_logging_off(
    recrawl, settings, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    site = priced(10)
    logging.disable(logging.CRITICAL)
    try:
        assert recrawl(site, **settings).summary["contents"] == 3
    finally:
        logging.disable(logging.NOTSET)
    assert [recrawl(site).contents for _ in range(2)] == [["desk", "lamp"], []]


def test_last_nights_noise_is_measured_though_other_pages_have_spent_the_budget(recrawl):
    def offers(visit):
        return f'<div class="tip"><p>{prose(visit.number, 1)}</p></div>'

    def site(pairs):
        made = Site()
        for pair, stock in product(range(pairs), (1, 2)):
            left = f'<p class="{"s" * (pair + 1)}">{stock} left</p>'
            made.add(f"/a{pair}?v={stock}", page(article(f"Lamp {pair}", left)))
        for path in ("/tea", "/tea?from=mail"):
            made.add(path, lambda visit: page(article("Tea", offers(visit))), "tea")
        return made

    assert recrawl(site(0), **IN_ORDER).contents == ["tea"]
    assert "tea" not in recrawl(site(20), **IN_ORDER).contents
