"""Most pages get only a glance. From night to night, that changes nothing for their records."""

import pytest

from tests.harness import IN_ORDER
from tests.records.nightly import Indexer, Nightly
from testsite.site import Site, html, prose
from testsite.sites.template import article, page

PADDING = f"<style>{'p { margin: 0 }' * 20}</style>"
OPEN_FONTS = "".join(f'<p><font color="#{number:06}">A line' for number in range(3_000))


@pytest.fixture
def nightly(web, tmp_path):
    return Nightly(web, str(tmp_path / "state"), Indexer, CANONBOT_URL_FIELD="url", **IN_ORDER)


def linking(pages):
    site = Site()
    for path, markup in pages.items():
        site.add(path, markup)
    return site


def stories(*names):
    return {f"/{name}": page(article(f"Story {name}")) for name in names}


@pytest.mark.parametrize("text", ["", prose("wait", 6)], ids=["shell", "text"])
def test_a_challenge_whose_copies_stay_apart_is_a_notice(nightly, text):
    def challenge(path):
        body = f"<h1>One moment</h1>{text}<script>check({bool(text) and path!r})</script>"
        return html(body, title="Wait", head=PADDING)

    nightly.crawl(linking(stories(*"abc")))
    assert nightly.crawl(linking({path: challenge(path) for path in stories(*"abc")})) == []
    assert nightly.rows == []


@pytest.mark.parametrize("tag", ["h1", "h2"])
@pytest.mark.parametrize("logo", ["Shop", '<a href="/">Shop</a>'])
def test_a_notice_under_the_title_and_the_logo_that_all_pages_have(nightly, logo, tag):
    def framed(heading, paragraphs=6):
        text = "".join(f"<p>{prose((heading, number))}</p>" for number in range(paragraphs))
        main = f"<{tag}>{heading}</{tag}>{text}"
        return html(f"<header><h1>{logo}</h1></header><main>{main}</main>", title="Catalogue")

    nightly.crawl(linking({f"/{name}": framed(f"Story {name}") for name in "abcd"}))
    assert nightly.crawl(linking({f"/{name}": framed("Closed", 1) for name in "abcd"})) == []
    assert nightly.rows == []


def test_a_page_past_a_limit_does_not_keep_others_from_going(nightly):
    large = {"/large": page(article("Large", OPEN_FONTS))}
    nightly.crawl(linking(stories(*"abc") | large))
    nightly.crawl(linking(stories(*"ac") | large))
    assert nightly.changes == [("gone", "/b")]


def test_a_page_that_was_past_a_limit_is_changed_once(nightly):
    class Paragraph(Indexer):
        def items(self, response):
            yield {"url": response.url, "text": response.css("article > p::text").get()}

    nightly.spider = Paragraph
    nightly.crawl(linking({"/a": page(article("Tea", OPEN_FONTS))}))
    for expected in ([("changed", "/a")], []):
        nightly.crawl(linking({"/a": page(f"<h1>Tea</h1><p>{prose('edited', 6)}</p>")}))
        assert nightly.changes == expected


@pytest.mark.parametrize(("title", "other_heading"), [("Tea", "Tea"), ("Tea | Shop", "Mate")])
def test_a_record_stays_where_it_is_when_a_new_copy_comes_first(nightly, title, other_heading):
    def tea(heading, title, seed):
        return html(f"<main><h1>{heading}</h1><p>{prose(seed, 6)}</p></main>", title=title)

    other = {"/b": tea(other_heading, other_heading, "b")}
    nightly.crawl(linking({"/a": tea("Tea", "Tea", "a")} | other))
    copies = dict.fromkeys(("/a?ref=mail", "/a"), tea("Tea", title, "a"))
    assert (nightly.crawl(linking(copies | other)), nightly.rows) == ([], [])
