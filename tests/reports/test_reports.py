"""Findings, the result files, and the commands that read them."""

import csv
import json
import shutil
import signal
from urllib.parse import urljoin

import pytest

from canonbot.cli import main
from canonbot.core.findings import KINDS
from tests.forking import Forked, run_forked
from tests.harness import options, run, wait_until
from tests.reports.folders import command
from tests.reports.sites import nasty_site
from testsite.site import Site
from testsite.sites import clean, shop
from testsite.sites.template import article, page

WHERE = {
    "target-first-page": "/target-first-page?page=2",
    "path-repeats": "/path-repeats/partner.test/",
}


def is_marked_partial(project):
    (folder,) = project.glob("canonbot-out/*")
    partial = json.loads((folder / "stats.json").read_bytes())["partial"]
    assert ("did not reach its end" in (folder / "report.html").read_text("utf-8")) == partial
    return partial


@pytest.mark.parametrize("code", sorted(KINDS.keys() - {"validator-lies", "site-unreadable"}))
def test_each_finding_is_provoked(audited, code):
    path = WHERE.get(code, f"/{code}")
    url = audited.site.secure_origin + path if code == "target-http" else path
    assert code in audited.pages[url]["findings"]
    assert audited.summary["findings"][code] >= 1


def test_the_representative_is_the_canonical_in_any_order(web):
    for seed in range(3):
        site = Site()
        for path in ("/a", "/b", "/the/long/canonical"):
            site.add(path, page(article("Declared"), "/the/long/canonical"))
        for path in ("/y", "/x", "/xx"):
            site.add(path, page(article("Undeclared")))
        result = web.crawl(site.shuffle(seed))
        assert {group["representative"] for group in result.groups} == {
            "/",
            "/x",
            "/the/long/canonical",
        }
        assert sorted(url for url, row in result.pages.items() if row["duplicate"]) == [
            "/a",
            "/b",
            "/xx",
            "/y",
        ]


def test_the_pages_that_trust_would_lose_are_listed(audited):
    lost = {
        url.removeprefix(audited.site.origin) for url in audited.summary["lost_on_trust"]["pages"]
    }
    assert {"/target-differs", "/target-home", "/near-duplicate"} <= lost
    assert "/original" not in lost


@pytest.mark.parametrize(
    "pasted",
    [
        "{}/near-duplicate",
        " <{}/near-duplicate/#top> ",
        "{bare}/near-duplicate",
        "/near-duplicate",
        "near-duplicate",
    ],
)
def test_explain_needs_only_the_rows_and_a_url_as_pasted(audited, tmp_path, capsys, pasted):
    shutil.copy(audited.folder / "pages.jsonl", tmp_path)
    origin = audited.site.origin
    status, out, _ = command(capsys, "explain", tmp_path, pasted.format(origin, bare=origin[7:]))
    assert status == 0
    for expected in (
        '"Price: $21.99" against "Price: $19.99"',
        f"html: {origin}/near",
        "declaration-refused",
        "Chain:",
    ):
        assert expected in out


def test_explain_says_who_delivered_in_a_dropped_pages_place(audited, capsys):
    dropped = next(row for row in audited.pages.values() if row["dropped"])
    _, out, _ = command(
        capsys, "explain", audited.folder, urljoin(audited.site.origin, dropped["url"])
    )
    assert "Dropped: 1 item, delivered from http" in out


def test_explain_suggests_close_urls_and_names_a_missing_folder(audited, capsys):
    status, _, err = command(capsys, "explain", audited.folder, f"{audited.site.origin}/orignal")
    assert status == 2 and "/original" in err
    status, _, err = command(capsys, "explain", "absent", "/x")
    assert status == 2 and "absent" in err


def test_report_rebuilds_the_files_from_the_state(audited, tmp_path, capsys):
    shutil.copytree(audited.folder / "state", tmp_path / "state")
    assert command(capsys, "report", tmp_path)[0] == 0
    for name in (
        "pages.jsonl",
        "groups.jsonl",
        "findings.csv",
        "todo.csv",
        "links.csv",
        "aliases.csv",
        "report.html",
        "rules.json",
    ):
        assert (tmp_path / name).read_bytes() == (audited.folder / name).read_bytes()


