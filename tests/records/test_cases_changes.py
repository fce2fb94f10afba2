"""What the guides' pipelines are sent on a later night, and what they are spared."""

from datetime import date

import pytest
from scrapy.spiders import SitemapSpider

from tests.harness import IN_ORDER
from tests.records.guides import (
    Pages,
    PriceGuide,
    Prices,
    Rows,
    SearchGuide,
    Sections,
    WithUrl,
    error,
    manual,
    price_list,
    product,
    products,
    sections,
    shelf,
    shop,
    teas,
    topics,
    without,
)
from testsite.site import Answer, Site, prose
from testsite.sites.template import article, page


def test_a_new_theme_sends_nothing(web):
    def themed(script="start(menu)", label="Guides", stamp=1):
        head, menu = f"<script>{script}</script>", f'<div class="menu">{label}</div>'
        picture = f'<img src="/leaf.png?v={stamp}">'
        names = ("brewing", "storing", "tasting", "serving")
        return manual({f"/{n}": page(article(n, picture), head=head, around=menu) for n in names})

    guide, theme = SearchGuide(web), {}
    first = guide.crawl(themed())
    assert len(first.table) == 5
    for upgrade in ({"script": "start([menu])"}, {"label": "How to"}, {"stamp": 2}):
        theme |= upgrade
        night = guide.crawl(themed(**theme))
        assert night.is_quiet and night.table == first.table


def test_each_section_changes_or_goes_by_itself(web):
    guide = SearchGuide(web, Sections)
    brewing = {name: prose(name) for name in ("water", "pot", "time", "cups")}
    storing = {"/storing": sections("Storing", {"tins": prose("tins"), "light": prose("light")})}
    tasting = {"/tasting": sections("Tasting", {"smell": prose("smell")})}
    guide.crawl(manual({"/brewing": sections("Brewing", brewing), **storing, **tasting}))

    edited = {"water": prose("water"), "teapot": prose("pot"), "time": "Three minutes will do."}
    site = manual({"/brewing": sections("Brewing", edited), **tasting})
    night = guide.crawl(site)
    assert night.delivered == ["/brewing#teapot", "/brewing#time"]
    assert night.changes == [
        ("changed", "/brewing#time"),
        ("gone", "/brewing#cups"),
        ("gone", "/brewing#pot"),
        ("gone", "/storing#light"),
        ("gone", "/storing#tins"),
        ("new", "/brewing#teapot"),
    ]
    expected = {f"/brewing#{name}": text for name, text in edited.items()}
    assert night.table == expected | {"/tasting#smell": prose("smell")}
    assert guide.crawl(site).is_quiet


def test_a_section_goes_at_once_though_its_neighbour_stands_on_another_page(web):
    guide, texts = SearchGuide(web, Sections), {name: prose(name) for name in ("pot", "tin", "cup")}
    other = {"/v1": sections("Old", {"pot": prose("pot")})}
    guide.crawl(other, ["/v1"])
    guide.crawl(other | {"/v2": sections("New", texts)}, ["/v1", "/v2"])
    night = guide.crawl(other | {"/v2": sections("New", without(texts, "cup"))}, ["/v1", "/v2"])
    assert (night.gone, night.table.keys()) == (["/v2#cup"], {"/v1#pot", "/v2#tin"})


def test_an_item_of_whole_html_comes_again_when_a_sentence_is_edited(web):
    class Whole(Pages):
        def parse(self, response):
            yield {"url": response.url, "text": response.text}

    def site(sentence):
        return topics("storing") | {"/brewing": page(article("brewing", f"<p>{sentence}</p>"))}

    guide, edited = SearchGuide(web, Whole), site("Let the water cool first.")
    guide.crawl(site("Use boiling water."), start=edited)
    night = guide.crawl(edited, start=edited)
    assert (night.delivered, night.changes) == (["/brewing"], [("changed", "/brewing")])
    assert night.table == edited
    assert guide.crawl(edited, start=edited).is_quiet


def test_a_content_keeps_its_url_whichever_copy_comes_first(web):
    guide, paths = SearchGuide(web, **IN_ORDER), ["/brewing", "/help/brewing", "/faq/7"]
    copies = dict.fromkeys(paths, page(article("brewing")))
    first = guide.crawl(manual(copies))
    assert first.delivered == ["/", "/brewing"]
    for turn in (1, 2, 1):
        night = guide.crawl(manual(copies, linked=paths[turn:] + paths[:turn]))
        assert night.is_quiet and night.table == first.table


