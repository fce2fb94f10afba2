import pytest
from twisted.web import server

from tests.crawling.plugins import PLAYWRIGHT, ZyteApi
from tests.harness import in_reactor


@pytest.fixture
def zyte():
    def listen():
        from twisted.internet import reactor

        return reactor.listenTCP(0, server.Site(api), interface="127.0.0.1")

    api = ZyteApi()
    port = in_reactor(listen)
    api.url = f"http://127.0.0.1:{port.getHost().port}/"
    yield api
    in_reactor(port.stopListening)


@pytest.fixture
def browser(chromium):
    """The settings for scrapy-playwright."""
    return {"DOWNLOAD_HANDLERS": {"http": PLAYWRIGHT}, "PLAYWRIGHT_LAUNCH_OPTIONS": chromium}
