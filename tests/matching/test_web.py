"""What frameworks, signed URLs, APIs and versioned manuals do, with a spider that yields URLs."""

import json
from base64 import b64encode, urlsafe_b64encode
from functools import partial
from urllib.parse import quote

import pytest

from canonbot.reports.summary import summarise
from canonbot.tools.explain import explain
from tests.harness import IN_ORDER, Follower, every_content
from testsite.site import Answer, Site, html, prose
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page

JSON = "application/json"
XHTML = "application/xhtml+xml"


class Listed(Follower):
    """Follows only the index."""

    def parse(self, response):
        if response.url == f"{self.origin}/":
            yield from super().parse(response)
        else:
            yield {"url": response.url}


def crawl(web, site, **settings):
    result = web.crawl(site, Listed, **{**IN_ORDER, **settings})
    assert sorted(set(result.contents)) == every_content(site)
    return result


def token(visit, encode=b64encode):
    return quote(encode(visit.chance().randbytes(20)).decode(), safe="")


@pytest.mark.parametrize(
    "markup",
    [
        '<img src="/b/leaf-{n}.jpg?Expires={time}&Signature={token}">',
        '<img src="/b/{name}.jpg?Signature={token}">',
        '<a href="/get?file={name}.pdf&sig={token}">Download</a>',
        '<a href="/b/{safe}/{name}.pdf">Download</a>',
        '<img src="/b/leaf-{n}-{hex}.jpg">',
        '<img src="/fit?url=%2Fb%2F{name}.jpg%3Fsig%3D{hex}&w=9">',
        "<p>This is the {name} leaf, and it was last opened by {words}</p>",
    ],
)
def test_noise_masks_only_the_part_that_changed(web, markup):
    def scan(number, visit):
        filled = markup.format(
            n=number,
            name=("oak", "elm", "ash", "fir")[number],
            time=1_800_000_000 + visit.number,
            token=token(visit),
            safe=token(visit, urlsafe_b64encode),
            hex=visit.chance().randbytes(12).hex(),
            words=prose(visit.number, 1),
        )
        return page(article("Scans", filled), "/scan?leaf=0")

    site = Site()
    for alias in ("", "&from=a", "&from=b"):
        for number in range(4):
            site.add(f"/scan?leaf={number}{alias}", partial(scan, number), f"leaf {number}")
    assert crawl(web, site).contents == every_content(site)


def streamed(content, canonical="/a"):
    shell = '<main><!--$?--><template id="B:1"></template><p>Loading</p><!--/$--></main>'
    late = f'<div hidden id="S:1">{content}</div><script>swap("B:1","S:1")</script>'
    return html(f"{shell}<footer>Open daily</footer>{late}", canonical, "Tea")


def xhtml(content):
    return Answer(html(content, "/a"), content_type=XHTML)


APART = {
    "disabled": lambda n: page(article("Tea", f"<button {'disabled' * n}>Add</button>"), "/a"),
    "aria": lambda n: page(article("Tea", f'<b aria-disabled="{bool(n)}">Add</b>'.lower()), "/a"),
    "hidden": lambda n: page(article("Tea", f"<p {'hidden' * n}>Sold out</p>"), "/a"),
    "title": lambda n: html(article("Tea"), title=f"Tea from farm {n}"),
    "empty element": lambda n: xhtml(f"<main/><nav/>{article('Tea')}<aside/><p>Batch {n}</p>"),
    "cdata": lambda n: xhtml(article("Tea", f"<p><![CDATA[Batch {n}]]></p>")),
    "streamed": lambda n: streamed(article("Tea", f"<aside>Farm {n}</aside>")),
    "not yet moved": lambda n: html(
        f'<main></main><div hidden id="x">{article("Tea")}<aside>Farm {n}</aside></div>', "/a"
    ),
    "code": lambda n: page(article("Tea"), "/a", f"<script>pin({{road: '{n} Mill Rd'}})</script>"),
}


@pytest.mark.parametrize("kind", APART)
def test_pages_that_stay_apart(web, kind):
    site = Site()
    site.add("/a", APART[kind](0), "one")
    site.add("/a?v=x", APART[kind](1), "two")
    site.add("/a?v=x&from=feed", APART[kind](1), "two")
    assert crawl(web, site).contents == ["one", "two"]


