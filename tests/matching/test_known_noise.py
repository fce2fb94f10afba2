"""What the bytes settle, the full comparison would have settled alike."""

import asyncio
import os
import random
import re
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.corpus import large_pages
from canonbot.config import Config
from canonbot.core.compare.pagediff import PageDiff
from canonbot.core.compare.ties import Tie
from canonbot.core.content.blocks import BlockList
from canonbot.core.noise.changes import changes_between
from canonbot.core.pages import Reply
from canonbot.core.reader import Reader
from canonbot.core.strategies import Match
from canonbot.matching.candidates import Candidate
from canonbot.matching.joining import Joiner
from canonbot.matching.known_noise import KnownNoise
from canonbot.matching.repository import PageRepository
from canonbot.stores.sqlite import SqliteStore
from canonbot.stores.state import State
from canonbot.stores.workers import describe_run
from tests.harness import IN_ORDER, every_content
from tests.pages import ORIGIN, outline
from testsite.site import Site
from testsite.sites.hard_aliases import view_counter
from testsite.sites.template import article, page

COUNTER = '<span class="views">Read {} times</span>'
PIECES = [
    *(COUNTER, COUNTER, f"<h1>Tea {COUNTER}</h1>", f"<footer>{COUNTER}</footer>"),
    *('<span class="likes">Read {} times</span>', '<span class="views">Only {} left</span>'),
    *('<span class="views">Read {} times $5</span>', "<p>${}</p>", '<img src="/{}.jpg">'),
    *("<script>stock = {}</script>", '<div data-stock="{}"></div>', "<aside>{} days</aside>"),
]
numbers = st.sampled_from([1234, 1234, 5678, 56789])


def story(pieces, values):
    return page(article("Tea", "".join(map(str.format, pieces, values))))


async def settled_by_bytes(folder, bodies, lesson):
    store = SqliteStore(folder / "state")
    pages = PageRepository(State(store, describe_run("run", "spider", Config())), Reader())
    replies = (Reply(f"{ORIGIN}/{n}", 200, body.encode(), "utf-8") for n, body in enumerate(bodies))
    this, other = [await pages.add(reply) for reply in replies]
    joiner = Joiner(pages)
    joiner.known_noise.learn(this.site, *lesson)
    found = await joiner.by_bytes(Match("own", this), [Candidate(other, "other", Tie.NONE)])
    store.close()
    return found


def test_bytes_merge_only_what_the_full_comparison_merges(tmp_path_factory):
    first, second = (story([COUNTER], [number]) for number in (1001, 1002))
    noise = [change.rule for change in changes_between(outline(first), outline(second), [])]
    lesson = (PageDiff(outline(first), outline(second), noise), first.encode(), second.encode())
    verdicts = set()

    @settings(max_examples=200, deadline=None)
    @given(st.lists(st.tuples(st.sampled_from(PIECES), numbers, numbers), min_size=1, max_size=3))
    def check(rows):
        pieces, *values = zip(*rows, strict=True)
        bodies = [story(pieces, side) for side in values]
        is_settled = asyncio.run(settled_by_bytes(tmp_path_factory.mktemp("run"), bodies, lesson))
        is_same = PageDiff(outline(bodies[0], "/0"), outline(bodies[1], "/1"), noise).same
        assert is_same or not is_settled
        verdicts.add((is_settled, is_same))

    check()
    assert verdicts == {(True, True), (False, True), (False, False)}


def test_a_text_after_an_end_tag_teaches_nothing_of_other_elements():
    def pair(name):
        return [story([f'<p class="{name}"><i></i> {{}} people</p>'], [n]) for n in (4, 6)]

    first, second = pair("viewing")
    noise = [change.rule for change in changes_between(outline(first), outline(second), [])]
    diff, known = PageDiff(outline(first), outline(second), noise), KnownNoise()
    known.learn("h", diff, first.encode(), second.encode())
    assert diff.same
    four, six = map(str.encode, pair("sleeps"))
    assert known.aligned("h", four, six) == (four, [])


