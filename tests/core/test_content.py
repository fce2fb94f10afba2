import re
from base64 import urlsafe_b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canonbot.core.compare.diffs import hunks
from canonbot.core.compare.ties import Tie
from canonbot.core.content.document import Selectors
from canonbot.core.content.money import holds_money
from canonbot.core.reader import Reader
from tests.pages import ORIGIN, contrast, read
from testsite.site import html, prose
from testsite.sites.template import article, page

CONTENT = [
    "<p>It is %s.</p>",
    "<table><tr><td>%s</td></tr></table>",
    "<ul><li>%s</li></ul>",
    "<pre>%s</pre>",
    '<img src="/%s.jpg">',
    '<img src="/blank.gif" data-normal="/%s.jpg">',
    '<picture><source srcset="/%s.webp 2x"></picture>',
    '<div style="background:url(/%s.jpg)"></div>',
    '<video poster="/%s.jpg"></video>',
    '<iframe src="/embed/%s"></iframe>',
    '<a href="/files/%s">Download</a>',
    "<form>%s</form>",
    "<aside>%s</aside>",
    "<header>%s</header>",
    '<input type="radio" name="size" value="%s" checked>',
    '<input type="hidden" name="variant" value="%s">',
    '<span itemprop="price" content="%s"></span>',
    '<script type="application/ld+json">{"sku": "%s"}</script>',
    '<script>show({price: "%s"})</script>',
    '<div class="section--withoutSidebar">%s</div>',
    '<img src="/blank.gif" zoomfile="/%s.jpg">',
    '<object><param name="movie" value="/%s.swf"></object>',
    '<video-box videoid="%s"></video-box>',
    '<form action="/files/%s.zip"><button>Download</button></form>',
    """<button onclick="location.href='/get/%s'">Download</button>""",
    '<button aria-checked="true" aria-label="%s"></button>',
    "<script>start({store: {phone: '%s'}})</script>",
    "<script>$(function () { draw('%s') })</script>",
    '<script>feed.push([1, "4:{\\"town\\":\\"%s\\"}\\n"])</script>',
    '<script type="application/json">{"%s": {"price": 5}}</script>',
    "<noscript>%s</noscript>",
    '<amp-img src="/%s.jpg"></amp-img>',
    '<script>play("/shows/%s.m3u8?token=1")</script>',
    f"<noscript><p>{prose(1, 6)} %s</p></noscript>",
    """<div id="app" data-page='{"props": {"address": "%s"}}'></div>""",
    """<shop-island props='{"address": [0, "%s"]}'></shop-island>""",
    """<section x-data="{town: '%s'}"></section>""",
    '<amp-youtube data-videoid="%s"></amp-youtube>',
    '<span role="img" aria-label="%s of 5 stars"></span>',
    '<div title="Rated %s out of 5"><i></i></div>',
    '<meter value="%s"></meter>',
    '<ol start="%s"><li>Boil</li></ol>',
    '<svg><image href="/%s.png"/></svg>',
    '<svg><use xlink:href="#%s"/></svg>',
    '<svg><path d="M0 %s"/></svg>',
    '<svg><polyline points="0,%s"/></svg>',
    '<img src="/badge.png" alt="%s">',
    '<form action="/cart/add/%s"><button>Buy</button></form>',
]
BOILERPLATE = [
    "<nav>%s</nav>",
    "<header>%s</header>",
    "<footer><p>%s</p></footer>",
    "<aside>%s</aside>",
    '<div role="navigation">%s</div>',
    '<ol class="Breadcrumbs"><li><a href="/">%s</a></li></ol>',
    '<p class="small crumb">Shop / %s / Tea</p>',
    '<div id="page-crumbs">%s</div>',
    "<h3>Reply to %s</h3><form><textarea></textarea><button>Send</button></form>",
    '<img width="1" height="1" src="/pixel?%s">',
    '<div>Here: <a href="/">Home</a> » <a href="/c/1">%s</a> » Tea</div>',
    '<aside><a href="/offer">%s for $5.00</a></aside>',
    "<style>.%s {}</style>",
    "<!-- %s -->",
    """<a href="/tea" data-track='{"slot": "%s"}'>Tea</a>""",
    '<amp-pixel src="/pixel?%s"></amp-pixel>',
]
words = st.text("abcxyz0123456789茶龙", min_size=1, max_size=8)


