"""Pages that must merge, each with twins that must stay apart."""

import json

import pytest

from canonbot.core.compare.ties import Tie
from tests.pages import contrast
from testsite.sites.template import article, page


def is_same(a, b, paths=("/a", "/b"), tie=Tie.NONE):
    pages = [page(article("Tea", extra)) for extra in (a, b)]
    verdicts = {contrast(*pages, paths, tie=tie).same}
    if tie is not Tie.DECLARES:
        verdicts.add(contrast(*pages[::-1], paths[::-1], tie=tie).same)
    (verdict,) = verdicts
    return verdict


def menu(names, folder="", tag="nav"):
    links = "".join(f'<li><a href="{folder}/{name}">{name}</a></li>' for name in names)
    return f"<{tag}><ul>{links}</ul></{tag.split()[0]}>"


PAGES = ["Install", "Brewing", "Storing"]


@pytest.mark.parametrize("tag", ["nav", 'div role="navigation"'])
def test_a_menu_inside_the_content_is_boilerplate(tag):
    assert is_same(menu(PAGES, "/1.0", tag), menu(PAGES, "/latest", tag))
    assert is_same(menu(PAGES, tag=tag), menu([*PAGES, "Serving"], tag=tag))


def test_a_menu_is_content_where_it_is_what_the_page_has():
    lists = [page(f"<h1>Contents</h1>{menu(PAGES, folder)}") for folder in ("/1.0", "/latest")]
    assert not contrast(*lists).same
    assert not is_same(*(menu([f"{letter} is for this" * 3] * 12) for letter in "AB"))
    assert not is_same(menu(PAGES, "/a"), menu(PAGES, "/b"))
    assert not is_same(menu(PAGES, "/1.0", "div"), menu(PAGES, "/latest", "div"))


@pytest.mark.parametrize(
    "entry",
    [
        '<a href="/large">Large ${}.00</a>',
        '<a href="/manual-{}.pdf">Manual</a>',
        '<a href="/zoom"><img src="/photo-{}.jpg"></a>',
        '<a href="/shop">Shop</a> {} left',
        '<a href="/a?size={0}">{0}</a>',
        '<a href="/m">M ({} left)</a>',
    ],
)
def test_a_menu_hides_no_price_download_picture_or_plain_text(entry):
    assert not is_same(*(f"<nav>{entry.format(n)}</nav>" for n in (1, 2)))


def icons(lines, mark='aria-hidden="true"', cell="{}"):
    return "".join(cell.format(f'<svg {mark}><path d="M0 {line}"/></svg>') for line in lines)


def test_the_icons_of_a_sprite_have_no_order():
    for tag, mark, holder in (("svg", 'aria-hidden="true"', "div"), ("symbol", "", "svg")):
        icon = f'<{tag} id="{{0}}" {mark}><path d="M{{0}}"/></{tag}>'
        sprites = ("".join(map(icon.format, names)) for names in ("abc", "cab"))
        assert is_same(*(f"<{holder}>{sprite}</{holder}>" for sprite in sprites))


def test_icons_that_say_something_still_count():
    assert not is_same(icons("11"), icons("12"))
    assert not is_same(*(f"<div>{icons(lines, 'id=result')}</div>" for lines in ("12", "21")))
    assert not is_same(*(icons(lines, 'id="mark"', "<p>{}</p>") for lines in ("12", "21")))
    assert not is_same(icons("12", ""), icons("21", ""))
    assert not is_same(icons("12", cell="<p>{}</p>"), icons("21", cell="<p>{}</p>"))
    assert not is_same(icons("12", cell="{} Wi-Fi"), icons("21", cell="{} Wi-Fi"))


def test_only_a_whole_plain_note_may_name_the_address():
    def merges(copy, original=""):
        return is_same(copy, original, ("/w/Chai", "/w/Tea"), Tie.DECLARES)

    link = '<a href="/w/Chai?go=no">{}</a>'.format
    assert merges(f"<p>Redirected from {link('Chai')}</p>")
    assert not merges(f"<p>{link('<img src=/chai.jpg>')}</p>")
    assert not merges(f"<p>{link('Buy for $5')}</p>")
    assert not merges(f"<p>Sold out <b>Tin</b> {link('Tell me')}</p>", "<p><b>Tin</b></p>")


