"""Most pages get only a glance. From night to night, that changes nothing for their records."""

import asyncio
import hashlib
from uuid import uuid4

import pytest

from canonbot.core.pages import Reply
from canonbot.core.reader import Reader
from canonbot.stores.records import VisitedPage
from tests.harness import IN_ORDER
from tests.records.nightly import Indexer, Lister, Nightly
from testsite.site import Answer, Site, html, prose, redirect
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


@pytest.mark.parametrize("title", ["Catalogue", "Shop"])
@pytest.mark.parametrize("logo", ["Shop", '<a href="/">Shop</a>'])
def test_a_notice_under_the_title_and_the_logo_that_all_pages_have(nightly, logo, title):
    def framed(heading):
        main = f"<h1>{heading}</h1><p>{prose(heading, 6)}</p>"
        return html(f"<header><h1>{logo}</h1></header><main>{main}</main>", title=title)

    nightly.crawl(linking({f"/{name}": framed(f"Story {name}") for name in "abcd"}))
    assert nightly.crawl(linking({f"/{name}": framed("Closed") for name in "abcd"})) == []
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


class Variants(Indexer):
    def items(self, response):
        (item,) = super().items(response)
        yield item | {"price": response.css("script::text").get()}


@pytest.mark.parametrize("heading", ["Shirt", "Linen shirt"])
def test_variants_that_are_rewritten_together_are_no_notice(nightly, heading):
    def shirts(heading, seed):
        text = "".join(f"<p>{prose((seed, number))}</p>" for number in range(6))
        body = f"<h1>{heading}</h1>{text}<script>var price = %d</script>"
        return linking({f"/shirt?size={size}": page(body % size) for size in (1, 2, 3)})

    nightly.spider = Variants
    nightly.crawl(shirts("Shirt", "old"))
    assert len(nightly.crawl(shirts(heading, "new"))) == 3
    assert [change for change, _ in nightly.changes] == ["changed"] * 3


def test_the_heading_of_an_advert_does_not_make_a_page_another(nightly):
    def lists(advert, order):
        aside = f"<aside><h1>{advert}</h1></aside>"
        names = ["Green", "Offers"][::order]
        main = "<main><h1>%s</h1><li class='row'>a 1</li>" + f"<p>{prose(1, 6)}</p></main>{aside}"
        return linking({f"/{name}": html(main % name, title=f"{name} | Shop") for name in names})

    nightly.spider = Lister
    nightly.settings |= {"CANONBOT_ITEM_KEY": "sku", "CANONBOT_URL_FIELD": ""}
    nightly.crawl(lists("Mate is half price", 1))
    assert nightly.crawl(lists("Cocoa is new", -1)) == []


def test_a_night_with_no_spool_leaves_no_page_unread_for_good(nightly):
    pages = stories("a")
    nightly.crawl(linking(pages))
    nightly.crawl(linking(pages | {"/a?ref=1": pages["/a"]}), CANONBOT_SPOOL_MB=0)
    assert nightly.crawl(linking(pages | {"/a?ref=2": pages["/a"]})) == []


def test_the_only_list_of_a_site_may_be_emptied(nightly, tmp_path):
    def shelf(names):
        lines = "".join(f"<li class='row'>{name * 3} 1</li>" for name in names)
        return Site(routes={"/teas": lambda _: Answer(page(f"<h1>Teas</h1><ul>{lines}</ul>"))})

    nightly.spider = Lister
    nightly.settings |= {"CANONBOT_ITEM_KEY": "sku", "CANONBOT_GONE_AFTER": 1}
    nightly.crawl(shelf("abcdef"), ["/teas"], JOBDIR=str(tmp_path / "job"))
    nightly.crawl(shelf(""), ["/teas"])
    assert [change for change, _ in nightly.changes] == ["gone"] * 6


def test_a_page_that_is_known_only_by_its_first_keys_has_kept_its_name():
    markup = html(f'<h1><a href="/">Shop</a></h1><main>{article("Tea")}</main>', title="Tea | Shop")
    reply = Reply("http://shop.test/tea", 200, markup.encode(), "utf-8")
    as_migrated = VisitedPage(Reader().read(reply).headings[:2])
    assert as_migrated.is_named_as(Reader().reading(reply, may_defer=True).page)


