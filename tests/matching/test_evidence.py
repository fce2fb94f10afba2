"""What must be seen before a difference between pages is excused as noise."""

import json
import time
from contextlib import closing
from functools import partial

import pytest
from scrapy.utils.defer import deferred_from_coro

from canonbot.config import Config
from canonbot.core.noise.changes import changes_between
from canonbot.core.noise.rules import NoiseRule
from canonbot.core.noise.slots import advanced_by
from canonbot.core.urls import site_of
from canonbot.stores import open_store
from canonbot.stores.state import State
from canonbot.stores.workers import describe_run
from tests.harness import IN_ORDER, Follower, every_content, in_reactor
from tests.pages import contrast, outline
from tests.records.nightly import Nightly
from testsite.site import Answer, Site, prose
from testsite.sites.template import article, page

with_and_without_a_key = pytest.mark.parametrize("key", ["", "sku"])


class Shopper(Follower):
    allowed_domains = ["127.0.0.1"]

    def items(self, response):
        stock = response.css(".stock ::text").get()
        yield {"sku": response.css("h1::text").get(), "stock": stock, "url": response.url}


def nights(web, tmp_path, spider=Shopper, key=""):
    return Nightly(web, str(tmp_path / "state"), spider, CANONBOT_ITEM_KEY=key, **IN_ORDER)


def shop(markup, queries=("",)):
    """Six products. ``markup`` takes a product's number and the visit."""
    site = Site()
    for number in range(6):
        answer = partial(lambda n, visit: page(article(f"Lamp {n}", markup(n, visit))), number)
        for query in queries:
            site.add(f"/p/{number}{query}", answer, str(number))
    return site


def stocked(flipping=(), sold_out=()):
    def notice(number, visit):
        is_out = number in sold_out or (number in flipping and visit.repeat % 2 == 0)
        return f'<p class="stock">{"Sold out" if is_out else "In stock"}</p>'

    return shop(notice)


def advert(number, visit):
    slogan = prose(time.time_ns(), 1)
    return f'<div class="ad"><a href="mailto:{slogan.replace(" ", "-")}">{slogan}</a></div>'


def store_rules(nightly, rules, state_format):
    """As a release wrote them, with no proof."""

    async def store_them():
        with closing(open_store(nightly.settings["CANONBOT_STATE"])) as store:
            state = State(store, describe_run("old", "follower", Config()))
            await state.noise.put(site_of(nightly.site.origin), rules)
            await store.flush()
            await store.set_format(state_format)

    in_reactor(lambda: deferred_from_coro(store_them()))


@with_and_without_a_key
def test_a_notice_that_flipped_hides_no_later_sell_out(web, tmp_path, key):
    nightly = nights(web, tmp_path, key=key)
    assert len(nightly.crawl(stocked())) == 6
    nightly.crawl(stocked(flipping=(0, 1)))
    assert nightly.result.contents == ["0", "1"]
    assert not nightly.result.summary["noise"]
    nightly.crawl(stocked(flipping=(0, 1), sold_out=(4, 5)))
    assert nightly.result.contents == ["4", "5"]


@pytest.mark.parametrize("state_format", [1, 2])
def test_a_stored_rule_for_any_text_hides_nothing(web, tmp_path, state_format):
    nightly = nights(web, tmp_path, Follower)
    nightly.crawl(stocked())
    rule = NoiseRule("text", "p.stock", "anything", within="p.stock", most=1)
    store_rules(nightly, [rule], state_format)
    nightly.crawl(stocked(flipping=(0, 1), sold_out=(4, 5)))
    assert nightly.result.contents == ["0", "1", "4", "5"]


@pytest.mark.parametrize("state_format", [1, 2])
def test_an_advert_that_a_release_had_learned_is_not_delivered_again(web, tmp_path, state_format):
    nightly = nights(web, tmp_path)
    nightly.crawl(shop(advert))
    card = partial(NoiseRule, place="div.ad > a", form="anything", within="div.ad", most=1)
    store_rules(nightly, [card("text"), card("link")], state_format)
    assert nightly.crawl(shop(advert)) == []


@pytest.mark.parametrize("query", ["", "?night=2"])
def test_one_fetch_shows_a_proven_advert_again(web, tmp_path, query):
    nightly = nights(web, tmp_path)
    assert len(nightly.crawl(shop(advert, ("", "?ref=mail")))) == 6
    site = shop(advert, [query])
    site.routes |= shop(advert, ("", "?ref=mail")).routes  # or the contents would have moved
    assert nightly.crawl(site) == []
    # At its old URL an equal item needs no look at the page.
    assert nightly.result.stats.get("canonbot/fetches/again", 0) == (1 if query else 0)


def test_a_place_that_was_noisy_counts_once_it_stands_still(web, tmp_path):
    nightly = nights(web, tmp_path, Follower)
    tips = shop(lambda n, visit: f'<p class="stock">{prose(visit.number, 1)}</p>', ("", "?a"))
    assert len(nightly.crawl(tips)) == 6
    nightly.crawl(stocked())
    nightly.crawl(stocked(sold_out=[3]))
    assert nightly.result.contents == ["3"]


FLIPPING = {
    "four words": lambda n, turn: ("In stock", "Few left", "Sold out", "Back soon")[turn % 4],
    "a count or a word": lambda n, turn: f"{turn + 1} left" if turn % 2 else "Sold out",
    "the product's name": lambda n, turn: f"{prose(n, 1)[:9]}:{('here', 'gone')[turn % 2]}",
    "in a sentence": lambda n, turn: f"This fine lamp is {('here', 'sold out')[turn % 2]} today",
    "capitals": lambda n, turn: f"Stock: {('HIGH', 'NONE')[turn % 2]}",
    "a button": lambda n, turn: ('<a href="#buy">Buy</a>', '<a href="#wait">Gone</a>')[turn % 2],
    "an image": lambda n, turn: f'<img src="/{("green", "red")[turn % 2]}.png">',
    "present or not": lambda n, turn: ("", "<b>Sold out</b>")[turn % 2],
    "data": lambda n, turn: f"<script>show({json.dumps({'available': turn % 2 == 0})})</script>",
}


