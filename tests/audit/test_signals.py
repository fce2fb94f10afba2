"""What ``canonbot crawl`` sees beside declarations: sitemaps, alternates, links and robots."""

import gzip

import pytest

from canonbot.core import sitemaps
from tests.audit.sites import Auditor, urlset, with_sitemap
from testsite.site import Answer, Site, html, prose, redirect
from testsite.sites import clean
from testsite.sites.template import article, page


def test_a_clean_site_has_no_finding_and_all_its_alternates_are_crawled(web):
    result = web.crawl(clean(), Auditor)
    assert result.summary["findings"] == {}
    assert (result.summary["contents"], result.summary["downloads_wasted"]) == (9, 8)


def index(*urls):
    return urlset(*urls, tag="sitemap", root="sitemapindex")


IMAGE = "<image:image><image:loc>/photo</image:loc></image:image>"
RSS = "<rss><channel><link>/about</link><item><link>{}</link></item></channel></rss>"
ATOM = (
    '<feed xmlns="http://www.w3.org/2005/Atom"><link href="/about"/>'
    '<entry><link rel="edit" href="/edit"/><link href="{}"/></entry></feed>'
)


@pytest.mark.parametrize(
    "body",
    [
        lambda origin: urlset(f"{origin}/orphan"),
        lambda origin: f"\ufeff\n<?xml version='1.0'?>{urlset(f' {origin}/orphan ')}",
        lambda origin: Answer(gzip.compress(index(f"{origin}/inner").encode())),
        lambda origin: Answer(f"{origin}/orphan\r\n", content_type="text/plain"),
        redirect("/inner"),
        lambda origin: f"{urlset(f'{origin}/orphan')}<!-- {prose(1, 200)} -->",
        lambda origin: urlset(f"<![CDATA[{origin}/orphan]]>").replace("</url>", f"{IMAGE}</url>"),
        lambda origin: RSS.format(f"{origin}/orphan"),
        lambda origin: ATOM.format(f"{origin}/orphan"),
    ],
)
def test_a_page_that_only_a_sitemap_lists_is_crawled(web, body):
    result = web.crawl(with_sitemap(web, body), Auditor)
    assert result.paths == ["/", "/linked", "/orphan"]
    assert result.summary["findings"].keys() <= {"declaration-missing"}
    assert [result.pages[path]["linked_from"] for path in result.paths[1:]] == [["/"], []]


@pytest.mark.parametrize(
    ("body", "problem", "has_orphan"),
    [
        (lambda origin: urlset(f"{origin}/orphan")[:-4], "cut short", True),
        (lambda origin: index(f"{origin}/map", f"{origin}/inner"), "includes itself", True),
        (lambda origin: urlset(*[f"{origin}/orphan"] * 11), "more than 10 entries", True),
        (lambda _: Answer(gzip.compress(b" " * 51 * 2**20, 1)), "larger than 50 MiB", False),
        (lambda _: Answer(b" " * 51 * 2**20), "larger than 50 MiB", False),
        (Answer(b"\x1f\x8bnot gzip"), "damaged", False),
        (lambda origin: urlset("http://[bad", f"{origin}/orphan"), "not a URL", True),
        (lambda origin: f"{origin}/orphan\nand more", "line 2 is not a URL", True),
        (lambda origin: urlset(f"{origin}/orphan", "/a<b"), "broken at line 1", True),
        ('<!DOCTYPE urlset [<!ENTITY a "/orphan">]>' + urlset("&a;"), "not a sitemap", False),
        (Answer(""), "not a sitemap", False),
        (html("<h1>Not found</h1>"), "not a sitemap", False),
        (Answer(status=404), "answers 404", False),
    ],
)
def test_a_bad_sitemap_is_a_finding_and_the_crawl_goes_on(
    web, monkeypatch, body, problem, has_orphan
):
    monkeypatch.setattr(sitemaps, "MAX_ENTRIES", 10)
    result = web.crawl(with_sitemap(web, body), Auditor, RETRY_ENABLED=False)
    assert problem in result.pages["/map"]["finding_details"]["sitemap-unreadable"]
    assert result.paths == ["/", "/linked", *["/orphan"] * has_orphan]


