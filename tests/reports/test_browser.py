"""The report as a site's owner uses it: from ``file://``, in Chromium and in Firefox."""

import json
import re
import shutil
import time

import pytest
from playwright.sync_api import sync_playwright

from canonbot.reports import html as report
from canonbot.reports.summary import summarise
from tests.audit.sites import Auditor, refusing_site
from tests.conftest import need
from tests.harness import Follower
from tests.reports.firefox import Firefox
from tests.reports.sites import crawl_with_secrets, faulty_shop, nasty_site, site_with_broken_links
from testsite.site import Answer, Site, links
from testsite.sites import audit, shop
from testsite.sites.template import article, page

OPEN_ALL = "document.querySelectorAll('details').forEach((each) => each.open = true)"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    if request.param == "firefox":
        program = need(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
        firefox = Firefox(program, tmp_path_factory.mktemp("profile"))
        yield firefox
        firefox.close()
        return
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**request.getfixturevalue("chromium"))
        tab, events = browser.new_page(), []
        for name in ("console", "pageerror", "dialog"):
            tab.on(name, lambda event: events.append(event))
        tab.on("request", lambda request: events.append(request.url))
        yield tab
        browser.close()
    assert [event for event in events if not str(event).endswith("/report.html")] == []


RESULTS = {}


@pytest.fixture
def view(tab, request):
    """Opens the report of a crawl. The crawl is made once, for both browsers."""

    def open_report(crawl):
        name = crawl if crawl is audited else request.function
        if name not in RESULTS:
            RESULTS[name] = crawl(request.getfixturevalue("web"))
        tab.goto("about:blank")
        tab.set_viewport_size({"width": 1100, "height": 700})
        tab.goto((RESULTS[name].folder / "report.html").as_uri())
        return RESULTS[name]

    return open_report


def audited(web):
    site = audit()
    for number in (1, 2):
        site.add(f"/{'long' * 60}/{number}", page(article("W" * 200), "/original"))
    return web.crawl(site, Auditor, ROBOTSTXT_OBEY=True)


def shown(tab, selector):
    """The text of each element that can be seen."""
    found = f"[...document.querySelectorAll({json.dumps(selector)})]"
    texts = tab.evaluate(f"{found}.filter((e) => e.checkVisibility()).map((e) => e.innerText)")
    return [" ".join(text.split()) for text in texts]


def test_errors_come_first_in_the_order_of_the_terminal(tab, view):
    result = view(audited)
    codes = shown(tab, ".finding > summary code.note")
    assert codes[:5] == re.findall(r"(?m)^  error ([\w-]+):", summarise(result.summary))
    assert sorted(codes) == sorted(result.summary["findings"])
    severities = shown(tab, ".finding .badge")
    assert severities == sorted(severities, key=["error", "warning", "info"].index)
    assert len(shown(tab, ".bar")) == 7 and len(shown(tab, ".chain .loop")) == 2


def test_one_cause_is_one_row_with_the_lines_to_paste(tab, view):
    def crawl(web):
        site = web.serve(Site())
        og = f'<meta property="og:url" content="{site.origin}/">'
        for path in ("/about", "/a/b", "/a/b/c", "/d/", "/e.html", "/f?g=1", "/f?h=1&i=2"):
            site.add(path, page(article(path), site.origin + path, og))
        site.add("/", page(links(site.linked), f"{site.origin}/", og))
        return web.crawl(site, Auditor)

    origin = view(crawl).site.origin
    assert (len(shown(tab, ".finding")), len(shown(tab, ".pattern"))) == (1, 3)
    tab.fill("#search", "i=2")
    assert f'<meta property="og:url" content="{origin}/">' in shown(tab, ".example code")
    assert shown(tab, ".paste code") == [
        f'<link rel="canonical" href="{origin}/f?h=1&amp;i=2">',
        f'<meta property="og:url" content="{origin}/f?h=1&amp;i=2">',
    ]


