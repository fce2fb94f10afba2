"""A parameter that links hand on to other pages is an echo only with evidence."""

import json

import pytest

from tests.harness import IN_ORDER, Follower
from testsite.site import Answer, Site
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


def branch(name, query, note=""):
    tabs = "".join(f'<a href="/{tab}/{name}{query}">{tab}</a>' for tab in ("log", "raw", "blame"))
    return page(article(name, tabs + note))


@pytest.mark.parametrize(("note", "left"), [("", 2), ("<p>Not released</p>", 5)])
def test_a_branch_is_idle_after_two_equal_pages_and_never_after_another_text(web, note, left):
    answers = {}
    for name in "abcde":
        answers[f"/rel/{name}"] = branch(name, "")
        answers[f"/rel/{name}?h=dev"] = branch(name, "?h=dev", note * (name == "a"))
    assert sum("?" in path for path in delivered(web, answers)) == left


def test_an_idle_parameter_may_still_choose_the_entries_of_a_folder(web):
    answers = {}
    for query in ("", "?h=dev"):
        answers |= {f"/rel/{name}{query}": branch(name, query) for name in "abc"}
        answers[f"/rel/docs{query}"] = branch("docs", query, f'<a href="/rel/docs/a{query}">a</a>')
    paths = delivered(web, answers)
    assert "/rel/c?h=dev" not in paths and "/rel/docs?h=dev" in paths


def test_a_short_reply_merges_at_its_own_path_by_a_parameter_that_is_idle(web):
    answers = {}
    for number, stock in enumerate((1, 2, 5, 5)):
        reply = Answer(json.dumps({"stock": stock}), content_type="application/json")
        answers |= {f"/rel/{number}{end}": reply for end in ("/", ".json", "/?format=json")}
    paths = ["/rel/0/", "/rel/0/?format=json", "/rel/1/", "/rel/1/?format=json"]
    assert delivered(web, answers) == [*paths, "/rel/2/", "/rel/3/"]


@pytest.mark.parametrize(("resolves", "items"), [(False, 1), (True, 2)])
def test_equal_bytes_in_two_folders_are_one_content_unless_the_items_differ(web, resolves, items):
    class Links(Releases):
        def items(self, response):
            link = response.css("main a::attr(href)").get()
            yield {"url": response.url, "link": response.urljoin(link) if resolves else link}

    body = page(article("Intro", '<a href="install.html">Install</a>'))
    assert len(delivered(web, {"/rel/3.1/intro": body, "/rel/3.2/intro": body}, Links)) == items
