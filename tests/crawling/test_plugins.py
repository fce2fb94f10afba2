"""Through a plug-in, no action is repeated, and no credential reaches another origin."""

from base64 import b64encode

import pytest
from scrapy.settings import Settings
from scrapy_playwright.page import PageMethod

from canonbot.crawling.plugins import Plugins
from tests.crawling.plugins import IMPERSONATE, asking
from testsite.site import Answer, Site
from testsite.sites.template import article, page

SECRET = "s3cret"
CLICK = [{"action": "click", "selector": {"type": "css", "value": "#buy"}}]
WAIT = [{"action": "waitForTimeout", "timeout": 1}]


class TwoOrigins:
    """``/a`` declares ``/near`` on its own origin, and ``/b`` declares ``/far`` on another."""

    def __init__(self, web):
        self.headers = {}
        self.other = web.serve(Site(), host="127.0.0.2")
        self.site = web.serve(Site())
        self.site.add("/a", page(article("A"), "/near"))
        self.site.add("/b", page(article("B"), f"{self.other.origin}/far"))
        self.site.add("/near", self._note)
        self.other.add("/far", self._note)

    def _note(self, visit):
        self.headers[visit.path] = visit.headers
        return page(article("Target"))


@pytest.fixture
def origins(web):
    return TwoOrigins(web)


def asking_both(meta):
    return asking(("/a", {"meta": meta}), ("/b", {"meta": meta}))


def configured(where, params):
    """The meta and the settings that give Zyte API its parameters in one of four ways."""
    if where.startswith("ZYTE"):
        return {"zyte_api": True} if "DEFAULT" in where else {}, {where: params}
    return {where: params}, {}


WAYS = ["zyte_api", "zyte_api_automap", "ZYTE_API_DEFAULT_PARAMS", "ZYTE_API_AUTOMAP_PARAMS"]


@pytest.mark.parametrize("where", WAYS)
@pytest.mark.parametrize(
    "params",
    [
        {"browserHtml": True, "actions": CLICK},
        {"httpResponseBody": True, "httpRequestMethod": "POST"},
    ],
    ids=["click", "post"],
)
def test_zyte_api_gets_no_action_twice(web, zyte, origins, where, params):
    zyte.sites = [origins.site, origins.other]
    meta, settings = configured(where, params)
    result = web.crawl(origins.site, asking_both(meta), **zyte.settings, **settings)
    assert result.paths == ["/a", "/b"]
    assert [call["url"][-2:] for call in zyte.calls] == ["/a", "/b"]


def test_an_action_that_a_middleware_adds_for_a_target_is_not_sent(web, zyte, origins):
    class BuyOnProductPages:
        def process_request(self, request):
            if request.url.endswith("/near"):
                request.meta["zyte_api_automap"] = {"browserHtml": True, "actions": CLICK}

    zyte.sites = [origins.site]
    middlewares = {"DOWNLOADER_MIDDLEWARES": {BuyOnProductPages: 500}}
    result = web.crawl(origins.site, asking(("/a", {})), **zyte.settings, **middlewares)
    assert (len(zyte.calls), result.pages["/a"]["chain_end"]) == (1, "unfetched")


def test_our_fetches_start_no_session_of_zyte_api(web, zyte, origins):
    zyte.sites = [origins.site, origins.other]
    login = {"url": f"{origins.site.origin}/login", "browserHtml": True, "actions": CLICK}
    origins.site.add("/login", page(article("Login")))
    sessions = {"ZYTE_API_SESSION_ENABLED": True, "ZYTE_API_SESSION_PARAMS": login}
    web.crawl(origins.site, asking_both({}), **zyte.settings, **sessions)
    assert len(zyte.calls_for("/login")) == 2
    assert zyte.calls_for("/near")[0]["session"] == zyte.calls_for("/a")[0]["session"]
    assert "session" not in zyte.calls_for("/far")[0]


def test_the_reply_to_a_plugins_post_is_not_the_page_at_its_url(web, zyte):
    site = web.serve(Site(fallback=lambda visit: page(article("Thank you"))))
    zyte.sites = [site]
    post = {"meta": {"zyte_api_automap": {"httpRequestMethod": "POST"}}}
    result = web.crawl(site, asking(("/a", post), ("/b", post), ("/c", {})), **zyte.settings)
    assert (result.paths, list(result.pages)) == (["/a", "/b", "/c"], ["/c"])


@pytest.mark.parametrize("where", WAYS)
def test_zyte_api_gets_no_credential_for_another_origin(web, zyte, origins, caplog, where):
    zyte.sites = [origins.site, origins.other]
    private = {
        "customHttpRequestHeaders": [{"name": "X-Key", "value": SECRET}],
        "requestCookies": [{"name": "id", "value": SECRET, "domain": "127.0.0.1"}],
        "sessionContext": [{"name": "user", "value": SECRET}],
    }
    public = {"httpResponseBody": True, "httpResponseHeaders": True, "geolocation": "DE"}
    meta, settings = configured(where, private | public)
    web.crawl(origins.site, asking_both(meta), **zyte.settings, **settings)
    (near,), (far,) = zyte.calls_for("/near"), zyte.calls_for("/far")
    assert near == {"url": f"{origins.site.origin}/near", **private, **public}
    assert far == {"url": f"{origins.other.origin}/far", **public}
    assert "reserved to unset" not in caplog.text


