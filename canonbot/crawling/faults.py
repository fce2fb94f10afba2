"""What goes wrong inside canonbot: the page is kept, and the failure is counted and said once."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from cachetools import LRUCache

from canonbot.errors import CanonbotError, StoreError
from canonbot.matching.ports import Count
from canonbot.reports.text import plural, printable

logger = logging.getLogger(__name__)

_RECENT_PAGES = 10_000


class Faults:
    def __init__(self, count: Count) -> None:
        self._count = count
        self._store_is_down = False
        self._first_error = ""
        self.on_store_failure: Callable[[], None] | None = None
        """Set if the crawl cannot go on without its state."""
        self._failed_urls: LRUCache[str, bool] = LRUCache(_RECENT_PAGES)

    @property
    def has_stopped_the_crawl(self) -> bool:
        """The state cannot be written and the crawl needs it, so no further item may pass."""
        return self._store_is_down and self.on_store_failure is not None

    @contextmanager
    def guard(self, url: str) -> Iterator[None]:
        """A context for work on one page. It reports any error, and goes on after itself."""
        with self.guard_step(url):
            try:
                yield
            except Exception as error:
                if not isinstance(error, StoreError) and url not in self._failed_urls:
                    self._failed_urls[url] = True
                    self._count("errors/pages")
                raise

    @contextmanager
    def guard_step(self, name: str) -> Iterator[None]:
        """Likewise, for work that belongs to no page."""
        try:
            yield
        except StoreError as error:
            self._store_failed(error)
        except CanonbotError as error:
            self._count("errors/internal")
            logger.error("%s", error)
        except Exception as error:
            self._count("errors/internal")
            level = logging.DEBUG if self._first_error else logging.WARNING
            logger.log(
                level, "Failed on %s; nothing is dropped for it.", printable(name), exc_info=True
            )
            self._first_error = self._first_error or printable(repr(error))

    def _store_failed(self, error: StoreError) -> None:
        self._count("errors/store")
        was_down, self._store_is_down, cause = self._store_is_down, True, str(error).rstrip(".")
        if was_down:
            return
        if self.on_store_failure is None:
            logger.warning("%s. Every page is kept until the state is back.", cause)
        else:
            logger.error(
                "%s. The crawl stops, since a change that is not recorded could be lost. "
                "Mend that and crawl again: what was not delivered comes then.",
                cause,
            )
            self.on_store_failure()

    def store_answered(self) -> None:
        if self.on_store_failure is not None:
            return
        if self._store_is_down:
            logger.info("The state is back; duplicates are dropped again.")
        self._store_is_down = False

    def log_conclusion(self, counts: Mapping[str, int]) -> None:
        if self._first_error:
            logger.error(
                "canonbot failed on %s of %s, first with %s. Their items were kept, and the "
                "results are partial. The log above has the first traceback; LOG_LEVEL=DEBUG "
                "shows all.",
                f"{counts.get('errors/pages', 0):,}",
                plural(counts.get("pages", 0), "page"),
                self._first_error,
            )
