"""A glance at a page agrees with reading it, and pages that would merge share a key."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from canonbot.core import limits
from canonbot.core.pages import Reply
from canonbot.core.reader import Reader
from tests.pages import ORIGIN, contrast, read
from testsite.site import prose

PIECES = [
    *[
        "<h1>",
        "</h1>",
        "<H1>",
        "</h2>",
        "<h2>",
        "<p>",
        "<div>",
        "</div>",
        "<b>",
        "</b>",
        "<br>",
        "<table>",
        "<td>",
        "<svg>",
        "</svg>",
    ],
    *[
        "<script>",
        "</script>",
        "<!--",
        "-->",
        "<template>",
        "</template>",
        "<noscript>",
        "<nav>",
        "</nav>",
        "<body>",
    ],
    *[
        "Tea",
        "茶",
        "&amp;",
        "&eacute",
        "é",
        "<title>Shop</title>",
        "</head>",
        "<li>",
        "<textarea>",
        "<header>",
    ],
    *("<h1>Lamp</h1>", '<h1 title="a>b"><a href=/>Shop</a></h1>', "<img src=a>", "<a href=c>"),
    *("<link rel=canonical href=/a>", "<LINK href='b' REL='Canonical'>", "<base href=/v2/>"),
    *('<meta property="og:url" content="/c">', "<meta name=robots content=noindex>"),
]
markup = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def glanced(text, encoding="utf-8"):
    reply = Reply(f"{ORIGIN}/page", 200, text.encode(encoding), encoding)
    return Reader().reading(reply, may_defer=True).page


def meet(a, b):
    return set(a.headings) & set(b.headings)


def whole(head, body, title="Tea"):
    return f"<title>{title}</title>{head}<h1>Green 茶</h1><p>{prose(1)}</p>{body}"


@given(markup, markup, st.sampled_from(["utf-8", "gb18030", "utf-16-le"]))
def test_a_glance_finds_what_reading_finds(head, body, encoding):
    text = whole(head, body)
    quick, full = glanced(text, encoding), read(text, encoding=encoding)
    for name in ("declarations", "declaration", "title", "noindex"):
        assert getattr(quick, name) == getattr(full, name)
    assert meet(quick, full)


def test_copies_share_a_key_if_only_one_links_its_heading():
    a, b = (
        f"<title>{title}</title><h1>Shop</h1><h1>{heading}</h1><p>{prose(1, 8)}</p>"
        for title, heading in (("Item | Shop", "Mug"), ("Mug", "<a name=top>Mug</a>"))
    )
    assert set(glanced(a).headings) & set(glanced(b).headings)


def test_an_unread_page_is_checked_before_it_is_parsed():
    text = whole("", f"<p {' '.join(f'a{n}' for n in range(40_000))}>")
    page = glanced(text)
    assert page.unread
    Reader().complete(page, text.encode())
    assert page.limit == limits.TOO_WIDE


def test_a_heading_that_a_script_writes_does_not_stop_a_glance():
    assert glanced(whole("", "<script>write('<h1>' + name + '<\\/h1>')</script>")).unread


@given(markup, st.sampled_from(["h1", "h2", "div"]), st.sampled_from(["utf-8", "gb18030"]))
@example("<h1>--></h1>", "h2", "utf-8")
@example("<h1>--></h1>", "h2", "gb18030")
@example("<!--<script>--><h1>Lamp</h1><script></script>", "h2", "utf-8")
@example("<script><!--</script><h1>Lamp</h1>-->", "h2", "utf-8")
def test_pages_with_one_fingerprint_share_a_key(body, tag, encoding):
    original = whole("", body + prose(2))
    copy = whole("", body + prose(2), title="Print").replace(
        "h1>Green 茶</h1", f"{tag}>Green 茶</{tag}"
    )
    if read(original).content.digest == read(copy, encoding=encoding).content.digest:
        assert meet(glanced(original), glanced(copy, encoding))


names = st.sampled_from(["Shop", "Tea", "Reviews"])
titles = st.lists(names, max_size=2).map(lambda parts: " | ".join(["Print", *parts]))


@given(st.lists(st.tuples(names, st.booleans()), min_size=1, max_size=4), titles, titles, markup)
def test_copies_share_a_key_whichever_headings_their_titles_name(headings, title, other, body):
    body += "".join(
        f"<h1><a href=/>{n}</a></h1>" if link else f"<h1>{n}</h1>" for n, link in headings
    )
    a, b = (f"<title>{name}</title><p>{prose(1, 8)}</p>{body}" for name in (title, other))
    assert meet(glanced(a), glanced(b))


@given(
    st.lists(st.sampled_from(["Pool ", "Sauna ", "<li>", "<img src=a>", "<a href=c>"]), max_size=6),
    st.data(),
)
def test_equal_fingerprints_imply_a_close_match(pieces, data):
    a, b = (whole("", "".join(order)) for order in (pieces, data.draw(st.permutations(pieces))))
    assert (read(a).content.digest == read(b).content.digest) == contrast(a, b).same


def test_a_plain_page_is_not_parsed_until_it_is_completed():
    text = whole("", "")
    page = glanced(text)
    assert page.unread and page.content != read(text).content
    Reader().complete(page, text.encode())
    assert not page.unread and page.content == read(text).content


@pytest.mark.parametrize(
    "body",
    [
        "<h1>Tea</h1>",
        '<h1><a href="/">Shop</a></h1><main><h1>Tea</h1><h1>Reviews</h1></main>',
        '<header><h1><a href="/">Shop</a></h1></header><main><h1>Leaves</h1></main>',
    ],
)
def test_a_glance_and_a_reading_give_the_same_name(body):
    markup = f"<title>Tea | Shop</title>{body}<p>{prose(1, 8)}</p>"
    reply = Reply(f"{ORIGIN}/", 200, markup.encode(), "utf-8")
    glanced = Reader().reading(reply, may_defer=True).page
    assert glanced.unread
    assert glanced.name == Reader().read(reply).name != ""