def test_the_first_task_is_open_and_says_what_to_do(tab, view):
    result = view(lambda web: web.crawl(faulty_shop()))
    (text,) = shown(tab, "#findings")
    assert "rel=canonical points to a page with different content." in text
    assert "All 6 pages like /catalogue/{x}/reviews/add/ point to /catalogue/{x}/" in text
    line = f'<link rel="canonical" href="{result.site.origin}/catalogue/jam/reviews/add/">'
    assert f"Change to {line}" in text and "This page says Review jam" in text
    assert "This crawl did not list other links." in text


def test_search_finds_every_page_that_has_a_finding(tab, view):
    result = view(lambda web: web.crawl(shop(12), Auditor))
    listed = tab.evaluate(
        "[...document.querySelectorAll('.example dd:first-of-type code')].map((e) => e.textContent)"
    )
    origin = result.site.origin
    expected = [origin + url for url, row in result.pages.items() for _ in row["findings"]]
    assert sorted(listed) == sorted(expected) and len(listed) > 50
    last = max(listed, key=lambda url: (len(url), url))
    tab.fill("#search", last.upper())
    assert last in shown(tab, ".example code")
    tab.fill("#search", "no-such-page")
    assert shown(tab, "#matches") == ["The text is in 0 crawled URLs."]
    assert shown(tab, ".finding, .entry") == []


def test_the_report_says_what_it_left_out(tab, view, monkeypatch):
    monkeypatch.setattr(report, "MAX_GROUPS", 5)
    monkeypatch.setattr(report, "MAX_PER_SEVERITY", 4)
    view(lambda web: web.crawl(shop(12)))
    assert len(shown(tab, ".group")) == 5
    assert "Showing 5 of 12; groups.jsonl has them all." in shown(tab, "#groups .note")
    tab.fill("#search", "no-such-page")
    assert re.search(r"Search covers 4 of the \d+ infos; findings.csv", shown(tab, "#matches")[0])


def test_filters_and_search_still_apply_after_back(tab, view):
    view(audited)
    tab.click("input[value=error]")
    tab.fill("#search", "sitemap-lists")
    before = shown(tab, ".finding .badge")
    assert set(before) == {"warning", "info"}
    assert "The boxes under To do hide 1 of them." in shown(tab, "#matches")[0]
    tab.goto("about:blank")
    tab.go_back()
    assert shown(tab, ".finding .badge") == before


def test_a_merge_and_a_difference_are_told_in_words(tab, view):
    view(audited)
    tab.fill("#search", "21.99")
    tab.click(".comparison:not([hidden]) summary")
    assert sorted(shown(tab, ".comparison mark")) == ["19", "21"]
    tab.fill("#search", "/")
    tab.evaluate(OPEN_ALL)
    whys = set(shown(tab, ".group td:last-child"))
    assert len(whys) > 2 and all(
        re.fullmatch(r"(kept|merged with http\S+) It.* .*\.", why) for why in whys
    )


def test_linked_from_says_how_many_more_or_none(tab, view):
    def crawl(web):
        site = Site()
        for name in "abcde":
            site.add(f"/{name}", page(article(name, links(["/lost", "/lost#top"])), f"/{name}"))
        site.add("/sitemap.xml", lambda visit: f"{visit.origin}/orphan", linked=False)
        site.add("/orphan", page(article("Orphan")), linked=False)
        return web.crawl(site, Auditor)

    view(crawl)
    for path, said in (
        ("/lost", "and 2 more pages; links.csv names them all"),
        ("/orphan", "No page that was crawled links here."),
        ("/e", "and no other page"),
    ):
        tab.fill("#search", path)
        assert shown(tab, ".example dd:last-child small") == [said]


def test_the_heading_names_the_site_the_date_and_what_was_not_read(tab, view):
    result = view(lambda web: web.crawl(refusing_site(), Auditor, RETRY_ENABLED=False))
    date = time.strftime("%Y-%m-%d", time.gmtime(result.summary["started_at"]))
    heading, warning, *_ = shown(tab, "header > *")
    assert heading.startswith(result.site.origin.removeprefix("http://")) and date in heading
    assert "12 URLs could not be read" in warning
    files = tab.evaluate("[...document.querySelectorAll('#findings a')].map((a) => a.href)")
    names = ("todo.csv", "findings.csv", "links.csv", "aliases.csv")
    assert files == [(result.folder / name).as_uri() for name in names]


