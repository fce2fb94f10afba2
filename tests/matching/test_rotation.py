"""Lists, cards and adverts that change on each request, and the content that stands among them."""

import random
from functools import partial

import pytest

from canonbot.core.compare.pagination import are_different_parts
from canonbot.core.urls import Address
from tests.harness import IN_ORDER, every_content
from testsite.site import Site, prose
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


def test_a_price_in_one_box_with_an_advert_is_the_pages_own(web):
    def markup(topic, variant, visit):
        advert = f'<a class="ad" href="#{visit.number}">{prose(visit.number, 1)}</a>'
        return f'<div class="box"><b>${20 + variant}</b>{advert}</div>'

    site = site_of_variants(markup)
    result = web.crawl(site, **IN_ORDER)
    assert result.contents == every_content(site)
