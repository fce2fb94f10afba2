"""The README and each guide, typed as they stand, print what they show."""

import re
import shutil

import pytest

from tests.harness import ROOT, free_port
from tests.manual import Terminal, save_files, shows, steps

GUIDES = sorted(path.relative_to(ROOT) for path in (ROOT / "docs" / "guides").glob("*.md"))


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path, free_port())
    yield terminal
    terminal.stop_server()


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_prints_what_it_shows(page, terminal):
    save_files(page, terminal.folder, terminal.origin)
    typed = list(steps(page))
    assert typed
    for (command, shown), (following, _) in zip(typed, [*typed[1:], ("", "")], strict=True):
        output = terminal.type(command)
        assert shows(shown, output), f"$ {command}\n{output}"
        assert not re.search("ERROR|WARNING|Warning|[Dd]eprecat", output), f"$ {command}\n{output}"
        assert terminal.status == 0 or following == "echo $?", f"$ {command}\n{output}"


def test_the_readme_prints_what_it_shows(terminal):
    shutil.copy(ROOT / "scrapy.cfg", terminal.folder)
    ((command, shown),) = steps("README.md")
    output = terminal.type(command)
    assert shows(shown, output), output
    assert "Warning" not in output


@pytest.mark.parametrize(
    ("shown", "matches"),
    [
        ("a 1\nb 2\n", True),
        ("...\nb ...\n...\n", True),
        ("a 1\n", False),
        ("a ... 2\n", False),
        ("...\nb 3\n", False),
    ],
)
def test_only_the_dots_stand_for_other_output(shown, matches):
    assert shows(shown, "a 1\nb 2\n") is matches
