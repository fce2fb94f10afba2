"""``auto`` on whole sites, and what it learns about noise."""

from functools import partial

import pytest

from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.noise.slots import advanced_by
from tests.harness import IN_ORDER, every_content
from testsite.site import Answer, Site, prose
from testsite.sites import basic, hard
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page


@pytest.mark.parametrize(("seed", "concurrency"), [(0, 1), (1, 32), (2, 1), (3, 32)])
def test_the_hard_site_in_any_order(web, seed, concurrency):
    site = hard().shuffle(seed)
    result = web.crawl(
        site, CONCURRENT_REQUESTS=concurrency, CONCURRENT_REQUESTS_PER_DOMAIN=concurrency
    )
    assert result.contents == every_content(site)


@pytest.mark.parametrize(
    ("strategy", "groups"),
    {
        "none": 310,
        "url": 130,
        "canonical": 61,
        "verified": 70,
        "content": 70,
        "bytes": 310,
        "auto": 70,
    }.items(),
)
def test_each_strategy_exports_as_many_items_as_it_has_groups(web, strategy, groups):
    result = web.crawl(
        basic(),
        CANONBOT_STRATEGY=strategy,
        CANONBOT_IGNORE_PARAMS="ref, sort",
        CANONBOT_IGNORE_TRAILING_SLASH=True,
    )
    assert len(result.contents) == groups


def noisy_site(noise, topics=3, copies=3):
    site = Site()
    for topic in range(topics):
        for copy in range(copies):
            answer = partial(lambda t, visit: page(article(f"T{t}", noise(visit))), topic)
            site.add(f"/{topic}?copy={copy}", answer, f"T{topic}")
    return site


def test_noise_is_learned_once_for_the_site_and_shown_as_evidence(web):
    site = noisy_site(view_counter, topics=20)
    result = web.crawl(site, **IN_ORDER)
    assert result.contents == every_content(site)
    assert result.stats["canonbot/fetches/again"] == 3
    assert list(result.summary["noise"].values()) == [['"Read # times" at span.views']]
    row = result.pages["/7?copy=2"]
    assert row["reason"] == "content-but-for-noise"
    assert row["evidence"]["merged"]["ignored"][0]["this"].startswith("Read 1")


@pytest.mark.parametrize(
    "markup",
    [
        "<p>Now $%s</p>",
        "<p>%s €</p>",
        '<b class="price">%s</b>',
        "<i>£</i><b>%s</b>",
        "<b>%s.99</b>",
    ],
)
def test_money_is_never_noise(web, markup):
    site = noisy_site(lambda visit: markup % visit.number, topics=2)
    result = web.crawl(site)
    assert result.paths == sorted(site.routes)
    assert not result.summary["noise"]


def test_a_worded_counter_in_a_price_box_is_noise_and_the_price_is_not(web):
    def answer(price, visit):
        box = f'<div class="price-box"><b>{price}</b><i>{visit.number} views</i></div>'
        return page(article("Anvil", box))

    site = Site()
    for copy, price in enumerate((40, 40, 40, 50, 50)):
        site.add(f"/{copy}", partial(answer, price), str(price))
    assert web.crawl(site, **IN_ORDER).contents == ["40", "50"]


def test_a_counter_does_not_hide_a_like_number_beside_it(web):
    site = Site()
    for copy, weight in enumerate((4, 4, 4, 5, 5)):

        def answer(weight, visit):
            rows = f"<tr><td>Views<td>{visit.number}<tr><td>Weight<td>{weight}"
            return page(article("Anvil", f"<table>{rows}</table>"))

        site.add(f"/{copy}", partial(answer, weight), str(weight))
    assert web.crawl(site, **IN_ORDER).contents == ["4", "5"]


def test_cards_that_rotate_in_one_place_are_content_in_another(web):
    def cards(seed):
        found = (
            f'<div class="card"><a href="#{i}">{prose((seed, i), 1)}</a></div>' for i in range(3)
        )
        return f'<div class="grid">{"".join(found)}</div>'

    site = noisy_site(lambda visit: f'<div class="related">{cards(visit.number)}</div>')
    for number in range(3):
        site.add(f"/list/{number}", page(article("List", cards(-number))), f"list {number}")
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)


def test_one_change_on_many_urls_is_not_noise(web):
    site = Site()
    for topic in range(4):
        for variant, stock in enumerate(("In stock", "Only 2 left", "Only 3 left")):

            def answer(topic, stock, visit):
                return page(
                    article(
                        f"T{topic}", f'<b class="s">{"Sold out" if visit.repeat else stock}</b>'
                    )
                )

            site.add(f"/{topic}/{variant}", partial(answer, topic, stock))
    assert web.crawl(site).paths == sorted(site.routes)


def test_a_slow_clock_merges_the_pair_that_then_agrees(web):
    site = noisy_site(lambda visit: f"<p>It is 10:0{visit.number > 2:d}</p>", topics=1, copies=2)
    result = web.crawl(site, paths=["/"], **IN_ORDER, CANONBOT_NOISE_BUDGET=5)
    assert result.contents == ["T0"]
    assert not result.summary["noise"]


