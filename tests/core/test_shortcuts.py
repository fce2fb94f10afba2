"""Each shortcut gives the answer of the full reading or comparison."""

import asyncio
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from canonbot.config import Config
from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import Tie
from canonbot.core.declarations import read_link_headers
from canonbot.core.items.origin import Origin
from canonbot.core.noise.rules import NoiseRule, Places
from canonbot.core.pages import Reply
from canonbot.core.reader import Reader
from canonbot.stores.sqlite import SqliteStore
from canonbot.stores.state import State
from canonbot.stores.workers import describe_run
from canonbot.wiring import RunParts
from tests.pages import outline
from testsite.site import prose

REFERENCES = ["", " ", "#", "?x=1", "?y", "b", "b c.pdf", "../b", "/a/", "/a/1?x=1", "http://h/a"]
HOLDERS = [
    *('<a href="{}">On</a>', '<img src="{}">', '<form action="{}"></form>', '<base href="{}">'),
    *('<link rel=canonical href="{}">', '<link rel=alternate hreflang=de href="{}">'),
    *('<meta property="og:url" content="{}">', "<h1>Tea{}</h1>", "<p>é{}</p>"),
]
URLS = [
    *("http://h/a/1", "http://h/a/1?x=1", "http://h/a/2", "http://h/a/", "http://h/b/1"),
    "http://other/a/1",
]

pieces = st.builds(str.format, st.sampled_from(HOLDERS), st.sampled_from(REFERENCES))
bodies = st.lists(pieces, max_size=4).map(
    lambda found: f"<title>Tea</title>{''.join(found)}<p>{prose(1)}</p>".encode()
)


@st.composite
def replies(draw, body, urls=URLS):
    """Mostly plain ones, so that a shortcut is often taken."""

    def seldom(usual, other):
        return draw(st.sampled_from([*[usual] * 9, other]))

    url = draw(st.sampled_from(urls))
    return Reply(
        url,
        seldom(200, 206),
        seldom(body, body + b"More"),
        seldom("utf-8", "cp1252"),
        read_link_headers(url, seldom([], [b"</c>; rel=canonical"])),
        seldom(b"", b"noindex"),
        draw(st.floats(1, 2)),
        cached=seldom(False, True),
        truncated=seldom(False, True),
        xhtml=seldom(False, True),
        referer=seldom("", "http://h/"),
    )


@settings(max_examples=400, deadline=None)
@given(bodies.flatmap(lambda body: st.lists(replies(body), min_size=2, max_size=4)))
def test_bytes_that_were_read_before_give_the_same_page(found):
    reader = Reader()
    for reply in found:
        assert reader.read(reply) == Reader().read(reply)
        glanced = reader.reading(reply, may_defer=True).page
        if glanced.unread:
            reader.complete(glanced, reply.body)
        assert glanced.content == Reader().read(reply).content


def test_equal_bytes_are_parsed_again_only_where_their_links_lead_elsewhere():
    reader, body = Reader(), f"<title>Tea</title><h1>Tea</h1><img src=a>{prose(1)}".encode()
    trees = [reader.reading(Reply(url, 200, body, "utf-8")).body for url in URLS]
    assert [tree is not None for tree in trees] == [True, False, False, False, True, True]


def nights(folder, *replies_and_configs):
    """The page of each night, and whether it was parsed."""

    async def run():
        for number, (reply, config) in enumerate(replies_and_configs):
            parts = RunParts(State(store, describe_run(str(number), "s", config)), config)
            await parts.workers.join()
            page = await parts.pages.add(reply)
            found.append((page, bool(parts.pages.reader._bodies)))
            assert not page.has_blocks or await parts.pages.body_of(page) == reply.body

    store, found = SqliteStore(folder / "state"), []
    asyncio.run(run())
    store.close()
    return found