def fingerprint(body, **options):
    content = read(body, **options).content
    return content.digest, content.scripts, content.props


@given(
    st.lists(st.sampled_from(CONTENT), min_size=1, max_size=6),
    st.data(),
    st.lists(words, min_size=2, max_size=2, unique=True),
    st.sampled_from(list(Tie)),
)
def test_changing_a_content_block_never_merges(blocks, data, values, tie):
    changed = data.draw(st.integers(0, len(blocks) - 1))
    a, b = (
        page(article("Tea", "".join(m % (v if i == changed else i) for i, m in enumerate(blocks))))
        for v in values
    )
    assert fingerprint(a) != fingerprint(b)
    assert not contrast(a, b, ("/first/page", "/second/page"), tie=tie).same


@pytest.mark.parametrize(
    ("detailed", "bare"),
    [
        ('<img src="/a.jpg" alt="A cup">', '<img src="/a.jpg">'),
        ('<button><svg><path d="M1 1h4"/></svg></button>', ""),
        ('<form action="/search"><input name="q"></form>', ""),
    ],
)
def test_a_copy_may_lack_a_detail(detailed, bare):
    a, b = (page(article("Tea", markup)) for markup in (detailed, bare))
    assert contrast(a, b, tie=Tie.DECLARES).same
    assert not contrast(a, b, tie=Tie.NONE).same


def test_a_drawing_that_has_moved_is_a_difference():
    tick = '<svg><path d="M1 1h4"/></svg>'
    a, b = (page(article("Tea", markup)) for markup in (f"{tick}Pool", f"Pool{tick}"))
    assert not contrast(a, b, tie=Tie.DECLARES).same


@pytest.mark.parametrize("actions", [("tea?a=1", "./"), ("/shop", "/")])
def test_a_form_that_is_sent_to_its_own_page_says_nothing(actions):
    a, b = (page(article("Tea", f'<form action="{url}"></form>')) for url in actions)
    assert contrast(a, b, ("/shop/tea?a=1", "/shop/tea/"), tie=Tie.NONE).same


@pytest.mark.parametrize("action", ["%s", "/login?next=%s", "/cart/add", ""])
def test_a_form_that_repeats_the_address_is_no_difference(action):
    paths = ("/shop/tea", "/sale/tea?utm_source=mail")
    forms = (f'<form action="{action}"><button>Go</button></form>'.replace("%s", p) for p in paths)
    a, b = (page(article("Tea", form)) for form in forms)
    assert contrast(a, b, paths).same


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<div><button>Add</button></div>", "<div inert><button>Add</button></div>"),
        ('<input name="n" value="1">', '<input name="n" value="1" readonly>'),
        ('<a href="/red">Red</a>', '<a href="/red" aria-current="true">Red</a>'),
        ("<del>$10</del> $12", "$10 <del>$12</del>"),
    ],
)
def test_a_state_is_content(one, other):
    a, b = (page(article("Tea", markup)) for markup in (one, other))
    assert not contrast(a, b, tie=Tie.DECLARES).same


def test_a_part_that_a_style_hides_until_a_script_moves_it_is_content():
    late = '<div id="late" style="display: none"><aside>Ships in %d days</aside></div>'
    a, b = (html(f"<main>{article('Tea')}</main>{late % days}") for days in (1, 9))
    assert not contrast(a, b).same


def test_an_empty_xhtml_element_may_have_a_bracket_in_an_attribute():
    a, b = (html(f'{article("Tea")}<nav title="a>b"/><div>{n}</div>') for n in (1, 2))
    assert fingerprint(a, xhtml=True) != fingerprint(b, xhtml=True)


@pytest.mark.parametrize("markup", BOILERPLATE)
def test_boilerplate_is_left_out(markup):
    a, b = (html(f"{markup % word}<div>{article('Tea')}</div>") for word in ("one", "two"))
    assert fingerprint(a) == fingerprint(b)
    assert contrast(a, b).same


