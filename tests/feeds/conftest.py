import json
import time

import pytest

from canonbot.cli import main

A, B, C, OTHER = "http://h/a", "http://h/a?ref=mail", "http://h/p/1", "http://h/other"


def write_lines(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def page(url, group="1", representative=A, **more):
    row = {"url": url, "status": 200, "group": group, "representative": representative}
    return {**row, "reason": "content", **more}


@pytest.fixture
def folder(tmp_path):
    """The results of a crawl that has just ended, in which A, B and C are one group."""
    folder = tmp_path / "out"
    folder.mkdir()
    write_lines(folder / "pages.jsonl", [page(A), page(B), page(C), page(OTHER, "2", OTHER)])
    times = {"started_at": time.time() - 1, "ended_at": time.time()}
    write_lines(folder / "stats.json", [{"ignore_fields": ["position", "debug.*"], **times}])
    return folder


@pytest.fixture
def command(capsys):
    def run(*args):
        capsys.readouterr()
        return main(list(map(str, args))), *capsys.readouterr()

    return run
