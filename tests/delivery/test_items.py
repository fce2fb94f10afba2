"""The item as the second witness of a drop, through real crawls."""

import hashlib
import json
import logging
import secrets
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from urllib.parse import quote

import attrs
import pydantic
import pytest
import scrapy
from itemadapter import ItemAdapter
from scrapy import Request
from scrapy.exceptions import DropItem

from canonbot.cli import main
from canonbot.core.strategies import Auto
from canonbot.reports.summary import summarise
from tests.delivery.extracting import ASIDE, css, reading, variants
from tests.harness import IN_ORDER, Follower, every_content
from testsite.site import Answer, Site, html, prose
from testsite.sites import hard
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page

COPIES = ["/p", "/p?from=mail", "/other/way"]


def copies(extra=lambda visit: ""):
    site = Site()
    for path in COPIES:
        site.add(path, lambda visit: page(article("Tea", extra(visit)), "/p"))
    return site


def values(result):
    return sorted(item["value"] for item in result.items)


@pytest.mark.parametrize(
    ("markup", "selector"),
    [
        ('<meta name="description" content="%s">', "[name=description]::attr(content)"),
        ("<aside>Ships in %s days</aside>", ASIDE),
        ('<div data-stock="%s"></div>', "div::attr(data-stock)"),
        ("<script>var seats = %s</script>", "script::text"),
    ],
)
def test_items_that_differ_where_pages_are_not_compared_all_arrive(web, state, markup, selector):
    site = variants(markup, [1, 2, 2, 3, 1])
    result = web.crawl(site, css(selector), CANONBOT_STATE=state)
    assert len(set(values(result))) == len(result.items) == 3
    groups = {result.pages[path]["group"] for path in site.routes}
    assert len(groups) == (3 if markup.startswith("<script") else 1)


def test_a_title_that_differs_is_explained_and_the_summary_gives_the_setting(web, capsys):
    site = Site()
    for number in range(8):
        site.add(f"/{number}", html(article("Tea"), "/0", title=f"Tea, lot {number}"))
    crawl = partial(web.crawl, site, css("title::text"), **IN_ORDER)
    result = crawl(CANONBOT_IGNORE_FIELDS="other")
    assert len(result.items) == 8
    assert (
        "7 duplicates were kept because the item's 'value' differs:\n"
        '  "Tea, lot 1" against "Tea, lot 0"\n'
        "  If that is not data: -s CANONBOT_IGNORE_FIELDS=other,value"
    ) in summarise(result.summary)
    assert main(["explain", str(result.folder), "/3"]) == 0
    assert "same page, but the item differs in value" in capsys.readouterr().out
    assert len(crawl(CANONBOT_IGNORE_FIELDS="other,value").items) == 1


def test_no_long_text_is_offered_for_ignoring(web):
    site = Site()
    for number in range(8):
        site.add(f"/{number}", html(article("Tea"), "/0", title=f"{prose(1, 1)} Lot {number}"))
    summary = summarise(web.crawl(site, css("title::text"), **IN_ORDER).summary)
    assert "'value' differs" in summary and "IGNORE_FIELDS" not in summary


INCIDENTAL = {
    "SHA-1 of the URL": lambda r: hashlib.sha1(r.url.encode()).hexdigest(),
    "a short MD5": lambda r: hashlib.md5(r.url.encode()).hexdigest()[:10],
    "UUID of the URL": lambda r: uuid.uuid5(uuid.NAMESPACE_URL, r.url),
    "path and query": lambda r: "/" + r.url.split("/", 3)[3],
    "URL with an anchor": lambda r: f"{r.url}#price",
    "URL in a long text": lambda r: f"{prose(1, 2)} Seen at {r.url}.",
    "datetime": lambda r: datetime.now(),
    "ISO time": lambda r: f"at {datetime.now(UTC).isoformat()}",
    "timestamps": lambda r: {"s": time.time(), "ms": int(time.time() * 1000), "ns": time.time_ns()},
    "UUID": lambda r: [uuid.uuid4(), f"id-{uuid.uuid4()}", uuid.uuid4().hex],
    "token": lambda r: secrets.token_hex(12) + "a",
    "latency": lambda r: r.meta["download_latency"],
    "rounded latency": lambda r: {"latency_ms": round(r.meta["download_latency"] * 1000, 2)},
    "referer and depth": lambda r: {
        "referer": r.request.headers.get("Referer"),
        "depth": r.meta.get("depth", 0),
    },
    "the reply's date": lambda r: r.headers.get("Date"),
}