@pytest.mark.parametrize(
    "markup",
    [
        "<header><h1>Lamp</h1>%s</header>",
        "<nav><main>%s</main></nav>",
        "<form><h1>Lamp</h1>%s<textarea></textarea></form>",
        "<form>$5.00 %s<textarea></textarea></form>",
        "<form><textarea readonly>%s</textarea></form>",
        "<aside>$5.00 %s<button>Buy</button></aside>",
        '<div class="has-breadcrumbs"><h2>Lamp</h2>%s</div>',
        '<p class="crumb-cake crumble">%s</p>',
        "<section><footer>%s</footer></section>",
        "<h1>Blog</h1><div><header>%s</header></div>",
        "<header>Blog</header><div><header>%s</header></div>",
        "<div><footer>%s</footer></div><footer>Imprint</footer>",
        "<div><footer>$5.00 %s<button>Buy</button></footer></div>",
        '<aside>299,- %s <a href="/book">Book</a></aside>',
        f"<nav>Unclosed<p>{prose(2, 8)} %s</p>",
        '<a href="/">Home</a> » <a href="/c/1">Tea</a> » %s',
    ],
)
def test_what_only_looks_like_boilerplate_is_content(markup):
    a, b = (html(f"{markup % word}<p>{prose(1)}</p>") for word in ("one", "two"))
    assert fingerprint(a) != fingerprint(b)


@pytest.mark.parametrize(
    ("save", "encoding"),
    [
        (lambda text: text, "gb18030"),
        (lambda text: "\ufeff" + text, "utf-16-le"),
        (lambda text: "\ufeff" + text, "utf-8"),
        (lambda text: text.replace("\n", "\r\n"), "utf-8"),
        (lambda text: text.replace("\n", "\r"), "utf-8"),
        (lambda text: re.sub(r"</?\w+| \w+(?==\")", lambda m: m[0].upper(), text), "utf-8"),
        (lambda text: text.replace('"', "'"), "utf-8"),
        (lambda text: text.replace('"', ""), "utf-8"),
    ],
)
def test_a_page_saved_another_way_reads_the_same(save, encoding):
    extra = '<pre>if tea:\n  brew(茶)\n</pre><img src="/a.jpg"><noscript><img src="/b"></noscript>'
    original = page(article("龙井", extra), "/tea", "<script>\nstart()\n</script>")
    saved, clean = read(save(original), encoding=encoding), read(original)
    assert (saved.declarations, saved.content) == (clean.declarations, clean.content)


def test_the_column_of_a_tick_is_content():
    a, b = (
        page(article("Hotel", f"<table><tr><th>Pool<th>Sauna<tr>{row}</table>"))
        for row in ("<td>Yes<td>&nbsp;", "<td><td>Yes")
    )
    assert fingerprint(a) != fingerprint(b)
    assert not contrast(a, b, tie=Tie.DECLARES).same


def test_bytes_that_cannot_be_decoded_still_differ():
    red, green = (page(article("Tea", f"<p>{w}</p>")).encode("gbk") for w in ("红茶", "绿茶"))
    assert fingerprint(red) != fingerprint(green)


@pytest.mark.parametrize(
    "body", ["", html("", title="App"), html('<img src="/a">'), html('Loading<script src="a">')]
)
def test_empty_content_is_not_comparable(body):
    assert not read(body).comparable


def test_selectors():
    a, b = (page(article("Tea", f'<div class="x">{word}</div>')) for word in ("one", "two"))
    for selectors in (Selectors(content="h1, p"), Selectors(ignore=".x")):
        reader = Reader(selectors)
        assert fingerprint(a, reader=reader) == fingerprint(b, reader=reader)
    assert not read(a, reader=Reader(Selectors(content="#absent"))).comparable
    assert not read(a, reader=Reader(Selectors(ignore="*"))).comparable


def test_content_that_is_chosen_inside_chosen_content_is_read_once():
    reader = Reader(Selectors(content="div, p"))
    flat, nested = (f"{'<div>' * n}<p>Tea</p>{'</div>' * n}<p>Milk</p>" for n in (0, 500))
    assert fingerprint(flat, reader=reader) == fingerprint(nested, reader=reader)
    assert fingerprint(flat, reader=reader) != fingerprint(nested + "<p>Oat</p>", reader=reader)