def test_a_form_that_shows_a_record_is_no_comment_form():
    form = '<form><input readonly name="to" value="{}"><textarea disabled>Paid</textarea></form>'
    assert not is_same(form.format("Ann"), form.format("Bo"))


def test_links_that_are_escaped_in_another_encoding_still_differ():
    assert not is_same(*(f'<a href="/get/{name}">Get</a>' for name in ("%B2%E8", "%BE%C6")))


def payload(data):
    return f"<script>window.context = {json.dumps(data)}</script>"


def test_a_route_may_keep_the_same_object_under_its_own_name():
    record = {"p": {"name": "Tea", "price": 9.5}, "related": [{"id": 1}, {"id": 2}]}
    own, declared = payload({"loaded": {"cp": record}}), payload({"loaded": {"p": record}})
    paths = ("/c/teas/oolong", "/p/oolong")
    assert is_same(own, declared, paths, Tie.DECLARES)
    assert not is_same(own, declared, paths)
    assert not is_same(own.replace("9.5", "8.5"), declared, paths, Tie.DECLARES)
    assert not is_same(own, declared, ("/p/oolong", "/p/oolong"), Tie.ADDRESS)
    assert not is_same(own, declared, ("/p/oolong-xl", "/p/oolong"), Tie.DECLARES)
    prices = (payload({"prices": {name: {"net": 40, "tax": 8}}}) for name in ("GBP", "USD"))
    assert not is_same(*prices, paths, Tie.DECLARES)
    assert not is_same(payload({"inStock": True}), payload({"soldOut": True}), paths, Tie.DECLARES)


def test_the_address_is_an_echo_without_its_scheme():
    paths = ("/sale/p/1", "/p/1")
    own, declared = (payload({"share": f"shop.test{path}"}) for path in paths)
    assert is_same(own, declared, paths, Tie.DECLARES)
    assert not is_same(own.replace("p/1", "p/2"), declared, paths, Tie.DECLARES)


CONTROLS = {
    "a toggle": (
        ("/t", '<a href="?sort=date">By date</a>'),
        ("/t?sort=date", '<a href="?sort=thread">By thread</a>'),
    ),
    "a toggle back": (
        ("/t?id=7", '<a href="?id=7&compact=1">Compact</a>'),
        ("/t?id=7&compact=1", '<a href="?id=7">Roomy</a>'),
    ),
    "a column's link": (
        ("/t?C=N;O=A", '<a href="?C=N;O=D">Name</a> <a href="?C=S;O=A">Size</a>'),
        ("/t?C=S;O=A", '<a href="?C=N;O=A">Name</a> <a href="?C=S;O=D">Size</a>'),
    ),
    "a tab that is no link": (
        ("/t", '<b>Specs</b> <a href="?tab=care">Care</a>'),
        ("/t?tab=care", '<a href="/t">Specs</a> <b>Care</b>'),
    ),
    "the next page": (
        ("/t?page=2", '<a href="?page=3">Next</a>'),
        ("/t?page=2&ref=mail", '<a href="?ref=mail&page=3">Next</a>'),
    ),
}
NO_CONTROLS = {
    "the word sought": (
        ("/t?q=oak", '<a href="?q=oak">oak</a>'),
        ("/t?q=elm", '<a href="?q=elm">elm</a>'),
    ),
    "a card's two sides": (
        ("/t?side=front", '<a href="?side=back">der Hund</a>'),
        ("/t?side=back", '<a href="?side=front">the dog</a>'),
    ),
    "a chosen option": tuple(
        (f"/t?size={size}", f"<select><option selected>{size}</option></select>") for size in "SM"
    ),
    "a price in the label": (
        ("/t", '<a href="?size=large">Large: $14</a>'),
        ("/t?size=large", '<a href="/t">Small: $12</a>'),
    ),
    "a picture": (
        ("/t", '<a href="?side=back"><img src="/front.jpg"></a>'),
        ("/t?side=back", '<a href="/t"><img src="/back.jpg"></a>'),
    ),
    "another record": (
        ("/t?title=Oak", '<a href="?title=Elm">More</a>'),
        ("/t?title=Oak&edition=old", '<a href="?title=Elm&edition=old">More</a>'),
    ),
    "the next photo": (
        ("/t?photo=1", '<a href="?photo=2">Next</a>'),
        ("/t?photo=2", '<a href="?photo=1">Back</a>'),
    ),
    "another path": (
        ("/t", '<a href="/u?sort=date">By date</a>'),
        ("/t?sort=date", '<a href="/u?sort=thread">By thread</a>'),
    ),
    "another next page": (
        ("/t", '<a href="?page=2">Last</a>'),
        ("/t?ref=mail", '<a href="?ref=mail&page=9">Last</a>'),
    ),
}


