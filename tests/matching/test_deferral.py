"""Pages are read when they have a candidate, and wait only for the fetches that they need."""

import pytest

from canonbot import Verdict
from canonbot.core import reader
from tests.harness import IN_ORDER, Follower, every_content
from testsite.site import Answer, Site, html, prose
from testsite.sites import hard
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page


@pytest.fixture
def parsed(monkeypatch):
    """The headings of the pages whose content has been read."""
    headings, original = [], reader.fingerprint_of
    monkeypatch.setattr(
        reader, "fingerprint_of", lambda body: headings.append(body.heading) or original(body)
    )
    return headings


def stories(count, copied, filler=""):
    site = Site()
    for prefix, numbers in (("", range(count)), ("/copy", copied)):
        for n in numbers:
            site.add(f"{prefix}/{n}", page(article(f"Story {n}") + filler), str(n))
    return site


def test_only_pages_with_a_candidate_are_read(web, parsed):
    result = web.crawl(site := stories(30, [3]), **IN_ORDER)
    assert result.contents == every_content(site)
    assert parsed == ["Story 3"]  # its copy has the same bytes
    assert result.pages["/3"]["group"] == result.pages["/copy/3"]["group"]


class Titles(Follower):
    def items(self, response):
        yield {"url": response.url, "title": response.css("h1::text").get()}


def test_a_state_has_no_more_pages_read(web, parsed, tmp_path):
    settings = {"CANONBOT_STATE": str(tmp_path / "state"), "CANONBOT_ONLY_NEW": True}
    first, second = stories(30, [3]), stories(30, [3], filler="<!-- built today -->")
    assert len(web.crawl(first, Titles, **settings, **IN_ORDER).items) == 30
    assert web.crawl(web.replace(first, second), Titles, **settings, **IN_ORDER).items == []
    assert set(parsed) == {"Story 3"}


DATA = '<script type="application/ld+json">{"@type": "Article"}</script>'


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("canonical", [None, "/a"])
def test_equal_bytes_at_one_path_need_no_reading(web, parsed, canonical, order):
    site = Site()
    for path in ("/a", "/a?ref=mail", "/a?from=home")[::order]:
        site.add(path, page(article("Tea"), canonical, DATA), "tea")
    result = web.crawl(site, paths=site.linked, **IN_ORDER)
    assert (result.contents, parsed) == (["tea"], [])
    assert result.summary["strategies"]["content"]["duplicates"] == 2


def test_unread_copies_keep_their_group_when_a_near_copy_has_the_first_read(web):
    site = Site()
    for path, price in (("/a", 5), ("/a?ref=mail", 5), ("/a?size=xl", 6), ("/a?from=home", 5)):
        site.add(path, page(article("Tea", f"<p>${price}</p>"), "/a", DATA), str(price))
    result = web.crawl(site, paths=site.linked, **IN_ORDER)
    assert result.contents == ["5", "6"]
    assert result.summary["strategies"]["verified"]["duplicates"] == 2


def test_a_copy_of_an_unread_copy_counts_as_the_content_that_was_read(web):
    site, body = Site(), page(article("Tea", "<p>$5</p>"), head=DATA)
    site.add("/a", body)
    for path, target in (("/a?b", "/a"), ("/a?c", "/a?b")):
        site.add(path, Answer(body, headers=[("Link", f'<{target}>; rel="canonical"')]))
    site.add("/large", body.replace("$5", "$6"))
    table = web.crawl(site, paths=site.linked, **IN_ORDER).summary["strategies"]
    assert table["content"]["duplicates"] == table["verified"]["duplicates"] == 2


@pytest.mark.parametrize("data", ["", '<script type="application/json"> </script>'])
@pytest.mark.parametrize("canonical", [None, "/app"])
def test_equal_shells_with_a_heading_stay_apart(web, canonical, data):
    site, shell = Site(), f'<h1>Shop</h1>{data}<script src="/app.js"></script><!-- {"x" * 300} -->'
    for path in ("/app", "/app?id=1", "/app?id=2"):
        site.add(path, html(shell, canonical, "App"))
    assert len(web.crawl(site, paths=site.linked, **IN_ORDER).items) == 3


def test_a_heading_that_the_whole_site_repeats_makes_no_candidate(web, parsed):
    site = Site()
    for path, n in (*((f"/{n}", n) for n in range(10)), ("/copy", 3)):
        body = f'<h1><a href="/">Post</a></h1>{article(f"Story {n}")}<h1>Comments</h1>'
        site.add(path, html(body, title=f"Story {n} | Post"), str(n))
    assert web.crawl(site, **IN_ORDER).contents == every_content(site)
    assert parsed == ["Post Story 3 Comments"]


@pytest.mark.parametrize("tag", ["h1", "h2"])
def test_a_copy_is_found_where_titles_name_no_heading(web, tag):
    site = Site()
    for n in range(10):
        body = f"<h1>Offers</h1><h1>News</h1><h1>Story {n}</h1><p>{prose(n, 8)}</p>"
        site.add(f"/{n}", html(body, title=f"Read number {n}"))
    body = f"<h1>Offers</h1><{tag}>News</{tag}><h1>Story 3</h1><p>{prose(3, 8)}</p>"
    site.add("/copy", html(body, title="Print"))
    table = web.crawl(site, **IN_ORDER).summary["strategies"]
    assert table["content"]["duplicates"] == 1