def test_a_bare_ampersand_is_named_and_invents_no_url(web):
    paths = ["/p?a=1&b=2", "/p?a=3&amp;b=4", "<![CDATA[/p?a=5&b=6]]>"]
    site = with_sitemap(web, "\n" + urlset(*paths).replace("<url>", "\n<url>"))
    site.fallback = lambda visit: page(article(visit.path))
    result = web.crawl(site, Auditor)
    assert sorted(p for p in site.hits if "?" in p) == ["/p?a=1&b=2", "/p?a=3&b=4", "/p?a=5&b=6"]
    assert result.pages["/map"]["finding_details"] == {
        "sitemap-unreadable": "its XML is broken at line 3, column 19: write each & as &amp;"
    }


def test_a_text_sitemap_is_read_by_lines():
    listing = sitemaps.read_sitemap(b"http://h/green tea\r\n\rhttp://h/jam\n")
    assert [entry.url for entry in listing.entries] == ["http://h/green tea", "http://h/jam"]


def test_a_meta_refresh_in_a_sitemap_is_a_redirect(web):
    site = with_sitemap(web, urlset("/old"))
    site.add("/old", html("", head='<meta http-equiv=refresh content="0; url=/">'), linked=False)
    row = web.crawl(site, Auditor).pages["/old"]
    assert row["paste"] == {"sitemap-lists-redirect": ["<loc>/</loc>"]}


def test_hreflang_counts_equally_in_html_headers_and_sitemaps(web):
    link = '<xhtml:link rel="alternate" hreflang="en" href="/en"/>'
    site = with_sitemap(web, urlset("/fr", "/it").replace("</url>", f"{link}</url>"))
    head = "".join(f"<link rel=alternate hreflang={k} href=/{k}>" for k in ("en", "de", "fr"))
    site.add("/en", page(article("Tea"), head=head))
    header = [("Link", "</en>; rel=alternate; hreflang=en, </nl>; rel=alternate; hreflang=nl")]
    site.add("/de", Answer(page(article("Tee")), headers=header), linked=False)
    for path in ("/fr", "/it"):
        site.add(path, page(article(path)).replace("<html", f"<html lang={path[1:]}"), linked=False)
    pages = web.crawl(site, Auditor).pages
    found = {url: row["findings"][1:] for url, row in pages.items() if row["findings"][1:]}
    assert found == {"/de": ["hreflang-to-dead"], "/it": ["hreflang-no-return"]}
    assert pages["/it"]["paste"]["hreflang-no-return"] == [
        '<link rel="alternate" hreflang="it" href="/it">'
    ]


def test_an_amphtml_link_may_redirect(web):
    site = web.serve(Site())
    site.add("/tea", page(article("Tea"), f"{site.origin}/tea", "<link rel=amphtml href=/amp>"))
    site.add("/amp", redirect("/amp/"), linked=False)
    copy = page(article("Tea"), f"{site.origin}/tea").replace("<html>", "<html amp>")
    site.add("/amp/", copy, linked=False)
    assert web.crawl(site, Auditor).summary["findings"] == {"declaration-missing": 1}


def test_nothing_off_the_site_is_requested(web):
    elsewhere = web.serve(Site(), host="127.0.0.2")
    other = elsewhere.origin
    robots = f"Sitemap: {other}/a.xml\nSitemap: /map\nSitemap: /moved"
    site = with_sitemap(web, lambda origin: urlset(f"{other}/b", f"{origin}/away"), robots)
    for path in ("/moved", "/away"):
        site.add(path, redirect(f"{other}/c"), linked=False)
    head = f'<link rel="alternate" hreflang="de" href="{other}/d"><link rel=amphtml href={other}/e>'
    site.add("/linked", page(article("Linked"), head=head))
    pages = web.crawl(site, Auditor, ROBOTSTXT_OBEY=True).pages
    for url in (f"{other}/a.xml", "/map", "/moved"):
        assert "another site" in pages[url]["finding_details"]["sitemap-left-out"]
    assert not elsewhere.hits and site.hits["/away"] == site.hits["/moved"] == 1


@pytest.mark.parametrize(
    ("head", "headers", "is_noindex"),
    [
        ('<meta name="robots" content="NONE">', [], True),
        ('<meta name="googlebot" content="noindex">', [], True),
        ('<meta name="robots" content="max-image-preview:none">', [], False),
        ("", ["otherbot: noindex"], False),
        ("", ["otherbot: nofollow", "noindex"], True),
    ],
)
def test_robots_directives(web, head, headers, is_noindex):
    site = Site()
    site.add("/a", page(article("A"), "/b"))
    tags = [("X-Robots-Tag", value) for value in headers]
    site.add("/b", Answer(page(article("A"), head=head), headers=tags))
    assert ("target-noindex" in web.crawl(site).pages["/a"]["findings"]) == is_noindex


