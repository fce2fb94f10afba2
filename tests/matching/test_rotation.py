"""Lists, cards and adverts that change on each request, and the content that stands among them."""

import json
import random
from base64 import urlsafe_b64encode
from functools import partial
from itertools import product

import pytest
from scrapy import Request, Spider

from canonbot.core.compare.pagination import are_different_parts
from canonbot.core.noise.changes import changes_between
from canonbot.core.urls import Address
from tests.harness import IN_ORDER, every_content
from tests.pages import contrast, outline
from testsite.site import Site, html, prose
from testsite.sites.template import article, page


def site_of_variants(markup, variants=("/{}/0", "/{}/1"), copies=("", "?ref=mail")):
    """``markup`` takes the topic, the variant and the visit. Each variant is a content."""

    def answer(topic, variant, visit):
        return page(article(f"T{topic}", markup(topic, variant, visit)))

    site = Site()
    for topic in range(6):
        for variant, path in enumerate(variants):
            for copy in copies:
                address = path.format(topic) + copy
                site.add(address, partial(answer, topic, variant), f"{topic} {variant}")
    return site


def noise_between(old, new):
    return [change.rule for change in changes_between(outline(old), outline(new), [])]


def entries(numbers):
    links = "".join(f'<li><a href="#{n}">{prose(n, 1)[:30]}</a></li>' for n in numbers)
    return f'<ul class="entries">{links}</ul>'


def test_a_shuffled_list_is_known_by_its_entries(web):
    def markup(topic, variant, visit):
        return entries(random.Random(visit.number).sample(range(variant * 6, variant * 6 + 6), 6))

    site = site_of_variants(markup)
    result = web.crawl(site, **IN_ORDER)
    assert result.contents == every_content(site)


def test_the_pages_of_a_live_list_stay_apart(web):
    def markup(topic, variant, visit):
        newest = visit.number - variant * 100
        return entries(range(newest, newest - 5, -1))

    site = site_of_variants(markup, ("/{}", "/{}?page=2", "/{}?page=3"), copies=[""])
    site.add("/0?ref=mail", site.routes["/0"], "0 0")
    site.linked.insert(1, site.linked.pop())
    result = web.crawl(site, **IN_ORDER)
    assert result.summary["noise"]
    assert result.contents == every_content(site)


@pytest.mark.parametrize(
    ("a", "b", "different"),
    [
        ("/news?page=2", "/news", True),
        ("/news?start=20", "/news?start=10", True),
        ("/news/page/3/", "/news/page/2/", True),
        ("/news?page=1", "/news", False),
        ("/news?from=feed", "/news", False),
        ("/?p=123", "/a-post/", False),
        ("/shop/p/5", "/shop/page/5", False),
        ("/p/5", "/product/5", False),
    ],
)
def test_which_addresses_are_parts_of_one_list(a, b, different):
    assert are_different_parts(Address.of(a), Address.of(b)) is different


@pytest.mark.parametrize("seed", range(3))
def test_an_advert_that_moves_among_paragraphs_hides_none_of_them(web, seed):
    def markup(topic, variant, visit):
        lines = [f"Colour: {('red', 'blue')[variant]}", "Made in Italy", "Wash by hand"]
        lines.insert(random.Random(f"{seed} {visit.number}").randrange(4), prose(visit.number, 1))
        return f'<div class="facts">{"".join(f"<p>{line}</p>" for line in lines)}</div>'

    site = site_of_variants(markup)
    result = web.crawl(site, CANONBOT_NOISE_BUDGET=100, **IN_ORDER)
    assert sorted(set(result.contents)) == every_content(site)


@pytest.mark.parametrize(
    "card",
    [
        '<li><a href="#{0}">{1}<b>${0}.00</b></a></li>',
        '<li><a href="#{0}">{1}</a><p><i>$</i>{0}</p><button>Buy</button></li>',
    ],
)
def test_a_recommended_products_price_is_noise_and_the_pages_own_is_not(web, card):
    def markup(topic, variant, visit):
        picks = random.Random(visit.number).sample(range(10, 999), 3)
        cards = "".join(card.format(pick, prose(pick, 1)[:30]) for pick in picks)
        return f'<b>${20 + variant}</b><ul class="related">{cards}</ul>'

    site = site_of_variants(markup)
    result = web.crawl(site, **IN_ORDER)
    assert result.contents == every_content(site)


