"""What goes wrong during a crawl: it keeps the page, and is logged and counted."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from canonbot.errors import CanonbotError, StoreError
from canonbot.matching.ports import Count
from canonbot.reports.text import printable

logger = logging.getLogger(__name__)

_TRACEBACKS = 5


class Faults:
    def __init__(self, count: Count) -> None:
        self._count = count
        self._store_is_down = False
        self._logged = 0

    @contextmanager
    def guard(self, subject: str) -> Iterator[None]:
        """A context that reports any error and goes on after itself."""
        try:
            yield
        except Exception as error:
            self._report(error, subject)

    def _report(self, error: Exception, subject: str) -> None:
        if isinstance(error, StoreError):
            self._count("errors/store")
            if not self._store_is_down:
                logger.warning(
                    "%s. Every page is kept until the state is back.", str(error).rstrip(".")
                )
            self._store_is_down = True
            return
        self._count("errors/internal")
        if isinstance(error, CanonbotError):
            logger.error("%s", error)
            return
        self._logged += 1
        level = logging.ERROR if self._logged <= _TRACEBACKS else logging.DEBUG
        logger.log(
            level, "Failed on %s; nothing is dropped for it.", printable(subject), exc_info=error
        )

    def store_answered(self) -> None:
        if self._store_is_down:
            logger.info("The state is back; duplicates are dropped again.")
        self._store_is_down = False
