"""A request of canonbot's own is like the one that the page came by, or it is not made."""

import time

import pytest
from scrapy import Request
from scrapy.http import HtmlResponse
from scrapy.loader import ItemLoader

from tests.crawling.plugins import asking
from testsite.site import Answer, Site
from testsite.sites.template import article, page

VANS = ["/delivery?van=1", "/delivery?van=2"]


@pytest.fixture(params=["hours apart", "a second apart"])
def times(request):
    """For each van, and for none. The near times could be a clock, so they are fetched again."""
    if request.param == "hours apart":
        return {"1": "14:30", "2": "16:45", None: "09:00"}
    now = time.time()
    seconds = {"1": now, "2": now + 1, None: now + 2}
    return {van: time.strftime("%H:%M:%S", time.gmtime(at)) for van, at in seconds.items()}


def delivery(arrival):
    return page(article("Your delivery", f"<p>The van arrives at <b>{arrival}</b></p>"))


def vans(times, header="x-van"):
    """The van is chosen by a header. Returns the site, and each path with the van it was sent."""
    seen = []

    def answer(visit):
        van = visit.headers.get(header, "")[-1:] or None
        seen.append((visit.path, van))
        return delivery(times[van])

    return Site(fallback=answer), seen


class VanFromMeta:
    def process_request(self, request):
        request.headers["X-Van"] = request.meta.get("van")


class VanTakenFromMeta:
    def process_request(self, request):
        request.headers["X-Van"] = request.meta.pop("van", None)


class VanFromArguments:
    def process_request(self, request):
        request.headers["X-Van"] = request.cb_kwargs.get("van")


@pytest.mark.parametrize(
    ("arguments", "header", "middlewares"),
    [
        (lambda van: {"meta": {"van": van}}, "x-van", {VanFromMeta: 500}),
        (lambda van: {"meta": {"van": van}}, "x-van", {VanTakenFromMeta: 500}),
        (lambda van: {"cb_kwargs": {"van": van}}, "x-van", {VanFromArguments: 500}),
        (lambda van: {"headers": {"X-Van": van}}, "x-van", {}),
        (lambda van: {"headers": {"Referer": f"http://127.0.0.1/{van}"}}, "referer", {}),
        (lambda van: {"cookies": {"van": van}}, "cookie", {}),
        (lambda van: {"cookies": {"van": van}, "meta": {"cookiejar": van}}, "cookie", {}),
    ],
    ids=["meta", "popped", "cb_kwargs", "header", "referer", "cookie", "cookiejar"],
)
def test_each_page_is_fetched_again_with_its_own_request(
    web, times, arguments, header, middlewares
):
    site, seen = vans(times, header)
    spider = asking(*((path, arguments(path[-1])) for path in VANS))
    # Carried data alone would keep both items.
    result = web.crawl(site, spider, DOWNLOADER_MIDDLEWARES=middlewares, CANONBOT_IGNORE_META="*")
    assert result.paths == VANS
    assert set(seen) == {(VANS[0], "1"), (VANS[1], "2")}
    assert len(seen) > 2 or times["1"] == "14:30"


def test_a_second_fetch_has_the_meta_as_it_was_before_the_callback(web, times):
    class Tidy(asking(*((path, {"meta": {"van": path[-1]}}) for path in VANS))):
        def parse(self, response):
            del response.meta["van"]
            return list(super().parse(response))

    site, seen = vans(times)
    web.crawl(site, Tidy, DOWNLOADER_MIDDLEWARES={VanFromMeta: 500})
    assert set(seen) == {(VANS[0], "1"), (VANS[1], "2")}