@pytest.mark.parametrize(
    ("markup", "same"),
    [
        ('<a href="/share?u=http%3A%2F%2Fshop.test@">Share</a>', True),
        ('<input type="hidden" name="next" value="@">', True),
        ('<script type="application/ld+json">{"url": "http://shop.test@"}</script>', True),
        ("<p>Results for @</p>", False),
        ('<a href="@/download">Download</a>', False),
        ('<img src="/images@.jpg">', False),
        ('<img src="photo.jpg">', False),
        ('<img src="/blank.gif" data-original="2024/05/photo.jpg">', False),
        ('<img src="/a.jpg" data-ratio="1.5" data-srcset-ready="false">', True),
        ("""<img src="/a.jpg" data-sizes='{"//cdn.test/a.jpg":[9,9]}'>""", True),
    ],
)
def test_echoes_of_the_address(markup, same):
    paths = ("/one/doc", "/two/doc")
    a, b = (page(article("Tea", markup.replace("@", path))) for path in paths)
    assert contrast(a, b, paths).same is same
    assert same or read(a, paths[0]).content != read(b, paths[1]).content


@pytest.mark.parametrize(
    ("markup", "same"),
    [
        ('<a href="terms.php?part=2">Terms</a> <a href="contact">Write</a>', True),
        ('<a href="manual.pdf#page=2">Manual</a>', True),
        ('<img src="photo">', False),
    ],
)
def test_in_another_folder_a_relative_link_is_an_echo_and_a_picture_needs_a_declaration(
    markup, same
):
    body, paths = page(article("Tea", markup)), ("/one/doc", "/two/doc")
    assert read(body, paths[0]).content != read(body, paths[1]).content
    assert contrast(body, body, paths).same is same
    assert contrast(body, body, paths, tie=Tie.DECLARES).same
    assert contrast(body, body, paths, tie=Tie.SIBLINGS).same is same
    assert contrast(body, body, ("/one/doc", "/"), tie=Tie.DECLARES).same is same


def test_a_return_address_in_base64_is_an_echo():
    def linking(path):
        token = urlsafe_b64encode(f"{ORIGIN}{path}".encode()).decode().replace("=", "%2C")
        return page(article("Tea", f'<a href="/login/back/{token}/">Log in</a>'))

    paths = ("/tea", "/tea?ref=mail")
    assert contrast(*map(linking, paths), paths).same
    assert not contrast(linking("/tea"), linking("/tea?ref=mail2"), paths).same


@pytest.mark.parametrize(
    ("data", "tie", "same"),
    [
        ('{"query": {"v": "2"}}', Tie.DECLARES, True),
        ('{"query": {"v": "2"}}', Tie.NONE, False),
        ('{"query": {"v": "3"}}', Tie.DECLARES, False),
        ('{"product": {"price": "2"}}', Tie.DECLARES, False),
        ('{"@type": "Product", "size": "2"}', Tie.DECLARES, False),
    ],
)
def test_a_query_that_is_repeated_in_json(data, tie, same):
    a, b = (
        page(article("Tea"), head=f'<script type="application/json">{text}</script>')
        for text in (data, "{}")
    )
    assert contrast(a, b, ("/tea?v=2", "/tea"), tie=tie).same is same


@pytest.mark.parametrize(
    ("link", "same"),
    [
        ('<a href="/tea/print">Print</a>', True),
        ('<a href="/tea.pdf">Print</a>', False),
        ('<a href="/tea/print">Was $5</a>', False),
        ('<a href="/tea/print">Print</a> Sold out', False),
    ],
)
def test_a_link_to_the_print_view_does_not_set_it_apart(link, same):
    pages = (page(article("Tea", link)), html(article("Tea")))
    assert contrast(*pages, ("/tea", "/tea/print")).same is same


@pytest.mark.parametrize(
    ("path", "line", "tie", "same"),
    [
        ("/tea/print", "Printed 2 March 2026", Tie.DECLARES, True),
        ("/tea?print=1", "Printed from shop.test", Tie.DECLARES, True),
        ("/tea/print", "Printed 2 March 2026", Tie.NONE, False),
        ("/tea?edition=2", "Printed in Peru", Tie.DECLARES, False),
        ("/tea/print", "Printed: $5", Tie.DECLARES, False),
        ("/tea/print", "Sold out", Tie.DECLARES, False),
    ],
)
def test_a_print_view_may_say_when_it_was_printed(path, line, tie, same):
    pages = (html(f"{article('Tea')}<p>{line}</p>"), page(article("Tea")))
    assert contrast(*pages, (path, "/tea"), tie=tie).same is same


