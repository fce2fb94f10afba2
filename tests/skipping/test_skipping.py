"""Learning URL rules, and skipping downloads by them."""

import json

import pytest

from canonbot.crawling.rulesfile import read_rules
from canonbot.errors import SettingError
from tests.harness import BREADTH_FIRST, IN_ORDER, Follower, every_content
from testsite.site import Site, html, links, prose, redirect
from testsite.sites import blog, shop, turncoat
from testsite.sites.template import article, page

SKIP = {"CANONBOT_SKIP_DOWNLOADS": True}
DRY_RUN = {"CANONBOT_DROP": False}
# Scrapy 2.16 holds each response for 0.1 s. A small site with no latency is fetched in that time,
# before any rule can be learned.
LATENCY = 0.03


def active(result):
    site = result.site.origin.removeprefix("http://")
    return [r["says"].replace(site, "") for r in result.rules if r["status"] == "active"]


def aliased(*spellings, count=40):
    site = Site()
    for number in range(count):
        for spelling in spellings:
            path = spelling.format(n=number, token=f"s{number % 5}x{len(site.routes) % 3}")
            site.add(path, page(article(f"T{number}")), f"T{number}")
    return site


@pytest.mark.parametrize(("order", "seed"), [({}, 1), (BREADTH_FIRST, None)])
def test_the_shop_takes_about_a_quarter_of_the_requests(web, order, seed):
    site = shop() if seed is None else shop().shuffle(seed)
    result = web.crawl(site, **SKIP, **order)
    assert result.contents == every_content(site)
    assert result.requests <= 0.35 * (len(site.routes) + 1)
    skipped = [row for row in result.pages.values() if row["reason"] == "skipped"]
    assert len(result.pages) == len(site.routes) + 1
    assert all(row["rules"] and row["group"] and not site.hits[row["url"]] for row in skipped)
    assert len(active(result)) == 4 and not any("manual" in rule for rule in active(result))


@pytest.mark.parametrize("is_linked", [True, False])
def test_copies_wait_for_their_targets_only_if_the_spider_asked_for_those(web, is_linked):
    """The targets come last, so no rule could be learned in the spider's own order."""
    site = Site()
    for folder in ("p", "item", "product"):
        for number in range(60):
            content = page(article(f"T{number}"), f"/product/{number}")
            site.add(f"/{folder}/{number}", content, f"T{number}", is_linked or folder != "product")
    site.add("/last", page(article("Last")), "last")
    result = web.crawl(site, **SKIP, **IN_ORDER)
    assert result.contents == every_content(site)
    if is_linked:
        assert len(active(result)) == 2
        assert result.stats["canonbot/downloads/skipped"] >= 75
    else:
        assert list(site.hits).index("/last") > list(site.hits).index("/p/59")


def test_by_default_nothing_is_skipped_or_learned(web):
    site = aliased("/a/{n}", "/a/{n}/")
    result = web.crawl(site)
    assert site.hits.keys() > site.routes.keys()
    assert not result.rules and "downloads/avoidable" not in result.summary["counts"]


def test_a_dry_run_learns_rules_and_counts_what_they_would_skip(web):
    site = shop(60)
    result = web.crawl(site, **SKIP, **DRY_RUN)
    assert site.hits.keys() > site.routes.keys()
    assert len(active(result)) == 4
    assert 150 < result.summary["counts"]["downloads/avoidable"] <= 240


def test_a_rules_file_alone_is_tested_and_nothing_is_learned_or_skipped(web, tmp_path):
    site = web.serve(aliased("/a/{n}", "/a/{n}/", count=20))
    for order in ("up", "down"):
        site.add(f"/top?sort={order}", page(article(order)), order)
    rule = {"site": site.origin.removeprefix("http://"), "path": "/top", "idle": {"sort": "*"}}
    (path := tmp_path / "rules.json").write_text(json.dumps({"rules": [rule]}))
    result = web.crawl(site, CANONBOT_RULES=str(path))
    assert site.hits.keys() > site.routes.keys()
    assert [rule["status"] for rule in result.rules] == ["revoked"]


def test_a_callback_that_raises_does_not_hold_up_the_next_batch(web):
    class Failing(Follower):
        def parse(self, response):
            if response.url.endswith("/a/3"):
                raise ValueError("broken")
            return list(super().parse(response))

    web.expects_errors = True
    result = web.crawl(aliased("/a/{n}"), Failing, **SKIP, **BREADTH_FIRST)
    assert len(result.contents) == 39


@pytest.mark.parametrize("declares", [False, True])
def test_a_session_in_the_path_of_every_link(web, declares):
    """The index is entered without a session several times, and hands out a new one each time."""

    def answer(visit):
        path, _, session = visit.path.partition(";jsessionid=")
        if path.startswith("/door/"):
            return page(links(f"/cat/{n};jsessionid=S{visit.number}" for n in range(30)))
        onward = links([f"/cat/0;jsessionid={session or 'S0'}"])
        return page(article(path), path if declares else None, around=f"<nav>{onward}</nav>")

    site = Site(fallback=answer, linked=[f"/door/{n}" for n in range(6)])
    result = web.crawl(site, **SKIP, **BREADTH_FIRST)
    assert ";jsessionid=* is idle on /cat/*" in active(result)
    assert len({path.partition(";")[0] for path in result.paths if "/cat/" in path}) == 30
    assert result.stats["canonbot/downloads/skipped"] >= 30