def test_a_clock_is_known_by_keeping_time():
    assert advanced_by("It is 23:58", "It is 00:03", 300)
    assert advanced_by("It is 10:00:01", "It is 10:00:09", 7.6)
    assert not advanced_by("Opens 10:00", "Opens 14:30", 300)
    assert not advanced_by("25 Dec 20:00", "26 Dec 20:00", 86_400)


def test_what_is_learned_later_applies_to_pages_seen_earlier(web):
    """The counter stands still on second fetches until the sixth variant has been seen."""
    site = Site()

    def answer(part, visit):
        views = visit.number if site.hits["/late/0"] else part + 100 * ("copy" in visit.path)
        return page(
            article("Pump", f'<p>Part {"abcdefgh"[part]}</p><i class="n">Read {views} times</i>')
        )

    for path in ("/{}", "/late/{}"):
        for part in range(8):
            site.add(path.format(part), partial(answer, part), str(part))
    site.linked.insert(8, "/teacher/a")
    site.linked.insert(9, "/teacher/b")
    for path in ("/teacher/a", "/teacher/b"):
        site.add(
            path,
            lambda v: page(
                article("Teacher", f'<i class="n">Read {v.number} times</i> {v.number} ms')
            ),
            linked=False,
        )
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)


def test_a_template_costs_linear_work_and_few_fetches(web, monkeypatch):
    comparisons = []
    original = PageDiff.__init__
    monkeypatch.setattr(PageDiff, "__init__", lambda *a: comparisons.append(original(*a)))
    site = Site()
    for number in range(300):
        answer = partial(
            lambda n, v: page(article("Part", f"<p>No. {n}</p>{view_counter(v)}")), number
        )
        site.add(f"/{number}", answer, str(number))
        site.add(f"/copy/{number}", answer, str(number))
    result = web.crawl(site.shuffle(1))
    assert result.contents == every_content(site)
    assert len(comparisons) < 3 * 600
    assert result.stats["canonbot/fetches/again"] <= 15


def test_the_budget_bounds_second_fetches(web):
    site = Site()
    for number in range(60):
        place = "".join(chr(97 + int(digit)) for digit in str(number))
        for value in (1, 2):
            site.add(
                f"/{number}/{value}", page(article(f"T{number}", f'<b class="{place}">{value}</b>'))
            )
    assert 10 <= web.crawl(site).stats["canonbot/fetches/again"] <= 10 + 0.05 * 121
    assert "canonbot/fetches/again" not in web.crawl(site, CANONBOT_NOISE_BUDGET=0).stats


def test_the_last_fetch_of_the_budget_can_still_learn_a_rule(web):
    site = noisy_site(view_counter)
    result = web.crawl(site, CANONBOT_NOISE_BUDGET=1, CANONBOT_NOISE_SHARE=0)
    assert result.contents == every_content(site)


def test_with_the_http_cache_noise_is_measured_on_fresh_replies(web, tmp_path):
    site = noisy_site(view_counter)
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    for _ in range(2):
        assert web.crawl(site, **cache).contents == every_content(site)
    before = sum(site.hits.values())
    offline = web.crawl(site, HTTPCACHE_IGNORE_MISSING=True, **cache)
    assert (offline.requests, offline.paths) == (before, sorted(site.routes))


def test_the_suggested_selector_merges_pages_with_a_notice(web):
    site = Site()
    for number in range(4):
        notice = f'<div class="revision"><b>Revision {number}</b> <a href="#log">log</a></div>'
        site.add(f"/{number}", page(article(f"T{number}")), f"T{number}")
        site.add(f"/{number}?old", page(article(f"T{number}", notice), f"/{number}"), f"T{number}")
    first = web.crawl(site)
    assert len(first.paths) == 8
    [suggestion] = first.summary["suggestions"]
    assert (suggestion["selector"], suggestion["pages"]) == ("div.revision", 4)
    assert suggestion["sample"]["this"].startswith("Revision")
    merged = web.crawl(site, CANONBOT_IGNORE_SELECTOR=suggestion["selector"])
    assert merged.contents == every_content(site)


def test_without_a_spool_exact_copies_still_merge_and_nothing_is_lost(web):
    site = noisy_site(view_counter, topics=1)
    for path in ("/x", "/y"):
        site.add(path, Answer(page(article("Exact"))), "exact")
    assert web.crawl(site, CANONBOT_SPOOL_MB=0).contents == ["T0", "T0", "T0", "exact"]


def test_declaring_the_home_page_does_not_excuse_a_script(web):
    def app(state):
        script = f"<script>window.state = {state}</script>"
        return page(article("Jobs for everyone", script), "/")

    site = Site()
    site.add("/", app({"job": None}), "home")
    site.add("/?from=mail", app({"job": None, "from": "mail"}), "home")
    for number in range(3):
        site.add(f"/job/{number}", app({"job": number}), f"job {number}")
    assert web.crawl(site, paths=site.linked).contents == every_content(site)