def handing_on(query):
    return page(article("Tea", f'<a href="/a/comments-2{query}#top">Older comments</a>'), "/a")


def amp(body):
    head = '<script src="/v0.js"></script><noscript><style>body{opacity:1}</style></noscript>'
    return page(article("Tea", body), "/a", head).replace("<html>", "<html amp>")


def sharing(path):
    return page(article("Tea", f'<a href="mailto:?body={quote(path, safe="")}">Send</a>'))


TRACKED = "/a?utm_source=x+y&utm_medium=z"
PLAIN = page(article("Tea"), "/a")
SAME = {
    "echo as asked": (sharing("/a"), TRACKED, sharing(TRACKED)),
    "handed on": (handing_on(""), "/a?reply=23", handing_on("?reply=23")),
    "late title": (
        html(article("Tea"), "/a", "Tea"),
        "/a?x",
        html(f"{article('Tea')}<title>Tea</title>", "/a").replace("<title></title>", ""),
    ),
    "empty template": (PLAIN, "/a?x", page(article("Tea", '<template id="B:0"></template>'), "/a")),
    "race": (
        html(f"<main>{article('Tea')}</main><footer>Open daily</footer>", "/a", "Tea"),
        "/a?x",
        streamed(article("Tea")),
    ),
    "amp": (
        page(article("Tea", '<img src="/t.jpg">'), "/a", "<script>count({site: 7})</script>"),
        "/a/amp",
        amp('<amp-img src="/t.jpg"><noscript><img src="/t.jpg"></noscript></amp-img>'),
    ),
}


@pytest.mark.parametrize("kind", SAME)
@pytest.mark.parametrize("order", [1, -1])
def test_pages_that_merge(web, kind, order):
    original, path, copy = SAME[kind]
    site = Site()
    for address, body in [("/a", original), (path, copy)][::order]:
        site.add(address, body, "tea")
    assert crawl(web, site).contents == ["tea"]


def test_equal_markup_in_another_folder_is_no_error_under_a_declaration(web):
    site = Site()
    extra = '<img src="_images/pot.png"><a href="_sources/tea.rst.txt">Page source</a>'
    for version in ("1.2", "stable"):
        site.add(f"/{version}/tea.html", page(article("Tea", extra), "/stable/tea.html"), "tea")
    result = crawl(web, site)
    assert result.contents == ["tea"]
    assert result.pages["/1.2/tea.html"]["findings"] == ["declaration-relative"]


@pytest.mark.parametrize("tools", [("raw",), ("raw", "blame", "log")])
def test_two_values_of_a_parameter_are_a_choice_without_a_declaration(web, tools):
    site = Site()
    for query, content in (("", ""), ("?rev=1", "first"), ("?rev=2", "second")):
        links = "".join(f'<a href="/{tool}{query}">{tool}</a>' for tool in tools)
        site.add(f"/file{query}", page(article("File", links)), content)
    result = web.crawl(site, Listed, **IN_ORDER)
    assert result.pages["/file?rev=1"]["group"] != result.pages["/file?rev=2"]["group"]


@pytest.mark.parametrize("label", ["Another tea", None])
def test_a_rotating_link_that_also_hands_on_the_query(web, label):
    def story(number, visit):
        query = "".join(visit.path.partition("?")[1:])
        text = label or prose(visit.number, 1)
        card = f'<div class="pick"><a href="/tea/{900 + visit.number}{query}">{text}</a></div>'
        return page(article(f"Tea {number}", card), f"/tea/{number}")

    site = Site()
    for number in range(4):
        for query in ("", "?via=mail", "?via=feed&n=2"):
            site.add(f"/tea/{number}{query}", partial(story, number), f"tea {number}")
    assert crawl(web, site).contents == every_content(site)


@pytest.mark.parametrize("spelling", [";jsessionid={}", "?PHPSESSID={}", "?basket={}"])
def test_a_session_id_in_every_link(web, spelling):
    def shelf(number, session, visit):
        suffix = spelling.format(session or visit.chance().randbytes(16).hex().upper())
        links = "".join(f'<a href="/shelf/{n}{suffix}">Shelf {n}</a>' for n in range(10, 15))
        content = article(f"Shelf {number}", f'{links}<img src="/{number}.jpg{suffix}">')
        return page(content, head=f'<script src="/app.js{suffix}"></script>')

    site = Site()
    for number in range(3):
        site.add(f"/shelf/{number}", partial(shelf, number, ""), f"shelf {number}")
        for session in ("A1" * 16, "B2" * 16):
            path = f"/shelf/{number}{spelling.format(session)}"
            site.add(path, partial(shelf, number, session), f"shelf {number}")
    result = crawl(web, site)
    assert result.contents == every_content(site)
    assert result.requests == len(site.linked) + 1


