"""No credential in a URL reaches the files that are made to be passed on."""

import csv

import pytest

from canonbot.core.compare.diffs import focus
from canonbot.reports.text import without_secrets
from canonbot.reports.todo import UrlPattern
from tests.reports.sites import LONG, crawl_with_secrets


@pytest.mark.parametrize(
    "text",
    [
        "https://ann:{}@a.test/",
        "https://{}@a.test/",
        "https://ann:p@{}@a.test/",
        "Cannot reach redis://:{}@a.test:6379/0.",
        "https://ann:{}…",
        "/a?api_key={}&page=2",
        "/a?b=1&apiKey={}",
        "/a?X-Amz-Signature={}",
        "/a?user%5Bpassword%5D={}",
        "/a?db_pass={}",
        "/a;jsessionid={}",
        "/a#access_token={}",
        "/in?next=/a?token={}",
        "/in?next=%2Fa%3Fsig%3D{}",
        "/in?next=https%3A%2F%2Fann%3A{}%40a.test%2F",
        '<link rel="canonical" href="/a?b=1&amp;client_secret={}">',
        '["https://a.test/?key={}"]',
    ],
)
def test_a_secret_is_hidden_and_two_stay_apart(text):
    one, two = (without_secrets(text.format(secret)) for secret in ("hunter1", "hunter2"))
    assert "hunter" not in one + two and one != two
    assert without_secrets(one) == one


@pytest.mark.parametrize(
    "text",
    [
        "https://a.test/@ann?keyword=tea&author=ann&newsid=7&to=ann@a.test",
        "https://a.test:8000/a?api_key={x}&token=",
        "…the price is $19.99",
    ],
)
def test_other_text_is_left(text):
    assert without_secrets(text) == text


def test_a_secret_is_hidden_in_an_excerpt_and_in_a_pattern():
    excerpts = focus(f"/a?token={LONG}hunter1&b=1", f"/a?token={LONG}hunter2&b=1")
    pattern = UrlPattern.of("https://a.test/?token=a%26hunter%20hunter").text("")
    assert "hunter" not in "".join(map(without_secrets, (*excerpts, pattern)))


def test_only_the_json_files_have_the_real_urls(web):
    folder = crawl_with_secrets(web).folder
    for name in ("report.html", "todo.csv", "findings.csv", "links.csv", "aliases.csv"):
        text = (folder / name).read_text("utf-8")
        assert "hunter" not in text and "***" in text, name
    for name in ("pages.jsonl", "groups.jsonl", "changes.jsonl", "doubts.jsonl"):
        assert "hunter" in (folder / name).read_text("utf-8"), name
    (alias,) = csv.DictReader((folder / "aliases.csv").read_text("utf-8-sig").splitlines())
    assert alias["url"] != alias["representative"]
