"""Settings, the add-on, and the project that ships with the test site."""

import json
from itertools import product
from pathlib import Path

import pytest
from scrapy.settings import Settings

from canonbot import Addon
from canonbot.errors import SettingError
from canonbot.middlewares import CanonicalChainMiddleware
from canonbot.pipelines import DedupePipeline
from canonbot.reports.summary import summarise
from tests.configs import config
from tests.forking import run_forked
from tests.harness import every_content, options, run
from testsite.site import Site
from testsite.sites import clean
from testsite.sites.template import article, page

TABLE = {
    "none": [310, 0, 60, 0],
    "url": [130, 0, 60, 0],
    "canonical": [61, 1, 0, 9],
    "verified": [70, 0, 0, 0],
    "content": [70, 0, 0, 0],
    "bytes": [310, 0, 60, 0],
    "auto": [70, 0, 0, 0],
}


@pytest.mark.parametrize(
    "value", [["a", "b"], ("a", "b"), {"a", "b"}, '["a", "b"]', "a, b", "a,b,"]
)
def test_every_way_to_write_a_list(value):
    assert config(CANONBOT_IGNORE_PARAMS=value).ignore_params == ("a", "b")


@pytest.mark.parametrize("value", ["h1, p", ["h1", "p"], '["h1", "p"]'])
def test_every_way_to_write_a_selector(value):
    assert config(CANONBOT_CONTENT_SELECTOR=value).content_selector == "h1, p"


def test_other_values_as_they_come_from_a_command_line_or_a_module():
    found = config(CANONBOT_DROP="False", CANONBOT_MAX_HOPS="2", CANONBOT_OUTPUT=Path("x"))
    assert (found.drop, found.max_hops, found.output) == (False, 2, "x")
    assert config(CANONBOT_IGNORE_SELECTOR="[data-ad]").ignore_selector == "[data-ad]"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("CANONBOT_STRATEGY", "os.getcwd", "no judge"),
        ("CANONBOT_STRATEGY", "absent.Module", "cannot load"),
        ("CANONBOT_SOURCES", "html, meta", "unknown source 'meta'"),
        ("CANONBOT_MAX_HOPS", "-1", "0 or more"),
        ("CANONBOT_MAX_HOPS", "1.5", "whole number"),
        ("CANONBOT_DROP", "maybe", "true or false"),
        ("CANONBOT_IGNORE_PARAMS", '["a"', "not a JSON list"),
        ("CANONBOT_IGNORE_PARAMS", [1], "list of strings"),
        ("CANONBOT_CONTENT_SELECTOR", "h1::text b", "not a CSS selector"),
        ("CANONBOT_IGNORE_SELECTOR", "p:contains()", "not a CSS selector"),
        ("CANONBOT_IGNORE_SELECTOR", "p::attr(a b)", "not a CSS selector"),
        ("CANONBOT_IGNORE_SELECTOR", "p,", "not a CSS selector"),
        ("canonbot_drop", "0", "Did you mean CANONBOT_DROP"),
    ],
)
def test_a_bad_value_is_named(name, value, message):
    with pytest.raises(SettingError, match=f"{name}.*{message}"):
        config(**{name: value})


def test_the_addon_respects_the_users_own_placement_and_the_switch():
    path = "canonbot.pipelines.DedupePipeline"
    settings = Settings({"ITEM_PIPELINES": {path: 50}})
    Addon().update_settings(settings)
    assert settings["ITEM_PIPELINES"][path] == 50
    assert DedupePipeline not in settings["ITEM_PIPELINES"]
    assert settings["SPIDER_MIDDLEWARES"][CanonicalChainMiddleware] == 10

    Addon().update_settings(settings := Settings({"CANONBOT_ENABLED": False}))
    assert not settings["ITEM_PIPELINES"]


def guides():
    site = Site()
    for number, query in product(range(4), ("", "?from=feed")):
        site.add(f"/{number}{query}", page(article(f"Guide {number}"), f"/{number}"), str(number))
    return site


