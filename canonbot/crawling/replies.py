"""From Scrapy's requests and responses to the core's values."""

import time

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.redirect import MetaRefreshMiddleware
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.request import RequestFingerprinterProtocol

from canonbot.core import chains
from canonbot.core.declarations import read_link_headers
from canonbot.core.items.origin import Origin
from canonbot.core.limits import MAX_BODY_SIZE
from canonbot.core.pages import Page, Reply
from canonbot.core.reader import is_binary
from canonbot.core.urls import resolve, url_key
from canonbot.crawling.meta import FROM_EXEMPT, OWN, joined, titled
from canonbot.crawling.plugins import sends_data

REDIRECTS = (301, 302, 303, 307, 308)

_INCOMPLETE = frozenset(("dataloss", "download_stopped"))


def is_plain_get(request: Request) -> bool:
    return request.method == "GET" and not request.body and not sends_data(request.meta)


def is_exempt(request: Request) -> bool:
    """The user says so, or its body goes to a file."""
    return not request.meta.get("canonbot", True) or bool(request.meta.get("body_file"))


def is_compared(request: Request) -> bool:
    return is_plain_get(request) and not is_exempt(request)


def is_for_the_spider(request: Request) -> bool:
    """Not one of canonbot's own, nor that of a middleware or a media pipeline."""
    return request.callback is not NO_CALLBACK and is_compared(request)


def is_rendered(request: Request) -> bool:
    """A handler that the request names may be a browser, so it counts as one."""
    meta = request.meta
    if meta.get("download_handler") not in (None, "http", "https"):
        return True
    zyte = meta.get("zyte_api_automap") or meta.get("zyte_api")
    return bool(meta.get("playwright") or (isinstance(zyte, dict) and zyte.get("browserHtml")))


def is_a_plugins(response: Response) -> bool:
    return not type(response).__module__.startswith("scrapy.http.")


def reply_of(response: Response, request: Request) -> Reply:
    headers = titled(response.headers)
    encoding = ""
    if isinstance(response, HtmlResponse):
        # Guessing an encoding reads the whole body, and one this large will not be parsed.
        encoding = response.encoding if len(response.body) <= MAX_BODY_SIZE else "utf-8"
    fetched_at = time.time()
    age = b"".join(headers.get(b"Age", [])[-1:])
    if age.isdigit():  # a proxy's copy is as old as it says
        fetched_at -= min(float(age), 2**31)
    return Reply(
        response.url,
        response.status,
        response.body,
        encoding,
        read_link_headers(response.url, headers.get(b"Link", ())),
        b"\n".join(headers.get(b"X-Robots-Tag", ())),
        fetched_at,
        is_rendered(request),
        cached="cached" in response.flags,
        truncated=not _INCOMPLETE.isdisjoint(response.flags),
        xhtml=b"xhtml" in b"".join(headers.get(b"Content-Type", ())),
        referer=_referer_of(request),
    )


def _referer_of(request: Request) -> str:
    """That of canonbot's own request stands for no link."""
    if request.meta.keys() & {OWN, FROM_EXEMPT}:
        return ""
    return joined(request.headers, b"Referer").decode("utf-8", "replace")


def origin_of(
    response: Response,
    started_at: float,
    carried: str | None,
    fingerprinter: RequestFingerprinterProtocol,
) -> Origin:
    request, body = response.request, response.body
    assert request is not None
    meta = request.meta
    facts = {
        name.decode("latin-1").lower(): [value.decode("utf-8", "replace") for value in values]
        for name, values in dict.items(request.headers)
    }
    facts["depth"] = [str(meta.get("depth", 0))]
    facts["date"] = [value.decode("latin-1") for value in response.headers.getlist(b"Date")]
    encoding = response.encoding if isinstance(response, TextResponse) else ""
    return Origin(
        [response.url, request.url, *meta.get("redirect_urls", ())],
        body,
        "" if is_binary(body, encoding) else encoding,
        started_at,
        time.time(),
        facts,
        meta.get("download_latency", 0),
        carried,
        lambda: fingerprinter.fingerprint(request).hex(),
    )


def status_of(response: Response, request: Request, for_spider: bool) -> Page:
    """The record of a reply that is not 2xx."""
    url, rendered = request.url, is_rendered(request)
    page = Page(url, url_key(url), response.status, time.time(), rendered, for_spider=for_spider)
    page.referer, page.is_redirected_to = _referer_of(request), "redirect_urls" in request.meta
    location = response.headers.get(b"Location")
    if response.status in REDIRECTS and location:
        page.location = resolve(url, location.decode("utf-8", "replace")) or ""
    return page


def failure_of(request: Request, error: Exception) -> Page:
    """The record of a request of the spider's that got no reply."""
    page = status_of(Response(request.url, 0), request, for_spider=True)
    page.error = failure_cause(error)
    return page


def failure_cause(error: Exception) -> str:
    if isinstance(error, IgnoreRequest) and "Forbidden by robots.txt" in str(error):
        return chains.BARRED
    # Our request was dropped, the target is too large, or it lacks what a browser waited for.
    is_given_up = isinstance(error, IgnoreRequest | DownloadCancelledError)
    says_nothing = is_given_up or ".wait_for_" in str(error)
    return f"{chains.UNFETCHED if says_nothing else type(error).__name__}: {error}"[:200]


def refreshes_to(response: Response, crawler: Crawler) -> str:
    """The other URL, if any, to which Scrapy would follow a meta refresh."""
    middleware = crawler.get_downloader_middleware(MetaRefreshMiddleware)
    followed = middleware and middleware.process_response(Request(response.url), response)
    return followed.url if isinstance(followed, Request) else ""