def test_a_page_is_read_before_its_body_leaves_the_spool(web):
    site = stories(120, range(0, 120, 7), filler=f"<!-- {prose(1) * 100} -->")
    assert web.crawl(site, CANONBOT_SPOOL_MB=1, **IN_ORDER).contents == every_content(site)


def test_copies_of_the_newest_pages_do_not_let_the_oldest_leave_the_spool_unread(web):
    site = stories(72, range(71, -1, -1), filler=f"<!-- {'x' * 10_000} -->")
    assert web.crawl(site, CANONBOT_SPOOL_MB=1, **IN_ORDER).contents == every_content(site)


class Twice(Follower):
    def follow(self, response, href):
        return response.follow(href, dont_filter=True)


def test_a_url_that_comes_again_while_its_target_downloads_is_compared_with_it(web):
    site, text = Site(), f"<p>{prose(1, 8)}</p>"
    site.add("/a", html(f"<h1>Tea</h1>{text}", "/t", "Printout"))
    site.linked.append("/a")
    site.add("/t", Answer(html(f"<h2>Tea</h2>{text}", "/t", "Tea"), delay=0.3), linked=False)
    assert web.crawl(site, Twice).pages["/a"]["evidence"]["merged"]


@pytest.mark.parametrize(
    "hidden", ["<!-- %s -->", "<script>'%s'</script>", "<noscript>%s</noscript>"]
)
def test_a_heading_that_is_no_part_of_the_page_does_not_stand_for_it(web, hidden):
    site, body = Site(), hidden % "<h1>Shop</h1>"
    site.add("/a", html(body + article("Green tea"), title="Loose leaves | Shop"))
    site.add("/b", html(body.replace("h1", "b") + article("Green tea"), title="Print"))
    assert web.crawl(site, **IN_ORDER).summary["strategies"]["content"]["duplicates"] == 1


def test_a_url_that_changes_is_read_before_its_record_is_replaced(web):
    site = Site()
    site.add("/a", lambda visit: page(article("New" if visit.repeat else "Old")))
    site.linked.append("/a")
    site.add("/b", page(article("Old")))
    assert web.crawl(site, Twice, **IN_ORDER).paths == ["/a", "/a"]


class ByDigest:
    def judge(self, case):
        return Verdict(case.page.content.digest, "digest")


@pytest.mark.parametrize(
    "settings",
    [
        {"CANONBOT_STRATEGY": f"{__name__}.ByDigest"},
        {"CANONBOT_STRATEGY": "content"},
        {"CANONBOT_IGNORE_SELECTOR": "h1 small"},
        {"CANONBOT_STATE": "state", "CANONBOT_RUN": "shared"},
        {"JOBDIR": "job"},
    ],
)
def test_where_every_page_is_read(web, parsed, settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert web.crawl(site := stories(5, [3]), **settings).contents == every_content(site)
    assert len(set(parsed)) == 6


def test_the_table_of_strategies_does_not_depend_on_it(web, tmp_path):
    def table(**settings):
        site = hard()
        for path in [p for p in site.linked if p.split("/")[-2] in ("seconds", "minutes")]:
            site.linked.remove(path)  # their clocks would make the two crawls differ
        return web.crawl(site, **IN_ORDER, **settings).summary["strategies"]

    assert table() == table(JOBDIR=str(tmp_path / "job"))


def test_second_fetches_overlap_and_other_pages_do_not_wait_for_them(web):
    site, order = Site(), []

    def add(name, copy):
        def answer(visit):
            order.extend([name] * visit.repeat)
            markup = page(article(name, f'<b class="{name}">{copy}</b>'))
            return Answer(markup, delay=1.0 * visit.repeat)

        site.add(f"/{name}/{copy}", answer)

    for name in ("left", "right"):
        add(name, 1)
        add(name, 2)
    for copy in range(2):
        site.add(f"/late/{copy}", Answer(page(article("Late", f"${copy}.00")), delay=0.3))
    web.crawl(site, on_item=lambda count, crawler: order.append(count))
    assert set(order[: order.index(5)]) == {"left", "right", 1, 2, 3, 4}
    assert order.index(5) > order.index(4) > max(order.index("left"), order.index("right"))


def test_waiting_pages_stop_the_downloads(web):
    site, seen = Site(), []

    def answer(visit):
        seen.append(visit.repeat)
        return Answer(page(article("T", view_counter(visit))), delay=0.7 * bool(visit.repeat))

    for n in range(400):
        site.add(f"/{n}", answer, "T")
    assert web.crawl(site, RESPONSE_MAX_ACTIVE_SIZE=1_000_000).contents == ["T"]
    last_second_fetch = max(index for index, repeat in enumerate(seen) if repeat)
    assert last_second_fetch < 100


def test_a_url_that_comes_again_with_other_bytes_arrives_once(web):
    site = Site()
    site.add("/a", lambda visit: page(f"{article('Tea')}<!-- request {visit.repeat} -->"))
    site.linked.append("/a")
    assert web.crawl(site, Twice, **IN_ORDER).paths == ["/a"]
