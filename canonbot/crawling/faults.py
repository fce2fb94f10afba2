"""What goes wrong inside canonbot: the page is kept, and the failure is counted and said once."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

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
        self.raises_store_errors = False
        """Set for a command, whose results could not be written after one."""
        self._failed_urls: LRUCache[str, bool] = LRUCache(_RECENT_PAGES)

    @property
    def has_stopped_the_crawl(self) -> bool:
        """The state cannot be written and the crawl needs it, so no further item may pass."""
        return self._store_is_down and self.on_store_failure is not None

    def guard(self, url: str) -> "_Guard":
        """A context for work on one page. It reports any error, and goes on after itself."""
        return _Guard(self, url, is_a_page=True)

    def guard_step(self, name: str) -> "_Guard":
        """Likewise, for work that belongs to no page."""
        return _Guard(self, name, is_a_page=False)

    def report(self, error: Exception, name: str, is_a_page: bool) -> None:
        if isinstance(error, StoreError):
            self._store_failed(error)
            return
        self._count("errors/internal")
        if is_a_page and name not in self._failed_urls:
            self._failed_urls[name] = True
            self._count("errors/pages")
        message = "Failed on %s; nothing is dropped for it."
        if isinstance(error, CanonbotError):
            logger.error("%s", error)
        elif self._first_error:
            logger.debug(message, printable(name), exc_info=error)
        else:
            logger.warning(message, printable(name), exc_info=error)
            self._first_error = printable(repr(error))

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


@dataclass(slots=True)
class _Guard:
    faults: Faults
    name: str
    is_a_page: bool

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        if isinstance(error, StoreError) and self.faults.raises_store_errors:
            return False
        self.faults.report(error, self.name, self.is_a_page)
        return True