NOISY = (COUNTER, '<meta name="csrf" content="{:032x}">', '<script nonce="{:032x}">go()</script>')


def with_noise(markup, spots, chance):
    for spot, piece in sorted(zip(spots, NOISY, strict=True), reverse=True):
        number = chance.randrange(1000, 9999) if piece == COUNTER else chance.getrandbits(128)
        markup = markup[:spot] + piece.format(number) + markup[spot:]
    return markup


def mutated(markup, chance):
    """With another character in a token, in a number or anywhere; or as it is."""
    pattern = chance.choice([r"(?<=\w{15})\d", r"\d", r"\w", "$"])
    spot = chance.choice([found.start() for found in re.finditer(pattern, markup)] or [0])
    return markup[:spot] + "7" * (spot < len(markup)) + markup[spot + 1 :]


def content_of(body):
    return Reader().reading(Reply(f"{ORIGIN}/", 200, body, "utf-8")).page.content


def test_bytes_and_the_full_comparison_agree_on_mutated_pages():
    """``PAGES=FOLDER`` runs this on saved pages. One site's lessons serve all its pages."""
    folder, chance = os.environ.get("PAGES"), random.Random(1)
    known, noise, verdicts = KnownNoise(), [], Counter()
    for saved in large_pages(folder and Path(folder), count=4):
        markup = saved.decode("utf-8", "replace")
        tags = [found.start() for found in re.finditer("<[a-z]", markup)]
        spots = chance.sample(tags, len(NOISY))
        first, second = (with_noise(markup, spots, chance) for _ in range(2))
        target, content = outline(first), content_of(first.encode())
        noise += (c.rule for c in changes_between(target, outline(second), noise))
        copies = (mutated(with_noise(markup, spots, chance), chance) for _ in range(6))
        for copy in (second, *copies):
            bodies, diff = (copy.encode(), first.encode()), PageDiff(outline(copy), target, noise)
            aligned, ignored = known.aligned("h", *bodies)
            is_settled = aligned == bodies[1] or bool(ignored and content_of(aligned) == content)
            assert diff.same or not is_settled, list(diff.blocks())
            verdicts[is_settled, diff.same] += 1
            if diff.same:
                known.learn("h", diff, *bodies)
    print(verdicts)
    assert verdicts.keys() == {(True, True), (False, True), (False, False)}


def counted_stories(asides_by_query):
    site = Site()
    for number in range(20):
        for query, aside in asides_by_query.items():
            answer = page(article(f"Story {number}", "@views@"), f"/{number}")
            answer = answer.replace("<main", f"{aside}<main")
            site.add(
                f"/{number}{query}",
                lambda visit, answer=answer: answer.replace("@views@", view_counter(visit)),
                f"story {number}",
            )
    return site


def test_once_a_counter_is_known_a_copy_is_not_parsed(web, monkeypatch):
    parsed, read_body = [], Reader._read_body

    def noting(self, page, *rest):
        parsed.append(page.url)
        return read_body(self, page, *rest)

    monkeypatch.setattr(Reader, "_read_body", noting)
    site = counted_stories({"": "", "?ref=mail": "", "?from=home": ""})
    result = web.crawl(site, **IN_ORDER)
    assert result.contents == every_content(site)
    assert not [url for url in parsed if re.search(r"/1\d\?", url)]
    (ignored,) = result.pages["/15?ref=mail"]["evidence"]["merged"]["ignored"]
    assert (ignored["why"], ignored["place"]) == ("noise", "span.views")


def test_once_a_counter_is_known_a_copy_with_another_sidebar_is_not_listed(web, monkeypatch):
    listed, of_html = [], BlockList.of_html

    def noting(body):
        listed.append(body.document.url)
        return of_html(body)

    monkeypatch.setattr(BlockList, "of_html", noting)
    site = counted_stories({"": "", "?ref=mail": "<aside><p>Welcome back</p></aside>"})
    result = web.crawl(site, **IN_ORDER)
    assert result.contents == every_content(site)
    assert listed
    assert not [url for url in listed if re.search(r"/1\d(\?|$)", url)]
