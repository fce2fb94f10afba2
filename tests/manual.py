"""Following a page of the manual as its reader would: saving its files and typing its commands."""

import re
import shlex
import shutil
import signal
import socket
import subprocess

from tests.conftest import need
from tests.forking import Forked, run_forked
from tests.harness import ROOT, options, wait_until

ORIGIN = "http://127.0.0.1:8000"
QUIET = options(TELNETCONSOLE_ENABLED=False, REMOTE_CONTROL_ENABLED=False)
UNTHROTTLED = options(AUTOTHROTTLE_ENABLED=False)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def save_files(page, folder, origin):
    """A block of Python whose first line names a file is that file."""
    for code in blocks(page, "python"):
        if named := re.match(r"# (\w+\.py)\n", code):
            (folder / named[1]).write_text(code.replace(ORIGIN, origin))


def steps(page):
    """Each command, with the output that is shown for it."""
    for block in blocks(page, "console"):
        for step in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, shown = step.partition("\n")
            yield command, shown


def shows(shown, output):
    """``...`` stands for any lines if it is alone on its line, and else for a part of one."""
    lines = (
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch("".join(lines), output) is not None


class Terminal:
    """Runs commands in one folder, with a free port in place of 8000."""

    def __init__(self, folder, port):
        self.folder, self.port, self.origin = folder, port, f"http://127.0.0.1:{port}"
        self.status = 0
        self._server = None

    def type(self, command):
        command = command.replace(ORIGIN, self.origin).replace("$?", str(self.status))
        program, *words = shlex.split(command)
        if words[:2] == ["-m", "testsite"]:
            self._serve([str(self.port) if word == "8000" else word for word in words[2:]])
            return ""
        if program in ("scrapy", "canonbot"):
            added = {"scrapy": QUIET, "canonbot": UNTHROTTLED if "crawl" in words else []}
            done = run_forked(program, *words, *added[program], cwd=self.folder)
        else:
            need(shutil.which(program), program)
            done = subprocess.run(
                command, shell=True, cwd=self.folder, capture_output=True, text=True
            )
        self.status = done.returncode
        return (done.stderr + done.stdout).replace(self.origin, ORIGIN)

    def stop_server(self):
        if self._server is not None:
            self._server.send_signal(signal.SIGINT)
            self._server.finish()

    def _serve(self, arguments):
        self.stop_server()
        self._server = Forked("testsite", *arguments)
        wait_until(self._is_served)

    def _is_served(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
