"""Deciding whether a request is downloaded, skipped, or sent back to wait its turn."""

from dataclasses import dataclass

from scrapy import Request

from canonbot.core.urls import url_key
from canonbot.crawling.callbacks import CallbackKeys
from canonbot.crawling.downloads import SharedDownloads
from canonbot.crawling.replies import is_rendered
from canonbot.extras.skipping.pacing import Pacer
from canonbot.extras.skipping.rules import UrlRules
from canonbot.extras.skipping.skips import Skips

_DEFERRED = "canonbot_deferred"


@dataclass(eq=False)
class Skipper:
    _rules: UrlRules
    _pacer: Pacer
    _skips: Skips
    _callback_keys: CallbackKeys
    _downloads: SharedDownloads

    async def consider(self, request: Request) -> Request | None:
        """None to download the request; or one to send back to the scheduler in its place."""
        self._pacer.done_with(request)
        if await self._skips.take_back(request):
            return None
        may_defer = not request.meta.pop(_DEFERRED, False)
        if request.meta.keys() & {"redirect_urls", "retry_times"}:
            return None
        # With a scheduler that lacks skip_dupefilter_once, a deferred request has dont_filter.
        if request.dont_filter and may_defer:
            return None
        key = url_key(request.url)
        if await self._pacer.should_defer_shape(request, key, may_defer):
            return self._defer(request)
        if not self._rules.covers(key):
            return None
        form = self._rules.form_of(key, self._callback_keys.of(request).id, is_rendered(request))
        if await self._pacer.should_defer_form(request, form, may_defer):
            return self._defer(request)
        return await self._skip_if_a_copy(request, key, form)

    async def _skip_if_a_copy(self, request: Request, key: str, form: str) -> Request | None:
        match = await self._rules.match(key, form)
        if match is None or not self._rules.still_holds(match):
            return None
        self._pacer.done_with(request)
        if self._downloads.has_kept(request):
            return None  # it costs nothing, and tests the rule
        if self._rules.wants_sample(match.rules):
            self._rules.count("downloads/sampled")
            return None
        return await self._skips.add(request, match, form)

    def _defer(self, request: Request) -> Request:
        self._pacer.done_with(request)
        marked = {**request.meta, _DEFERRED: True, "skip_dupefilter_once": True}
        return request.replace(meta=marked, priority=request.priority - 1)
