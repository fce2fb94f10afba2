"""Settings, paths and rules as people type them, and the messages for those that do nothing."""

import json
import re

import pytest
from scrapy import Request

from canonbot.errors import SettingError
from tests.configs import config
from tests.harness import IN_ORDER, Follower, options, run
from testsite.site import Site, html, prose


class Local(Follower):
    allowed_domains = ["127.0.0.1"]
    shelf = 7


def site_of(*paths):
    site = Site()
    site.routes.update({path: lambda visit: html(f"<h1>A</h1><p>{prose(1)}</p>") for path in paths})
    return site


def warnings_in(caplog):
    ours = [record for record in caplog.records if record.name.startswith("canonbot")]
    return [record.getMessage() for record in ours if record.levelname == "WARNING"]


@pytest.mark.parametrize(
    ("name", "typed", "plain"),
    [
        ("STRATEGY", "Auto", "auto"),
        ("SOURCES", "HTML, Header, html", "html, header"),
        ("DROP", "Off", False),
        ("ONLY_NEW", "on", True),
        ("IGNORE_PARAMS", "['a', 'B']", "a, B"),
        ("IGNORE_PARAMS", "('a', 'B')", "a, B"),
        ("DROPPED_RUNS", "All", None),
        ("IGNORE_SELECTOR", "['.a', '[b]']", ".a, [b]"),
    ],
)
def test_other_spellings_of_a_value(name, typed, plain):
    assert config(**{f"CANONBOT_{name}": typed}) == config(**{f"CANONBOT_{name}": plain})


def test_the_signature_of_released_settings_is_unchanged():
    found = config(CANONBOT_CONTENT_SELECTOR="#t > tr,p", CANONBOT_IGNORE_PARAMS="Ref utm_*")
    assert found.signature == "0c216de3a5445944"


@pytest.mark.parametrize(
    "prefix", ["CANNONBOT_", "CANON_BOT_", "CANONBTO_", "CANONBOT", "canobot-"]
)
def test_a_near_miss_of_the_prefix_is_refused(prefix):
    with pytest.raises(SettingError, match="Did you mean CANONBOT_DROP"):
        config(**{f"{prefix}DROP": False})


def test_the_settings_of_others_are_left_alone():
    names = "CANONICAL_RULES CANON_ENABLED CARBONBOT_ENABLED ANONBOT_STATE CANNONBOT_RANGE STATE"
    assert config(**dict.fromkeys(names.split(), "x")) == config()


def test_a_list_split_by_spaces_gets_a_message(web, caplog):
    with pytest.raises(SettingError, match=r"CANONBOT_SOURCES.*commas"):
        config(CANONBOT_SOURCES="html header")
    names = {"CANONBOT_IGNORE_PARAMS": "ref utm_*", "CANONBOT_IGNORE_FIELDS": ["Seen at"]}
    web.crawl(site_of("/a"), Local, ["/a"], **names, CANONBOT_IGNORE_SELECTOR="body h1")
    [warning] = warnings_in(caplog)
    assert re.match(r"CANONBOT_IGNORE_PARAMS: 'ref utm_\*'.*commas", warning)


def test_each_selector_that_never_matched_gets_a_warning(web, caplog):
    site = site_of("/a")
    site.routes["/b"] = lambda visit: html("<p class='ad'>Buy</p>")
    selectors = {"CANONBOT_IGNORE_SELECTOR": ".ad, .typo", "CANONBOT_CONTENT_SELECTOR": "p, #no"}
    web.crawl(site, Local, ["/a", "/b"], **selectors)
    content, ignore = warnings_in(caplog)
    assert content.startswith("CANONBOT_CONTENT_SELECTOR: '#no' matched nothing")
    assert ignore.startswith("CANONBOT_IGNORE_SELECTOR: '.typo' matched nothing")


