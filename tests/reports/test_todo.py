"""Findings sorted into tasks."""

import csv
import random
import tracemalloc
from collections import Counter

import pytest

from canonbot.core.findings import KINDS, Finding
from canonbot.core.urls import split, url_key
from canonbot.reports import todo
from canonbot.reports.database import Row, temporary_database
from canonbot.reports.summary import summarise
from tests.reports.sites import NAMES, faulty_shop
from testsite.site import Site
from testsite.sites.template import article, page


def sheet(folder, name):
    with (folder / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def row(path, code="loop", **fields):
    url = path if "://" in path else f"https://a.test{path}"
    details = {code: ""} if code else {}
    fields |= {"findings": list(details), "finding_details": details, "strategies": {"auto": "1"}}
    return Row(url=url, status=200, reason="distinct", **fields)


def tasks_of(rows):
    with temporary_database() as db:
        for each in rows:
            key = url_key(each.url)
            columns = {"origin": split(key)[0], "is_page": 1, "declared_url": each.target}
            page = db.add_page(each, key, columns)
            db.add_findings(page, map(Finding, each.findings))
        return todo.TodoList(db).in_detail()


def test_a_crawl_names_the_templates_to_fix(web):
    result = web.crawl(faulty_shop())
    forms, lists = sheet(result.folder, "todo.csv")
    assert (forms["code"], forms["pages"], forms["pattern"], forms["declares"]) == (
        "target-differs",
        "6",
        "/catalogue/{x}/reviews/add/",
        "/catalogue/{x}/",
    )
    assert (forms["this_text"], forms["other_text"]) == ("Review jam", "jam")
    assert forms["fix"] == KINDS["target-differs"].fix
    assert all(
        result.pages[url.removeprefix(result.site.origin)]["findings"]
        for url in forms["examples"].split(" ")
    )
    assert forms["linked_from"] == f"{result.site.origin}/"
    findings = sheet(result.folder, "findings.csv")
    assert list(findings[0])[:6] == ["severity", "code", "url", "title", "detail", "cause"]
    assert Counter(each["pattern"] for each in findings) == {
        forms["pattern"]: 6,
        lists["pattern"]: 3,
    }
    assert all(each["this_text"] and each["fix"] and each["linked_from"] for each in findings)
    assert (lists["pattern"], lists["declares"]) == ("/news?page={x}", "/news")
    assert (
        "Findings: 9 errors.\n"
        "  error target-differs: all 6 pages like /catalogue/{x}/reviews/add/\n"
        "  error target-first-page: all 3 pages like /news?page={x}\n"
    ) in summarise(result.summary)


@pytest.mark.parametrize(
    "patterns",
    [
        ["/blog/{x}", "/shop/{x}"],
        ["/shop/{x}/print", "/shop/{x}/reviews"],
        ["/doku.php?do=edit&id={x}", "/doku.php?do=revisions&id={x}"],
        ["/docs/{x}", "/docs/{x}.html", "/docs/{x}/"],
        ["/app#{x}", "/cart;sid={x}"],
        ["/{x}", "https://b.test/{x}"],
        ["/茶/{x}"],
    ],
)
def test_templates_are_told_apart_in_any_order(patterns):
    paths = [p.replace("#", "#/").replace("{x}", name) for p in patterns for name in NAMES]
    for seed in range(3):
        random.Random(seed).shuffle(paths)
        found = [(task.pattern, task.pages) for task in tasks_of(map(row, paths))]
        assert found == [(pattern, len(NAMES)) for pattern in patterns]


def test_ids_do_not_split_a_task():
    rows = (row(f"/item/{item}/photo/{photo}") for item in range(4) for photo in range(4))
    assert [task.headline for task in tasks_of(rows)] == ["all 16 pages like /item/{x}/photo/{x}"]


def test_a_task_says_how_many_like_it_are_sound():
    rows = [row(f"/shop/{name}", "loop" if name < "p" else "") for name in NAMES]
    rows += [row("/about/us", ""), row("/contact", "chain")]
    assert [t.headline for t in tasks_of(rows)] == [
        "3 of 6 pages like /shop/{x}",
        "the page /contact",
    ]


def test_a_task_names_targets_only_if_all_its_pages_declare_alike():
    for chains, declares in [(["/a", "/b"], "/{x}"), (["/a", "/b/c", "/d"], ""), (["/a", ""], "")]:
        rows = (
            row(f"/from/{n}", chain=["", f"https://a.test{target}"] if target else [])
            for n, target in enumerate(chains)
        )
        assert [task.declares for task in tasks_of(rows)] == [declares]


def test_a_url_with_thousands_of_parts_gets_a_task():
    assert [task.pages for task in tasks_of([row("/a" * 3000)])] == [1]


def test_memory_is_bounded_and_every_finding_is_counted(monkeypatch):
    monkeypatch.setattr(todo, "SAMPLE_SIZE", 100)
    monkeypatch.setattr(todo, "MAX_TASKS_PER_CODE", 5)
    odd = (row(f"/?name{n}=1", title="x" * 2000) for n in range(4000))
    common = (row(f"/shop/{n}") for n in range(1000))
    tracemalloc.start()
    tasks = tasks_of(each for rows in (odd, common) for each in rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [task.headline for task in tasks[:2]] == [
        "3,996 other pages",
        "all 1,000 pages like /shop/{x}",
    ]
    assert sum(task.pages for task in tasks) == 5000
    assert peak < 4_000_000


def test_the_summary_names_an_info_only_if_nothing_is_worse(web):
    site = Site()
    for name in NAMES:
        site.add(f"/{name}", page(article(name), f"/{name}"))
    assert "info declaration-relative: all 6" in summarise(web.crawl(site).summary)
    site.add("/blank", page(article("Blank"), ""))
    summary = summarise(web.crawl(site).summary)
    assert "warning declaration-empty: the page /blank" in summary
    assert "declaration-relative" not in summary
