"""Running a command in a process of its own, without waiting a second or two for its imports.

Each process is forked from one that has imported Scrapy and canonbot. A test of what happens
during those imports needs ``harness.start``.
"""

import multiprocessing
import os
import runpy
import signal
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent

_method = "spawn" if sys.platform == "win32" else "forkserver"
_context = multiprocessing.get_context(_method)
# Scrapy loads the commands of every plug-in that is installed, and extensions that are off too.
_PRELOADED = """
canonbot.cli canonbot.stores.redis scrapy.cmdline scrapy_poet.commands scrapy.shell
scrapy.core.engine scrapy.core.downloader.handlers.http11 scrapy.downloadermiddlewares.retry
scrapy.extensions.remote_control scrapy.extensions.telnet
"""
_context.set_forkserver_preload(_PRELOADED.split())
os.environ["PYTHONPATH"] = str(ROOT)  # the fork server does not inherit sys.path


class Forked:
    """Like ``python -m module args``. ``before`` is called in the new process."""

    def __init__(self, module, *args, cwd=ROOT, before=None):
        self._args = [module, *map(str, args)]
        self._output = TemporaryDirectory()
        arguments = (self._args, cwd, self._output.name, before)
        self._process = _context.Process(target=_main, args=arguments, daemon=True)
        self._process.start()

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def kill(self):
        self._process.kill()
        self._process.join()
        self._output.cleanup()

    def finish(self):
        self._process.join(timeout=180)
        try:
            assert not self._process.is_alive(), f"{self._args} did not end"
            out, err = (Path(self._output.name, n).read_text("utf-8") for n in ("out", "err"))
        finally:
            self.kill()
        return CompletedProcess(self._args, self._process.exitcode, out, err)


def run_forked(module, *args, **kwargs):
    return Forked(module, *args, **kwargs).finish()


def _main(argv, cwd, output, before):
    for stream, name in ((sys.stdout, "out"), (sys.stderr, "err")):
        with Path(output, name).open("wb") as file:
            os.dup2(file.fileno(), stream.fileno())
        stream.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    os.chdir(cwd)
    if before is not None:
        before()
    sys.argv = argv
    runpy.run_module(argv[0], run_name="__main__", alter_sys=True)