def test_a_copy_arrives_once_its_original_is_edited(web):
    guide, old = SearchGuide(web, **IN_ORDER), page(article("install"))
    first = guide.crawl(manual({"/latest/a": old, "/v1/a": old}))
    assert first.delivered == ["/", "/latest/a"]
    night = guide.crawl(manual({"/latest/a": page(article("install", "Now faster")), "/v1/a": old}))
    assert night.delivered == ["/latest/a", "/v1/a"]
    assert night.changes == [("changed", "/latest/a"), ("new", "/v1/a")]
    assert night.table["/v1/a"] == first.table["/latest/a"]
    assert "Now faster" in night.table["/latest/a"]


def test_a_copy_that_came_first_arrives_on_the_night_that_its_canonical_is_edited(web):
    guide, old = SearchGuide(web), page(article("install"), "/latest/a")
    guide.crawl({"/v1/a": old, "/latest/a": old}, ["/latest/a"])
    first = guide.crawl({"/v1/a": old, "/latest/a": old}, ["/v1/a"])
    assert first.table.keys() == {"/latest/a"}
    edited = page(article("install", "Now faster"))
    night = guide.crawl({"/v1/a": old, "/latest/a": edited}, ["/v1/a"])
    assert night.table["/v1/a"] == first.table["/latest/a"]


def test_three_products_with_no_key_may_fall_to_one_price(web):
    class PriceOnly(Pages):
        def parse(self, response):
            yield {"url": response.url, "text": response.css(".price::text").get()}

    guide, paths = SearchGuide(web, PriceOnly), list(products(teas(3)))
    guide.crawl(products(teas(3)), start=paths)
    night = guide.crawl(products(dict.fromkeys(teas(3), "9")), start=paths)
    assert night.changes == [("changed", path) for path in paths]
    assert night.table == dict.fromkeys(paths, "9") and not night.warnings


def test_one_key_in_sixty_stores_is_no_change(web):
    guide = PriceGuide(web)
    stores = {f"/store/{n}": product("T00", "100", f"{n % 45} left") for n in range(60)}
    assert guide.crawl({"/teas": shelf(stores), **stores}).table == {"T00": "100"}
    assert guide.crawl({"/teas": shelf(reversed(stores)), **stores}).is_quiet


@pytest.mark.parametrize("is_keyed", [True, False])
def test_new_rows_arrive_from_a_last_page_that_stands_in_for_later_ones(web, is_keyed):
    class Entries(Pages):
        def parse(self, response):
            for row in response.css("li.row"):
                sku, price, _ = row.css("b::text").getall()
                yield {"url": response.urljoin(f"/tea/{sku}"), "text": price}

    guide = PriceGuide(web, Rows) if is_keyed else SearchGuide(web, Entries)
    site = {f"/teas?page={n + 1}": price_list(teas(2, first=2 * n)) for n in range(6)}
    guide.crawl(site, start=site)
    site |= {f"/teas?page={n}": price_list(teas(2, first=50)) for n in (4, 5, 6)}
    night = guide.crawl(site, start=site)
    prefix = "" if is_keyed else "/tea/"
    assert night.delivered == [f"{prefix}T50", f"{prefix}T51"]
    expected = {prefix + sku: price for sku, price in (teas(6) | teas(2, first=50)).items()}
    assert guide.crawl(site, start=site).table == expected


def test_products_that_share_a_sold_out_page_each_change(web):
    class KeyFromUrl(Prices):
        def parse_product(self, response):
            for item in super().parse_product(response):
                yield item | {"sku": response.url.rpartition("/")[2]}

    guide, site = PriceGuide(web, KeyFromUrl), shop(teas(5))
    guide.crawl(site)
    site |= dict.fromkeys(products(teas(3)), page('<h1>Sorry</h1><p class="stock">Sold out</p>'))
    assert guide.crawl(site).changes == [("changed", sku) for sku in teas(3)]
    assert guide.crawl(site).is_quiet
    stock = guide.table("SELECT sku, stock FROM prices")
    assert stock == dict.fromkeys(teas(5), "In stock") | dict.fromkeys(teas(3), "Sold out")


