"""The line to paste has the right URL, and no advice leads into a fault."""

import re

from canonbot.core.findings import KINDS
from tests.audit.sites import Auditor, urlset, with_sitemap
from testsite.site import Site
from testsite.sites.template import article, page

RIGHT = {
    "/target-differs": "/target-differs",
    "/target-first-page?page=2": "/target-first-page?page=2",
    "/target-dead": "/target-dead",
    "/target-redirects": "/original",
    "/og-url-wrong": "/og-url-wrong",
    "/chain": "/original",
    "/loop/back": "/loop",
    "/loop": "/loop",
    "/declaration-conflict": "/declaration-conflict",
    "/declaration-relative": "/declaration-relative",
    "/group-undeclared/copy": "/group-undeclared",
    "/group-disagrees": "/group-disagrees",
    "/link-to-alias": "/original",
    "/sitemap-lists-alias": "/original",
}


def pasted(row):
    lines = " ".join(line for lines in row["paste"].values() for line in lines)
    return set(re.findall(r'(?:href="|content="|<loc>)([^"<]*)', lines))


def test_every_line_for_a_page_has_its_right_url(audited):
    assert {path: pasted(audited.pages[path]) for path in RIGHT} == {
        path: {url} for path, url in RIGHT.items()
    }
    assert pasted(audited.pages["/hreflang-to-alias"]) == {"/original"}


def test_a_loop_is_one_cause_and_nothing_is_to_link_into_it(audited):
    assert [audited.pages[path]["findings"] for path in ("/loop", "/loop/back")] == [["loop"]] * 2


def test_a_wrong_og_url_is_one_warning_and_no_fault_of_rel_canonical(audited):
    assert audited.pages["/og-url-wrong"]["findings"] == ["og-url-wrong"]


def test_a_wrong_declaration_is_mended_and_the_sitemap_left(web):
    site = with_sitemap(web, urlset("/tea"))
    for path in ("/tea", "/tea?ref=mail"):
        site.add(path, page(article("Tea"), f"{site.origin}/linked"))
    pages = web.crawl(site, Auditor).pages
    assert pages["/tea"]["findings"] == ["target-differs"]
    assert pasted(pages["/tea?ref=mail"]) == {"/tea"}


def test_a_strategy_that_trusts_declarations_gives_no_wrong_line(web):
    site = Site()
    site.add("/tea", page(article("Tea"), "/jam"))
    site.add("/jam", page(article("Jam"), "/jam"))
    assert pasted(web.crawl(site, CANONBOT_STRATEGY="canonical").pages["/tea"]) == {"/tea"}


def test_the_words_are_an_owner_s():
    text = " ".join(f"{kind.cause} {kind.fix}" for kind in KINDS.values())
    assert not re.findall(r"declar|target|alias|canonbot|suggest|group", text)


def test_pasting_every_line_leaves_no_finding_on_a_declaration(web):
    site = web.serve(Site())
    og = '<meta property="og:url" content="/">'
    faults = {
        "/tea": ("Tea", "/jam"),
        "/tea?ref=mail": ("Tea", None),
        "/jam": ("Jam", "/gone"),
        "/oil": ("Oil", "/oil/2"),
        "/oil/2": ("Oil", "/oil"),
        "/news": ("News", "/news"),
        "/news?page=2&by=date": ("Older news", "/news"),
    }
    for path, (topic, target) in faults.items():
        site.add(path, page(article(topic), target, og))
    before = web.crawl(site, paths=list(faults)).pages
    for path, (topic, _) in faults.items():
        (lines,) = {"".join(lines) for lines in before[path]["paste"].values()}
        site.add(path, page(article(topic), head=lines.replace('="/', f'="{site.origin}/')))
    assert web.crawl(site, paths=list(faults)).summary["findings"] == {}