@pytest.mark.parametrize("kind", INCIDENTAL)
def test_what_comes_from_the_address_or_the_request_is_excused(web, kind):
    site = Site()
    for path, following in zip(COPIES, [*COPIES[1:], "/p"], strict=True):
        onward = "" if kind == "token" else f'<nav><a href="{following}">On</a></nav>'
        site.add(path, page(article("Tea"), around=onward))
    paths = COPIES if kind == "token" else ["/p"]
    result = web.crawl(site, reading(INCIDENTAL[kind]), paths)
    assert (len(result.items), len(result.dropped)) == (1, 2)


DATA = {
    "URL in a value": lambda r: f"/go?to={quote(r.url, safe='')}",
    "hash in a value": lambda r: f"pages/{hashlib.sha1(r.url.encode()).hexdigest()}.html",
    "a header of the reply": lambda r: r.headers.get("X-Trace"),
}


@pytest.mark.parametrize("kind", DATA)
def test_what_only_holds_the_address_or_comes_from_the_reply_is_data(web, kind):
    site = Site()
    for path in COPIES:
        site.add(path, Answer(page(article("Tea")), headers=[("X-Trace", secrets.token_hex(6))]))
    assert len(web.crawl(site, reading(DATA[kind]), COPIES).items) == 3


class Archiver(Follower):
    def items(self, response):
        is_html = isinstance(response, scrapy.http.HtmlResponse)
        text = " ".join(response.css("body ::text").getall()) if is_html else ""
        yield {
            "url": response.url,
            "html": response.text if is_html else response.body,
            "text": text,
            "text_length": len(text),
            "size": len(response.body),
            "hash": hashlib.sha256(response.body).hexdigest(),
            "latency": response.meta["download_latency"],
            "referer": response.request.headers.get("Referer"),
        }


def test_a_spider_that_stores_whole_pages_gets_each_content_of_the_hard_site_once(web):
    site = hard()
    assert web.crawl(site, Archiver).contents == every_content(site)


def picks(visit):
    numbers = range(visit.number * 10, visit.number * 10 + 3)
    links = "".join(f'<li><a href="#{n}">{prose(n, 1)[:30]}</a></li>' for n in numbers)
    return f'<ul class="more">{links}</ul>'


def share(visit):
    return f'<a class="share" href="mailto:?body={quote(visit.path, safe="")}">Send</a>'


@pytest.mark.parametrize(
    ("extra", "extract"),
    [
        (view_counter, lambda r: r.css(".views::text").get()),
        (view_counter, lambda r: int(r.css(".views::text").re_first(r"\d+"))),
        (picks, lambda r: r.css(".more a::text").getall()),
    ],
)
def test_noise_that_the_spider_aimed_at_is_data(web, extra, extract):
    result = web.crawl(copies(extra), reading(extract), **IN_ORDER)
    assert (len(result.items), len({result.pages[path]["group"] for path in COPIES})) == (3, 1)


@pytest.mark.parametrize(
    ("extra", "extract"),
    [
        (view_counter, lambda r: "\n".join(r.css("article > :not(h1) ::text").getall())),
        (view_counter, lambda r: r.css("article").get()),
        (picks, lambda r: r.css("article ::text").getall()),
        (share, lambda r: r.css("article").get()),
    ],
)
def test_noise_and_echoes_in_a_text_are_excused_and_data_beside_them_is_not(web, extra, extract):
    assert len(web.crawl(copies(extra), reading(extract), **IN_ORDER).items) == 1

    site = Site()
    for path, days in zip(COPIES, (2, 3, 2), strict=True):
        aside = f"<aside>In {days} days</aside>"
        site.add(path, partial(lambda a, v: page(article("Tea", extra(v)), "/p", around=a), aside))
    both = reading(lambda r: f"{extract(r)} {r.css(ASIDE).get()}")
    assert web.crawl(site, both, **IN_ORDER).paths == sorted(COPIES[:2])


def build_of(visit):
    return hashlib.md5(f"build of {visit.path}".encode()).hexdigest()


@pytest.mark.parametrize(
    ("script", "count"),
    [
        (lambda visit: f"<script>var served = {9000 + visit.number}</script>", 1),
        (lambda visit: f'<script>var build = "{build_of(visit)}"</script>', 3),
    ],
    ids=["noise", "bookkeeping"],
)
def test_in_markup_with_a_script_noise_is_excused_and_bookkeeping_is_not(web, script, count):
    result = web.crawl(copies(script), css("article"), **IN_ORDER)
    assert len({result.pages[path]["group"] for path in COPIES}) == 1
    assert len(result.items) == count


