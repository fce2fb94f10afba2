"""What RFC 9309, 2.3.1, asks beyond what Scrapy does with robots.txt."""

from dataclasses import dataclass, field

from scrapy import Request
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import Response

from canonbot.core.urls import split
from canonbot.crawling.replies import failure_cause

HOW_TO_PASS = "If the site is yours, add -s ROBOTSTXT_OBEY=0"


@dataclass(eq=False)
class RobotsStatusMiddleware:
    """A robots.txt that answers 4xx has no rules. With 5xx or no answer, it bars its origin."""

    _barred: dict[str, str] = field(default_factory=dict)

    def process_request(self, request: Request) -> None:
        cause = self._barred.get(split(request.url)[0])
        if cause and not request.meta.get("dont_obey_robotstxt"):
            raise DownloadCancelledError(
                f"robots.txt {cause}, which bars the whole site (RFC 9309). {HOW_TO_PASS}"
            )

    def process_response(self, request: Request, response: Response) -> Response:
        origin = robots_origin(request)
        if not origin:
            return response
        if response.status >= 500:
            self._barred[origin] = f"answers {response.status}"
        return response.replace(body=b"") if response.status >= 300 else response

    def process_exception(self, request: Request, exception: Exception) -> None:
        origin = robots_origin(request)
        if origin and not isinstance(exception, IgnoreRequest):
            self._barred[origin] = f"cannot be reached ({failure_cause(exception)})"


def robots_origin(request: Request) -> str:
    """If this is Scrapy's own request for a robots.txt, the origin that it is for."""
    if not request.meta.get("is_robotstxt_request"):
        return ""
    return split(request.meta.get("redirect_urls", [request.url])[0])[0]
