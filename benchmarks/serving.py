"""Serving a site from a process of its own, so that its CPU time is not the crawler's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.processes import FRESH
from testsite.server import Server
from testsite.site import Site


@contextmanager
def serving(make: Callable[..., Site], *args: object) -> Iterator[str]:
    """Yield the origin at which ``make(*args)`` is served."""
    ours, theirs = FRESH.Pipe()
    process = FRESH.Process(target=_serve, args=(theirs, make, args), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.kill()


def _serve(pipe: Connection, make: Callable[..., Site], args: tuple[object, ...]) -> None:
    from twisted.internet import reactor

    pipe.send(Server(make(*args)).origin)
    running: Any = reactor
    running.run()
