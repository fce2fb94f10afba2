"""Sites with faults, for the tests of the result files."""

from urllib.parse import quote

from tests.harness import Follower
from testsite.site import Answer, Site, html, links
from testsite.sites.template import article, page


def site_with_broken_links():
    site = Site()
    for number in range(30):
        site.add(f"/{number}", page(article(f"Tea {number}", links(["/lost"])), f"/{number}"))
    site.add("/far", page(article("Far", links(["/old"])), "/far"))
    site.add("/old", Answer(status=302, headers=[("Location", "/lost")]), linked=False)
    return site


NASTY = '=cmd|"/c calc"!A1 </title\u200b><script>alert(1)</script> \x1b]0;owned\x07\x9b 龙井'


def nasty_site():
    site = Site()
    for path, price in (("/a", "19.99"), ("/b", "19.99"), ("/茶", "21.99")):
        text = NASTY.replace("<", "&lt;")
        body = article("Tea", f"<p>{text} {price}</p><p>&lt;img src=/x onerror=alert(1)&gt;</p>")
        site.add(quote(path), html(body, "/a", NASTY, '<link rel=canonical href="=1+1:\x1b[2J">'))
    return site


LONG = "x" * 200


class Exporter(Follower):
    def items(self, response):
        yield {"url": response.url, "export": response.css("img::attr(src)").get()}


def crawl_with_secrets(web):
    """Two nights, with secrets in addresses, declarations, links, changes and doubts."""
    site = web.serve(Site())
    private = site.origin.replace("//", f"//ann:hunter0{LONG * 2}@")
    settings = {"CANONBOT_STATE": str(web.folder / "state"), "CANONBOT_ITEM_KEY": "url"}
    for number in (1, 2):
        site.add(f"/tea?api_key=hunter{number}", page(article("Tea"), "/tea?api_key=hunter1"))
    site.add("/jam", page(article("Jam", links(["/lost?token=hunter3"])), f"{private}/oil"))
    site.add("/oil?sig=hunter4", page(article("Oil")))
    site.add("/rice", page(article("Rice", '<img src="/i?token=hunter5">')))
    web.crawl(site, Exporter, **settings)
    site.add("/oil?sig=hunter4", Answer(status=500), linked=False)
    site.add("/rice", page(article("Rice", '<img src="/j?token=hunter6">')), linked=False)
    return web.crawl(site, Exporter, RETRY_ENABLED=False, **settings)


NAMES = ("tea", "jam", "oil", "salt", "rice", "figs")


def faulty_shop(reviews_declare_product=True, lists_declare_first=True):
    site = Site()

    def add(path, content, target):
        site.add(path, lambda visit: page(content, visit.origin + target))

    for name in NAMES:
        product, form = f"/catalogue/{name}/", f"/catalogue/{name}/reviews/add/"
        add(product, article(name), product)
        add(form, article(f"Review {name}"), product if reviews_declare_product else form)
    add("/news", article("News"), "/news")
    for number in (2, 3, 4):
        path = f"/news?page={number}"
        add(path, article(f"News {number}"), "/news" if lists_declare_first else path)
    add("/", f"<h1>Shop</h1>{links(site.linked)}", "/")
    return site
