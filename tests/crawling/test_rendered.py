"""A crawl that renders its pages in a browser."""

import json

from tests.forking import run_forked
from tests.harness import options
from testsite.site import Site, html, prose
from testsite.sites.template import article, page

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

        wait = PageMethod("wait_for_selector", ".offer", strict=True)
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
    site.add("/offer", page(article("Offer", "<p class=offer>Today only</p>"), "/offers"))
    # Two matches make the wait fail at once, where none would take until a timeout.
    site.add("/offers", page(article("Offers", "<p class=offer>Soon</p>" * 2)))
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