@pytest.mark.parametrize("odd", ["/a", "/e"])
def test_a_challenge_that_matches_none_of_the_others_is_known_by_their_name(nightly, odd):
    pages = stories(*"abcde")
    nightly.crawl(linking(pages))
    wall = dict.fromkeys(pages, page(article("One moment")))
    wall[odd] = page(article("One moment", "<p>Your request has the number 7.</p>"))
    assert (nightly.crawl(linking(wall)), nightly.rows) == ([], [])


def test_a_challenge_with_a_request_id_is_a_notice_though_no_noise_can_be_measured(nightly):
    def challenge(path):
        ray = hashlib.md5(path.encode()).hexdigest()[:16]
        return html(f"<h1>One moment</h1><p>Enable cookies. Ray ID: {ray}</p>", title="Wait")

    pages = stories(*"abcde")
    nightly.crawl(linking(pages))
    wall = linking({path: challenge(path) for path in pages})
    assert (nightly.crawl(wall, CANONBOT_NOISE_BUDGET=0), nightly.rows) == ([], [])


def test_an_error_inside_the_theme_is_a_notice_though_each_page_keeps_its_title(nightly):
    def broken(number, path):
        banner = f"<div>{prose(number, 1)}</div>"
        return html(f"{banner}<main>The template has failed</main>", path, title=path[1:])

    pages = stories(*"abcde")
    nightly.crawl(linking(pages))
    wall = linking({path: broken(number, path) for number, path in enumerate(pages)})
    assert (nightly.crawl(wall), nightly.rows) == ([], [])


def test_a_time_in_the_code_of_a_notice_does_not_count(nightly):
    def broken(number, path):
        code = f'<script>var id = "{uuid4()}-{1_800_000_000 + number}"</script>'
        return html("<main>The template has failed</main>", title=path[1:], head=code)

    pages = stories(*"abcde")
    nightly.crawl(linking(pages))
    wall = linking({path: broken(number, path) for number, path in enumerate(pages)})
    assert (nightly.crawl(wall), nightly.rows) == ([], [])


def test_a_record_moves_at_once_to_a_canonical_that_only_its_copy_leads_to(nightly):
    nightly.crawl(linking({"/old": page(article("Tea"), "/old")}))
    moved = linking({"/green/new": page(article("Tea"), "/new")})
    moved.add("/new", page(article("Tea"), "/new"), linked=False)
    moved.add("/old", redirect("/new"), linked=False)
    nightly.crawl(moved)
    assert nightly.changes == [("gone", "/old"), ("new", "/new")]


def test_an_equal_item_keeps_its_url_though_noise_keeps_the_pages_apart(nightly):
    def site(cheers, *paths):
        def answer(visit):
            turn = (visit.path == "/green") + visit.repeat
            return page(article("Tea", f"<q>{cheers[turn % 2]}</q>"))

        return linking(dict.fromkeys(paths, answer))

    class Prose(Indexer):
        def items(self, response):
            yield {"url": response.url, "text": " ".join(response.css("main p::text").getall())}

    nightly.spider = Prose
    nightly.settings["CANONBOT_DROP_EQUAL_ITEMS"] = True
    nightly.crawl(site(("Bravo", "Hurrah"), "/tea"))
    nightly.crawl(site(("Cheers", "Welcome"), "/green", "/tea"))
    assert nightly.changes == []


def with_a_box(name, tag, sentences, own):
    main = f"<main><{tag}>{name}</{tag}><p>{prose(1, sentences)}</p></main>"
    return html(f"{main}<div>{own}</div>", title=name)


RENAMED = {
    "a price outside main": lambda name, n: with_a_box(name, "b", 1, f"<b>${n}.00</b>"),
    "a size beside a long text": lambda name, n: with_a_box(name, "b", 9, f"<i>Size {n}</i>"),
    "a size under a heading": lambda name, n: with_a_box(name, "h1", 1, f"<i>Size {n}</i>"),
    "a number in code": lambda name, n: html(f"<h1>{name}</h1><script>map({n})</script>"),
}


