"""Keyed records that the verdict on their page must not decide."""

from itertools import count

from tests.records.nightly import AT_ONCE, Lister, Nightly, listing, rows
from testsite.site import Site
from testsite.sites.template import article, page


def test_a_new_key_is_delivered_though_its_place_on_the_page_is_noise(web, tmp_path):
    class Adverts(Lister):
        def parse(self, response):
            if response.url == f"{self.origin}/":
                yield from response.follow_all(css="a")
            for link in response.css("li.advert a"):
                yield {"sku": link.attrib["href"], "name": link.css("::text").get()}

    numbers = count(1000)

    def latest(visit):
        advert = '<li class="advert"><a href="/ad/{0}">Advert {0}</a></li>'
        adverts = "".join(advert.format(next(numbers)) for _ in range(3))
        return page(article(f"Latest in {visit.path}", f"<ul>{adverts}</ul>"))

    nightly = Nightly(web, str(tmp_path / "state"), Adverts, CANONBOT_ITEM_KEY="sku")
    for _ in range(3):
        site = Site()
        for path in ("/cars", "/bikes", "/boats", "/vans"):
            site.add(path, latest)
        assert len(nightly.crawl(site)) == 12


def test_one_key_on_two_pages_is_compared_with_its_own_pages_past(web, tmp_path):
    nightly = Nightly(web, str(tmp_path / "state"), CANONBOT_ITEM_KEY="sku")

    def crawl(**prices):
        site = Site()
        for store, price in prices.items():
            site.add(f"/{store}", rows(store, {"a": price}))
        nightly.crawl(site)
        changes = sorted((row["url"], *row["fields"]["price"].values()) for row in nightly.rows)
        return nightly.result.paths, changes

    crawl(leeds=1, york=2)
    assert crawl(leeds=2, york=1) == (["/leeds", "/york"], [("/leeds", 1, 2), ("/york", 2, 1)])
    assert crawl(leeds=2, york=3) == (["/york"], [("/york", 1, 3)])
    assert crawl(leeds=2, york=3) == ([], [])
    assert crawl(leeds=2) == ([], [])
    assert crawl(leeds=2) == (["/leeds"], [])  # the user's row may have been left with york's price
    assert crawl(leeds=2) == ([], [])


class RefusesOneRow:
    def process_item(self, item):
        if item["sku"] == "b":
            raise ValueError
        return item


def test_a_row_that_a_pipeline_fails_on_costs_the_others_nothing(web, tmp_path):
    settings = {"CANONBOT_ITEM_KEY": "sku", "ITEM_PIPELINES": {RefusesOneRow: 100}, **AT_ONCE}
    nightly = Nightly(web, str(tmp_path / "state"), **settings)
    assert len(nightly.crawl(listing(dict.fromkeys("abcd", 1)))) == 3
    assert nightly.crawl(listing(dict.fromkeys("abc", 1))) == []
    assert nightly.changes == [("gone", "d")]
    items = nightly.crawl(listing(dict.fromkeys("abc", 1)), ITEM_PIPELINES={})
    assert [item["sku"] for item in items] == ["b"]
