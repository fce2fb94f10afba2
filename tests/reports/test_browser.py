"""The report in a real browser, and crawls that render pages in one."""

import json

import pytest
from playwright.sync_api import sync_playwright

from canonbot.reports import html as report
from tests.forking import run_forked
from tests.harness import options
from tests.reports.test_reports import nasty_site
from tests.reports.test_todo import faulty_shop, sheet
from testsite.site import Site, html, prose
from testsite.sites import audit, shop
from testsite.sites.template import article, page


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**chromium)
        yield browser
        browser.close()


@pytest.fixture
def view(browser):
    """Opens a report, and afterwards checks that it logged nothing and requested nothing."""
    tab, events, opened = browser.new_page(), [], []
    for name in ("console", "pageerror", "dialog"):
        tab.on(name, lambda event: events.append(event))
    tab.on("request", lambda request: events.append(request.url))

    def open_report(result):
        opened.append((result.folder / "report.html").as_uri())
        tab.goto(opened[-1])
        return tab

    yield open_report
    tab.close()
    assert events == opened


def test_search_and_filters(web, view):
    result = web.crawl(audit(), ROBOTSTXT_OBEY=True)
    tab = view(result)
    assert f"{result.summary['urls']}\nURLs" in tab.inner_text(".figures")
    assert tab.locator(".bar").count() == 7
    assert tab.locator(".chain .loop").count() == 2

    findings = tab.locator(".finding:visible")
    assert findings.count() == len(sheet(result.folder, "todo.csv"))
    for severity in ("warning", "info"):
        tab.uncheck(f"input[value={severity}]")
    assert set(findings.locator(".badge").all_inner_texts()) == {"error"}

    tab.fill("#search", "GROUP-undeclared/copy")
    assert tab.locator(".group:visible").count() == 1
    tab.fill("#search", "21.99")
    assert tab.locator(".group:visible").count() == 0
    tab.click(".comparison:visible summary")
    assert sorted(tab.locator("mark:visible").all_inner_texts()) == ["19", "21"]


def test_the_largest_task_is_open_and_says_what_to_do(web, view):
    tab = view(web.crawl(faulty_shop()))
    shown = tab.inner_text("#findings")
    assert "All 6 pages like /catalogue/{x}/reviews/add/ declare /catalogue/{x}/" in shown
    assert "Fix: Let the page declare itself." in shown and "Review jam" in shown
    assert "Linked from" in shown
    assert tab.locator(".example:visible").count() == 3
    tab.fill("#search", "salt")
    assert tab.locator(".finding:visible").count() == 1
    assert "/catalogue/salt/reviews/add/" in tab.inner_text(".example:visible")


def test_nothing_scrolls_sideways_on_a_phone(web, view):
    site = audit()
    for number in (1, 2):
        site.add(f"/{'long' * 60}/{number}", page(article("W" * 200), "/original"))
    tab = view(web.crawl(site, ROBOTSTXT_OBEY=True))
    tab.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    for width in (320, 390, 700):
        tab.set_viewport_size({"width": width, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_markup_from_a_page_stays_text(web, view):
    tab = view(web.crawl(nasty_site()))
    assert "<script>alert(1)</script>" in tab.text_content("#groups")
    assert "<script>alert(1)</script>" in tab.text_content("#findings")
    assert (tab.locator("script").count(), tab.locator("img").count()) == (1, 0)
    tab.fill("#search", "茶")
    assert tab.locator(".comparison:visible").count() == 1


def test_the_report_says_what_it_left_out(web, view, monkeypatch):
    monkeypatch.setattr(report, "MAX_GROUPS", 5)
    monkeypatch.setattr(report, "MAX_TASKS_PER_SEVERITY", 1)
    assert "Showing 1 of 2; todo.csv" in view(web.crawl(faulty_shop())).inner_text("#findings")
    tab = view(web.crawl(shop(12)))
    assert tab.locator(".group").count() == 5
    assert "Showing 5 of 12; groups.jsonl has them all." in tab.inner_text("#groups")


SPIDER = """
from scrapy import Request, Spider
from scrapy_playwright.page import PageMethod

class Rendering(Spider):
    name = "rendering"

    async def start(self):
        yield Request(f"{self.origin}/target", self.plain)

    def plain(self, response):
        for path in ("/alias", "/other-alias", "/app#/red", "/app#/blue"):
            yield Request(self.origin + path, meta={"playwright": True}, dont_filter=True)

        wait = PageMethod("wait_for_selector", "#offer", timeout=1000)
        meta = {"playwright": True, "playwright_page_methods": [wait]}
        yield Request(f"{self.origin}/offer", meta=meta)

    def parse(self, response):
        yield {"url": response.url}
"""


def test_scrapy_playwright(web, chromium, tmp_path):
    script = (
        f"<script>document.querySelector('article').append('{prose(1)}');"
        "document.head.append(Object.assign(document.createElement('link'),"
        " {rel: 'canonical', href: '/target'}))</script>"
    )
    site = Site()
    for path in ("/target", "/alias", "/other-alias"):
        site.add(path, page(article("Rendered") + script))
    site.add("/app", html(f"<p>{prose(2)}</p><script>document.body.append(location.hash)</script>"))
    site.add("/offer", page(article("Offer", "<p id=offer>Today only</p>"), "/offers"))
    site.add("/offers", page(article("Offers")))
    web.serve(site)
    (tmp_path / "spider.py").write_text(SPIDER)
    settings = options(
        ADDONS='{"canonbot.Addon": 100}',
        DOWNLOAD_HANDLERS='{"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"}',
        PLAYWRIGHT_LAUNCH_OPTIONS=json.dumps(chromium),
        TELNETCONSOLE_ENABLED=False,
        REMOTE_CONTROL_ENABLED=False,
        CANONBOT_OUTPUT="out",
    )
    arguments = ("runspider", "spider.py", "-a", f"origin={site.origin}", "-o", "items.jsonl")
    assert run_forked("scrapy", *arguments, *settings, cwd=tmp_path).returncode == 0

    def read(name):
        return list(
            map(json.loads, (tmp_path / name).read_text().replace(site.origin, "").splitlines())
        )

    delivered = sorted(item["url"] for item in read("items.jsonl"))
    assert len(delivered) == 4 and {"/app#/blue", "/app#/red"} < set(delivered)
    rows = {(row["url"], row["rendered"]): row for row in read("out/pages.jsonl")}
    assert rows["/alias", True]["declarations"] == [{"source": "html", "url": "/target"}]
    assert rows["/alias", True]["group"] == rows["/target", True]["group"]
    assert rows["/target", False]["group"] != rows["/target", True]["group"]
    assert site.hits["/target"] == 2
    assert rows["/offer", True]["findings"] == ["declaration-relative", "target-unverified"]
