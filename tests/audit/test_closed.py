"""``canonbot crawl`` on a site behind robots.txt, a login or a challenge."""

import json

import pytest
from playwright.sync_api import sync_playwright

from tests.forking import run_forked
from tests.harness import options
from testsite.site import Answer, Site, html, links, redirect
from testsite.sites import clean
from testsite.sites.template import article, page

NOINDEX = '<meta name="robots" content="noindex">'
PATHS = [f"/shop/{number}" for number in range(12)]


@pytest.fixture
def audit(web, tmp_path):
    def crawl(site, fail_on="warning"):
        quick = options(AUTOTHROTTLE_ENABLED=0, RETRY_ENABLED=0)
        origin = site.origin or web.serve(site).origin
        arguments = (origin, "-o", "out", "--fail-on", fail_on, *quick)
        done = run_forked("canonbot", "crawl", *arguments, cwd=tmp_path)
        done.stats = json.loads((tmp_path / "out/stats.json").read_text("utf-8"))
        done.report = (tmp_path / "out/report.html").read_text("utf-8")
        return done

    return crawl


def bar(site, *paths):
    rules = "".join(f"Disallow: {path}\n" for path in paths)
    answer = Answer(f"User-agent: *\n{rules}", content_type="text/plain")
    site.add("/robots.txt", answer, linked=False)
    return site


def add_page(site, path, extra="", head=""):
    site.add(path, lambda visit: page(article(path, extra), visit.origin + path, head))


def shop(paths=PATHS):
    """It has no finding while it is open."""
    site = Site()
    site.routes["/"] = lambda v: page(f"<h1>Shop</h1>{links(site.linked)}", f"{v.origin}/")
    for path in paths:
        add_page(site, path)
    return site


def test_robots_txt_bars_the_whole_site(audit):
    done = audit(bar(shop(), "/"))
    assert done.returncode == 2
    assert "robots.txt bars it. If the site is yours, add -s ROBOTSTXT_OBEY=0" in done.stderr
    assert (done.stats["barred"], done.stats["findings"]) == (1, {"site-unreadable": 1})
    assert "robots.txt bars 1" in done.report


def test_robots_txt_bars_12_of_13_pages(audit):
    done = audit(bar(shop(), "/shop"), "error")
    says = "12 of 13 URLs could not be read (robots.txt bars 12)"
    assert done.returncode == 1 and done.stdout.startswith("Error: 12 URLs could not be read")
    assert says in done.stdout and says in done.report
    assert (done.stats["barred"], done.stats["findings"]) == (12, {"site-unreadable": 1})


def test_a_barred_url_that_a_sitemap_lists_is_a_warning(audit):
    done = audit(bar(clean(), "/de/guide/1"))
    assert (done.returncode, done.stats["findings"]) == (1, {"page-unreadable": 1})


@pytest.mark.parametrize(
    ("location", "status", "head", "count"),
    [
        ("/login", 302, "", 12),
        ("/login", 301, NOINDEX, 3),
        ("/login?next={}", 302, "", 12),
        ("/login?next={}", 303, NOINDEX, 12),
        ("http://127.0.0.2:9/login?next={}", 302, "", 12),  # off the site, so never requested
    ],
)
def test_every_link_redirects_to_a_login_form(audit, location, status, head, count):
    def login(visit):
        form = f'<h1>Sign in</h1><form><input type="hidden" value="{visit.path}"></form>'
        return html(form, f"{visit.origin}/login", "Sign in", head)

    site = shop([])
    for path in PATHS[:count]:
        site.add(path, redirect(location.format(path), status))
    site.fallback = lambda v: login(v) if v.path.startswith("/login") else Answer(status=404)
    done = audit(site)
    assert done.returncode == 1 and "site-unreadable" in done.stats["findings"]
    assert f"({count} lead to http" in done.stdout


def test_the_only_page_is_a_noindex_challenge(audit):
    site = Site()
    site.add("/", html("<h1>Checking your browser</h1>", title="Just a moment", head=NOINDEX))
    done = audit(site)
    assert done.returncode == 1
    assert done.stats["findings"] == {"site-unreadable": 1, "page-unreadable": 1}


@pytest.mark.parametrize("make", [clean, lambda: shop(PATHS[:2])])
def test_a_cart_and_a_login_are_no_fault(audit, make):
    site = bar(make(), "/cart", "/search")
    site.linked += ["/cart", "/search"]
    add_page(site, "/login", head=NOINDEX)
    for path in ("/account", "/orders", "/wishlist"):
        site.add(path, redirect("/login", 302))
    done = audit(site)
    assert (done.returncode, done.stats["findings"], done.stats["unread"]) == (0, {}, 0)
    assert "Not checked: 2 URLs that robots.txt bars." in done.stdout


def test_more_barred_filters_than_pages_are_no_fault(audit):
    site = bar(shop(), "/*?")
    site.linked += [f"{path}?sort={order}" for path in PATHS for order in range(5)]
    done = audit(site)
    assert (done.returncode, done.stats["findings"], done.stats["barred"]) == (0, {}, 60)


def test_a_staging_site_that_is_all_noindex_is_read(audit):
    site = shop([])
    site.routes["/"] = lambda v: page(f"<h1>Shop</h1>{links(PATHS)}", f"{v.origin}/", NOINDEX)
    for path in PATHS:
        add_page(site, path, head=NOINDEX)
    assert audit(site).stats["findings"] == {}


def test_a_stand_in_for_mailto_is_no_broken_link(audit):
    site = shop(PATHS[:2])
    site.linked += ["/cdn-cgi/l/email-protection#1a737c", "/cdn-cgi/l/email-protection"]
    assert audit(site).stats["findings"] == {}
    site.linked.append("/gone#part")
    assert audit(site).stats["findings"] == {"link-broken": 1}


def test_an_older_report_says_that_the_latest_run_failed(audit, chromium, tmp_path):
    def alerts():
        with sync_playwright() as playwright:
            tab = playwright.chromium.launch(**chromium).new_page()
            tab.goto((tmp_path / "out/report.html").as_uri())
            found = tab.get_by_role("alert").all()
            assert all(alert.bounding_box()["y"] < 200 for alert in found)
            return [alert.inner_text() for alert in found]

    site = shop(PATHS[:2])
    healthy = dict(site.routes)
    first = audit(site)
    site.add("/", Answer(status=503), linked=False)
    assert audit(site).returncode == 2
    assert audit(bar(site, "/")).stats == first.stats
    [alert] = alerts()
    assert "The latest run failed" in alert
    site.routes = healthy
    assert audit(site).returncode == 0
    assert alerts() == []


def test_an_audit_says_what_may_be_no_content_and_gives_no_advice_on_items(audit):
    site = Site()
    for path in PATHS:
        heading = f"A product whose name is long enough to tell it by: {path}"
        for query, server in (("", "Oak"), ("?from=mail", "Elm")):
            note = f'<p class="server">{server}</p>'
            site.add(path + query, page(article(heading, note), path))
    done = audit(site)
    assert done.stats["counts"]["items/equal"] == len(PATHS)
    assert "DROP_EQUAL_ITEMS" not in done.stdout
    assert "CANONBOT_IGNORE_SELECTOR=&#39;p.server&#39;" in done.report