@pytest.mark.parametrize(
    ("paths", "line", "same"),
    [
        (("/print/7", "/tea"), "Published on Our Shop", True),
        (("/print/7", "/tea"), f"Source URL: {ORIGIN}/tea", True),
        (("/print/7", "/tea"), "Our Shop has sold out", False),
        (("/print/7", "/tea"), "Source URL: http://other.test/tea", False),
        (("/tea?edition=2", "/tea"), "Published on Our Shop", False),
        (("/map-print?on=canvas", "/map-print"), "Printed on canvas", False),
    ],
)
def test_a_print_view_may_name_its_site(paths, line, same):
    pages = (html(article("Tea") + end, title="Tea | Our Shop") for end in (f"<p>{line}</p>", ""))
    assert contrast(*pages, paths, tie=Tie.DECLARES).same is same


@pytest.mark.parametrize(("link", "same"), [("/tea/print", True), ("/mate/print", False)])
def test_a_print_view_that_declares_nothing_is_known_by_the_link_to_it(link, same):
    button = f'<a href="{link}">Print</a>'
    pages = (html(f"{article('Tea', button)}<p>Printed today</p>"), page(article("Tea", button)))
    assert contrast(*pages, ("/tea/print", "/tea"), tie=Tie.NONE).same is same


def test_a_link_to_the_print_view_is_told_from_what_else_that_lacks():
    full = page(article("Tea", '<a href="/tea/print">Print</a><h2>More tea</h2>'))
    diff = contrast(html(article("Tea")), full, ("/tea/print", "/tea"))
    assert [(a, b.value) for a, b in diff.blocks()] == [(None, "More tea")]
    assert diff.relation() == "superset"


@pytest.mark.parametrize("layout", ["{link}{time}", "{time}{link}", "{time}{link}{time}"])
def test_a_link_to_the_print_view_is_told_from_a_difference_beside_it(layout):
    link, time = '<a href="/tea/print">Print</a>', '<p class="time">10:0{}</p>'
    full, bare = (
        html(article("Tea") + layout.format(link=shown, time=time.format(minute)))
        for shown, minute in ((link, 1), ("", 2))
    )
    for pages, urls in (
        ((full, bare), ("/tea", "/tea/print")),
        ((bare, full), ("/tea/print", "/tea")),
    ):
        values = [{a.value, b and b.value} for a, b in contrast(*pages, urls).blocks() if a]
        assert values == [{"10:01", "10:02"}] * layout.count("time")


def test_a_redirect_notice_is_excused_only_under_a_declaration_and_other_notices_never():
    plain = page(article("Tea"))
    moved = page(article("Tea", '<p>From <a href="/w?title=Old_name&go=no">Old name</a></p>'))
    sold = page(article("Tea", '<p>Sold out. <a href="/notify?p=Old_name">Tell me</a></p>'))
    paths = ("/Old_name", "/Tea")
    assert contrast(moved, plain, paths, tie=Tie.DECLARES).same
    assert not contrast(moved, plain, paths).same
    assert not contrast(sold, plain, paths, tie=Tie.DECLARES).same


@given(st.lists(st.integers(0, 9), max_size=30), st.lists(st.integers(0, 9), max_size=30))
def test_hunks_turn_one_list_into_the_other(left, right):
    patched = list(left)
    for gone, come in reversed(hunks(left, right)):
        patched[gone.start : gone.stop] = right[come.start : come.stop]
    assert patched == right
    assert bool(hunks(left, right)) == (left != right)


@pytest.mark.parametrize(
    ("text", "is_money"),
    [
        ("CAD 58", True),
        ("Only1299CAD", True),
        ("58 AED, order 3f9a1c77d0b2", True),
        ("ed726a530463c3925cad658abf902ac1", False),
        ('var trace = "628c4063176aed4ce1ea8037"', False),
    ],
)
def test_a_currency_code_in_a_random_token_is_not_money(text, is_money):
    assert holds_money(text) is is_money