def test_zyte_api_gets_a_pages_own_cookies_for_its_second_fetch(web, zyte):
    site = web.serve(Site(fallback=lambda v: page(article("A", f"Read {900 + v.number} times"))))
    zyte.sites = [site]
    spider = asking(("/1", {"cookies": {"van": "1"}}), ("/2", {"cookies": {"van": "2"}}))
    web.crawl(site, spider, ZYTE_API_EXPERIMENTAL_COOKIES_ENABLED=True, **zyte.settings)
    sent = [(c["url"][-1], c["experimental"]["requestCookies"][0]["value"]) for c in zyte.calls]
    assert len(sent) > 2
    assert set(sent) == {("1", "1"), ("2", "2")}


def test_impersonate_sends_no_credential_to_another_origin(web, origins):
    arguments = {"auth": ("me", SECRET), "cookies": {"id": SECRET}, "headers": {"X-Key": SECRET}}
    meta = {"impersonate": "chrome", "impersonate_args": arguments}
    web.crawl(origins.site, asking_both(meta), **IMPERSONATE)
    near, far = origins.headers["/near"], origins.headers["/far"]
    assert {"authorization", "cookie", "x-key"} <= near.keys()
    assert not {"authorization", "cookie", "x-key"} & far.keys()
    assert "Chrom" in far["sec-ch-ua"]


@pytest.mark.parametrize(
    "options",
    [
        {"impersonate_args": {"method": "POST", "json": {"buy": 1}}},
        {"impersonate_curl_options": {"customrequest": "DELETE"}},
    ],
)
def test_impersonate_gets_no_action_twice(web, origins, options):
    result = web.crawl(
        origins.site, asking_both({"impersonate": "chrome", **options}), **IMPERSONATE
    )
    assert (result.paths, origins.headers) == (["/a", "/b"], {})


def test_playwright_gets_no_action_twice_and_sends_no_credential_elsewhere(web, browser, origins):
    def asks_who(visit):
        origins.headers[visit.path] = visit.headers
        if "authorization" in visit.headers:
            return page(article("Target"))
        return Answer("Who?", 401, [("WWW-Authenticate", 'Basic realm="members"')])

    site = origins.site
    site.add("/near", asks_who)
    origins.other.add("/far", asks_who)
    site.add("/start", page(article("Start")))
    site.add("/shop", page(article("Shop", '<button id="buy">Buy</button>'), "/unasked"))
    options = {
        "extra_http_headers": {"X-Key": SECRET},
        "http_credentials": {"username": "me", "password": SECRET},
        "locale": "de-DE",
    }
    # Only the first request gives the context its options.
    meta = {"playwright": True, "playwright_context": "member"}
    spider = asking(
        ("/start", {"meta": meta | {"playwright_context_kwargs": options}}),
        ("/a", {"meta": meta}),
        ("/b", {"meta": meta}),
        ("/shop", {"meta": meta | {"playwright_page_methods": [PageMethod("click", "#buy")]}}),
    )
    result = web.crawl(site, spider, PLAYWRIGHT_PROCESS_REQUEST_HEADERS=None, **browser)
    near, far = origins.headers["/near"], origins.headers["/far"]
    assert near["x-key"] == SECRET
    assert near["authorization"] == f"Basic {b64encode(f'me:{SECRET}'.encode()).decode()}"
    assert not {"authorization", "x-key"} & far.keys()
    assert far["accept-language"].startswith("de-DE")
    assert (len(result.items), site.hits["/unasked"]) == (4, 0)
    assert result.stats["playwright/context_count/max_concurrent"] == 2


def in_browser(*steps, **meta):
    return {"playwright": True, "playwright_page_methods": list(steps), **meta}


@pytest.mark.parametrize(
    ("meta", "only_reads"),
    [
        ({"zyte_api": {"browserHtml": True, "actions": WAIT, "productOptions": {}}}, True),
        ({"zyte_api": {"httpRequestMethod": "GET"}}, True),
        ({"zyte_api": {"actions": WAIT + CLICK}}, False),
        ({"zyte_api": {"httpRequestBody": "YQ=="}}, False),
        ({"zyte_api": {"httpRequestText": "a"}}, False),
        ({"zyte_api": {"sessionContextParameters": {"actions": CLICK}}}, False),
        ({"zyte_api": {"aParameterOfNextYear": True}}, False),
        ({"zyte_api_automap": True}, False),
        ({"zyte_api_automap": {"actions": None}}, True),
        ({"impersonate_args": {"timeout": 5, "verify": False}}, True),
        ({"impersonate_args": {"data": "a"}}, False),
        ({"impersonate_args": {"allow_redirects": True}}, False),
        (in_browser(PageMethod("wait_for_selector", "h1"), PageMethod("pdf")), True),
        (in_browser(PageMethod("wait_for_function", "buy()")), False),
        (in_browser(PageMethod(print)), False),
        (in_browser(playwright_include_page=False), True),
        (in_browser(playwright_include_page=True), False),
        (in_browser(playwright_page_init_callback=print), False),
        (in_browser(playwright_page_event_handlers={"dialog": print}), False),
    ],
)
def test_only_listed_options_are_repeated(meta, only_reads):
    plugins = Plugins(Settings({"ZYTE_API_AUTOMAP_PARAMS": {"actions": CLICK}}))
    assert plugins.only_read(meta) is only_reads