def test_a_second_fetch_has_the_local_storage_of_the_spiders_browser(web, browser, times):
    site = Site()
    remember = "".join(f"localStorage['{van}'] = '{times[van]}';" for van in "12")
    site.add("/login", page(article("Welcome", f"<script>{remember}</script>")))
    script = f"""<script>
        const van = location.search.slice(-1), known = localStorage[van];
        document.querySelector("b").textContent = known || "{times[None]}";
        const call = new XMLHttpRequest();
        call.open("GET", known ? "/known" : "/unknown", false);
        call.send();
    </script>"""
    site.fallback = lambda visit: delivery("") + script
    spider = asking(*((path, {"meta": {"playwright": True}}) for path in ["/login", *VANS]))
    result = web.crawl(site, spider, **browser)
    assert result.paths == [*VANS, "/login"]
    assert site.hits["/unknown"] == 0
    assert site.hits["/known"] > 2 or times["1"] == "14:30"


def test_a_target_gets_copies_of_the_spiders_meta_and_shares_its_objects(web):
    loader, ours, theirs = ItemLoader(item={}), [], []

    class Stamp:
        def process_request(self, request):
            request.meta["trail"]["urls"].append(request.url[-2:])
            ours.append(request.meta)

    class Looking(asking(("/a", {"meta": {"trail": {"urls": []}, "loader": loader}}))):
        def parse(self, response):
            theirs.append(response.meta)
            yield from ()

    site = Site()
    site.add("/a", page(article("A"), "/b"))
    site.add("/b", page(article("A")))
    web.crawl(site, Looking, DOWNLOADER_MIDDLEWARES={Stamp: 500})
    assert [meta["trail"] for meta in theirs] == [{"urls": ["/a"]}]
    assert (ours[1]["trail"], ours[1]["canonbot_fetch"]) == ({"urls": ["/a", "/b"]}, "target")
    assert ours[1]["loader"] is loader


def test_a_target_on_another_origin_is_fetched_again_as_it_was_fetched_first(web):
    seen = []

    def counted(visit):
        seen.append((visit.origin, visit.headers.get("x-van")))
        return page(article("A", f"<p>Read {1000 + len(seen)} times</p>"), f"{other.origin}/b")

    other = web.serve(Site(fallback=counted), host="127.0.0.2")
    site = Site(fallback=counted)

    class Both(asking(("/a", {"meta": {"van": "1"}}))):
        def parse(self, response):
            yield Request(f"{other.origin}/c", meta={"van": "2"})

    web.crawl(site, Both, DOWNLOADER_MIDDLEWARES={VanFromMeta: 500})
    assert other.hits["/b"] > 1
    assert seen.count((other.origin, None)) == other.hits["/b"]
    assert seen.count((other.origin, "2")) == other.hits["/c"]


def test_a_default_header_stays_with_its_origin(web):
    seen = []
    other = Site(fallback=lambda visit: seen.append(visit.headers) or Answer(status=404))
    web.serve(other, host="127.0.0.2")
    site = Site(fallback=lambda visit: page(article("A"), f"{other.origin}/b"))
    defaults = {"X-Key": "secret", "Accept-Language": "de"}
    web.crawl(site, asking(("/a", {})), DEFAULT_REQUEST_HEADERS=defaults)
    assert [(h.get("x-key"), h["accept-language"]) for h in seen] == [(None, "de")]


class ScriptedRequest(Request):
    pass


@pytest.mark.parametrize(
    ("kind", "meta", "downloads"),
    [(Request, {}, 2), (Request, {"click": "#buy"}, 1), (ScriptedRequest, {}, 1)],
)
def test_an_unknown_downloader_is_given_no_instructions_twice(web, kind, meta, downloads):
    urls = []

    class OwnBrowser:
        def process_request(self, request):
            urls.append(request.url)
            return HtmlResponse(request.url, body=page(article("A"), "/b"), encoding="utf-8")

    class Scripted(asking()):
        async def start(self):
            yield kind(f"{self.origin}/a", self.take, meta=meta)

        def take(self, response):
            yield {"url": response.url}

    result = web.crawl(Site(), Scripted, DOWNLOADER_MIDDLEWARES={OwnBrowser: 800})
    assert (result.paths, len(urls)) == (["/a"], downloads)