@pytest.mark.parametrize("difference", RENAMED)
def test_pages_that_are_renamed_together_are_no_notice(nightly, difference):
    class Whole(Indexer):
        def items(self, response):
            yield {"url": response.url, "html": response.text}

    def site(name):
        return linking({f"/v/{n}": RENAMED[difference](name, n) for n in range(21, 25)})

    nightly.spider = Whole
    nightly.crawl(site("Old name"))
    nightly.crawl(site("New name"))
    assert nightly.changes == [("changed", f"/v/{n}") for n in range(21, 25)]


@pytest.mark.parametrize("edited", ["We now charge more", "The fee is $90"])
def test_a_counter_does_not_hide_an_edit_in_the_paragraph_beside_it(nightly, edited):
    def terms(text):
        return lambda visit: page(article("Terms", f"<p>{text}</p><p>{visit.number} views</p>"))

    class Text(Indexer):
        def items(self, response):
            yield {"url": response.url, "text": response.css("main p::text").getall()[-2]}

    nightly.spider = Text
    nightly.settings["CANONBOT_DROP_EQUAL_ITEMS"] = True
    nightly.crawl(linking({"/terms": terms("The fee is $20")}))
    nightly.crawl(linking({"/archive": terms("The fee is $20"), "/terms": terms(edited)}))
    assert nightly.changes == [("changed", "/terms"), ("new", "/archive")]


def test_a_print_view_that_lacks_a_part_does_not_overwrite_its_page(nightly):
    class Whole(Indexer):
        def items(self, response):
            yield {"url": response.url, "text": " ".join(response.css("p::text").getall())}

    def site(stock):
        shown = f'<a href="/print/7">Print</a><p>{stock}</p>'
        made = linking({"/tea": page(article("Tea", shown), "/tea")})
        made.add("/print/7", html(article("Tea"), "/tea"), linked=False)
        return made

    nightly.spider = Whole
    assert len({item["url"] for item in nightly.crawl(site("In stock"))}) == 2
    for stock, changes in (("In stock", []), ("Sold out", [("changed", "/tea")]), ("Sold out", [])):
        nightly.crawl(site(stock))
        assert nightly.changes == changes


@pytest.mark.parametrize("orders", [("view", "view"), ("page", "view", "page")])
def test_a_print_view_that_comes_first_does_not_stand_for_its_page(nightly, orders):
    class Markup(Indexer):
        def items(self, response):
            yield {"url": response.url, "html": response.text}

    nightly.spider, table = Markup, {}
    for price, first in enumerate(orders, 20):
        site = Site()
        site.add("/print/7", html(article("Tea"), "/tea"), linked=first == "view")
        site.add(
            "/tea", page(article("Tea", f'<a href="/print/7">Print</a><p>${price}</p>'), "/tea")
        )
        table |= {item["url"]: item["html"] for item in nightly.crawl(site)}
        assert f"${price}" in table[f"{nightly.site.origin}/tea"]


@pytest.mark.parametrize("drops_equal_items", [False, True])
def test_a_print_view_that_overtakes_its_page_does_not_take_its_record(nightly, drops_equal_items):
    view_is_through = asyncio.Event()

    class Late(Indexer):
        async def parse(self, response):
            if response.url.endswith("/tea"):
                yield self.follow(response, "/print/7")
                await asyncio.wait_for(view_is_through.wait(), 10)
            yield {"url": response.url, "text": response.css("p::text").get()}

    class Signal:
        def process_item(self, item):
            view_is_through.set()
            return item

    site = linking({"/tea": page(article("Tea", '<a href="/print/7">Print</a><p>$5</p>'), "/tea")})
    site.add("/print/7", html(article("Tea"), "/tea"), linked=False)
    nightly.spider = Late
    nightly.settings["CANONBOT_DROP_EQUAL_ITEMS"] = drops_equal_items
    items = nightly.crawl(site, ["/tea"], ITEM_PIPELINES={Signal: 300})
    assert [item["url"] for item in items] == [f"{site.origin}/print/7", f"{site.origin}/tea"]
