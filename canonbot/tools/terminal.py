"""What the commands have in common: exit statuses, and progress on a terminal."""

import shutil
import sys
import time
from collections.abc import Mapping
from typing import Any

from canonbot.core.findings import SEVERITIES, by_severity
from canonbot.errors import has_mostly_failed
from canonbot.reports.summary import summarise

EXIT_FINDINGS = 1
EXIT_ERROR = 2
EXIT_INTERRUPTED = 130

_REDRAW = 0.1
_BAR = 24


def conclude(stats: Mapping[str, Any], fail_on: str | None) -> int:
    """A check that canonbot could not finish does not pass."""
    print(summarise(stats))
    if has_mostly_failed(stats["counts"]) or (fail_on and "errors/internal" in stats["counts"]):
        return EXIT_ERROR
    return status_of(stats["findings"], fail_on)


def status_of(findings: Mapping[str, int], fail_on: str | None) -> int:
    """
    >>> status_of({"loop": 1}, "warning"), status_of({"chain": 1}, "error"), status_of({}, None)
    (1, 0, 0)
    """
    failing = SEVERITIES[SEVERITIES.index(fail_on) :] if fail_on else ()
    return 0 if by_severity(findings).keys().isdisjoint(failing) else EXIT_FINDINGS


class Progress:
    """One line on standard error, and only if that is a terminal."""

    def __init__(self) -> None:
        self._visible = sys.stderr.isatty()
        self._drawn_at = 0.0

    def show(self, share: float, text: str) -> None:
        if self._visible and time.monotonic() - self._drawn_at >= _REDRAW:
            self._drawn_at = time.monotonic()
            bar = "#" * round(_BAR * min(share, 1))
            line = f"[{bar:<{_BAR}}] {text}"[: shutil.get_terminal_size().columns - 1]
            print(f"\r\x1b[K{line}\r", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._visible:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
