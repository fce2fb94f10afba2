"""The small shop that the guides crawl. It changes between its first night and its second."""

from functools import partial
from typing import NamedTuple
from zlib import crc32

from testsite.site import Answer, Site, Visit, html, links, prose, redirect

_PAGE_SIZE = 3


class Tea(NamedTuple):
    price: str
    stock: str = "In stock"


def teashop(night: int = 1) -> Site:
    """Each tea has three addresses, and page 2 of the list wrongly declares page 1.

    On the second night a price falls, a tea sells out, one is deleted and one is added, and a help
    page moves. The list is mended, and the deleted tea is left in the sitemap.
    """
    teas = {
        "assam": Tea("4.50"),
        "ceylon": Tea("5.00"),
        "jasmine": Tea("6.20"),
        "oolong": Tea("7.80"),
        "rooibos": Tea("3.90"),
        "sencha": Tea("6.90"),
    }
    help_pages = {"/help/brewing": "Brewing", "/help/delivery": "Delivery"}
    site, in_sitemap = Site(), {f"/tea/{name}" for name in teas}
    if night > 1:
        teas |= {"assam": Tea("3.95"), "sencha": Tea("6.90", "Sold out"), "yunnan": Tea("8.40")}
        del teas["rooibos"]
        help_pages["/help/shipping"] = help_pages.pop("/help/delivery")
        site.add("/help/delivery", redirect("/help/shipping"))

    def add(path: str, title: str, content: str, canonical: str = "") -> None:
        site.add(path, partial(_page, title, content, canonical or path))

    for name, tea in teas.items():
        for address in (f"/tea/{name}", f"/tea/{name}?ref=offers", f"/print/{name}"):
            add(address, name.title(), _product(name, tea), canonical=f"/tea/{name}")
    cards = [f'<p><a class="product" href="/tea/{name}">{name.title()}</a></p>' for name in teas]
    onward = '<a rel="next" href="/teas?page=2">More</a>'
    add("/teas", "All teas", "".join(cards[:_PAGE_SIZE]) + onward)
    add("/teas?page=2", "All teas", "".join(cards[_PAGE_SIZE:]), "/teas" if night == 1 else "")
    add("/offers", "Offers", links(f"/tea/{name}?ref=offers" for name in teas))
    for path, title in help_pages.items():
        questions = f'<h2 id="questions">Questions</h2><p>{prose(f"{title}?")}</p>'
        add(path, title, f"<p>{prose(title)}</p>{questions}")
    add("/help", "Help", links(help_pages))
    add("/", "The Tea Shop", f"<p>{prose('welcome')}</p>")
    in_sitemap |= {*help_pages, *(f"/tea/{name}" for name in teas)}
    site.add("/sitemap.xml", partial(_sitemap, sorted(in_sitemap)))
    return site


def _product(name: str, tea: Tea) -> str:
    return (
        f'<p>Item <span class="sku">{name.upper()}</span></p><p>{prose(name)}</p>'
        f'<p>$<span class="price">{tea.price}</span></p><p class="stock">{tea.stock}</p>'
        f'<p class="views">Viewed {{views}} times</p><a href="/print/{name}">Print</a>'
    )


def _page(title: str, content: str, canonical: str, visit: Visit) -> Answer:
    """The ETag is weak: it leaves out the counter of views, which rises with each request."""
    headers = [("ETag", f'W/"{crc32((content + canonical).encode()):x}"')]
    if visit.headers.get("if-none-match") == headers[0][1]:
        return Answer(status=304, headers=headers)
    body = (
        f"<nav>{links(['/', '/teas', '/offers', '/help'])}</nav>"
        f"<main><h1>{title}</h1>{content.format(views=100 + visit.number)}</main>"
    )
    return Answer(html(body, visit.origin + canonical, title), headers=headers)


def _sitemap(paths: list[str], visit: Visit) -> Answer:
    entries = "".join(f"<url><loc>{visit.origin}{path}</loc></url>" for path in paths)
    body = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
    return Answer(body, content_type="application/xml")