def test_the_name_on_a_card_may_hold_a_number_just_before_the_currency_sign():
    def fetch(*names):
        card = '<li><a href="/{0}"><h2>{0}</h2><b><i>£</i>{1}</b></a></li>'
        cards = "".join(card.format(name, len(name)) for name in names)
        return page(article("Bell", f'<ul class="related">{cards}</ul>'))

    noise = noise_between(fetch("Pump", "Saddle"), fetch("Mudguard", "Rim"))
    assert contrast(fetch("Sprout 20", "Lock"), fetch("Rack", "Chain 11-speed"), noise=noise).same


def small_shop(markup, around=lambda draw: ""):
    """Twelve lamps at two prices. ``markup`` takes a source of chance, and the lamp's own price."""

    def answer(topic, variant, visit):
        draw = random.Random(visit.number)
        return page(article(f"T{topic}", markup(draw, 20 + variant)), around=around(draw))

    site = Site()
    for topic, variant, copy in product(range(6), range(2), ("", "?ref=mail")):
        site.add(f"/{topic}/{variant}{copy}", partial(answer, topic, variant), f"{topic} {variant}")
    return site


def some_of_twelve(card, count, draw):
    labels = ("", "", "<em>Sold out</em>")
    return "".join(
        card.format(n=n, name=prose(n, 1)[:20], label=labels[n % 3], day=("Mon", "Tue")[n % 2])
        for n in draw.sample(range(10, 22), count)
    )


CARDS = {
    "a badge on some": (3, '<li><h3><a href="#{n}">{name}</a></h3><b>${n}</b>{label}</li>'),
    "deep in a grid": (
        3,
        '<div class="col"><div class="card"><div class="body"><h5><a href="#{n}">{name}</a></h5>'
        "<p>{day} - ${n}.00</p></div></div></div>",
    ),
    "one of two words": (3, '<li><a href="#{n}">{name}</a><i>{day}</i></li>'),
    "alone": (1, '<b>Pick of the day</b><a href="#{n}">{name}</a><br>${n}.50'),
}


@pytest.mark.parametrize("kind", CARDS)
def test_a_card_for_another_page_is_noise_as_a_whole(web, kind):
    count, card = CARDS[kind]
    site = small_shop(
        lambda draw, price: (
            f'<b>${price}</b><div id="more">{some_of_twelve(card, count, draw)}</div>'
        )
    )
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)


BESIDE_ADVERTS = {
    "in one box": '<div class="box">{own}{advert}</div>',
    "in one of two boxes": "<div>{own}{advert}</div><div>{advert}</div>",
    "in one of two columns": "<section><div>{own}{advert}</div><div>{advert}</div></section>",
    "in one of three unlike columns": (
        '<section><div class="buy">{own}{advert}</div><p>{advert}</p><p>{advert}</p></section>'
    ),
    "round a card": '<div class="box">{own}<p>{advert}<u>${n}</u></p></div>',
    "above a list": '<div class="box">{own}<ul><li>{advert}<li>{advert}</ul></div>',
}


@pytest.mark.parametrize("own", ["<b>${}</b>", "<em>Size {}</em>"])
@pytest.mark.parametrize("layout", BESIDE_ADVERTS)
def test_what_stands_beside_an_advert_is_the_pages_own(web, layout, own):
    def markup(draw, price):
        n = draw.randrange(100, 10_000)
        advert = f'<a class="ad" href="#{n}x">{prose(n, 1)[:30]}</a>'
        return BESIDE_ADVERTS[layout].format(own=own.format(price), advert=advert, n=n)

    site = small_shop(markup)
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)


BANNERS = ("Free shipping over $75", "Join the club", "We wrap gifts")


@pytest.mark.parametrize("count", [2, 3])
def test_outside_the_main_element_a_few_values_are_noise(web, count):
    site = small_shop(
        lambda draw, price: f"<b>${price}</b>",
        lambda draw: f'<div class="bar"><p>{draw.choice(BANNERS[:count])}</p></div>',
    )
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)


@pytest.mark.parametrize("own", ["<b>${}</b>", "<em>Size {}</em>"])
def test_outside_the_main_element_what_stands_still_counts(web, own):
    def answer(topic, variant, visit):
        box = f'<div class="bar"><p>{BANNERS[visit.repeat % 3]}</p>{own.format(variant)}</div>'
        return page(article(f"T{topic}"), around=box)

    site = Site()
    for topic, variant in product(range(6), range(2)):
        site.add(f"/{topic}/{variant}", partial(answer, topic, variant), f"{topic} {variant}")
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)