def test_no_folder_is_needed(web, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = web.crawl(site := guides(), CANONBOT_OUTPUT="")
    assert result.contents == every_content(site)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "missing"),
    [
        ({"ADDONS": {}, "ITEM_PIPELINES": {DedupePipeline: 0}}, "CanonicalHeaderMiddleware"),
        ({"ITEM_PIPELINES": {"canonbot.pipelines.GroupStatsPipeline": None}}, "GroupStatsPipeline"),
    ],
)
def test_a_missing_component_is_named(web, settings, missing):
    site = guides()
    with pytest.raises(SettingError, match=f"lacks canonbot.*{missing}"):
        web.crawl(site, **settings)
    assert not site.hits


def test_a_component_may_be_moved_or_give_way_to_a_subclass(web):
    class Own(DedupePipeline):
        pass

    result = web.crawl(
        site := guides(),
        ITEM_PIPELINES={DedupePipeline: None, Own: 0},
        DOWNLOADER_MIDDLEWARES={"canonbot.middlewares.SkipDownloadMiddleware": 70},
        CANONBOT_SKIP_DOWNLOADS=True,
    )
    assert result.contents == every_content(site)


@pytest.mark.parametrize(
    ("start", "settings"), [(run, {}), (run_forked, {"CANONBOT_CONTENT_SELECTOR": "h1, p"})]
)
def test_scrapy_crawl_testsite(tmp_path, start, settings):
    crawl = start("scrapy", "crawl", "testsite", *options(CANONBOT_OUTPUT=tmp_path, **settings))
    assert (crawl.returncode, crawl.stderr) == (0, "")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert {name: list(score.values()) for name, score in scores.items()} == TABLE
    assert list(scores["none"]) == ["groups", "wrong_merges", "split", "lost"]
    lines = [line.split() for line in crawl.stdout.splitlines()]
    assert all([name, *map(str, row)] in lines for name, row in TABLE.items())
    for expected in (
        "250 html, 60 header",
        "Extra fetches: 4",
        "/chain/a -> /chain/b -> /chain/c",
        "/loop/a -> /loop/b -> /loop/a",
        "/bad -> /gone (404)",
        "html: /html-says, html: /html-second, og: /og-says, header: /header-says",
    ):
        assert expected in crawl.stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"CANONBOT_STRATEGY": "best"}, "unknown strategy 'best'"),
        ({"CANONBOT_STRATGY": "url"}, "Did you mean CANONBOT_STRATEGY?"),
        ({"CANONBOT_IGNORE_SELECTOR": "div["}, "not a CSS selector"),
        ({"CANONBOT_OUTPUT": "scrapy.cfg/out"}, "cannot write to the folder"),
        ({"CANONBOT_RULES": "absent.json"}, "cannot read absent.json"),
        ({"CANONBOT_ONLY_NEW": 1}, "needs CANONBOT_STATE"),
        ({"CANONBOT_STATE": "redis://127.0.0.1:1"}, "Cannot use Redis"),
    ],
)
def test_a_bad_setting_stops_the_crawl_with_one_line(tmp_path, settings, message):
    crawl = run_forked(
        "scrapy", "crawl", "testsite", *options(**{"CANONBOT_OUTPUT": tmp_path, **settings})
    )
    assert crawl.returncode != 0
    assert not crawl.stdout
    [line] = crawl.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize("command", [["shell", "-c", "response.text"], ["fetch"]])
def test_scrapys_tools_for_debugging_work_and_write_nothing(web, tmp_path, command):
    site = web.serve(clean())
    tool = run_forked(
        "scrapy", *command, f"{site.origin}/", *options(CANONBOT_OUTPUT=tmp_path / "out")
    )
    assert tool.returncode == 0 and "Every address" in tool.stdout
    assert not list(tmp_path.iterdir())


def test_a_compared_field_that_no_item_has_gets_a_warning(web, caplog):
    web.crawl(clean(), CANONBOT_COMPARE_FIELDS="url, prcie")
    assert "no item had 'prcie' as" in caplog.text


def test_the_summary_says_when_the_content_selector_matches_nothing(web):
    result = web.crawl(site := guides(), CANONBOT_CONTENT_SELECTOR=".absent")
    assert result.paths == sorted(site.routes)
    assert f"{len(site.routes) + 1} pages had nothing to compare" in summarise(result.summary)
