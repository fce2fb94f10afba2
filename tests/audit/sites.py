"""The audit's spider as the harness runs it, and sites for it to check."""

from scrapy import Request

from canonbot.tools.audit.spider import SiteSpider
from testsite.site import Answer, Site
from testsite.sites.template import article, page


class Auditor(SiteSpider):
    """Also starts at ``paths`` that are whole URLs."""

    def __init__(self, origin, paths):
        super().__init__(f"{origin}/")
        self.others = [path for path in paths if "://" in path]

    async def start(self):
        async for request in super().start():
            yield request
        for url in self.others:
            yield Request(url)


def urlset(*urls, tag="url", root="urlset"):
    return f"<{root}>{''.join(f'<{tag}><loc>{url}</loc></{tag}>' for url in urls)}</{root}>"


def with_sitemap(web, body, robots="Sitemap: /map  # all our pages"):
    site = web.serve(Site())
    site.add("/robots.txt", Answer(robots, content_type="text/plain"), linked=False)
    site.add("/map", body(site.origin) if callable(body) else body, linked=False)
    site.add("/inner", lambda visit: Answer(urlset(f"{visit.origin}/orphan")), linked=False)
    site.add("/orphan", page(article("Orphan")), linked=False)
    site.add("/linked", page(article("Linked")))
    return site


RESET = Answer(raw=lambda transport: transport.abortConnection())


def refusing_site():
    site = Site()
    for number in range(12):
        site.add(f"/{number}", (Answer(status=403), Answer(status=500), RESET)[number % 3])
    return site
