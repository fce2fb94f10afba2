"""The manual names everything that a user can set or meet, and its links lead somewhere."""

import ast
import re
import shlex
from dataclasses import fields

import pytest

from canonbot.cli import build_parser, main
from canonbot.config import PREFIX, Config
from canonbot.core.findings import KINDS
from tests.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SETTINGS = {PREFIX + option.name.upper() for option in fields(Config)}
COMMANDS = re.findall(r"(?m)^    (\w+) ", build_parser().format_help())


def manual(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def prose(path):
    return re.sub(r"(?s)```.*?```", "", path.read_text("utf-8"))


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the manual."""
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def stats_in_source():
    """Each name that is passed to a ``count``, or is spelled like one. ``*`` is a variable part."""
    counted, spelled = set(), set()
    for path in (ROOT / "canonbot").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and node.args:
                if ast.unparse(node.func).endswith("count"):
                    counted.add(spelling(node.args[0]))
            elif isinstance(node, ast.Assign) and re.fullmatch(r"\w+/", spelling(node.value)):
                counted.add(spelling(node.value) + "*")
            elif not spelling(node).endswith("/"):
                spelled.add(spelling(node))
    counted = {name for name in counted if re.fullmatch(r"[a-z_]+(/[\w*-]+)*", name)}
    families = "|".join(name.partition("/")[0] for name in counted)
    return counted | {name for name in spelled if re.fullmatch(rf"({families})/\w[\w/-]*", name)}


def spelling(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(spelling(part) or "*" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def test_each_setting_has_a_row():
    rows = re.findall(r"^\| `(CANONBOT_\w+)` \|", manual("settings"), re.MULTILINE)
    assert set(rows) == SETTINGS


def test_each_stat_is_described():
    text = manual("settings").partition("## Stats")[2] + manual("archives")
    named = [re.sub(r"<\w+>", "[^/]+", name) for name in re.findall(r"`([\w/<>-]+)`", text)]
    stats = stats_in_source()
    assert {"pages", "items/equal", "kept_for_field/*", "changes/*"} <= stats
    patterns = {stat: stat.replace("*", "[^/]+") for stat in stats}
    missing = {
        stat
        for stat, pattern in patterns.items()
        if not any(re.fullmatch(name, stat) or re.fullmatch(pattern, name) for name in named)
    }
    assert not missing


def test_each_finding_has_a_row_in_the_words_of_the_report():
    rows = re.findall(r"^\| `([\w-]+)` \| (\w+) \| (.*) \| (.*) \|", manual("findings"), re.M)
    assert {code: tuple(words) for code, *words in rows} == {
        code: (kind.severity, kind.cause, kind.fix) for code, kind in KINDS.items()
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_an_example_and_each_option_is_described(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    usage, _, example = capsys.readouterr().out.partition("example:")
    assert build_parser().parse_args(shlex.split(example)[1:]).command.__name__ == command
    sections = manual("commands").split("## `canonbot ")
    text = next((s for s in sections if s.startswith(command)), manual("archives"))
    options = set(re.findall(r"--[a-z-]+", usage)) - {"--help"}
    assert options <= set(re.findall(r"--[a-z-]+", text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_what_exists(page):
    assert set(re.findall(r"CANONBOT_\w+", page.read_text("utf-8"))) <= SETTINGS
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_leads_to_each_page():
    assert {target for target, _ in links(PAGES[0])} >= {page.resolve() for page in PAGES[1:]}


def test_the_ways_through_the_code_name_what_exists():
    text, package = manual("development"), ROOT / "canonbot"
    paths = [path.as_posix() for path in package.rglob("*.py")]
    for name in re.findall(r"[\w/]+\.py\b", text):
        assert any(path.endswith(f"/{name}") for path in paths), name
    members = {}
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ClassDef):
                names = (getattr(getattr(n, "target", n), "id", None) for n in node.body)
                methods = (getattr(n, "name", None) for n in node.body)
                members.setdefault(node.name, set()).update(names, methods)
    assert set(re.findall(r"`([A-Z][a-z]\w+)`", text)) <= members.keys()
    for owner, member in re.findall(r"\b([A-Z][a-z]\w+)\.(\w+)", text):
        assert member in members[owner], f"{owner}.{member}"