def test_a_target_is_not_said_to_differ_by_what_was_seen_to_come_and_go(web):
    def answer(topic, visit):
        word = ("Bravo", "Hurrah")[(("?" in visit.path) + visit.repeat) % 2]
        return page(article(f"T{topic}", f'<p class="cheer">{word}</p>'), f"/{topic}")

    site = Site()
    for topic, copy in product(range(4), ("", "?ref=mail")):
        site.add(f"/{topic}{copy}", partial(answer, topic), str(topic))
    findings = web.crawl(site, **IN_ORDER).summary["findings"]
    assert (findings.get("target-differs"), findings["target-unverified"]) == (None, 4)


def as_json(data):
    return f'<script type="application/json">{json.dumps(data)}</script>'


NUMBERED = {
    "in links": lambda picks: "".join(
        f'<li><a href="/m/{n}">Model {n} of the finest lamp that we sell</a></li>' for n in picks
    ),
    "in data": lambda picks: as_json([{"name": f"Model {n}", "sku": n} for n in picks]),
}


@pytest.mark.parametrize("kind", NUMBERED)
def test_a_live_list_whose_rows_differ_only_in_a_number_is_no_noise(kind):
    def fetch(visit):
        return html(f"<h1>New</h1><ul>{NUMBERED[kind](range(visit * 10, visit * 10 + 6))}</ul>")

    assert not contrast(fetch(3), fetch(4), noise=noise_between(fetch(1), fetch(2))).same


def test_a_signed_link_and_a_counter_do_not_make_a_card_rotate():
    def fetch(visit, price=20):
        link = f'<a href="/buy/7?t={visit + 500}">{visit} watching <b>${price}</b></a>'
        data = as_json(
            {"sizes": [{"label": f"{visit} watching", "watching": visit, "price": price}] * 2}
        )
        return page(article("Lamp", link)), page(article("Lamp", data))

    for first, second, third, dearer in zip(
        fetch(1), fetch(2), fetch(3), fetch(4, 21), strict=True
    ):
        noise = noise_between(first, second)
        assert contrast(first, third, noise=noise).same
        assert not contrast(first, dearer, noise=noise).same


def hashed(number):
    return "$f" + urlsafe_b64encode(random.Random(number).randbytes(30)).decode()


def with_picks(key, visit, **others):
    picks = [{"name": prose(visit * 3 + step, 1)[:25]} for step in range(3)]
    return page(article("Lamp", as_json({"data": {key: picks, **others}})))


@pytest.mark.parametrize("key", ["picks", hashed(0)])
def test_a_rule_for_data_does_not_depend_on_a_generated_key_beside_it(key):
    noise = noise_between(*(with_picks(key, visit, **{hashed(1): 1}) for visit in (1, 2)))
    for number in range(2, 8):
        pages = (with_picks(key, visit, **{hashed(number): number}) for visit in (3, 4))
        assert contrast(*pages, noise=noise).same


def test_a_list_that_rotates_in_one_kind_of_data_is_content_in_another():
    noise = noise_between(*(with_picks("items", visit, product=1) for visit in (1, 2)))
    assert not contrast(*(with_picks("items", n, shelf=1) for n in (3, 4)), noise=noise).same


def test_a_price_in_one_box_with_an_advert_is_the_pages_own(web):
    def markup(topic, variant, visit):
        advert = f'<a class="ad" href="#{visit.number}">{prose(visit.number, 1)}</a>'
        return f'<div class="box"><b>${20 + variant}</b>{advert}</div>'

    site = site_of_variants(markup)
    result = web.crawl(site, **IN_ORDER)
    assert result.contents == every_content(site)


def test_ignored_noise_faces_the_noise_at_its_own_place():
    def fetch(visit, count):
        content = entries(range(visit * 10, visit * 10 + count)) + f"<p>Read {visit} times</p>"
        return page(article("Lamp", content))

    noise = noise_between(fetch(1, 3), fetch(2, 3))
    ignored = contrast(fetch(3, 3), fetch(4, 2), noise=noise).evidence("url").ignored
    assert ("Read 3 times", "Read 4 times") in [(one.this, one.other) for one in ignored]


def test_a_start_url_that_is_also_linked_does_not_use_up_the_budget(web):
    def home(visit):
        return page(article("Home", f'<a href="/">Home</a><p>You are visitor {visit.number}</p>'))

    class FromHome(Spider):
        name, allowed_domains = "home", ["127.0.0.1"]

        async def start(self):
            yield Request(f"{self.origin}/", dont_filter=True)

        def parse(self, response):
            yield {"url": response.url}
            yield response.follow("/")

    site = Site()
    site.add("/", home, "home", linked=False)
    result = web.crawl(site, FromHome, **IN_ORDER)
    assert (len(result.items), result.stats["canonbot/fetches/again"]) == (1, 3)


