"""A spider for ``scrapy runspider``, for the tests that need a process of their own."""

from scrapy import Request, Spider


class Worker(Spider):
    name = "worker"
    allowed_domains = ["127.0.0.1"]
    custom_settings = {
        "ADDONS": {"canonbot.Addon": 100},
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "FEED_MODE": "append",
        "LOG_LEVEL": "INFO",
    }

    async def start(self):
        yield Request(f"{self.origin}/", self.index)

    def index(self, response):
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, self.parse)

    def parse(self, response):
        yield {"url": response.url}
