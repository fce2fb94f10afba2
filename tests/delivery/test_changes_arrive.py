"""Changes that look like something excusable, through real crawls, with a key and without."""

import gzip
import json
import secrets
import uuid
from datetime import date, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from canonbot.reports.summary import summarise
from tests.core.fields import NAMES, PRINTED
from tests.delivery.extracting import ASIDE, css, reading, variants
from tests.harness import IN_ORDER, Follower
from tests.records.nightly import Lister, Nightly, listing
from testsite.site import Answer, Site, redirect
from testsite.sites.template import article, page


class Printed(Follower):
    """Reads a record from the sidebar, so that only the item can show that it has changed."""

    def items(self, response):
        yield {"sku": response.css("h1::text").get(), **json.loads(response.css(ASIDE).get())}


def printing(records, delay=0):
    site = Site()
    for number, fields in enumerate(records):
        aside = f"<aside>{json.dumps(fields, default=str)}</aside>"
        site.add(f"/{number}", Answer(page(article(f"P{number}"), around=aside), delay=delay))
    return site


@pytest.fixture(params=["", "sku"], ids=["no key", "key"])
def nightly(request, web, tmp_path):
    return Nightly(web, str(tmp_path / "state"), Printed, CANONBOT_ITEM_KEY=request.param)


def test_a_field_that_is_only_named_like_a_fact_of_the_request(nightly):
    changes = {"depth_km": (12, 0), "ref": ("XK-200", None), "max_retries": (3, 0)}
    changes["duration_days"] = (7, 1)
    for night in (0, 1):
        site = printing(({name: pair[night]} for name, pair in changes.items()), delay=0.6 * night)
        assert len(nightly.crawl(site)) == 4
    assert {name for row in nightly.rows for name in row["fields"]} == set(changes)


CHANGES = st.tuples(NAMES, PRINTED, PRINTED).filter(lambda change: str(change[1]) != str(change[2]))


@pytest.mark.parametrize("key", ["", "sku"])
@settings(max_examples=3, suppress_health_check=list(HealthCheck))
@given(changes=st.lists(CHANGES, min_size=30, max_size=30, unique_by=str))
def test_no_change_in_a_printed_value_is_dropped(web, tmp_path, key, changes):
    nightly = Nightly(web, str(tmp_path / secrets.token_hex(4)), Printed, CANONBOT_ITEM_KEY=key)
    for night in (0, 1):
        site = printing({name: values[night]} for name, *values in changes)
        assert len(nightly.crawl(site)) == len(changes)


@pytest.mark.parametrize("compared", ["", "download_url"])
def test_two_downloads_whose_names_are_uuids(web, compared):
    class Downloads(Follower):
        def items(self, response):
            yield {"url": response.url, "download_url": response.css(ASIDE).get()}

    site = variants("<aside>/f/%s.pdf</aside>", [uuid.uuid4(), uuid.uuid4()])
    assert len(web.crawl(site, Downloads, CANONBOT_COMPARE_FIELDS=compared).items) == 2


def test_a_compared_field_may_be_nested_and_gets_no_excuse(web, caplog):
    spider = reading(lambda r: {"price": r.css(ASIDE).get(), "at": datetime.now()})
    site = variants("<aside>%s</aside>", [5, 6, 6])
    assert len(web.crawl(site, spider, CANONBOT_COMPARE_FIELDS="value.price").items) == 2
    assert "no item had" not in caplog.text
    for fields in ("value.at", "*, value.at", "url"):
        assert len(web.crawl(site, spider, CANONBOT_COMPARE_FIELDS=fields).items) == 3


IDS = [uuid.uuid4, lambda: secrets.token_hex(12), lambda: secrets.token_hex(20)]


class FromTheList(Follower):
    def parse(self, response):
        for link in response.css("a[data-id]"):
            yield response.follow(link, self.product, cb_kwargs={"id": link.attrib["data-id"]})

    def product(self, response, id):
        yield {"sku": response.url, response.css("h1::text").get(): id}


def test_an_id_that_came_from_the_list_page(nightly):
    nightly.spider = FromTheList
    for _ in range(2):
        site = printing([{}] * len(IDS))
        anchors = (f'<a href="/{n}" data-id="{make()}">{n}</a>' for n, make in enumerate(IDS))
        site.add("/", page("".join(anchors)))
        assert len(nightly.crawl(site, CANONBOT_IGNORE_META="id")) == len(IDS)


class Gzipped(Follower):
    def items(self, response):
        yield from json.loads(gzip.decompress(response.body))


def test_an_id_that_came_in_a_gzipped_reply(nightly):
    nightly.spider = Gzipped
    for _ in range(2):
        records = [{"sku": n, f"id{n}": str(make())} for n, make in enumerate(IDS)]
        site, packed = Site(), gzip.compress(json.dumps(records).encode())
        site.add("/all.gz", Answer(packed, content_type="application/gzip"))
        assert len(nightly.crawl(site)) == len(IDS)