@pytest.mark.parametrize("where", ["in a list", "on its own page"])
def test_the_usual_price_returns_after_an_offer(web, where):
    if where == "in a list":
        guide, start = PriceGuide(web, Rows, **IN_ORDER), ["/teas", "/offers"]
        usual = {"/teas": price_list(teas(3)), "/offers": price_list({})}
        reduced = usual | {"/offers": price_list({"T01": "50"})}
    else:
        guide, start, usual = PriceGuide(web, **IN_ORDER), ["/teas"], shop(teas(3))
        listed = shelf([*products(teas(3)), "/offers/1"])
        reduced = usual | {"/teas": listed, "/offers/1": product("T01", "50")}
    guide.crawl(usual, start)
    assert "50" in [item["price"] for item in guide.crawl(reduced, start).items]
    later = [guide.crawl(usual, start) for _ in range(2)]
    assert later[-1].table == teas(3)
    assert [night.gone for night in later] == [[], []]


def test_a_date_as_a_dicts_key_troubles_no_record(web):
    class WithCalendar(Prices):
        def parse_product(self, response):
            for item in super().parse_product(response):
                yield item | ({"due": {date(2020, 3, 1): 12}} if item["sku"] == "T00" else {})

    guide = PriceGuide(web, WithCalendar)
    assert guide.crawl(shop(teas(3))).delivered == list(teas(3))
    night = guide.crawl(shop(teas(2)))
    assert (night.delivered, night.changes, night.table) == ([], [("gone", "T02")], teas(2))


class FromSitemaps(SitemapSpider, Prices):
    sitemap_rules = [("/tea/", "parse_product")]
    since = ""

    @property
    def sitemap_urls(self):
        return self.start_urls

    def sitemap_filter(self, entries):
        return (entry for entry in entries if entry["lastmod"] >= self.since)


def sitemap(origin, lastmods):
    entry = "<url><loc>{}/tea/{}</loc><lastmod>{}</lastmod></url>"
    entries = "".join(entry.format(origin, *pair) for pair in lastmods.items())
    body = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
    return Answer(body, content_type="application/xml")


def test_entries_that_a_sitemap_filter_passes_over_are_left_alone(web):
    guide, prices = PriceGuide(web, FromSitemaps), teas(12)
    lastmods = dict.fromkeys(prices, "2020-01-01")

    def crawl(since):
        site = products(prices) | {"/sitemap.xml": sitemap(guide.origin, lastmods)}
        return guide.crawl(site, ["/sitemap.xml"], {"since": since})

    crawl("")
    for sku, day in (("T03", "2020-01-02"), ("T04", "2020-01-03")):
        prices[sku], lastmods[sku] = "7", day
        night = crawl(day)
        assert night.changes == [("changed", sku)] and not night.warnings
        assert night.hits.keys() == {"/sitemap.xml", f"/tea/{sku}"}
        assert night.table == prices


def test_a_lastmod_in_another_time_zone_is_compared_as_a_time(web):
    guide = PriceGuide(web, FromSitemaps, CANONBOT_TRUST_LASTMOD=True, **IN_ORDER)
    earlier = dict.fromkeys(teas(12), "2020-05-01T23:00:00+09:00")
    later = {"T06": "2020-05-01T18:00:00Z"}
    maps = {"/recent.xml": sitemap(guide.origin, {}), "/all.xml": sitemap(guide.origin, earlier)}
    guide.crawl(products(teas(12)) | maps, start=maps)
    maps["/recent.xml"], prices = sitemap(guide.origin, later), teas(12) | {"T06": "7"}
    night = guide.crawl(products(prices) | maps, start=maps)
    assert night.changes == [("changed", "T06")] and night.table == prices
    assert len(night.hits) < 12 and not night.warnings


def test_a_key_that_one_shop_deletes_comes_again_from_anothers_stored_page(web):
    guide = PriceGuide(web, FromSitemaps, CANONBOT_TRUST_LASTMOD=True, **IN_ORDER)
    other = web.serve(Site())

    def site(origin, prices):
        return products(prices) | {"/map.xml": sitemap(origin, dict.fromkeys(prices, "2020-01-01"))}

    def crawl(others_prices):
        guide.serve(site(other.origin, others_prices), other)
        return guide.crawl(site(guide.origin, teas(12)), ["/map.xml", f"{other.origin}/map.xml"])

    crawl(teas(9))
    night = crawl(without(teas(9), *teas(3, first=4)))
    assert night.gone == list(teas(3, first=4)) and night.warnings
    assert not night.hits.keys() >= products(teas(3, first=4)).keys()
    assert crawl(without(teas(9), *teas(3, first=4))).table == teas(12)


