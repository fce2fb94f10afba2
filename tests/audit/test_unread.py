"""A crawl never calls a site clean that it could not read."""

import pytest

from canonbot.reports.summary import summarise, summarise_for_spider
from tests.audit.sites import RESET, Auditor, refusing_site
from tests.forking import run_forked
from tests.harness import Follower, options
from testsite.site import Answer, Site, html, links, redirect
from testsite.sites.template import article, page


def crawl_command(web, site, folder):
    quick = options(AUTOTHROTTLE_ENABLED=0, RETRY_ENABLED=0)
    origin = web.serve(site).origin
    return run_forked("canonbot", "crawl", origin, "--fail-on", "error", *quick, cwd=folder)


def test_a_crawl_that_could_read_little_is_an_error_and_says_so_first(web, tmp_path):
    done = crawl_command(web, refusing_site(), tmp_path)
    assert done.returncode == 1
    assert done.stdout.startswith("Error: 12 URLs could not be read")
    assert "  error site-unreadable: 12 of 13 URLs could not be read\n" in done.stdout


@pytest.mark.parametrize("spider", [Auditor, Follower])
def test_what_could_not_be_read_is_listed_with_its_links(web, spider):
    result = web.crawl(refusing_site(), spider, RETRY_ENABLED=False)
    rows = [row for row in result.pages.values() if "page-unreadable" in row["findings"]]
    assert [row["linked_from"] for row in rows] == [["/"]] * 12
    assert summarise(result.summary).startswith("Error:")


def test_broken_links_and_a_few_failures_are_warnings(web):
    site = Site()
    site.linked += ["/gone/1", "/gone/2", "/gone/3"]
    site.add("/a", page(article("A")))
    site.add("/circle", redirect("/circle"))
    site.add("/on", redirect("/on/on"))
    site.fallback = lambda v: redirect(f"{v.path}/on") if "/on" in v.path else Answer(status=404)
    result = web.crawl(site, Auditor)
    found = {"link-broken": 3, "declaration-missing": 2, "page-unreadable": 2}
    assert result.summary["findings"] == found
    assert site.hits["/circle"] == 3


@pytest.mark.parametrize("gated", ["/", "/inner"])
def test_a_cookie_gate_is_passed(web, gated):
    site = Site()
    site.add("/inner", page(article("Inner", links(["/deep"]))))
    site.add("/deep", page(article("Deep")), linked=False)
    behind = site.routes.get(gated, lambda visit: html(links(["/inner"])))
    site.routes[gated] = lambda v: behind(v) if "cookie" in v.headers else redirect("/set", 302)
    headers = [("Location", gated), ("Set-Cookie", "seen=1")]
    site.add("/set", Answer(status=302, headers=headers), linked=False)
    result = web.crawl(site, Auditor)
    assert result.paths == ["/", "/deep", "/inner"]
    assert result.summary["findings"] == {"declaration-missing": 3}


def test_a_home_page_that_refreshes_to_itself_is_read(web):
    site = Site()
    site.add("/a", page(article("A")))
    site.add("/", html(links(["/a"]), head='<meta http-equiv=refresh content="30; url=/">'))
    result = web.crawl(site, Auditor)
    assert result.paths == ["/", "/a"] and result.pages["/"]["status"] == 200


def test_a_home_page_that_redirects_for_ever_fails(web, tmp_path):
    site = Site()
    site.add("/", redirect("/set", 302))
    site.add("/set", redirect("/", 302))
    done = crawl_command(web, site, tmp_path)
    assert done.returncode == 2 and "its redirects never end" in done.stderr


@pytest.mark.parametrize(
    ("answer", "cause"), [(Answer(status=503), "answers 503"), (RESET, "cannot be reached")]
)
def test_a_robots_txt_that_cannot_be_had_bars_the_site(web, tmp_path, answer, cause):
    site = Site()
    site.add("/robots.txt", answer, linked=False)
    done = crawl_command(web, site, tmp_path)
    assert (done.returncode, set(site.hits)) == (2, {"/robots.txt"})
    assert f"robots.txt {cause}" in done.stderr


def test_rules_in_the_body_of_a_404_are_not_obeyed(web):
    site = Site()
    site.add("/robots.txt", Answer("User-agent: *\nDisallow: /", 404), linked=False)
    assert web.crawl(site, Auditor, ROBOTSTXT_OBEY=True).paths == ["/"]


@pytest.mark.parametrize(
    ("head", "location", "is_error"),
    [
        ("", "/new", False),
        ('<meta name="robots" content="noindex">', "/new", True),
        ("", "/new?next={}", True),
    ],
)
def test_start_urls_may_all_redirect_to_one_healthy_page(web, head, location, is_error):
    site = Site(fallback=lambda visit: page(article("Tea"), head=head))
    paths = [f"/old/{number}" for number in range(4)]
    for path in paths:
        site.add(path, redirect(location.format(path)))
    result = web.crawl(site, paths=paths)
    assert summarise_for_spider(result.summary).startswith("Error:") == is_error


def test_links_that_all_redirect_to_one_page_are_unread_in_a_users_spider_too(web):
    site = Site(fallback=lambda visit: page(article("Sign in")))
    for number in range(12):
        site.add(f"/{number}", redirect("/login", 302))
    summary = summarise_for_spider(web.crawl(site).summary)
    assert summary.startswith("Error: 12 URLs could not be read") and "finding" not in summary