def test_a_date_that_the_spider_converts_from_the_page(nightly, monkeypatch):
    class Converting(Printed):
        def items(self, response):
            for item in super().items(response):
                yield {**item, "on": datetime.strptime(item["on"], "%y/%m/%d").date().isoformat()}

    nightly.spider = Converting
    for days in (-2, 0):
        day = date.today() + timedelta(days)
        monkeypatch.setattr("canonbot.core.items.clocks._days_of", lambda *_, day=day: [str(day)])
        assert len(nightly.crawl(printing([{"on": day.strftime("%y/%m/%d")}]))) == 1


def test_the_url_field_keeps_an_anchor(web):
    class Sections(Follower):
        def items(self, response):
            yield from ({"url": f"{response.url}#{name}"} for name in ("install", "faq"))

    site = Site()
    for path in ("/manual?ref=mail", "/manual"):
        site.add(path, page(article("Manual"), "/manual"))
    result = web.crawl(site, Sections, CANONBOT_URL_FIELD="url", **IN_ORDER)
    assert result.paths == ["/manual#faq", "/manual#install"]


def test_a_price_on_a_card_that_the_users_selector_leaves_out(nightly):
    nightly.spider = Lister
    for price in (5, 6):
        items = nightly.crawl(listing({"a": price, "b": 1}), CANONBOT_IGNORE_SELECTOR="li.row")
    assert [item["price"] for item in items] == (
        [6] if nightly.settings["CANONBOT_ITEM_KEY"] else [6, 1]
    )


def test_no_advice_to_ignore_a_field_that_has_changed_since_the_last_run(nightly):
    for price in (5, None):
        assert len(nightly.crawl(printing([{"price": price}] * 8))) == 8
    assert "IGNORE_FIELDS" not in summarise(nightly.result.summary)


def test_no_advice_to_ignore_a_field_that_one_side_lacks(web):
    site = variants("<aside>%s</aside>", ["", *range(8)])
    summary = summarise(web.crawl(site, css(ASIDE), **IN_ORDER).summary)
    assert "the item's 'value' differs" in summary and "IGNORE_FIELDS" not in summary


def test_the_validators_of_a_file_that_is_replaced(nightly):
    class Files(Follower):
        def items(self, response):
            names = ("ETag", "Last-Modified")
            yield {"sku": "list", **{name: response.headers[name].decode() for name in names}}

    nightly.spider = Files
    for day in (1, 2):
        site = Site()
        headers = [("ETag", f'"{day:016}"'), ("Last-Modified", f"0{day} Jan 2020 10:00:00 GMT")]
        site.add("/prices", Answer(page(article("Prices")), headers=headers))
        assert len(nightly.crawl(site, ["/prices"])) == 1
    assert set(nightly.rows[0]["fields"]) == {"ETag", "Last-Modified"}


def test_maps_that_differ_in_an_image_which_names_its_page(web):
    site = Site()
    for number in range(31, 36):
        site.add(f"/map/{number}", page(article("Map", f'<img src="/tile?of=/map/{number}">')))
    assert len(web.crawl(site, css("img::attr(src)")).items) == 5


def test_a_map_of_redirects(web):
    class Redirects(Follower):
        def items(self, response):
            yield {"from": response.meta["redirect_urls"][0], "to": response.url}

    site, old = Site(), [f"/old/{number}" for number in range(4)]
    site.add("/tea", page(article("Tea")))
    for path in old:
        site.add(path, redirect("/tea"))
    result = web.crawl(site, Redirects, old, DUPEFILTER_CLASS="scrapy.dupefilters.BaseDupeFilter")
    assert len(result.items) == 4


def test_links_that_repeat_the_query_of_their_page(web):
    site = Site()
    for query in ("", "?version=1.0"):
        site.add(f"/rel{query}", page(article("Tea", f'<a href="/get/linux{query}">Linux</a>')))
    links = reading(lambda response: response.css("a[href*=get]::attr(href)").getall())
    assert len(web.crawl(site, links).items) == 2


class SetsRegion:
    def process_request(self, request):
        request.headers["X-Region"] = request.meta.get("region", "")


def test_pages_that_differ_only_by_a_header_that_a_middleware_sets(web):
    class Regions(Follower):
        def follow(self, response, href):
            return response.follow(href, meta={"region": href[-2:]})

    site = Site()
    for path in ("/tea?at=de", "/tea?at=fr"):
        site.add(path, lambda visit: page(article("Tea", visit.headers["x-region"]), "/tea?at=de"))
    result = web.crawl(site, Regions, DOWNLOADER_MIDDLEWARES={SetsRegion: 400})
    assert len(result.items) == 2