@settings(max_examples=60, deadline=None)
@given(
    bodies.flatmap(lambda body: st.lists(replies(body, URLS[:1]), min_size=2, max_size=2)),
    st.sampled_from([{}, {"run": "2"}, {"ignore_selector": "p"}, {"sources": ("og",)}]),
)
def test_the_last_runs_record_is_that_of_a_new_reading(tmp_path_factory, found, options):
    configs = Config(state="state"), Config(state="state", **options)
    _, (page, _) = nights(tmp_path_factory.mktemp("nights"), *zip(found, configs, strict=True))
    anew = configs[1].reader.reading(found[1], configs[1].may_defer_reading).page
    assert structs.replace(page, spooled="", terms="") == anew


def test_a_reply_that_has_not_changed_is_not_parsed(tmp_path):
    texts = (prose(1, 9), prose(1, 9), prose(2, 9), prose(2, 9))
    found = (Reply(URLS[0], 200, text.encode(), "utf-8") for text in texts)
    read = nights(tmp_path, *((reply, Config(state="state")) for reply in found))
    assert [was_parsed for _, was_parsed in read] == [True, False, True, False]


SCRIPTS = [
    *('<script type=application/json>{"a": [1, 2]}</script>', "<script>var a = [1, 2]</script>"),
    *('<script type=application/json>{"a": [2, 1]}</script>', "<script>var a = [1, 3]</script>"),
    *('<script>push("1:{\\"a\\":")</script>', '<script>push("1}\\n")</script>', "<p>Tea</p>"),
    '<script type=application/json>{"a": "/a/1", "b": "{\\"c\\": 1}"}</script>',
]
NOISE = [
    NoiseRule("data", "json.a", "order"),
    NoiseRule("data", "json.a", "anything", within="json.a", most=2),
    NoiseRule("script", "script.a", "number", "a: ", most=2),
    NoiseRule("text", "p", "words", "T", "a", most=1),
]


def is_same(a, b, noise, tie, reads_all):
    lists = []
    for markup, path in ((a, "/a/1"), (b, "/a/2")):
        lists.append(outline(f"<h1>Tea</h1><div>{prose(1, 9)}</div>{''.join(markup)}", path))
        if reads_all:
            lists[-1].scripts_beside = lambda other, noisy, own=lists[-1]: own.scripts
    return PageDiff(*lists, noise, tie, excuse_scripts=tie is not Tie.NONE).same


@settings(max_examples=200, deadline=None)
@given(
    *[st.lists(st.sampled_from(SCRIPTS), max_size=most) for most in (3, 1, 1)],
    st.lists(st.sampled_from(NOISE), unique=True),
    st.sampled_from(Tie),
)
def test_data_that_two_pages_share_need_not_be_compared(shared, mine, theirs, noise, tie):
    pair = (shared + mine, shared + theirs, noise, tie)
    assert is_same(*pair, reads_all=True) == is_same(*pair, reads_all=False)


@given(st.lists(st.sampled_from(SCRIPTS), max_size=4), st.sampled_from(NOISE))
def test_an_index_of_one_rules_place_finds_all_that_it_masks(pieces, rule):
    found = outline("".join(pieces)).with_scripts
    assert Places(found, {rule.place}).masked_by(rule) == Places(found).masked_by(rule)


@given(st.lists(st.sampled_from(["1798518", "000", "aB", "-", " ", "x"])).map("".join), st.data())
def test_the_index_of_a_reply_finds_what_a_search_finds(text, data):
    origin = Origin(["u"], text.encode(), "utf-8", 0, 0)
    for number in range(20):  # from here on it uses its index
        origin.prints(f"absent {number}")
    wanted = text[data.draw(st.slices(len(text)))]
    assert origin.prints(wanted) == (wanted.lower() in f"u {text}".lower())


def test_the_index_of_a_reply_finds_a_text_wherever_it_starts_and_ends():
    text = "id=0123456789abcdef9e107d9d372bb682 6f1c2a90-77b3-4d5e-8a10-3c59dc048e88 at 07.123456"
    origin = Origin(["u"], text.encode(), "utf-8", 0, 0)
    for start, end in combinations(range(len(text) + 1), 2):
        assert origin.prints(text[start:end])
