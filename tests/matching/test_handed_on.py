"""A parameter that links hand on to other pages is an echo only with evidence."""

import json

import pytest

from tests.harness import IN_ORDER, Follower
from testsite.site import Site
from testsite.sites.template import article, page

SYSTEMS = ("linux", "mac", "windows", "bsd")
HASHES = ("3b6a62cc38040787d3a48e96", "5725580ee75844e37b195431")


class Releases(Follower):
    """Asks for its start paths only."""

    allowed_domains = ["127.0.0.1"]

    def parse(self, response):
        if "/rel" in response.url:
            yield from self.items(response)


class LinkTaker(Releases):
    def items(self, response):
        yield {"url": response.url, "links": response.css("main a::attr(href)").getall()}


def release(query, canonical=None):
    links = "".join(f'<a href="/get/{system}{query}">{system}</a>' for system in SYSTEMS)
    return page(article("Release", links), canonical)


def delivered(web, answers, spider=Releases, **settings):
    site = Site()
    for path, answer in answers.items():
        site.add(path, answer)
    return web.crawl(site, spider, list(answers), **IN_ORDER, **settings).paths


@pytest.mark.parametrize("spider", [Releases, LinkTaker])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("queries", [["?version=1.0"], [f"?id={value}" for value in HASHES]])
def test_with_no_evidence_the_parameter_is_a_choice(web, spider, order, queries):
    answers = {f"/rel{query}": release(query) for query in ["", *queries][::order]}
    assert delivered(web, answers, spider) == sorted(answers)


def test_so_is_one_that_a_form_hands_on(web):
    form = '<form action="/get">{}<button>Download</button></form>'
    fields = {"/rel": "", "/rel?version=1.0": '<input type="hidden" name="version" value="1.0">'}
    answers = {path: page(article("Release", form.format(f))) for path, f in fields.items()}
    assert delivered(web, answers) == sorted(answers)


def test_a_declaration_is_evidence(web):
    answers = {f"/rel{query}": release(query, "/rel") for query in ("", "?via=mail")}
    assert delivered(web, answers) == ["/rel"]


@pytest.mark.parametrize("path", ["/rel", "/rel/latest"])
def test_the_users_setting_is_evidence(web, path):
    answers = {"/rel": release(""), f"{path}?via=mail": release("?via=mail")}
    assert delivered(web, answers, CANONBOT_IGNORE_PARAMS="via") == ["/rel"]


@pytest.mark.parametrize(("covered", "items"), [("/get/*", 1), ("/get/mac", 2)])
def test_a_rule_for_all_the_links_is_evidence(web, tmp_path, covered, items):
    site = web.serve(Site())
    for query in ("", "?via=mail"):
        site.add(f"/rel{query}", release(query))
    rule = {"site": site.origin.removeprefix("http://"), "path": covered, "idle": {"via": "*"}}
    (rules := tmp_path / "rules.json").write_text(json.dumps({"version": 1, "rules": [rule]}))
    assert len(web.crawl(site, Releases, site.linked, CANONBOT_RULES=str(rules)).items) == items


@pytest.mark.parametrize(("other_for", "items"), [("", 1), ("mac", 2)])
def test_the_pages_that_the_links_lead_to_are_evidence(web, other_for, items):
    answers = {}
    for system in SYSTEMS:
        note = "<p>An older build</p>" if system == other_for else ""
        answers[f"/get/{system}"] = page(article(system))
        answers[f"/get/{system}?v=1"] = page(article(system, note))
    answers |= {"/rel": release(""), "/rel?v=1": release("?v=1")}
    assert len(delivered(web, answers)) == items


def test_a_token_that_the_site_also_gives_unasked_is_a_session_id(web):
    given, asked = (f"?basket={value}" for value in HASHES)
    assert delivered(web, {"/rel": release(given), f"/rel{asked}": release(asked)}) == ["/rel"]
