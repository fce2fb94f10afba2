"""``canonbot diff``."""

import json

import pytest

from tests.reports.folders import command
from tests.reports.sites import faulty_shop
from testsite.site import Answer, Site, html


def row(path, *codes, detail="", **fields):
    url = path if "://" in path else f"https://a.test{path}"
    plain = {"url": url, "status": 200, "reason": "distinct", "group": path}
    return {**plain, "finding_details": dict.fromkeys(codes, detail), **fields}


@pytest.fixture
def compare(tmp_path, capsys):
    def run(old, new, *options):
        for name, rows in (("old", old), ("new", new)):
            (tmp_path / name).mkdir(exist_ok=True)
            lines = (f"{json.dumps(each)}\n" for each in [row("/"), *rows])
            (tmp_path / name / "pages.jsonl").write_text("".join(lines))
        return command(capsys, "diff", tmp_path / "old", tmp_path / "new", *options)

    return run


def test_two_crawls_at_different_ports(web, capsys):
    old = web.crawl(faulty_shop(lists_declare_first=False)).folder
    new = web.crawl(faulty_shop(reviews_declare_product=False)).folder
    status, out, _ = command(capsys, "diff", old, new, "--fail-on", "error")
    assert status == 1
    assert "New:\n  error target-first-page: 3 pages like /news?page={x}\n" in out
    assert "Fixed:\n  error target-differs: 6 pages like /catalogue/{x}/reviews/add/\n" in out
    assert out.endswith("Findings: 3 new, 6 fixed, 0 not checked, 0 unchanged.\n")
    assert command(capsys, "diff", old, new)[0] == 0
    assert command(capsys, "diff", new, new, "--fail-on", "info")[:2] == (
        0,
        "Findings: 0 new, 0 fixed, 0 not checked, 3 unchanged.\n",
    )


def test_a_crawl_that_met_a_challenge_does_not_pass(web, capsys):
    old = web.crawl(faulty_shop()).folder
    wall = Site(routes={"/": lambda _: Answer(html("<h1>Checking your browser</h1>"))})
    new = web.crawl(wall).folder
    status, _, error = command(capsys, "diff", old, new, "--fail-on", "error")
    assert status == 2 and "no further than its first page" in error
    assert command(capsys, "diff", old, new)[0] == 0


@pytest.mark.parametrize(("severity", "status"), [("info", 1), ("warning", 1), ("error", 0)])
def test_only_a_new_finding_of_the_severity_fails(compare, severity, status):
    old, new = [row("/a", "loop")], [row("/a", "loop"), row("/b", "chain")]
    assert compare(old, new, "--fail-on", severity)[0] == status


@pytest.mark.parametrize(
    ("now", "is_fixed"),
    [
        (row("/a"), True),
        (row("/a", status=301, reason="redirect"), True),
        (row("/a", status=410, reason="no-page"), True),
        (row("/elsewhere"), False),
        (row("/a", status=503, reason="no-page"), False),
        (row("/a", status=None, reason="no-page"), False),
        (row("/a", status=None, reason="skipped"), False),
        (row("/a", chain_end="unfetched"), False),
        (row("https://b.test/a"), False),
    ],
)
def test_a_page_that_was_not_reached_is_not_fixed(compare, now, is_fixed):
    out = compare([row("/a", "target-differs")], [now])[1]
    assert f"{int(is_fixed)} fixed, {int(not is_fixed)} not checked" in out


def test_a_finding_that_moves_to_another_of_its_pages_is_unchanged(compare):
    old = [row("/bb", "group-undeclared", group="g"), row("/ccc", group="g")]
    new = [row("/a", "group-undeclared", group="h"), row("/bb", group="h")]
    old += [row("/x", "near-duplicate", detail="https://a.test/y"), row("/y")]
    new += [row("/y", "near-duplicate", detail="https://a.test/x"), row("/x")]
    assert "0 new, 0 fixed, 0 not checked, 2 unchanged" in compare(old, new)[1]


def test_a_group_is_fixed_only_if_all_its_pages_were_reached(compare):
    old = [row("/a", "group-undeclared", group="g"), row("/b", group="g")]
    assert "0 fixed, 1 not checked" in compare(old, [row("/a")])[1]
    assert "1 fixed, 0 not checked" in compare(old, [row("/a"), row("/b")])[1]


def test_origins_that_both_crawls_have_stay_apart(compare):
    both = [row("/a", "loop"), row("https://b.test/a")]
    more = [row(f"https://b.test/{number}") for number in range(3)]
    assert "0 new, 0 fixed, 0 not checked, 1 unchanged" in compare(both, both + more)[1]


def test_a_second_origin_may_change_its_port(compare):
    old, new = ([row(f"https://b.test:{port}/a", "loop"), row("/b")] for port in (8001, 8002))
    assert "0 new, 0 fixed, 0 not checked, 1 unchanged" in compare(old, new)[1]


def test_a_partial_crawl_is_named_and_page_text_stays_text(compare, tmp_path):
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "stats.json").write_text('{"partial": true}')
    out = compare([], [row("/%1B", "loop", detail="\x1b[2J")])[1]
    assert "The new crawl is partial" in out
    assert "\\x1b[2J" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Give the output folder"),
        ("", "reached no page"),
        ('\n{"url": 1', "line 2, is damaged"),
        (json.dumps(row("/", "from-the-future")), "unknown finding from-the-future"),
    ],
)
def test_a_bad_folder_is_named(tmp_path, capsys, content, message):
    if content is not None:
        (tmp_path / "pages.jsonl").write_text(content)
    status, _, err = command(capsys, "diff", tmp_path, tmp_path)
    assert status == 2 and message in err and str(tmp_path) in err


def test_a_spider_that_checks_no_links_fixes_no_link(compare, tmp_path):
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "stats.json").write_text('{"saw_links": false}')
    old = [row("/a", "link-to-alias", "loop"), row("/b", "sitemap-lists-alias")]
    out = compare(old, [row("/a"), row("/b")])[1]
    assert out.endswith("Findings: 0 new, 1 fixed, 2 not checked, 0 unchanged.\n")


@pytest.mark.parametrize(("status", "counts"), [(503, "0 fixed, 1 not"), (404, "1 fixed, 0 not")])
def test_a_finding_is_not_fixed_by_a_failure_of_the_page_that_it_names(compare, status, counts):
    old = [row("/en", "hreflang-no-return", detail="de: https://a.test/de, fr: https://a.test/fr")]
    assert counts in compare(old, [row("/en"), row("/de", status=status, reason="no-page")])[1]


def test_errors_come_first(compare):
    new = [row("/a", "loop"), *(row(f"/p/{number}", "declaration-missing") for number in range(5))]
    assert compare([], new)[1].startswith("New:\n  error loop")
