"""Running a command on a folder of results, and making its files refuse to move."""

import errno
import os
from pathlib import Path

from canonbot.cli import main


def command(capsys, *args):
    status = main([str(arg) for arg in args])
    return status, *capsys.readouterr()


def results_in(folder):
    files = (path for path in folder.iterdir() if path.is_file())
    return {p.name: p.read_bytes() for p in files if not p.name.endswith((".lock", ".run"))}


def refuse_moves(monkeypatch, is_refused):
    replace = os.replace

    def guarded(source, target):
        if is_refused(Path(source).name, Path(target).name):
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", guarded)
