"""Result files on a desktop: held open by another program, and read by a spreadsheet."""

import csv

import pytest

from canonbot.cli import main
from tests.reports.folders import refuse_moves, results_in
from testsite.site import Site, html
from testsite.sites import clean
from testsite.sites.template import article

NAMES = (
    "pages.jsonl groups.jsonl findings.csv todo.csv links.csv aliases.csv stats.json rules.json "
    "report.html"
)


def test_a_crawl_replaces_no_result_while_one_is_open(web, monkeypatch, caplog):
    folder = web.crawl(clean()).folder
    before = results_in(folder)
    assert sorted(before) == sorted(NAMES.split())
    refuse_moves(monkeypatch, lambda *names: "findings.csv" in names)
    web.crawl(clean(), CANONBOT_OUTPUT=str(folder))
    assert results_in(folder) == before
    assert "findings.csv" in caplog.text and "canonbot report" in caplog.text


@pytest.mark.parametrize("has_old_results", [True, False])
def test_a_failure_at_any_move_is_rolled_back(web, monkeypatch, capsys, has_old_results):
    folder = web.crawl(clean()).folder
    for name in NAMES.split():
        (folder / name).write_text("old") if has_old_results else (folder / name).unlink()
    before = results_in(folder)
    for failing in range(len(NAMES.split()) + len(before)):
        moves = iter(range(failing, -100, -1))
        with monkeypatch.context() as patch:
            refuse_moves(patch, lambda *_, moves=moves: next(moves) == 0)
            assert main(["report", str(folder)]) == 2
        assert "Access is denied" in capsys.readouterr().err
        assert results_in(folder) == before


def test_no_cell_is_a_formula_when_split_at_semicolons(web):
    site = Site()
    for path in ("/a", "/b;=1+1"):
        site.add(path, html(article("Tea"), "/gone", 'Tea;=1+1; @A1;"+2";;-3, more'))
    folder = web.crawl(site).folder
    for name in ("findings.csv", "todo.csv", "aliases.csv"):
        lines = (folder / name).read_text("utf-8-sig").splitlines()
        cells = [cell for row in csv.reader(lines, delimiter=";") for cell in row]
        assert any("1+1" in cell for cell in cells)
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]
