"""A site that provokes every finding, and one that provokes none."""

from functools import partial

from testsite.site import Answer, Site, Visit, html, links, prose, redirect
from testsite.sites.template import article, page

# Never requested: it is off the site.
_ELSEWHERE = "http://127.0.0.2:9/terms"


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
        Answer("User-agent: *\nDisallow: /private", content_type="text/plain"),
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
    add("/hidden", None, article("Hidden"), '<meta name="robots" content="noindex">')
    add("/target-noindex", "/hidden", article("Hidden"))
    add("/target-barred", "/private")
    add("/target-offsite", _ELSEWHERE)
    site.add(
        "/target-http", lambda _: page(article("Original"), f"{site.origin}/original"), linked=False
    )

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
    return site


def clean() -> Site:
    def answer(topic: str, path: str, visit: Visit) -> str:
        return page(article(topic), visit.origin + path)

    site = Site()
    for number in range(1, 9):
        topic, path = f"Guide {number}", f"/guide/{number}"
        for address in (path, f"{path}?from=feed"):
            site.add(address, partial(answer, topic, path), topic)
    return site
