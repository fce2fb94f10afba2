"""Serving a site from a process of its own, so that its CPU time is not the crawler's."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from testsite.server import Server
from testsite.site import Site

T = TypeVar("T")

_FRESH = multiprocessing.get_context("spawn")


@contextmanager
def serving(make: Callable[..., Site], *args: object) -> Iterator[str]:
    """Yield the origin at which ``make(*args)`` is served."""
    ours, theirs = _FRESH.Pipe()
    process = _FRESH.Process(target=_serve, args=(theirs, make, args), daemon=True)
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


def in_new_process(function: Callable[..., T], *args: object) -> T:
    """A reactor runs once, and peak memory is counted once, in each process."""
    with ProcessPoolExecutor(1, _FRESH) as pool:
        return pool.submit(function, *args).result()
