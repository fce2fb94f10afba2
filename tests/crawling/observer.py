"""A spider that writes down all that it sees."""

from pathlib import Path

from scrapy import Request, Spider
from scrapy_playwright.page import PageMethod
from web_poet import WebPage


class Heading(WebPage):
    def text(self):
        return self.css("h1::text").get()


class Observer(Spider):
    name = "observer"
    allowed_domains = ["127.0.0.1"]
    mode = "plain"

    async def start(self):
        for path in self.paths:
            yield self.request(self.origin + path)

    def request(self, url):
        callback = {"poet": self.with_poet, "held": self.with_page}.get(self.mode, self.parse)
        return Request(url, callback, meta=self.meta_for(url))

    def meta_for(self, url):
        if self.mode == "zyte":
            return {"zyte_api_automap": {"browserHtml": True}}
        if self.mode == "held":
            return {"playwright": True, "playwright_include_page": True}
        if self.mode == "playwright":
            shot = PageMethod("screenshot", path=self.shot_of(url))
            return {"playwright": True, "playwright_page_methods": [shot]}
        return {}

    def shot_of(self, url):
        return f"{url.removeprefix(self.origin).replace('/', '_').replace('?', '_')}.png"

    def parse(self, response):
        request, methods = response.request, response.meta.get("playwright_page_methods")
        yield {
            "url": response.url,
            "class": type(response).__name__,
            "headers": {k: v for k, v in response.headers.to_tuple_list() if k.title() != "Date"},
            "text": response.text,
            "cookie": request.headers.get("cookie", "").decode(),
            "connection": [str(response.ip_address), response.protocol],
            "raw": getattr(response, "raw_api_response", None),
            "shot": methods and methods[0].result == Path(self.shot_of(request.url)).read_bytes(),
        }
        for href in response.css("main a::attr(href)").getall():
            yield self.request(response.urljoin(href))

    def with_poet(self, response, heading: Heading):
        for output in self.parse(response):
            yield output | {"heading": heading.text()} if isinstance(output, dict) else output

    async def with_page(self, response):
        await response.meta["playwright_page"].close()
        for output in self.parse(response):
            yield output