def test_findings_that_would_be_false(web):
    site = Site()
    for number in range(2):
        site.add(f"/note/{number}", html(f"<p>{prose(number)}</p>", title="Notes"))
    site.add("/list", page(article("List", "<p>All</p>"), "/list"))
    site.add("/list?facet=x&page=1", page(article("List", "<p>Some</p>"), "/list"))
    pages = web.crawl(site).pages
    assert not any("near-duplicate" in pages[f"/note/{n}"]["findings"] for n in range(2))
    assert "target-differs" in pages["/list?facet=x&page=1"]["findings"]


def test_regions_with_one_text_and_a_default_that_redirects_are_no_fault(web):
    site = web.serve(Site())
    paths = {"en-us": "/us", "en-gb": "/gb", "x-default": "/choose"}
    head = "".join(f'<link rel=alternate hreflang={k} href="{v}">' for k, v in paths.items())
    for path in ("/us", "/gb"):
        site.add(path, page(article("Tea"), site.origin + path, head=head))
    site.add("/choose", redirect("/us", 302), linked=False)
    assert web.crawl(site, Auditor).summary["findings"] == {"declaration-missing": 1}


def test_a_link_is_sent_to_where_its_redirects_end_if_that_is_alive(web):
    site = Site()
    site.add("/old", redirect("/newer"))
    site.add("/newer", redirect("/newest"), linked=False)
    site.add("/newest", page(article("Tea"), head="<link rel=amphtml href=/amp>"), linked=False)
    site.add("/lost", redirect("/nowhere"))
    site.add("/sitemap.xml", Answer(status=503), linked=False)
    pages = web.crawl(site, Auditor, RETRY_ENABLED=False).pages
    assert pages["/old"]["finding_details"]["link-to-alias"] == "/newest"
    assert pages["/lost"]["findings"] == []
    assert pages["/newest"]["finding_details"]["amp-unpaired"] == "/amp answers 404"
    assert pages["/sitemap.xml"]["findings"] == ["sitemap-unreadable"]


def test_a_user_s_spider_records_the_link_that_it_followed_and_no_more(web):
    site = Site()
    site.add("/a?from=menu", page(article("A"), "/a"))
    site.add("/a", page(article("A")), linked=False)
    site.add("/dead", Answer(status=404))
    result = web.crawl(site)
    assert [result.pages[path]["linked_from"] for path in site.linked] == [["/"], ["/"]]
    assert set(site.hits) == {"/", "/a", "/a?from=menu", "/dead"}


def test_a_nofollow_link_is_not_requested(web):
    site = Site()
    site.add("/tea", page(article("Tea", '<a rel="nofollow" href="/tea?buy=1">Buy</a>'), "/tea"))
    site.add("/tea?buy=1", page(article("Basket")), linked=False)
    assert "/tea" in (paths := web.crawl(site, Auditor).paths)
    assert "/tea?buy=1" not in paths


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("sort=price", "target-unverified"),
        ("orderby=price", "target-unverified"),
        ("sort=price&page=2", "target-first-page"),
        ("sort=price&order=desc", "target-unverified"),
        ("product_list_order=price&product_list_dir=asc", "target-unverified"),
        ("dir=manuals", "target-differs"),
        ("order=17", "target-differs"),
        ("resort=vail", "target-differs"),
        ("id=7&sort=new", "target-differs"),
    ],
)
def test_a_sorted_view_may_declare_its_list(web, query, code):
    site = Site()
    for path, names in (("/teas", ("Assam", "Oolong")), (f"/teas?{query}", ("Sencha", "Assam"))):
        site.add(path, page(article("Teas", "".join(f"<p>{n}</p>" for n in names)), "/teas"))
    findings = web.crawl(site, Auditor).summary["findings"]
    assert [found for found in findings if found.startswith("target-")] == [code]


def test_the_line_to_paste_names_the_copy_that_the_sitemap_lists(web):
    def sitemap(visit):
        urls = f"<urlset><url><loc>{visit.origin}/products/oolong</loc></url></urlset>"
        return Answer(urls, content_type="application/xml")

    site = Site()
    for path in ("/p/15", "/products/oolong"):
        site.add(path, page(article("Oolong"), "/dead"))
    site.add("/sitemap.xml", sitemap, linked=False)
    (line,) = web.crawl(site, Auditor).pages["/p/15"]["paste"]["target-dead"]
    assert line.endswith('/products/oolong">')