def test_text_from_a_page_stays_text(web, capsys):
    result = web.crawl(nasty_site())
    for name in ("findings.csv", "aliases.csv"):
        assert (result.folder / name).read_bytes().startswith(b"\xef\xbb\xbf")
        with (result.folder / name).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        (title,) = {row["title"] for row in rows} - {"Index"}
        assert title.startswith("'=cmd") and title.endswith("龙井")
        assert not [
            value for row in rows for value in row.values() if value.startswith(tuple("=+-@"))
        ]
    _, out, _ = command(capsys, "explain", result.folder, f"{result.site.origin}/茶")
    assert "\\x1b]0;owned" in out
    assert not set(out) & set("\x1b\x07\x9b")


@pytest.mark.parametrize(
    ("make", "severity", "status"), [(clean, "info", 0), (nasty_site, "error", 1)]
)
def test_crawl_with_no_project(web, tmp_path, make, severity, status):
    site = web.serve(make())
    fast = options(AUTOTHROTTLE_START_DELAY=0)
    crawl = run("canonbot", "crawl", site.origin, "--fail-on", severity, *fast, cwd=tmp_path)
    assert (crawl.returncode, crawl.stderr) == (status, "")
    assert site.hits["/robots.txt"] == 1
    assert f"{len({'/', *site.routes} - {'/sitemap.xml'})} pages" in crawl.stdout
    assert not is_marked_partial(tmp_path)


def test_crawl_stops_at_its_limit(web, tmp_path):
    site = web.serve(shop(20))
    crawl = run_forked(
        "canonbot",
        "crawl",
        site.origin,
        "--max-pages",
        5,
        *options(AUTOTHROTTLE_START_DELAY=0),
        cwd=tmp_path,
    )
    assert "Stopped at the limit of 5" in crawl.stdout
    assert site.hits.total() < 20
    assert is_marked_partial(tmp_path)
    assert main(["report", str(*tmp_path.glob("canonbot-out/*"))]) == 0
    assert is_marked_partial(tmp_path)


def test_an_interrupted_crawl_says_so(web, tmp_path):
    site = web.serve(shop(200))
    site.latency = 0.05
    fast = options(AUTOTHROTTLE_START_DELAY=0)
    process = Forked("canonbot", "crawl", site.origin, *fast, cwd=tmp_path)
    wait_until(lambda: site.hits.total() > 5)
    process.send_signal(signal.SIGINT)
    crawl = process.finish()
    assert (crawl.returncode, crawl.stdout.partition(":")[0]) == (130, "Interrupted")
    assert is_marked_partial(tmp_path)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["file:///x"], "not an http"),
        (["http://127.0.0.1:1/"], "Cannot crawl"),
        (["http://127.0.0.1:1/", "-s", "CANONBOT_X=1"], "CANONBOT_X"),
    ],
)
def test_crawl_says_why_it_cannot_and_replaces_no_results(tmp_path, args, message):
    (earlier := tmp_path / "pages.jsonl").write_text("earlier")
    quick = options(RETRY_ENABLED=0, AUTOTHROTTLE_ENABLED=0)
    crawl = run_forked("canonbot", "crawl", *args, "-o", ".", *quick, cwd=tmp_path)
    assert (crawl.returncode, earlier.read_text()) == (2, "earlier")
    assert message in crawl.stderr and "Traceback" not in crawl.stderr


@pytest.mark.parametrize(
    ("path", "target", "code"),
    [
        ("/news/page/2/", "/news/", "target-first-page"),
        ("/news-p3.html", "/news.html", "target-first-page"),
        ("/shop/reviews?page=2", "/shop", "target-differs"),
        ("/shop/2", "/shop/1", "target-differs"),
    ],
)
def test_a_number_in_a_path_is_a_page_only_if_it_says_so(web, path, target, code):
    site = Site()
    for address in (path, target):
        site.add(address, page(article(address), f"{web.serve(site).origin}{target}"))
    assert web.crawl(site).pages[path]["findings"] == [code]
