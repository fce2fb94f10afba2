"""Whether the items that were scraped have reached the user. Pipelines and feeds buffer them.

Scrapy sends no signal when one of them fails. So the item processor, the exporters and the storages
are replaced by subclasses that note an exception, and the rest is read from the stats and the log.
"""

import json
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from inspect import iscoroutine
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exporters import CsvItemExporter
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from canonbot.errors import SettingError

_FEED_FAILED = ("feedexport/failed_count/", "feedexport/conflicts/")
_EXPORTING = ("__init__", "start_exporting", "export_item", "finish_exporting")
_SIGNAL_LOG = logging.getLogger("scrapy.utils.signal")


class _Watched:
    failures: list[str]
    """What has raised, in this class or in any that was made with it."""


def watch_exports(settings: BaseSettings) -> None:
    """Call this while the settings can still be changed."""
    failures: list[str] = []

    def watched(base: type, what: str, *methods: str) -> type:
        note = partial(failures.append, what)
        wrapped = {name: _noting_failure(getattr(base, name), note) for name in methods}
        # Under the same name, which Scrapy's stats show.
        return type(base.__name__, (base, _Watched), {**wrapped, "failures": failures})

    processor = watched(load_object(settings["ITEM_PROCESSOR"]), "A pipeline", "close_spider_async")
    settings.set("ITEM_PROCESSOR", processor, settings.getpriority("ITEM_PROCESSOR") or 0)
    _replace_each(settings, "FEED_EXPORTERS", lambda base: watched(base, "A feed", *_EXPORTING))
    _replace_each(settings, "FEED_STORAGES", lambda base: watched(base, "A feed", "open"))


def write_as_json_in_csv(settings: BaseSettings, field_name: str) -> None:
    """Scrapy would write the ``repr`` of a dict."""

    def with_json(base: type) -> type:
        def serialize_field(self: Any, field: Any, name: str, value: Any) -> Any:
            if name == field_name:
                field = {"serializer": lambda one: json.dumps(one, ensure_ascii=False), **field}
            return base.serialize_field(self, field, name, value)  # type: ignore[attr-defined]

        methods = {"serialize_field": serialize_field} if issubclass(base, CsvItemExporter) else {}
        return type(base.__name__, (base,), methods)

    _replace_each(settings, "FEED_EXPORTERS", with_json)


def _replace_each(settings: BaseSettings, name: str, subclass: Callable[[type], type]) -> None:
    paths = settings.getwithbase(name)
    classes = {key: subclass(load_object(path)) for key, path in paths.items() if path}
    settings.set(name, classes, settings.getpriority(name) or 0)


def _noting_failure(method: Callable[..., Any], note: Callable[[], None]) -> Callable[..., Any]:
    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except Exception:
            note()
            raise

    async def awaited(result: Awaitable[Any]) -> Any:
        with noting():
            return await result

    @wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        with noting():
            result = method(*args, **kwargs)
        return awaited(result) if iscoroutine(result) else result

    return call


class ExportWatch:
    """There is one only if the state outlasts the process."""

    def __init__(self, crawler: Crawler, cleanup: ExitStack) -> None:
        processor = load_object(crawler.settings["ITEM_PROCESSOR"])
        if not issubclass(processor, _Watched):
            raise SettingError(
                'With CANONBOT_STATE or JOBDIR, "canonbot.Addon" must be in ADDONS, after any '
                "add-on that sets ITEM_PROCESSOR. It sees whether the items were written."
            )
        self._crawler = crawler
        self._open_feeds = 0
        self._failures: list[str] = processor.failures
        crawler.signals.connect(self._feeds_opened, signals.feed_slots_initialized)
        _SIGNAL_LOG.addFilter(self._note_failed_handler)
        cleanup.callback(_SIGNAL_LOG.removeFilter, self._note_failed_handler)

    def _feeds_opened(self, slots: list[object]) -> None:
        self._open_feeds = len(slots)

    def _note_failed_handler(self, record: logging.LogRecord) -> bool:
        """Any signal handler may be the one that stores the items."""
        if record.exc_info and getattr(record, "spider", None) is self._crawler.spider:
            self._failures.append("A signal handler")
        return True

    def find_failure(self) -> str:
        """Ask once the engine has stopped. What failed, as the subject of a sentence; or empty."""
        stats = self._crawler.stats.get_stats()
        # Scrapy leaves out a feed with a bad placeholder, and all of them for an unknown format.
        is_left_out = self._open_feeds < len(self._crawler.settings.getdict("FEEDS"))
        if is_left_out or any(name.startswith(_FEED_FAILED) for name in stats):
            return "A feed"
        return next(iter(self._failures), "")