class Prices(Follower):
    def items(self, response):
        yield {"url": response.url, "price": response.css("b::text").get()}


def test_changes_and_doubts_are_listed(tab, view):
    def crawl(web):
        site = Site()
        settings = {"CANONBOT_STATE": str(web.folder / "state"), "CANONBOT_ITEM_KEY": "url"}
        for name in ("tea", "jam", "oil", "rice"):
            site.add(f"/{name}", page(article(name, "<b>$19.99</b>")))
        web.crawl(site, Prices, **settings)
        site.add("/tea", page(article("tea", "<b>$21.99</b>")), linked=False)
        site.add("/jam", Answer(status=500), linked=False)
        return web.crawl(site, Prices, RETRY_ENABLED=False, **settings)

    result = view(crawl)
    assert "price $19.99 $21.99" in shown(tab, ".change tr")
    why = json.loads((result.folder / "doubts.jsonl").read_text())["why"]
    (doubt,) = shown(tab, ".doubt")
    assert "/jam" in doubt and why in doubt


def test_a_tag_is_shown_as_the_page_wrote_it(tab, view):
    def crawl(web):
        site = Site()
        site.add("/a/tea", page(article("Tea"), "../a/tea#top"))
        site.add("/jam", page(article("Jam"), head='<link rel=canonical href="jam" hreflang=de>'))
        return web.crawl(site)

    view(crawl)
    tab.fill("#search", "/a/tea")
    examples = shown(tab, ".example")
    assert len(examples) == 2
    for text in examples:
        assert 'It has <link rel="canonical" href="../a/tea#top">' in text
        assert "Detail html: ../a/tea#top" in text
    tab.fill("#search", "/jam")
    assert '<link rel="canonical" href="jam" hreflang="de">' in shown(tab, ".example code")


def test_the_pages_with_a_broken_link_are_a_click_away(tab, view):
    result = view(lambda web: web.crawl(site_with_broken_links(), Auditor))
    tab.fill("#search", "/lost")
    assert "and 28 more pages; links.csv names them all" in shown(tab, ".example small")
    address = tab.evaluate("document.querySelector('.example:not([hidden]) a').href")
    assert address == (result.folder / "links.csv").as_uri()


def test_search_tells_merged_healthy_and_never_crawled_apart(tab, view):
    def crawl(web):
        site = web.serve(Site())
        for path in ("/tea", *(f"/tea?ref={number}" for number in range(10, 40))):
            site.add(path, page(article("Tea"), f"{site.origin}/tea"))
        site.add("/jam-jar", page(article("Jam"), f"{site.origin}/jam-jar"))
        return web.crawl(site)

    origin = view(crawl).site.origin
    tab.fill("#search", f"{origin}/tea?ref=39")
    assert shown(tab, "#urls small") == [f"Merged with {origin}/tea. It has no findings."]
    for pasted in (f"{origin}/jam-jar#top", "/jam-jar", f"{origin[7:]}/jam-jar"):
        tab.fill("#search", pasted)
        assert shown(tab, "#urls small") == ["Crawled and kept. It has no findings."]
        assert shown(tab, "#matches") == ["The text is in 1 crawled URL."]
    for path in ("/jam", "/oil"):
        tab.fill("#search", origin + path)
        assert shown(tab, "#matches")[0].startswith("This URL was not crawled.")


def test_search_brings_its_results_into_view(tab, view):
    view(audited)
    tab.evaluate(OPEN_ALL)
    tab.evaluate("scrollTo(0, document.body.scrollHeight)")
    time.sleep(0.5)  # a browser takes a position over, and may restore it, some frames later
    tab.fill("#search", "target")
    time.sleep(0.3)
    top = tab.evaluate("document.querySelector('#urls li').getBoundingClientRect().top")
    assert tab.evaluate("document.querySelector('nav').getBoundingClientRect().bottom") <= top < 300


def test_a_url_with_a_secret_is_found_and_the_secret_not_shown(tab, view):
    origin = view(crawl_with_secrets).site.origin
    tab.evaluate(OPEN_ALL)
    assert "hunter" not in shown(tab, "body")[0]
    tab.fill("#search", f"{origin}/tea?api_key=hunter2")
    assert len(set(shown(tab, "#urls code"))) == 2
    assert "not crawled" not in shown(tab, "#matches")[0]


