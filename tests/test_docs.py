"""The manual names everything that a user can set or meet, and its links lead somewhere."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from canonbot.cli import main
from canonbot.config import PREFIX, Config
from canonbot.core.findings import KINDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SETTINGS = {PREFIX + option.name.upper() for option in fields(Config)}


def manual(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_each_setting_has_a_row():
    rows = re.findall(r"^\| `(CANONBOT_\w+)` \|", manual("settings"), re.MULTILINE)
    assert set(rows) == SETTINGS


def test_each_finding_has_a_row_with_its_severity():
    rows = re.findall(r"^\| `([\w-]+)` \| (\w+) \|", manual("findings"), re.MULTILINE)
    assert dict(rows) == {code: kind.severity for code, kind in KINDS.items()}


@pytest.mark.parametrize(
    ("command", "page"), [("crawl", "commands"), ("report", "commands"), ("dedupe", "archives")]
)
def test_each_option_is_described(command, page, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help"}
    assert options
    assert options <= set(re.findall(r"--[a-z-]+", manual(page)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_what_exists(page):
    text = page.read_text()
    assert set(re.findall(r"CANONBOT_\w+", text)) <= SETTINGS
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
