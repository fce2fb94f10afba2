"""The changes of items that have no key."""

import shutil

import pytest

from canonbot.extras.history.delivering import Decider
from canonbot.stores.files import spool_of
from tests.harness import IN_ORDER, Follower
from tests.records.nightly import Lister, Nightly, rows
from testsite.site import Site, html
from testsite.sites.template import article, page


@pytest.fixture
def nightly(web, tmp_path):
    return Nightly(web, str(tmp_path / "state"))


def products(**prices):
    site = Site()
    for name, price in prices.items():
        site.add(f"/{name}", rows(name, {name: price}))
    return site


def test_a_content_is_the_same_under_another_callback_token_or_carried_data(nightly):
    class Renamed(Lister):
        def follow(self, response, href):
            return response.follow(href, self.product, headers={"Token": "2"}, meta={"page": 2})

        def product(self, response):
            yield from self.items(response)

    nightly.crawl(products(a=1, b=1, c=1))
    nightly.spider = Renamed
    nightly.crawl(products(a=1, b=2))
    assert nightly.changes == [("changed", "/b"), ("gone", "/c")]
    assert {"price": {"old": 1, "new": 2}} in [row["fields"] for row in nightly.rows]


def test_each_page_of_a_group_lists_its_own_change(nightly):
    class Variants(Lister):
        def items(self, response):
            yield {"url": response.url, "price": int(response.css("::attr(data-p)").get())}

    def crawl(*prices):
        site = Site()
        for number, price in enumerate(prices):
            site.add(f"/shirt?v={number}", page(article("Shirt", f'<p data-p="{price}">Buy</p>')))
        assert len(nightly.crawl(site, **IN_ORDER)) == len(nightly.rows) or prices == (10, 12)
        return sorted(tuple(row["fields"]["price"].values()) for row in nightly.rows)

    nightly.spider = Variants
    crawl(10, 12)
    assert crawl(10, 13) == [(12, 13)]
    assert crawl(13, 10) == [(10, 13), (13, 10)]
    assert crawl(13, 10) == []


class FailsToClose:
    def process_item(self, item):
        return item

    def close_spider(self):
        raise OSError


def test_a_run_that_failed_makes_nothing_look_changed(web, nightly):
    web.expects_errors = True
    for expected in (["new", "new"], ["changed"]):
        nightly.crawl(products(a=len(expected), b=1), ITEM_PIPELINES={FailsToClose: 100})
        items = nightly.crawl(products(a=len(expected), b=1))
        assert [item["verdict"]["change"] for item in items] == expected
    assert nightly.changes == [("changed", "/a")]


class WholePages(Lister):
    def items(self, response):
        yield {"url": response.url, "html": response.text}


@pytest.mark.parametrize("spider", [Follower, WholePages])
def test_a_page_that_decides_is_known_after_its_body_has_left_the_spool(nightly, tmp_path, spider):
    def crawl(menu, text):
        site = Site()
        site.add("/a", html(f"<nav>{menu}</nav>{article('Tea')}", title="Tea"))
        site.add("/b", html(f"<nav>{menu}</nav>{article('Mate', text)}", title="Mate"))
        return nightly.crawl(site)

    nightly.spider = spider
    crawl("Home", "<p>Bitter</p>")
    shutil.rmtree(spool_of(tmp_path / "state"))
    crawl("Start", "<p>Smoky</p>")
    assert nightly.changes == [("changed", "/b")]


def test_a_record_stays_if_the_list_that_may_link_to_it_was_too_large_for_the_spool(nightly):
    class OnlyFirst(Lister):
        def follow(self, response, href):
            return response.follow("/a")

    nightly.crawl(products(a=1, b=1))
    nightly.spider = OnlyFirst
    nightly.crawl(products(a=1, b=1), CANONBOT_SPOOL_MB=0, CANONBOT_GONE_AFTER=1)
    assert nightly.changes == []
    assert [doubt["url"] for doubt in nightly.doubts] == ["/b"]


def test_a_record_on_which_canonbot_fails_is_not_missed(web, nightly, monkeypatch):
    nightly.crawl(products(a=1, b=1))
    decide = Decider.decide

    async def fail_on_b(self, entries, place):
        assert not place.url.endswith("/b")
        return await decide(self, entries, place)

    monkeypatch.setattr(Decider, "decide", fail_on_b)
    web.expects_errors = True
    nightly.crawl(products(a=1, b=1), CANONBOT_GONE_AFTER=1)
    assert nightly.changes == []
    assert "canonbot failed" in nightly.doubts[0]["why"]
