"""A site that provokes every finding, and one that provokes none."""

from functools import partial
from itertools import product

from testsite.site import Answer, Handler, Site, Visit, html, links, prose, redirect
from testsite.sites.template import article, page

# Never requested: it is off the site.
_ELSEWHERE = "http://127.0.0.2:9/terms"
_NOINDEX = '<meta name="robots" content="noindex">'
_HREFLANG = '<link rel="alternate" hreflang="%s" href="%s">'


def audit() -> Site:
    """Each finding is provoked at the address that is named after it."""
    site = Site(needs_tls=True)

    def add(path: str, target: str | None, content: str = "", head: str = "") -> None:
        def answer(visit: Visit) -> str:
            absolute = target and target.startswith("/") and visit.origin + target
            return page(
                content or article(path), absolute or target, head.replace("@", visit.origin)
            )

        site.add(path, answer, content or article(path))

    site.add(
        "/robots.txt",
        _text("User-agent: *\nDisallow: /private\nSitemap: /sitemaps.xml"),
        linked=False,
    )
    site.routes["/"] = lambda _: page(
        f"<h1>Audit</h1>{links([*site.linked, f'{site.secure_origin}/target-http'])}"
    )
    add("/original", "/original", article("Original"))
    add("/target-differs", "/original")
    add("/target-unverified", "/original", article("Original"), "<script>mode = 'b'</script>")
    add("/whole", None, article("Parts", f"<p>{prose('more', 12)}</p>"))
    add("/target-superset", "/whole", article("Parts"))
    add("/target-first-page", None)
    add("/target-first-page?page=2", "/target-first-page")
    add("/target-home", "/")
    site.add("/moved", redirect("/original"), linked=False)
    add("/target-redirects", "/moved", article("Original"))
    add("/target-dead", "/gone")
    add("/hidden", None, article("Hidden"), _NOINDEX)
    add("/target-noindex", "/hidden", article("Hidden"))
    add("/target-barred", "/private")
    add("/target-offsite", _ELSEWHERE)
    site.add(
        "/target-http", lambda _: page(article("Original"), f"{site.origin}/original"), linked=False
    )

    add("/og-url-wrong", None, head='<meta property="og:url" content="@/original">')
    terms = page(article("Terms", '<a href="partner.test/">Partner</a>'))
    site.add("/path-repeats/", terms)
    site.add("/path-repeats/partner.test/", terms, linked=False)
    add("/chain", "/target-redirects", article("Original"))
    add("/loop", "/loop/back", article("Loop"))
    add("/loop/back", "/loop", article("Loop"))
    add("/chain-too-long", "/hop/1")
    for hop in range(1, 8):
        site.add(f"/hop/{hop}", page(article(f"Hop {hop}"), f"/hop/{hop + 1}"), linked=False)

    add("/declaration-malformed", "http://[bad")
    add("/declaration-empty", "")
    add("/declaration-relative", "declaration-relative")
    add("/declaration-fragment", "/declaration-fragment#top")
    link = '<link rel="canonical" href="@%s"%s>'
    add("/declaration-qualified", None, head=link % ("/declaration-qualified", ' hreflang="de"'))
    add("/declaration-repeated", "/declaration-repeated", head=link % ("/declaration-repeated", ""))
    add(
        "/declaration-outside-head",
        None,
        head="<div></div>" + link % ("/declaration-outside-head", ""),
    )
    add(
        "/declaration-conflict",
        "/declaration-conflict",
        head='<meta property="og:url" content="@/original">',
    )

    for ending in ("", "/copy"):
        add(f"/group-undeclared{ending}", None, article("Undeclared"))
        add(f"/group-disagrees{ending}", f"/group-disagrees{ending}", article("Disagreement"))
    add("/near", None, article("Near", "<p>Price: $19.99</p>"))
    add("/near-duplicate", "/near", article("Near", "<p>Price: $21.99</p>"))
    site.add("/limit-exceeded", html("<div>" * 20_000))

    site.add("/page-unreadable", Answer(status=403))
    site.add("/link-broken", Answer(status=404))
    add("/declaration-missing", None)
    add("/declaration-with-noindex", "/original", article("Original"), _NOINDEX)
    add("/link-to-alias", "/original", article("Original"))
    site.add("/redirect-chain", redirect("/redirect-chain/middle", 302))
    site.add("/redirect-chain/middle", redirect("/original"), linked=False)

    add("/sitemap-lists-alias", "/original", article("Original"))
    add("/sitemap-lists-noindex", "/sitemap-lists-noindex", head=_NOINDEX)
    site.add("/sitemap-lists-redirect", redirect("/original"), linked=False)
    site.add("/sitemap-unreadable", _text("<urlset><url><lo"), linked=False)
    site.add("/sitemap-left-out", _text(_ELSEWHERE), linked=False)
    sitemaps = ("/sitemap-unreadable", "/sitemap-left-out", "/pages.xml")
    site.add("/sitemaps.xml", _sitemap("sitemap", *sitemaps), linked=False)
    listed = (f"/sitemap-lists-{kind}" for kind in ("alias", "dead", "redirect", "noindex"))
    site.add("/pages.xml", _sitemap("url", "/original", *listed), linked=False)

    for code, other in (
        ("to-alias", "/link-to-alias"),
        ("to-dead", "/gone"),
        ("no-return", "/near"),
    ):
        add(f"/hreflang-{code}", f"/hreflang-{code}", head=_HREFLANG % ("de", other))
    add("/english", "/english", head=_HREFLANG % ("en", "/english"))
    add("/target-other-language", "/english", head=_HREFLANG % ("de", "/target-other-language"))
    add("/amp-unpaired", "/amp-unpaired", head='<link rel="amphtml" href="/whole">')
    return site


def _text(body: str) -> Answer:
    return Answer(body, content_type="text/plain")


def _sitemap(tag: str, *paths: str) -> Handler:
    root = {"url": "urlset", "sitemap": "sitemapindex"}[tag]

    def answer(visit: Visit) -> Answer:
        entries = "".join(f"<{tag}><loc>{visit.origin}{path}</loc></{tag}>" for path in paths)
        return Answer(f"<{root}>{entries}</{root}>", content_type="application/xml")

    return answer


def clean() -> Site:
    """Each guide has a translation and an AMP copy, and all name each other as they should."""

    def answer(number: int, language: str, ending: str, visit: Visit) -> str:
        path = f"/{language}/guide/{number}"
        head = "".join(_HREFLANG % (name, f"/{name}/guide/{number}") for name in ("en", "de"))
        head += "" if ending else f'<link rel="amphtml" href="{path}/amp">'
        body = page(article(f"Guide {number} ({language})"), visit.origin + path, head)
        return body.replace("<html>", f'<html lang="{language}"{" amp" * bool(ending)}>')

    site = Site()
    for number, language, ending in product(range(1, 5), ("en", "de"), ("", "/amp")):
        path, is_linked = f"/{language}/guide/{number}", not ending
        site.add(path + ending, partial(answer, number, language, ending), path, is_linked)
    site.add("/sitemap.xml", _sitemap("url", *site.linked), linked=False)
    site.routes["/"] = lambda visit: page(
        f"<h1>Every address</h1>{links(site.linked)}", f"{visit.origin}/"
    )
    return site
