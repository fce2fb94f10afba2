"""Crawls one site from one URL, and yields the address and title of each page."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor
from scrapy.spidermiddlewares.httperror import HttpError
from scrapy.utils.misc import build_from_crawler, load_object
from twisted.python.failure import Failure

from canonbot.core.chains import BARRED, UNFETCHED
from canonbot.core.declarations import read_link_headers
from canonbot.core.indexing import alternates_of
from canonbot.core.sitemaps import MAX_SIZE, NOT_A_SITEMAP, TOO_LARGE, read_sitemap
from canonbot.core.urls import is_web, resolve, site_of, split, url_key
from canonbot.crawling.replies import failure_cause
from canonbot.tools.audit.mentions import MentionLog
from canonbot.tools.audit.robots import HOW_TO_PASS, RobotsStatusMiddleware, robots_origin
from canonbot.wiring import parts_of

_ALTERNATES = "link[rel~=alternate][hreflang]::attr(href), link[rel~=amphtml]::attr(href)"
_NOT_A_PAGE = {"canonbot": False, "handle_httpstatus_list": list(range(400, 600))}
_MAX_NESTING = 3


class SiteSpider(Spider):
    """Follows links, alternates and sitemaps on the site of ``url``, or where that redirects."""

    name = "site"

    def __init__(self, url: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.url = url
        self.failure = ""
        """Why the site could not be crawled."""
        self._sites = {site_of(url_key(url))}
        self._links = LinkExtractor()
        self._robots: dict[str, Response] = {}
        self._sitemaps: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> "SiteSpider":
        spider = super().from_crawler(crawler, *args, **kwargs)
        # After Scrapy's robots.txt middleware, and past retries and redirects.
        crawler.settings.setdefault_in_component_priority_dict(
            "DOWNLOADER_MIDDLEWARES", RobotsStatusMiddleware, 110
        )
        crawler.signals.connect(spider._check_redirect, signals.request_scheduled)
        crawler.signals.connect(spider._keep_robots, signals.response_received)
        return spider

    @cached_property
    def _mentions(self) -> MentionLog:
        parts = parts_of(self.crawler)
        mentions = MentionLog(parts.state.mentions, parts.pages)
        parts.lifecycle.savers.append(mentions.save)
        return mentions

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self.url, errback=self._failed)

    def _keep_robots(self, response: Response, request: Request) -> None:
        """Scrapy fetches each robots.txt for its own use, and that reply serves here too."""
        if origin := robots_origin(request):
            self._robots[origin] = response

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        if not response.meta.get("depth"):
            self._sites.add(site_of(url_key(response.url)))
            yield from self._find_sitemaps(split(response.url)[0])
        in_headers = read_link_headers(response.url, response.headers.getlist(b"Link")).alternates
        alternates = [href for _, href in in_headers]
        if isinstance(response, HtmlResponse):
            yield {"url": response.url, "title": response.css("title::text").get()}
            if parts_of(self.crawler).visits.repeats_its_path(response):
                return
            # A site marks as nofollow the links that act, such as "?add-to-cart=7".
            urls = [link.url for link in self._links.extract_links(response) if not link.nofollow]
            self._mentions.linked(filter(self._is_on_site, urls), response.url)
            yield from self._follow(urls)
            alternates += response.css(_ALTERNATES).getall()
        else:
            yield {"url": response.url, "title": None}
        for href in alternates:
            with suppress(ValueError):  # not a URL
                yield from self._follow([response.urljoin(href.strip())])

    def _follow(self, urls: list[str]) -> Iterator[Request]:
        return map(Request, filter(self._is_on_site, urls))

    def _is_on_site(self, url: str) -> bool:
        return is_web(url) and site_of(url_key(url)) in self._sites

    def _check_redirect(self, request: Request) -> None:
        """Only the first page may redirect to another site."""
        way = [url_key(url) for url in request.meta.get("redirect_urls", ())]
        if not way:
            return
        source, key = request.meta["redirect_urls"][-1], url_key(request.url)
        is_refresh = request.meta["redirect_reasons"][-1] == "meta refresh"
        is_sitemap = request.callback == self._read_sitemap
        if is_refresh and key not in way:
            self._mentions.gave_no_page(source, 302, location=request.url)
        if request.meta.get("depth") and not self._is_on_site(request.url):
            if is_sitemap and not request.cb_kwargs["is_guess"]:
                self._leave_out(source, 0, f"it redirects to another site: {request.url}")
            raise IgnoreRequest
        # A gate sets a cookie and sends us back. If that happens again, this reply is the last.
        request.meta["skip_dupefilter_once"] = key in way
        request.meta["dont_redirect"] = way.count(key) > 1

    def _find_sitemaps(self, origin: str) -> Iterator[Request]:
        if origin in self._robots:
            yield from self._read_robots(self._robots[origin], origin)
        else:
            meta = {**_NOT_A_PAGE, "dont_obey_robotstxt": True}
            url = f"{origin}/robots.txt"
            yield Request(url, self._read_robots, meta=meta, cb_kwargs={"origin": origin})

    def _read_robots(self, response: Response, origin: str) -> Iterator[Request]:
        named: list[str] = []
        if response.status == 200:
            kind = load_object(self.settings["ROBOTSTXT_PARSER"])
            parser = build_from_crawler(kind, self.crawler, response.body)
            named += filter(None, (resolve(response.url, url) for url in parser.sitemaps()))
        for url in named:
            yield from self._ask_for_sitemap(url, [])
        if not any(map(self._is_on_site, named)):
            yield from self._ask_for_sitemap(f"{origin}/sitemap.xml", [], is_guess=True)

    def _ask_for_sitemap(
        self, url: str, indexes: list[str], is_guess: bool = False
    ) -> Iterator[Request]:
        """``indexes`` are the keys of the sitemaps that led to it."""
        if not self._is_on_site(url):
            self._leave_out(url, 0, "it is on another site")
        elif url_key(url) not in self._sitemaps:
            self._sitemaps.add(url_key(url))
            yield Request(
                url,
                self._read_sitemap,
                errback=self._sitemap_failed,
                meta={**_NOT_A_PAGE, "download_maxsize": MAX_SIZE, "download_warnsize": 0},
                cb_kwargs={"indexes": [*indexes, url_key(url)], "is_guess": is_guess},
                dont_filter=True,
            )

    def _read_sitemap(
        self, response: Response, indexes: list[str], is_guess: bool
    ) -> Iterator[Request]:
        if response.status >= 400:
            if not is_guess or response.status >= 500:
                self._mentions.sitemap_failed(
                    response.url, response.status, f"it answers {response.status}"
                )
            return
        listing = read_sitemap(response.body)
        if is_guess and listing.problem == NOT_A_SITEMAP:
            return
        entries = {resolve(response.url, e.url) or "": e.alternates for e in listing.entries}
        problem = listing.problem
        if entries.pop("", None) is not None:
            problem = "an entry is not a URL"
        if not listing.is_index:
            yield from self._follow_listed(response, entries)
        elif len(indexes) >= _MAX_NESTING:
            problem = f"indexes are nested more than {_MAX_NESTING - 1} deep"
        else:
            if not set(indexes).isdisjoint(map(url_key, entries)):
                problem = "it includes itself"
            for url in entries:
                yield from self._ask_for_sitemap(url, indexes)
        if problem:
            self._mentions.sitemap_failed(response.url, response.status, problem)

    def _follow_listed(
        self, sitemap: Response, entries: dict[str, list[tuple[str, str]]]
    ) -> Iterator[Request]:
        elsewhere = []
        for url, links in entries.items():
            if self._is_on_site(url):
                alternates = alternates_of(links, sitemap.url)
                self._mentions.listed(url, sitemap.url, alternates)
                yield from self._follow([url, *(key for _, key in alternates)])
            else:
                elsewhere.append(url)
        if elsewhere:
            what = f"it lists URLs on another site ({len(elsewhere):,}), such as {elsewhere[0]}"
            self._leave_out(sitemap.url, sitemap.status, what)

    def _sitemap_failed(self, failure: Failure) -> None:
        request: Request = failure.request  # type: ignore[attr-defined]
        if str(MAX_SIZE) in failure.getErrorMessage():
            self._mentions.sitemap_failed(request.url, 0, TOO_LARGE)
        elif not request.cb_kwargs["is_guess"]:
            self._mentions.sitemap_failed(request.url, 0, _cause_of(failure))

    def _leave_out(self, url: str, status: int, what: str) -> None:
        if is_web(url):
            self._mentions.sitemap_left_out(url, status, what)

    def _failed(self, failure: Failure) -> None:
        request: Request = failure.request  # type: ignore[attr-defined]
        error, self.failure = failure.value, _cause_of(failure)
        if self.failure == BARRED:
            self.failure = f"robots.txt bars it. {HOW_TO_PASS}"
        elif isinstance(error, HttpError):
            is_endless = request.meta.get("dont_redirect") and error.response.status < 400
            self.failure = (
                "its redirects never end" if is_endless else f"status {error.response.status}"
            )


def _cause_of(failure: Failure) -> str:
    assert isinstance(failure.value, Exception)
    return failure_cause(failure.value).removeprefix(f"{UNFETCHED}: ")