def test_a_number_that_moves_with_a_counter_by_chance_is_data(web):
    def answer(visit):
        aside = f"<aside>{1000 + visit.number}</aside>"
        return page(article("Tea", view_counter(visit)), "/p", around=aside)

    site = Site()
    for path in COPIES:
        site.add(path, answer)
    assert len(web.crawl(site, css(ASIDE), **IN_ORDER).items) == 3


@pytest.mark.parametrize(
    ("printed", "convert"),
    [
        (lambda n: uuid.UUID(int=n, version=4), str),
        (lambda n: uuid.UUID(int=n, version=4), lambda text: uuid.UUID(text).hex.upper()),
        (lambda n: date.today().strftime(("%Y-%m-%d", "%d.%m.%Y")[n]), str),
        (lambda n: datetime.fromtimestamp(int(time.time()) - n), datetime.fromisoformat),
        (lambda n: f"lot {n}", lambda text: hashlib.sha1(text.encode()).hexdigest()),
    ],
)
def test_a_uuid_or_a_date_that_the_page_prints_is_data(web, printed, convert):
    site = variants("<aside>%s</aside>", [printed(0), printed(1)])
    assert len(web.crawl(site, reading(lambda r: convert(r.css(ASIDE).get()))).items) == 2


@pytest.mark.parametrize(
    "extract",
    [
        lambda r: r.url.rpartition("/")[2],
        lambda r: hashlib.md5(r.url.rpartition("/")[2].encode()).hexdigest(),
        lambda r: f"{r.url}/photo.jpg",
        lambda r: object(),
    ],
    ids=["a slug", "its hash", "a longer URL", "not comparable"],
)
def test_a_part_of_the_address_is_data_and_an_opaque_value_equals_nothing(web, extract):
    assert len(web.crawl(copies(), reading(extract)).items) == 3


def test_a_breadcrumb_that_equals_the_referer_is_data(web):
    site = Site()
    for shelf in ("tea", "gifts"):
        site.add(f"/{shelf}", page(article(shelf, f'<a href="/{shelf}/1">One</a>')))
        trail = f'<nav><a class="up" href="/{shelf}">Up</a></nav>'
        site.add(f"/{shelf}/1", page(article("One"), around=trail), linked=False)
    spider = reading(lambda r: r.urljoin(r.css(".up::attr(href)").get("")))
    assert web.crawl(site, spider).paths == sorted(site.routes)


class Product(scrapy.Item):
    url = scrapy.Field()
    offers = scrapy.Field()


@dataclass
class DataProduct:
    url: str
    offers: list


@attrs.define
class AttrsProduct:
    url: str
    offers: list


class ModelProduct(pydantic.BaseModel):
    url: pydantic.HttpUrl
    offers: list


@pytest.mark.parametrize("kind", [dict, Product, DataProduct, AttrsProduct, ModelProduct])
def test_each_type_of_item_with_nested_values(web, kind):
    def items(self, response):
        offer = {"days": {response.css(ASIDE).get()}, "trace": {"id": len(response.url)}}
        yield kind(url=response.url, offers=[kind(url=response.url, offers=[offer])])

    spider = type("Nested", (Follower,), {"items": items})
    site = variants("<aside>%s</aside>", "aba", ["/p", "/pp", "/ppp"])
    assert len(web.crawl(site, spider).items) == 3
    assert len(web.crawl(site, spider, CANONBOT_IGNORE_FIELDS="offers.*.trace").items) == 2


def test_of_many_items_only_those_that_differ_come_again(web):
    class Rows(Follower):
        def items(self, response):
            numbers = list(range(200))
            if response.url.endswith("mail"):
                numbers = [-1, *reversed(numbers), 200]
            yield from ({"url": response.url, "shop": "Tea", "value": n} for n in numbers)

    assert values(web.crawl(copies(), Rows, **IN_ORDER)) == list(range(-1, 201))


def test_a_group_with_many_different_items_delivers_each_once(web, state):
    site = variants("<aside>%s</aside>", [*range(30)] * 2)
    result = web.crawl(site, css(ASIDE), CANONBOT_STATE=state)
    assert values(result) == sorted(map(str, range(30)))


