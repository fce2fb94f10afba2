"""``changes.jsonl`` and ``doubts.jsonl`` are replaced together with the other results."""

import pytest

from canonbot.cli import main
from tests.records.nightly import Nightly, listing
from tests.reports.folders import refuse_moves, results_in
from testsite.site import Answer
from testsite.sites import clean

LISTS = {"changes.jsonl", "doubts.jsonl"}


@pytest.fixture
def nightly(web, tmp_path):
    """After two nights, of which the second has one change."""
    nightly = Nightly(web, str(tmp_path / "state.sqlite3"), CANONBOT_ITEM_KEY="sku")
    nightly.crawl(listing({"a": 1, "b": 2}))
    nightly.crawl(listing({"a": 1, "b": 3}))
    assert nightly.changes == [("changed", "b")]
    return nightly


@pytest.mark.parametrize("held_open", ["findings.csv", "doubts.jsonl"])
def test_changes_never_stand_beside_the_results_of_another_run(nightly, monkeypatch, held_open):
    folder = nightly.result.folder
    before = results_in(folder)
    with monkeypatch.context() as patch:
        refuse_moves(patch, lambda *names: held_open in names)
        nightly.crawl(listing({"a": 5, "b": 3}))
    assert results_in(folder) == {name: before[name] for name in before.keys() - LISTS}
    assert main(["report", str(folder), "--state", nightly.settings["CANONBOT_STATE"]]) == 0
    assert '"sku": "a"' in (folder / "changes.jsonl").read_text("utf-8")


def test_a_run_without_changes_removes_the_old_lists_in_the_swap(web, monkeypatch):
    folder = web.crawl(clean()).folder
    for name in LISTS:
        (folder / name).write_text("old")
    before = results_in(folder)
    with monkeypatch.context() as patch:
        refuse_moves(patch, lambda *names: "doubts.jsonl" in names)
        assert main(["report", str(folder)]) == 2
    assert results_in(folder) == before
    assert main(["report", str(folder)]) == 0
    assert results_in(folder).keys() == before.keys() - LISTS


def test_an_outage_has_its_own_doubts_and_no_old_changes(nightly):
    folder = nightly.result.folder
    before = results_in(folder)
    down = listing({})
    down.add("/", Answer(status=503), linked=False)
    nightly.crawl(down)
    assert (nightly.rows, len(nightly.doubts)) == ([], 2)
    after = results_in(folder)
    assert after["pages.jsonl"] == before["pages.jsonl"]
    assert b"The latest run failed" in after["report.html"]