@pytest.mark.parametrize("kind", FLIPPING)
def test_a_value_that_flips_between_a_few_words_is_not_noise(web, kind):
    def markup(number, visit):
        turn = ("?" in visit.path) + visit.repeat
        return f'<div class="stock">{FLIPPING[kind](number, turn)}</div>'

    result = web.crawl(shop(markup, ("", "?size=xl")), CANONBOT_NOISE_BUDGET=100, **IN_ORDER)
    assert (len(result.items), result.summary["noise"]) == (12, {})


def test_an_advert_that_is_one_of_three_is_noise(web):
    def markup(number, visit):
        slogan = prose((("?" in visit.path) + visit.repeat) % 3, 1)
        return f'<div class="ad"><a href="mailto:{slogan.replace(" ", "-")}">{slogan}</a></div>'

    site = shop(markup, ("", "?ref=mail"))
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)


class RowReader(Follower):
    allowed_domains = ["127.0.0.1"]

    def items(self, response):
        for row in response.css("tr"):
            yield {"sku": row.attrib["id"], "title": row.css("a::text").get(), "url": response.url}


def table(numbers, edited=None):
    titles = {n: "Withdrawn" if n == edited else prose(n, 1)[:20] for n in numbers}
    row = '<tr id="r{}"><td class="title"><a href="#">{}</a><td>Open to all members<td>Read more'
    return f"<table>{''.join(row.format(*entry) for entry in titles.items())}</table>"


@with_and_without_a_key
@pytest.mark.parametrize(("orders", "introduction"), [(2, 9), (100, 0)])
def test_a_list_in_the_sessions_order_is_not_noise(web, tmp_path, key, orders, introduction):
    """Either of two signs is enough: the list has only a few orders, or it is most of its page."""

    def lists(first_order, edited=None):
        def answer(start, visit):
            first = start + (first_order + visit.repeat) % orders * 5
            rows = table(range(first, first + 5), edited)
            return page(f"<h1>List {start}</h1><p>{prose(start, introduction)}</p>{rows}")

        site = Site()
        for start in (1000, 2000, 3000):
            site.add(f"/list/{start}", partial(answer, start))
        return site

    nightly = nights(web, tmp_path, RowReader, key)
    nightly.crawl(lists(0))
    assert len(nightly.crawl(lists(1))) == 15
    assert not nightly.result.summary["noise"]
    assert "Withdrawn" in [item["title"] for item in nightly.crawl(lists(1, edited=2007))]


def test_a_rule_for_recommendations_does_not_mask_a_pages_own_list():
    def product(first):
        return page(article("Lamp", table(range(first, first + 3))))

    def listing(first):
        return page(f"<h1>Lamps</h1>{table(range(first, first + 3))}")

    noise = [c.rule for c in changes_between(outline(product(0)), outline(product(3)), [])]
    assert contrast(product(6), product(9), noise=noise).same
    assert not contrast(listing(6), listing(9), noise=noise).same


def numbered_rows(first):
    links = (f'<li><a href="#/lot/{n}">Lot {n} of the sale</a>' for n in range(first, first + 5))
    return page(f"<h1>Lots</h1><ul>{''.join(links)}</ul>")


def records(first):
    found = [{"title": prose(n, 1), "open": True} for n in range(first, first + 5)]
    return Answer(json.dumps({"results": found}), content_type="application/json")


@pytest.mark.parametrize("rows", [numbered_rows, records])
def test_lists_whose_rows_are_replaced_on_each_fetch_stay_apart(web, rows):
    site = Site()
    for name in "abc":
        site.add(f"/list?shelf={name}", lambda visit: rows(visit.number * 5))
    result = web.crawl(site, **IN_ORDER)
    assert (len(result.items), result.summary["noise"]) == (3, {})


@pytest.mark.parametrize(
    "times", [("14:30", "16:45", "09:00"), ("1 May 14:30", "2 May 14:31", "3 May 14:30")]
)
def test_times_further_apart_than_their_fetches_are_no_clock(web, times):
    """A second fetch lacks some state of the spider's, so both vans then show one time."""

    def answer(van, visit):
        return page(article("Delivery", f"<p>Arrives {times[2 if visit.repeat else van]}</p>"))

    site = Site()
    for van in (0, 1):
        site.add(f"/slot?van={van}", partial(answer, van))
    result = web.crawl(site, **IN_ORDER)
    assert result.stats["canonbot/fetches/again"]
    assert (len(result.items), result.summary["noise"]) == (2, {})


@pytest.mark.parametrize(
    ("old", "new", "seconds", "is_clock"),
    [
        ("10:01", "10:00", -1, True),
        ("02:30", "14:31", 60, False),
        ("1 May 23:59", "2 May 00:00", 1, True),
        ("11:59 am", "12:00 pm", 1, True),
        ("12:59 pm", "1:00 pm", 1, True),
        ("1 May 20:00", "2 May 20:05", 86_700, True),
        ("14时30分", "14时31分", 5, True),
        ("14时30分", "16时45分", 5, False),
        ("1800000000", "1800000002", 1, True),
        ("1800000000", "1800043202", 1, False),
        ("20260301143059", "20260301143100", 1, True),
        ("20260301143059", "20260302143100", 1, False),
    ],
)
def test_which_times_move_with_the_real_clock(old, new, seconds, is_clock):
    assert advanced_by(old, new, seconds) is is_clock