def test_an_item_that_a_pipeline_dropped_is_no_witness(web):
    class Two(Follower):
        def items(self, response):
            yield from ({"url": response.url, "value": name} for name in "ab")

    class Picky:
        def process_item(self, item):
            if item["value"] == "b" and item["url"].endswith("/p"):
                raise DropItem("no")
            return item

    result = web.crawl(copies(), Two, ITEM_PIPELINES={Picky: 300}, **IN_ORDER)
    assert values(result) == ["a", "b"]


class Subclass(Auto):
    pass


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        *(({"CANONBOT_STRATEGY": name}, 2) for name in ("auto", "verified", "content", "bytes")),
        ({"CANONBOT_STRATEGY": "canonical"}, 1),
        ({"CANONBOT_STRATEGY": f"{__name__}.Subclass"}, 1),
        ({"CANONBOT_STRATEGY": "canonical", "CANONBOT_COMPARE_FIELDS": "*"}, 2),
        ({"CANONBOT_COMPARE_FIELDS": "absent"}, 1),
    ],
)
def test_which_strategies_compare_items(web, settings, count):
    spider = reading(lambda response: "mail" in response.url)
    assert len(web.crawl(copies(), spider, **settings).items) == count


def test_whole_pages_are_excused_only_if_they_were_found_equal(web):
    site = Site()
    for number in range(2):
        site.add(f"/{number}", page(article(f"T{number}"), "/0"))
    settings = {"CANONBOT_STRATEGY": "canonical", "CANONBOT_COMPARE_FIELDS": "*"}
    assert web.crawl(site, Archiver, **settings).paths == ["/0", "/1"]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2)])
@pytest.mark.parametrize(
    "settings", [{"CANONBOT_IGNORE_SELECTOR": ".note"}, {"CANONBOT_CONTENT_SELECTOR": "h1, p"}]
)
def test_text_that_the_users_selectors_leave_out_is_excused_in_a_longer_text(web, order, settings):
    notes = ("", '<i class="note">As of Monday</i>', '<i class="note">As of last Tuesday</i>')
    site = Site()
    for index in order:
        site.add(f"/{index}", page(article("Tea", notes[index])))
    spider = reading(lambda r: r.css("p ::text, i::text").getall())
    assert len(web.crawl(site, spider, **IN_ORDER, **settings).items) == 1
    assert len(web.crawl(site, css(".note::text"), **IN_ORDER, **settings).items) == 3


@pytest.mark.parametrize("paths", [("/p", "/print"), ("/print", "/p")])
def test_an_ignored_part_of_one_page_may_lie_outside_the_text(web, paths):
    def answer(visit):
        more = '<div class="more">More tea</div>' * (visit.path == "/p")
        own = f"<article>{article('Tea')}{view_counter(visit)}</article>"
        return html(f"<p>Open daily</p>{own}{more}", "/p")

    site = Site()
    for path in paths:
        site.add(path, answer)
    spider = reading(lambda response: " ".join(response.css("article ::text").getall()))
    assert len(web.crawl(site, spider, CANONBOT_IGNORE_SELECTOR=".more", **IN_ORDER).items) == 1


@pytest.mark.parametrize("is_kept", [False, True])
def test_the_state_holds_no_header_and_values_only_if_it_is_kept(web, tmp_path, is_kept):
    class Secretive(Follower):
        def follow(self, response, href):
            return response.follow(href, headers={"X-Key": "hunter2"})

        def items(self, response):
            yield {"url": response.url, "value": f"swordfish {len(response.url)}"}

    state = str(tmp_path / "state.sqlite3") * is_kept
    assert len(web.crawl(copies(), Secretive, CANONBOT_STATE=state).items) == 3
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.sqlite3*") if path.is_file())
    assert stored and b"hunter2" not in stored
    assert (b"swordfish" in stored) == is_kept


def test_items_are_compared_across_a_pause(web, state, tmp_path):
    site = variants("<aside>%s</aside>", "aab")
    crawl = partial(web.crawl, site, css(ASIDE), JOBDIR=str(tmp_path / "job"), CANONBOT_STATE=state)
    assert [values(crawl(paths=[path])) for path in site.routes] == [["a"], [], ["b"]]


@pytest.mark.parametrize("strategy", ["auto", "content", "bytes"])
@pytest.mark.parametrize("content_type", ["application/json", "text/html"])
def test_a_tiny_body_is_an_answer_to_its_address(web, strategy, content_type):
    site = Site()
    for number in range(50):
        body = json.dumps({"in_stock": number % 2 == 0})
        site.add(f"/stock/{number}", Answer(body, content_type=content_type))
    assert len(web.crawl(site, CANONBOT_STRATEGY=strategy).items) == 50