@pytest.mark.parametrize("name", [*CONTROLS, *NO_CONTROLS])
def test_a_control_for_the_page_itself_is_an_echo(name):
    paths, extras = zip(*{**CONTROLS, **NO_CONTROLS}[name], strict=True)
    assert is_same(*extras, paths) == (name in CONTROLS)
    assert not is_same(f"{extras[0]}<p>One more word.</p>", extras[1], paths)


def test_where_a_datetime_says_the_time_its_wording_is_no_change():
    def is_unchanged(old, new, tag="time", moments=("2026-03-20T08:00Z",) * 2):
        parts = (
            f'<{tag} datetime="{m}">{t}</{tag}>' for m, t in zip(moments, (old, new), strict=True)
        )
        then, now = (page(article("Tea", part)) for part in parts)
        return contrast(now, then).same

    assert is_unchanged("2 days ago", "3 days ago")
    assert is_unchanged("<b>vor 23 Stunden</b>", "<b>vor 1 Tag</b>", "relative-time")
    assert is_unchanged("9天前", "10天前")
    assert not is_unchanged("From $20", "From $90")
    assert not is_unchanged("Opened 2 days ago", "Closed 3 days ago")
    assert not is_unchanged("Available", "Sold out")
    assert not is_unchanged("20 Dec", "21 Dec, cancelled")
    assert not is_unchanged("2 seats left", "1 seat left")
    assert not is_unchanged("2 days ago", "3 days ago", moments=("2026-03-20", "2026-03-19"))
    assert not is_unchanged("Ships in 2 days", "Ships in 3 days", moments=("", ""))
    assert not is_unchanged("Ships in 2 days", "Ships in 3 days", "ins")
    assert not is_unchanged("14:30", "16:45", moments=("2026-03-20",) * 2)


def test_a_path_that_grows_by_its_own_link_gives_one_content():
    link = '<a href="partner.test/terms/">Partner</a><img src="seal.png">'
    step = "partner.test/terms/"
    assert is_same(link, link, ("/legal/", f"/legal/{step}{step}"))
    assert not is_same(link, link, ("/legal/", "/archive/legal/"))
    assert not is_same(link, f"{link}<p>More</p>", ("/legal/", f"/legal/{step}"))
    book = '<a href="next/">Next</a><img src="page.jpg">'
    assert not is_same(book, book, ("/book/", "/book/next/"))
    siblings = '<a href="../oak/">Oak</a><a href="../elm/">Elm</a><img src="photo.jpg">'
    assert not is_same(siblings, siblings, ("/oak/", "/elm/"))


@pytest.mark.parametrize(
    ("long", "short", "same"),
    [("86c2de823f17ab0e", "86c2de823f", True), ("abc12345", "abc1234", False)],
)
def test_a_long_id_may_be_spelled_shorter_even_in_the_heading(long, short, same):
    pages = (page(f"<h1>Ticket {one}</h1>{article('Tea')}") for one in (long, short))
    assert contrast(*pages, (f"/ticket/{long}", f"/ticket/{short}")).same is same