def test_a_blog_with_reply_links(web):
    site = blog()
    site.latency = LATENCY * 3  # as several pages are fetched at once
    result = web.crawl(site, **SKIP)
    assert result.contents == every_content(site)
    assert result.requests <= 0.7 * (len(site.routes) + 1)


def add_thread(site, path, replies, text=None):
    """A page, and its copy for each reply link. ``text`` gives a copy a content of its own."""
    site.add(path, page(article(path), path), path)
    for _ in range(replies):
        copy = f"{path}?replytocom={len(site.routes)}"
        topic = text(copy) if text else path
        site.add(copy, page(article(topic), path), topic)


def blog_with_posts(count):
    site = Site(latency=0.01)
    for number in range(count):
        add_thread(site, f"/2024/{number}/post-{number}/", replies=4)
    return site


@pytest.mark.parametrize("posts", [8, 0])
def test_a_parameter_that_is_idle_on_posts_needs_less_proof_on_their_comment_pages(web, posts):
    site = blog_with_posts(posts)
    for number in (2, 3, 4):
        add_thread(site, f"/2024/1/kettles/comment-page-{number}/", replies=20)
    result = web.crawl(site, **SKIP, **IN_ORDER)
    assert result.contents == every_content(site)
    fetched = [path for path in site.hits if "comment-page" in path and "?" in path]
    assert len(fetched) <= 30 if posts else len(fetched) == 60


@pytest.mark.parametrize("agreeing", [["/forum/1/"], ["/forum/about/", "/forum/rules/"]])
def test_one_content_or_two_named_pages_do_not_widen_a_rule(web, agreeing):
    site = blog_with_posts(8)
    for path in agreeing:
        add_thread(site, path, replies=12)
    add_thread(site, "/forum/2/", replies=12, text=str)
    result = web.crawl(site, **SKIP, **IN_ORDER)
    assert result.contents == every_content(site)
    assert not any("forum" in rule["path"] for rule in result.rules)


@pytest.mark.parametrize(
    ("spellings", "rule"),
    [
        (("/a/{n}", "/a/{n}?from={token}"), "from=* is idle on /a/*"),
        (("/{n}/page-2/", "/{n}/page-2/?to={token}"), "to=* is idle on /*/page-2/"),
        (("/w?id={n}", "/w?id={n}&do="), "do= is idle on /w beside id=*"),
        (("/a/{n}", "/a/{n}?x=1&y=2"), "x=1&y=2 is idle on /a/*"),
        (("/a/{n}", "/a/{n};jsessionid={token}"), ";jsessionid=* is idle on /a/*"),
        (("/a/{n}", "/{token}/a/{n}"), "/*/a/{x} is /a/{x}"),
        (("/a/{n}", "/a/{n}/"), "/a/{x}/ is /a/{x}"),
        (("/a/{n}/", "/a/{n}/index.html"), "/a/{x}/index.html is /a/{x}/"),
        (("/p/{n}", "/product/{n}"), "/product/{x} is /p/{x}"),
    ],
)
def test_each_kind_of_rule(web, spellings, rule):
    site = aliased(*spellings)
    site.latency = LATENCY
    result = web.crawl(site, **SKIP, **IN_ORDER)
    assert rule in active(result)
    assert result.contents == every_content(site)
    assert result.stats["canonbot/downloads/skipped"] >= 15


def test_a_parameter_that_is_idle_only_beside_another(web):
    """The login form says which page it was opened from, in a label that the page has too."""
    site = Site()
    site.latency = LATENCY
    for number in range(30):
        label, path = f'<div class="id">page-{number}</div>', f"/w?id={number}"
        onward = links([f"{path}&do=login", f"{path}&do=history"])
        site.add(path, page(label + article(f"T{number}", onward)), f"T{number}")
        for action, content in (("login", "Name and password"), ("history", prose(number))):
            field = f'<input type="hidden" name="id" value="{number}">'
            body = f"{label}<h1>{action}</h1><p>{content}</p>{field}"
            tool = html(body, head='<meta name="robots" content="noindex">')
            site.add(f"{path}&do={action}", tool, content, linked=False)
    result = web.crawl(site, **SKIP, **IN_ORDER)
    assert active(result) == ["id=* is idle on /w beside do=login"]
    assert set(result.contents) == set(site.truth.values())
    assert result.contents.count("Name and password") < 15


@pytest.mark.parametrize("harmless", [lambda n: n % 3, lambda n: n < 40])
def test_a_revision_number_never_becomes_a_rule(web, harmless):
    site = Site()
    for number in range(60):
        extra = "" if harmless(number) else "<p>As it was.</p>"
        site.add(f"/w?title=T{number}", page(article(f"T{number}")), f"T{number}")
        site.add(
            f"/w?title=T{number}&oldid={number}",
            page(article(f"T{number}", extra)),
            f"T{number}{extra}",
        )
    result = web.crawl(site, **SKIP, **IN_ORDER)
    assert not result.rules
    assert result.contents == every_content(site)