class TwoSteps(Prices):
    """Begins an item on the product's page, and adds the stock from another."""

    def parse_product(self, response):
        for item in super().parse_product(response):
            yield response.follow(f"/stock/{item['sku']}", self.add_stock, cb_kwargs={"item": item})

    def add_stock(self, response, item):
        item["stock"] = response.css(".stock::text").get()
        yield item


class TwoStepsWithUrl(TwoSteps, WithUrl):
    pass


def stocks(skus, text="In stock"):
    return {f"/stock/{sku}": page(f'<p class="stock">{text}</p>') for sku in skus}


@pytest.mark.parametrize("key", ["sku", ""], ids=["key", "no key"])
@pytest.mark.parametrize("spider", [TwoStepsWithUrl, TwoSteps], ids=["url", "no url"])
def test_an_item_from_two_pages_changes_with_either_and_belongs_to_the_first(web, spider, key):
    guide = PriceGuide(web, spider, CANONBOT_ITEM_KEY=key)
    assert guide.crawl(shop(teas(4)) | stocks(teas(4))).table == teas(4)
    prices = teas(4) | {"T00": "7"}
    night = guide.crawl(shop(prices) | stocks(prices) | stocks(["T01"], "Sold out"))
    assert night.delivered == ["T00", "T01"] and night.table == prices
    assert sorted((row["change"], row["url"], *row["fields"]) for row in night.rows) == [
        ("changed", "/tea/T00", "price"),
        ("changed", "/tea/T01", "stock"),
    ]


@pytest.mark.parametrize("spider", [TwoStepsWithUrl, TwoSteps], ids=["url", "no url"])
def test_an_item_from_two_pages_goes_with_the_first(web, spider):
    guide = PriceGuide(web, spider)
    guide.crawl(shop(teas(4)) | stocks(teas(4)))
    night = guide.crawl(shop(teas(3)) | stocks(teas(4)))
    assert (night.changes, night.table) == ([("gone", "T03")], teas(3))


def test_items_that_a_list_begins_belong_to_their_own_pages(web):
    class FromTheList(Prices):
        skipped = 0

        def parse(self, response):
            for link in response.css("a.product")[self.skipped :]:
                yield response.follow(link, self.complete, cb_kwargs={"item": {}})

        def complete(self, response, item):
            item.update(*self.parse_product(response))
            yield item

    guide = PriceGuide(web, FromTheList)
    guide.crawl(shop(teas(4)))
    assert guide.crawl(shop(teas(3))).row("gone")["url"] == "/tea/T03"
    for skipped in (2, 3, 3):  # with one item left, the list looks like that item's first page
        assert guide.crawl(shop(teas(3)), arguments={"skipped": skipped}).table == teas(3)


@pytest.mark.parametrize("spider", [TwoStepsWithUrl, TwoSteps], ids=["url", "no url"])
def test_an_item_from_two_pages_stays_while_the_second_fails(web, spider):
    guide, site = PriceGuide(web, spider), shop(teas(4)) | stocks(teas(4))
    guide.crawl(site)
    for _ in range(2):
        night = guide.crawl(site | {"/stock/T01": error(503)})
        assert (night.changes, night.doubted, night.table) == ([], ["T01"], teas(4))


def test_rows_of_an_item_that_lacks_its_key_have_the_keys_fields(web):
    guide, site = PriceGuide(web), shop(teas(3))
    guide.crawl(site)
    voucher = {"/voucher": page(article("Voucher", '<p class="price">20</p>'))}
    night = guide.crawl(site | voucher | {"/teas": shelf([*products(teas(3)), "/voucher"])})
    assert (night.row("new")["key"], night.row("new")["url"]) == ({"sku": None}, "/voucher")
    night = guide.crawl(site)
    assert (night.row("gone")["key"], night.row("gone")["url"]) == ({"sku": None}, "/voucher")
    assert without(night.table, None) == teas(3)
    assert guide.crawl(site).is_quiet