def test_kept_and_merged_name_the_other_page(tab, view):
    origin = view(audited).site.origin
    tab.fill("#search", "21.99")
    (said,) = shown(tab, ".comparison summary")
    assert re.fullmatch(rf"kept {origin}/\S+ Nearly the same as {origin}/\S+", said)


def test_changes_have_totals_badges_and_room_on_a_phone(tab, view):
    def crawl(web):
        site = Site()
        settings = {"CANONBOT_STATE": str(web.folder / "state"), "CANONBOT_ITEM_KEY": "url"}
        for name in ("tea", "jam", "oil", "rice", "a-name-that-is-long-enough-to-wrap"):
            site.add(f"/{name}", page(article(name, "<b>$19.99</b>")))
        web.crawl(site, Prices, **settings)
        site.add("/jam", Answer(status=404), linked=False)
        web.crawl(site, Prices, **settings)
        site.add(f"/{name}", page(article(name, "<b>$21.99</b>")), linked=False)
        for name in ("nuts", "figs"):
            site.add(f"/{name}", page(article(name, "<b>$5</b>")))
        return web.crawl(site, Prices, **settings)

    view(crawl)
    assert shown(tab, ".totals span") == ["2 new", "1 changed", "1 gone", "0 back"]
    badges = "[...document.querySelectorAll('.change .badge')]"
    assert len(set(tab.evaluate(f"{badges}.map((e) => getComputedStyle(e).color)"))) == 3
    tab.set_viewport_size({"width": 360, "height": 700})
    urls = "[...document.querySelectorAll('.change summary code')]"
    assert min(tab.evaluate(f"{urls}.map((e) => e.offsetWidth)")) > 180


def test_a_move_and_held_records_are_told(tab, view):
    def crawl(web):
        site = Site()
        settings = {"CANONBOT_STATE": str(web.folder / "state")}
        for number in range(40):
            site.add(f"/{number}", page(article(f"Tea {number}")))
        web.crawl(site, **settings)
        for number in range(30):
            site.add(f"/{number}", Answer(status=404), linked=False)
        site.add("/moved", page(article("Tea 0")))
        return web.crawl(site, **settings)

    result = view(crawl)
    tab.evaluate(OPEN_ALL)
    (warning,) = result.summary["warnings"]
    assert shown(tab, ".held") == [f"warning {warning}"]
    assert f"Was at {result.site.origin}/0" in shown(tab, ".facts")


def test_one_of_a_thing_is_singular(tab, view):
    def crawl(web):
        site = Site()
        site.add("/", page(article("Tea")), linked=False)
        return web.crawl(site)

    view(crawl)
    assert shown(tab, ".figures p")[:2] == ["1 URL", "1 page"]
    assert not re.findall(r"\b1 (?:different |more )?(?:page|URL|download)s", shown(tab, "body")[0])


def test_focus_never_hides_under_the_bar(tab, view):
    view(audited)
    gap = (
        "document.activeElement.getBoundingClientRect().top"
        " - document.querySelector('nav').getBoundingClientRect().bottom"
    )
    tab.set_viewport_size({"width": 660, "height": 400})  # the bar has two lines
    tab.click(".finding:last-of-type > summary")
    for _ in range(15):
        tab.press(":focus", "Shift+Tab")
        assert tab.evaluate(gap) >= 0


def test_nothing_scrolls_sideways_on_a_phone(tab, view):
    view(audited)
    tab.evaluate(OPEN_ALL)
    for width in (320, 390, 700):
        tab.set_viewport_size({"width": width, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_markup_from_a_page_stays_text(tab, view):
    view(lambda web: web.crawl(nasty_site()))
    tab.evaluate(OPEN_ALL)
    assert all("<script>alert(1)</script>" in text for text in shown(tab, "#groups, #findings"))
    assert tab.evaluate("[document.scripts.length, document.images.length]") == [1, 0]
    tab.fill("#search", "茶")
    assert len(shown(tab, ".comparison")) == 1
