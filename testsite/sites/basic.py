"""60 products at five addresses each, ten list pages that all declare the first, and some traps."""

import time
from functools import partial

from testsite.site import Answer, Site, Visit, html, prose


def basic() -> Site:
    site = Site()
    for number in range(1, 61):
        path = f"/product/{number}"
        for address in (path, f"{path}/", f"{path}?ref=mail", f"{path}?sort=price", f"/p/{number}"):
            site.add(address, partial(_product, number), f"product {number}")
    for number in range(1, 11):
        address = "/list" if number == 1 else f"/list?page={number}"
        site.add(address, partial(_listing, number), f"list {number}")
    _add_traps(site)
    return site


def _page(title: str, body: str, canonical: str | None = None, head: str = "") -> str:
    footer = f"<footer>Generated at {time.time_ns()}</footer>"
    return html(f"<h1>{title}</h1>{body}{footer}", canonical, title, head)


def _product(number: int, visit: Visit) -> str | Answer:
    title, path = f"Product {number}", f"/product/{number}"
    body = f"<p>{prose(title)}</p><p>Price: ${number + 9}.99</p>"
    if visit.path.startswith("/p/"):
        return Answer(
            _page(title, body), headers=[("Link", f'<{visit.origin}{path}>; rel="canonical"')]
        )
    return _page(title, body, path if visit.path.endswith("ref=mail") else visit.origin + path)


def _listing(number: int, visit: Visit) -> str:
    products = range(number * 6 - 5, number * 6 + 1)
    body = "".join(f'<p><a href="/product/{i}">Product {i}</a></p>' for i in products)
    return _page("All products", body, f"{visit.origin}/list")


def _add_traps(site: Site) -> None:
    def add(path: str, topic: str, target: str, linked: bool = True) -> None:
        body = f"<p>{prose(topic)}</p>"
        site.add(path, lambda visit: _page(topic, body, visit.origin + target), linked=linked)

    add("/chain/a", "A chain", "/chain/b")
    add("/chain/b", "A chain", "/chain/c", linked=False)
    add("/chain/c", "A chain", "/chain/c", linked=False)
    add("/loop/a", "A loop", "/loop/b")
    add("/loop/b", "A loop", "/loop/a")
    add("/bad", "A dead target", "/gone")
    for path in ("/html-says", "/html-second", "/header-says", "/og-says"):
        add(path, "A conflict", path, linked=False)

    def conflict(visit: Visit) -> Answer:
        origin = visit.origin
        head = (
            f'<link rel="canonical" href="{origin}/html-second">'
            f'<meta property="og:url" content="{origin}/og-says">'
        )
        page = _page("A conflict", f"<p>{prose('A conflict')}</p>", f"{origin}/html-says", head)
        return Answer(page, headers=[("Link", f'<{origin}/header-says>; rel="canonical"')])

    site.add("/conflict", conflict)
