"""Running a measure in a new process. A reactor runs once, and peak memory counts once, in each."""

import multiprocessing
import os
import resource
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

FRESH = multiprocessing.get_context("spawn")

# Short beside the swings in a shared machine's speed, and long beside the refilling of its caches.
_TURN = 0.1


def in_new_process(function: Callable[..., T], *args: object) -> T:
    with ProcessPoolExecutor(1, FRESH) as pool:
        return pool.submit(function, *args).result()


def in_turns(*calls: Callable[[], T]) -> list[T]:
    """Run each in a process of its own, pausing all but one, so that all meet the same machine.

    This is for comparing CPU time: the clock goes on while a process is paused.
    """
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, FRESH)) for _ in calls]
        pids = [pool.submit(os.getpid).result() for pool in pools]
        for pid in pids:
            stack.callback(_send, pid, signal.SIGCONT)
            _send(pid, signal.SIGSTOP)
        futures = [pool.submit(call) for pool, call in zip(pools, calls, strict=True)]
        while not all(future.done() for future in futures):
            for pid, future in zip(pids, futures, strict=True):
                _send(pid, signal.SIGCONT)
                wait([future], _TURN)
                _send(pid, signal.SIGSTOP)
        return [future.result() for future in futures]


def with_process_cpu(function: Callable[..., T], *args: object) -> tuple[T, float]:
    """Also the CPU time of the whole process so far, its imports included."""
    return function(*args), time.process_time()


def _send(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):  # its future says why it died
        os.kill(pid, number)


def peak_mb() -> float:
    """On Linux, less the libraries: a long run gives their pages back, which would hide growth."""
    if sys.platform != "linux":  # on Linux, getrusage would count the parent's peak too
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    status = Path("/proc/self/status").read_text()
    peak, libraries = (int(status.split(name)[1].split()[0]) for name in ("VmHWM:", "RssFile:"))
    return (peak - libraries) * 1024 / 1e6
