"""Serving a site from a process of its own, so that its CPU time is not the crawler's."""

import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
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


@contextmanager
def redis_server(folder: Path) -> Iterator[str]:
    """Yield the URL of an empty server on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = ["--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder), "--save", ""]
    with subprocess.Popen(["redis-server", *options], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            if not any("Ready to accept" in line for line in server.stdout):
                raise SystemExit("redis-server did not start.")
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            server.kill()


def _serve(pipe: Connection, make: Callable[..., Site], args: tuple[object, ...]) -> None:
    from twisted.internet import reactor

    pipe.send(Server(make(*args)).origin)
    running: Any = reactor
    running.run()
