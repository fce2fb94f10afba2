"""Where a reply says nothing of a page, the audit says that it could not verify, and no more."""

import pytest
from scrapy.exceptions import IgnoreRequest

from tests.audit.sites import Auditor, urlset, with_sitemap
from tests.crawling.plugins import asking
from testsite.site import Answer, Site, html
from testsite.sites.template import article, page


def declaring(content, path):
    return lambda visit: page(content, visit.origin + path)


class DropsOurRequests:
    def process_request(self, request):
        if request.url.endswith("/dropped") and "/to/" not in request.url:
            raise IgnoreRequest("not wanted")


def test_a_target_that_turns_us_away_is_not_dead(web):
    site = Site()
    for status in (304, 401, 403, 429, 503):
        site.add(f"/{status}", Answer(status=status, headers=[("Retry-After", "0")]), linked=False)
    causes = [path[1:] for path in site.routes] + ["dropped"]
    for cause in causes:
        site.add(f"/to/{cause}", declaring(article(cause), f"/{cause}"))
    pages = web.crawl(site, DOWNLOADER_MIDDLEWARES={DropsOurRequests: 100}).pages
    for cause in causes:
        assert pages[f"/to/{cause}"]["findings"] == ["target-unverified"]
    assert pages["/to/304"]["finding_details"]["target-unverified"].endswith("/304 (304)")


def test_a_target_does_not_differ_by_what_no_second_fetch_may_measure(web):
    site = Site()
    for path, advert in (("/a", "Try our tea"), ("/b", "Jam is back in stock")):
        site.add(path, declaring(article("Kettle", f"<p>{advert}</p>"), "/a"))
    site.add("/c", declaring(article("Teapot"), "/a"))
    held = {"meta": {"playwright": True, "playwright_include_page": True}}
    pages = web.crawl(site, asking(*((path, held) for path in site.linked))).pages
    assert set(site.hits.values()) == {1}
    assert "target-unverified" in pages["/b"]["findings"]
    assert pages["/c"]["findings"] == ["target-differs"]


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_target_from_a_cache_may_be_an_older_version(web, tmp_path, is_cached):
    site = Site()
    cache = {"HTTPCACHE_ENABLED": is_cached, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    site.add("/a", declaring(article("Kettle", "<p>$19.99</p>"), "/a"))
    web.crawl(site, paths=["/a"], **cache)
    site.add("/b", declaring(article("Kettle", "<p>$21.99</p>"), "/a"))
    found = web.crawl(site, paths=["/b"], **cache).pages["/b"]["findings"]
    assert found[0] == ("target-unverified" if is_cached else "target-differs")


def challenge(visit, head=""):
    ray = "".join(visit.chance().choices("abcdef0123456789", k=16))
    text = "We must check that you are human before you go on. This takes a few seconds."
    return html(f"<h1>One moment</h1><p>{text}</p><p>Id: {ray}</p>", title="Wait", head=head)


def test_a_target_that_shows_a_challenge_does_not_differ(web):
    site = Site(fallback=challenge)
    for name in ("tea", "jam", "oil"):
        site.add(f"/print/{name}", declaring(article(name), f"/{name}"))
    result = web.crawl(site)
    assert all(result.pages[path]["findings"] == ["target-unverified"] for path in site.linked)
    assert result.summary["lost_on_trust"]["count"] == 0


def test_pages_that_all_declare_one_other_page_still_differ_from_it(web):
    site = Site()
    for name in ("tea", "jam", "oil"):
        site.add(f"/{name}", declaring(article(name), "/about"))
        site.add(f"/about/{name}", page(article("About")))
    site.add("/about", page(article("About")))
    assert web.crawl(site).summary["findings"]["target-differs"] == 3


def test_a_challenge_is_not_the_noindex_page_of_a_sitemap(web):
    noindex = '<meta name="robots" content="noindex">'
    site = with_sitemap(web, urlset("/tea", "/jam", "/oil", "/draft"))
    site.fallback = lambda visit: challenge(visit, noindex)
    site.add("/draft", page(article("Draft"), head=noindex), linked=False)
    pages = web.crawl(site, Auditor).pages
    assert all(pages[p]["findings"] == ["page-unreadable"] for p in ("/tea", "/jam", "/oil"))
    assert pages["/draft"]["findings"] == ["sitemap-lists-noindex"]
