"""Settings for crawling through each plug-in, and a mock of Zyte API."""

import json
from base64 import b64encode
from urllib.parse import urlsplit

from scrapy import Request
from twisted.web import resource

from tests.harness import SETTINGS, Follower

PLAYWRIGHT = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
IMPERSONATE = {"DOWNLOAD_HANDLERS": {"http": "scrapy_impersonate.ImpersonateDownloadHandler"}}


def asking(*steps):
    """A spider that makes its requests one after the other. A step is a path and arguments."""

    class Asking(Follower):
        allowed_domains = ["127.0.0.1", "127.0.0.2"]

        async def start(self):
            self.steps = (Request(self.origin + path, **arguments) for path, arguments in steps)
            yield next(self.steps)

        def parse(self, response, **kwargs):
            yield {"url": response.url}
            yield next(self.steps, None)

    return Asking


class ZyteApi(resource.Resource):
    """Answers from the sites that it is given, and notes the parameters of each call."""

    isLeaf = True

    def __init__(self):
        self.sites = []
        self.calls = []
        self.url = ""

    @property
    def settings(self):
        addons = {**SETTINGS["ADDONS"], "scrapy_zyte_api.Addon": 500}
        return {"ADDONS": addons, "ZYTE_API_URL": self.url, "ZYTE_API_KEY": "mock"}

    def calls_for(self, path):
        return [call for call in self.calls if urlsplit(call["url"]).path == path]

    def render_POST(self, request):
        params = json.loads(request.content.read())
        self.calls.append(params)
        url = params["url"]
        site = next(site for site in self.sites if url.startswith(f"{site.origin}/"))
        answer = site.answer(url.removeprefix(site.origin), site.origin, {})
        reply = {"url": url, "statusCode": answer.status}
        if params.get("browserHtml"):
            reply["browserHtml"] = answer.payload.decode()
        else:
            reply["httpResponseBody"] = b64encode(answer.payload).decode()
            reply["httpResponseHeaders"] = [{"name": "Content-Type", "value": answer.content_type}]
        request.setHeader("Content-Type", "application/json")
        return json.dumps(reply).encode()
