"""Spiders that extract one value, and sites whose pages differ only in one."""

from tests.harness import Follower
from testsite.site import Site
from testsite.sites.template import article, page

ASIDE = "aside::text"


def reading(extract):
    """A spider whose item holds the page's URL and what ``extract`` returns."""

    def items(self, response):
        yield {"url": response.url, "value": extract(response)}

    return type("Reading", (Follower,), {"items": items})


def css(selector):
    return reading(lambda response: response.css(selector).get())


def variants(markup, values, paths=None):
    """Pages of one content, each with a value in a place that the comparison leaves out."""
    site = Site()
    for index, value in enumerate(values):
        content = page(article("Tea"), "/p", around="@around@", head="@head@")
        place = "@head@" if markup.startswith(("<meta", "<script")) else "@around@"
        content = content.replace(place, markup % value).replace("@head@", "")
        path = paths[index] if paths else f"/p?v={index}" if index else "/p"
        site.add(path, content.replace("@around@", ""))
    return site