def test_a_tiny_body_merges_under_a_declaration(web):
    site = Site()
    for path in ("/s/1", "/s/1?a", "/s/1?b", "/s/2"):
        link = ("Link", f"<{path[:4]}>; rel=canonical")
        site.add(path, Answer("[]", headers=[link], content_type="application/json"))
    assert web.crawl(site, **IN_ORDER).paths == ["/s/1", "/s/2"]


@pytest.mark.parametrize("moved", [False, True])
def test_the_spiders_own_headers_are_carried_data(web, state, moved):
    class Countries(Follower):
        async def start(self):
            for country in ("GB", "US", "DE"):
                url = self.origin + ("/old" if moved else "/p")
                yield Request(url, headers={"X-Country": country}, dont_filter=True)

    def answer(visit):
        return page(article("Tea", f"<b>${9 if visit.headers['x-country'] == 'DE' else 8}</b>"))

    site = Site()
    site.add("/p", answer)
    site.add("/old", Answer(status=301, headers=[("Location", "/p")]))
    crawl = partial(web.crawl, site, Countries, CANONBOT_STATE=state, CANONBOT_ONLY_NEW=True)
    assert [len(crawl().items) for _ in range(2)] == [3, 0]


def test_headers_that_a_middleware_adds_are_not_carried(web):
    class Tracing:
        def process_request(self, request):
            request.headers["X-Request-Id"] = secrets.token_hex()

    site = copies()
    site.add("/flaky", lambda v: page(article("Tea")) if v.repeat else Answer(status=503))
    assert len(web.crawl(site, DOWNLOADER_MIDDLEWARES={Tracing: 300}).items) == 1


@pytest.mark.parametrize("failing", ["input", "callback"])
def test_an_item_made_after_an_error_claims_no_group(web, failing):
    class Guard:
        def process_spider_input(self, response):
            if failing == "input" and response.url.endswith("/p"):
                raise ValueError

        def process_spider_exception(self, response, exception):
            return [{"url": "failed"}]

    class Careful(Follower):
        def follow(self, response, href):
            return response.follow(href, errback=lambda failure: [{"url": "failed"}])

        def items(self, response):
            if response.url.endswith("/p"):
                raise ValueError
            yield {"url": response.url}

    settings = {"SPIDER_MIDDLEWARES": {Guard: 500}, "CANONBOT_STRATEGY": "canonical"}
    assert web.crawl(copies(), Careful, **settings, **IN_ORDER).paths == ["/p?from=mail", "failed"]


def test_callbacks_of_one_name_in_two_modules_are_two(web):
    modules = [{"__name__": name} for name in ("prices", "reviews")]
    for module in modules:
        exec("def parse(response): return {'url': response.url}", module)

    class Both(Follower):
        def follow(self, response, href):
            return response.follow(href, modules[href == "/p"]["parse"])

    assert len(web.crawl(copies(), Both).items) == 2


@pytest.mark.parametrize(("key", "count"), [("splash_image", 3), ("_banner", 3), ("splash", 1)])
def test_a_users_key_that_starts_as_a_plugins_is_carried(web, key, count):
    class Carrier(Follower):
        def follow(self, response, href):
            return response.follow(href, meta={key: href})

    assert len(web.crawl(copies(), Carrier).items) == count


@pytest.mark.parametrize("holds_for", [0, 30])
def test_items_that_differ_are_a_counter_example_to_a_url_rule(web, holds_for, caplog):
    site = Site(latency=0.03)
    for number in range(60):
        for size in ("", "?size=l"):
            aside = f"<aside>{number}{size * (number >= holds_for)}</aside>"
            site.add(f"/{number}{size}", page(article(f"T{number}"), f"/{number}", around=aside))
    with caplog.at_level(logging.INFO):
        result = web.crawl(site, css(ASIDE), CANONBOT_SKIP_DOWNLOADS=True, **IN_ORDER)
    assert len(set(values(result))) == len(result.items) == 120 - holds_for
    assert [rule["status"] for rule in result.rules] == ["revoked"] * bool(holds_for)


def test_a_dry_run_compares_items_too(web):
    site = variants("<aside>%s</aside>", "aab")
    result = web.crawl(site, css(ASIDE), CANONBOT_DROP=False, CANONBOT_ITEM_FIELD="verdict")
    assert sum(ItemAdapter(item)["verdict"]["duplicate"] for item in result.items) == 1