def api(envelope):
    def record(number, visit):
        data = {"name": f"Tea {number % 3}", "text": prose(number % 3), "stock": number}
        items = [("meta", envelope(visit)), ("data", data)][:: -1 if "?" in visit.path else 1]
        return Answer(json.dumps(dict(items), indent="?" in visit.path), content_type=JSON)

    site = Site()
    for number in range(6):
        for query in ("", "?pretty=1"):
            site.add(f"/api/{number}{query}", partial(record, number), f"record {number}")
    return site


def test_the_noise_of_a_json_reply_is_measured(web):
    site = api(lambda visit: {"request_id": token(visit), "took": visit.number, "self": visit.path})
    assert crawl(web, site).contents == every_content(site)


def test_a_path_in_json_is_suggested_and_can_be_ignored(web):
    site = api(lambda visit: {"cache": {"node": 1 + ("?" in visit.path)}})
    first = crawl(web, site)
    assert len(first.items) == 12
    assert "-s CANONBOT_IGNORE_JSON=meta.cache.node" in summarise(first.summary)
    for path in ("meta.cache.node", "$.meta", "*.node"):
        assert crawl(web, site, CANONBOT_IGNORE_JSON=path).contents == every_content(site)


def counted(refusals):
    def story(number, visit):
        if visit.repeat and refusals:
            return Answer(status=refusals.pop())
        return page(article(f"Story {number}", view_counter(visit)), f"/story/{number}")

    site = Site()
    for number in range(12):
        for query in ("", "?from=feed"):
            site.add(f"/story/{number}{query}", partial(story, number), f"story {number}")
    return site


def test_a_failed_second_fetch_settles_nothing(web):
    site = counted([429, 429])
    result = crawl(web, site, RETRY_ENABLED=False)
    assert result.contents == sorted([*every_content(site), "story 0"])
    assert "target-unverified" in result.pages["/story/0?from=feed"]["findings"]


def test_pages_that_wait_for_a_refused_fetch_still_get_their_turn(web):
    site = counted([429] * 4)
    result = web.crawl(site, Listed, RETRY_ENABLED=False)
    assert sorted(set(result.contents)) == every_content(site)
    assert len(result.contents) <= len(every_content(site)) + 2


def test_what_could_not_be_measured_is_not_said_to_differ(web):
    site = counted([])
    site.add("/story/0?page=x", page(article("Story 0", "<p>Now $5.00</p>"), "/story/0"), "offer")
    result = crawl(web, site, CANONBOT_NOISE_BUDGET=0)
    findings, lost = result.summary["findings"], result.summary["lost_on_trust"]
    assert (findings["target-unverified"], findings["target-differs"]) == (12, 1)
    assert (lost["count"], lost["unverified"]) == (1, 12)
    assert "would have lost 1 page." in summarise(result.summary)
    assert "Could not be verified against" in explain(result.folder, "/story/3?from=feed")


def test_a_block_that_follows_the_visitor_gets_a_selector_under_only_new(web, tmp_path):
    def product(number, day, visit):
        seen = [(number + day + step) % 20 for step in range(1, 2 + (number + day) % 3)]
        cards = "".join(f'<li><a href="/p/{n}">Lamp {n}</a> <b>${n}.00</b></li>' for n in seen)
        return page(article(f"Lamp {number}", f'<div class="seen"><ul>{cards}</ul></div>'))

    def shop(day):
        site = Site()
        for number in range(20):
            site.add(f"/p/{number}", partial(product, number, day))
        return site

    settings = {"CANONBOT_ONLY_NEW": True, "CANONBOT_STATE": str(tmp_path / "state")}
    site = shop(0)
    web.crawl(site, Listed, **settings)
    second = web.crawl(web.replace(site, shop(1)), Listed, **settings)
    assert len(second.items) == 20
    assert "-s CANONBOT_IGNORE_SELECTOR=div.seen" in summarise(second.summary)
    assert "Changed since the last delivery" in explain(second.folder, "/p/3")
