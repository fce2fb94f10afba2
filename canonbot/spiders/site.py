"""Crawls one site from one URL, and yields the address and title of each page."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest, NotConfigured
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK
from scrapy.linkextractors import LinkExtractor
from scrapy.spidermiddlewares.httperror import HttpError
from scrapy.utils.sitemap import sitemap_urls_from_robots
from twisted.python.failure import Failure

from canonbot.audit.mentions import MentionLog
from canonbot.core.urls import is_web, resolve, site_of, split, url_key
from canonbot.crawling import compat
from canonbot.spiders.sitemaps import MAX_SIZE, NOT_A_SITEMAP, TOO_LARGE, read_sitemap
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
        crawler.signals.connect(spider._stay_on_site, signals.request_scheduled)
        crawler.signals.connect(spider._keep_robots, signals.response_received)
        return spider

    @cached_property
    def _mentions(self) -> MentionLog | None:
        try:
            return parts_of(self.crawler).mentions
        except NotConfigured:
            return None

    async def start(self) -> AsyncIterator[Request]:
        first = Request(self.url, errback=self._failed)
        await compat.load_robots(self.crawler, first)
        robots = self._robots.get(_robots_of(self.url))
        if robots is None or self._may_crawl(robots):
            yield first

    def _keep_robots(self, response: Response, request: Request) -> None:
        """Scrapy fetches each robots.txt for its own use, and that reply serves here too."""
        if request.callback is NO_CALLBACK and request.meta.get("dont_obey_robotstxt"):
            self._robots[request.meta.get("redirect_urls", [request.url])[0]] = response

    def _may_crawl(self, robots: Response) -> bool:
        """By RFC 9309, 2.3.1.4, a robots.txt that answers 5xx bars the whole site."""
        if robots.status >= 500 and self.settings.getbool("ROBOTSTXT_OBEY"):
            self.failure = (
                f"robots.txt answers {robots.status}, which bars the whole site (RFC 9309). "
                "If the site is yours, add -s ROBOTSTXT_OBEY=0"
            )
        return not self.failure

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        if not response.meta.get("depth"):
            self._sites.add(site_of(url_key(response.url)))
            yield from self._find_sitemaps(response.url)
        if not self._is_on_site(response.url):
            return
        if not isinstance(response, HtmlResponse):
            yield {"url": response.url, "title": None}
            return
        yield {"url": response.url, "title": response.css("title::text").get()}
        for link in self._links.extract_links(response):
            if self._is_on_site(link.url):
                if self._mentions is not None:
                    self._mentions.linked(link.url, response.url)
                yield Request(link.url)
        for href in response.css(_ALTERNATES).getall():
            with suppress(ValueError):  # not a URL
                if self._is_on_site(response.urljoin(href.strip())):
                    yield response.follow(href.strip())

    def _is_on_site(self, url: str) -> bool:
        return is_web(url) and site_of(url_key(url)) in self._sites

    def _stay_on_site(self, request: Request) -> None:
        """Only the first page may redirect to another site."""
        if request.meta.get("depth") and not self._is_on_site(request.url):
            raise IgnoreRequest

    def _find_sitemaps(self, first_page: str) -> Iterator[Request]:
        if _robots_of(first_page) in self._robots:
            yield from self._read_robots(self._robots[_robots_of(first_page)], first_page)
        else:
            meta = {**_NOT_A_PAGE, "dont_obey_robotstxt": True}
            arguments = {"first_page": first_page}
            yield Request(_robots_of(first_page), self._read_robots, meta=meta, cb_kwargs=arguments)

    def _read_robots(self, response: Response, first_page: str) -> Iterator[Request]:
        if not self._may_crawl(response):
            raise CloseSpider("robots.txt")
        named: list[str] = []
        if response.status == 200:
            text: Any = response.body.removeprefix(b"\xef\xbb\xbf")
            with suppress(ValueError):  # not a URL
                named += sitemap_urls_from_robots(text, base_url=response.url)
        for url in named or [f"{split(first_page)[0]}/sitemap.xml"]:
            yield from self._ask_for_sitemap(url, [], is_guess=not named)

    def _ask_for_sitemap(
        self, url: str, indexes: list[str], is_guess: bool = False
    ) -> Iterator[Request]:
        """``indexes`` are the keys of the sitemaps that led to it."""
        if self._is_on_site(url) and url_key(url) not in self._sitemaps:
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
                self._note_problem(response.url, response.status, f"it answers {response.status}")
            return
        listed, is_index, problem = read_sitemap(response.body)
        urls = [url for url in (resolve(response.url, entry) for entry in listed) if url]
        if len(urls) < len(listed):
            problem = problem or "an entry is not a URL"
        if is_index and not set(indexes).isdisjoint(map(url_key, urls)):
            problem = "it includes itself"
        if is_index and len(indexes) >= _MAX_NESTING:
            problem, urls = f"indexes are nested more than {_MAX_NESTING - 1} deep", []
        if problem and not (is_guess and problem == NOT_A_SITEMAP):
            self._note_problem(response.url, response.status, problem)
        for url in filter(self._is_on_site, urls):
            if is_index:
                yield from self._ask_for_sitemap(url, indexes)
                continue
            if self._mentions is not None:
                self._mentions.listed(url, response.url)
            yield Request(url)

    def _sitemap_failed(self, failure: Failure) -> None:
        request: Request = failure.request  # type: ignore[attr-defined]
        message = failure.getErrorMessage()
        if str(MAX_SIZE) in message:
            self._note_problem(request.url, 0, TOO_LARGE)
        elif not request.cb_kwargs["is_guess"]:
            self._note_problem(request.url, 0, message[:200] or "it could not be downloaded")

    def _note_problem(self, url: str, status: int, problem: str) -> None:
        if self._mentions is not None:
            self._mentions.sitemap_failed(url, status, problem)

    def _failed(self, failure: Failure) -> None:
        error = failure.value
        if isinstance(error, HttpError):
            self.failure = f"status {error.response.status}"
            return
        nested = getattr(error and error.__cause__, "reasons", None)  # as Twisted reports them
        self.failure = nested[0].getErrorMessage() if nested else str(error)


def _robots_of(url: str) -> str:
    return f"{split(url)[0]}/robots.txt"
