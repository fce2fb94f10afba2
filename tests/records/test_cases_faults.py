"""Nights that go wrong on the user's side. The table is right again after the next good ones."""

import sys

import pytest
from scrapy.pipelines.files import FilesPipeline

from tests.forking import run_forked
from tests.harness import options
from tests.manual import ORIGIN, QUIET
from tests.records.guides import PRICES_PY, PriceGuide, Prices, Table, error, shop, teas
from testsite.site import Answer

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

USUAL = teas(3) | {"T00": "5"}
BRIEFLY = USUAL | {"T00": "6", "T50": "150"}

# The guide's table fits in 16 KB, so only the state feels the limit.
FAULTY_PY = """
import os, resource, signal
from scrapy import signals

def kill():
    os.kill(os.getpid(), signal.SIGKILL)

def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (16_384, 16_384))

class Faulty(Prices):
    count = 0

    async def start(self):
        self.crawler.signals.connect(self.strike, getattr(signals, self.moment))
        async for request in super().start():
            yield request

    def strike(self):
        self.count += 1
        if self.count == int(self.times):
            globals()[self.fault]()
"""


def crawl_in_a_process(guide, fault, moment, times):
    """The fault strikes once Scrapy has sent the signal ``moment`` so many ``times``."""
    guide.serve(shop(BRIEFLY))
    folder = guide.web.folder
    (folder / "faulty.py").write_text(PRICES_PY.replace(ORIGIN, guide.origin) + FAULTY_PY)
    arguments = ["-a", f"fault={fault}", "-a", f"moment={moment}", "-a", f"times={times}"]
    settings = [*QUIET, *options(LOG_LEVEL="ERROR")]
    return run_forked("scrapy", "runspider", "faulty.py", *arguments, *settings, cwd=folder)


def assert_recovers(guide):
    assert guide.crawl(shop(USUAL)).table["T00"] == "5"
    assert guide.crawl(shop(USUAL)).table == USUAL


def test_the_table_recovers_from_a_dry_run(web):
    guide = PriceGuide(web)
    guide.crawl(shop(USUAL))
    assert guide.crawl(shop(BRIEFLY), CANONBOT_DROP=False).table == BRIEFLY
    assert_recovers(guide)


@needs_posix
@pytest.mark.parametrize(("fault", "status"), [("kill", -9), ("fill_disk", 1)])
def test_the_table_recovers_from_a_fault_after_it_was_written(web, fault, status):
    guide = PriceGuide(web)
    guide.crawl(shop(USUAL))
    assert crawl_in_a_process(guide, fault, "item_scraped", 2).returncode == status
    assert guide.table() == BRIEFLY
    assert_recovers(guide)


@needs_posix
def test_a_full_disk_stops_the_crawl_before_any_change_is_delivered(web):
    guide = PriceGuide(web)
    guide.crawl(shop(USUAL))
    done = crawl_in_a_process(guide, "fill_disk", "response_received", 1)
    assert done.returncode == 1 and "prices.sqlite3" in done.stderr
    assert guide.table() == USUAL
    assert guide.crawl(shop(BRIEFLY)).table == BRIEFLY


@pytest.fixture
def redis(start_redis, web):
    web.expects_errors = True
    return start_redis("--appendonly", "yes")


def test_the_table_recovers_when_redis_left_after_it_was_written(web, redis):
    guide = PriceGuide(web, CANONBOT_STATE=redis.url)
    guide.crawl(shop(USUAL))

    def stop_redis(count, crawler):
        if count == 2:
            redis.stop()

    night = guide.crawl(shop(BRIEFLY), on_item=stop_redis, may_fail=True)
    assert night.table == BRIEFLY and night.stats["finish_reason_error"]
    redis.start()
    assert_recovers(guide)


def test_the_loss_of_redis_stops_the_crawl_before_any_change_is_delivered(web, redis):
    guide = PriceGuide(web, CANONBOT_STATE=redis.url, CONCURRENT_REQUESTS=2)
    guide.crawl(shop(USUAL))
    site = shop(BRIEFLY | teas(100, first=100))

    def stop_redis(visit):
        redis.stop()
        return site["/teas"]

    night = guide.crawl(site | {"/teas": stop_redis}, may_fail=True)
    assert night.stats["finish_reason_error"] and len(night.hits) < len(site)
    assert (night.items, night.table) == ([], USUAL)
    redis.start()
    assert guide.crawl(shop(BRIEFLY)).table == BRIEFLY


def test_a_change_that_a_pipeline_raised_on_comes_again(web):
    class Broken:
        def process_item(self, item):
            raise ConnectionError("The database is away")

    guide, prices = PriceGuide(web), USUAL | {"T00": "6"}
    guide.crawl(shop(USUAL))
    night = guide.crawl(shop(prices), may_fail=True, ITEM_PIPELINES={Broken: 200, Table: 300})
    assert (night.gone, night.table) == ([], USUAL)
    night = guide.crawl(shop(prices))
    assert (night.delivered, night.table) == (["T00"], prices)
    assert guide.crawl(shop(prices)).is_quiet


def test_an_item_whose_file_could_not_be_fetched_passes_and_comes_again(web):
    class WithLabels(Prices):
        def parse_product(self, response):
            for item in super().parse_product(response):
                yield item | {"file_urls": [response.urljoin(f"/label/{item['sku']}.txt")]}

    store, pipelines = web.folder / "files", {FilesPipeline: 1, Table: 300}
    guide = PriceGuide(web, WithLabels, ITEM_PIPELINES=pipelines, FILES_STORE=str(store))
    labels = {f"/label/{sku}.txt": Answer(sku, content_type="text/plain") for sku in USUAL}
    site = shop(USUAL) | labels
    assert guide.crawl(site | {"/label/T01.txt": error(503)}, may_fail=True).table == USUAL
    assert guide.crawl(site).delivered == ["T01"]
    assert sorted(path.read_text() for path in store.rglob("*.txt")) == list(USUAL)
    assert guide.crawl(site).is_quiet
