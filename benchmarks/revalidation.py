"""A quiet night against nginx, with gzip on: ``python -m benchmarks.revalidation``.

It serves 1,000 static pages and a sitemap. Between two crawls, ten of the pages change.
"""

import os
import socket
import subprocess
import time
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Request
from scrapy.http import Response
from scrapy.spiders import SitemapSpider

from benchmarks.crawling import CANONBOT, crawl
from benchmarks.processes import in_new_process
from canonbot.reports.text import table
from testsite.site import prose
from testsite.sites.template import article, page

_PAGES = 1_000
_CHANGED = range(50, _PAGES, 100)
_MONTH = 30 * 86_400
_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; gzip on; types { text/html html; application/xml xml; }
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server { listen 127.0.0.1:%d; root site; }
}
"""


class Prices(SitemapSpider):
    name = "prices"
    allowed_domains = ["127.0.0.1"]
    urls: list[str] = []

    async def start(self) -> AsyncIterator[Request]:
        self.sitemap_urls = self.urls
        async for request in super().start():
            yield request

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        yield {"url": response.url, "price": response.css("b::text").get()}


def _publish(folder: Path, origin: str, changed: Collection[int], now: float) -> None:
    """The pages are a month old, but for the changed ones."""
    entries = []
    for number in range(_PAGES):
        is_changed, path = number in changed, folder / f"{number}.html"
        text = f"<b>${number + is_changed}</b><p>{prose(number, 600)}</p>"
        path.write_text(page(article(f"Lot {number}", text)))
        modified = now - 60 if is_changed else now - _MONTH
        os.utime(path, (modified, modified))
        day = time.strftime("%Y-%m-%d", time.gmtime(modified))
        entries.append(f"<url><loc>{origin}/{path.name}</loc><lastmod>{day}</lastmod></url>")
    (folder / "sitemap.xml").write_text(f"<urlset>{''.join(entries)}</urlset>")
    os.utime(folder / "sitemap.xml", (now + len(changed), now + len(changed)))


@contextmanager
def _nginx(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (folder / "nginx.conf").write_text(_CONFIG % port)
    (folder / "site").mkdir()
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def _ways(folder: Path) -> dict[str, dict[str, Any]]:
    def nightly(*settings: str) -> dict[str, Any]:
        state = {"CANONBOT_STATE": str(folder / f"state{''.join(settings)}")}
        return {**CANONBOT, **state, **dict.fromkeys(("CANONBOT_ONLY_NEW", *settings), True)}

    return {
        "stock Scrapy": {},
        "its RFC2616 cache": {
            "HTTPCACHE_ENABLED": True,
            "HTTPCACHE_DIR": str(folder / "cache"),
            "HTTPCACHE_POLICY": "scrapy.extensions.httpcache.RFC2616Policy",
        },
        "only-new": nightly(),
        "with REVALIDATE": nightly("CANONBOT_REVALIDATE"),
        "with TRUST_LASTMOD": nightly("CANONBOT_TRUST_LASTMOD"),
    }


def main() -> None:
    now, rows = time.time(), [["second night", "requests", "MB", "items", "changes seen"]]
    with TemporaryDirectory() as name, _nginx(Path(name)) as origin:
        folder = Path(name)
        for way, settings in _ways(folder).items():
            for changed in ((), _CHANGED):
                _publish(folder / "site", origin, changed, now)
                night = in_new_process(crawl, Prices, [f"{origin}/sitemap.xml"], settings, True)
            prices = {(item["url"], item["price"]) for item in night.items}
            seen = sum((f"{origin}/{n}.html", f"${n + 1}") in prices for n in _CHANGED)
            figures = (night.requests, f"{night.received / 1e6:.2f}", len(night.items), seen)
            rows.append([way, *map(str, figures)])
    print("\n".join(table(rows)))


if __name__ == "__main__":
    main()