@pytest.mark.parametrize(("methods", "warnings"), [(["POST"], 1), (["POST", "GET"], 0)])
def test_only_new_with_nothing_but_posts_gets_a_warning(web, tmp_path, caplog, methods, warnings):
    class Poster(Local):
        async def start(self):
            for method in methods:
                yield Request(f"{self.origin}/a", method=method)

    site, state = site_of("/a"), str(tmp_path / "state")
    for _ in range(2):
        caplog.clear()
        web.crawl(site, Poster, CANONBOT_ONLY_NEW=True, CANONBOT_STATE=state, ROBOTSTXT_OBEY=True)
        assert ["POST" in warning for warning in warnings_in(caplog)] == [True] * warnings


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"


def test_a_tilde_in_jobdir_is_a_folder_as_it_is_to_scrapy(web, tmp_path, home):
    web.crawl(site_of("/a"), Local, ["/a"], JOBDIR="~/job")
    assert {"requests.seen", "canonbot.sqlite3"} <= {p.name for p in tmp_path.glob("~/job/*")}
    assert not home.exists()


def test_a_paused_job_keeps_the_state_that_it_has_in_the_home_folder(web, tmp_path, home):
    site = site_of("/a", "/b")
    web.crawl(site, Local, ["/a"], JOBDIR="~/job", CANONBOT_STATE="~/job/canonbot.sqlite3")
    assert not web.crawl(site, Local, ["/b"], JOBDIR="~/job").items


def test_paths_take_the_placeholders_of_feeds(web, tmp_path, home):
    (tmp_path / "follower.json").write_text('{"rules": []}')
    paths = {
        "CANONBOT_OUTPUT": "100%/%(name)s/%(time)s",
        "CANONBOT_STATE": "a%20b%%s-%(shelf)03d.db",
        "CANONBOT_RULES": "%(name)s.json",
    }
    web.crawl(site_of("/a"), Local, ["/a"], **paths)
    [stats] = tmp_path.glob("100%/follower/*/stats.json")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\+00-00", stats.parent.name)
    assert (tmp_path / "a%20b%%s-007.db").exists()


@pytest.mark.parametrize("placeholder", ["%(nmae)s", "%(name)d"])
def test_a_placeholder_that_cannot_be_filled_stops_the_crawl(web, home, placeholder):
    site = site_of("/a")
    with pytest.raises(SettingError, match=f"CANONBOT_STATE.*{re.escape(placeholder)}"):
        web.crawl(site, Local, ["/a"], CANONBOT_STATE=placeholder)
    assert not site.hits


def test_a_redis_password_is_not_a_placeholder(web, start_redis):
    url = start_redis("--requirepass", "a%(name)s@").url.replace("//", "//:a%(name)s%40@")
    assert len(web.crawl(site_of("/a", "/b"), Local, ["/a", "/b"], CANONBOT_STATE=url).items) == 1


@pytest.mark.parametrize("name", ["CANONBOT_DROP", "CANONBOT_RULES"])
def test_a_bad_setting_is_one_line_with_no_reactor(tmp_path, name):
    settings = options(TWISTED_REACTOR_ENABLED=False, CANONBOT_OUTPUT=tmp_path, **{name: "absent"})
    crawl = run("scrapy", "crawl", "testsite", *settings)
    [line] = crawl.stderr.splitlines()
    assert crawl.returncode != 0 and name in line


def test_a_rule_typed_by_hand_skips_downloads(web, tmp_path):
    paths = ["/caf%C3%A9/1", "/caf%C3%A9/1?f[x]=1"]
    site = web.serve(site_of(*paths, "/caf%C3%A9/1?f%5Bx%5D=1"))
    rule = {"site": site.origin.partition("//")[2], "path": "/café/*", "idle": {"f[x]": "*"}}
    (tmp_path / "rules.json").write_text(json.dumps({"rules": [rule]}))
    settings = {"CANONBOT_RULES": tmp_path / "rules.json", "CANONBOT_SKIP_DOWNLOADS": True}
    result = web.crawl(site, Local, paths, **settings, **IN_ORDER)
    [loaded] = result.rules
    assert (loaded["path"], loaded["idle"]) == ("/caf%C3%A9/*", {"f%5Bx%5D": "*"})
    assert result.stats["canonbot/downloads/skipped"] == 1
