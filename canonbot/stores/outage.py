"""Leaving a server alone after it has failed, until one probe in the background is answered."""

import threading
from collections.abc import Callable
from contextlib import suppress

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 8.0


class Outage:
    """Any thread may use it. ``probe`` blocks, and raises unless the server answers."""

    def __init__(self, probe: Callable[[], object]) -> None:
        self.cause = ""
        """Empty while the server is believed to work."""
        self._probe = probe
        self._lock = threading.Lock()
        self._over = threading.Event()

    def start(self, cause: str) -> None:
        with self._lock:
            if not self.cause:
                self.cause, self._over = cause, threading.Event()
                threading.Thread(target=self._watch, args=[self._over], daemon=True).start()

    def end(self) -> None:
        with self._lock:
            self.cause = ""
            self._over.set()

    def _watch(self, over: threading.Event) -> None:
        pause = _FIRST_PAUSE
        while not over.wait(pause):
            with suppress(Exception):  # closing the client under a probe raises errors of any kind
                self._probe()
                self.end()
            pause = min(pause * 2, _LONGEST_PAUSE)