def grid(numbers):
    card = '<div><h5><a href="#{0}">{1}</a></h5><b>${0}.00</b></div>'
    return f'<div class="row">{"".join(card.format(n, prose(n, 1)[:20]) for n in numbers)}</div>'


def books(site, pool=range(10, 99)):
    def answer(topic, visit):
        return page(article(f"Book {topic}", grid(random.Random(visit.number).sample(pool, 3))))

    for topic, copy in product(range(4), ("", "?ref=mail")):
        site.add(f"/book/{topic}{copy}", partial(answer, topic), f"book {topic}")
    return site


def shelves(site, count):
    for shelf, author in product(range(count), range(2)):
        cards = grid(range(10 + author * 3, 13 + author * 3))
        body = f'<h1 class="shelf">Shelf {shelf}</h1><p>{prose(shelf, 8)}</p>{cards}'
        site.add(f"/shelf/{shelf}?by={author}", page(body), f"shelf {shelf} {author}")
    return site


def test_cards_may_be_drawn_from_only_four(web):
    site = books(Site(), range(10, 14))
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)


def test_cards_that_rotate_below_a_product_are_content_in_a_listing(web):
    site = shelves(books(Site()), 2)
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)


def test_cards_that_are_steady_in_listings_may_rotate_below_a_product(web):
    site = books(shelves(Site(), 3))
    result = web.crawl(site, CANONBOT_NOISE_BUDGET=30, **IN_ORDER)
    assert result.contents == every_content(site)


def teasers(numbers):
    card = '<div class="card"><h4><a href="#{0}">{1}</a></h4><p>{2}</p></div>'
    return "".join(card.format(n, prose(n, 1)[:20], prose(-n, 2)[:100]) for n in numbers)


@pytest.mark.parametrize("beside", ["Basket <b>$0.00</b>", "<b>$5</b> to <b>$500</b>", ""])
def test_cards_that_are_most_of_a_page_are_its_list_whatever_stands_by_its_heading(beside):
    def fetch(visit):
        cards = teasers(range(visit * 10, visit * 10 + 4))
        return page(f"<div><h1>Lamp</h1>{beside}<p>{prose(1, 4)}</p></div><div>{cards}</div>")

    noise = noise_between(fetch(1), fetch(2))
    assert not contrast(fetch(3), fetch(4), noise=noise).same


def test_an_amount_that_stays_through_new_words_is_the_pages_own(web):
    def answer(topic, variant, visit):
        words = visit.chance().choice(["Buy now for", "Get yours today:"])
        return page(article(f"T{topic}"), around=f'<div class="buy">{words} ${20 + variant}</div>')

    site = Site()
    for topic, variant, copy in product(range(6), range(2), ("", "?ref=mail")):
        site.add(f"/{topic}/{variant}{copy}", partial(answer, topic, variant), f"{topic} {variant}")
    assert sorted(set(web.crawl(site, **IN_ORDER).contents)) == every_content(site)


@pytest.mark.parametrize("dash", [" - ", "-"])
def test_the_word_before_a_dash_tells_a_clock_from_another_time(dash):
    def fetch(label, minute):
        return page(article("Hamlet", f"<p>{label}{dash}17:{minute}</p>"))

    noise = noise_between(fetch("Updated", 10), fetch("Updated", 11))
    assert contrast(fetch("Updated", 20), fetch("Updated", 30), noise=noise).same
    assert not contrast(fetch("Starts", 20), fetch("Starts", 30), noise=noise).same


@pytest.mark.parametrize("other", ["Small: $90", "Sold out"])
def test_a_counter_does_not_excuse_the_paragraph_beside_it(web, other):
    def answer(topic, text, visit):
        shown = f"<p>{text}</p><p>Read {100 + visit.number} times</p>"
        return page(article(f"T{topic}", shown), f"/{topic}")

    site = Site()
    texts = {"": "Small: $20", "?ref=mail": "Small: $20", "?v=2": other}
    for query, topic in product(texts, range(4)):
        site.add(f"/{topic}{query}", partial(answer, topic, texts[query]))
    assert web.crawl(site, **IN_ORDER).summary["findings"]["target-differs"] == 4
