"""When canonbot itself fails, it says so, and claims nothing of the pages that it failed on."""

import json
from functools import partial

import pytest

from canonbot.core import reader
from canonbot.matching.joining import Joiner
from tests.forking import run_forked
from tests.harness import ROOT, options
from testsite.site import Site, html
from testsite.sites.template import article, page


def break_the_parser(marker, patch=setattr):
    parse = reader.Document

    def broken(key, markup, encoding):
        if marker in markup:
            raise RuntimeError("broken on purpose")
        return parse(key, markup, encoding)

    patch(reader, "Document", broken)


def sound_site():
    site = Site()
    for name in ("one", "two", "three", "poison"):
        site.add(f"/{name}", page(article(name), f"/{name}"))
        site.add(f"/{name}?ref=mail", page(article(name), f"/{name}"))
    site.add("/declarer", page(article("two"), "/poison"))
    return site


def serious(result):
    return {code for row in result.pages.values() for code in row["findings"]} - {
        "declaration-relative",
        "declaration-missing",
    }


def test_a_failed_page_has_no_finding_and_causes_none(web, monkeypatch):
    break_the_parser(b"<h1>poison", monkeypatch.setattr)
    web.expects_errors = True
    result = web.crawl(sound_site())
    assert {"/poison", "/poison?ref=mail", "/declarer"} <= set(result.paths)
    assert not any(code.startswith(("target-", "page-")) for code in serious(result))
    assert result.summary["partial"] and not result.stats["finish_reason_error"]


def test_a_failed_comparison_is_no_difference(web, monkeypatch):
    site = Site()
    site.add("/a?ref=mail", lambda visit: page(article("A", f"<p>{visit.number} views</p>"), "/a"))
    site.add("/a", page(article("A", "<p>0 views</p>")))
    monkeypatch.setattr(Joiner, "by_blocks", None)
    web.expects_errors = True
    result = web.crawl(site)
    assert (len(result.items), serious(result), result.summary["partial"]) == (2, set(), True)


def test_scrapy_crawl_fails_with_one_error_and_all_the_items(web, tmp_path):
    site = web.serve(sound_site())
    arguments = ("runspider", ROOT / "tests" / "worker.py", "-a", f"origin={site.origin}")
    broken = partial(break_the_parser, b"<")
    done = run_forked("scrapy", *arguments, "-O", "items.jl", cwd=tmp_path, before=broken)
    assert done.returncode == 1
    assert len((tmp_path / "items.jl").read_text().splitlines()) == len(site.linked)
    assert (done.stderr.count("] ERROR: "), done.stderr.count("Traceback")) == (1, 1)
    assert "ERROR: canonbot failed on 10 of 10 pages" in done.stderr
    stats = json.loads((tmp_path / "canonbot-out/worker/stats.json").read_bytes())
    assert (stats["partial"], stats["findings"]) == (True, {})


@pytest.mark.parametrize(
    ("marker", "arguments", "status"),
    [(b"<", [], 2), (b"<h1>Odd", ["--fail-on", "error"], 2), (b"<h1>Odd", [], 0)],
)
def test_an_audit_that_failed_does_not_pass(web, tmp_path, marker, arguments, status):
    site = Site()
    for name, target in (("A", "/A"), ("B", "/B"), ("Odd", "/A")):
        site.add(f"/{name}", html(article(name), target))
    arguments = [web.serve(site).origin, *arguments, *options(AUTOTHROTTLE_ENABLED=False)]
    broken = partial(break_the_parser, marker)
    done = run_forked("canonbot", "crawl", *arguments, cwd=tmp_path, before=broken)
    assert done.returncode == status
    assert done.stdout.startswith("Error: canonbot failed on")