@pytest.mark.parametrize("holds_for", [100, 148])
def test_a_rule_that_stops_holding_is_revoked_and_nothing_is_lost(web, holds_for):
    site = turncoat(holds_for=holds_for)
    result = web.crawl(site, **SKIP)
    assert result.stats["canonbot/downloads/skipped"] > 50
    assert result.contents == every_content(site)
    assert [rule["status"] for rule in result.rules] == ["revoked"]
    assert result.rules[0]["evidence"]["counter_example"]
    assert not any(row["reason"] == "skipped" for row in result.pages.values())


def test_the_users_settings_are_rules_from_the_start_and_can_be_revoked(web):
    site = aliased("/a/{n}", "/a/{n}/", "/a/{n}?ref=mail", count=3)
    settings = {"CANONBOT_IGNORE_PARAMS": "ref, sort", "CANONBOT_IGNORE_TRAILING_SLASH": True}
    for order in ("up", "down"):
        site.add(f"/top?sort={order}", page(article(order)), order)
    result = web.crawl(site, **SKIP, **IN_ORDER, **settings)
    assert result.contents == every_content(site)
    assert not site.hits["/a/0/"] and not site.hits["/a/0?ref=mail"]
    assert [r["idle"] for r in result.rules if r["status"] == "revoked"] == [{"sort": "*"}]


@pytest.mark.parametrize(
    "options",
    [
        lambda href: {"dont_filter": True},
        lambda href: {"cb_kwargs": {"via": href}},
        lambda href: {"cb_kwargs": {"shape": {1: 2}}},
        lambda href: {"errback": lambda failure: None},
        lambda href: {"cookies": {"secret": "1"}},
    ],
    ids=["dont_filter", "other carried data", "not JSON", "not a method", "credentials"],
)
def test_requests_that_are_never_skipped(web, options):
    class Careful(Follower):
        def follow(self, response, href):
            return response.follow(href, **(options(href) if href != "/" else {}))

    site = aliased("/a/{n}", "/a/{n}?ref=mail", count=5)
    web.crawl(site, Careful, **SKIP, **IN_ORDER, CANONBOT_IGNORE_PARAMS="ref")
    assert site.hits.keys() > site.routes.keys()


def test_a_skip_calls_no_errback_and_needs_a_twin_that_was_really_fetched(web):
    class Watchful(Follower):
        def follow(self, response, href):
            return response.follow(href, errback=self.failed)

        def failed(self, failure):
            yield {"url": f"failed {failure.request.url[len(self.origin) :]}"}

    site = aliased("/a/{n}", "/a/{n}/", count=5)
    site.linked.append("/lot/42")
    site.add("/lot/42/", page(article("Lot")), "lot")
    site.add("/moved", redirect("/a/1/"))
    result = web.crawl(site, Watchful, **SKIP, **IN_ORDER, CANONBOT_IGNORE_TRAILING_SLASH=True)
    assert result.contents == every_content(site)
    assert [path for path in result.paths if "failed" in path] == ["failed /lot/42"]
    assert result.stats["canonbot/downloads/skipped"] == 5


def test_rules_can_be_edited_and_loaded_into_the_next_crawl(web, tmp_path):
    site = aliased("/a/{n}", "/a/{n}/", "/a/{n}?x=1")
    rules = [rule for rule in web.crawl(site, **DRY_RUN).rules if "same_as" in rule]
    assert rules[0]["evidence"]["pairs"] >= 8
    path = tmp_path / "rules.json"
    path.write_text(json.dumps({"rules": rules}, indent=1).replace("\n", "\r\n"), "utf-8-sig")
    site.hits.clear()
    result = web.crawl(site, **SKIP, **IN_ORDER, CANONBOT_RULES=str(path))
    assert result.contents == every_content(site)
    assert (site.hits["/a/0/"], site.hits["/a/0?x=1"]) == (0, 1)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"site": "h", "idle": {"a": "*"}}, "rule 2: .*`path`"),
        ({"site": "h", "path": "/a"}, 'rule 2: it needs "idle"'),
        ({"site": "h", "path": "/a", "idel": {}}, "rule 2: .*`idel`"),
        ({"site": "h", "path": "/a", "idle": ["a"]}, "rule 2: .*idle"),
        ({"site": "h", "path": "/{x}", "same_as": "/{y}"}, "rule 2: .*{y}"),
        ({"site": "http://h/", "path": "/a", "idle": {"a": "*"}}, "rule 2: .*host"),
        (7, "rule 2"),
    ],
)
def test_a_broken_rule_is_named(tmp_path, entry, message):
    path = tmp_path / "rules.json"
    path.write_text(
        json.dumps({"rules": [{"site": "h", "path": "/**", "idle": {"a": "*"}}, entry]})
    )
    with pytest.raises(SettingError, match=message):
        read_rules(str(path))
