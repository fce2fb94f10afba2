"""A notice with status 200, such as "Try again later", teaches no rule and replaces no page."""

from itertools import cycle

import pytest

from tests.harness import BREADTH_FIRST, IN_ORDER
from testsite.site import Site, html
from testsite.sites.template import article, page

SKIP = {"CANONBOT_SKIP_DOWNLOADS": True}
BUSY = "<h1>We are busy</h1><p>Too many people are here at once. Try again later.</p>"
NOINDEX = '<meta name="robots" content="noindex">'
NOTICES = {
    "bare": lambda path: html("<p>Try again later</p>"),
    "in the template": lambda path: page(BUSY),
    "titled by its path": lambda path: html(BUSY, title=path.partition("?")[0]),
    "noindex": lambda path: page(f'{BUSY}<a href="{path}">Retry</a>', head=NOINDEX),
    "declares the home page": lambda path: page(BUSY, "/"),
    "declares its path": lambda path: page(BUSY, path.partition("?")[0]),
    "bare, declares its path": lambda path: html("Try again later", path.partition("?")[0]),
}


def busy_site(contents, notice, is_busy):
    """``contents`` maps paths to their topics. The list collects the paths that were refused."""
    site, refused = Site(latency=0.01), []

    def answer(visit):
        if is_busy(visit):
            refused.append(visit.path)
            return NOTICES[notice](visit.path)
        return page(article(contents.get(visit.path, visit.path)))

    site.fallback = answer
    for path, topic in contents.items():
        site.add(path, answer, topic)
    return site, refused


def lost(result, refused):
    """The contents that did not arrive, though one of their addresses was never refused."""
    truth = result.site.truth
    arrived = {truth.get(path) for path in result.paths if path not in refused}
    return {topic for path, topic in truth.items() if path not in refused} - arrived


def distinct(paths):
    return {path: path for path in paths}


SPELLINGS = ["/item?id={n}", "/list/{section}?lang=en&page={n}"]


@pytest.mark.parametrize(("notice", "spelling"), list(zip(NOTICES, cycle(SPELLINGS))))
def test_a_notice_at_the_start_teaches_no_rule(web, notice, spelling):
    paths = [spelling.format(n=n, section=n % 8) for n in range(130)]
    site, refused = busy_site(distinct(paths), notice, lambda visit: visit.number <= 90)
    result = web.crawl(site, **SKIP)
    assert len(refused) > 60
    assert not lost(result, refused)
    assert not result.rules


def test_a_long_burst_teaches_no_rule(web):
    paths = (f"/item?id={n}" for n in range(400))
    site, refused = busy_site(distinct(paths), "bare", lambda visit: visit.number <= 300)
    result = web.crawl(site, **SKIP)
    assert 8 < len(set(refused)) < 400
    assert not lost(result, refused)
    assert not result.rules


@pytest.mark.parametrize("notice", ["in the template", "noindex"])
@pytest.mark.parametrize("order", [IN_ORDER, BREADTH_FIRST])
def test_a_notice_in_the_middle_teaches_no_rule(web, notice, order):
    paths = [f"/w?do={action}&id={n}" for action in ("show", "talk") for n in range(60)]
    site, refused = busy_site(distinct(paths), notice, lambda visit: 55 < visit.number <= 100)
    result = web.crawl(site, **SKIP, **order)
    assert not lost(result, refused)
    assert not result.rules


def test_a_notice_does_not_widen_a_true_rule(web):
    """``page=1`` is idle. The other values agree only while the site is busy."""
    contents = {f"/list/{n}{query}": f"L{n}" for n in range(12) for query in ("", "?page=1")}
    contents |= distinct(f"/list/{n}?page={p}" for n in range(20, 30) for p in range(2, 8))
    site, refused = busy_site(contents, "in the template", lambda visit: 25 < visit.number <= 50)
    result = web.crawl(site, **SKIP, **IN_ORDER)
    assert not lost(result, refused)
    assert [rule["idle"] for rule in result.rules] == [{"page": "1"}]


@pytest.mark.parametrize("notice", ["in the template", "bare, declares its path"])
@pytest.mark.parametrize(
    ("spelling", "settings"),
    [("/a/{n}?lang=en", {}), ("/a?id={n}", {"CANONBOT_IGNORE_PARAMS": "ref"})],
)
def test_a_notice_stands_in_for_no_page_under_a_true_rule(web, notice, spelling, settings):
    paths = [spelling.format(n=n) for n in range(40)]
    contents = {path + query: path for path in paths for query in ("", "&ref=mail")}
    busy = set(paths[21:25])
    site, refused = busy_site(contents, notice, lambda visit: visit.path in busy)
    result = web.crawl(site, **SKIP, **IN_ORDER, **settings)
    assert result.stats["canonbot/downloads/skipped"] >= 5
    assert not lost(result, refused)
